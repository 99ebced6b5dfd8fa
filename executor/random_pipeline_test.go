package executor_test

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// model is a table as the oracle sees it.
type model struct {
	address, name, block string
	operator, mode       string
	columns, key         []string
	// usable holds the columns that formulas may read: the whole numbers.
	usable []string
	// read holds the inputs' columns that its own formulas may read.
	read []string
	// rows evaluates a serving table, given the rows of the earlier tables by name.
	rows func(tables map[string][]row) []row
}

// dice draws the parts of a scenario.
type dice struct {
	*rapid.T
	names int
}

// below is uniform; rapid's own ranges favour small numbers, and so empty histories.
func (d *dice) below(n int) int {
	return int(rapid.Uint64().Draw(d.T, "n") * 0x9E3779B97F4A7C15 >> 33 % uint64(n))
}

func (d *dice) oneIn(n int) bool { return d.below(n) == n-1 }

func pick[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }

func (d *dice) name() string {
	d.names++
	return fmt.Sprintf("c%d", d.names)
}

func column(name string) formula {
	return formula{name, func(rows ...row) value { return rows[0][name] }}
}

func constant(n int) formula {
	return formula{fmt.Sprint(n), func(...row) value { return number(n) }}
}

func binary(a formula, op string, b formula) formula {
	return formula{"(" + a.hcl + " " + op + " " + b.hcl + ")", func(rows ...row) value {
		x, y := a.eval(rows...), b.eval(rows...)
		switch {
		case op == "&&" && (x == number(0) || y == number(0)):
			return number(0)
		case op == "||" && (x.isTrue() || y.isTrue()):
			return number(1)
		case !x.valid || !y.valid:
			return null
		}
		return map[string]value{
			"+": {x.n + y.n, true}, "-": {x.n - y.n, true}, "%": {math.Mod(x.n, y.n), true}, "&&": number(1), "||": number(0),
			"==": truth(x == y), "!=": truth(x != y), "<": truth(x.n < y.n), "<=": truth(x.n <= y.n), ">=": truth(x.n >= y.n),
		}[op]
	}}
}

func orZero(f formula) formula {
	return formula{"coalesce(" + f.hcl + ", 0)", func(rows ...row) value { return value{f.eval(rows...).n, true} }}
}

func (d *dice) scalar(columns []string) formula {
	a := column(pick(d, columns...))
	switch d.below(8) {
	case 4:
		return orZero(a)
	case 5:
		return binary(a, "%", constant(2))
	case 6:
		return binary(a, pick(d, "+", "-"), column(pick(d, columns...)))
	case 7:
		c := d.condition(columns)
		return formula{"(" + c.hcl + " ? " + a.hcl + " : 1)", func(rows ...row) value {
			if c.eval(rows...).isTrue() {
				return a.eval(rows...)
			}
			return number(1)
		}}
	}
	return a
}

// condition is never a bare equality, so it fixes no key column of a join.
func (d *dice) condition(columns []string) formula {
	a := column(pick(d, columns...))
	isNull := formula{"(" + a.hcl + " == null)", func(rows ...row) value { return truth(!a.eval(rows...).valid) }}
	switch d.below(5) {
	case 2:
		return formula{"(" + a.hcl + " != null)", func(rows ...row) value { return truth(a.eval(rows...).valid) }}
	case 3:
		return binary(isNull, "||", d.condition(columns))
	case 4:
		return binary(a, pick(d, "<=", ">=", "!="), column(pick(d, columns...)))
	}
	return binary(a, pick(d, "<=", ">=", "!="), constant(1))
}

func (d *dice) maybeWhere(columns []string, block *strings.Builder) *formula {
	if !d.oneIn(4) {
		return nil
	}
	condition := d.condition(columns)
	fmt.Fprintf(block, "  where = %s\n", condition.hcl)
	return &condition
}

func mapOf(entries []namedFormula) string {
	var texts []string
	for _, e := range entries {
		texts = append(texts, e.name+" = "+e.hcl)
	}
	return "{ " + strings.Join(texts, ", ") + " }"
}

// values draws the columns beside the key: the inputs' own, or formulas over them.
func (d *dice) values(usable, key []string) (values []namedFormula) {
	others := slices.DeleteFunc(slices.Clone(usable), func(c string) bool { return slices.Contains(key, c) })
	if d.oneIn(3) && len(others) <= 6 {
		for _, name := range others {
			values = append(values, namedFormula{d.name(), column(name)})
		}
	}
	for n := d.below(2) + 1; len(values) < n; {
		f := d.scalar(usable)
		if slices.Contains(key, f.hcl) { // Listed bare, it would take the key's place.
			f = binary(f, "+", constant(0))
		}
		values = append(values, namedFormula{d.name(), f})
	}
	return values
}

// lay gives the model its columns: the key, then the values.
func (m *model) lay(key, values []namedFormula) []namedFormula {
	all := slices.Concat(key, values)
	for i, c := range all {
		if m.columns = append(m.columns, c.name); i < len(key) {
			m.key = append(m.key, c.name)
		}
		if !strings.HasPrefix(c.hcl, "avg(") {
			m.usable = append(m.usable, c.name)
		}
	}
	return all
}

