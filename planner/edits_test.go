package planner_test

import (
	"context"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

// edited joins blocks, and replaces each old text of some pairs by its new one.
func edited(blocks []string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(strings.Join(blocks, "\n"))
}

// expectComment checks the warehouse's comment on serving.paid.
func expectComment(p *harness.Project, want string) {
	p.T.Helper()
	comment := map[harness.Warehouse]string{
		harness.DuckDB:    "table_comment",
		harness.Postgres:  "obj_description('serving.paid'::regclass)",
		harness.Snowflake: "comment",
	}[p.Warehouse]
	const paid = "information_schema.tables WHERE lower(table_name) = 'paid'"
	p.Expect("SELECT '<' || coalesce("+comment+", '') || '>' FROM "+paid, "<"+want+">")
}

func TestChangedDefinitionRebuildsTheTableAndItsReaders(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewLedger(t, w, "key_and_time")
		blocks := harness.Ledger("key_and_time")
		p.Define(edited(blocks, "sum(amount)", "sum( (payments.AMOUNT) ) /* all */", "invoices.id ==", "id =="))
		harness.ExpectActions(t, p.Apply().Plan, "")

		p.Define(edited(blocks, `"key_and_time"`, "\"key\"\ndescription = \"Money\""))
		harness.ExpectActions(t, p.Apply().Plan, "alter paid, alter fct")
		expectComment(p, "Money")
		p.Define(blocks...)
		p.File("payments-2.csv", "_op,_time,id,invoice,amount", "U,2024-02-01,0,0,3")
		harness.ExpectActions(t, p.Apply().Plan, "refresh payments, refresh paid, refresh fct")
		expectComment(p, "")

		p.Define(edited(blocks, "sum(amount)", "sum(amount * 10)"))
		harness.ExpectActions(t, p.Apply("serving.paid").Plan, "rebuild paid")
		p.Expect("SELECT total FROM fct WHERE id = 0", "5")
		harness.ExpectActions(t, p.Apply().Plan, "rebuild fct")
		p.Expect("SELECT total FROM serving.fct WHERE id = 0", "20", "40", "40", "50")

		p.Define(edited(blocks, "sum(amount)", "sum(amount * 10)"))
		harness.ExpectActions(t,
			p.Try(context.Background(), planner.Request{Rebuild: harness.Addresses("staging.countries")}).Plan,
			"rebuild countries, rebuild fct")
	})
}

func TestNewGranularityRecomputesThePastFromTheLog(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.File("t-1.csv",
		"_op,_time,id,v",
		"I,2024-01-01 10:00:00.25,1,a",
		"U,2024-01-01 10:00:00.75,1,b",
		"U,2024-01-01 10:00:01,1,c")
	p.Apply()
	p.File("t-1.csv", "_op,_time,id,v")
	for granularity, want := range map[string][]string{
		"microsecond": {
			"1,a,01-01 10:00:00.25,01-01 10:00:00.75",
			"1,b,01-01 10:00:00.75,01-01 10:00:01",
			"1,c,01-01 10:00:01,open",
		},
		"minute": {"1,c,01-01 10:01:00,open"},
		"day":    {"1,c,01-02,open"},
	} {
		p.Define(harness.Staging("t", `"id"`), `settings { granularity = "`+granularity+`" }`)
		p.Apply()
		p.ExpectTimeline("staging.t", want...)
	}
}

