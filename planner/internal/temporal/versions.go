package temporal

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// versions gives each version [a, b) of its input two rows: one without an end while it holds, and one with the end b
// from b on.
type versions struct {
	grouping
	operator *rel.Versions
	// carried holds the input's columns that matter.
	carried rel.Columns
	names   names
}

// keyCut is the Cut of a version's key, which goes through coalescing as one more column.
const keyCut = "_cf_key_cut"

func newVersions(operator *rel.Versions, in input, out output) versions {
	carried := in.columns.ReadBy(slices.Concat(in.key.Refs(), operator.Conditions(), out.expressions())...)
	return versions{
		grouping: newGrouping(in, nil, out),
		operator: operator,
		carried:  carried,
		names:    namesOf(slices.Concat(carried, rel.Columns{operator.ID, operator.From, operator.To})),
	}
}

func (v versions) history(p pass) sql.Source {
	columns, cut := v.names.of(v.carried), sql.Ident(keyCut)
	id, from, to := v.names[v.operator.ID.ID], v.names[v.operator.From.ID], v.names[v.operator.To.ID]
	var start sql.Value = From
	if v.operator.Backdate {
		isFirst := sql.IsNull(sql.Window{PartitionBy: v.names.of(v.in.key), OrderBy: From}.Lag(From))
		start = sql.If(isFirst, Beginning, From)
	}
	named := sql.Named("versions", sql.Select{
		Columns: sql.List{columns, sql.As(v.id(v.names.in("")), id), sql.As(start, from), cut, Period},
		From:    v.past(p),
	})
	rows := sql.Named("open_and_closed", sql.UnionAll{
		sql.Select{Columns: sql.List{columns, id, from, sql.As(Forever, to), cut, Period}, From: named},
		sql.Select{Columns: sql.List{columns, id, from, To, cut, To, Forever}, From: named, Where: sql.Lt(To, Forever)},
	})
	leaf := v.names.in("")
	return sql.Named("rows", sql.Select{
		Columns: sql.List{v.out.list(leaf), sql.As(Later(From, cut), From), To},
		From:    rows,
		Where:   v.out.where(leaf, sql.Gt(To, cut)),
	})
}

// past returns all versions of the keys in scope, also those before the cut: their rows last for ever.
func (v versions) past(p pass) sql.Source {
	renamed := v.carried.Renamed()
	values := Outputs(renamed.Plain(), v.in.leaf().Values(v.carried.Refs()))
	var rows sql.Source
	if p.scope == nil {
		rows = p.read(v.in, sql.List{values, sql.As(Beginning, sql.Ident(keyCut))}, nil, Narrowing{})
	} else {
		anyEnd := func(_, _ sql.Value) sql.Condition { return nil }
		narrowing := p.scope.Narrow(v.in.stored().Values(v.key))
		query, cut := p.scope.rows(p.Timeline(v.in.scan.Table), narrowing, anyEnd, v.in.filter())
		query.Columns = sql.List{values, sql.As(cut, sql.Ident(keyCut)), Period.Of(sql.Row)}
		rows = p.Store(Read, "input", query)
	}
	if !v.operator.Dimension || v.in.showsVersions(v.carried.Refs()) {
		return rows
	}
	schema := Schema{Columns: append(renamed.Plain(), expr.Column{Name: keyCut})}
	schema.Key = append(renamed.Among(v.in.key).Names(), keyCut)
	return schema.coalesce(rows)
}

// id returns that of the version that starts at From. The leaf reads the input's columns.
func (v versions) id(leaf sql.Leaf) sql.Value {
	if !v.operator.Dimension {
		return From
	}
	start := v.operator.From.Ref()
	withStart := sql.Leaf(func(column *expr.Node) sql.Value {
		if column.ID == start.ID {
			return From
		}
		return leaf(column)
	})
	return withStart.Value(expr.Apply(expr.OpHash, rel.VersionID.Type, append(v.in.key.Refs(), start)...))
}

func (v versions) canonical() bool {
	_, showsEnd := v.out.holding(v.operator.To)
	return showsEnd
}

func (v versions) lookups(key Row, _ Finder) ([]Lookup, error) {
	isID := func(value *expr.Node) bool { return value.ID == v.operator.ID.ID }
	form := key[slices.IndexFunc(v.out.valuesOf(v.out.Key), isID)]
	opening := sql.HasForm(v.id(v.in.lenient()), v.operator.ID.Type, form)
	return []Lookup{{Where: v.belongsTo(key), Opening: opening}}, nil
}