func (d *dice) serving(earlier []*model) *model {
	m := &model{
		name:     fmt.Sprintf("t%d", len(earlier)),
		operator: pick(d, "select", "aggregate", "aggregate", "join", "join", "join"),
		mode:     pick(d, "key_and_time", "key_and_time", "key_and_time", "key", "time", "none"),
	}
	m.address = "serving." + m.name
	from := pick(d, earlier...)
	m.read = from.usable
	block := &strings.Builder{}
	fmt.Fprintf(block, "serving %q %q {\n  incremental = %q\n  from = %s\n", m.operator, m.name, m.mode, from.address)
	switch m.operator {
	case "select":
		d.selection(m, from, block)
	case "aggregate":
		d.aggregate(m, from, block)
	default:
		d.join(m, from, earlier, block)
	}
	m.block = block.String() + "}\n"
	return m
}

func (d *dice) selection(m, from *model, block *strings.Builder) {
	where := d.maybeWhere(from.usable, block)
	var key []namedFormula
	for _, name := range from.key {
		key = append(key, namedFormula{name, column(name)})
	}
	values := d.values(from.usable, from.key)
	fmt.Fprintf(block, "  columns = %s\n", mapOf(values))
	all := m.lay(key, values)
	m.rows = func(tables map[string][]row) (out []row) {
		for _, r := range keep(tables[from.name], where) {
			out = append(out, evaluate(all, r))
		}
		return out
	}
}

func (d *dice) aggregateCall(columns []string, functions ...string) formula {
	function, argument := pick(d, functions...), d.scalar(columns)
	text := function + "(" + argument.hcl + ")"
	if function == "count" && d.oneIn(2) {
		text, argument = "count()", constant(1)
	}
	return formula{text, func(rows ...row) value {
		var all []value
		for _, r := range rows {
			all = append(all, argument.eval(r))
		}
		return aggregateValues(function, all)
	}}
}

func (d *dice) aggregate(m, from *model, block *strings.Builder) {
	where := d.maybeWhere(from.usable, block)
	whole := []string{"count", "count", "sum", "sum", "count_distinct", "min", "max"}
	var by []namedFormula
	for range pick(d, 1, 1, 1, 0, 2) {
		by = append(by, namedFormula{d.name(), d.scalar(from.usable)})
	}
	values := []namedFormula{{d.name(), d.aggregateCall(from.usable, whole...)}}
	for range d.below(3) {
		f := d.aggregateCall(from.usable, append(whole, "avg")...)
		if d.oneIn(4) {
			f = binary(d.aggregateCall(from.usable, whole...), "-", d.aggregateCall(from.usable, whole...))
		}
		values = append(values, namedFormula{d.name(), f})
	}
	fmt.Fprintf(block, "  group_by = %s\n  columns = %s\n", mapOf(by), mapOf(values))
	all := m.lay(by, values)
	var having *formula
	if d.oneIn(4) {
		having = new(d.condition([]string{values[0].name}))
		fmt.Fprintf(block, "  having = %s\n", having.hcl)
	}
	m.rows = func(tables map[string][]row) (out []row) {
		for _, group := range groupRows(keep(tables[from.name], where), by) {
			out = append(out, evaluate(all, group...))
		}
		return keep(out, having)
	}
}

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
		outer bool
		on    formula
	}
	block.WriteString("  as = \"f\"\n")
	usable, keyColumns := qualified("f", from.usable), qualified("f", from.key)
	var steps []step
	for i := range pick(d, 1, 1, 2, 2, 3) {
		s := step{table: pick(d, earlier...), alias: fmt.Sprintf("j%d", i), outer: d.below(3) > 0}
		if len(keyColumns)+len(s.table.key) > 5 { // Keeps results small.
			s.table = earlier[0]
		}
		own, ownKey := qualified(s.alias, s.table.usable), qualified(s.alias, s.table.key)
		var fixed []string
		s.on, fixed = d.on(usable, own, ownKey)
		usable = append(usable, own...)
		keyColumns = append(keyColumns, slices.DeleteFunc(ownKey, func(c string) bool { return slices.Contains(fixed, c) })...)
		fmt.Fprintf(block, "  join %q {\n    table = %s\n    as = %q\n    on = %s\n  }\n", either(s.outer, "left", "inner"), s.table.address, s.alias, s.on.hcl)
		if steps = append(steps, s); len(keyColumns) > 3 {
			break
		}
	}
	m.read = usable
	where := d.maybeWhere(usable, block)
	var key []namedFormula
	for _, name := range keyColumns {
		key = append(key, namedFormula{d.name(), column(name)})
	}
	all := m.lay(key, d.values(usable, keyColumns))
	fmt.Fprintf(block, "  columns = %s\n", mapOf(all))
	m.rows = func(tables map[string][]row) (out []row) {
		var rows []row
		for _, r := range tables[from.name] {
			rows = append(rows, aliased("f", r))
		}
		for _, s := range steps {
			rows = nestedLoopJoin(rows, tables[s.table.name], s.alias, s.on, s.outer)
		}
		for _, r := range keep(rows, where) {
			out = append(out, evaluate(all, r))
		}
		return out
	}
}
