package scalar

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
)

// kinds holds the kind of each of DuckDB's names for a type that Chronoform has.
var kinds = func() map[string]datatype.Kind {
	byName := map[string]datatype.Kind{}
	for kind, names := range map[datatype.Kind]string{
		datatype.Boolean: "boolean,bool,logical",
		datatype.Bigint: "bigint,integer,int,smallint,tinyint,hugeint,int1,int2,int4,int8,int16,int32,int64,int128," +
			"long,short,signed,ubigint,uinteger,usmallint,utinyint,uhugeint,uint8,uint16,uint32,uint64,uint128",
		datatype.Decimal:     "decimal,numeric,dec",
		datatype.Double:      "double,float,real,float4,float8",
		datatype.Text:        "varchar,text,string,char,bpchar,nvarchar",
		datatype.Binary:      "blob,bytea,binary,varbinary",
		datatype.Date:        "date",
		datatype.Time:        "time",
		datatype.Timestamp:   "timestamp,datetime,timestamp_us",
		datatype.TimestampTZ: "timestamptz,timestamp with time zone",
		datatype.UUID:        "uuid,guid",
		datatype.JSON:        "json",
	} {
		for name := range strings.SplitSeq(names, ",") {
			byName[name] = kind
		}
	}
	return byName
}()

func (s site) typeOf(e *sqlast.Expr) datatype.Type {
	name := e.Function()
	kind, isKnown := kinds[name]
	if !isKnown {
		known := slices.Collect(maps.Keys(kinds))
		s.fail("Unknown type", "Chronoform has no type %q.%s", name, diag.Suggest(name, known))
	}
	var sizes []string
	for _, size := range e.Children {
		if size.Literal == nil {
			s.fail("Invalid type", "The size of a %s must be a number. Write it like DECIMAL(12, 2).", name)
		}
		sizes = append(sizes, size.Literal.Text)
	}
	if kind != datatype.Decimal {
		if len(sizes) > 0 && kind != datatype.Text && kind != datatype.Double && sizes[0] != "6" {
			s.fail("Invalid type", "A %s has no size here. Leave it out, and cut a time with date_trunc().", name)
		}
		return datatype.Of(kind)
	}
	switch len(sizes) {
	case 0:
		sizes = []string{"18", "3"}
	case 1:
		sizes = append(sizes, "0")
	}
	t, err := datatype.Parse("decimal(" + strings.Join(sizes, ",") + ")")
	if err != nil {
		s.fail("Invalid type", "%s", diag.Sentence(err))
	}
	return t
}

func (s site) cast(e *sqlast.Expr) Value {
	v := s.bind(e.Child)
	switch {
	case e.To.Function() == "interval":
		return s.duration(v).value()
	case e.IsTry:
		return computed(s.tryConvert(v, s.typeOf(e.To)))
	}
	return computed(s.convert(v, s.typeOf(e.To)))
}

// convert is CAST.
func (s site) convert(v Value, to datatype.Type) *expr.Node {
	if v.shape == interval && to == text {
		return s.duration(v).text()
	}
	n := v.Node(s.at)
	switch from := n.Type; {
	case from == to:
		return n
	case from == untyped || holdsAll(from, to):
		return n.As(to)
	case from == text:
		return s.read(expr.OpConvert, n, to)
	case to == text:
		return s.write(n)
	case from == double && to.Exact():
		return expr.Apply(expr.OpConvert, to, n)
	case from.Numeric() && to == boolean:
		return expr.Compare(expr.OpNotEqual, n, zero(from))
	case from == boolean && to.Numeric():
		return s.convert(computed(expr.Apply(expr.OpCast, bigint, n)), to)
	case from.Exact() && to.Exact(), from.Dated() && to.Dated(), from == timestamp && to.Kind == datatype.Time:
		return expr.Apply(expr.OpCast, to, n)
	case from.Kind == datatype.JSON:
		s.fail("Invalid cast", "JSON has no conversion to %s here. Take its text with ->>, and cast that.", to)
	}
	s.fail("Invalid cast", "A %s has no conversion to %s. Use a function or CASE, or go through VARCHAR.", n.Type, to)
	return nil
}

// holdsAll reports whether a conversion has a result for every value, and loses nothing but a double's last digits.
func holdsAll(from, to datatype.Type) bool {
	switch {
	case from.Exact() && to.Kind == datatype.Decimal:
		return to.Scale >= from.Scale && to.WholeDigits() >= from.WholeDigits()
	case from.Exact():
		return to == double
	}
	return from == date && to.Dated() || from == timestamp && to == timestampTZ
}

func zero(t datatype.Type) *expr.Node { return expr.Literal(t, "0") }

