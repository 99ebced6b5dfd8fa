package snowtest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/planner/dialect"
)

// token matches a comment, a string, a quoted name, a column of a staged file, a word, space or a symbol.
var token = regexp.MustCompile(`(?s)--[^\n]*|'(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*"|` +
	`\$1:"\w+"|[\pL_][\pL\pN_$]*\(?|\s+|//|->>|.`)

var smallLetter = regexp.MustCompile(`[a-z]`)

// split returns a request's statements, as tokens. Of those, so many are chained to the one before, and do not count.
func split(text string) (statements [][]string, chained int) {
	statements = [][]string{nil}
	for _, t := range token.FindAllString(text, -1) {
		last := len(statements) - 1
		isComment := strings.HasPrefix(t, "--")
		isLeadingSpace := statements[last] == nil && strings.TrimSpace(t) == ""
		switch {
		case t == ";":
			statements = append(statements, nil)
		case t == "->>":
			statements = append(statements, nil)
			chained++
		case !isComment && !isLeadingSpace:
			statements[last] = append(statements[last], t)
		}
	}
	return slices.DeleteFunc(statements, func(tokens []string) bool { return tokens == nil }), chained
}

// withoutCollations drops the clauses that ask for none, which is what DuckDB has.
func withoutCollations(tokens []string) []string {
	tokens = slices.Clone(tokens)
	for _, clause := range [][]string{{"COLLATE", " ", "''"}, {"DEFAULT_DDL_COLLATION", " ", "=", " ", "''"}} {
		for i := len(tokens) - len(clause); i >= 0; i-- {
			if i+len(clause) <= len(tokens) && slices.Equal(tokens[i:i+len(clause)], clause) {
				tokens = slices.Delete(tokens, i, i+len(clause))
			}
		}
	}
	return tokens
}

var (
	types = map[string]string{
		"NUMBER(":       "DECIMAL(",
		"TIMESTAMP_NTZ": "TIMESTAMP",
		"TIMESTAMP_LTZ": "TIMESTAMPTZ",
		"BINARY":        "BLOB",
	}
	// foreign is what DuckDB would take, and Snowflake lacks.
	foreign = strings.Fields("FILTER RETURNING CONFLICT MATERIALIZED LAMBDA HUGEINT BLOB BYTEA JSON TIMESTAMPTZ " +
		"ANALYZE GROUPS EXCLUDE INDEX COLLATE // [ # ~ ^")
	// foreignPairs holds such pairs of words.
	foreignPairs = []string{"DISTINCT ON", "ALTER COLUMN"}
	// alike have the same meaning in both.
	alike = strings.Fields("COUNT SUM MIN MAX COALESCE NULLIF ROW_NUMBER RANK DENSE_RANK PERCENT_RANK CUME_DIST " +
		"NTILE LAG LEAD LAST_VALUE ABS LOWER UPPER LENGTH " +
		"REPLACE TRIM RTRIM FLOOR CEIL ROUND " +
		"SUBSTR YEAR MONTH DAY TRANSLATE REVERSE POWER DATE_TRUNC TRY_CAST " +
		"LTRIM LPAD RPAD MD5 SHA1 CHR SIGN TRUNC CBRT EXP PI DEGREES RADIANS SIN COS TAN ASIN ACOS ATAN ATAN2 " +
		"HOUR MINUTE SECOND DAYOFYEAR LAST_DAY")
)

