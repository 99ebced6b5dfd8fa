package remote

import (
	"math"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/inspect"
)

// Views writes the bare table names of a query as the entries of a WITH. The first, which is always
// there, keeps what follows from being anything but a query.
func Views(d dialect.Dialect, query inspect.Query, hint string) string {
	entries := []string{"cf_nothing AS (SELECT 1 AS cf_one)"}
	for _, view := range query.Views {
		entries = append(entries, d.Ident(view.Name)+" AS "+hint+"("+view.Query+")")
	}
	return strings.Join(entries, ",\n")
}

// FormatDouble writes a double as all warehouses show it.
func FormatDouble(text string) string {
	value, err := strconv.ParseFloat(text, 64)
	switch size := math.Abs(value); {
	case err != nil:
		return text
	case math.IsNaN(value) || math.IsInf(value, 0):
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(value, 'g', -1, 64), "+"))
	case size >= 1e16 || size < 1e-4 && size > 0:
		return strconv.FormatFloat(value, 'e', -1, 64)
	case value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
