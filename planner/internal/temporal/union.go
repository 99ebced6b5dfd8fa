package temporal

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// union treats each input as a selection of its own. The tag keeps their keys apart.
type union struct {
	branches []selection
	// tags holds each branch's, and tagPosition is the tag's place in the key.
	tags        []string
	tagPosition int
}

func newUnion(operator *rel.Union, inputs []*rel.Node, out output) union {
	isTag := func(value *expr.Node) bool { return value.ID == operator.Columns[0].ID }
	u := union{tagPosition: slices.IndexFunc(out.valuesOf(out.Key), isTag)}
	for i, node := range inputs {
		in := newInput(node)
		in.mapping = in.project(operator.Branch(i))
		u.branches = append(u.branches, newSelection(in, out))
		u.tags = append(u.tags, operator.Branches[i][0].Text)
	}
	return u
}

func (u union) inputs() []input {
	inputs := make([]input, len(u.branches))
	for i, branch := range u.branches {
		inputs[i] = branch.in
	}
	return inputs
}

func (u union) history(p pass) sql.Source {
	var all sql.UnionAll
	for _, branch := range u.branches {
		all = append(all, sql.Rows(branch.history(p)))
	}
	return sql.Named("branches", all)
}

func (u union) canonical() bool {
	return !slices.ContainsFunc(u.branches, func(branch selection) bool { return !branch.canonical() })
}

func (u union) scope(s *Script, input int, changed changes) sql.Select {
	return u.branches[input].scope(s, 0, changed)
}

func (u union) indexes(input int) []index { return u.branches[input].indexes(0) }

func (u union) lookups(key Row, _ Finder) ([]Lookup, error) {
	i := slices.Index(u.tags, key[u.tagPosition].String)
	if i < 0 {
		return nil, nil
	}
	return []Lookup{{Input: i, Where: u.branches[i].belongsTo(key)}}, nil
}
