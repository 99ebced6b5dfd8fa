package rowfunc

import (
	"errors"
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// Spaces holds Unicode's space separators, which SQL's trim removes unless it is given other characters.
const Spaces = " \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"

const (
	// mayCombine matches a character that may form one letter with its neighbour. DuckDB reverses such letters whole.
	mayCombine     = "[^\t\n -\u02ff\u0370-\u0482\u048a-\u052f\u2010-\u2027\u20a0-\u20bf\u3041-\u3096\u4e00-\u9fff]"
	reverseFailure = "reverse: the text has a character that may combine with another, as an accent or an emoji does"
)

var textFunctions = []*Function{
	{
		Name: "substring", Aliases: []string{"substr"}, Result: datatype.Text,
		Params:   []Param{text("text"), integer("start"), integer("length").or("0")},
		duckDB:   duckDBSubstring,
		standard: substring,
	},
	{
		Name: "left", Params: []Param{text("text"), integer("count")}, Result: datatype.Text,
		duckDB:    sql("left({text}, {count})"),
		postgres:  sql("left({text}, " + int32Of("{count}") + ")"),
		snowflake: sql("LEFT({text}, " + keptCharacters + ")"),
	},
	{
		Name: "right", Params: []Param{text("text"), integer("count")}, Result: datatype.Text,
		duckDB:    sql("right({text}, {count})"),
		postgres:  sql("right({text}, " + int32Of("{count}") + ")"),
		snowflake: sql("RIGHT({text}, " + keptCharacters + ")"),
	},
	{
		Name: "ltrim", Params: []Param{text("text"), text("characters").or(Spaces)}, Result: datatype.Text,
		standard: sql("LTRIM({text}, {characters})"),
	},
	{
		Name: "rtrim", Params: []Param{text("text"), text("characters").or(Spaces)}, Result: datatype.Text,
		standard: sql("RTRIM({text}, {characters})"),
	},
	{
		Name: "lpad", Params: []Param{text("text"), integer("length"), text("fill").checked()}, Result: datatype.Text,
		standard: pad("LPAD"),
	},
	{
		Name: "rpad", Params: []Param{text("text"), integer("length"), text("fill").checked()}, Result: datatype.Text,
		standard: pad("RPAD"),
	},
	{
		Name: "repeat", Params: []Param{text("text"), integer("count")}, Result: datatype.Text,
		standard: sql("REPEAT({text}, " + int32Of(atLeast("{count}", "0")) + ")"),
	},
	{
		Name: "translate", Params: []Param{text("text"), text("from"), text("to")}, Result: datatype.Text,
		standard:  sql("translate({text}, {from}, {to})"),
		snowflake: snowflakeTranslate,
	},
	{
		Name: "reverse", Params: []Param{text("text")}, Result: datatype.Text, Partial: true,
		duckDB:    sql("reverse({text})"),
		postgres:  guarded("reverse({text})", "{text} ~ "+quote(mayCombine), reverseFailure),
		snowflake: guarded("REVERSE({text})", snowflakeFinds("{text}", mayCombine), reverseFailure),
	},
	{
		Name: "strpos", Aliases: []string{"instr", "position"}, Result: datatype.Bigint,
		Params:    []Param{text("text"), text("part")},
		standard:  sql("strpos({text}, {part})"),
		snowflake: sql("CHARINDEX({part}, {text})"),
	},
	{
		Name: "starts_with", Aliases: []string{"prefix", "^@"}, Result: datatype.Boolean,
		Params:    []Param{text("text"), text("part")},
		standard:  sql("starts_with({text}, {part})"),
		snowflake: sql("STARTSWITH({text}, {part})"),
	},
	{
		Name: "ends_with", Aliases: []string{"suffix"}, Result: datatype.Boolean,
		Params:    []Param{text("text"), text("part")},
		duckDB:    sql("ends_with({text}, {part})"),
		postgres:  sql("right({text}, length({part})) = {part}"),
		snowflake: sql("ENDSWITH({text}, {part})"),
	},
	{
		Name: "split_part", Params: []Param{text("text"), text("separator"), integer("index")}, Result: datatype.Text,
		duckDB:   sql("split_part({text}, {separator}, {index})"),
		standard: splitPart,
	},
	{
		Name: "md5", Params: []Param{text("text")}, Result: datatype.Text,
		standard: sql("MD5({text})"),
	},
	{
		Name: "sha1", Params: []Param{text("text")}, Result: datatype.Text,
		duckDB:    sql("sha1({text})"),
		snowflake: sql("SHA1({text})"),
		remedy:    "Use md5() or sha256()",
	},
	{
		Name: "sha256", Params: []Param{text("text")}, Result: datatype.Text,
		duckDB:    sql("sha256({text})"),
		postgres:  sql("encode(sha256(convert_to({text}, 'UTF8')), 'hex')"),
		snowflake: sql("SHA2({text}, 256)"),
	},
	{
		Name: "strlen", Params: []Param{text("text")}, Result: datatype.Bigint,
		// HCL has a function of this name for constants, which counts letters and not bytes.
		Internal: true,
		duckDB:   sql("strlen({text})"),
		standard: sql("OCTET_LENGTH({text})"),
	},
	{
		Name: "ascii", Params: []Param{text("text")}, Result: datatype.Bigint,
		standard:  sql("ascii({text})"),
		snowflake: sql("UNICODE({text})"),
	},
	{
		Name: "chr", Params: []Param{integer("code")}, Result: datatype.Text, Partial: true,
		standard: sql("CHR(" + int32Of("{code}") + ")"),
	},
	{
		Name: "levenshtein", Aliases: []string{"editdist3"}, Result: datatype.Bigint,
		Params: []Param{text("a"), text("b")},
		duckDB: sql("levenshtein({a}, {b})"),
		remedy: `Call the warehouse's own function through sql() in a "select" table`,
	},
	{
		// PostgreSQL's own upper gives several letters for some, such as ﬁ.
		Name: "upper_by_letter", Params: []Param{text("text")}, Result: datatype.Text, Internal: true,
		postgres: sql("cf_upper({text})"),
	},
	{
		Name: "like_unescaped", Params: []Param{text("text"), text("pattern")}, Result: datatype.Boolean,
		Internal:  true,
		duckDB:    sql("{text} LIKE {pattern}"),
		postgres:  sql("{text} LIKE {pattern} ESCAPE ''"),
		snowflake: sql("{text} LIKE REPLACE({pattern}, '!', '!!') ESCAPE '!'"),
	},
	{
		Name: "like_escape", Params: []Param{text("text"), text("pattern"), text("escape")}, Result: datatype.Boolean,
		Internal: true, Partial: true,
		duckDB:   sql("{text} LIKE {pattern} ESCAPE {escape}"),
		postgres: sql("{text} LIKE {pattern} ESCAPE {escape}"),
		remedy:   "With ESCAPE, write the pattern as a constant",
	},
}

// keptCharacters is the count of left and right. A negative one tells how many characters to drop.
var keptCharacters = "CASE WHEN {count} < 0 THEN " + atLeast("LENGTH({text}) + {count}", "0") + " ELSE {count} END"

func duckDBSubstring(c Call) (Spelling, error) {
	if c.Arguments == 2 {
		return Spelling{SQL: "substring({text}, {start})"}, nil
	}
	return Spelling{SQL: "substring({text}, {start}, {length})"}, nil
}

// substring counts from 1, and from the end for a negative start. A negative length takes the characters before the
// start. Places outside the text count towards the length.
func substring(c Call) (Spelling, error) {
	from := func(text, first string) string { return "SUBSTRING(" + text + ", " + int32Of(first) + ")" }
	upTo := func(text, last string) string { return "LEFT(" + text + ", " + int32Of(last) + ")" }
	const start = "CASE WHEN {start} < 0 THEN LENGTH({text}) + {start} + 1 ELSE {start} END"
	switch isPlain := c.isAtLeast("start", 1) && c.isAtLeast("length", 0); {
	case isPlain && c.Arguments == 2:
		return Spelling{SQL: from("{text}", "{start}")}, nil
	case isPlain:
		return Spelling{SQL: upTo(from("{text}", "{start}"), "{length}")}, nil
	case c.Arguments == 2:
		return Spelling{SQL: from("{text}", atLeast(start, "1"))}, nil
	}
	first := start + " + CASE WHEN {length} > 0 THEN 0 ELSE {length} END"
	last := start + " - 1 + " + atLeast("{length}", "0")
	return Spelling{SQL: from(upTo("{text}", atLeast(last, "0")), atLeast(first, "1"))}, nil
}

func pad(function string) writer {
	return func(c Call) (Spelling, error) {
		spelling := Spelling{SQL: function + "({text}, " + int32Of(atLeast("{length}", "0")) + ", {fill})"}
		fill, isConstant := c.constant("fill")
		if !isConstant {
			spelling.FailsIf = "{fill} = '' AND LENGTH({text}) < {length}"
			spelling.Failure = c.Function.Name + ": the text to fill with is empty"
		} else if fill == "" {
			return Spelling{}, errors.New("the text to fill with is empty. Give at least one character")
		}
		return spelling, nil
	}
}

// snowflakeTranslate passes each character once, and no replacement that is left over, at which Snowflake would fail.
func snowflakeTranslate(c Call) (Spelling, error) {
	from, err := c.required("from")
	if err != nil {
		return Spelling{}, err
	}
	to, err := c.required("to")
	if err != nil {
		return Spelling{}, err
	}
	replacements := []rune(to)
	var sources, targets []rune
	for i, source := range []rune(from) {
		if slices.Contains(sources, source) {
			continue
		}
		sources = append(sources, source)
		if i < len(replacements) {
			targets = append(targets, replacements[i])
		}
	}
	return Spelling{SQL: "TRANSLATE({text}, " + quote(string(sources)) + ", " + quote(string(targets)) + ")"}, nil
}

// splitPart gives an empty text for the index 0. An empty separator splits between all characters.
func splitPart(c Call) (Spelling, error) {
	part := "SPLIT_PART({text}, {separator}, " + int32Of("NULLIF({index}, 0)") + ")"
	if separator, _ := c.constant("separator"); separator != "" && c.isAtLeast("index", 1) {
		return Spelling{SQL: part}, nil
	}
	count := int32Of("ABS({index})")
	return Spelling{SQL: "CASE WHEN {index} = 0 THEN LEFT({text} || {separator}, 0)" +
		" WHEN {separator} <> '' THEN " + part +
		" WHEN {separator} IS NULL THEN NULL" +
		" WHEN ABS({index}) > LENGTH({text}) THEN ''" +
		" WHEN {index} > 0 THEN RIGHT(LEFT({text}, " + count + "), 1)" +
		" ELSE LEFT(RIGHT({text}, " + count + "), 1) END"}, nil
}
