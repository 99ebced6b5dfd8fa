package scalar

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/rowfunc"
)

// join is NULL if a part is.
func join(parts ...*expr.Node) *expr.Node { return expr.Apply(expr.OpConcat, text, parts...) }

func length(n *expr.Node) *expr.Node { return expr.Apply(expr.OpLength, bigint, n) }

func lower(n *expr.Node) *expr.Node { return expr.Apply(expr.OpLower, text, n) }

// texts converts all arguments to text, whatever their types.
func (c invocation) texts() []*expr.Node {
	nodes := make([]*expr.Node, len(c.args))
	for i, v := range c.args {
		if v.is(datatype.Binary) {
			c.fail("Wrong type", "Binary values cannot be joined. Convert them with CAST(x AS VARCHAR).")
		}
		nodes[i] = c.convert(v, text)
	}
	return nodes
}

// join makes one operation of a chain of ||, so that a key over hundreds of columns is not as many levels deep.
func (c invocation) join() Value {
	parts := c.texts()
	if parts[0].Op == expr.OpConcat {
		parts = slices.Concat(parts[0].Args, parts[1:])
	}
	return computed(join(parts...))
}

func (c invocation) concat() Value { return computed(expr.Concat(c.texts()...)) }

func (c invocation) concatWith() Value {
	return computed(expr.ConcatWith(c.arg(0, datatype.Text), c.texts()[1:]...))
}

func (c invocation) lower() Value { return computed(lower(c.arg(0, datatype.Text))) }

// upper gives one letter for each letter, though the servers give several for some, such as ﬁ.
func (c invocation) upper() Value {
	n := c.arg(0, datatype.Text)
	capitals := expr.Apply(expr.OpUpper, text, n)
	switch c.Warehouse {
	case hclspec.PostgresWarehouse:
		capitals = expr.Call("upper_by_letter", n)
	case hclspec.Snowflake:
		grows := expr.Compare(expr.OpNotEqual, length(capitals), length(n))
		capitals = expr.Unless(grows, "upper: the text has a letter that has no single capital", capitals)
	}
	return computed(capitals)
}

func (c invocation) trim() Value {
	characters := expr.Text(rowfunc.Spaces)
	if len(c.args) == 2 {
		characters = c.arg(1, datatype.Text)
	}
	return computed(expr.Apply(expr.OpTrim, text, c.arg(0, datatype.Text), characters))
}

func (c invocation) replace() Value {
	arg := func(i int) *expr.Node { return c.arg(i, datatype.Text) }
	return computed(expr.Apply(expr.OpReplace, text, arg(0), arg(1), arg(2)))
}

// unicode is ascii, but -1 for an empty text.
func (c invocation) unicode() Value {
	n := c.arg(0, datatype.Text)
	return computed(expr.If(expr.Compare(expr.OpEqual, n, expr.Text("")), expr.Int(-1), expr.Call("ascii", n)))
}

func (c invocation) byteLength() Value { return c.fromCatalog("strlen") }

// like types LIKE and ILIKE, with or without NOT and ESCAPE. Without ESCAPE no character escapes.
func (c invocation) like() Value {
	n := c.arg(0, datatype.Text)
	pattern := c.arg(1, datatype.Text)
	ignoresCase := strings.HasSuffix(c.name, "*") || strings.Contains(c.name, "ilike")
	cased := func(n *expr.Node) *expr.Node {
		if ignoresCase {
			return lower(n)
		}
		return n
	}
	escape := ""
	if len(c.args) == 3 {
		escape = c.constantText(2)
	}
	isCased := strings.ContainsFunc(escape, unicode.IsLetter) && ignoresCase
	if len(escape) > 1 || isCased || escape == "%" || escape == "_" {
		c.fail("Invalid escape", "'%s' cannot be the escape of this pattern. Use a sign such as ! or \\.", escape)
	}
	var test *expr.Node
	switch constant := folded(pattern); {
	case escape == "":
		test = expr.Call("like_unescaped", cased(n), cased(pattern))
	case isKnown(constant):
		test = expr.Apply(expr.OpLike, boolean, cased(n), cased(c.withBackslashes(constant.Text, rune(escape[0]))))
	default:
		c.args = []Value{computed(cased(n)), computed(cased(pattern)), c.args[2]}
		test = invocation{c.site, "like_escape", c.args}.fromCatalog("like_escape").node
	}
	if strings.HasPrefix(c.name, "!") || strings.HasPrefix(c.name, "not_") {
		return computed(expr.Not(test))
	}
	return computed(test)
}

// withBackslashes rewrites a pattern of LIKE so that a backslash is its escape, and stands only where it is needed.
func (s site) withBackslashes(pattern string, escape rune) *expr.Node {
	var rewritten strings.Builder
	isEscaped := false
	for _, r := range pattern {
		if r == escape && !isEscaped {
			isEscaped = true
			continue
		}
		if r == '\\' || isEscaped && (r == '%' || r == '_') {
			rewritten.WriteByte('\\')
		}
		rewritten.WriteRune(r)
		isEscaped = false
	}
	if isEscaped {
		s.fail("Invalid pattern", "The pattern '%s' ends with its escape. To match that, write it twice.", pattern)
	}
	return expr.Text(rewritten.String())
}

