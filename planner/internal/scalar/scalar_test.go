package scalar_test

import (
	"strings"
	"testing"

	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

func TestErrors(t *testing.T) {
	t.Parallel()
	for w, cases := range map[harness.Warehouse][]struct{ written, want string }{
		harness.DuckDB: {
			{"now()", "now() gives another value at each run, so its result has no history"},
			{"random()", "Randomness in a query"},
			{"unnest([1])", "unnest() is not built within an expression"},
			{"lenght(s)", `Chronoform has no function lenght(). Did you mean "length"?`},
			{"jaro_winkler_similarity(s, p)", "See docs/sql-functions.md"},
			{"dateadd('day', 1, dt)", "Write x + INTERVAL (n) DAY"},
			{"i << 2", "The operator << is not built"},
			{"s.replace('a', 'b', 'c')", "A function cannot follow a dot. Write replace(s, …)"},
			{"s collate nocase", "COLLATE is not built"},
			{"try(i)", "(TRY) is not built"},
			{"x'ab'", "A HEX literal is not built"},
			{"left(s)", "Call it as left(text, count)"},
			{"abs(distinct i)", "Leave out DISTINCT"},
			{"round(x := d)", "Arguments cannot be named"},
			{"upper(i)", "upper() needs text, but is given bigint"},
			{"i like 'a'", "LIKE needs text, but is given bigint"},
			{"s + 1", "The operator + does not take text and bigint"},
			{"ts - 1", "does not take timestamp and bigint"},
			{"i < s", "One value is bigint and another is text"},
			{"coalesce(dt, 1)", "One value is date and another is bigint"},
			{"(i, k) = (1, 2, 3)", "One row has 2 fields and the other 3"},
			{"dt = '2024-02-30'", "'2024-02-30' is not a date. Write it like '2024-01-31'"},
			{"i = 'one'", "'one' is not a bigint"},
			{"dt::int", "A date has no conversion to bigint"},
			{"(doc -> 'n')::int", "Take its text with ->>"},
			{"i::varchr", `Did you mean "varchar"?`},
			{"i::decimal(40, 2)", "needs a precision from 1 to 38"},
			{"fine * fine", "This product has 40 decimal places"},
			{"round(d, k)", "takes a constant from -38 to 38"},
			{"ts - other", "Take its seconds with epoch(x)"},
			{"[1]", "Take an element with x[1]"},
			{"(1, 2)", "can only be compared"},
			{"ts + interval '1 fortnight'", "'1 fortnight' is not an interval"},
			{"ts + interval '1.5 months'", "no fraction of a unit above a day"},
			{"ts + s::interval", "write INTERVAL (x) DAY"},
			{"ts + interval 1 day / 2", "can only be multiplied by an integer"},
			{"date_part('yaer', dt)", `Did you mean "year"?`},
			{"date_trunc(s, dt)", "Argument 1 of date_trunc() must be a constant text"},
			{"year(tm)", `does not take the unit "year"`},
			{"ts at time zone 'Mars/Base'", `"Mars/Base" is not a time zone`},
			{"strftime(ts, '%Q')", "the format has %Q"},
			{"s like 'a!' escape '!'", "ends with its escape"},
			{"lpad(s, 3, '')", "the text to fill with is empty"},
			{"regexp_matches(s, '(')", "missing closing )"},
			{"regexp_matches(s, 'a', 'g')", "it has no option 'g'"},
			{`regexp_replace(s, '(a)', '\2')`, `the replacement has \2`},
			{"doc ->> '$.l[*]'", "without wildcards"},
			{"doc -> 'o' ->> 'c' = 'x'", "put it in parentheses"},
		},
		harness.Postgres: {
			{"sha1(s)", "sha1() cannot run on PostgreSQL: it has nothing that gives the same values as DuckDB"},
			{"regexp_extract(s, '(ab)+')", "it may choose another match than DuckDB"},
			{"regexp_matches(s, 'a{300}')", "at most 255 times"},
			{"regexp_matches(s, '(?m)^a')", "in another way than DuckDB"},
			{"strptime(s, '%b')", "the format has %b. Write it with %H %M %S %Y %d %f %m"},
		},
		harness.Snowflake: {
			{"f || ''", "A cast of a double to text cannot run on Snowflake"},
			{"doc -> 'a'", "The operator -> cannot run on Snowflake"},
		},
	} {
		for _, c := range cases {
			if _, failure := bind(t, w, c.written); failure == nil || !strings.Contains(failure.Error(), c.want) {
				t.Errorf("%s on %s gives %v, want %q", c.written, w, failure, c.want)
			}
		}
	}
}

func TestAnErrorPointsAtTheInnermostExpression(t *testing.T) {
	t.Parallel()
	const written = "1 + length(upper(i))"
	_, failure := bind(t, harness.DuckDB, written)
	if start, _, _ := failure.At.Bytes(); start != strings.Index("SELECT "+written, "upper") {
		t.Errorf("the error is at byte %d", start)
	}
}

func TestScreenSuggestsTheCallersFunctions(t *testing.T) {
	t.Parallel()
	failure := sqlast.Catch(func() { binder(harness.DuckDB).Screen(parse(t, "row_numbr()"), []string{"row_number"}) })
	harness.Contains(t, failure.Detail, `Did you mean "row_number"?`)
}

func TestConstants(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]string{
		"2 * (3 - 4.5)":                        "-3.0",
		"'7'::int + -1":                        "6",
		"2.5::int":                             "3",
		"date '2024-01-31' + interval 1 month": `timestamp("2024-02-29 00:00:00")`,
		"(date '2024-03-01' - interval '1' day)::date":   `date("2024-02-29")`,
		"timestamp '2024-01-01' + interval '1.5 second'": `timestamp("2024-01-01 00:00:01.5")`,
		"null::int + 1":           "null",
		"9223372036854775807 + 1": "",
		"i + 1":                   "",
	} {
		got := ""
		if n, isConstant := binder(harness.DuckDB).Bind(parse(t, written)).Constant(); isConstant {
			got = n.String()
		}
		if got != want {
			t.Errorf("%s comes to %q, want %q", written, got, want)
		}
	}
	length := binder(harness.DuckDB).Bind(parse(t, "interval '1' year * 2 - interval 3 day + interval 1.5 second"))
	got, _ := length.WithParts(length.Parts()).ConstantInterval()
	if want := (scalar.Interval{Months: 24, Days: -3, Microseconds: 1_500_000}); got != want {
		t.Errorf("the interval is %+v, want %+v", got, want)
	}
}

func TestWhatThePlannerReliesOn(t *testing.T) {
	t.Parallel()
	all := expr.ColumnSet(func(*expr.Node) bool { return true })
	for _, c := range []struct {
		written                           string
		isPartial, isLenient, rejectsNull bool
	}{
		{"s like 'a%'", false, true, true},
		{"regexp_matches(s, 'a')", false, true, true},
		{"regexp_matches(s, p)", true, false, true},
		{"num::int = 1", true, true, true},
		{"f::int = 1", true, false, true},
		{"try_cast(num as int) = 1", false, true, true},
		{"dt + interval 1 day > date '2024-01-01'", false, true, true},
		{"concat(s, p) = ''", false, true, false},
		{"(i, k) = (k, i)", false, true, false},
	} {
		n, _ := bind(t, harness.DuckDB, c.written)
		if n.Partial() != c.isPartial || n.Lenient().Partial() == c.isLenient || all.RequiredBy(n) != c.rejectsNull {
			t.Errorf("%s: partial %t, and so if lenient %t; rejects NULL %t",
				c.written, n.Partial(), n.Lenient().Partial(), all.RequiredBy(n))
		}
	}
}
