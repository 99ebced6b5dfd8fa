package planner_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
)

func TestBareNameInSQLIsFollowed(t *testing.T) {
	t.Parallel()
	const from = "from = serving.base"
	blocks := []string{
		harness.Staging("t", `"id"`),
		harness.Serving("select", "base", "from = staging.t", "columns = { net = n + 1, tax = n * 10, year = 1 }"),
		harness.Serving("select", "valued", from, `columns = { v = sql("NET * 2", "bigint") }`),
		harness.Serving("select", "next", "from = serving.valued", "columns = [v]"),
		harness.Serving("select", "filtered", from, `where = sql("r.\"net\" > 2", "boolean")`, "columns = {}"),
		harness.Serving("aggregate", "summed", from, `columns = { v = max(sql("$$'$$ || net || $$'$$", "text")) }`),
		harness.Serving("join", "joined", "from = staging.t", `join "semi" {`, "table = serving.base",
			`on = t.id == base.id && sql("net > 2", "boolean")`, "}"),
		harness.Serving("select", "spared", from,
			`columns = { v = sql("length('net') + extract(year FROM date '2024-01-01') + ${id}", "bigint") }`),
	}
	p := harness.NewProject(t, harness.DuckDB, blocks...)
	p.File("t-1.csv", "_op,_time,id,n", "I,2024-01-01,1,1")
	p.Apply()
	const readers = "rebuild base, rebuild filtered, rebuild joined, rebuild valued, rebuild next, rebuild summed"
	for _, c := range []struct{ old, new, actions string }{
		{"year = 1", "year = 2", "rebuild base"},
		{"net = n + 1, tax = n * 10", "tax = n + 1, net = n * 10", readers},
		{"n + 1", "n + 2", readers},
	} {
		p.Define(edited(blocks, c.old, c.new))
		harness.ExpectActions(t, p.Apply().Plan, c.actions)
		p.ExpectFresh("serving.next", "serving.filtered", "serving.summed", "serving.joined")
	}
	p.Expect("SELECT v FROM next", "6")
}

