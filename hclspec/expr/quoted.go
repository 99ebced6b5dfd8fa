package expr

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// In SQL "tag" is a column, and so it is in a list such as group_by = ["tag"]. In an expression it is text. This file
// warns where such text has the name of a column, and stands where a constant makes no sense.

// warnOfQuotedColumns looks at a whole expression that has been checked.
func (c *checker) warnOfQuotedColumns(e hclsyntax.Expression) {
	if c.diags.HasErrors() {
		return
	}
	for _, suspect := range append([]hclsyntax.Expression{e}, pointlessConstants(e)...) {
		text, isText := writtenText(suspect)
		if !isText || !c.scope.hasColumn(text) {
			continue
		}
		c.diags = append(c.diags, diag.Warningf(suspect.Range(), "Column name in quotes",
			"This is the text %q, which is the same for all rows. To read the column, write %s. "+
				"If the text is meant, put it in parentheses: (%q).", text, c.scope.columnExpression(text), text))
	}
}

func writtenText(e hclsyntax.Expression) (text string, ok bool) {
	template, isTemplate := e.(*hclsyntax.TemplateExpr)
	if !isTemplate || !template.IsStringLiteral() {
		return "", false
	}
	value, _ := template.Value(nil) // A literal has no error.
	return verbatim.Restore(value.AsString()), true
}

// pointlessConstants returns the operands within e whose operation would have a use if they were columns.
func pointlessConstants(e hclsyntax.Expression) (suspects []hclsyntax.Expression) {
	var operands []hclsyntax.Expression
	switch e := e.(type) {
	case *hclsyntax.ParenthesesExpr:
		return pointlessConstants(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		operands = []hclsyntax.Expression{e.Wrapped}
		suspects = operands
	case *hclsyntax.TemplateExpr:
		operands = e.Parts
		suspects = slices.DeleteFunc(slices.Clone(e.Parts), func(part hclsyntax.Expression) bool {
			_, isText := writtenText(part)
			return !isText
		})
	case *hclsyntax.UnaryOpExpr:
		operands = []hclsyntax.Expression{e.Val}
	case *hclsyntax.ConditionalExpr:
		operands = []hclsyntax.Expression{e.Condition, e.TrueResult, e.FalseResult}
	case *hclsyntax.BinaryOpExpr:
		operands = []hclsyntax.Expression{e.LHS, e.RHS}
		if isConstant(e) {
			suspects = append(suspects, e.LHS)
		}
		if isWritten(e.LHS) { // After a variable it is a choice, as in var.by == "tag".
			suspects = append(suspects, e.RHS)
		}
	case *hclsyntax.FunctionCallExpr:
		if f, isRowFunction := functions()[Op(e.Name)]; isRowFunction && f.takes(e) {
			operands = e.Args
			suspects = pointlessArguments(e)
		}
	}
	suspects = slices.Clone(suspects)
	for _, operand := range operands {
		suspects = append(suspects, pointlessConstants(operand)...)
	}
	return suspects
}

// isWritten reports whether e is a literal, as opposed to a variable or a computed value.
func isWritten(e hclsyntax.Expression) bool {
	_, isText := writtenText(e)
	_, isLiteral := e.(*hclsyntax.LiteralValueExpr)
	return isText || isLiteral
}

// pointlessArguments returns the arguments of a row function that would have a use if they were columns.
func pointlessArguments(e *hclsyntax.FunctionCallExpr) []hclsyntax.Expression {
	last := len(e.Args) - 1
	switch op := Op(e.Name); {
	case op == OpCoalesce: // Nothing after a text is reached.
		if !isConstant(e) {
			return e.Args[:last]
		}
		return e.Args[:max(last, 1)]
	case op == OpSQL || last < 0 || !isConstant(e):
		return nil
	case op == OpHash || op == OpGreatest || op == OpLeast:
		return e.Args
	case slices.Contains([]Op{OpContains, OpDateTrunc, OpDateAdd, OpDateDiff, OpConvertTimezone}, op):
		return e.Args[last:]
	}
	return e.Args[:1]
}

// hasColumn reports whether text, as in "amount" or "payments.amount", names a known column.
func (s Scope) hasColumn(text string) bool {
	name := strings.ToLower(text)
	if find(s.Outputs, name) != nil || find(s.Groups, name) != nil {
		return true
	}
	return slices.ContainsFunc(s.Inputs, func(in Input) bool {
		return slices.ContainsFunc(in.Columns, func(c Column) bool {
			return c.Name == name || in.Alias+"."+c.Name == name
		})
	})
}

// columnExpression writes the expression that reads a column for which hasColumn holds.
func (s Scope) columnExpression(text string) string {
	name := strings.ToLower(text)
	for _, in := range s.Inputs {
		for _, column := range in.Columns {
			if in.Alias+"."+column.Name == name || column.Name == name && !hclsyntax.ValidIdentifier(name) {
				return column.Ref(in.Alias).String()
			}
		}
	}
	return name
}
