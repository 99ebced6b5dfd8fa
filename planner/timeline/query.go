package timeline

import (
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/temporal"
)

// Query is the SELECT of a serving "sql" block. No statement that writes the table is made of its text.
type Query struct {
	// Text and Canonical are as in hclspec.Query.
	Text      string `json:"text"`
	Canonical string `json:"canonical"`
	// Parameters holds the value of each that the text uses, as a literal of DuckDB.
	Parameters map[string]string `json:"parameters,omitempty"`
	// Tables holds those that the text names, each with that name as its alias.
	Tables []Input `json:"tables,omitempty"`
}

// MainOperator names what a stage does across rows. It is "select" for one that only filters and projects.
func (t *Table) MainOperator() string {
	node := t.Tree()
	for {
		switch node.Operator.(type) {
		case *rel.Filter, *rel.Project, *rel.Unique:
			node = node.Inputs[0]
		case *rel.Scan:
			return "select"
		default:
			return node.Operator.Name()
		}
	}
}

// Slices reports whether a stage's work can grow with the square of the number of rows that share its incremental key.
func (t *Table) Slices() bool {
	operator := t.MainOperator()
	return operator == new(rel.Window).Name() || operator == new(rel.OrderedAggregate).Name()
}

// Ties returns queries that have a row if, at an instant, a stage has had to choose among rows that SQL leaves in no
// order.
func (g Generator) Ties(t *Table, at time.Time) (queries []string) {
	for _, query := range t.stage().Ties(temporal.NewScript(g.Layout), ActiveAt(at)) {
		queries = append(queries, g.render(query))
	}
	return queries
}

// smoothOps give nearly the same result for nearly the same doubles.
var smoothOps = []expr.Op{
	expr.OpAdd, expr.OpSubtract, expr.OpMultiply, expr.OpQuotient, expr.OpNegate, expr.OpAbs, expr.OpSquareRoot,
	expr.OpIf, expr.OpCase, expr.OpCoalesce, expr.OpIsNull, expr.OpGreatest, expr.OpLeast, expr.OpUnless,
	expr.OpCount, expr.OpSum, expr.OpAvg, expr.OpMin, expr.OpMax, rel.OpLag, rel.OpLead,
}

// Rounding tells what a stage does with the last digits of doubles.
type Rounding struct {
	// Adds means that it adds values over rows and gives a double, whose last digits depend on the method.
	Adds bool
	// Decides means that it compares, sorts, groups by or rounds a double, so that a last digit can change more.
	Decides bool
}

// Rounding looks at all of a stage's expressions.
func (t *Table) Rounding() (r Rounding) {
	isDouble := func(n *expr.Node) bool { return n.Type.Kind == datatype.Double }
	decides := func(n *expr.Node) bool {
		return !slices.Contains(smoothOps, n.Op) && slices.ContainsFunc(n.Args, isDouble)
	}
	isSum := func(n *expr.Node) bool { return n.Op == expr.OpSum || n.Op == expr.OpAvg }
	for _, node := range t.Tree().Walk() {
		expressions := node.Expressions()
		sums := expr.Collect(isSum, expressions...)
		r.Adds = r.Adds || slices.ContainsFunc(sums, isDouble) || expr.Collect(isStatistic, expressions...) != nil
		orders := slices.Concat(node.Operator.Conditions(), node.Key.Refs(), node.IncrementalKey.Refs())
		r.Decides = r.Decides || slices.ContainsFunc(orders, isDouble) || expr.Collect(decides, expressions...) != nil
	}
	return r
}

// isStatistic finds the sums of products that a variance is made of, the sums that a moving average is, and the
// decimals between which a quantile lies.
func isStatistic(n *expr.Node) bool {
	return n.Op == expr.OpSum && n.Args[0].Type.Precision == datatype.MaxPrecision ||
		n.Op == expr.OpNth && n.Type.Kind == datatype.Decimal
}
