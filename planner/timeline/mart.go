package timeline

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// MartView is one view of a mart, over a table with certain columns.
type MartView struct {
	Mart       hclspec.Address
	Definition hclspec.MartDefinition
	Name       string
	// Columns are the table's, with the hidden ones.
	Columns []expr.Column
}

// Fingerprint changes whenever the view must be defined anew.
func (g Generator) Fingerprint(v MartView) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, g.martQuery(v), g.definitions(expr.Visible(v.Columns)))))
}

// DefineMartView writes the DDL that creates or replaces a view, with the descriptions of its table's columns.
func (g Generator) DefineMartView(v MartView, exists bool, descriptions map[string]string) dialect.Definitions {
	relation := g.MartView(v.Mart, v.Name)
	view := dialect.View{Names: g.Names(relation), Query: g.martQuery(v), Exists: exists}
	ddl := dialect.DefineView(g.Dialect, view)
	ddl.Statements = append(ddl.Statements, g.commentView(relation, v.Columns, descriptions)...)
	return ddl
}

// Right returns a grant on a mart in the dialect's terms.
func (g Generator) Right(mart hclspec.Address, grant state.Grant) dialect.Right {
	on := g.Names(g.MartView(mart, grant.View))
	if grant.View == "" {
		on.Name = ""
	}
	return dialect.Right{On: on, Role: grant.Role}
}

// martViews returns the views that applied marts have of a table. They change in the table's own transaction, so that
// they work whatever becomes of the rest of the run.
func (g Generator) martViews(s Schema, st *state.State) (views []view) {
	for _, address := range st.MartAddresses() {
		definition := st.Marts[address].Definition
		for _, name := range st.MadeViews(g.Layout, address) {
			if definition.Views[name] == s.Address {
				query := g.martQuery(MartView{Mart: address, Definition: definition, Name: name, Columns: s.Columns})
				views = append(views, view{relation: g.MartView(address, name), query: query})
			}
		}
	}
	return views
}

// followMove defines anew the views of marts that name a table, as it is called in this state. All views of a
// consistent mart name all its tables.
func (g Generator) followMove(table hclspec.Address, st *state.State) (statements []string) {
	for _, address := range st.MartAddresses() {
		definition := st.Marts[address].Definition
		namesItEverywhere := definition.Consistent && slices.Contains(definition.Tables(), table)
		for _, name := range st.MadeViews(g.Layout, address) {
			shown := definition.Views[name]
			record := st.Tables[shown]
			isReadable := st.Lacks(g.Timeline(shown), record.Columns) == ""
			if isReadable && (shown == table || namesItEverywhere) {
				v := MartView{Mart: address, Definition: definition, Name: name, Columns: record.Columns}
				ddl := g.DefineMartView(v, true, record.Attributes.ColumnDescriptions)
				statements = append(statements, ddl.Statements...)
			}
		}
	}
	return statements
}

func (g Generator) martQuery(v MartView) string {
	mart := v.Definition
	var columns sql.List
	for _, column := range expr.Visible(v.Columns) {
		if mart.Timezone != "" && column.Type.Kind == datatype.TimestampTZ {
			name := sql.Ident(column.Name)
			columns = append(columns, sql.As(onClocks(name, column.Type, mart.Timezone), name))
		} else {
			columns = append(columns, sql.Ident(column.Name))
		}
	}

	from, to := temporal.From.Of(sql.Row), temporal.To.Of(sql.Row)
	query := sql.Select{From: g.timeline(mart.Views[v.Name])}
	isOpen := sql.Eq(to, temporal.Forever)
	var where sql.And
	if mart.Consistent {
		instant := sql.Scalar(g.leastCompleteThrough(mart.Tables()))
		where = append(where, sql.Le(from, instant))
		isOpen = sql.Or{isOpen, sql.Gt(to, instant)}
	}
	if mart.History {
		var end sql.Value = to
		if mart.Consistent {
			end = sql.If(isOpen, temporal.Forever, to)
		}
		period := sql.Values{onClocks(from, timestampType, mart.Timezone), onClocks(end, timestampType, mart.Timezone)}
		columns = append(columns, period.As(sql.Columns{temporal.From, temporal.To}))
	} else {
		where = append(where, isOpen)
	}
	query.Columns = columns
	query.Where = where
	return g.render(query)
}

// leastCompleteThrough reads the state, which commits with the rows. It gives NULL while a table has no such instant.
func (g Generator) leastCompleteThrough(tables []hclspec.Address) sql.Query {
	var addresses sql.Values
	for _, table := range tables {
		addresses = append(addresses, sql.Text(table.String()))
	}
	through := sql.Plain("complete_through")
	return sql.Select{
		Columns: sql.OnlyIf(sql.Eq(sql.Count(through), sql.Int(len(tables))), sql.Min(through)),
		From:    sql.Table(g.TableRecords()),
		Alias:   "s",
		Where:   sql.OneOf(sql.Plain("address"), addresses...),
	}
}

// onClocks gives an instant as the clocks of a zone read it. Without a zone it stays as it is. The first and the last
// day of time stay in UTC: they stand for "always" and "never", and could leave the years that clients can read.
func onClocks(instant sql.Value, t datatype.Type, zone string) sql.Value {
	if zone == "" {
		return instant
	}
	name := func(zone string) *expr.Node { return &expr.Node{Op: expr.OpLiteral, Type: textType, Text: zone} }
	leaf := sql.Leaf(func(*expr.Node) sql.Value { return instant })
	inUTC := expr.Column{Type: t}.Ref("")
	if t != timestampType {
		inUTC = &expr.Node{Op: expr.OpCast, Type: timestampType, Args: []*expr.Node{inUTC}}
	}
	converted := leaf.Value(&expr.Node{
		Op:   expr.OpConvertTimezone,
		Type: timestampType,
		Args: []*expr.Node{name("UTC"), name(zone), inUTC},
	})
	utc := leaf.Value(inUTC)
	isOrdinary := sql.And{sql.Ge(utc, sql.Instant(Beginning.AddDate(0, 0, 1))), sql.Lt(utc, temporal.Forever)}
	return sql.If(isOrdinary, converted, utc)
}
