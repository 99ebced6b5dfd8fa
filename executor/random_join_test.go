package executor_test

import (
	"fmt"
	"slices"
	"strings"
)

func qualified(alias string, columns []string) (names []string) {
	for _, c := range columns {
		names = append(names, alias+"."+c)
	}
	return names
}

// on draws a join condition, and returns the right columns that it fixes.
func (d *dice) on(left, right, rightKey []string) (on formula, fixed []string) {
	var conjuncts []formula
	equate := func(own string) {
		conjuncts, fixed = append(conjuncts, binary(column(own), "==", d.scalar(left))), append(fixed, own)
	}
	switch d.below(6) {
	case 0, 1:
		for _, own := range rightKey {
			equate(own)
		}
	case 2, 3:
		equate(pick(d, right...))
	case 4:
		conjuncts = append(conjuncts, binary(d.scalar(left), "==", orZero(column(pick(d, right...)))))
	}
	if len(conjuncts) == 0 || d.oneIn(3) {
		conjuncts = append(conjuncts, binary(d.scalar(left), pick(d, "<", "<=", ">="), column(pick(d, right...))))
	}
	if d.oneIn(4) {
		conjuncts = append(conjuncts, d.condition(pick(d, left, right, slices.Concat(left, right))))
	}
	on = conjuncts[0]
	for _, c := range conjuncts[1:] {
		on = binary(on, "&&", c)
	}
	return on, fixed
}

func (d *dice) join(m, from *model, earlier []*model, block *strings.Builder) {
	type step struct {
		table *model
		alias string
		kind  string
		on    formula
	}
	block.WriteString("  as = \"f\"\n")
	usable, keyColumns := qualified("f", from.usable), qualified("f", from.key)
	words := qualified("f", from.words)
	var steps []step
	for i := range pick(d, 1, 1, 2, 2, 3) {
		s := step{table: pick(d, earlier...), alias: fmt.Sprintf("j%d", i), kind: pick(d, joinTypes...)}
		if len(keyColumns)+len(s.table.key) > 5 { // Keeps results small.
			s.table = earlier[0]
		}
		own, ownKey := qualified(s.alias, s.table.usable), qualified(s.alias, s.table.key)
		var fixed []string
		s.on, fixed = d.on(usable, own, slices.DeleteFunc(slices.Clone(ownKey), func(c string) bool { return !slices.Contains(own, c) }))
		switch m.joins = append(m.joins, s.kind); s.kind {
		case "full":
			side := s.alias + "_join.side"
			usable, keyColumns, words = append(usable, own...), append(append(keyColumns, ownKey...), side), append(words, side)
		case "inner", "left":
			usable, keyColumns = append(usable, own...), append(keyColumns, slices.DeleteFunc(ownKey, func(c string) bool { return slices.Contains(fixed, c) })...)
		}
		words = append(words, qualified(s.alias, s.table.words)...)
		fmt.Fprintf(block, "  join %q {\n    table = %s\n    as = %q\n    on = %s\n  }\n", s.kind, s.table.address, s.alias, s.on.hcl)
		if steps = append(steps, s); len(keyColumns) > 4 {
			break
		}
	}
	m.read = usable
	where := d.maybeWhere(usable, block)
	var key []namedFormula
	for _, name := range keyColumns {
		key = append(key, namedFormula{d.name(), column(name)})
	}
	all := m.lay(key, d.values(usable, keyColumns), words...)
	fmt.Fprintf(block, "  columns = %s\n", mapOf(all))
	m.rows = func(tables map[string][]row) (out []row) {
		var rows []row
		for _, r := range tables[from.name] {
			rows = append(rows, aliased("f", r))
		}
		for _, s := range steps {
			rows = nestedLoopJoin(rows, tables[s.table.name], s.alias, s.on, s.kind)
		}
		for _, r := range keep(rows, where) {
			out = append(out, evaluate(all, r))
		}
		return out
	}
}
