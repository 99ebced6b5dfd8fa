package hclspec

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// Test is a test block. A valid one expects something.
type Test struct {
	Block
	// Today is the date that today() gives at the end, as its midnight in UTC. It is zero for the clock's.
	Today  time.Time
	Given  []Given
	Expect []Expectation
}

// TestRows is what a given block and an expect block share.
type TestRows struct {
	Table Input
	// CSV has a header line.
	CSV       string
	CSVRange  hcl.Range
	DeclRange hcl.Range
}

// Given stands in for a table. It names columns as the table does.
type Given struct {
	TestRows
	// Key is nil if the attribute is absent.
	Key   []string
	Types map[string]datatype.Type
}

// Expectation is an expect block.
type Expectation struct {
	TestRows
	// At is nil if the attribute is absent.
	At *time.Time
}

// Tables lists the tables that the test names.
func (t *Test) Tables() (tables []Input) {
	for _, given := range t.Given {
		tables = append(tables, given.Table)
	}
	for _, expectation := range t.Expect {
		tables = append(tables, expectation.Table)
	}
	return tables
}

func (d *decoder) decodeTest(block *hcl.Block) {
	b := d.readBody(block, []string{"today"},
		hcl.BlockHeaderSchema{Type: "given"}, hcl.BlockHeaderSchema{Type: "expect"})
	t := &Test{Today: b.testDate()}
	for _, inner := range b.blocks.OfType("given") {
		b := d.readBody(inner, []string{"table!", "csv!", "key", "types"})
		given := Given{TestRows: b.testRows(), Key: b.columnNames("key"), Types: b.columnTypes()}
		isSame := func(other Given) bool { return other.Table.Address == given.Table.Address }
		if i := slices.IndexFunc(t.Given, isSame); i >= 0 && !b.failed() {
			d.errorf(inner.DefRange, "Duplicate given", "%s is already given at %s. Put all its rows in one block.",
				given.Table.Address, Place(t.Given[i].DeclRange))
		}
		t.Given = append(t.Given, given)
	}
	for _, inner := range b.blocks.OfType("expect") {
		b := d.readBody(inner, []string{"table!", "csv!", "at"})
		t.Expect = append(t.Expect, Expectation{TestRows: b.testRows(), At: b.instant("at")})
	}
	if len(t.Expect) == 0 {
		d.errorf(block.DefRange, "Test expects nothing", "It could never fail. Add an expect block. "+
			"To expect that a table has no rows, give that block's csv a header alone.")
	}
	t.Block = b.finish()
	if first := d.tests[t.Name]; first != nil && !isStandIn(t.Name) {
		d.errorf(block.DefRange, "Duplicate test", "A test called %q is already declared at %s. Rename one%s.",
			t.Name, first.place(), prefixHint(&first.Block, &t.Block))
		return
	}
	d.tests[t.Name] = t
	d.config.Tests = append(d.config.Tests, t)
}

func (b body) testRows() TestRows {
	rows := TestRows{CSV: b.nonEmpty("csv", b.verbatimText), CSVRange: b.rangeOf("csv"), DeclRange: b.block.DefRange}
	if b.has("table") {
		rows.Table = b.inputIn(b.attrs["table"].Expr, "table", LayerStaging, LayerServing)
	}
	return rows
}

// instant returns nil if the attribute is absent.
func (b body) instant(name string) *time.Time {
	written := b.requiredText(name)
	if written == "" {
		return nil
	}
	at, err := datatype.ParseTime(written)
	if err != nil {
		b.errorf(b.rangeOf(name), "Invalid time", "%s", diag.Sentence(err))
	}
	return &at
}

func (b body) testDate() time.Time {
	written := b.requiredText("today")
	date, err := time.Parse(time.DateOnly, written)
	if written != "" && (err != nil || date.Year() < FirstYear || date.Year() > LastYear) {
		b.errorf(b.rangeOf("today"), "Invalid date",
			`Write a date from %d to %d, as in today = "2024-01-31".`, FirstYear, LastYear)
	}
	return date
}
