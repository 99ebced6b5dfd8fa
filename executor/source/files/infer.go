package files

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/internal/notation"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// textForm is a way to write a kind of value that loses nothing when read as that kind.
type textForm struct {
	kind    datatype.Kind
	pattern string
	// mustParse means that the pattern alone is not proof: 2024-02-30 is no date.
	mustParse bool
}

// textForms are tried in order. A leading zero or plus sign marks a code, not a number; so does 12E3.
var textForms = []textForm{
	{datatype.Bigint, `0|-?[1-9]\d*`, true},
	{datatype.Decimal, `-?[1-9]\d*|-?(0|[1-9]\d*)?\.\d+`, false},
	{datatype.Double, `-?\d(\.\d+[eE][+-]?|[eE][+-])([12]?\d?\d|0\d\d)`, false},
	{datatype.Date, dialect.DatePattern, true},
	{datatype.Timestamp, dialect.DatePattern + `[ T]` + dialect.ClockPattern, true},
	{datatype.TimestampTZ, dialect.DatePattern + `[ T]` + dialect.ClockPattern + dialect.ZonePattern, true},
	{datatype.Time, `([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6}0*)?`, true},
	{datatype.Boolean, `(?i)true|false`, false},
	{datatype.UUID, dialect.UUIDPattern, false},
}

// Each text form has the bit of its index. These are the bits of the first three.
const (
	bigintBit = 1 << iota
	decimalBit
	doubleBit
)

// These bits follow those of the text forms.
var (
	textBit  = 1 << len(textForms)
	blankBit = textBit << 1
)

// kindBit is SQL for the bit of a value's text form, or 0 for NULL.
func kindBit(value string) string {
	cases := when(value+" IS NULL", "0") + when(value+" = ''", strconv.Itoa(blankBit))
	for i, form := range textForms {
		test := fullMatch(value, form.pattern)
		if form.mustParse {
			test += " AND TRY_" + duck.FromText(value, datatype.Of(form.kind)) + " IS NOT NULL"
		}
		cases += when(test, strconv.Itoa(1<<i))
		if form.kind == datatype.Decimal { // After the common numbers, one match rules out most text.
			cases += when("NOT regexp_matches("+value+", '^[-0-9a-fA-FtT]')", strconv.Itoa(textBit))
		}
	}
	return fmt.Sprintf("CASE%s ELSE %d END", cases, textBit)
}

// kindsOf returns the sorted kinds of a set of bits.
func kindsOf(bits int) []datatype.Kind {
	var kinds []datatype.Kind
	for i, form := range textForms {
		if bits&(1<<i) != 0 {
			kinds = append(kinds, form.kind)
		}
	}
	if bits&textBit != 0 {
		kinds = append(kinds, datatype.Text)
	}
	slices.Sort(kinds)
	return kinds
}

// tally sums up a group of text values.
type tally struct {
	datatype.Profile
	firstRow int64
	// Among the values that have none of the text forms, regional means that some may be in a notation, and prose
	// that some cannot be.
	regional, prose bool
	// Among the plain decimals, thousands means that some are like 1.234, and points that some are not.
	thousands, points bool
	hasNullWord       bool
}

// tallyValues sums up the file's values v in a relation, which have a _row, by their group g.
func (f *file) tallyValues(
	ctx context.Context, conn state.Conn, relation string, use func(group string, found tally),
) error {
	const exactBits = bigintBit | decimalBit
	longest := func(bits int, text string) string {
		return fmt.Sprintf("COALESCE(max(CASE WHEN k & %d <> 0 THEN strlen(%s) END), 0)", bits, text)
	}
	some := func(condition string) string { return "COALESCE(bool_or(" + condition + "), false)" }

	var q aggregateQuery
	var group string
	var bits, digits int
	t := tally{Profile: datatype.Profile{Inferred: true}}
	q.add(&group, "g")
	q.add(&t.firstRow, "min(_row)")
	q.add(&bits, "bit_or(k)")
	q.add(&t.Nullable, some("v IS NULL"))
	q.add(&t.Blank, some("v = ''"))
	q.add(&t.Whole, longest(exactBits, "split_part(ltrim(v, '-0'), '.', 1)"))
	q.add(&t.Scale, longest(exactBits, "split_part(v, '.', 2)"))
	q.add(&digits, longest(exactBits|doubleBit, "trim(replace(split_part(lower(v), 'e', 1), '.', ''), '-0')"))
	q.add(&t.regional, some("regional"))
	q.add(&t.prose, some("NOT regional"))
	q.add(&t.thousands, some("thousands"))
	q.add(&t.points, some("NOT thousands AND contains(v, '.')"))
	q.add(&t.hasNullWord, some("v IN ('"+strings.Join(nullWords, "', '")+"')"))

	withBits := fmt.Sprintf("(SELECT *, %s AS k FROM %s WHERE g IS NOT NULL)", kindBit("v"), relation)
	regional := onlyIf(fmt.Sprint("k = ", textBit), "regexp_matches(v, "+duck.Text(notation.Candidate)+")")
	thousands := onlyIf(fmt.Sprint("k = ", decimalBit), "regexp_matches(v, "+duck.Text(notation.Thousands)+")")
	values := fmt.Sprintf("(SELECT *, %s AS regional, %s AS thousands FROM %s)", regional, thousands, withBits)
	return f.aggregateEach(ctx, conn, q, values, func() {
		t.Kinds = kindsOf(bits)
		t.Long = datatype.IsLong(t.Whole, digits)
		use(group, t)
	})
}

