package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

func TestIdleReaderNeverHangsOtherReaders(t *testing.T) {
	t.Parallel()
	for name, blocks := range map[string]string{
		"an added column": strings.Replace(harness.Counted, "n = count()", "n = count(), top = max(id)", 1),
		"a destruction":   "",
		"a move": strings.Replace(harness.Counted, `"s"`, `"u"`, 1) + "\n" +
			harness.Moved("serving.s", "serving.u"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewCounter(t, harness.Postgres)
			p.Apply()
			db := p.Postgres
			p.UsePostgresAt(db.URL() + "&lock_timeout=500ms")
			end := db.Begin("SET application_name = 'notebook'; TABLE serving.s_current")
			p.Define(harness.Staging("t", `"id"`), blocks)

			ended := make(chan harness.Outcome)
			go func() { ended <- p.TryApply() }()
			db.Await("SELECT FROM pg_locks JOIN pg_database d ON d.oid = database " +
				"WHERE NOT granted AND datname = current_database()")
			harness.ExpectRows(t, db.Exec("SELECT sum(n) FROM serving.s_current"), "2")
			harness.Contains(t, fmt.Sprint((<-ended).Steps), "in use by process", "notebook, idle in transaction")

			end("COMMIT")
			p.Apply()
		})
	}
}

func TestDefinitionChangesOnceItsReaderHasGone(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Postgres)
	p.Apply()
	db := p.Postgres
	end := db.Begin("TABLE serving.s_current")
	p.Define(
		harness.Staging("t", `"id"`),
		strings.Replace(harness.Counted, "n = count()", "n = count(), top = max(id)", 1))
	ended := make(chan harness.Outcome)
	go func() { ended <- p.TryApply() }()
	db.Await("SELECT FROM pg_stat_activity WHERE datname = current_database() AND query = 'ROLLBACK'")
	end("COMMIT")
	if o := <-ended; o.Status != state.Succeeded {
		t.Fatalf("%+v", o.Steps)
	}
}

func TestAnalystsViewsLetAColumnBeAdded(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Postgres,
		harness.Staging("t", `"id"`),
		harness.Serving("select", "dim", "from = staging.t"))
	p.File("t-1.csv", "_op,_time,id,city", "I,2024-01-01,1,Leeds")
	p.Apply()
	db := p.Postgres
	db.AsSuperuser(strings.ReplaceAll(`CREATE ROLE $role; CREATE SCHEMA mine AUTHORIZATION $role;
GRANT USAGE ON SCHEMA serving, staging TO $role;
GRANT SELECT ON ALL TABLES IN SCHEMA serving, staging TO $role; SET ROLE $role;
CREATE VIEW mine.now AS TABLE serving.dim_current; CREATE VIEW mine.past AS SELECT city, active_to FROM staging.t;
CREATE MATERIALIZED VIEW mine.frozen AS TABLE serving.dim_changes`, "$role", db.Name+"_analyst"))

	p.File("t-2.csv", "_op,_time,id,city,zip", "U,2024-01-02,1,York,7")
	if warnings := harness.Messages(p.ApplyWith(harness.DataOnly).Diags); warnings != "" {
		t.Error(warnings)
	}
	harness.ExpectRows(t, db.AsSuperuser("TABLE mine.now"), "1,York")
	harness.ExpectRows(t, db.AsSuperuser("SELECT city FROM mine.past"), "Leeds", "York")
	harness.ExpectRows(t, db.Exec("TABLE serving.dim_current"), "1,York,7")
	harness.ExpectActions(t, p.Apply().Plan, "")

	withColumns := func(columns string) {
		p.Define(
			harness.Staging("t", `"id"`),
			harness.Serving("select", "dim", "from = staging.t", "columns = {"+columns+"}"))
	}
	for factor := range 2 { // A column in the middle, and then other rows in the same columns.
		withColumns(fmt.Sprintf("first = id * %d, city = city, zip = zip", factor+5))
		p.Apply()
	}
	p.File("t-3.csv", "_op,_time,id,city,zip", "I,2024-01-03,2,Bath,8")
	harness.ExpectActions(t, p.Apply().Plan, "refresh t, refresh dim")
	harness.ExpectRows(t, db.Exec("TABLE serving.dim_current"), "1,York,7,6", "2,Bath,8,12")
	p.ExpectFindings("")

	withColumns("city = city")
	harness.Contains(t, harness.Messages(p.TryApply().Diags), `serving.dim loses or retypes "zip"`,
		"the materialized view mine.frozen of "+db.Name+"_analyst and the view mine.now")
	p.Define(harness.Staging("t", `"id"`))
	_, diags := p.Plan()
	harness.Contains(t, harness.Messages(diags), "serving.dim is destroyed, and is read by")
	db.AsSuperuser("DROP VIEW mine.now; DROP MATERIALIZED VIEW mine.frozen")
	withColumns("city = city")
	p.Apply()
	harness.ExpectRows(t, db.Exec("SELECT count(*) FROM serving.dim_current"), "2")
}

