package scenario

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/chronoform/chronoform/internal/harness/oracle"
)

// dice draws the parts of a scenario. Any change in the order of its draws gives each seed another scenario.
type dice struct {
	t *rapid.T
	// names counts the column names that it has given out.
	names int
}

// below draws from 0 to n-1 uniformly. It scrambles rapid's number, since rapid favours small numbers, and with them
// empty histories.
func (d *dice) below(n int) int {
	const goldenRatio = 0x9E3779B97F4A7C15
	scrambled := rapid.Uint64().Draw(d.t, "n") * goldenRatio >> 33
	return int(scrambled % uint64(n))
}

func (d *dice) oneIn(n int) bool { return d.below(n) == n-1 }

func pick[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }

// name returns a name that nothing in the scenario has yet.
func (d *dice) name() string {
	d.names++
	return fmt.Sprintf("c%d", d.names)
}

func (d *dice) named(f oracle.Formula) oracle.Named { return oracle.Named{Name: d.name(), Formula: f} }

func (d *dice) column(columns []string) oracle.Formula { return oracle.Column(pick(d, columns...)) }

// scalar draws a whole number over some columns. Half of the time that is a bare column.
func (d *dice) scalar(columns []string) oracle.Formula {
	a := d.column(columns)
	switch d.below(8) {
	case 4:
		return oracle.OrZero(a)
	case 5:
		return oracle.Binary(a, "%", oracle.Constant(2))
	case 6:
		return oracle.Binary(a, pick(d, "+", "-"), d.column(columns))
	case 7:
		return oracle.If(d.condition(columns), a, oracle.Constant(1))
	default:
		return a
	}
}

// condition draws a condition over some columns. It is never a bare equality, so it fixes no key column of a join.
func (d *dice) condition(columns []string) oracle.Formula {
	a := d.column(columns)
	switch d.below(5) {
	case 2:
		return oracle.IsNotNull(a)
	case 3:
		return oracle.Binary(oracle.IsNull(a), "||", d.condition(columns))
	case 4:
		return oracle.Binary(a, pick(d, "<=", ">=", "!="), d.column(columns))
	default:
		return oracle.Binary(a, pick(d, "<=", ">=", "!="), oracle.Constant(1))
	}
}

// aggregateCall draws a call of one of some functions.
func (d *dice) aggregateCall(columns []string, functions ...string) oracle.Formula {
	function := pick(d, functions...)
	argument := d.scalar(columns)
	if function == "count" && d.oneIn(2) {
		return oracle.CountRows()
	}
	return oracle.Call(function, argument)
}

// values draws the columns beside a key: the inputs' other columns as they are, or formulas over any of them.
func (d *dice) values(readable, key []string) (values []oracle.Named) {
	others := without(readable, key)
	if d.oneIn(3) && len(others) <= 6 {
		for _, name := range others {
			values = append(values, d.named(oracle.Column(name)))
		}
	}
	atLeast := 1 + d.below(2)
	for len(values) < atLeast {
		f := d.scalar(readable)
		if slices.Contains(key, f.HCL) { // A bare key column would rename the key.
			f = oracle.Binary(f, "+", oracle.Constant(0))
		}
		values = append(values, d.named(f))
	}
	return values
}

// without returns the names that are not among the unwanted ones.
func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}
