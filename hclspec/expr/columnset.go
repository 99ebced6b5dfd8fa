package expr

import "slices"

// ColumnSet tells whether a column belongs to a set, such as one side of a join.
type ColumnSet func(column *Node) bool

// ReadBy reports whether the expression uses a column of the set.
func (s ColumnSet) ReadBy(n *Node) bool {
	return n.Op == OpColumn && s(n) || slices.ContainsFunc(n.Args, s.ReadBy)
}

// Covers reports whether every column that the expression uses is in the set.
func (s ColumnSet) Covers(n *Node) bool {
	others := ColumnSet(func(column *Node) bool { return !s(column) })
	return !others.ReadBy(n)
}

// EquatedBy splits a condition of the form own == other, where own reads the set and nothing else, and other does
// not read it.
func (s ColumnSet) EquatedBy(condition *Node) (own, other *Node, ok bool) {
	if condition.Op != OpEqual {
		return nil, nil, false
	}
	return s.split(condition)
}

// FixedBy returns the own of a condition that is own == other or Same(own, other), as EquatedBy takes those. Rows that
// meet it for one value of other all have the same own.
func (s ColumnSet) FixedBy(condition *Node) (own *Node, ok bool) {
	if condition.Op != OpEqual && condition.Op != OpSame {
		return nil, false
	}
	own, _, ok = s.split(condition)
	return own, ok
}

func (s ColumnSet) split(condition *Node) (own, other *Node, ok bool) {
	for i, own := range condition.Args {
		other := condition.Args[1-i]
		if s.ReadBy(own) && s.Covers(own) && !s.ReadBy(other) {
			return own, other, true
		}
	}
	return nil, nil, false
}

// RequiredBy reports whether the condition is never true while all columns of the set are NULL. It errs towards false.
func (s ColumnSet) RequiredBy(condition *Node) bool {
	switch args := condition.Args; {
	case condition.Op == OpAnd:
		return s.RequiredBy(args[0]) || s.RequiredBy(args[1])
	case condition.Op == OpOr:
		return s.RequiredBy(args[0]) && s.RequiredBy(args[1])
	case condition.Op == OpNot && args[0].Op == OpIsNull:
		return s.nulls(args[0].Args[0])
	}
	return s.nulls(condition)
}

// nulls reports whether the expression is NULL while all columns of the set are.
func (s ColumnSet) nulls(n *Node) bool {
	switch n.Op {
	case OpColumn:
		return s(n)
	case OpNullIf, OpContains:
		return len(n.Args) > 1 && s.nulls(n.Args[0])
	case OpAnd, OpOr, OpIf, OpIsNull, OpCoalesce, OpGreatest, OpLeast, OpHash, OpSQL, OpCase, OpSame, OpUnless:
		return false
	}
	return slices.ContainsFunc(n.Args, s.nulls)
}

func ofInput(alias string) ColumnSet {
	return func(column *Node) bool { return column.Table == alias }
}

// Reads reports whether the expression uses a column of the input called alias.
func (n *Node) Reads(alias string) bool { return ofInput(alias).ReadBy(n) }

// ReadsOnly reports whether every column that the expression uses is of the input called alias.
func (n *Node) ReadsOnly(alias string) bool { return ofInput(alias).Covers(n) }

// Equates is ColumnSet.EquatedBy for the columns of the input called alias.
func (n *Node) Equates(alias string) (own, other *Node, ok bool) { return ofInput(alias).EquatedBy(n) }

// Requires is ColumnSet.RequiredBy for the columns of the input called alias.
func (n *Node) Requires(alias string) bool { return ofInput(alias).RequiredBy(n) }
