package executor_test

import (
	"context"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/planner"
)

func expectActions(t *testing.T, plan *planner.Plan, want string) {
	t.Helper()
	var got []string
	for _, c := range plan.Tables {
		if c.Action != planner.None {
			got = append(got, string(c.Action)+" "+c.Address.Name)
		}
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("the plan is %q, want %q", strings.Join(got, ", "), want)
	}
}

func edited(blocks []string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(strings.Join(blocks, "\n"))
}

func TestChangedDefinitionRebuildsTheTableAndItsReaders(t *testing.T) {
	t.Parallel()
	p, blocks := newLedger(t, "key_and_time"), ledger("key_and_time")
	p.define(edited(blocks, "sum(amount)", "sum( (payments.AMOUNT) ) /* all */", "invoices.id ==", "id =="))
	expectActions(t, p.apply().plan, "")

	p.define(edited(blocks, `"key_and_time"`, "\"key\"\ndescription = \"Money\""))
	expectActions(t, p.apply().plan, "alter paid, alter fct")
	p.expectComment("Money")
	p.define(blocks...)
	p.file("payments-2.csv", "_op,_time,id,invoice,amount", "U,2024-02-01,0,0,3")
	expectActions(t, p.apply().plan, "refresh payments, refresh paid, refresh fct")
	p.expectComment("")

	p.define(edited(blocks, "sum(amount)", "sum(amount * 10)"))
	expectActions(t, p.apply("serving.paid").plan, "rebuild paid")
	p.expect("SELECT total FROM fct WHERE id = 0", "5")
	expectActions(t, p.apply().plan, "rebuild fct")
	p.expect("SELECT total FROM serving.fct WHERE id = 0", "20", "40", "40", "50")

	p.define(edited(blocks, "sum(amount)", "sum(amount * 10)"))
	expectActions(t, p.try(context.Background(), planner.Request{Rebuild: addresses("staging.countries")}).plan, "rebuild countries, rebuild fct")
}

func TestNewGranularityRecomputesThePastFromTheLog(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`))
	p.file("t-1.csv", "_op,_time,id,v", "I,2024-01-01 10:00:00.25,1,a", "U,2024-01-01 10:00:00.75,1,b", "U,2024-01-01 10:00:01,1,c")
	p.apply()
	p.file("t-1.csv", "_op,_time,id,v")
	for granularity, want := range map[string][]string{
		"microsecond": {"1,a,01-01 10:00:00.25,01-01 10:00:00.75", "1,b,01-01 10:00:00.75,01-01 10:00:01", "1,c,01-01 10:00:01,open"},
		"minute":      {"1,c,01-01 10:01:00,open"},
		"day":         {"1,c,01-02,open"},
	} {
		p.define(staging("t", `"id"`), `settings { granularity = "`+granularity+`" }`)
		p.apply()
		p.expectTimeline("staging.t", want...)
	}
}

func TestStagingEdits(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`, `exclude_columns = ["Secret"]`))
	const header = "_op,_time,id,code,secret,note"
	p.file("t-1.csv", header, "I,2024-01-01,1,007,s1,n1")
	p.apply()
	const logColumns = "SELECT lower(column_name) FROM information_schema.columns WHERE lower(table_schema) = 'changes' AND left(column_name, 1) <> '_'"
	p.expect(logColumns, "id", "code", "note")

	p.define(staging("t", `"id"`, `columns = ["code", "secret"]`, `rename = { code = "n" }`, `types = { code = "bigint" }`))
	contains(t, change(p.apply().plan, "staging.t").Loss, `every value of "note" is purged from the log`)
	p.expect(logColumns, "id", "code", "secret")
	p.file("t-2.csv", header, "U,2024-01-02,1,8,s2,n2")
	p.apply()
	p.expectTimeline("staging.t", "1,7,,01-01,01-02", "1,8,s2,01-02,open")

	p.define(staging("t", `"id"`, `columns = ["code", "secret"]`, `types = { secret = "date" }`))
	contains(t, p.try(context.Background(), planner.Request{}).step("staging.t").Error, `t-2.csv, data row 1, column "secret": "s2" does not fit date`)
	p.expect("SELECT n FROM t", "8")

	for block, want := range map[string]string{
		staging("t", `"code"`):                                "Key cannot change",
		staging("t", `"id"`, `exclude_columns = ["secrte"]`):  `Did you mean "secret"?`,
		staging("t", `"id"`, `rename = { code = "ID" }`):      `two columns called "id"`,
		staging("t", `"id"`, `rename = {code="active_from"}`): "Reserved column name",
	} {
		p.define(block)
		plan, diags := p.plan()
		if contains(t, messages(diags), want); plan != nil {
			t.Errorf("there is a plan for %s", block)
		}
	}
}

func TestLogIsNeverDroppedByDefault(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`), `serving "select" "s" { from = staging.t }`)
	p.file("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.apply()
	const relations = "SELECT lower(table_schema || '.' || table_name) FROM information_schema.tables " +
		"WHERE lower(table_schema) IN ('changes', 'staging') OR lower(table_name) LIKE 'journal%' OR lower(table_name) LIKE 'draft%'"

	p.define()
	plan, diags := p.plan()
	if contains(t, messages(diags), "The warehouse holds the history of staging.t", "removed {"); plan != nil {
		t.Fatal("there is a plan")
	}
	p.define("removed {\n from = staging.t\n destroy = false\n}")
	expectActions(t, p.apply().plan, "alter t, destroy s")
	p.define()
	expectActions(t, p.apply().plan, "")
	p.expect(relations, "changes.t", "staging.t", "staging.t_changes", "staging.t_current", "_chronoform.journal_staging_t")

	p.define(staging("t", `"id"`))
	p.file("t-2.csv", "_op,_time,id", "D,2024-01-02,1")
	p.apply()
	p.expectTimeline("staging.t", "1,01-01,01-02")
	p.define()
	_, diags = p.plan()
	contains(t, messages(diags), "Staging table has no block")

	p.define("removed {\n from = staging.t\n destroy = true\n}")
	contains(t, change(p.apply().plan, "staging.t").Loss, "its log is dropped, with 2 changes from 2024-01-01 00:00:00 to 2024-01-02 00:00:00")
	p.expect(relations)
	p.expect("SELECT address FROM _chronoform.files")
}

func TestWarehouseChangedByHand(t *testing.T) {
	t.Parallel()
	p := newLedger(t, "key_and_time")
	p.byHand("DROP TABLE serving.paid")
	expectActions(t, p.apply().plan, "rebuild paid, rebuild fct")

	p.byHand("CREATE TABLE serving.mine AS SELECT 1 AS precious")
	p.define(append(ledger("key_and_time"), `serving "select" "mine" { from = staging.countries }`)...)
	_, diags := p.plan()
	contains(t, messages(diags), "serving.mine exists, and is not managed under this name")

	p.byHand("DROP TABLE changes.countries")
	_, diags = p.plan()
	contains(t, messages(diags), "Change log is missing: changes.countries")
}

func TestSchemaPrefixKeepsEnvironmentsApart(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`))
	p.file("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.apply()
	p.define(staging("t", `"id"`), `settings { schema_prefix = "dev_" }`)
	p.file("t-2.csv", "_op,_time,id", "I,2024-01-02,2")
	expectActions(t, p.apply().plan, "create t")
	p.expect("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM dev_staging.t_current), (SELECT count(*) FROM staging.t), (FROM dev__chronoform.runs SELECT max(run))", "2,2,1,1")
}
