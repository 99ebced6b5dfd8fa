package scalar

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
)

func (s site) literal(l *sqlast.Literal) *expr.Node {
	switch l.Kind {
	case "NULL_LITERAL":
		return expr.Null(untyped)
	case "STRING":
		return expr.Text(l.Text)
	case "BOOLEAN":
		return expr.Bool(strings.EqualFold(l.Text, "true"))
	case "INTEGER", "NUMERIC":
		return s.number(strings.ReplaceAll(l.Text, "_", ""))
	}
	s.fail("Not supported", "A %s literal is not built. Write a number or a string.", l.Kind)
	return nil
}

// number types a literal by how it is written: each digit of a decimal counts, and an exponent makes a double.
func (s site) number(written string) *expr.Node {
	if whole, err := strconv.ParseInt(written, 10, 64); err == nil {
		return expr.Int(whole)
	}
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(written, "-"), ".")
	if plainNumber.MatchString(written) && len(whole)+len(fraction) <= datatype.MaxPrecision {
		t := datatype.DecimalOf(len(whole), len(fraction))
		if !hasPoint {
			t = datatype.DecimalOf(datatype.MaxPrecision, 0)
		}
		value, _ := new(big.Rat).SetString(written) // It matches the pattern.
		return exactLiteral(value, t)
	}
	value, err := strconv.ParseFloat(written, 64)
	if err != nil || !hasPoint && plainNumber.MatchString(written) {
		s.fail("Number too long", "%s fits neither %d digits nor a double. Write a smaller number, or one with an "+
			"exponent.", written, datatype.MaxPrecision)
	}
	return doubleLiteral(value)
}

var plainNumber = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)$`)

func doubleLiteral(value float64) *expr.Node {
	return expr.Literal(double, strconv.FormatFloat(value, 'g', -1, 64))
}

// exactLiteral rounds a number to a type, with halves away from zero. It returns nil if the number does not fit.
func exactLiteral(value *big.Rat, t datatype.Type) *expr.Node {
	written := value.FloatString(t.Scale)
	if strings.Trim(written, "-0.") == "" {
		written = strings.TrimPrefix(written, "-")
	}
	whole, _, _ := strings.Cut(strings.TrimLeft(written, "-0"), ".")
	if _, err := strconv.ParseInt(written, 10, 64); len(whole) > t.WholeDigits() || t == bigint && err != nil {
		return nil
	}
	return expr.Literal(t, written)
}

// datedLiteral returns nil for a year that not all warehouses have.
func datedLiteral(at time.Time, t datatype.Type) *expr.Node {
	switch {
	case at.Year() < 1 || at.Year() > 9999:
		return nil
	case t == date:
		return expr.Literal(t, at.Format(time.DateOnly))
	case t == timestampTZ:
		return expr.Literal(t, datatype.FormatTime(at)+"+00")
	}
	return expr.Literal(t, datatype.FormatTime(at))
}

var (
	plainMoment = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)` +
		`(?:([ T]\d\d:\d\d)(?:(:\d\d(?:\.\d{1,6})?)(Z|[+-]\d\d(?::?\d\d)?)?)?)?$`)
	plainDouble = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	plainTime   = regexp.MustCompile(`^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{0,5}[1-9])?$`)
	plainUUID   = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
	booleans    = map[string]bool{
		"true": true, "t": true, "yes": true, "y": true, "1": true,
		"false": false, "f": false, "no": false, "n": false, "0": false,
	}
)

// readLiteral converts a text that has a usual form. It returns nil for another, which the warehouse must judge.
func readLiteral(written string, to datatype.Type) *expr.Node {
	switch {
	case to.Exact() && plainNumber.MatchString(written):
		value, _ := new(big.Rat).SetString(written) // It matches the pattern.
		return exactLiteral(value, to)
	case to == double && plainDouble.MatchString(written):
		if value, err := strconv.ParseFloat(written, 64); err == nil {
			return doubleLiteral(value)
		}
	case to == boolean:
		if value, isBoolean := booleans[strings.ToLower(written)]; isBoolean {
			return expr.Bool(value)
		}
	case to.Dated():
		return readMoment(written, to)
	case to.Kind == datatype.Time && plainTime.MatchString(written):
		return expr.Literal(to, written)
	case to.Kind == datatype.UUID && plainUUID.MatchString(written):
		return expr.Literal(to, strings.ToLower(written))
	}
	return nil
}

func readMoment(written string, to datatype.Type) *expr.Node {
	match := plainMoment.FindStringSubmatch(written)
	if match == nil {
		return nil
	}
	twoDigits := func(number string) string { return strings.Repeat("0", 2-len(number)) + number }
	iso := match[1] + "-" + twoDigits(match[2]) + "-" + twoDigits(match[3]) + match[4] + match[5]
	if to == timestampTZ { // For the other types DuckDB ignores an offset.
		iso += match[6]
	}
	at, err := datatype.ParseTime(iso)
	if err != nil {
		return nil
	}
	return datedLiteral(at, to)
}

