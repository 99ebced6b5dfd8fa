package executor_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/hclspec"
)

func onPostgres(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	onServer(t, hclspec.PostgresWarehouse, test)
}

func expectRows(t *testing.T, got []string, want ...string) {
	t.Helper()
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRebuildIsAtomicForReaders(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		p := newCounter(t)
		p.apply()
		db := p.backend().postgres
		const total = "SELECT sum(n) FROM serving.s_current"
		end := db.Begin("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
		p.define(staging("t", `"id"`), strings.Replace(counted, "count()", "count() * 10", 1))
		p.spy = &spy{before: func(statement string) (string, error) {
			if statement == "COMMIT" {
				if got := db.Exec(total); got[0] != "2" && got[0] != "20" {
					t.Errorf("a reader saw %q", got)
				}
			}
			return statement, nil
		}}
		p.apply()
		end("SELECT 1 / ((" + total + ") IS NOT DISTINCT FROM 2)::int; COMMIT")
		expectRows(t, db.Exec(total), "20")
	})
}

func TestRebuildKeepsGrantsAndUsersViews(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		p := newCounter(t)
		db := p.backend().postgres
		analyst := db.Name + "_analyst"
		db.AsSuperuser("CREATE ROLE " + analyst)
		db.Exec(strings.ReplaceAll(`GRANT SELECT ON serving.s_current TO $role; GRANT SELECT (g) ON serving.s TO $role;
ALTER DEFAULT PRIVILEGES IN SCHEMA serving GRANT REFERENCES ON TABLES TO $role; ALTER DEFAULT PRIVILEGES IN SCHEMA _chronoform GRANT TRIGGER ON TABLES TO $role;
CREATE VIEW "my view" WITH (security_barrier) AS SELECT g, n FROM serving.s; CREATE VIEW on_current AS SELECT n FROM serving.s_current; GRANT SELECT ON "my view" TO $role`, "$role", analyst))
		grants := "SELECT table_name, privilege_type, string_agg(column_name, ' ' ORDER BY column_name) FROM information_schema.column_privileges WHERE grantee = '" + analyst + "' GROUP BY 1, 2"
		withColumns := func(columns string) {
			p.define(staging("t", `"id"`), strings.Replace(counted, "n = count()", columns, 1), "serving \"select\" \"added\" {\n from = staging.t\n columns = { }\n}")
		}

		withColumns("n = count() * 10, top = max(id)")
		p.apply()
		expectRows(t, db.Exec(`SELECT DISTINCT n FROM "my view" UNION SELECT n FROM on_current`), "10", "20")
		expectRows(t, db.Exec(`SELECT reloptions FROM pg_class WHERE relname = 'my view'`), "{security_barrier=true}")
		expectRows(t, db.Exec(grants), "my view,SELECT,g n", "s,SELECT,g", "s_current,SELECT,g n top", "added,REFERENCES,active_from active_to id", "added_changes,REFERENCES,_action _changed_at _version_id id", "added_current,REFERENCES,id")

		db.Exec("ALTER VIEW serving.s_current SET (security_invoker)")
		withColumns("n = count()")
		p.apply()
		expectRows(t, db.Exec("SELECT n FROM on_current"), "1", "1")
		expectRows(t, db.Exec(`SELECT reloptions FROM pg_class WHERE relname = 's_current'`), "{security_invoker=true}")

		withColumns("total = count()")
		p.fails(`the view "my view" reads`, "cannot follow")
		db.Exec(`DROP VIEW "my view", on_current; CREATE MATERIALIZED VIEW frozen AS SELECT g FROM serving.s`)
		p.fails("nothing of yours is dropped", `materialized view frozen depends on table serving."s"`)
		db.Exec("DROP MATERIALIZED VIEW frozen; CREATE PUBLICATION onward FOR TABLE serving.s")
		p.fails("is in a publication")
		db.Exec("DROP PUBLICATION onward; ALTER TABLE serving.s ENABLE ROW LEVEL SECURITY")
		p.fails("has row-level security")
		db.Exec("ALTER TABLE serving.s DISABLE ROW LEVEL SECURITY")
		p.apply()
		expectRows(t, db.Exec(grants), "s,SELECT,g", "s_current,SELECT,g total", "added,REFERENCES,active_from active_to id", "added_changes,REFERENCES,_action _changed_at _version_id id", "added_current,REFERENCES,id")

		db.Exec("CREATE VIEW last AS TABLE serving.s")
		p.define(staging("t", `"id"`))
		p.fails("view last depends on")
		expectRows(t, db.Exec("SELECT relname FROM pg_class WHERE relname ~ '^(draft|cf_old)'"))
	})
}

