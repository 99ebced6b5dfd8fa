package rowfunc

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

const onlyScalars = "Read a string, a boolean or an integer with json_extract_string(), or with ->> in SQL"

var (
	document = Param{Name: "json", Kind: datatype.JSON}

	// These are partial since a text stands for the document without a check, and since the servers refuse some.
	jsonFunctions = []*Function{
		{
			Name: "json_extract", Aliases: []string{"json_extract_path"}, Result: datatype.JSON,
			Params: []Param{document, text("path")}, Nullable: true, Partial: true,
			duckDB:   duckDBJSON("json_extract"),
			postgres: postgresJSON("cf_json_text"),
			remedy:   onlyScalars,
		},
		{
			Name: "json_extract_string", Aliases: []string{"json_extract_path_text", "->>"}, Result: datatype.Text,
			Params: []Param{document, text("path")}, Nullable: true, Partial: true,
			duckDB:    duckDBJSON("json_extract_string"),
			postgres:  postgresJSON("cf_json_string"),
			snowflake: snowflakeJSONString,
		},
		{
			Name: "json_array_length", Result: datatype.Bigint,
			Params: []Param{document, text("path").or("$")}, Nullable: true, Partial: true,
			duckDB:    duckDBJSON("json_array_length"),
			postgres:  postgresJSON("cf_json_length"),
			snowflake: snowflakeJSONLength,
		},
		{
			Name: "json_type", Result: datatype.Text,
			Params: []Param{document, text("path").or("$")}, Nullable: true, Partial: true,
			duckDB:   duckDBJSON("json_type"),
			postgres: postgresJSON("cf_json_type"),
			remedy:   onlyScalars,
		},
		{
			Name: "json_valid", Params: []Param{document}, Result: datatype.Boolean, Partial: true,
			duckDB:   sql("json_valid({json})"),
			postgres: sql("cf_json_valid({json})"),
			remedy:   `Give the column the type json with "types" in its staging block, which checks each value`,
		},
	}
)

// Step leads to a member of an object or to an element of an array.
type Step struct {
	// Key is empty for an element.
	Key string
	// Index counts from 0, and from the end if it is negative.
	Index int
}

// Path leads from a JSON document to one value in it.
type Path []Step

var pathStep = regexp.MustCompile(`^(?:\.([^."\[*\\][^.\[\\]*)|\."([^"\\]+)"|\[(\d{1,9})\]|\[#?(-[1-9]\d{0,8})\])`)

// ParsePath reads a path such as $.items[0].name, or the key of a member.
func ParsePath(written string) (Path, error) {
	invalid := fmt.Errorf("%q is not a path to one value. Write it like $.items[0].name, without wildcards", written)
	rest, isPath := strings.CutPrefix(written, "$")
	if !isPath {
		if written == "" || written == "*" || written[0] == '/' || strings.ContainsAny(written, `"\`) {
			return nil, invalid
		}
		return Path{{Key: written}}, nil
	}
	var path Path
	for rest != "" {
		match := pathStep.FindStringSubmatch(rest)
		if match == nil || match[2] == "*" || strings.Contains(match[1], `"`) {
			return nil, invalid
		}
		index, _ := strconv.Atoi(cmp.Or(match[3], match[4], "0")) // The pattern admits only short numbers.
		path = append(path, Step{Key: match[1] + match[2], Index: index})
		rest = rest[len(match[0]):]
	}
	return path, nil
}

// String writes the path as ParsePath and DuckDB read it.
func (p Path) String() string {
	written := "$"
	for _, step := range p {
		switch {
		case step.Key != "":
			written += `."` + step.Key + `"`
		case step.Index < 0:
			written += fmt.Sprintf("[#%d]", step.Index)
		default:
			written += fmt.Sprintf("[%d]", step.Index)
		}
	}
	return written
}

func readPath(c Call) (Path, error) {
	written, err := c.required("path")
	if err != nil {
		return nil, err
	}
	return ParsePath(written)
}

func duckDBJSON(function string) writer {
	return func(c Call) (Spelling, error) {
		path, err := readPath(c)
		return Spelling{SQL: function + "({json}, " + quote(path.String()) + ")"}, err
	}
}

// postgresJSON passes the value at the path to a routine.
func postgresJSON(routine string) writer {
	return func(c Call) (Spelling, error) {
		path, err := readPath(c)
		value := "CAST({json} AS JSON)"
		for _, step := range path {
			if step.Key != "" {
				value = "cf_json_member(" + value + ", " + quote(step.Key) + ")"
			} else {
				value = fmt.Sprintf("(%s -> (%d))", value, step.Index)
			}
		}
		return Spelling{SQL: routine + "(" + value + ")"}, err
	}
}

// snowflakeValue returns the VARIANT at the path.
func snowflakeValue(c Call) (string, error) {
	path, err := readPath(c)
	value := "PARSE_JSON({json})"
	for _, step := range path {
		switch {
		case step.Key != "":
			value = "GET(" + value + ", " + quote(step.Key) + ")"
		case step.Index < 0:
			return "", errors.New("it cannot count elements from the end. Give an index from 0")
		default:
			value = fmt.Sprintf("GET(%s, %d)", value, step.Index)
		}
	}
	return value, err
}

// snowflakeJSONString fails for the values whose text a VARIANT does not keep. It takes 1.0 as an integer, so an
// integer is certain only in a document without such a number.
func snowflakeJSONString(c Call) (Spelling, error) {
	value, err := snowflakeValue(c)
	hasWholeFraction := snowflakeFinds("{json}", `[0-9]\.0*[] ,}`+"\t\r\n]|[0-9]\\.0*$")
	return Spelling{
		SQL: "TO_VARCHAR(STRIP_NULL_VALUE(" + value + "))",
		FailsIf: "CASE TYPEOF(" + value + ") WHEN 'INTEGER' THEN " + hasWholeFraction +
			" ELSE TYPEOF(" + value + ") IN ('DECIMAL', 'DOUBLE', 'ARRAY', 'OBJECT') END",
		Failure: "json_extract_string: Snowflake does not keep the text of a fraction, an array or an object",
	}, err
}

// snowflakeJSONLength gives 0 for a value that is no array.
func snowflakeJSONLength(c Call) (Spelling, error) {
	value, err := snowflakeValue(c)
	return Spelling{SQL: "CASE WHEN " + value + " IS NOT NULL THEN COALESCE(ARRAY_SIZE(" + value + "), 0) END"}, err
}
