package expr

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

func literal(kind datatype.Kind, text string) *Node {
	return &Node{Op: OpLiteral, Type: datatype.Of(kind), Text: text}
}

// IsNull reports whether the node is the null literal.
func (n *Node) IsNull() bool { return n.Op == OpLiteral && n.Type.Kind == datatype.Null }

// isConstant reports whether e reads no column.
func isConstant(e hclsyntax.Expression) bool {
	return !slices.ContainsFunc(e.Variables(), func(t hcl.Traversal) bool { return !IsConstantRoot(t) })
}

// evaluate returns the value of a constant expression; it is unknown after an error.
func (c *checker) evaluate(e hclsyntax.Expression) cty.Value {
	value, diags := e.Value(c.constants)
	c.diags = append(c.diags, diags...)
	if diags.HasErrors() || value.ContainsMarked() {
		return cty.DynamicVal // Sensitive values were refused when the block was decoded.
	}
	return value
}

func (c *checker) constant(e hclsyntax.Expression) *Node {
	return c.fromValue(c.evaluate(e), e.Range())
}

func (c *checker) fromValue(value cty.Value, at hcl.Range) *Node {
	switch {
	case !value.IsKnown():
		return unknown()
	case value.IsNull():
		return literal(datatype.Null, "").nullable(true)
	case value.Type() == cty.String:
		return literal(datatype.Text, verbatim.Restore(value.AsString()))
	case value.Type() == cty.Bool:
		return literal(datatype.Boolean, strconv.FormatBool(value.True()))
	case value.Type() == cty.Number:
		return c.number(value.AsBigFloat(), at)
	}
	return c.fail(at, "Not a single value", "A column holds one value, but this is a %s. "+
		"Pick an element, or test for one with contains(list, x).", value.Type().FriendlyName())
}

// number types a constant: a bigint, else the narrowest decimal, else a double that is exactly it.
func (c *checker) number(value *big.Float, at hcl.Range) *Node {
	if whole, accuracy := value.Int64(); value.IsInt() && accuracy == big.Exact {
		return literal(datatype.Bigint, strconv.FormatInt(whole, 10))
	}
	if n := exactNumber(value); n != nil {
		return n
	}
	return c.fail(at, "Number too long", "This number fits neither %d decimal digits nor a double. "+
		"Write it with fewer digits, or divide in the row expression itself.", datatype.MaxPrecision)
}

// exactNumber returns a decimal or a double that is exactly the value, or nil if there is none.
func exactNumber(value *big.Float) *Node {
	// No double has a binary exponent this large, and writing out the digits of such a number takes long.
	const beyondDouble = 1100
	if exponent := value.MantExp(nil); value.IsInf() || exponent >= beyondDouble || exponent <= -beyondDouble {
		return nil
	}
	if value.Prec() > 64 {
		// Arithmetic on constants is binary at 512 bits. Rounding to 100 digits removes its noise.
		value, _, _ = big.ParseFloat(value.Text('e', 100), 10, value.Prec(), big.ToNearestEven)
	}
	text := value.Text('f', -1)
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if len(whole)+len(fraction) <= datatype.MaxPrecision {
		return &Node{Op: OpLiteral, Type: datatype.DecimalOf(len(whole), len(fraction)), Text: text}
	}
	if double, _ := value.Float64(); strconv.FormatFloat(double, 'f', -1, 64) == text {
		return literal(datatype.Double, strconv.FormatFloat(double, 'g', -1, 64))
	}
	return nil
}

// coerceLiterals reads text literals as the dates, times or UUIDs that they stand beside.
func (c *checker) coerceLiterals(at hcl.Range, nodes []*Node) []*Node {
	nodes = slices.Clone(nodes)
	i := slices.IndexFunc(nodes, func(n *Node) bool {
		return n.Type.Dated() || n.Type.Kind == datatype.Time || n.Type.Kind == datatype.UUID
	})
	if i < 0 {
		return nodes
	}
	kind := nodes[i].Type.Kind
	for j, n := range nodes {
		if n.Op != OpLiteral || n.Type.Kind != datatype.Text {
			continue
		}
		if kind == datatype.Date && len(n.Text) > len(time.DateOnly) || kind == datatype.TimestampTZ {
			nodes[j] = c.parseLiteral(n.Text, datatype.Timestamp, at)
		} else {
			nodes[j] = c.parseLiteral(n.Text, kind, at)
		}
	}
	return nodes
}

// parseLiteral reads a date, timestamp, time or UUID.
func (c *checker) parseLiteral(text string, kind datatype.Kind, at hcl.Range) *Node {
	var example string
	switch kind {
	case datatype.Timestamp:
		t, err := datatype.ParseTime(text)
		if err != nil {
			return c.fail(at, "Invalid timestamp", "%s", diag.Sentence(err))
		}
		return literal(kind, datatype.FormatTime(t))
	case datatype.Date:
		if t, err := time.Parse(time.DateOnly, text); err == nil && t.Year() > 0 {
			return literal(kind, text)
		}
		example = "2024-01-31"
	case datatype.Time:
		for _, layout := range []string{time.TimeOnly, "15:04"} {
			if t, err := time.Parse(layout, text); err == nil && t.Nanosecond()%1000 == 0 {
				return literal(kind, t.Format("15:04:05.999999"))
			}
		}
		example = "10:30:00"
	default:
		if id, err := uuid.Parse(text); err == nil {
			return literal(kind, id.String())
		}
		example = uuid.Nil.String()
	}
	return c.fail(at, "Invalid "+string(kind), "%q is not a %s. Write it like %q.", text, kind, example)
}