func TestSystemColumnsNames(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		p := newProject(t, staging("xmin", `"id"`, `rename = { xmax = "east" }`))
		p.file("xmin-1.csv", "_op,_time,id,xmin,xmax", "I,2024-01-01,1,2,3")
		p.apply()
		expectActions(t, p.apply().plan, "")
		expectRows(t, p.backend().postgres.Exec("SELECT xmin_, east FROM staging.xmin_current"), "2,3")
	})
}

func TestPurgedColumnLeavesTheDisk(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		p := newProject(t, staging("t", `"id"`))
		p.file("t-1.csv", "_op,_time,id,card", "I,2024-01-01,1,a-card-number")
		p.apply()
		db := p.backend().postgres
		found := []string{"CHECKPOINT", "SELECT position('a-card-number' IN pg_read_binary_file(pg_relation_filepath('changes.t'))) > 0"}
		expectRows(t, db.AsSuperuser(found...), "t")
		p.define(staging("t", `"id"`, `exclude_columns = ["card"]`))
		p.apply()
		expectRows(t, db.AsSuperuser(found...), "f")
	})
}

// shopHistory has a join on a key and one on another column, and sums by a key that can be NULL.
var shopHistory = []string{
	staging("orders", `"id"`), staging("lines", `"id", "part"`), `
serving "aggregate" "sums" {
  from     = staging.lines
  group_by = [order_id]
  columns  = { total = sum(amount), top = max(amount) }
}
serving "join" "fct" {
  from = staging.orders
  join "left" {
    table = serving.sums
    on    = orders.id == sums.order_id
  }
  join "inner" {
    table = staging.lines
    on    = lines.order_id == orders.id && lines.amount >= 0
  }
  columns = { due = orders.net - coalesce(sums.total, 0), amount = lines.amount }
}`}

// writeShopHistory writes so many changes of each table, from a number on, to so many keys.
func (p *project) writeShopHistory(from, count, keys int) {
	const changes = "SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_seconds(n) AS _time, %s FROM (SELECT n, n * 7919 %% %d AS k FROM range(%d, %d) r(n))"
	p.parquet(fmt.Sprintf("orders-%d.parquet", from), fmt.Sprintf(changes, "n AS _seq, k AS id, n AS net", keys, from, from+count))
	p.parquet(fmt.Sprintf("lines-%d.parquet", from), fmt.Sprintf(changes, "k AS id, nullif(k % 2, 0) AS part, nullif(k, 0) AS order_id, n AS amount", keys, from, from+count))
}

func TestIncrementReadsFewRows(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		const history, changes = 40_000, 20
		p := newProject(t, shopHistory...)
		p.writeShopHistory(0, history, history/2)
		p.apply()
		s := &shop{p, p.backend().postgres}
		idle := "SELECT 1 WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'chronoform%')"
		s.await(idle) // A connection reports its counts as it ends.
		s.db.AsSuperuser("SELECT pg_stat_reset()")
		p.writeShopHistory(history, changes, history/2)
		expectActions(t, p.apply().plan, "refresh lines, refresh orders, refresh sums, refresh fct")
		s.await(idle)
		for _, row := range s.db.Exec(`SELECT relid::regclass, seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)
FROM pg_stat_user_tables t WHERE schemaname IN ('changes', 'staging', 'serving')`) {
			table, count, _ := strings.Cut(row, ",")
			if read, _ := strconv.Atoi(count); read == 0 || read > 50*changes {
				t.Errorf("%d rows of %s were read", read, table)
			}
		}
	})
}