func TestValueThatIsTooLongForAnIndex(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Postgres, harness.Staging("t", `"id"`),
		harness.Serving("aggregate", "s", "from = staging.t", "group_by = [tag]", "columns = { n = count() }"))
	const changes = `SELECT 'I' AS _op, DATE '2024-01-01' + %d AS _time, %d AS id,
  (SELECT string_agg(md5(i::text), '') FROM range(%d) r(i)) AS tag`
	var warnings []string
	for i, hashes := range []int{1, 190, 1000, 1} {
		p.Parquet(fmt.Sprintf("t-%d.parquet", i), fmt.Sprintf(changes, i, i, hashes))
		warnings = append(warnings, p.Apply().Warnings...)
	}
	harness.Contains(t, fmt.Sprint(warnings), "staging.t has got a value that is too long for an index")
	p.Expect("SELECT length(tag), n FROM s", "32,2", "6080,1", "32000,1")
	harness.ExpectRows(t, p.Postgres.Exec("SELECT count(*) FROM pg_indexes WHERE schemaname = 'staging'"), "2")
	p.ApplyWith(planner.Request{Rebuild: harness.Addresses("staging.t", "serving.s")})
	p.ExpectFindings("")
}

func TestRowThatIsTooBigSetsOnlyItsTableAside(t *testing.T) {
	t.Parallel()
	var columns, values, half []string
	for i := range 450 {
		columns = append(columns, fmt.Sprintf("c%d float8", i))
		values = append(values, "1 / 3.0")
		if i%2 == 0 {
			half = append(half, fmt.Sprintf(`"c%d"`, i))
		}
	}
	s := harness.NewPostgresSource(t, harness.Postgres,
		harness.CalmTable+"CREATE TABLE t (id int PRIMARY KEY, "+strings.Join(columns, ", ")+")",
		harness.Staged("calm"),
		harness.Staged("t"))
	s.Apply()
	s.DB.Exec("INSERT INTO t VALUES (1, "+strings.Join(values, ", ")+")", "UPDATE calm SET n = 1")
	s.SetsAside("row is too big", "exclude_columns", "a second staging block")
	s.Expect("FROM calm", "1,1")

	list := " = [" + strings.Join(half, ", ") + "]"
	s.Define(harness.Staged("calm"), harness.Staged("t", "exclude_columns"+list),
		harness.StagedAs("rest", "t", "columns"+list))
	s.Recovers(planner.Request{})
	s.Expect("SELECT c0, c449 FROM t JOIN rest USING (id)", "0.3333333333333333,0.3333333333333333")
}

func TestWarehouseBehindAPoolerOrWithOddSettings(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Postgres)
	db := p.Postgres
	p.UsePostgresAt(db.Pooled().URL())
	_, err := p.TryOpen(warehouse.Write)
	harness.Contains(t, fmt.Sprint(err), "a pooler that shares sessions", "Connect to the server itself")

	p.UsePostgresAt(db.URL())
	for _, setting := range []string{"quote_all_identifiers = on", "transform_null_equals = on", "array_nulls = off",
		"DateStyle = German", "IntervalStyle = iso_8601", "search_path = ''", "backslash_quote = off"} {
		db.Exec("ALTER ROLE CURRENT_USER SET " + setting)
	}
	p.Apply()
	p.ExpectCounted()
	p.Define(
		harness.Staging("t", `"id"`),
		strings.Replace(harness.Counted, "n = count()", "n = count(), top = max(id)", 1))
	p.Apply()
	harness.ExpectActions(t, p.Apply().Plan, "")
}
