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
	{"lag lead", `An expression sees one row. For another row of the table, use a window function in a serving "sql" ` +
		`block; for a row's earlier values, query its history.`},
	{"row_number rank dense_rank ntile first last first_value last_value nth_value arg_min arg_max min_by max_by",
		`For the first rows of each group in some order, use serving "top". ` +
			`A serving "sql" block has window functions.`},
	{"quantile percentile percentile_cont percentile_disc stddev_pop variance var_pop var_samp any_value",
		`Only a serving "sql" block has this aggregate.`},
	{"mode corr array_agg", `Chronoform has no such aggregate. Compute it when you read the table, as with ` +
		`"chronoform query".`},
	{"stddev_samp", "Use stddev()."},
	{"listagg group_concat", "Use string_agg()."},
	{"every", "Use bool_and()."},
	{"count_if countif", "Write sum(condition ? 1 : 0)."},
	{"mean average", "Use avg()."},
	{"if iif iff case decode", "Write condition ? a : b."},
	{"ifnull isnull nvl", "Use coalesce(a, b), or test with x == null."},
	{"len char_length", "Use length()."},
	{"instr position charindex", "Use strpos(text, part), which counts from 1."},
	{"extract date_part datepart", "Each part has its function, such as year(), week(), dayofweek() and hour()."},
	{"to_char date_format", `Use strftime(x, "%Y-%m-%d").`},
	{"mod", "Write a % b."},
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
	all := functions()
	maps.Copy(all, sharedFunctions())
	var names []string
	for _, op := range slices.Sorted(maps.Keys(all)) {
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
