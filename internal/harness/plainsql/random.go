package plainsql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// The extent of a random history.
const (
	Runs  = 3
	Ticks = 8
)

// RandomHistory returns small tables that are full of NULLs and duplicates. A change arrives in a random run, so it
// may reach into the past.
//
//	a: id, g, n bigint, d decimal(6,2), f double, s text, day date
//	b: id, a_id, g, n bigint, s text
//	c: k, j, n bigint, with the key (k, j), which can be NULL
func RandomHistory(t testing.TB, seed int) *History {
	g := generator{History: NewHistory(t), random: rand.New(rand.NewPCG(uint64(seed), 1))}
	or, add := g.or, g.add
	id := or("1", "2", "3", "4", "5", "6", "7")
	small := or("NULL", "0", "1", "2", "3")
	word := or("NULL", "'x'", "'y'", "'Zé'")
	add("a", 1, "id BIGINT, g BIGINT, n BIGINT, d DECIMAL(6,2), f DOUBLE, s VARCHAR, day DATE",
		id, or("NULL", "1", "2"), small, or("NULL", "1.01", "1.04", "-2.50", "70.00"),
		or("NULL", "0.1", "1.25", "-3e3"), word, or("NULL", "'2024-01-31'", "'2024-02-01'", "'2024-02-29'"))
	add("b", 1, "id BIGINT, a_id BIGINT, g BIGINT, n BIGINT, s VARCHAR", id, small, or("NULL", "1", "2"), small, word)
	add("c", 2, "k BIGINT, j BIGINT, n BIGINT", or("NULL", "1", "2"), or("NULL", "1"), small)
	return g.History
}

// generator adds random tables to a history.
type generator struct {
	*History
	random *rand.Rand
}

// or returns a choice among literals.
func (g generator) or(values ...string) func() string {
	return func() string { return values[g.random.IntN(len(values))] }
}

// add takes the columns as in a CREATE TABLE, the key first, and a choice for each.
func (g generator) add(name string, keyLength int, columns string, values ...func() string) {
	var names, casts, rows []string
	for column := range strings.SplitSeq(columns, ", ") {
		name, typeName, _ := strings.Cut(column, " ")
		names = append(names, name)
		casts = append(casts, fmt.Sprintf("%s::%s AS %s", name, typeName, name))
	}
	operation := g.or("'U'", "'U'", "'U'", "'D'")
	taken := map[string]bool{}
	for i := range 24 {
		row := []string{fmt.Sprint(g.random.IntN(Ticks))}
		for _, value := range values {
			row = append(row, value())
		}
		if keyAtTick := strings.Join(row[:keyLength+1], ","); !taken[keyAtTick] {
			taken[keyAtTick] = true
			run := min(i, g.random.IntN(Runs)) // The first run has a change, from which the columns are known.
			rows = append(rows, fmt.Sprintf("(%s, %d, %s)", operation(), run, strings.Join(row, ", ")))
		}
	}
	changes := fmt.Sprintf("SELECT _op, _run, _tick, %s FROM (VALUES %s) v (_op, _run, _tick, %s)",
		strings.Join(casts, ", "), strings.Join(rows, ", "), strings.Join(names, ", "))
	g.Add(name, names[:keyLength], changes)
}

// RandomQueries draws SELECTs over the tables of RandomHistory. None leaves anything open: each order goes on through
// all columns, so that only equal rows tie. Without frames that Snowflake lacks, they run on each warehouse.
func RandomQueries(seed, count int, allFrames bool) []Query {
	w := &writer{Rand: rand.New(rand.NewPCG(uint64(seed), 2)), allFrames: allFrames}
	queries := make([]Query, count)
	for i := range queries {
		w.budget = 2 + w.IntN(4)
		queries[i] = Query{Name: fmt.Sprint("q", i), Text: w.query(nil, 1+w.IntN(3))}
	}
	return queries
}

// writer writes queries whose columns are all whole numbers, called c0, c1 and so on.
type writer struct {
	*rand.Rand
	allFrames bool
	// budget counts the subqueries that the query may still have.
	budget int
	names  int
	// ctes holds the names of those in scope, each of which has two columns.
	ctes []string
}

func (w *writer) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w *writer) oneIn(n int) bool { return w.IntN(n) == 0 }