// macros are Snowflake's other functions. Its own text form of a double is taken to have ten digits.
const macros = `
CREATE MACRO sf_text(x) AS
  CASE WHEN typeof(x) LIKE 'DECIMAL%' THEN regexp_replace(x::VARCHAR, '^(-?)\.', '\10.') ELSE x::VARCHAR END;
CREATE MACRO sf_least(a, b) AS CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN least(a, b) END;
CREATE MACRO sf_greatest(a, b) AS CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN greatest(a, b) END;
CREATE MACRO sf_substring(s, n) AS substring(s, n::BIGINT);
CREATE MACRO sf_left(s, n) AS left(s, n::BIGINT);
CREATE MACRO sf_right(s, n) AS right(s, n::BIGINT);
CREATE MACRO sf_repeat(s, n) AS repeat(s, n::BIGINT);
CREATE MACRO sf_charindex(part, s) AS strpos(s, part);
CREATE MACRO sf_startswith(s, part) AS starts_with(s, part);
CREATE MACRO sf_endswith(s, part) AS ends_with(s, part);
CREATE MACRO sf_split_part(s, separator, n) AS
  CASE WHEN separator = '' THEN s ELSE split_part(s, separator, if(n = 0, 1, n)) END;
CREATE MACRO sf_octet_length(s) AS strlen(s);
CREATE MACRO sf_unicode(s) AS ascii(s);
CREATE MACRO sf_sqrt(x) AS CASE WHEN x < 0 THEN error('Invalid floating point operation') ELSE sqrt(x) END;
CREATE MACRO sf_ln(x) AS CASE WHEN x <= 0 THEN error('Invalid floating point operation') ELSE ln(x) END;
CREATE MACRO sf_log(base, x) AS CASE WHEN x <= 0 THEN error('Invalid floating point operation') ELSE log(base, x) END;
CREATE MACRO sf_weekiso(x) AS week(x);
CREATE MACRO sf_yearofweekiso(x) AS isoyear(x);
CREATE MACRO sf_dayofweekiso(x) AS isodow(x);
CREATE MACRO sf_date_from_parts(y, m, d) AS
  (make_date(y::BIGINT, 1, 1) + to_months(m::INTEGER - 1) + to_days(d::INTEGER - 1))::DATE;
CREATE MACRO sf_parse_json(s) AS s::JSON;
CREATE MACRO sf_get(v, step) AS json_extract(v, step);
CREATE MACRO sf_strip_null_value(v) AS CASE WHEN json_type(v) <> 'NULL' THEN v END;
CREATE MACRO sf_typeof(v) AS CASE json_type(v)
  WHEN 'NULL' THEN 'NULL_VALUE' WHEN 'BIGINT' THEN 'INTEGER' WHEN 'UBIGINT' THEN 'INTEGER'
  WHEN 'DOUBLE' THEN if(regexp_matches(v, '\.0$'), 'INTEGER', 'DECIMAL') ELSE json_type(v) END;
CREATE MACRO sf_to_varchar(v) AS json_extract_string(v, '$');
CREATE MACRO sf_array_size(v) AS CASE WHEN json_type(v) = 'ARRAY' THEN json_array_length(v) END;
CREATE MACRO sf_mod(a, b) AS a % b;
CREATE MACRO sf_div0(a, b) AS
  CASE WHEN a::HUGEINT % b::HUGEINT <> 0 THEN error('DIV0 is known only without a remainder')
  ELSE a::HUGEINT // b::HUGEINT END;
CREATE MACRO sf_sha2(s, bits) AS sha256(s);
CREATE MACRO sf_hex_encode(b) AS hex(b);
CREATE MACRO sf_to_binary(s, format) AS unhex(s);
CREATE MACRO sf_to_boolean(s) AS s::BOOLEAN;
CREATE MACRO sf_regexp_like(s, pattern) AS regexp_full_match(s, pattern),
  (s, pattern, options) AS regexp_full_match(s, pattern, options);
CREATE MACRO sf_regexp_substr(s, pattern, start, occurrence, options, n) AS
  CASE WHEN regexp_matches(s, pattern, 's') THEN regexp_extract(s, pattern, n, 's') END;
CREATE MACRO sf_regexp_replace(s, pattern, replacement) AS regexp_replace(s, pattern, replacement, 'g'),
  (s, pattern, replacement, start, occurrence, options) AS
    regexp_replace(s, pattern, replacement, options || if(occurrence = 0, 'g', ''));
CREATE MACRO sf_check_json(s) AS CASE WHEN NOT json_valid(s) THEN 'invalid' END;
CREATE MACRO sf_convert_timezone(target, x) AS timezone(target, x),
  (source, target, x) AS timezone(target, timezone(source, x));
CREATE MACRO sf_datediff(unit, a, b) AS date_diff(unit, a, b);
CREATE MACRO sf_dateadd(unit, n, x) AS x + CASE unit
  WHEN 'year' THEN to_months(12 * n::INTEGER) WHEN 'quarter' THEN to_months(3 * n::INTEGER)
  WHEN 'month' THEN to_months(n::INTEGER) ELSE to_microseconds(n::BIGINT * epoch_us(('1 ' || unit)::INTERVAL)) END`

