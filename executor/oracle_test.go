package executor_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The oracle knows nothing of periods, journals or SQL. It evaluates the ordinary query on the rows
// of one instant, for every instant, and shares no code with the product.

// value is a number, a word or NULL. A condition is 1, 0 or NULL.
type value struct {
	n     float64
	valid bool
	word  string
}

var null value

func number(n int) value { return float(float64(n)) }

func float(n float64) value { return value{n: n, valid: true} }

func word(text string) value { return value{word: text, valid: true} }

func truth(b bool) value {
	if b {
		return number(1)
	}
	return number(0)
}

func (v value) isTrue() bool { return v == number(1) }

func (v value) String() string {
	if !v.valid || v.word != "" {
		return v.word
	}
	return strconv.FormatFloat(v.n+0, 'f', -1, 64)
}

// row holds values by column; within a join, by alias.column. What is absent is NULL.
type row map[string]value

func (r row) text(columns []string) string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		texts[i] = r[column].String()
	}
	return strings.Join(texts, ",")
}

// formula is an expression in HCL and in Go. Outside aggregates, eval looks at its first row only.
type formula struct {
	hcl  string
	eval func(rows ...row) value
}

type namedFormula struct {
	name string
	formula
}

func evaluate(columns []namedFormula, rows ...row) row {
	out := row{}
	for _, column := range columns {
		out[column.name] = column.eval(rows...)
	}
	return out
}

func keep(rows []row, condition *formula) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return condition != nil && !condition.eval(r).isTrue() })
}

func aliased(alias string, r row) row {
	out := row{}
	for column, v := range r {
		out[alias+"."+column] = v
	}
	return out
}

func nestedLoopJoin(left, right []row, alias string, on formula, kind string) (joined []row) {
	add := func(r row, side string, kinds ...string) {
		if slices.Contains(kinds, kind) {
			r = maps.Clone(r)
			r[alias+"_join.side"], joined = word(side), append(joined, r)
		}
	}
	rightMatched := map[int]bool{}
	for _, l := range left {
		matched := false
		for i, r := range right {
			pair := aliased(alias, r)
			if maps.Copy(pair, l); on.eval(pair).isTrue() {
				add(pair, "both", "inner", "left", "full")
				matched, rightMatched[i] = true, true
			}
		}
		if matched {
			add(l, "", "semi")
		} else {
			add(l, "left", "left", "full", "anti")
		}
	}
	for i, r := range right {
		if !rightMatched[i] {
			add(aliased(alias, r), "right", "full")
		}
	}
	return joined
}

// compareValues puts NULL last in both directions.
func compareValues(a, b value, descending bool) int {
	if !a.valid || !b.valid {
		return cmp.Compare(truth(b.valid).n, truth(a.valid).n)
	}
	return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(a.word, b.word)) * either(descending, -1, 1)
}

func groupRows(rows []row, by []namedFormula) [][]row {
	if len(by) == 0 {
		return [][]row{rows}
	}
	groups := map[string][]row{}
	for _, r := range rows {
		var key string
		for _, f := range by {
			key += f.eval(r).String() + ","
		}
		groups[key] = append(groups[key], r)
	}
	return slices.Collect(maps.Values(groups))
}

func aggregateValues(function string, all []value) value {
	var numbers []float64
	var sum float64
	for _, v := range all {
		if v.valid {
			numbers, sum = append(numbers, v.n), sum+v.n
		}
	}
	slices.Sort(numbers)
	switch {
	case function == "count":
		return number(len(numbers))
	case function == "count_distinct":
		return number(len(slices.Compact(numbers)))
	case len(numbers) == 0:
		return null
	}
	return float(map[string]float64{"sum": sum, "avg": sum / float64(len(numbers)), "min": numbers[0], "max": numbers[len(numbers)-1]}[function])
}

// event is a row of a change file.
type event struct {
	deletes bool
	row     row
	at      time.Time
	// position is 0 if the file has none.
	position int
	file     string
	line     int
}

// inEffectOrder sorts one key's events, and moves each to the time at which it takes effect.
func inEffectOrder(events []event) []event {
	tieBreak := func(a, b event) int {
		return cmp.Or(cmp.Compare(a.position, b.position), a.at.Compare(b.at), cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line))
	}
	slices.SortFunc(events, tieBreak)
	var reached time.Time
	for i, e := range events {
		if e.position > 0 {
			if e.at.After(reached) {
				reached = e.at
			}
			events[i].at = reached
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	return events
}

// replay returns a source table's rows at an instant on the grid of ticks.
func replay(events []event, key []string, instant time.Time) (rows []row) {
	byKey := map[string][]event{}
	for _, e := range events {
		byKey[e.row.text(key)] = append(byKey[e.row.text(key)], e)
	}
	for _, own := range byKey {
		var current row
		for _, e := range inEffectOrder(own) {
			if !e.at.After(instant) {
				if current = e.row; e.deletes {
					current = nil
				}
			}
		}
		if current != nil {
			rows = append(rows, current)
		}
	}
	return rows
}

const oracleLayout = "2006-01-02 15:04:05.999999"

// canonicalTimeline turns the rows at each instant into versions: one for each longest stretch of
// time in which a row is present.
func canonicalTimeline(instants []time.Time, rowsAt [][]row, columns []string) (versions []string) {
	since := map[string]time.Time{}
	for i, instant := range append(slices.Clone(instants), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)) {
		present := map[string]bool{}
		if i < len(instants) {
			copies := map[string]int{}
			for _, r := range rowsAt[i] {
				text := r.text(columns)
				if copies[text]++; copies[text] > 1 {
					text += " (duplicate)" // No timeline can match this.
				}
				present[text] = true
			}
		}
		for text, from := range since {
			if !present[text] {
				versions = append(versions, text+","+from.Format(oracleLayout)+","+instant.Format(oracleLayout))
				delete(since, text)
			}
		}
		for text := range present {
			if _, open := since[text]; !open {
				since[text] = instant
			}
		}
	}
	slices.Sort(versions)
	return versions
}
