package scenario

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/internal/harness/oracle"
)

// fromAlias is the name of a join's from table in its formulas.
const fromAlias = "f"

// maxJoinKey is about the most key columns that a join gets. It keeps the results small.
const maxJoinKey = 5

func qualified(alias string, columns []string) (names []string) {
	for _, column := range columns {
		names = append(names, alias+"."+column)
	}
	return names
}

// joinCondition draws the on of a step, and returns the right columns that it fixes by an equality.
func (d *dice) joinCondition(left, right, rightKey []string) (on oracle.Formula, fixed []string) {
	var conjuncts []oracle.Formula
	switch d.below(6) {
	case 0, 1:
		fixed = rightKey
	case 2, 3:
		fixed = []string{pick(d, right...)}
	case 4: // This equality fixes no column, and can hold for a NULL.
		conjuncts = append(conjuncts, oracle.Binary(d.scalar(left), "==", oracle.OrZero(d.column(right))))
	}
	for _, column := range fixed {
		conjuncts = append(conjuncts, oracle.Binary(oracle.Column(column), "==", d.scalar(left)))
	}
	if len(conjuncts) == 0 || d.oneIn(3) {
		conjuncts = append(conjuncts, oracle.Binary(d.scalar(left), pick(d, "<", "<=", ">="), d.column(right)))
	}
	if d.oneIn(4) {
		conjuncts = append(conjuncts, d.condition(pick(d, left, right, slices.Concat(left, right))))
	}
	on = conjuncts[0]
	for _, conjunct := range conjuncts[1:] {
		on = oracle.Binary(on, "&&", conjunct)
	}
	return on, fixed
}

// joinDraft is a join as far as its steps have been drawn. Its columns are written alias.column.
type joinDraft struct {
	table *Table
	steps []oracle.JoinStep
	// joined holds the table of each step.
	joined []*Table
	// key holds the columns that the planner must derive as the key.
	key []string
	// words holds the columns that are text.
	words []string
}

func (d *dice) join(t, from *Table, earlier []*Table) {
	t.addLine("as = %q", fromAlias)
	t.readable = qualified(fromAlias, from.integers)
	j := &joinDraft{table: t, key: qualified(fromAlias, from.Key), words: qualified(fromAlias, from.words)}
	for range pick(d, 1, 1, 2, 2, 3) {
		d.joinStep(j, earlier)
		if len(j.key) >= maxJoinKey {
			break
		}
	}
	t.Inputs = append(t.Inputs, j.joined...)
	where := d.maybeWhere(t)
	var key []oracle.Named
	for _, name := range j.key {
		key = append(key, d.named(oracle.Column(name)))
	}
	columns := t.setColumns(key, d.values(t.readable, j.key), j.words)
	t.addLine("columns = %s", hclMap(columns))
	t.Rows = func(tables rowsByTable) []oracle.Row {
		rows := oracle.Aliased(tables[from.Name], fromAlias)
		for i, step := range j.steps {
			rows = step.Join(rows, tables[j.joined[i].Name])
		}
		return oracle.Select(oracle.Where(rows, where), columns)
	}
}

func (d *dice) joinStep(j *joinDraft, earlier []*Table) {
	t := j.table
	joined := pick(d, earlier...)
	if len(j.key)+len(joined.Key) > maxJoinKey {
		joined = earlier[0]
	}
	step := oracle.JoinStep{Kind: pick(d, JoinKinds...), Alias: fmt.Sprintf("j%d", len(j.steps))}
	integers := qualified(step.Alias, joined.integers)
	key := qualified(step.Alias, joined.Key)
	otherKey := without(key, integers)
	on, fixed := d.joinCondition(t.readable, integers, without(key, otherKey))
	step.On = on

	switch step.Kind { // A semi or anti join adds no column.
	case "full":
		t.readable = append(t.readable, integers...)
		j.key = slices.Concat(j.key, key, []string{step.SideColumn()})
		j.words = append(j.words, step.SideColumn())
	case "inner", "left":
		t.readable = append(t.readable, integers...)
		j.key = append(j.key, without(key, fixed)...)
	}
	j.words = append(j.words, qualified(step.Alias, joined.words)...)
	j.steps = append(j.steps, step)
	j.joined = append(j.joined, joined)

	t.Joins = append(t.Joins, step.Kind)
	t.addLine("join %q {", step.Kind)
	t.addLine("  table = %s", joined.Address)
	t.addLine("  as = %q", step.Alias)
	t.addLine("  on = %s", on.HCL)
	t.addLine("}")
}