// The functions below take a text or a list.

func (c invocation) list() Value { return Value{shape: list, members: c.args} }

func (c invocation) row() Value { return Value{shape: row, members: c.args} }

func (c invocation) split() Value {
	n := c.arg(0, datatype.Text)
	separator := c.constantText(1)
	if separator == "" {
		c.fail("Not supported", "%s() needs a separator that is not empty. For one character, write x[n].", c.name)
	}
	return Value{shape: split, members: []Value{computed(n), computed(expr.Text(separator))}}
}

// count returns the number of elements of a split text.
func (c invocation) count(v Value) *expr.Node {
	n, separator := v.members[0].node, v.members[1].node
	removed := subtract(length(n), length(expr.Apply(expr.OpReplace, text, n, separator, expr.Text(""))))
	if isKnown(separator) {
		return add(divide(removed, int64(utf8.RuneCountInString(separator.Text))), expr.Int(1))
	}
	return add(expr.Call("whole_quotient", removed, length(separator)), expr.Int(1))
}

func (c invocation) length() Value {
	switch v := c.args[0]; v.shape {
	case list:
		return computed(expr.Int(len(v.members)))
	case split:
		return computed(c.count(v))
	}
	return computed(length(c.arg(0, datatype.Text)))
}

// element is x[n]. It counts from 1, and from the end for a negative index.
func (c invocation) element() Value {
	v := c.args[0]
	switch {
	case v.is(datatype.JSON):
		return c.json("json_extract")
	case v.isUntyped() || v.shape == list && len(v.members) == 0:
		return null()
	}
	index := folded(c.arg(1, datatype.Bigint))
	switch v.shape {
	case split:
		exists := expr.And(
			expr.Compare(expr.OpNotEqual, index, expr.Int(0)),
			expr.Compare(expr.OpLessEqual, absolute(index), c.count(v)),
		)
		return computed(expr.OnlyIf(exists, expr.Call("split_part", v.members[0].node, v.members[1].node, index)))
	case list:
		conditions := make([]*expr.Node, len(v.members))
		for i := range conditions {
			conditions[i] = expr.Apply(expr.OpContains, boolean, index, expr.Int(i+1), expr.Int(i-len(v.members)))
		}
		return c.choose(conditions, append(slices.Clone(v.members), null()))
	}
	return computed(expr.Call("substring", c.arg(0, datatype.Text), index, expr.Int(1)))
}

// slice is x[first:last] of a text. The parser writes an empty list for a bound that is left out.
func (c invocation) slice() Value {
	if c.args[0].shape != ordinary || len(c.args) != 3 {
		c.fail("Not supported", "Only a text can be sliced, and without a step. Take the elements one by one.")
	}
	n := c.arg(0, datatype.Text)
	bound := func(i int) *expr.Node {
		place := c.arg(i, datatype.Bigint)
		place = expr.If(isNegative(place), add(add(length(n), place), expr.Int(1)), place)
		return expr.If(isNegative(place), expr.Int(0), place)
	}
	part := n
	if c.args[2].shape != list {
		part = expr.Call("left", part, bound(2))
	}
	if c.args[1].shape != list {
		part = expr.Call("substring", part, bound(1))
	}
	return computed(part)
}

// contains searches a text or a list. Unlike IN, it is false and not NULL where a list has a NULL and no match.
func (c invocation) contains() Value {
	v, wanted := c.args[0], c.args[1]
	switch {
	case v.isUntyped():
		return computed(expr.Null(boolean))
	case v.shape == list && len(v.members) == 0:
		return computed(wanted.unlessNull(expr.Bool(false)))
	case v.shape == list:
		isFound := expr.Apply(expr.OpContains, boolean, c.unify(forChoice, append(c.args[1:2:2], v.members...)...)...)
		if slices.ContainsFunc(v.members, func(member Value) bool { return !isKnown(folded(member.node)) }) {
			isFound = wanted.unlessNull(expr.Coalesce(isFound, expr.Bool(false)))
		}
		return computed(isFound)
	case v.shape == split:
		return computed(c.splitContains(v.members[0].node, v.members[1].node, c.arg(1, datatype.Text)))
	}
	return computed(includes(c.arg(0, datatype.Text), c.arg(1, datatype.Text)))
}

func includes(n, part *expr.Node) *expr.Node {
	return expr.Compare(expr.OpGreater, expr.Call("strpos", n, part), expr.Int(0))
}

// splitContains looks for the element between two separators. That is exact only if no two of those can overlap.
func (s site) splitContains(n, separator, wanted *expr.Node) *expr.Node {
	overlaps := !isKnown(separator)
	for i := 1; i < len(separator.Text); i++ {
		overlaps = overlaps || strings.HasPrefix(separator.Text, separator.Text[i:])
	}
	if overlaps {
		s.fail("Not supported", "A split text cannot be searched if its separator ends as it starts. "+
			"Make the separator one character with replace().")
	}
	isFound := includes(join(separator, n, separator), join(separator, wanted, separator))
	return computed(n).unlessNull(expr.And(isFound, expr.Not(includes(wanted, separator))))
}
