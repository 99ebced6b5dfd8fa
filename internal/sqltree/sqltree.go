// Package sqltree holds SQL statements as trees with named parts, and renders them for a warehouse.
//
// Three rules leave room for dialects that differ more than today's do. A Condition is not a Value: only Holds and
// Truth turn one into the other. A named subquery is a node that others point to, so that the renderer decides where
// its WITH goes, and never nests one in another. A value that only the running apply knows is a Param.
//
// The package may import planner/dialect and what that imports. Other packages import it under the name sql.
package sqltree

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/planner/dialect"
)

// Row is the alias of the first table of a statement, unless that names another.
const Row = "r"

// Statement is a query, or an Insert, Update or Delete.
type Statement interface {
	statement(r *renderer) string
}

// Arguments holds the values of the parameters that are known.
type Arguments map[*Param]Value

// Has reports whether a parameter's value is known.
func (a Arguments) Has(p *Param) bool { return a[p] != nil }

// Render writes a statement in a dialect. A parameter stands as the query that defines it.
func Render(d dialect.Dialect, s Statement) string { return RenderWith(d, s, nil) }

// RenderWith writes a statement with the arguments in place of their parameters.
func RenderWith(d dialect.Dialect, s Statement, arguments Arguments) string {
	return s.statement(&renderer{dialect: d, arguments: arguments})
}

// RenderItem writes a value or a list on its own, for DDL.
func RenderItem(d dialect.Dialect, item Item) string { return item.item(&renderer{dialect: d}) }

// renderer writes one statement.
type renderer struct {
	dialect   dialect.Dialect
	arguments Arguments
	// depth is the number of queries around the one that is being written.
	depth int
	// with collects the named subqueries of the outermost query. It is nil outside any query.
	with *withClause
}

func (r *renderer) newline() string { return "\n" + strings.Repeat("  ", r.depth) }

// query writes a query. The outermost one gets the WITH clause for all that are within it.
func (r *renderer) query(q Query) string {
	if r.with != nil {
		return q.query(r)
	}
	r.with = &withClause{names: map[*With]string{}, uses: map[string]int{}, unfinished: map[*With]bool{}}
	body := q.query(r)
	clause := r.with.String()
	r.with = nil
	return clause + body
}

func (r *renderer) subquery(q Query) string {
	r.depth++
	text := r.query(q)
	r.depth--
	return "(" + text + ")"
}

// clause writes a keyword on a new line with what follows it, or nothing if nothing follows.
func (r *renderer) clause(keyword, text string) string {
	if text == "" {
		return ""
	}
	return r.newline() + keyword + " " + text
}

func (r *renderer) item(item Item) string {
	if item == nil {
		return ""
	}
	return item.item(r)
}

func (r *renderer) values(values []Value) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.item(r)
	}
	return texts
}

// optional writes a condition, or nothing for one that asks nothing.
func (r *renderer) optional(c Condition) string {
	if all, ok := c.(And); ok {
		return all.conjunction(r)
	}
	if c == nil {
		return ""
	}
	return c.condition(r)
}

// withClause holds the named subqueries of one statement, each after those that it reads.
type withClause struct {
	entries []string
	names   map[*With]string
	// uses counts the subqueries that have asked for each name.
	uses map[string]int
	// unfinished holds the subqueries that are being written. One that is met again within itself is recursive.
	unfinished map[*With]bool
	recursive  bool
}

func (w *withClause) String() string {
	if len(w.entries) == 0 {
		return ""
	}
	keyword := "WITH "
	if w.recursive {
		keyword = "WITH RECURSIVE "
	}
	return keyword + strings.Join(w.entries, ",\n") + "\n"
}

// define returns the name of a subquery, and adds it to the clause when it is first met.
func (r *renderer) define(w *With) string {
	clause := r.with
	if name, known := clause.names[w]; known {
		clause.recursive = clause.recursive || clause.unfinished[w]
		return name
	}
	clause.uses[w.Name]++
	name := "q_" + w.Name
	if count := clause.uses[w.Name]; count > 1 {
		name = fmt.Sprintf("%s_%d", name, count)
	}
	clause.names[w] = name

	head := name
	if len(w.Columns) > 0 {
		head += " (" + w.Columns.item(r) + ")"
	}
	clause.unfinished[w] = true
	inner := *r
	inner.depth = 1
	entry := head + " AS (" + inner.newline() + w.Query.query(&inner) + ")"
	delete(clause.unfinished, w)
	clause.entries = append(clause.entries, entry)
	return name
}