// Constant returns the literal that a value comes to, where that is known without a warehouse: for literals, for casts
// of those, and for sums, differences and products of exact numbers, or of a date or a timestamp and an interval.
func (v Value) Constant() (*expr.Node, bool) {
	if v.shape != ordinary {
		return nil, false
	}
	n := evaluate(v.node)
	return n, n != nil
}

// folded returns the literal that a node comes to, or else the node.
func folded(n *expr.Node) *expr.Node {
	if constant := evaluate(n); constant != nil {
		return constant
	}
	return n
}

// integerOf returns the value of a bigint that is constant and not NULL.
func integerOf(n *expr.Node) (int64, bool) {
	n = folded(n)
	value, err := strconv.ParseInt(n.Text, 10, 64)
	return value, isKnown(n) && n.Type == bigint && err == nil
}

// evaluate returns a literal, or nil where the value is not known. That includes a value whose computation fails.
func evaluate(n *expr.Node) *expr.Node {
	switch n.Op {
	case expr.OpLiteral:
		return n
	case expr.OpWiden, expr.OpCast, expr.OpConvert, expr.OpNegate, expr.OpAdd, expr.OpSubtract, expr.OpMultiply,
		expr.OpDateAdd, expr.OpConcat, opTruncDouble:
		args := make([]*expr.Node, len(n.Args))
		hasNull := false
		for i, arg := range n.Args {
			args[i] = evaluate(arg)
			if args[i] == nil {
				return nil
			}
			hasNull = hasNull || args[i].Nullable
		}
		if hasNull {
			return expr.Null(n.Type)
		}
		return evaluateOn(n, args)
	}
	return nil
}

func evaluateOn(n *expr.Node, args []*expr.Node) *expr.Node {
	switch n.Op {
	case expr.OpWiden, expr.OpCast, expr.OpConvert:
		return convertLiteral(args[0], n.Type)
	case expr.OpDateAdd:
		return addToLiteral(args[0].Text, args[1], args[2])
	case expr.OpConcat:
		var joined strings.Builder
		for _, arg := range args {
			joined.WriteString(arg.Text)
		}
		return expr.Text(joined.String())
	case opTruncDouble:
		value, _ := strconv.ParseFloat(args[0].Text, 64) // It is a literal's text form.
		return doubleLiteral(math.Trunc(value))
	}
	if !n.Type.Exact() {
		return nil
	}
	result := rational(args[0])
	switch n.Op {
	case expr.OpNegate:
		result.Neg(result)
	case expr.OpAdd:
		result.Add(result, rational(args[1]))
	case expr.OpSubtract:
		result.Sub(result, rational(args[1]))
	default:
		result.Mul(result, rational(args[1]))
	}
	return exactLiteral(result, n.Type)
}

// rational returns the value of a literal of an exact type.
func rational(n *expr.Node) *big.Rat {
	value, _ := new(big.Rat).SetString(n.Text)
	return value
}

func convertLiteral(n *expr.Node, to datatype.Type) *expr.Node {
	switch from := n.Type; {
	case from.Exact() && to.Exact():
		return exactLiteral(rational(n), to)
	case from == bigint && to == text:
		return expr.Text(n.Text)
	case from.Exact() && to == double && len(n.Text) <= 15: // With more digits, DuckDB's cast is not the nearest.
		return readLiteral(n.Text, to)
	case from == double && to == bigint:
		value, _ := strconv.ParseFloat(n.Text, 64) // It is a literal's text form.
		return readLiteral(strconv.FormatFloat(math.RoundToEven(value), 'f', 0, 64), to)
	case from.Dated() && to.Dated():
		if at, err := datatype.ParseTime(n.Text); err == nil {
			return datedLiteral(at, to)
		}
	}
	return nil
}

func addToLiteral(unit string, count, moment *expr.Node) *expr.Node {
	at, err := datatype.ParseTime(moment.Text)
	n, _ := integerOf(count)
	switch {
	case err != nil:
		return nil
	case unit == "microsecond" && max(n, -n) < math.MaxInt64/2 && n != math.MinInt64:
		at = time.UnixMicro(at.UnixMicro() + n).UTC()
	case n != int64(int32(n)):
		return nil
	case unit == "day":
		at = at.AddDate(0, 0, int(n))
	case unit == "month":
		first := at.AddDate(0, int(n), 1-at.Day())
		lastDay := first.AddDate(0, 1, -1).Day()
		at = first.AddDate(0, 0, min(at.Day(), lastDay)-1)
	default:
		return nil
	}
	return datedLiteral(at, moment.Type)
}
