package executor_test

import (
	"cmp"
	"fmt"
	"maps"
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
	// joins holds the types of its join steps, and words the columns that are text.
	joins, words []string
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
			"+": float(x.n + y.n), "-": float(x.n - y.n), "%": float(math.Mod(x.n, y.n)), "&&": number(1), "||": number(0),
			"==": truth(x == y), "!=": truth(x != y), "<": truth(x.n < y.n), "<=": truth(x.n <= y.n), ">=": truth(x.n >= y.n),
		}[op]
	}}
}

func orZero(f formula) formula {
	return formula{"coalesce(" + f.hcl + ", 0)", func(rows ...row) value { return float(f.eval(rows...).n) }}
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
func (m *model) lay(key, values []namedFormula, words ...string) []namedFormula {
	all := slices.Concat(key, values)
	for i, c := range all {
		if m.columns = append(m.columns, c.name); i < len(key) {
			m.key = append(m.key, c.name)
		}
		if slices.Contains(words, c.hcl) {
			m.words = append(m.words, c.name)
		} else if !strings.HasPrefix(c.hcl, "avg(") {
			m.usable = append(m.usable, c.name)
		}
	}
	return all
}

// The features, each as often as it is to be drawn.
var (
	operators = []string{"select", "aggregate", "aggregate", "join", "join", "join", "join", "top", "union"}
	joinTypes = []string{"inner", "inner", "left", "left", "left", "full", "full", "semi", "anti"}
	modes     = []string{"key_and_time", "key_and_time", "key_and_time", "key", "time", "none"}
)

func (d *dice) serving(earlier []*model) *model {
	m := &model{
		name:     fmt.Sprintf("t%d", len(earlier)),
		operator: pick(d, operators...),
		mode:     pick(d, modes...),
	}
	m.address = "serving." + m.name
	from := pick(d, earlier...)
	m.read = from.usable
	block := &strings.Builder{}
	fmt.Fprintf(block, "serving %q %q {\n  incremental = %q\n", m.operator, m.name, m.mode)
	if m.operator != "union" {
		fmt.Fprintf(block, "  from = %s\n", from.address)
	}
	switch m.operator {
	case "union":
		d.union(m, from, earlier, block)
	case "top":
		d.top(m, from, block)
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
	all := m.lay(key, values, from.words...)
	m.rows = func(tables map[string][]row) (out []row) {
		for _, r := range keep(tables[from.name], where) {
			out = append(out, evaluate(all, r))
		}
		return out
	}
}

// union takes the tables with the key of one, so that some columns match and others are missing.
func (d *dice) union(m, from *model, earlier []*model, block *strings.Builder) {
	origin := d.name()
	m.columns, m.key, m.words = []string{origin}, append([]string{origin}, from.key...), []string{origin}
	var branches []*model
	var addresses []string
	for _, in := range earlier {
		if !slices.Equal(in.key, from.key) || in != from && d.oneIn(4) {
			continue
		}
		branches, addresses = append(branches, in), append(addresses, in.address)
		for _, c := range in.columns {
			if slices.Contains(m.columns, c) {
				continue
			}
			if m.columns = append(m.columns, c); slices.Contains(in.usable, c) {
				m.usable = append(m.usable, c)
			} else if slices.Contains(in.words, c) {
				m.words = append(m.words, c)
			}
		}
	}
	fmt.Fprintf(block, "  from = [%s]\n  origin_column = %q\n", strings.Join(addresses, ", "), origin)
	m.rows = func(tables map[string][]row) (out []row) {
		for _, in := range branches {
			for _, r := range tables[in.name] {
				r = maps.Clone(r)
				r[origin], out = word(in.name), append(out, r)
			}
		}
		return out
	}
}

func (d *dice) top(m, from *model, block *strings.Builder) {
	where := d.maybeWhere(from.usable, block)
	var by []namedFormula
	for range pick(d, 1, 1, 1, 0, 2) {
		by = append(by, namedFormula{d.name(), binary(d.scalar(from.usable), "%", constant(3))})
	}
	var order []formula
	var descending []bool
	var written []string
	for i := range 1 + d.below(2) {
		order, descending = append(order, d.scalar(from.usable)), append(descending, d.oneIn(2))
		written = append(written, fmt.Sprintf(either(descending[i], "desc(%s)", "%s"), order[i].hcl))
	}
	for _, name := range from.key {
		order, descending = append(order, column(name)), append(descending, false)
	}
	values := d.values(from.usable, nil)
	fmt.Fprintf(block, "  group_by = %s\n  order_by = [%s]\n  columns = %s\n", mapOf(by), strings.Join(written, ", "), mapOf(values))
	all := m.lay(by, values)
	m.rows = func(tables map[string][]row) (out []row) {
		for _, group := range groupRows(keep(tables[from.name], where), by) {
			slices.SortFunc(group, func(a, b row) (sign int) {
				for i, f := range order {
					sign = cmp.Or(sign, compareValues(f.eval(a), f.eval(b), descending[i]))
				}
				return sign
			})
			if len(group) > 0 {
				out = append(out, evaluate(all, group[0]))
			}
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
