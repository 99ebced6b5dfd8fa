package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// sqlFunctions tells what to write in place of the functions that people know from SQL. Spaces separate the names.
var sqlFunctions = []struct{ names, hint string }{
	{"lag lead", `An expression sees one row, and there are no window functions. For another row of the table, ` +
		`join it to itself; for a row's earlier values, query its history.`},
	{"row_number rank dense_rank ntile first last first_value last_value nth_value arg_min arg_max min_by max_by",
		`There are no window functions. For the first row of each group in some order, use serving "top".`},
	{"median mode quantile percentile percentile_cont percentile_disc stddev stddev_pop stddev_samp variance var_pop " +
		"var_samp corr string_agg array_agg listagg group_concat any_value",
		"The aggregates are count, count_distinct, sum, avg, min and max, and sql() cannot add one. " +
			`Compute it when you read the table, as with "chronoform query".`},
	{"bool_and bool_or every", "Use min() or max() of the boolean."},
	{"count_if countif", "Write sum(condition ? 1 : 0)."},
	{"mean average", "Use avg()."},
	{"if iif iff case decode", "Write condition ? a : b."},
	{"ifnull isnull nvl", "Use coalesce(a, b), or test with x == null."},
	{"len char_length", "Use length()."},
	{"left right substring", "Use substr(text, offset[, length]), which counts from 0."},
	{"mod", "Write a % b."},
	{"sin cos tan exp ln sqrt sign power ltrim rtrim lpad rpad ilike md5 hour minute second week quarter",
		"It is a function of the warehouse: call it through sql()."},
}

// functionHint tells what to do about a function that does not exist.
func functionHint(written string) string {
	name := strings.ToLower(written)
	for _, known := range sqlFunctions {
		if slices.Contains(strings.Fields(known.names), name) {
			return known.hint
		}
	}
	const otherwise = "For a function of the warehouse, use sql()."
	if dash := DashHint(written); dash != "" {
		return strings.TrimSpace(dash) + " " + otherwise
	}
	var names []string
	for _, op := range slices.Sorted(maps.Keys(functions())) {
		names = append(names, string(op))
	}
	if slices.Contains(names, name) {
		return fmt.Sprintf("Did you mean %q?", name)
	}
	if i := slices.IndexFunc(names, func(known string) bool { return isSlipFor(name, known) }); i >= 0 {
		return fmt.Sprintf("Did you mean %q? %s", names[i], otherwise)
	}
	return "The functions are " + strings.Join(names, ", ") + ". " + otherwise
}

// isSlipFor reports whether a name is probably a typo of a known one. It is stricter than diag.Suggest, since the names
// of unrelated functions are often two letters apart.
func isSlipFor(written, known string) bool {
	letters := func(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }
	return levenshtein.Distance(written, known, nil) <= 1+len(known)/8 || letters(written) == letters(known)
}
