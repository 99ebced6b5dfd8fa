package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// The columns that end every table and bound each row's period.
const (
	ActiveFrom = "active_from"
	ActiveTo   = "active_to"
)

// Scope is what an expression can name.
type Scope struct {
	Inputs []Input
	// Filters holds the aliases of the semi and anti joins so far. Their columns cannot be read any more.
	Filters []string
	// Qualified keeps the alias in column references, as a join needs.
	Qualified bool
	// Self holds the earlier entries of columns.
	Self []Named
	// Grouped allows aggregates. Outside them, an expression can then read only Groups.
	Grouped bool
	Groups  []Named
	// Outputs can be named without a prefix, as in having. They hide other columns of the same name.
	Outputs []Named
	// Warehouse is the warehouse type, which selects among the texts of sql().
	Warehouse string
}

// Input is a table that an expression reads.
type Input struct {
	Alias   string
	Columns []Column
	// Open means that the table may have more columns, of types not known yet.
	Open bool
	// Notes tell, by column, how a surprising type came about.
	Notes map[string]string
}

// rows is the scope inside an aggregate call.
func (s Scope) rows() Scope {
	return Scope{Inputs: s.Inputs, Qualified: s.Qualified, Warehouse: s.Warehouse}
}

func (s Scope) ref(input Input, column Column) *Node {
	if s.Qualified {
		return column.Ref(input.Alias)
	}
	return column.Ref("")
}

// notes returns the sentences that explain the nodes' types in an error. Each starts with a space.
func (s Scope) notes(nodes ...*Node) string {
	var notes strings.Builder
	for _, n := range nodes {
		if n.Op == OpLiteral && n.Type.Kind == datatype.Text && s.hasColumn(n.Text) {
			notes.WriteString(" In quotes it is text; to read the column, write " + s.columnExpression(n.Text) + ".")
		}
	}
	for _, column := range Columns(nodes...) {
		for _, input := range s.Inputs {
			if note := input.Notes[column.Text]; note != "" && (!s.Qualified || input.Alias == column.Table) {
				notes.WriteString(" " + note)
			}
		}
	}
	return notes.String()
}

// IsConstantRoot reports whether a traversal starts at a variable, a local or each.
func IsConstantRoot(t hcl.Traversal) bool {
	return len(t) > 1 && (t.RootName() == "var" || t.RootName() == "local" || t.RootName() == EachRoot)
}

// StepName returns the name in a.name or a["name"].
func StepName(step hcl.Traverser) (string, bool) {
	switch step := step.(type) {
	case hcl.TraverseRoot:
		return step.Name, true
	case hcl.TraverseAttr:
		return step.Name, true
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String && !step.Key.IsNull() {
			return verbatim.Normalize(step.Key.AsString()), true
		}
	}
	return "", false
}

// DashHint explains why a name such as a-b was not read as a subtraction.
func DashHint(name string) string {
	if !strings.Contains(name, "-") {
		return ""
	}
	return " A dash is part of a name in HCL; to subtract, put spaces around it: " +
		strings.TrimSpace(strings.ReplaceAll(name, "-", " - ")) + "."
}

// reference resolves amount, payments.amount or self.amount.
func (c *checker) reference(t hcl.Traversal) *Node {
	at := t.SourceRange()
	var names []string
	for _, step := range t {
		if name, ok := StepName(step); ok {
			names = append(names, strings.ToLower(name))
		}
	}
	if len(names) != len(t) || len(t) > 2 {
		hint := DashHint(strings.Join(names, "."))
		if hint == "" {
			hint = " Leave out staging. and serving. before the table's name."
		}
		return c.fail(at, "Invalid column reference",
			`A column is written amount, payments.amount or payments["Net Amount"].%s`, hint)
	}
	name := names[len(names)-1]
	switch {
	case name == ActiveFrom || name == ActiveTo:
		return c.fail(at, "Period column in an expression",
			"An expression cannot use %s: a row's value would depend on how its timeline is cut, which breaks "+
				"time travel. Use a date column of the source instead.", name)
	case len(names) == 1:
		return c.bare(name, at)
	case names[0] == "self":
		if n := find(c.scope.Self, name); n != nil {
			return n.Value
		}
		return c.fail(at, "Unknown column", "self.%s must name an earlier entry of columns, outside any aggregate.%s",
			name, hint(name, namesOf(c.scope.Self)))
	}
	var aliases []string
	for _, input := range c.scope.Inputs {
		if input.Alias == names[0] {
			return c.column([]Input{input}, name, at)
		}
		aliases = append(aliases, input.Alias)
	}
	if slices.Contains(c.scope.Filters, names[0]) {
		return c.fail(at, "Table only filters",
			`A semi or anti join adds no columns, so %s can be read only in its own on. `+
				`For its columns, use join "left".`, names[0])
	}
	return c.fail(at, "Unknown table", "No table called %q can be read here.%s", names[0], hint(names[0], aliases))
}

