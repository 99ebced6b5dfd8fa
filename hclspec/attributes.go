package hclspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// This file reads attributes whose values are constants. A getter reports what is wrong with its attribute, and then
// returns the same as for an absent one.

// postpone removes the attributes that need a variable without a value. It returns their errors instead of reporting
// them, so that only a command that needs the attribute fails.
func (b body) postpone(names ...string) (unset hcl.Diagnostics) {
	for _, name := range names {
		if !b.has(name) || b.constants.lenient {
			continue
		}
		if diags := b.constants.unset(b.attrs[name].Expr, map[string]bool{}); diags != nil {
			unset = append(unset, diags...)
			delete(b.attrs, name)
		}
	}
	return unset
}

// constant evaluates an attribute that is present, and leaves its type and its sensitive marks as they are.
func (b body) constant(name string) cty.Value { return b.constants.evaluate(b.attrs[name].Expr) }

func (b body) isNull(name string) bool {
	value, _ := b.constant(name).UnmarkDeep()
	return value.IsKnown() && value.IsNull()
}

// isBlank reports whether an attribute is null or empty. CI systems pass a secret that they lack as empty text.
func (b body) isBlank(name string) bool {
	value, _ := b.constant(name).UnmarkDeep()
	return value.IsKnown() && (value.IsNull() || value.RawEquals(cty.StringVal("")))
}

func (b body) has(name string) bool { return b.attrs[name] != nil }

// present returns those of the attributes that the block has.
func (b body) present(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !b.has(name) })
}

// nonNull returns those of the attributes that the block has, and that are not null.
func (b body) nonNull(names ...string) []string {
	return slices.DeleteFunc(b.present(names...), b.isNull)
}

// rangeOf returns where an attribute's value is written, or else the block's header.
func (b body) rangeOf(name string) hcl.Range {
	if attr := b.attrs[name]; attr != nil {
		return attr.Expr.Range()
	}
	return b.block.DefRange
}

// value evaluates an attribute; ok is false if it is absent, null, wrong or not known yet. Its text is normalized.
func (b body) value(name string, want cty.Type) (value cty.Value, ok bool) {
	value, ok = b.protectedValue(name, want)
	if !ok {
		return value, false
	}
	normalized := verbatim.NormalizeValue(value)
	if !normalized.RawEquals(value) {
		b.warnOfNormalizing(name)
	}
	return normalized, true
}

// protectedValue is like value, but does not normalize. From its text verbatim.Restore gives the bytes as written.
func (b body) protectedValue(name string, want cty.Type) (value cty.Value, ok bool) {
	attr := b.attrs[name]
	if attr == nil {
		return cty.NilVal, false
	}
	value = b.constants.evaluate(attr.Expr)
	if value.ContainsMarked() {
		b.refuseSensitive(attr.Expr.Range())
		return cty.NilVal, false
	}
	value, err := convert.Convert(value, want)
	if err != nil {
		b.errorf(attr.Expr.Range(), "Wrong type", "%s must be a %s: %s.", name, want.FriendlyName(), err)
		return cty.NilVal, false
	}
	if !value.IsWhollyKnown() || value.IsNull() {
		return cty.NilVal, false
	}
	if value.CanIterateElements() && slices.ContainsFunc(value.AsValueSlice(), cty.Value.IsNull) {
		b.errorf(attr.Expr.Range(), "Wrong type", "%s must not hold null.", name)
		return cty.NilVal, false
	}
	return value, true
}

func (d *decoder) refuseSensitive(at hcl.Range) {
	d.errorf(at, "Sensitive value not allowed here",
		"This value would be shown in plans or stored in the warehouse. Use a variable that is not sensitive.")
}

func (b body) text(name string) string {
	if value, ok := b.value(name, cty.String); ok {
		return value.AsString()
	}
	return ""
}

// verbatimText keeps the bytes as written. It is for SQL, whose literals are values and not names.
func (b body) verbatimText(name string) string {
	if value, ok := b.protectedValue(name, cty.String); ok {
		return verbatim.Restore(value.AsString())
	}
	return ""
}

// requiredText is like text, for an attribute that cannot be empty or null once it is written.
func (b body) requiredText(name string) string { return b.nonEmpty(name, b.text) }

// nonEmpty reads an attribute with the getter, and reports it if it is present but empty or null.
func (b body) nonEmpty(name string, get func(name string) string) string {
	before := b.failures
	text := get(name)
	if text == "" && b.has(name) && b.failures == before && b.constant(name).IsKnown() {
		b.errorf(b.rangeOf(name), "Empty value", "Give %s a value.", name)
	}
	return text
}

// texts reads a list of strings, or one on its own. If the attribute has no usable value, known is false.
func (b body) texts(name string) (list []string, known bool) {
	if b.has(name) && b.constant(name).Type() == cty.String {
		value, known := b.value(name, cty.String)
		if !known {
			return nil, false
		}
		return []string{value.AsString()}, true
	}
	return b.textList(name)
}

// textList reads a list of strings. If the attribute has no usable value, known is false.
func (b body) textList(name string) (list []string, known bool) {
	value, known := b.value(name, cty.List(cty.String))
	if !known {
		return nil, false
	}
	for _, element := range value.AsValueSlice() {
		list = append(list, element.AsString())
	}
	return list, true
}

func (b body) flag(name string) bool {
	value, ok := b.value(name, cty.Bool)
	return ok && value.True()
}

// choice reads one of a fixed set of words. The first is the default.
func choice[T ~string](b body, name string, choices ...T) T {
	value, ok := b.value(name, cty.String)
	if !ok {
		return choices[0]
	}
	return oneOf(b.decoder, value.AsString(), b.rangeOf(name), name, choices...)
}

// columnNames reads a list of distinct column names. It is nil if the attribute is absent.
func (b body) columnNames(name string) []string {
	written, known := b.textList(name)
	if !known {
		return nil
	}
	names := []string{}
	for _, element := range written {
		column := ColumnName(element)
		if slices.Contains(names, column) {
			b.errorf(b.rangeOf(name), "Duplicate column",
				"%s lists %q twice; names match without regard to case. Remove one.", name, column)
			continue
		}
		names = append(names, column)
	}
	return names
}

// byColumn reads a map from column names to text.
func (b body) byColumn(name string) map[string]string {
	entries := map[string]string{}
	value, ok := b.value(name, cty.Map(cty.String))
	if !ok {
		return entries
	}
	values := value.AsValueMap()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if _, taken := entries[ColumnName(key)]; taken {
			b.errorf(b.rangeOf(name), "Duplicate column",
				"%s lists %q twice; names match without regard to case. Remove one.", name, key)
		}
		entries[ColumnName(key)] = values[key].AsString()
	}
	return entries
}

// ColumnName returns the form in which column names are matched and stored.
func ColumnName(written string) string { return strings.ToLower(strings.TrimSpace(written)) }
