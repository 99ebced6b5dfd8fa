package timeline

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// comments holds the comments to write, by column. Empty text takes one away.
type comments map[string]string

// commentsFor returns all of the wanted descriptions, and the removal of those that were applied and are no longer.
func commentsFor(applied, wanted map[string]string) comments {
	all := comments{}
	for column := range applied {
		all[column] = ""
	}
	for column, text := range wanted {
		all[column] = text
	}
	return all
}

// ColumnComments writes the DDL that shows the descriptions of a table's columns: on the table, on its own views and
// on those of marts.
func (g Generator) ColumnComments(t *Table, st *state.State) []string {
	c := commentsFor(st.Tables[t.Address].Attributes.ColumnDescriptions, t.ColumnDescriptions)
	if len(c) == 0 {
		return nil
	}
	var statements []string
	for _, column := range t.Columns {
		if text, ok := c[column.Name]; ok {
			table := g.Names(g.Timeline(t.Address))
			statements = append(statements, dialect.CommentOnColumn(g.Dialect, table, column.Name, text))
		}
	}
	statements = append(statements, g.commentOwnViews(t.Schema, c)...)
	for _, view := range st.MartViewsOf(g.Layout, t.Address) {
		if !g.hasLostColumn(view, t.Address, st) { // Else its mart defines it anew, with the comments.
			statements = append(statements, g.commentView(view, t.Columns, c)...)
		}
	}
	return statements
}

func (g Generator) commentOwnViews(s Schema, c comments) []string {
	statements := g.commentView(g.Current(s.Address), s.Columns, c)
	ofChanges := changesColumns(s.Columns)
	ofChanges = ofChanges[len(ofChanges)-len(s.Columns):]
	for i, column := range s.Columns {
		if text, ok := c[column.Name]; ok {
			view := g.Names(g.Changes(s.Address))
			statements = append(statements, dialect.CommentOnViewColumn(g.Dialect, view, ofChanges[i].Name, text))
		}
	}
	return statements
}

// commentView is for a view that has those of the columns that are not hidden.
func (g Generator) commentView(view state.Relation, columns []expr.Column, c comments) (statements []string) {
	for _, column := range expr.Visible(columns) {
		if text, ok := c[column.Name]; ok {
			statements = append(statements, dialect.CommentOnViewColumn(g.Dialect, g.Names(view), column.Name, text))
		}
	}
	return statements
}

// hasLostColumn reports whether a view was changed by hand, such that it lacks a column of its table.
func (g Generator) hasLostColumn(view state.Relation, table hclspec.Address, st *state.State) bool {
	stored := Schema{Columns: st.Columns(view)}.Names()
	return slices.ContainsFunc(expr.Visible(st.Tables[table].Columns), func(column expr.Column) bool {
		return !slices.Contains(stored, g.Dialect.Fit(column.Name))
	})
}
