// Package inspect gives the bare table names in a user's query their rows. It may import timeline and what that
// imports.
package inspect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Moment is when a query reads the tables that it names bare. The zero Moment means their open rows.
type Moment struct {
	At *time.Time
	// Consistent means the least complete_through of the tables named.
	Consistent bool
}

// ParseMoment reads a time, or the word consistent.
func ParseMoment(text string) (Moment, error) {
	if text == "consistent" {
		return Moment{Consistent: true}, nil
	}
	at, err := datatype.ParseTime(text)
	return Moment{At: &at}, err
}

// Query is a user's SQL, with the meaning of the bare table names in it.
type Query struct {
	SQL   string
	Views []View
	// Named lists the tables that stand bare in it.
	Named []hclspec.Address
	// Tables lists all names that can stand bare.
	Tables []string
	// At is the instant that the views show; nil for the open rows.
	At       *time.Time
	Warnings []string
}

// View gives a bare table name its rows.
type View struct {
	Name  string
	Query string
}

// NewQuery resolves the bare table names in a user's SQL.
func NewQuery(layout state.Layout, st *state.State, text string, moment Moment) (Query, error) {
	q := Query{SQL: text, At: moment.At, Named: bareTables(text, st)}
	for _, address := range st.VisibleTables() {
		q.Tables = append(q.Tables, address.Name)
	}
	if len(q.Named) == 0 && moment != (Moment{}) {
		q.Warnings = append(q.Warnings, "-at has no effect: it applies to tables named bare, as in FROM invoices. "+
			"With its schema, as in FROM staging.invoices, a table shows all its versions.")
	} else if moment.Consistent {
		least := slices.MinFunc(q.Named, func(a, b hclspec.Address) int {
			return st.Tables[a].CompleteThrough.Compare(st.Tables[b].CompleteThrough)
		})
		q.At = new(st.Tables[least].CompleteThrough)
		if q.At.IsZero() {
			return Query{}, fmt.Errorf(
				"%s has an input without any change yet, so no instant is complete; name a time with -at", least)
		}
	}
	if words := bareWords(text); q.At != nil && (words["current_date"] || words["today"]) {
		q.Warnings = append(q.Warnings, "In a query, the date comes from the warehouse's clock, whatever -at says. "+
			"Write the date that you mean, as in DATE '"+q.At.Format(time.DateOnly)+"'.")
	}
	for _, address := range q.Named {
		rows := sql.Select{
			Columns: temporal.Schema{Columns: expr.Visible(st.Tables[address].Columns)}.Idents(),
			From:    sql.Table(layout.Timeline(address)),
			Where:   isActive(q.At),
		}
		q.Views = append(q.Views, View{Name: address.Name, Query: sql.Render(layout.Dialect, rows)})
	}
	return q, nil
}

// isActive holds for the versions at an instant, or without one for the open versions.
func isActive(at *time.Time) sql.Condition {
	if at == nil {
		return sql.Eq(temporal.To, temporal.Forever)
	}
	return timeline.ActiveAt(*at)
}

var (
	sqlToken = regexp.MustCompile(`(?s)--[^\r\n]*|/\*.*?\*/|(?i:\be)'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|` +
		`(\.\s*)?("(?:[^"]|"")*"|[\pL\pN_$]+)`)
	// nesting finds dollar quotes and nested comments, whose ends sqlToken cannot find. Any word may then be a table.
	nesting = regexp.MustCompile(`(?s)\$\w*\$|/\*(?:[^*]|\*[^/])*/\*`)
	sqlWord = regexp.MustCompile(`[\pL\pN_]+`)
)

// bareWords returns the words of a query that follow no dot, in lower case.
func bareWords(text string) map[string]bool {
	words := map[string]bool{}
	for _, match := range sqlToken.FindAllStringSubmatch(text, -1) {
		if match[1] == "" {
			words[strings.ToLower(strings.Trim(match[2], `"`))] = true
		}
	}
	if nesting.MatchString(text) {
		for _, word := range sqlWord.FindAllString(text, -1) {
			words[strings.ToLower(word)] = true
		}
	}
	return words
}

// bareTables returns the tables whose names occur in the SQL without a schema. A column called like
// a table counts too, which only makes Consistent earlier.
func bareTables(text string, st *state.State) []hclspec.Address {
	words := bareWords(text)
	return slices.DeleteFunc(st.VisibleTables(), func(a hclspec.Address) bool {
		_, replaced := st.Tables[hclspec.Address{Layer: hclspec.LayerServing, Name: a.Name}]
		return !words[a.Name] || a.Layer == hclspec.LayerStaging && replaced
	})
}
