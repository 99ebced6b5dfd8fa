package sqltree

import (
	"slices"
	"strings"
)

// Condition is an expression that holds, fails or is unknown. A nil Condition asks nothing.
type Condition interface {
	// condition returns text that can stand beside AND without parentheses.
	condition(r *renderer) string
}

// And holds where all its conditions do, and so always if it has none.
type And []Condition

func (a And) condition(r *renderer) string {
	if asksNothing(a) {
		return "TRUE"
	}
	return a.conjunction(r)
}

func (a And) conjunction(r *renderer) string {
	var texts []string
	for _, c := range a {
		if text := r.optional(c); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, " AND ")
}

func asksNothing(c Condition) bool {
	if all, ok := c.(And); ok {
		return !slices.ContainsFunc(all, func(c Condition) bool { return !asksNothing(c) })
	}
	return c == nil
}

// Or holds where one of its conditions does, and so never if it has none.
type Or []Condition

func (o Or) condition(r *renderer) string {
	if len(o) == 0 {
		return "FALSE"
	}
	texts := make([]string, len(o))
	for i, c := range o {
		texts[i] = c.condition(r)
	}
	return "(" + strings.Join(texts, " OR ") + ")"
}

type negation struct{ of Condition }

// Not holds where the condition fails.
func Not(c Condition) Condition { return negation{c} }

func (n negation) condition(r *renderer) string { return "NOT (" + n.of.condition(r) + ")" }

type holds struct{ value Value }

// Holds takes a boolean as a condition.
func Holds(v Value) Condition { return holds{v} }

func (h holds) condition(r *renderer) string { return h.value.item(r) }

type comparison struct {
	left     Value
	operator string
	right    Value
}

func (c comparison) condition(r *renderer) string {
	return c.left.item(r) + " " + c.operator + " " + c.right.item(r)
}

// Eq is a = b.
func Eq(a, b Value) Condition { return comparison{a, "=", b} }

// Ne is a <> b.
func Ne(a, b Value) Condition { return comparison{a, "<>", b} }

// Lt is a < b.
func Lt(a, b Value) Condition { return comparison{a, "<", b} }

// Le is a <= b.
func Le(a, b Value) Condition { return comparison{a, "<=", b} }

// Gt is a > b.
func Gt(a, b Value) Condition { return comparison{a, ">", b} }

// Ge is a >= b.
func Ge(a, b Value) Condition { return comparison{a, ">=", b} }

// IsDistinct holds where the values differ, or only one is NULL.
func IsDistinct(a, b Value) Condition { return comparison{a, "IS DISTINCT FROM", b} }

// NotDistinct holds where the values are equal or both NULL. For a join, use Same.
func NotDistinct(a, b Value) Condition { return comparison{a, "IS NOT DISTINCT FROM", b} }

// IsNull holds where the value is NULL.
func IsNull(v Value) Condition { return comparison{v, "IS", Null} }

// NotNull holds where the value is not NULL.
func NotNull(v Value) Condition { return comparison{v, "IS NOT", Null} }

// Between holds from low through high.
func Between(v, low, high Value) Condition { return And{Ge(v, low), Le(v, high)} }

// AllEqual compares two lists position by position.
func AllEqual[L, R Value](left []L, right []R) And {
	all := make(And, len(left))
	for i := range left {
		all[i] = Eq(left[i], right[i])
	}
	return all
}

type oneOf struct {
	value   Value
	choices Values
}

// OneOf holds where the value equals one of the choices, of which there must be some.
func OneOf(v Value, choices ...Value) Condition { return oneOf{v, choices} }

func (o oneOf) condition(r *renderer) string {
	return o.value.item(r) + " IN (" + o.choices.item(r) + ")"
}

// In holds where the query returns the value.
func In(v Value, q Query) Condition { return comparison{v, "IN", Scalar(q)} }

type exists struct{ rows Select }

// Exists holds where some row of a table, which has this alias, meets the condition.
func Exists(table Source, alias string, where Condition) Condition {
	return exists{Select{Columns: Int(1), From: table, Alias: alias, Where: where}}
}

func (e exists) condition(r *renderer) string { return "EXISTS " + r.subquery(e.rows) }
