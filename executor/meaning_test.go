package executor_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
)

func servingBlock(operator, name string, lines ...string) string {
	return fmt.Sprintf("serving %q %q {\n%s\n}\n", operator, name, strings.Join(lines, "\n"))
}

func TestBareNameInSQLIsFollowed(t *testing.T) {
	t.Parallel()
	const from = "from = serving.base"
	blocks := []string{
		staging("t", `"id"`),
		servingBlock("select", "base", "from = staging.t", "columns = { net = n + 1, tax = n * 10, year = 1 }"),
		servingBlock("select", "valued", from, `columns = { v = sql("NET * 2", "bigint") }`),
		servingBlock("select", "next", "from = serving.valued", "columns = [v]"),
		servingBlock("select", "filtered", from, `where = sql("r.\"net\" > 2", "boolean")`, "columns = {}"),
		servingBlock("aggregate", "summed", from, `columns = { v = max(sql("$$'$$ || net || $$'$$", "text")) }`),
		servingBlock("join", "joined", "from = staging.t", `join "semi" {`, "table = serving.base",
			`on = t.id == base.id && sql("net > 2", "boolean")`, "}"),
		servingBlock("select", "spared", from,
			`columns = { v = sql("length('net') + extract(year FROM date '2024-01-01') + ${id}", "bigint") }`),
	}
	p := newProject(t, blocks...)
	p.file("t-1.csv", "_op,_time,id,n", "I,2024-01-01,1,1")
	p.apply()
	const readers = "rebuild base, rebuild filtered, rebuild joined, rebuild valued, rebuild next, rebuild summed"
	for _, c := range [][3]string{
		{"year = 1", "year = 2", "rebuild base"},
		{"net = n + 1, tax = n * 10", "tax = n + 1, net = n * 10", readers},
		{"n + 1", "n + 2", readers},
	} {
		p.define(edited(blocks, c[0], c[1]))
		expectActions(t, p.apply().plan, c[2])
		p.expectFresh("serving.next", "serving.filtered", "serving.summed", "serving.joined")
	}
	p.expect("SELECT v FROM next", "6")
}

