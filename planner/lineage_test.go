package planner_test

import (
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

const paymentsHeader = "_op,_time,id,invoice,amount"

func TestEditRebuildsOnlyWhatItCanChange(t *testing.T) {
	t.Parallel()
	const total, payments = "total = sum(amount)", `files = "payments-*"`
	p := harness.NewLedger(t, harness.DuckDB, "key_and_time")
	for _, c := range []struct {
		edits           []string
		actions, reason string
	}{
		{
			edits:   []string{total, total + ", n = count()"},
			actions: "rebuild paid",
			reason:  "up to date",
		},
		{
			edits:   []string{total, "n = count() + 1, " + total},
			actions: "rebuild paid",
			reason:  "up to date",
		},
		{
			edits:   []string{total, "total = sum(amount) + 1"},
			actions: "rebuild paid, rebuild fct",
			reason:  "serving.paid is rebuilt, with another total",
		},
		{
			edits:   []string{"group_by ", "where = id > 0\ngroup_by "},
			actions: "rebuild paid, rebuild fct",
			reason:  "serving.paid is rebuilt",
		},
		{
			edits:   []string{total, "sum = sum(amount)", "paid.total", "paid.sum"},
			actions: "rebuild paid, alter fct",
			reason:  "settings changed; the rows stay",
		},
		{
			edits: []string{
				"table = serving.paid",
				"table = serving.paid\nas = \"p\"",
				"paid.total",
				"p.total",
				"paid.invoice",
				"p.invoice",
			},
			actions: "alter fct",
			reason:  "settings changed; the rows stay",
		},
		{
			edits:   []string{payments, payments + "\ntypes = { amount = \"bigint\" }"},
			actions: "alter payments",
			reason:  "up to date",
		},
		{
			edits:   []string{payments, payments + "\ntypes = { amount = \"decimal(9,2)\" }"},
			actions: "rebuild payments, rebuild paid, rebuild fct",
			reason:  "column total changed",
		},
		{
			edits:   []string{payments, payments + "\nrename = { amount = \"invoice\", invoice = \"amount\" }"},
			actions: "rebuild payments, rebuild paid, rebuild fct",
			reason:  "serving.paid is rebuilt",
		},
		{
			edits:   []string{payments, payments + "\nrename = { id = \"payment\" }"},
			actions: "rebuild payments",
			reason:  "up to date",
		},
	} {
		p.Define(edited(harness.Ledger("key_and_time"), c.edits...))
		plan, diags := p.Plan()
		if plan == nil {
			t.Fatal(harness.Messages(diags))
		}
		harness.ExpectActions(t, plan, c.actions)
		if harness.Change(plan, "serving.fct").Reason != c.reason {
			t.Errorf("after %q the reason is %q, want %q",
				c.edits, harness.Change(plan, "serving.fct").Reason, c.reason)
		}
	}
}

func TestSparedReadersMissNoChange(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewLedger(t, w, "key_and_time")
		blocks := harness.Ledger("key_and_time")
		const total = "total = sum(amount)"
		p.Define(edited(blocks, total, total+", n = count()"))
		if o := p.Apply(); len(o.Steps) != 1 {
			t.Errorf("more than the edited table was touched: %+v", o.Steps)
		}

		// The change comes with the rebuild of its staging table.
		p.File("payments-2.csv", paymentsHeader+",note", "U,2024-02-01,0,0,3,x")
		o := p.Apply()
		harness.ExpectActions(t, o.Plan, "rebuild payments, refresh paid, refresh fct")
		if o.Step("serving.paid").Inserted != 2 || o.Step("serving.fct").Keys != 1 {
			t.Errorf("the readers wrote too much: %+v", o.Steps)
		}

		// One change is in the journal that the rebuild empties, and another comes with it.
		p.File("payments-3.csv", paymentsHeader+",note", "U,2024-02-02,2,1,4,x")
		p.Apply("serving.paid")
		p.File("payments-4.csv", paymentsHeader+",note", "U,2024-02-03,4,2,5,x")
		p.Define(edited(blocks, total, total+", n = count() + 1"))
		p.Apply("serving.paid")
		harness.ExpectActions(t, p.Apply().Plan, "refresh fct")
		p.ExpectFresh("serving.fct")
		p.Expect("SELECT address FROM _chronoform.tables WHERE record LIKE '%unjournaled%'")
	})
}

// While the edit was in force, the journal has not told of the changes that the reader needs.
func TestEditTakenBackStillRebuildsAReaderThatLagged(t *testing.T) {
	t.Parallel()
	p := harness.NewLedger(t, harness.DuckDB, "key_and_time")
	blocks := harness.Ledger("key_and_time")
	p.Define(edited(blocks, "sum(amount)", "sum(amount * 0)"))
	p.Apply("serving.paid")
	p.File("payments-2.csv", paymentsHeader, "U,2024-02-01,0,0,3")
	p.Apply("serving.paid")
	p.Define(blocks...)
	harness.ExpectActions(t, p.Apply().Plan, "rebuild paid, rebuild fct")
	p.Expect("SELECT total FROM fct WHERE id = 0", "5")
}

func TestDriftIsRebuiltFromTheLog(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.Apply()
		for _, c := range []struct{ script, reason string }{
			{
				script: "DROP VIEW serving.s_current",
				reason: "serving.s_current is missing from the warehouse",
			},
			{
				script: "ALTER TABLE serving.s ADD COLUMN mine VARCHAR",
				reason: `serving.s has got a column "mine"`,
			},
			{
				script: "ALTER TABLE serving.s RENAME COLUMN n TO m",
				reason: `serving.s has lost its column "n"`,
			},
			{
				script: "DROP VIEW serving.s_current; DROP VIEW serving.s_changes; DROP TABLE serving.s; " +
					"CREATE TABLE serving.s (g DATE)",
				reason: `column "g" of serving.s is no longer bigint`,
			},
		} {
			for statement := range strings.SplitSeq(c.script, "; ") {
				p.ByHand(statement)
			}
			plan := p.Apply().Plan
			harness.ExpectActions(t, plan, "rebuild s")
			if harness.Change(plan, "serving.s").Reason != c.reason {
				t.Errorf("after %s the reason is %q", c.script, harness.Change(plan, "serving.s").Reason)
			}
		}
		p.ExpectCounted()
		harness.ExpectActions(t, p.TryApply().Plan, "")
		p.ByHand("ALTER TABLE changes.t RENAME COLUMN g TO h")
		p.Refused(`Change log was altered: changes.t has lost its column "g"`)
	})
}
