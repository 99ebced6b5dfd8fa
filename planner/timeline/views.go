package timeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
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

// view is one of the views that each table has.
type view struct {
	relation state.Relation
	query    string
}

func (g Generator) views(s Schema) []view {
	current := fmt.Sprintf("SELECT %s FROM %s WHERE %s = %s", g.builder(nil).idents(s.Names()), g.Quote(g.Timeline(s.Address)), to, forever)
	return []view{{g.Current(s.Address), current}, {g.Changes(s.Address), g.changesQuery(s)}}
}

// changesColumns returns the columns of a view of changes. One of the table's that is called like the view's own ends in more underscores.
func changesColumns(columns []expr.Column) []expr.Column {
	text := datatype.Of(datatype.Text)
	all := []expr.Column{{Name: "_action", Type: text}, {Name: "_changed_at", Type: datatype.Of(datatype.Timestamp)}, {Name: "_version_id", Type: text}}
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

// changesQuery has a row where each version starts, and one where it ends without a successor.
// Its id is made of the key and the start, so it is the same after a rebuild and in another warehouse.
func (g Generator) changesQuery(s Schema) string {
	b := g.builder(nil)
	columns, byKey, table := b.idents(s.Names()), window(b.idents(s.Key), from), g.Quote(g.Timeline(s.Address))
	start := expr.Column{Name: from, Type: datatype.Of(datatype.Timestamp)}.Ref("")
	id := b.compile(&expr.Node{Op: expr.OpHash, Type: datatype.Of(datatype.Text), Args: append(Input{Schema: s}.Refs(s.Key), start)})[0]
	opening := fmt.Sprintf("CASE WHEN _cf_other IS NULL THEN '%s' WHEN _cf_other = %s THEN '%s' ELSE '%s' END", Added, from, Changed, Undeleted)
	text := func(sql string) string { return g.Dialect.Cast(sql, datatype.Of(datatype.Text)) }
	names := b.idents(Schema{Columns: changesColumns(s.Columns)}.Names())
	return fmt.Sprintf(`SELECT %s
FROM (SELECT %s, LAG(%s) OVER (%s) AS _cf_other FROM %s) r
UNION ALL SELECT %s
FROM (SELECT %[2]s, LEAD(%[7]s) OVER (%[4]s) AS _cf_other FROM %[5]s) r
WHERE %[3]s < %[8]s AND _cf_other IS DISTINCT FROM %[3]s`,
		fields{text(opening), "r." + from, id}.plus(columns.of("r")...).as(names), columns.plus(period), to, byKey, table,
		fields{text(g.Dialect.Text(string(Deleted))), to, id}.plus(columns...), from, forever)
}

// Summary writes the DDL of the view that counts the transitions of these tables by day.
func (g Generator) Summary(tables []hclspec.Address, st *state.State) string {
	d, text := g.Dialect, datatype.Of(datatype.Text)
	b := g.builder(nil)
	action, at := d.Ident("_action"), d.Ident("_changed_at")
	selects := fields{fmt.Sprintf("SELECT %s AS address, %s AS %s, %s AS %s WHERE FALSE", b.null(text), b.null(text), action, noTime, at)}
	for _, address := range tables {
		selects = append(selects, fmt.Sprintf("SELECT %s AS address, %s, %s FROM %s", d.Cast(d.Text(address.String()), text), action, at, g.Quote(g.Changes(address))))
	}
	const widest = 50 // A longer chain may be too deep for a parser.
	for len(selects) > 1 {
		selects = each(slices.Collect(slices.Chunk(selects, widest)), func(_ int, chunk fields) string {
			return "SELECT * FROM (" + strings.Join(chunk, "\nUNION ALL ") + ") r"
		})
	}
	day := d.Cast(at, datatype.Of(datatype.Date))
	columns := []expr.Column{{Name: "address", Type: text}, {Name: "changed_on", Type: datatype.Of(datatype.Date)}}
	values := fields{"address", day}
	for _, transition := range []Transition{Added, Changed, Deleted, Undeleted} {
		columns = append(columns, expr.Column{Name: string(transition), Type: datatype.Of(datatype.Bigint)})
		values = append(values, fmt.Sprintf("COUNT(CASE WHEN %s = '%s' THEN 1 END)", action, transition))
	}
	query := fmt.Sprintf("SELECT %s\nFROM (%s) r\nGROUP BY address, %s", values.as(b.idents(Schema{Columns: columns}.Names())), selects[0], day)
	return d.LooseView(dialect.View{Names: g.Names(g.StagingChanges()), Query: query, Exists: st.Has(g.StagingChanges())}, b.definitions(columns).String())
}