func TestOwnColumnNamedInSQLIsFollowed(t *testing.T) {
	t.Parallel()
	blocks := []string{
		staging("t", `"id"`),
		servingBlock("select", "base", "from = staging.t", `columns = { a = id + 1, b = sql("a * 2", "bigint") }`),
		servingBlock("select", "next", "from = serving.base", "columns = [b]"),
	}
	p := newProject(t, blocks...)
	p.file("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.apply()
	p.define(edited(blocks, "id + 1", "id + 2"))
	p.apply()
	p.expect("SELECT b FROM next", "6")
}

func TestSQLIsTriedAtPlanTime(t *testing.T) {
	t.Parallel()
	t.Run("duckdb", testSQLIsTriedAtPlanTime)
	onServer(t, hclspec.PostgresWarehouse, testSQLIsTriedAtPlanTime)
	onServer(t, hclspec.Snowflake, testSQLIsTriedAtPlanTime)
}

func testSQLIsTriedAtPlanTime(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.file("t-1.csv", "_op,_time,id,n", "I,2024-01-01,1,-3")
	define := func(texts ...string) {
		call := func(i int) string { return `sql("` + texts[i%len(texts)] + `", "bigint")` }
		p.define(staging("t", `"id"`), staging("u", `"id"`, "columns = []"),
			servingBlock("select", "a", "from = staging.t", "columns = { v = "+call(0)+" }"),
			servingBlock("select", "b", "from = staging.t", "where = "+call(1)+" > 0"),
			servingBlock("aggregate", "c", "from = staging.t", "columns = { v = sum("+call(2)+") }"),
			servingBlock("join", "d", "from = staging.t", `join "semi" {`, "table = staging.u", "on = t.id == u.id", "}",
				"columns = { v = "+call(3)+" }"),
			"check \"e\" {\n table = staging.t\n assert = "+call(4)+" > 0\n}")
	}
	p.file("u-1.csv", "_op,_time,id", "I,2024-01-01,1")

	wrong := []string{"stddev(${n})", "no_such_function(${n})", "rowid", "n + 1", "${n} +"}
	if warehouseOf(t) == hclspec.Snowflake { // Its stand-in fails a test for any function that it does not know.
		wrong[0], wrong[1] = "no_such_column", "abs(${n}, 1)"
	}
	define(wrong...)
	plan, diags := p.plan()
	if plan != nil || len(diags) != len(wrong) {
		t.Fatalf("want %d errors and no plan, got:\n%s", len(wrong), messages(diags))
	}
	var places string
	for _, d := range diags {
		contains(t, d.Summary, "The warehouse refuses this sql()")
		places += string(d.Subject.SliceBytes(p.readFixture(p.dir, d.Subject.Filename)))
	}
	contains(t, places, wrong...)

	define(`abs(${n}) + ${cast("0", "bigint")}`)
	p.apply()
	p.expect("FROM a UNION ALL SELECT 1, v FROM c UNION ALL FROM d", "1,3", "1,3", "1,3")
}

func TestTextKeepsItsBytes(t *testing.T) {
	t.Parallel()
	const decomposed = "e\u0301"
	ways := []string{
		`"` + decomposed + `"`, `"e\u0301"`, "trim(<<-T\n  " + decomposed + "\n  T\n, \"\\n\")", `sql("'e\u0301'", "text")`,
		"var.given", "var.preset", "var.filed", "var.listed[0]", "local.joined", `local.keyed["e\u0301"]`,
		`file("word.txt")`, `jsondecode("\"e\\u0301\"")`, `lower("E\u0301")`,
	}
	blocks := []string{staging("t", `"id"`), `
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
	p := newProject(t, append(blocks, servingBlock("select", "s", "from = staging.t", "columns = {\n"+columns+"}"))...)
	p.write("word.txt", decomposed)
	p.write("values.vars", `filed = "e\u0301"`)
	p.loading.Vars, p.loading.VarFiles = []string{"given=" + decomposed, `listed=["e\u0301"]`}, []string{"values.vars"}
	row := func(id, matches string) string { return id + strings.Repeat(","+matches, len(ways)) }

	p.file("t-1.csv", "_op,_time,id,word", "I,2024-01-01,1,"+decomposed, "I,2024-01-01,2,\u00e9")
	p.apply()
	p.expect("FROM s", row("1", "true"), row("2", "false"))

	// The applied text has the bytes too.
	p.file("t-2.csv", "_op,_time,id,word", "I,2024-01-02,3,"+decomposed)
	expectActions(t, p.applyWith(planner.Request{DataOnly: true}).plan, "refresh t, refresh s")
	p.expect("FROM s", row("1", "true"), row("2", "false"), row("3", "true"))
}

func TestEditOfSpaceWithinAQuerysText(t *testing.T) {
	t.Parallel()
	db := pgtest.Shared(t).NewDatabase(t)
	db.Exec(`CREATE TABLE w (id int, word text); INSERT INTO w VALUES (1, 'a  b'), (2, 'a b'), (3, U&'e\0301')`)
	p := newProject(t)
	define := func(condition string) {
		p.define(fmt.Sprintf("source \"postgres\" \"shop\" { url = %q }\n", db.URL()), `staging "w" {
  source  = source.shop
  query   = "SELECT id FROM w WHERE `+condition+`"
  key     = ["id"]
  capture = "snapshots"
}`)
	}
	define(`word IN ('a  b', 'e\u0301')`)
	p.apply()
	p.expect("FROM w", "1", "3")

	define(`word  IN\n('a  b',   'e\u0301')`)
	if c := change(p.apply().plan, "staging.w"); c.Redefines() {
		t.Errorf("a new layout counts as an edit: %v", c.Edits)
	}

	define(`word IN ('a b', 'e\u0301')`)
	p.refused("Table or query cannot change", "-resync staging.w")
	o := p.try(context.Background(), planner.Request{Resync: addresses("staging.w")})
	contains(t, fmt.Sprint(change(o.plan, "staging.w").Edits), "'a  b'", "'a b'")
	p.expect("FROM w", "2", "3")
	p.apply()
}

// correctedDir has a warehouse in which release 0.1.0 left wrong rows.
const correctedDir = "testdata/formats/corrected"

func TestUpgradeRebuildsOnlyTheTablesThatWereWrong(t *testing.T) {
	t.Parallel()
	p := restoredProject(t, correctedDir)
	const rows = `SELECT 'next', v FROM next UNION ALL SELECT 'accented', id FROM accented
UNION ALL SELECT 'sound', v FROM sound`
	p.expect(rows, "next,4", "next,6", "accented,2", "sound,2", "sound,4")

	plan := p.apply().plan
	expectActions(t, plan, "rebuild accented, rebuild doubled, rebuild next")
	contains(t, change(plan, "serving.doubled").Reason, "names net without ${}", "serving.base")
	notes := change(plan, "serving.accented").Notes
	contains(t, strings.Join(notes, ""), "where differs only in how its letters are encoded")
	p.expect(rows, "next,22", "next,24", "accented,1", "sound,2", "sound,4")
	expectActions(t, p.apply().plan, "")

	// The table that was spared follows its bare name from now on.
	p.write("main.hcl", strings.Replace(string(p.readFixture(p.dir, "main.hcl")),
		`key    = ["id"]`, `key    = ["id"]`+"\nrename = { n = \"m\", m = \"n\" }", 1))
	p.apply()
	p.expect("SELECT v FROM sound", "14", "16")
}
