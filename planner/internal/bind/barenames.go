package bind

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// The text of an sql() can name a column without interpolation, as in sql("net * 2", "bigint"). Only the warehouse
// resolves such a bare name, so here each word that could be one counts as a read of the column.

// SQLCalls returns the calls of sql() within the trees, also those within one another.
func SQLCalls(trees ...*expr.Node) (calls []*expr.Node) {
	for _, call := range expr.Collect(func(n *expr.Node) bool { return n.Op == expr.OpSQL }, trees...) {
		calls = slices.Concat(calls, []*expr.Node{call}, SQLCalls(call.Args...))
	}
	return calls
}

// BareRead is a value that a bare name may stand for.
type BareRead struct {
	Name  string
	Value *expr.Node
	// From is the table whose column it is.
	From hclspec.Address
}

// BareReads returns all that the bare names in a table's expressions may stand for, directly or through one another.
// Fingerprints depend on the result and on its order.
func BareReads(t *timeline.Table, trees ...*expr.Node) (reads []BareRead) {
	for _, group := range t.GroupBy {
		isRead := func(n *expr.Node) bool { return n.Op == expr.OpGroup && n.Text == group.Name }
		if expr.Collect(isRead, trees...) != nil {
			trees = append(slices.Clone(trees), group.Value)
		}
	}
	seen := map[string]bool{}
	for calls := SQLCalls(trees...); len(calls) > 0; calls = calls[1:] {
		for _, name := range calls[0].BareNames() {
			if seen[name] {
				continue
			}
			seen[name] = true
			for _, read := range resolveBare(t, name) {
				reads = append(reads, read)
				calls = append(calls, SQLCalls(read.Value)...)
			}
		}
	}
	return reads
}

// resolveBare returns the inputs' columns of that name, and the table's own, which some warehouses let a later one
// read.
func resolveBare(t *timeline.Table, name string) (reads []BareRead) {
	for _, in := range t.Inputs() {
		for _, column := range in.Columns {
			if column.Name == name || in.Alias+"."+column.Name == name {
				reads = append(reads, BareRead{Name: name, Value: column.Ref(in.Alias), From: in.Address})
			}
		}
	}
	if isShadowed := reads != nil && t.Operator == hclspec.Select; isShadowed {
		return reads
	}
	if i := slices.Index(t.Names(), name); i >= 0 {
		reads = append(reads, BareRead{Name: name, Value: t.Values[i], From: t.Address})
	}
	for _, group := range t.GroupBy {
		if group.Name == name {
			reads = append(reads, BareRead{Name: name, Value: group.Value, From: t.Address})
		}
	}
	return reads
}

// checkBareNames refuses a bare name that two tables have in a condition, which a refresh evaluates from either side.
// A condition on the joined table alone is only ever evaluated on that, unless the join is full.
func (b *binder) checkBareNames(step timeline.JoinStep, inputs []timeline.Input) {
	for _, condition := range step.On.Conjuncts() {
		if condition.ReadsOnly(step.Table.Alias) && step.Type != hclspec.FullJoin {
			continue
		}
		for _, call := range SQLCalls(condition) {
			for _, name := range call.BareNames() {
				var candidates []*expr.Node
				for _, in := range inputs {
					if slices.Contains(in.Names(), name) {
						candidates = append(candidates, in.Refs([]string{name})...)
					}
				}
				if len(candidates) > 1 {
					b.errorf(call.Written(), "Ambiguous column",
						"More than one table has a column %q. Write ${%s} or ${%s}.",
						name, candidates[0], candidates[1])
				}
			}
		}
	}
}
