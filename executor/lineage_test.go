package executor_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/planner"
)

const paymentsHeader = "_op,_time,id,invoice,amount"

// expectFresh checks tables against one full build of the project's definitions and files, on DuckDB.
func (p *project) expectFresh(tables ...string) {
	p.t.Helper()
	dir, err := os.MkdirTemp("", "chronoform-test-")
	p.must(err)
	defer os.RemoveAll(dir) //nolint:errcheck // Temporary.
	fresh := &project{t: onDuckDB{p.t}, dir: dir}
	p.must(os.CopyFS(filepath.Join(dir, "data"), os.DirFS(filepath.Join(p.dir, "data"))))
	definitions, err := os.ReadFile(filepath.Join(p.dir, "main.hcl"))
	p.must(err)
	fresh.write("main.hcl", string(definitions))
	fresh.apply()
	var queries []string
	for _, table := range tables {
		queries = append(queries, "SELECT * FROM "+table)
	}
	got := p.query(queries...)
	for i, want := range fresh.query(queries...) {
		if diff := cmp.Diff(want.rows, got[i].rows); diff != "" {
			p.t.Fatalf("%s (-fresh +got):\n%s", tables[i], diff)
		}
	}
}

func TestEditRebuildsOnlyWhatItCanChange(t *testing.T) {
	t.Parallel()
	const total, payments = "total = sum(amount)", `files = "payments-*"`
	p := newLedger(t, "key_and_time")
	for _, c := range []struct {
		edits           []string
		actions, reason string
	}{
		{[]string{total, total + ", n = count()"}, "rebuild paid", "up to date"},
		{[]string{total, "n = count() + 1, " + total}, "rebuild paid", "up to date"},
		{[]string{total, "total = sum(amount) + 1"}, "rebuild paid, rebuild fct", "serving.paid is rebuilt, with another total"},
		{[]string{"group_by ", "where = id > 0\ngroup_by "}, "rebuild paid, rebuild fct", "serving.paid is rebuilt"},
		{[]string{total, "sum = sum(amount)", "paid.total", "paid.sum"}, "rebuild paid, alter fct", "settings changed; the rows stay"},
		{[]string{"table = serving.paid", "table = serving.paid\nas = \"p\"", "paid.total", "p.total", "paid.invoice", "p.invoice"}, "alter fct", "settings changed; the rows stay"},
		{[]string{payments, payments + "\ntypes = { amount = \"bigint\" }"}, "alter payments", "up to date"},
		{[]string{payments, payments + "\ntypes = { amount = \"decimal(9,2)\" }"}, "rebuild payments, rebuild paid, rebuild fct", "column total changed"},
		{[]string{payments, payments + "\nrename = { amount = \"invoice\", invoice = \"amount\" }"}, "rebuild payments, rebuild paid, rebuild fct", "serving.paid is rebuilt"},
		{[]string{payments, payments + "\nrename = { id = \"payment\" }"}, "rebuild payments", "up to date"},
	} {
		p.define(edited(ledger("key_and_time"), c.edits...))
		plan, diags := p.plan()
		if plan == nil {
			t.Fatal(messages(diags))
		}
		if expectActions(t, plan, c.actions); change(plan, "serving.fct").Reason != c.reason {
			t.Errorf("after %q the reason is %q, want %q", c.edits, change(plan, "serving.fct").Reason, c.reason)
		}
	}
}

func TestSparedReadersMissNoChange(t *testing.T) {
	t.Parallel()
	p, blocks := newLedger(t, "key_and_time"), ledger("key_and_time")
	const total = "total = sum(amount)"
	p.define(edited(blocks, total, total+", n = count()"))
	if o := p.apply(); len(o.Steps) != 1 {
		t.Errorf("more than the edited table was touched: %+v", o.Steps)
	}

	// The change comes with the rebuild of its staging table.
	p.file("payments-2.csv", paymentsHeader+",note", "U,2024-02-01,0,0,3,x")
	o := p.apply()
	if expectActions(t, o.plan, "rebuild payments, refresh paid, refresh fct"); o.step("serving.paid").Inserted != 2 || o.step("serving.fct").Keys != 1 {
		t.Errorf("the readers wrote too much: %+v", o.Steps)
	}

	// One change is in the journal that the rebuild empties, and another comes with it.
	p.file("payments-3.csv", paymentsHeader+",note", "U,2024-02-02,2,1,4,x")
	p.apply("serving.paid")
	p.file("payments-4.csv", paymentsHeader+",note", "U,2024-02-03,4,2,5,x")
	p.define(edited(blocks, total, total+", n = count() + 1"))
	p.apply("serving.paid")
	expectActions(t, p.apply().plan, "refresh fct")
	p.expectFresh("serving.fct")
	p.expect("SELECT address FROM _chronoform.tables WHERE record LIKE '%unjournaled%'")
}

// While the edit was in force, the journal has not told of the changes that the reader needs.
func TestEditTakenBackStillRebuildsAReaderThatLagged(t *testing.T) {
	t.Parallel()
	p, blocks := newLedger(t, "key_and_time"), ledger("key_and_time")
	p.define(edited(blocks, "sum(amount)", "sum(amount * 0)"))
	p.apply("serving.paid")
	p.file("payments-2.csv", paymentsHeader, "U,2024-02-01,0,0,3")
	p.apply("serving.paid")
	p.define(blocks...)
	expectActions(t, p.apply().plan, "rebuild paid, rebuild fct")
	p.expect("SELECT total FROM fct WHERE id = 0", "5")
}

func TestDriftIsRebuiltFromTheLog(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.apply()
	for _, c := range [][2]string{
		{"DROP VIEW serving.s_current", "serving.s_current is missing from the warehouse"},
		{"ALTER TABLE serving.s ADD COLUMN mine VARCHAR", `serving.s has got a column "mine"`},
		{"ALTER TABLE serving.s RENAME COLUMN n TO m", `serving.s has lost its column "n"`},
		{"DROP VIEW serving.s_current; DROP VIEW serving.s_changes; DROP TABLE serving.s; CREATE TABLE serving.s (g DATE)", `column "g" of serving.s is no longer bigint`},
	} {
		for statement := range strings.SplitSeq(c[0], "; ") {
			p.byHand(statement)
		}
		plan := p.apply().plan
		if expectActions(t, plan, "rebuild s"); change(plan, "serving.s").Reason != c[1] {
			t.Errorf("after %s the reason is %q", c[0], change(plan, "serving.s").Reason)
		}
	}
	p.expectCounted()
	expectActions(t, p.try(context.Background(), planner.Request{}).plan, "")
	p.byHand("ALTER TABLE changes.t RENAME COLUMN g TO h")
	p.refused(`Change log was altered: changes.t has lost its column "g"`)
}

func TestNoTypeLooksLikeDrift(t *testing.T) {
	t.Parallel()
	p := oneRow(t, `serving "select" "x" { from = staging.t }`, "serving \"select\" \"y\" {\n from = staging.t\n columns = { j = cast(\"1\", \"json\") }\n}")
	p.apply()
	plan, _ := p.plan()
	expectActions(t, plan, "")
}
