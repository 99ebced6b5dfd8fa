package scenario

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/oracle"
)

// These are the features of serving tables, each listed as often as it is to be drawn.
var (
	Operators = []string{"select", "aggregate", "aggregate", "join", "join", "join", "join", "top", "union"}
	JoinKinds = []string{"inner", "inner", "left", "left", "left", "full", "full", "semi", "anti"}
	Modes     = []string{"key_and_time", "key_and_time", "key_and_time", "key", "time", "none"}
)

// rowsByTable holds the rows of tables at one instant, by the tables' names.
type rowsByTable = map[string][]oracle.Row

func (d *dice) servingTable(earlier []*Table) *Table {
	t := &Table{Name: fmt.Sprintf("t%d", len(earlier))}
	t.Address = "serving." + t.Name
	t.Operator = pick(d, Operators...)
	t.Mode = pick(d, Modes...)
	from := pick(d, earlier...)
	t.readable = from.integers
	t.Block = fmt.Sprintf("serving %q %q {\n", t.Operator, t.Name)
	t.addLine("incremental = %q", t.Mode)
	if t.Operator != "union" {
		t.Inputs = []*Table{from}
		t.addLine("from = %s", from.Address)
	}
	switch t.Operator {
	case "select":
		d.selection(t, from)
	case "aggregate":
		d.aggregate(t, from)
	case "top":
		d.top(t, from)
	case "join":
		d.join(t, from, earlier)
	case "union":
		d.union(t, from, earlier)
	}
	t.Block += "}\n"
	return t
}

// addLine adds a line to the table's block.
func (t *Table) addLine(format string, args ...any) {
	t.Block += "  " + fmt.Sprintf(format, args...) + "\n"
}

func hclMap(entries []oracle.Named) string {
	var texts []string
	for _, e := range entries {
		texts = append(texts, e.Name+" = "+e.HCL)
	}
	return "{ " + strings.Join(texts, ", ") + " }"
}

// setColumns gives the table its key and then its values, and returns both. The inputs' words are those of their
// columns that are text.
func (t *Table) setColumns(key, values []oracle.Named, inputsWords []string) []oracle.Named {
	for _, column := range key {
		t.Key = append(t.Key, column.Name)
	}
	all := slices.Concat(key, values)
	for _, column := range all {
		t.Columns = append(t.Columns, column.Name)
		if slices.Contains(inputsWords, column.HCL) {
			t.words = append(t.words, column.Name)
		} else if !strings.HasPrefix(column.HCL, "avg(") {
			t.integers = append(t.integers, column.Name)
		}
	}
	return all
}

// maybeWhere gives one table in four a where, and returns that.
func (d *dice) maybeWhere(t *Table) *oracle.Formula {
	if !d.oneIn(4) {
		return nil
	}
	condition := d.condition(t.readable)
	t.addLine("where = %s", condition.HCL)
	return &condition
}

func (d *dice) groupByCount() int { return pick(d, 1, 1, 1, 0, 2) }

func (d *dice) selection(t, from *Table) {
	where := d.maybeWhere(t)
	var key []oracle.Named
	for _, name := range from.Key {
		key = append(key, oracle.Named{Name: name, Formula: oracle.Column(name)})
	}
	values := d.values(t.readable, from.Key)
	t.addLine("columns = %s", hclMap(values))
	columns := t.setColumns(key, values, from.words)
	t.Rows = func(tables rowsByTable) []oracle.Row {
		return oracle.Select(oracle.Where(tables[from.Name], where), columns)
	}
}

func (d *dice) aggregate(t, from *Table) {
	where := d.maybeWhere(t)
	var by []oracle.Named
	for range d.groupByCount() {
		by = append(by, d.named(d.scalar(t.readable)))
	}
	integerFunctions := []string{"count", "count", "sum", "sum", "count_distinct", "min", "max"}
	integerCall := func() oracle.Formula { return d.aggregateCall(t.readable, integerFunctions...) }
	values := []oracle.Named{d.named(integerCall())}
	for range d.below(3) {
		f := d.aggregateCall(t.readable, append(integerFunctions, "avg")...)
		if d.oneIn(4) {
			f = oracle.Binary(integerCall(), "-", integerCall())
		}
		values = append(values, d.named(f))
	}
	t.addLine("group_by = %s", hclMap(by))
	t.addLine("columns = %s", hclMap(values))
	columns := t.setColumns(by, values, nil)
	var having *oracle.Formula
	if d.oneIn(4) {
		having = new(d.condition([]string{values[0].Name}))
		t.addLine("having = %s", having.HCL)
	}
	t.Rows = func(tables rowsByTable) []oracle.Row {
		return oracle.Where(oracle.Aggregate(oracle.Where(tables[from.Name], where), by, columns), having)
	}
}

func (d *dice) top(t, from *Table) {
	where := d.maybeWhere(t)
	var by []oracle.Named
	for range d.groupByCount() {
		by = append(by, d.named(oracle.Binary(d.scalar(t.readable), "%", oracle.Constant(3))))
	}
	var order []oracle.Order
	var written []string
	for range 1 + d.below(2) {
		term := oracle.Order{Formula: d.scalar(t.readable), Descending: d.oneIn(2)}
		order = append(order, term)
		written = append(written, harness.Either(term.Descending, "desc("+term.HCL+")", term.HCL))
	}
	for _, name := range from.Key { // The input's key breaks ties.
		order = append(order, oracle.Order{Formula: oracle.Column(name)})
	}
	values := d.values(t.readable, nil)
	t.addLine("group_by = %s", hclMap(by))
	t.addLine("order_by = [%s]", strings.Join(written, ", "))
	t.addLine("columns = %s", hclMap(values))
	columns := t.setColumns(by, values, nil)
	t.Rows = func(tables rowsByTable) []oracle.Row {
		return oracle.Select(oracle.Top(oracle.Where(tables[from.Name], where), by, order), columns)
	}
}

// union takes one table and most others with the same key, so that some columns match and others are missing.
func (d *dice) union(t, from *Table, earlier []*Table) {
	label := d.name()
	t.Columns = []string{label}
	t.Key = append([]string{label}, from.Key...)
	t.words = []string{label}
	var addresses []string
	for _, input := range earlier {
		isTaken := input == from || slices.Equal(input.Key, from.Key) && !d.oneIn(4)
		if !isTaken {
			continue
		}
		t.Inputs = append(t.Inputs, input)
		addresses = append(addresses, input.Address)
		for _, column := range without(input.Columns, t.Columns) {
			t.Columns = append(t.Columns, column)
			if slices.Contains(input.integers, column) {
				t.integers = append(t.integers, column)
			} else if slices.Contains(input.words, column) {
				t.words = append(t.words, column)
			}
		}
	}
	t.addLine("from = [%s]", strings.Join(addresses, ", "))
	t.addLine("origin_column = %q", label)
	inputs := t.Inputs
	t.Rows = func(tables rowsByTable) (rows []oracle.Row) {
		for _, input := range inputs {
			rows = append(rows, oracle.Labelled(tables[input.Name], label, input.Name)...)
		}
		return rows
	}
}
