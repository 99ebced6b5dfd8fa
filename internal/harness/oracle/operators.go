package oracle

import (
	"maps"
	"slices"
)

// Where keeps the rows for which a condition is true. A nil condition keeps all.
func Where(rows []Row, condition *Formula) (kept []Row) {
	for _, r := range rows {
		if condition == nil || condition.eval(r) == yes {
			kept = append(kept, r)
		}
	}
	return kept
}

func evaluate(columns []Named, group ...Row) Row {
	out := Row{}
	for _, column := range columns {
		out[column.Name] = column.eval(group...)
	}
	return out
}

// Select computes columns from each row.
func Select(rows []Row, columns []Named) (out []Row) {
	for _, r := range rows {
		out = append(out, evaluate(columns, r))
	}
	return out
}

// groups splits rows by the values of formulas. Without formulas there is one group, even of no rows.
func groups(rows []Row, by []Named) [][]Row {
	if len(by) == 0 {
		return [][]Row{rows}
	}
	byKey := map[string][]Row{}
	for _, r := range rows {
		var key string
		for _, f := range by {
			key += f.eval(r).String() + ","
		}
		byKey[key] = append(byKey[key], r)
	}
	return slices.Collect(maps.Values(byKey))
}

// Aggregate computes columns from each group.
func Aggregate(rows []Row, by, columns []Named) (out []Row) {
	for _, group := range groups(rows, by) {
		out = append(out, evaluate(columns, group...))
	}
	return out
}

// Order is a term of order_by.
type Order struct {
	Formula
	Descending bool
}

// Top keeps the first row of each group. The order must leave no ties.
func Top(rows []Row, by []Named, order []Order) (first []Row) {
	inOrder := func(a, b Row) int {
		for _, term := range order {
			if sign := compare(term.eval(a), term.eval(b), term.Descending); sign != 0 {
				return sign
			}
		}
		return 0
	}
	for _, group := range groups(rows, by) {
		if len(group) > 0 {
			first = append(first, slices.MinFunc(group, inOrder))
		}
	}
	return first
}

// Labelled returns rows with one more column that holds a word, as a union names its inputs.
func Labelled(rows []Row, column, label string) (out []Row) {
	for _, r := range rows {
		out = append(out, withWord(r, column, label))
	}
	return out
}

func withWord(r Row, column, text string) Row {
	r = maps.Clone(r)
	r[column] = word(text)
	return r
}

// Aliased returns rows whose columns are called alias.column, as a join reads them.
func Aliased(rows []Row, alias string) (out []Row) {
	for _, r := range rows {
		renamed := Row{}
		for column, v := range r {
			renamed[alias+"."+column] = v
		}
		out = append(out, renamed)
	}
	return out
}

// JoinStep joins one more table to the rows so far.
type JoinStep struct {
	// Kind is inner, left, full, semi or anti.
	Kind string
	// Alias is the joined table's name in formulas.
	Alias string
	// On is the condition.
	On Formula
}

// SideColumn names the column that tells whether a row of a full join has the left side, the right one or both.
func (s JoinStep) SideColumn() string { return s.Alias + "_join.side" }

// Join tries each pair of rows. The left rows must have their aliases already.
func (s JoinStep) Join(left, right []Row) []Row {
	right = Aliased(right, s.Alias)
	var pairs, leftMatched, leftAlone, rightAlone []Row
	rightMatches := make([]bool, len(right))
	for _, l := range left {
		matches := false
		for i, r := range right {
			pair := maps.Clone(r)
			maps.Copy(pair, l)
			if s.On.eval(pair) == yes {
				pairs = append(pairs, pair)
				matches = true
				rightMatches[i] = true
			}
		}
		if matches {
			leftMatched = append(leftMatched, l)
		} else {
			leftAlone = append(leftAlone, l)
		}
	}
	for i, r := range right {
		if !rightMatches[i] {
			rightAlone = append(rightAlone, r)
		}
	}
	switch s.Kind {
	case "inner":
		return pairs
	case "left":
		return slices.Concat(pairs, leftAlone)
	case "full":
		return slices.Concat(
			Labelled(pairs, s.SideColumn(), "both"),
			Labelled(leftAlone, s.SideColumn(), "left"),
			Labelled(rightAlone, s.SideColumn(), "right"))
	case "semi":
		return leftMatched
	case "anti":
		return leftAlone
	}
	panic("the oracle has no join " + s.Kind)
}
