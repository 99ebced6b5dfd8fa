package oracle

import (
	"math"
	"slices"
	"strconv"
)

// Formula is one expression, written both for the product and for the oracle.
type Formula struct {
	// HCL is its text in a block.
	HCL string
	// eval takes a group of rows. Only an aggregate looks beyond the first.
	eval func(rows ...Row) Value
}

// Named is a formula with the name of the column that it gives.
type Named struct {
	Name string
	Formula
}

// Column reads a column.
func Column(name string) Formula {
	return Formula{HCL: name, eval: func(rows ...Row) Value { return rows[0][name] }}
}

// Constant is a whole number.
func Constant(n int) Formula {
	return Formula{HCL: strconv.Itoa(n), eval: func(...Row) Value { return Number(n) }}
}

// Binary applies one of HCL's operators, with SQL's rules for NULL.
func Binary(a Formula, operator string, b Formula) Formula {
	return Formula{
		HCL:  "(" + a.HCL + " " + operator + " " + b.HCL + ")",
		eval: func(rows ...Row) Value { return operate(a.eval(rows...), operator, b.eval(rows...)) },
	}
}

func operate(x Value, operator string, y Value) Value {
	switch {
	case operator == "&&" && (x == no || y == no):
		return no
	case operator == "||" && (x == yes || y == yes):
		return yes
	case !x.valid || !y.valid:
		return null
	}
	switch operator {
	case "&&":
		return yes
	case "||":
		return no
	case "+":
		return float(x.number + y.number)
	case "-":
		return float(x.number - y.number)
	case "%":
		return float(math.Mod(x.number, y.number))
	case "==":
		return truth(x == y)
	case "!=":
		return truth(x != y)
	case "<":
		return truth(x.number < y.number)
	case "<=":
		return truth(x.number <= y.number)
	case ">=":
		return truth(x.number >= y.number)
	}
	panic("the oracle has no operator " + operator)
}

// OrZero replaces NULL by zero.
func OrZero(f Formula) Formula {
	return Formula{
		HCL:  "coalesce(" + f.HCL + ", 0)",
		eval: func(rows ...Row) Value { return float(f.eval(rows...).number) },
	}
}

// IsNull is true for NULL, and else false.
func IsNull(f Formula) Formula {
	return Formula{
		HCL:  "(" + f.HCL + " == null)",
		eval: func(rows ...Row) Value { return truth(!f.eval(rows...).valid) },
	}
}

// IsNotNull is false for NULL, and else true.
func IsNotNull(f Formula) Formula {
	return Formula{
		HCL:  "(" + f.HCL + " != null)",
		eval: func(rows ...Row) Value { return truth(f.eval(rows...).valid) },
	}
}

// If gives then where the condition is true, and otherwise where it is false or NULL.
func If(condition, then, otherwise Formula) Formula {
	return Formula{
		HCL: "(" + condition.HCL + " ? " + then.HCL + " : " + otherwise.HCL + ")",
		eval: func(rows ...Row) Value {
			if condition.eval(rows...) == yes {
				return then.eval(rows...)
			}
			return otherwise.eval(rows...)
		},
	}
}

// CountRows counts the rows of a group.
func CountRows() Formula {
	return Formula{HCL: "count()", eval: func(rows ...Row) Value { return Number(len(rows)) }}
}

// Call applies an aggregate function to the values that are not NULL.
func Call(function string, argument Formula) Formula {
	return Formula{
		HCL: function + "(" + argument.HCL + ")",
		eval: func(rows ...Row) Value {
			var numbers []float64
			for _, r := range rows {
				if v := argument.eval(r); v.valid {
					numbers = append(numbers, v.number)
				}
			}
			return aggregate(function, numbers)
		},
	}
}

func aggregate(function string, numbers []float64) Value {
	switch {
	case function == "count":
		return Number(len(numbers))
	case function == "count_distinct":
		slices.Sort(numbers)
		return Number(len(slices.Compact(numbers)))
	case len(numbers) == 0:
		return null
	}
	var sum float64
	for _, n := range numbers {
		sum += n
	}
	switch function {
	case "sum":
		return float(sum)
	case "avg":
		return float(sum / float64(len(numbers)))
	case "min":
		return float(slices.Min(numbers))
	case "max":
		return float(slices.Max(numbers))
	}
	panic("the oracle has no aggregate " + function)
}
