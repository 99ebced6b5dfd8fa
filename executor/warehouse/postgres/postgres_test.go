package postgres_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestRebuildIsAtomicForReaders(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Postgres)
	p.Apply()
	db := p.Postgres
	const total = "SELECT sum(n) FROM serving.s_current"
	end := db.Begin("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	p.Define(harness.Staging("t", `"id"`), strings.Replace(harness.Counted, "count()", "count() * 10", 1))
	p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
		if statement == "COMMIT" {
			if got := db.Exec(total); got[0] != "2" && got[0] != "20" {
				t.Errorf("a reader saw %q", got)
			}
		}
		return statement, nil
	}}
	p.Apply()
	end("SELECT 1 / ((" + total + ") IS NOT DISTINCT FROM 2)::int; COMMIT")
	harness.ExpectRows(t, db.Exec(total), "20")
}

func TestRebuildKeepsGrantsAndUsersViews(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Postgres)
	db := p.Postgres
	analyst := db.Name + "_analyst"
	db.AsSuperuser("CREATE ROLE " + analyst)
	const setUp = `GRANT SELECT ON serving.s_current TO $role;
GRANT SELECT (g) ON serving.s TO $role;
ALTER DEFAULT PRIVILEGES IN SCHEMA serving GRANT REFERENCES ON TABLES TO $role;
ALTER DEFAULT PRIVILEGES IN SCHEMA _chronoform GRANT TRIGGER ON TABLES TO $role;
CREATE VIEW "my view" WITH (security_barrier) AS SELECT g, n FROM serving.s;
CREATE VIEW on_current AS SELECT n FROM serving.s_current;
GRANT SELECT ON "my view" TO $role`
	db.Exec(strings.ReplaceAll(setUp, "$role", analyst))
	grants := `SELECT table_name, privilege_type, string_agg(column_name, ' ' ORDER BY column_name)
FROM information_schema.column_privileges WHERE grantee = '` + analyst + `' GROUP BY 1, 2`
	withColumns := func(columns string) {
		p.Define(
			harness.Staging("t", `"id"`),
			strings.Replace(harness.Counted, "n = count()", columns, 1),
			harness.Serving("select", "added", "from = staging.t", "columns = { }"))
	}

	withColumns("n = count() * 10, top = max(id)")
	p.Apply()
	harness.ExpectRows(t, db.Exec(`SELECT DISTINCT n FROM "my view" UNION SELECT n FROM on_current`), "10", "20")
	harness.ExpectRows(t, db.Exec(`SELECT reloptions FROM pg_class WHERE relname = 'my view'`),
		"{security_barrier=true}")
	harness.ExpectRows(t, db.Exec(grants),
		"my view,SELECT,g n",
		"s,SELECT,g",
		"s_current,SELECT,g n top",
		"added,REFERENCES,active_from active_to id",
		"added_changes,REFERENCES,_action _changed_at _version_id id",
		"added_current,REFERENCES,id")

	db.Exec("ALTER VIEW serving.s_current SET (security_invoker)")
	withColumns("n = count()")
	p.Apply()
	harness.ExpectRows(t, db.Exec("SELECT n FROM on_current"), "1", "1")
	harness.ExpectRows(t, db.Exec(`SELECT reloptions FROM pg_class WHERE relname = 's_current'`),
		"{security_invoker=true}")

	withColumns("total = count()")
	p.Fails(`the view "my view" reads`, "cannot follow")
	db.Exec(`DROP VIEW "my view", on_current; CREATE MATERIALIZED VIEW frozen AS SELECT g FROM serving.s`)
	p.Fails("nothing of yours is dropped", `materialized view frozen depends on table serving."s"`)
	db.Exec("DROP MATERIALIZED VIEW frozen; CREATE PUBLICATION onward FOR TABLE serving.s")
	p.Fails("is in a publication")
	db.Exec("DROP PUBLICATION onward; ALTER TABLE serving.s ENABLE ROW LEVEL SECURITY")
	p.Fails("has row-level security")
	db.Exec("ALTER TABLE serving.s DISABLE ROW LEVEL SECURITY")
	p.Apply()
	harness.ExpectRows(t, db.Exec(grants),
		"s,SELECT,g",
		"s_current,SELECT,g total",
		"added,REFERENCES,active_from active_to id",
		"added_changes,REFERENCES,_action _changed_at _version_id id",
		"added_current,REFERENCES,id")

	db.Exec("CREATE VIEW last AS TABLE serving.s")
	p.Define(harness.Staging("t", `"id"`))
	p.Fails("view last depends on")
	harness.ExpectRows(t, db.Exec("SELECT relname FROM pg_class WHERE relname ~ '^(draft|cf_old)'"))
}

func TestSystemColumnsNames(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Postgres, harness.Staging("xmin", `"id"`, `rename = { xmax = "east" }`))
	p.File("xmin-1.csv", "_op,_time,id,xmin,xmax", "I,2024-01-01,1,2,3")
	p.Apply()
	harness.ExpectActions(t, p.Apply().Plan, "")
	harness.ExpectRows(t, p.Postgres.Exec("SELECT xmin_, east FROM staging.xmin_current"), "2,3")
}

func TestPurgedColumnLeavesTheDisk(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Postgres, harness.Staging("t", `"id"`))
	p.File("t-1.csv", "_op,_time,id,card", "I,2024-01-01,1,a-card-number")
	p.Apply()
	db := p.Postgres
	found := []string{
		"CHECKPOINT",
		"SELECT position('a-card-number' IN pg_read_binary_file(pg_relation_filepath('changes.t'))) > 0",
	}
	harness.ExpectRows(t, db.AsSuperuser(found...), "t")
	p.Define(harness.Staging("t", `"id"`, `exclude_columns = ["card"]`))
	p.Apply()
	harness.ExpectRows(t, db.AsSuperuser(found...), "f")
}

func TestIncrementReadsFewRows(t *testing.T) {
	t.Parallel()
	const history, changes = 40_000, 20
	p := harness.NewProject(t, harness.Postgres, harness.Orders...)
	p.WriteOrders(0, history, history/2)
	p.Apply()
	db := p.Postgres
	idle := "SELECT 1 WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() " +
		"AND application_name LIKE 'chronoform%')"
	db.Await(idle) // A connection reports its counts as it ends.
	db.AsSuperuser("SELECT pg_stat_reset()")
	p.WriteOrders(history, changes, history/2)
	harness.ExpectActions(t, p.Apply().Plan, "refresh lines, refresh orders, refresh sums, refresh fct")
	db.Await(idle)
	const rowsRead = `SELECT relid::regclass,
  seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)
FROM pg_stat_user_tables t WHERE schemaname IN ('changes', 'staging', 'serving')`
	for _, row := range db.Exec(rowsRead) {
		table, count, _ := strings.Cut(row, ",")
		if read, _ := strconv.Atoi(count); read == 0 || read > 50*changes {
			t.Errorf("%d rows of %s were read", read, table)
		}
	}
}