func TestOwnColumnNamedInSQLIsFollowed(t *testing.T) {
	t.Parallel()
	blocks := []string{
		harness.Staging("t", `"id"`),
		harness.Serving("select", "base", "from = staging.t", `columns = { a = id + 1, b = sql("a * 2", "bigint") }`),
		harness.Serving("select", "next", "from = serving.base", "columns = [b]"),
	}
	p := harness.NewProject(t, harness.DuckDB, blocks...)
	p.File("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.Apply()
	p.Define(edited(blocks, "id + 1", "id + 2"))
	p.Apply()
	p.Expect("SELECT b FROM next", "6")
}

// This is no conformance test, since make sqlglot must not be given its broken SQL.
func TestSQLIsTriedAtPlanTime(t *testing.T) {
	harness.On(t, []harness.Warehouse{harness.DuckDB, harness.Postgres, harness.Snowflake}, testSQLIsTriedAtPlanTime)
}

func testSQLIsTriedAtPlanTime(t *testing.T, w harness.Warehouse) {
	p := harness.NewProject(t, w)
	p.File("t-1.csv", "_op,_time,id,n", "I,2024-01-01,1,-3")
	define := func(texts ...string) {
		call := func(i int) string { return `sql("` + texts[i%len(texts)] + `", "bigint")` }
		p.Define(harness.Staging("t", `"id"`), harness.Staging("u", `"id"`, "columns = []"),
			harness.Serving("select", "a", "from = staging.t", "columns = { v = "+call(0)+" }"),
			harness.Serving("select", "b", "from = staging.t", "where = "+call(1)+" > 0"),
			harness.Serving("aggregate", "c", "from = staging.t", "columns = { v = sum("+call(2)+") }"),
			harness.Serving("join", "d",
				"from = staging.t",
				`join "semi" {`,
				"table = staging.u",
				"on = t.id == u.id",
				"}",
				"columns = { v = "+call(3)+" }"),
			harness.Check("staging.t", "assert = "+call(4)+" > 0"))
	}
	p.File("u-1.csv", "_op,_time,id", "I,2024-01-01,1")

	wrong := []string{"stddev(${n})", "no_such_function(${n})", "rowid", "n + 1", "${n} +"}
	if w == harness.Snowflake { // Its stand-in fails a test for any function that it does not know.
		wrong[0] = "no_such_column"
		wrong[1] = "abs(${n}, 1)"
	}
	define(wrong...)
	plan, diags := p.Plan()
	if plan != nil || len(diags) != len(wrong) {
		t.Fatalf("want %d errors and no plan, got:\n%s", len(wrong), harness.Messages(diags))
	}
	var places string
	for _, d := range diags {
		harness.Contains(t, d.Summary, "The warehouse refuses this sql()")
		places += string(d.Subject.SliceBytes(p.ReadFile(p.Dir, d.Subject.Filename)))
	}
	harness.Contains(t, places, wrong...)

	define(`abs(${n}) + ${cast("0", "bigint")}`)
	p.Apply()
	p.Expect("FROM a UNION ALL SELECT 1, v FROM c UNION ALL FROM d", "1,3", "1,3", "1,3")
}

func TestTextKeepsItsBytes(t *testing.T) {
	t.Parallel()
	const decomposed = "e\u0301"
	ways := []string{
		`"` + decomposed + `"`,
		`"e\u0301"`,
		"trim(<<-T\n  " + decomposed + "\n  T\n, \"\\n\")",
		`sql("'e\u0301'", "text")`,
		"var.given",
		"var.preset",
		"var.filed",
		"var.listed[0]",
		"local.joined",
		`local.keyed["e\u0301"]`,
		`file("word.txt")`,
		`jsondecode("\"e\\u0301\"")`,
		`lower("E\u0301")`,
	}
	blocks := []string{harness.Staging("t", `"id"`), `
variable "given" {}
variable "filed" {}
variable "preset" { default = "e\u0301" }
variable "listed" { type = list(string) }
locals {
  accent = "\u0301"
  joined = "e${local.accent}"
  keyed  = { "e\u0301" = "e\u0301", "\u00e9" = "other" }
}`}
	var columns string
	for i, way := range ways {
		columns += fmt.Sprintf("c%d = word == %s\n", i, way)
	}
	p := harness.NewProject(t, harness.DuckDB,
		append(blocks, harness.Serving("select", "s", "from = staging.t", "columns = {\n"+columns+"}"))...)
	p.Write("word.txt", decomposed)
	p.Write("values.vars", `filed = "e\u0301"`)
	p.Loading.Vars = []string{"given=" + decomposed, `listed=["e\u0301"]`}
	p.Loading.VarFiles = []string{"values.vars"}
	row := func(id, matches string) string { return id + strings.Repeat(","+matches, len(ways)) }

	p.File("t-1.csv", "_op,_time,id,word", "I,2024-01-01,1,"+decomposed, "I,2024-01-01,2,\u00e9")
	p.Apply()
	p.Expect("FROM s", row("1", "true"), row("2", "false"))

	// The applied text has the bytes too.
	p.File("t-2.csv", "_op,_time,id,word", "I,2024-01-02,3,"+decomposed)
	harness.ExpectActions(t, p.ApplyWith(planner.Request{DataOnly: true}).Plan, "refresh t, refresh s")
	p.Expect("FROM s", row("1", "true"), row("2", "false"), row("3", "true"))
}

func TestEditOfSpaceWithinAQuerysText(t *testing.T) {
	t.Parallel()
	db := pgtest.Shared(t).NewDatabase(t)
	db.Exec(`CREATE TABLE w (id int, word text); INSERT INTO w VALUES (1, 'a  b'), (2, 'a b'), (3, U&'e\0301')`)
	p := harness.NewProject(t, harness.DuckDB)
	define := func(condition string) {
		p.Define(fmt.Sprintf("source \"postgres\" \"shop\" { url = %q }\n", db.URL()), `staging "w" {
  source  = source.shop
  query   = "SELECT id FROM w WHERE `+condition+`"
  key     = ["id"]
  capture = "snapshots"
}`)
	}
	define(`word IN ('a  b', 'e\u0301')`)
	p.Apply()
	p.Expect("FROM w", "1", "3")

	define(`word  IN\n('a  b',   'e\u0301')`)
	if c := harness.Change(p.Apply().Plan, "staging.w"); c.Redefines() {
		t.Errorf("a new layout counts as an edit: %v", c.Edits)
	}

	define(`word IN ('a b', 'e\u0301')`)
	p.Refused("Table or query cannot change", "-resync staging.w")
	o := p.Try(context.Background(), planner.Request{Resync: harness.Addresses("staging.w")})
	harness.Contains(t, fmt.Sprint(harness.Change(o.Plan, "staging.w").Edits), "'a  b'", "'a b'")
	p.Expect("FROM w", "2", "3")
	p.Apply()
}