// infer describes the raw columns. It stacks them into one, since planning a query with all text forms for each would
// take far longer than reading most files.
func (f *file) infer(ctx context.Context, conn state.Conn, t *table) error {
	isTyped := func(c *column) bool { return c == nil || !c.raw }
	columns := slices.DeleteFunc(append(slices.Clone(f.layout.data), f.layout.clock), isTyped)
	if len(columns) == 0 {
		return nil
	}
	var values []string
	for i, c := range columns {
		c.logged.Profile.Inferred = true
		values = append(values, fmt.Sprintf("{g: %s, v: %s}", onlyIf(counted(t.Block, c), strconv.Itoa(i)), c.value))
	}
	stacked := fmt.Sprintf("(SELECT unnest([%s], recursive := true), _file, 0 AS _row FROM %s)",
		strings.Join(values, ", "), f.operations(plainRows))
	err := f.tallyValues(ctx, conn, stacked, func(group string, found tally) {
		i, _ := strconv.Atoi(group) // The query has written it.
		columns[i].found = found
		columns[i].logged.Profile = found.Profile
		columns[i].logged.Points = found.points
	})
	if err != nil {
		return err
	}
	// Beside 0.5, a value like 1.234 is plain too, unless something else in the file or the block is regional.
	isRegional := t.Block.Format.DecimalSeparator == notation.Comma ||
		slices.ContainsFunc(columns, func(c *column) bool { return f.mayHaveNotations(t, c, false) })
	for _, c := range columns {
		if !f.mayHaveNotations(t, c, isRegional) {
			continue
		}
		if err := f.recordNotations(ctx, conn, t.Block, c); err != nil {
			return err
		}
	}
	return nil
}

// mayHaveNotations reports whether a raw column is worth the slow search for regional numbers and dates.
func (f *file) mayHaveNotations(t *table, c *column, isRegional bool) bool {
	logged, _ := t.Log.Column(c.name)
	isTyped := func(kind datatype.Kind) bool { return datatype.Of(kind).Numeric() || datatype.Of(kind).Dated() }
	mayBeRead := !c.found.prose || c.isClock || isTyped(t.Block.Types[c.name].Kind) ||
		slices.ContainsFunc(logged.NormalizedKinds(), isTyped)
	hasThousands := c.found.thousands && (isRegional || !c.found.points)
	return c.hasNamedDates(t.Block) || f.isDelimited() && mayBeRead && (c.found.regional || hasThousands)
}

// profileTyped adds to a query what the profile of a typed column needs. Call complete once the query has run.
func (c *column) profileTyped(q *aggregateQuery, counted string) (complete func()) {
	var hasValue bool
	var whole int
	p := &c.logged.Profile
	q.addAny(&p.Nullable, counted+" AND "+c.value+" IS NULL")
	q.addAny(&hasValue, counted+" AND "+c.value+" IS NOT NULL")
	switch c.stored.Kind {
	case datatype.Text:
		q.addAny(&p.Blank, counted+" AND "+c.value+" = ''")
	case datatype.Bigint:
		width := func(extreme string) string { return "strlen(CAST(" + extreme + "(" + c.value + ") AS VARCHAR))" }
		q.add(&whole, "COALESCE(greatest("+width("max")+", "+width("min")+"), 0)")
	}
	return func() {
		if hasValue {
			*p = p.Merge(datatype.ProfileOf(cmp.Or(c.declared, c.stored)))
		}
		if c.stored.Kind == datatype.Bigint { // Writers turn integers into doubles to hold a NULL.
			p.Long = datatype.IsLong(whole, 0)
		}
	}
}