// read converts a text by OpConvert or OpTryConvert.
func (s site) read(op expr.Op, n *expr.Node, to datatype.Type) *expr.Node {
	if isKnown(n) {
		if value := readLiteral(n.Text, to); value != nil {
			return value
		}
		if op == expr.OpConvert && isSurelyInvalid(n.Text, to) {
			s.fail("Invalid "+string(to.Kind), "'%s' is not a %s. Write it like '%s'.", n.Text, to, examples[to.Kind])
		}
	}
	if to.Kind == datatype.Binary && !s.isDuckDB() || to.Kind == datatype.JSON && s.Warehouse == hclspec.Snowflake {
		s.refuse("A cast of text to "+to.String(), `it reads other texts than DuckDB. Give the column that type with `+
			`"types" in its staging block, or leave it a text`)
	}
	if op == expr.OpConvert {
		return expr.Apply(op, to, n)
	}
	if s.isDuckDB() { // There it is never in doubt, and so cannot fail.
		op = expr.OpConvertOrNull
	}
	return expr.Apply(op, to, n).OrNull()
}

var examples = map[datatype.Kind]string{
	datatype.Boolean:     "true",
	datatype.Bigint:      "12",
	datatype.Decimal:     "0.5",
	datatype.Double:      "0.5",
	datatype.Date:        "2024-01-31",
	datatype.Time:        "10:30:00",
	datatype.Timestamp:   "2024-01-31 10:30:00",
	datatype.TimestampTZ: "2024-01-31 10:30:00+01",
	datatype.UUID:        "00000000-0000-0000-0000-000000000000",
}

// isSurelyInvalid tells of a text that readLiteral has refused whether DuckDB does so too. It errs towards false.
func isSurelyInvalid(written string, to datatype.Type) bool {
	lower := strings.ToLower(written)
	isNamedValue := strings.Contains(lower, "inf") || strings.Contains(lower, "nan") || strings.Contains(lower, "epoch")
	switch {
	case examples[to.Kind] == "":
		return false
	case to == boolean, to.Exact() && plainNumber.MatchString(written):
		return true
	case to.Dated() && plainMoment.MatchString(written):
		return !strings.HasPrefix(written, "0000") && !strings.Contains(written, "24:00")
	}
	return !isNamedValue && !strings.ContainsAny(written, "0123456789") && len(written) < len(examples[datatype.UUID])-4
}

// write converts a value to text.
func (s site) write(n *expr.Node) *expr.Node {
	switch t := n.Type; {
	case t.Kind == datatype.Binary && s.isDuckDB():
		return expr.Apply(expr.OpConvert, text, n)
	case t.Kind == datatype.Binary:
		s.refuse("A cast of binary to text", `it has another text form than DuckDB. Cast it in a "select" table`)
	case t == double && s.Warehouse == hclspec.Snowflake:
		s.refuse("A cast of a double to text", "it writes other digits than DuckDB. Cast it to a DECIMAL first")
	case t.Dated():
		return s.withCommonYear(n).As(text)
	case t.Kind == datatype.Decimal && t.WholeDigits() == 0: // DuckDB writes .5.
		return expr.Apply(expr.OpReplace, text, n.As(text), expr.Text("0."), expr.Text("."))
	}
	return n.As(text)
}

// tryConvert is TRY_CAST.
func (s site) tryConvert(v Value, to datatype.Type) *expr.Node {
	switch from := v.typ(); {
	case from == text && to != text:
		return s.read(expr.OpTryConvert, v.node, to)
	case from.Numeric() && to.Exact() && from != to && !holdsAll(from, to):
		return s.convert(computed(expr.OnlyIf(fits(v.node, to), v.node)), to)
	}
	return s.convert(v, to)
}

// fits is true where a number is within the range of an exact type once it is rounded.
func fits(n *expr.Node, to datatype.Type) *expr.Node {
	within := func(n, least, greatest *expr.Node) *expr.Node {
		return expr.And(expr.Compare(expr.OpGreaterEqual, n, least), expr.Compare(expr.OpLessEqual, n, greatest))
	}
	from := n.Type
	switch {
	case from == double && to == bigint:
		return within(n, doubleLiteral(math.MinInt64), doubleLiteral(math.Nextafter(math.MaxInt64, 0)))
	case from == double:
		shifted := expr.Apply(expr.OpMultiply, double, n, doubleLiteral(math.Pow10(to.Scale)))
		limit := math.Nextafter(math.Pow10(to.Precision)-0.5, 0)
		return within(shifted, doubleLiteral(-limit), doubleLiteral(limit))
	case to.WholeDigits() > from.WholeDigits():
		return expr.Bool(true)
	}
	fraction := "." + strings.Repeat("9", to.Scale) + "4" + strings.Repeat("9", from.Scale)
	fraction = strings.TrimSuffix(fraction[:from.Scale+1], ".")
	greatest := "0" + strings.Repeat("9", to.WholeDigits())
	least := "-" + greatest
	if to == bigint || from == bigint && to.WholeDigits() == from.WholeDigits() {
		greatest = strconv.FormatInt(math.MaxInt64, 10)
		least = strconv.FormatInt(math.MinInt64, 10)
	}
	return within(n, readLiteral(least+fraction, from), readLiteral(greatest+fraction, from))
}