// bare resolves a name without a prefix.
func (c *checker) bare(name string, at hcl.Range) *Node {
	if output := find(c.scope.Outputs, name); output != nil {
		return output.Value
	}
	if group := find(c.scope.Groups, name); group != nil {
		return group.GroupRef()
	}
	return c.column(c.scope.Inputs, name, at)
}

// column resolves a name among the inputs. If only an input whose columns are not all known yet can have it, its type
// is unknown.
func (c *checker) column(inputs []Input, name string, at hcl.Range) *Node {
	var found []*Node
	var aliases, open []string
	choices := slices.Concat(namesOf(c.scope.Outputs), namesOf(c.scope.Groups))
	for _, input := range inputs {
		aliases = append(aliases, input.Alias)
		for _, column := range input.Columns {
			choices = append(choices, column.Name)
			if column.Name == name {
				found = append(found, c.scope.ref(input, column))
			}
		}
		if input.Open {
			open = append(open, input.Alias)
		}
	}
	switch {
	case len(found) > 1:
		return c.fail(at, "Ambiguous column",
			"More than one table has a column %q. Write %s or %s.", name, found[0], found[1])
	case len(found) == 0 && len(open) == 0:
		advice := cmp.Or(c.selfHint(name), hint(name, choices))
		return c.fail(at, "Unknown column",
			"There is no column %q in %s.%s", name, strings.Join(aliases, " or "), advice)
	case len(found) == 0 && strings.Contains(name, "-"):
		c.diags = append(c.diags, diag.Warningf(at, "Dash in a column name",
			"This reads one column called %q.%s", name, DashHint(name)))
	}
	switch {
	case c.scope.Grouped && (len(found) == 1 || !strings.Contains(name, "-")):
		return c.fail(at, "Column outside an aggregate",
			"A group has many values of %q. Add it to group_by, or use an aggregate such as max(%s).%s",
			name, name, c.selfHint(name))
	case len(found) == 1:
		return found[0]
	case len(open) == 1:
		return c.scope.ref(Input{Alias: open[0]}, Column{Name: name, Nullable: true})
	}
	return Column{Name: name, Nullable: true}.Ref("")
}

func (c *checker) selfHint(name string) string {
	if find(c.scope.Self, name) == nil {
		return ""
	}
	return " For the earlier entry of columns, write self." + name + "."
}

// matchGroup returns the group_by entry that e repeats, or nil.
func (c *checker) matchGroup(e hclsyntax.Expression) *Node {
	if len(c.scope.Groups) == 0 || isConstant(e) {
		return nil
	}
	for _, t := range e.Variables() {
		if len(t) == 1 && find(c.scope.Outputs, strings.ToLower(t.RootName())) != nil {
			return nil
		}
	}
	trial := &checker{scope: c.scope.rows(), constants: c.constants}
	n := trial.check(e)
	if trial.diags.HasErrors() {
		return nil
	}
	for _, group := range c.scope.Groups {
		// An entry with an error matches anything, so that the error is reported once.
		hasError := group.Value.Type.Kind == datatype.Unknown && group.Value.Op == OpLiteral
		if hasError || group.Value.String() == n.String() {
			return group.GroupRef()
		}
	}
	return nil
}

func hint(name string, choices []string) string {
	if dash := DashHint(name); dash != "" {
		return dash
	}
	return diag.Suggest(name, choices)
}

func find(entries []Named, name string) *Named {
	if i := slices.IndexFunc(entries, func(n Named) bool { return n.Name == name }); i >= 0 {
		return &entries[i]
	}
	return nil
}

func namesOf(entries []Named) []string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	return names
}
