package timeline

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// The values of a full join's side.
const (
	LeftSide  = "left"
	RightSide = "right"
	BothSides = "both"
)

// Side returns the column that tells which sides of a full join have a row. It belongs to no table.
func Side(alias string) *expr.Node {
	return expr.Column{Name: "side", Type: datatype.Of(datatype.Text)}.Ref(alias + "_join")
}

// SplitsByKey reports whether a full join's rows can be refreshed by key: if it comes first, and no other follows.
func (t *Table) SplitsByKey() bool {
	isFull := func(s JoinStep) bool { return s.Type == hclspec.FullJoin }
	return len(t.Joins) > 0 && isFull(t.Joins[0]) && !slices.ContainsFunc(t.Joins[1:], isFull)
}

// part is a share of a table's rows that is refreshed by a key of its own.
type part struct {
	*Table
	scopeTable string
	// owns is true for its rows in the stored table, or nil for all.
	owns *expr.Node
}

// parts splits a full join in two: a left join, by the from table's key; and the joined table's rows
// without a match, by its key. Any other table is its one part.
func (t *Table) parts() []part {
	if !t.keyed() || !t.SplitsByKey() {
		return []part{{Table: t, scopeTable: scopeTable}}
	}
	full := t.Joins[0]
	leftKey, rightKey := len(t.From.Key), len(full.Table.Key)
	left, right := *t, *t
	left.IncrementalKey, right.IncrementalKey = t.Key[:leftKey], t.Key[leftKey:leftKey+rightKey]
	left.Joins = append([]JoinStep{{Type: hclspec.LeftJoin, Table: full.Table, On: full.On, Side: full.Side}}, t.Joins[1:]...)
	right.From, right.Joins = full.Table, append([]JoinStep{{Type: hclspec.AntiJoin, Table: t.From, On: full.On, Side: full.Side}}, t.Joins[1:]...)
	side := func(op expr.Op) *expr.Node {
		return &expr.Node{Op: op, Args: []*expr.Node{t.Pick(t.Key)[leftKey+rightKey].Ref(""), expr.Text(RightSide)}}
	}
	return []part{{&left, scopeTable, side(expr.OpNotEqual)}, {&right, scopeTable + "_right", side(expr.OpEqual)}}
}

// sided returns the rows of a full join, or of one of its parts, with their side.
func (p *pairing) sided(left, right, pairs string, key []*expr.Node) string {
	leftNames, rightNames := p.joinNames(p.leftColumns), p.joinNames(p.rightColumns)
	selection := func(left, right fields, side, rows string) string {
		return "SELECT " + left.plus(right...).as(leftNames.plus(rightNames...)).plus(p.compile(expr.Text(side))[0]+" AS "+p.joinName(p.step.Side), period).String() + " FROM " + rows + " r"
	}
	unmatched := p.unmatched(left, pairs, leftNames, key, "_cf_since")
	if p.step.Type == hclspec.AntiJoin {
		return p.with("sided", "%s", selection(leftNames, p.nulls(p.rightColumns), RightSide, unmatched))
	}
	query := selection(leftNames, rightNames, BothSides, pairs) + "\nUNION ALL " + selection(leftNames, p.nulls(p.rightColumns), LeftSide, unmatched)
	if p.step.Type == hclspec.FullJoin {
		query += "\nUNION ALL " + selection(p.nulls(p.leftColumns), rightNames, RightSide, p.unmatched(right, pairs, rightNames, p.step.AddedKey()[:len(p.step.Table.Key)], "_cf_right_since"))
	}
	return p.with("sided", "%s", query)
}