func TestStagingEdits(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`, `exclude_columns = ["Secret"]`))
		const header = "_op,_time,id,code,secret,note"
		p.File("t-1.csv", header, "I,2024-01-01,1,007,s1,n1")
		p.Apply()
		const logColumns = "SELECT lower(column_name) FROM information_schema.columns " +
			"WHERE lower(table_schema) = 'changes' AND left(column_name, 1) <> '_'"
		p.Expect(logColumns, "id", "code", "note")

		p.Define(harness.Staging("t", `"id"`,
			`columns = ["code", "secret"]`,
			`rename = { code = "n" }`,
			`types = { code = "bigint" }`))
		harness.Contains(t, harness.Change(p.Apply().Plan, "staging.t").Loss,
			`every value of "note" is purged from the log`)
		p.Expect(logColumns, "id", "code", "secret")
		p.File("t-2.csv", header, "U,2024-01-02,1,8,s2,n2")
		p.Apply()
		p.ExpectTimeline("staging.t", "1,7,,01-01,01-02", "1,8,s2,01-02,open")

		p.Define(harness.Staging("t", `"id"`, `columns = ["code", "secret"]`, `types = { secret = "date" }`))
		harness.Contains(t, p.TryApply().Step("staging.t").Error,
			`t-2.csv, data row 1, column "secret": "s2" does not fit date`)
		p.Expect("SELECT n FROM t", "8")

		for block, want := range map[string]string{
			harness.Staging("t", `"code"`):                                "Key cannot change",
			harness.Staging("t", `"id"`, `exclude_columns = ["secrte"]`):  `Did you mean "secret"?`,
			harness.Staging("t", `"id"`, `rename = { code = "ID" }`):      `two columns called "id"`,
			harness.Staging("t", `"id"`, `rename = {code="active_from"}`): "Reserved column name",
		} {
			p.Define(block)
			plan, diags := p.Plan()
			harness.Contains(t, harness.Messages(diags), want)
			if plan != nil {
				t.Errorf("there is a plan for %s", block)
			}
		}
	})
}

func TestLogIsNeverDroppedByDefault(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`), `serving "select" "s" { from = staging.t }`)
		p.File("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
		p.Apply()
		const relations = "SELECT lower(table_schema || '.' || table_name) FROM information_schema.tables " +
			"WHERE lower(table_schema) IN ('changes', 'staging') OR lower(table_name) LIKE 'journal%' " +
			"OR lower(table_name) LIKE 'draft%'"

		p.Define()
		plan, diags := p.Plan()
		harness.Contains(t, harness.Messages(diags), "The warehouse holds the history of staging.t", "removed {")
		if plan != nil {
			t.Fatal("there is a plan")
		}
		p.Define(harness.Forgotten("staging.t"))
		harness.ExpectActions(t, p.Apply().Plan, "alter t, destroy s")
		p.Define()
		harness.ExpectActions(t, p.Apply().Plan, "")
		p.Expect(relations,
			"changes.t",
			"staging.t",
			"staging.t_changes",
			"staging.t_current",
			"_chronoform.journal_staging_t")

		p.Define(harness.Staging("t", `"id"`))
		p.File("t-2.csv", "_op,_time,id", "D,2024-01-02,1")
		p.Apply()
		p.ExpectTimeline("staging.t", "1,01-01,01-02")
		p.Define()
		_, diags = p.Plan()
		harness.Contains(t, harness.Messages(diags), "Staging table has no block")

		p.Define(harness.Destroyed("staging.t"))
		harness.Contains(t, harness.Change(p.Apply().Plan, "staging.t").Loss,
			"its log is dropped, with 2 changes from 2024-01-01 00:00:00 to 2024-01-02 00:00:00")
		p.Expect(relations)
		p.Expect("SELECT address FROM _chronoform.files")
	})
}

func TestWarehouseChangedByHand(t *testing.T) {
	t.Parallel()
	p := harness.NewLedger(t, harness.DuckDB, "key_and_time")
	p.ByHand("DROP TABLE serving.paid")
	harness.ExpectActions(t, p.Apply().Plan, "rebuild paid, rebuild fct")

	p.ByHand("CREATE TABLE serving.mine AS SELECT 1 AS precious")
	p.Define(append(harness.Ledger("key_and_time"), `serving "select" "mine" { from = staging.countries }`)...)
	_, diags := p.Plan()
	harness.Contains(t, harness.Messages(diags), "serving.mine exists, and is not managed under this name")

	p.ByHand("DROP TABLE changes.countries")
	_, diags = p.Plan()
	harness.Contains(t, harness.Messages(diags), "Change log is missing: changes.countries")
}

func TestSchemaPrefixKeepsEnvironmentsApart(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
		p.File("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
		p.Apply()
		p.Define(harness.Staging("t", `"id"`), `settings { schema_prefix = "dev_" }`)
		p.File("t-2.csv", "_op,_time,id", "I,2024-01-02,2")
		harness.ExpectActions(t, p.Apply().Plan, "create t")
		p.Expect("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM dev_staging.t_current), (SELECT count(*) "+
			"FROM staging.t), (FROM dev__chronoform.runs SELECT max(run))",
			"2,2,1,1")
	})
}