func (w *writer) name(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

// nests reports whether to write one more subquery, with a chance of one in so many.
func (w *writer) nests(oneIn int) bool {
	if w.budget == 0 || !w.oneIn(oneIn) {
		return false
	}
	w.budget--
	return true
}

// query writes one with so many columns, which may read those of the queries around it.
func (w *writer) query(outer []string, width int) string {
	switch {
	case w.nests(8):
		name, body := w.name("w"), w.query(nil, 2)
		w.ctes = append(w.ctes, name)
		defer func() { w.ctes = w.ctes[:len(w.ctes)-1] }()
		return fmt.Sprintf("WITH %s AS (%s) SELECT * FROM (%s)", name, body, w.query(outer, width))
	case w.nests(7):
		operator := w.pick("UNION", "UNION ALL", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")
		return fmt.Sprintf("(%s) %s (%s)", w.query(outer, width), operator, w.query(outer, width))
	}
	text := w.selection(outer, width)
	if w.oneIn(6) {
		text += " ORDER BY ALL" + w.pick("", " DESC", " NULLS FIRST")
		text += w.pick(" LIMIT 1", " LIMIT 3", " LIMIT 2 OFFSET 1")
	}
	return text
}

func (w *writer) selection(outer []string, width int) string {
	from, own := w.from(outer)
	rest := " FROM " + from
	if len(outer) > 0 && !w.oneIn(4) {
		rest += fmt.Sprintf(" WHERE %s %s %s", w.pick(own...), w.pick("=", "=", "=", "<", "<>"), w.pick(outer...))
		if w.oneIn(3) {
			rest += w.pick(" AND ", " OR ") + w.condition(slices.Concat(own, outer))
		}
	} else if !w.oneIn(3) {
		rest += " WHERE " + w.condition(own)
	}
	var values []string
	switch w.IntN(6) {
	case 0, 1:
		groups := []string{w.pick(own...), w.pick(own...) + " % 2"}[:w.IntN(3)]
		values = append(slices.Clone(groups), w.aggregate(own), w.aggregate(own))[:min(width, len(groups)+2)]
		values[len(values)-1] = w.aggregate(own)
		for len(values) < width {
			values = append(values, w.aggregate(own))
		}
		if len(groups) > 0 {
			rest += " GROUP BY " + w.pick("", "", "", "ROLLUP ", "CUBE ") + "(" + strings.Join(groups, ", ") + ")"
		}
		if w.oneIn(4) {
			rest += " HAVING " + w.comparison([]string{w.aggregate(own)})
		}
	case 2:
		for range width - 1 {
			values = append(values, w.pick(own...))
		}
		values = append(values, w.window(own))
		if w.oneIn(3) {
			rest += " QUALIFY " + values[width-1] + w.pick(" = 1", " <= 2", " > 1")
		}
	default:
		for range width {
			values = append(values, w.value(slices.Concat(own, own, outer)))
		}
	}
	for i := range values {
		values[i] += fmt.Sprint(" AS c", i)
	}
	return "SELECT " + w.pick("", "", "", "", "DISTINCT ") + strings.Join(values, ", ") + rest
}

func (w *writer) from(outer []string) (text string, columns []string) {
	text, columns = w.table(outer)
	for w.nests(4) {
		table, more := w.table(nil)
		on := w.pick(columns...) + w.pick(" = ", " = ", " = ", " < ", " IS NOT DISTINCT FROM ") + w.pick(more...)
		columns = slices.Concat(columns, more)
		if w.oneIn(4) {
			on += w.pick(" AND ", " OR ") + w.comparison(columns)
		}
		join := w.pick("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
		text += " " + join + " " + table + " ON " + on
	}
	if w.nests(10) {
		table, more := w.table(nil)
		return text + ", " + table, slices.Concat(columns, more)
	}
	return text, columns
}

// table gives its columns names of their own, so that none is taken for an alias of a SELECT.
func (w *writer) table(outer []string) (text string, columns []string) {
	alias, width := w.name("t"), 2
	switch {
	case len(w.ctes) > 0 && w.oneIn(2):
		text = w.pick(w.ctes...)
	case w.nests(3):
		text = "(" + w.query(outer, width) + ")"
	case w.oneIn(12):
		text = "(VALUES (1, NULL), (2, 1), (2, 1))"
	default:
		text = w.pick("a", "b", "c")
		width = 3
	}
	names := []string{"x", "y", "z"}[:width]
	for _, name := range names {
		columns = append(columns, alias+"."+name)
	}
	return fmt.Sprintf("%s %s (%s)", text, alias, strings.Join(names, ", ")), columns
}

func (w *writer) value(columns []string) string {
	switch {
	case w.nests(5):
		inner, own := w.table(nil)
		return fmt.Sprintf("(SELECT %s FROM %s WHERE %s %s %s)",
			w.aggregate(own), inner, w.pick(own...), w.pick("=", "=", "<="), w.pick(columns...))
	case w.nests(12):
		return "(SELECT * FROM (" + w.query(columns, 1) + ") ORDER BY 1 LIMIT 1)"
	case w.oneIn(6):
		condition := w.condition(columns)
		return fmt.Sprintf("CASE WHEN %s THEN %s WHEN NOT (%s) THEN 9 END", condition, w.pick(columns...), condition)
	}
	if w.oneIn(6) {
		return "coalesce(" + w.pick(columns...) + ", 0) + " + w.pick(columns...)
	}
	return w.pick(columns...)
}

func (w *writer) condition(columns []string) string {
	column := w.pick(columns...)
	switch {
	case w.nests(2):
		test := w.pick("EXISTS", "NOT EXISTS",
			column+" IN", column+" NOT IN", column+" > ANY", column+" <= ALL", column+" <> ANY")
		if w.oneIn(3) {
			columns = nil
		}
		return test + " (" + w.query(columns, 1) + ")"
	case w.oneIn(5):
		return "(" + w.condition(columns) + w.pick(" AND ", " OR ") + w.condition(columns) + ")"
	}
	return w.comparison(columns)
}

func (w *writer) comparison(columns []string) string {
	if w.oneIn(4) {
		return w.pick(columns...) + w.pick(" IS NULL", " IS NOT NULL")
	}
	return w.pick(columns...) + w.pick(" <> ", " < ", " >= ", " >= ") + w.pick("1", "2", w.pick(columns...))
}

func (w *writer) aggregate(columns []string) string {
	x, y := w.pick(columns...), w.pick(columns...)
	return w.pick(
		"count(*)", "count(*)", "count("+x+")", "sum("+x+")", "sum("+x+")", "min("+x+")", "max("+x+")",
		"count(DISTINCT "+x+")", "sum(DISTINCT "+x+")", "sum("+x+") FILTER (WHERE "+y+" > 1)",
		"CAST(median("+x+") * 2 AS BIGINT)", "quantile_disc("+x+", 0.3)", "first("+x+" ORDER BY "+y+" DESC, "+x+")",
		"CAST(bool_or("+x+" > 1) AS BIGINT)", "length(string_agg("+x+", '' ORDER BY "+y+", "+x+"))")
}

func (w *writer) window(columns []string) string {
	x, by := w.pick(columns...), w.pick(columns...)+w.pick("", " DESC", " NULLS FIRST")
	partition := w.pick("", "PARTITION BY "+w.pick(columns...), "PARTITION BY "+w.pick(columns...))
	withPeers, total := partition+" ORDER BY "+by, partition+" ORDER BY "+by+", "+strings.Join(columns, ", ")
	rows := " ROWS BETWEEN " + w.pick("UNBOUNDED PRECEDING", "1 PRECEDING", "CURRENT ROW") +
		" AND " + w.pick("CURRENT ROW", "1 FOLLOWING", "UNBOUNDED FOLLOWING")
	peers := w.pick("",
		" RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING", " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING")
	if w.allFrames && w.oneIn(3) {
		peers = " GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW" + w.pick("", " EXCLUDE TIES", " EXCLUDE GROUP")
	}
	aggregate := w.pick("sum", "count", "min", "max") + "(" + x + ")"
	return w.pick(
		"row_number() OVER ("+total+")", "row_number() OVER ("+total+")",
		w.pick("rank", "dense_rank")+"() OVER ("+withPeers+")",
		w.pick("lag("+x+")", "lead("+x+", 2, 7)", "lag("+x+" IGNORE NULLS)", "ntile(2)")+" OVER ("+total+")",
		w.pick("first_value("+x+")", "last_value("+x+" IGNORE NULLS)", "nth_value("+x+", 2)")+" OVER ("+total+rows+")",
		aggregate+" OVER ("+total+rows+")", aggregate+" OVER ("+withPeers+peers+")", aggregate+" OVER ("+partition+")")
}
