package timeline

import (
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Transition is what happens to a key at an instant.
type Transition string

// The transitions.
const (
	Added     Transition = "added"
	Changed   Transition = "changed"
	Deleted   Transition = "deleted"
	Undeleted Transition = "undeleted"
)

var (
	textType      = datatype.Of(datatype.Text)
	timestampType = datatype.Of(datatype.Timestamp)
)

// The columns that a view of changes has before its table's.
var (
	actionColumn    = expr.Column{Name: "_action", Type: textType}
	changedAtColumn = expr.Column{Name: "_changed_at", Type: timestampType}
	versionIDColumn = expr.Column{Name: "_version_id", Type: textType}
)

// view is one of the views of a table.
type view struct {
	relation state.Relation
	query    string
}

// views returns none for a hidden table.
func (g Generator) views(s Schema) []view {
	if s.Address.Layer == hclspec.LayerStage {
		return nil
	}
	current := sql.Select{
		Columns: temporal.Schema{Columns: expr.Visible(s.Columns)}.Idents(),
		From:    g.timeline(s.Address),
		Where:   sql.Eq(temporal.To, temporal.Forever),
	}
	return []view{
		{relation: g.Current(s.Address), query: g.render(current)},
		{relation: g.Changes(s.Address), query: g.render(g.changes(s))},
	}
}

// changesColumns returns the columns of a view of changes. One of the table's that is called like the view's own ends
// in more underscores.
func changesColumns(columns []expr.Column) []expr.Column {
	all := []expr.Column{actionColumn, changedAtColumn, versionIDColumn}
	own := Schema{Columns: all}.Names()
	taken := slices.Concat(own, Schema{Columns: columns}.Names())
	for _, column := range columns {
		for clashes := slices.Contains(own, column.Name); clashes; clashes = slices.Contains(taken, column.Name) {
			column.Name += "_"
		}
		all = append(all, column)
	}
	return all
}

// changes has a row where each version starts, and one where it ends without a successor. A version's id is made of
// its key and its start, so it is the same after a rebuild and in another warehouse.
func (g Generator) changes(s Schema) sql.Query {
	from, to, neighbour := temporal.From, temporal.To, sql.Plain("_cf_other")
	columns := sql.Idents(s.Names())
	byKey := sql.Window{PartitionBy: sql.Idents(s.Key), OrderBy: from}
	with := func(value sql.Value) sql.Source {
		return sql.Select{
			Columns: sql.List{columns, temporal.Period, sql.As(value, neighbour)},
			From:    g.timeline(s.Address),
		}
	}

	start := expr.Column{Name: expr.ActiveFrom, Type: timestampType}.Ref("")
	id := temporal.ByName.Value(&expr.Node{
		Op:   expr.OpHash,
		Type: textType,
		Args: append(Input{Schema: s}.Refs(s.Key), start),
	})
	opening := sql.Case{
		Branches: []sql.Branch{
			{When: sql.IsNull(neighbour), Then: sql.Text(Added)},
			{When: sql.Eq(neighbour, from), Then: sql.Text(Changed)},
		},
		Else: sql.Text(Undeleted),
	}
	starts := append(sql.Values{sql.Cast(opening, textType), from.Of(sql.Row), id}, columns.Of(sql.Row).Values()...)
	return sql.UnionAll{
		sql.Select{
			Columns: starts.As(temporal.Schema{Columns: changesColumns(s.Columns)}.Idents()),
			From:    with(byKey.Lag(to)),
		},
		sql.Select{
			Columns: sql.List{sql.Cast(sql.Text(Deleted), textType), to, id, columns},
			From:    with(byKey.Lead(from)),
			Where:   sql.And{sql.Lt(to, temporal.Forever), sql.IsDistinct(neighbour, to)},
		},
	}
}

// Summary writes the DDL of the view that counts the transitions of these tables by day.
func (g Generator) Summary(tables []hclspec.Address, st *state.State) string {
	address, action, at := sql.Plain("address"), sql.Ident(actionColumn.Name), sql.Ident(changedAtColumn.Name)
	nulls := sql.Values{sql.NullOf(textType), sql.NullOf(textType), sql.NullOf(timestampType)}
	all := sql.UnionAll{sql.Select{Columns: nulls.As(sql.Columns{address, action, at}), Where: sql.Holds(sql.False)}}
	for _, table := range tables {
		all = append(all, sql.Select{
			Columns: sql.List{sql.As(sql.Cast(sql.Text(table.String()), textType), address), action, at},
			From:    sql.Table(g.Changes(table)),
		})
	}

	dateType := datatype.Of(datatype.Date)
	day := sql.Cast(at, dateType)
	columns := []expr.Column{{Name: "address", Type: textType}, {Name: "changed_on", Type: dateType}}
	values := sql.Values{address, day}
	for _, transition := range []Transition{Added, Changed, Deleted, Undeleted} {
		columns = append(columns, expr.Column{Name: string(transition), Type: datatype.Of(datatype.Bigint)})
		values = append(values, sql.CountIf(sql.Eq(action, sql.Text(transition))))
	}
	query := sql.Select{
		Columns: values.As(temporal.Schema{Columns: columns}.Idents()),
		From:    shallow(all),
		GroupBy: sql.List{address, day},
	}
	summary := dialect.View{
		Names:  g.Names(g.StagingChanges()),
		Query:  g.render(query),
		Exists: st.Has(g.StagingChanges()),
	}
	return g.Dialect.LooseView(summary, strings.Join(g.definitions(columns), ", "))
}

// shallow regroups a long union, which may be too deep for a parser, into unions of unions.
func shallow(all sql.UnionAll) sql.UnionAll {
	const widest = 50
	for len(all) > widest {
		var groups sql.UnionAll
		for group := range slices.Chunk(all, widest) {
			groups = append(groups, sql.Rows(group))
		}
		all = groups
	}
	return all
}
