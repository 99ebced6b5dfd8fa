// Package oracle computes what a table must hold, by brute force. It knows nothing of periods, journals or SQL: it
// evaluates the ordinary query on the rows of one instant, for every instant.
//
// It must share no code with the product, so it may import only the standard library.
package oracle

import (
	"cmp"
	"strconv"
	"strings"
)

// Value is a number, a word or NULL. A condition is 1, 0 or NULL. The zero value is NULL.
type Value struct {
	valid  bool
	number float64
	word   string
}

var (
	null Value
	yes  = Number(1)
	no   = Number(0)
)

// Number returns a whole number.
func Number(n int) Value { return float(float64(n)) }

func float(n float64) Value { return Value{valid: true, number: n} }

func word(text string) Value { return Value{valid: true, word: text} }

func truth(holds bool) Value {
	if holds {
		return yes
	}
	return no
}

// String returns the value as a CSV file has it, with nothing for NULL.
func (v Value) String() string {
	if !v.valid || v.word != "" {
		return v.word
	}
	return strconv.FormatFloat(v.number+0, 'f', -1, 64) // Adding zero turns -0 into 0.
}

// compare orders two values. NULL comes last in both directions.
func compare(a, b Value, descending bool) int {
	if !a.valid || !b.valid {
		return cmp.Compare(truth(b.valid).number, truth(a.valid).number)
	}
	if descending {
		a, b = b, a
	}
	return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.word, b.word))
}

// Row holds values by column, and within a join by alias.column. A column that is absent is NULL.
type Row map[string]Value

// Text joins the values of these columns by commas.
func (r Row) Text(columns []string) string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		texts[i] = r[column].String()
	}
	return strings.Join(texts, ",")
}

// NormalizeNumbers rewrites the numbers among comma-separated values as the oracle writes them, so 1.50 becomes 1.5.
func NormalizeNumbers(row string) string {
	values := strings.Split(row, ",")
	for i, text := range values {
		if n, err := strconv.ParseFloat(text, 64); err == nil {
			values[i] = float(n).String()
		}
	}
	return strings.Join(values, ",")
}