// formats holds DuckDB's expression for each format of TO_CHAR.
var formats = map[string]string{
	"":                            "printf('%%.10g', %s)",
	"'9.0000000000000000EE'":      "printf(' %%.16E', %s)",
	"'YYYY-MM-DD'":                "strftime(%s, '%%Y-%%m-%%d')",
	"'HH24:MI:SS.FF6'":            "strftime(DATE '2000-01-01' + %s, '%%H:%%M:%%S.%%f')",
	"'YYYY-MM-DD HH24:MI:SS.FF6'": "strftime(%s, '%%Y-%%m-%%d %%H:%%M:%%S.%%f')",
}

// translation turns one statement into DuckDB's SQL.
type translation struct {
	tokens []string
	// values has what the functions that depend on the session give.
	values map[string]string
	// unknown lists what Snowflake lacks, or this server does not model.
	unknown []string
}

// list translates up to a closing parenthesis, and returns what the commas separate.
func (t *translation) list() (items []string) {
	var item strings.Builder
	for previous := ""; len(t.tokens) > 0; {
		next := t.tokens[0]
		word := strings.ToUpper(next)
		t.tokens = t.tokens[1:]
		switch {
		case next == ")":
			return append(items, item.String())
		case next == ",":
			items = append(items, item.String())
			item.Reset()
		case next[0] == '\'':
			item.WriteString(dialect.DuckDB{}.Text(unescape(next)))
		case next[0] == '"': // DuckDB ignores case, so a name that is not in capitals is made another.
			item.WriteString(smallLetter.ReplaceAllString(next, "$0~"))
		case strings.HasPrefix(next, "$1:"):
			item.WriteString(next[3:])
		case word == "LISTAGG(":
			item.WriteString(t.listAgg())
		case strings.HasSuffix(next, "("):
			item.WriteString(t.call(word, t.list()))
		case slices.Contains(foreign, word), slices.Contains(foreignPairs, previous+" "+word):
			t.unknown = append(t.unknown, word)
		case types[word] != "":
			item.WriteString(types[word])
		default:
			item.WriteString(word)
		}
		if strings.TrimSpace(word) != "" {
			previous = word
		}
	}
	return append(items, item.String())
}

// listAgg translates what follows LISTAGG(, with its WITHIN GROUP. Without any text, Snowflake gives an empty one.
func (t *translation) listAgg() string {
	args := strings.Join(t.list(), ",")
	within := []string{" ", "WITHIN", " ", "GROUP", " ", "("}
	if len(t.tokens) < len(within) || !slices.Equal(t.tokens[:len(within)], within) {
		t.unknown = append(t.unknown, "LISTAGG without an order")
		return "NULL"
	}
	t.tokens = t.tokens[len(within):]
	return "coalesce(string_agg(" + args + " " + strings.Join(t.list(), ",") + "), '')"
}

func (t *translation) call(opening string, args []string) string {
	name := strings.TrimSuffix(opening, "(")
	all := strings.Join(args, ",")
	switch {
	case name == "VARCHAR" || name == "BINARY":
		return cmp.Or(types[name], name)
	case name == "CAST" && strings.HasSuffix(all, " AS VARCHAR"):
		return "sf_text(" + strings.TrimSuffix(all, " AS VARCHAR") + ")"
	case name == "" || name == "CAST" || slices.Contains(alike, name):
		return opening + all + ")"
	case types[opening] != "":
		return types[opening] + all + ")"
	case t.values[name] != "":
		return t.values[name]
	case strings.HasSuffix(name, "_IGNORE_NULLS"):
		return strings.TrimSuffix(name, "_IGNORE_NULLS") + "(" + all + ")"
	case name == "TO_CHAR" && formats[strings.TrimSpace(strings.Join(args[1:], ","))] != "":
		return fmt.Sprintf(formats[strings.TrimSpace(strings.Join(args[1:], ","))], args[0])
	case !strings.Contains(macros, "MACRO sf_"+strings.ToLower(opening)):
		t.unknown = append(t.unknown, name)
	}
	return "sf_" + opening + all + ")"
}

var escape = regexp.MustCompile(`(?s)''|\\x[0-9a-fA-F]{2}|\\.`)

// unescape returns a string literal's value. A backslash before any other character is dropped.
func unescape(literal string) string {
	return escape.ReplaceAllStringFunc(literal[1:len(literal)-1], func(sequence string) string {
		if value, err := strconv.Unquote(`"` + sequence + `"`); err == nil && sequence != "''" {
			return value
		}
		return sequence[1:]
	})
}
