package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/rowfunc"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/internal/bind"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// DryRun is a query that reads no table and gives no row. It fails unless the warehouse takes the text of an sql() for
// an expression of one row.
type DryRun struct {
	Address hclspec.Address
	// Written is where the text is.
	Written hcl.Range
	Query   string
}

// DryRuns returns one for each sql() of the tables that the plan defines anew. Those of other tables have run before,
// and get one only if they may read how a row is stored, which works and gives other values from run to run.
func (p *Plan) DryRuns(d dialect.Dialect) (runs []DryRun) {
	for _, c := range p.Tables {
		if c.Table == nil || p.Request.DataOnly {
			continue
		}
		for _, use := range sqlUses(c.Table) {
			if c.Redefines() || slices.ContainsFunc(use.call.BareNames(), isStorageName) {
				runs = append(runs, DryRun{Address: c.Address, Written: use.call.Written(), Query: use.dryRun(d)})
			}
		}
	}
	return runs
}

func isStorageName(name string) bool {
	isSystemColumn := dialect.Postgres{}.Fit(name) == name+"_"
	return name == sql.Row || name == "rowid" || isSystemColumn || strings.HasPrefix(name, state.ReservedPrefix)
}

// sqlUse is a call of sql(), with the columns that its text can name bare.
type sqlUse struct {
	call    *expr.Node
	visible []expr.Column
}

func sqlUses(t *timeline.Table) (uses []sqlUse) {
	add := func(visible []expr.Column, trees ...*expr.Node) {
		for _, call := range bind.SQLCalls(trees...) {
			if !slices.ContainsFunc(uses, func(u sqlUse) bool { return u.call.Written() == call.Written() }) {
				uses = append(uses, sqlUse{call: call, visible: visible})
			}
		}
	}
	for _, step := range t.Joins {
		add(step.Table.Columns, step.On)
	}
	switch t.Operator {
	case hclspec.Join:
		add(slices.Concat(joinedColumns(t), computedColumns(t)), t.Expressions()...)
	case hclspec.Aggregate:
		add(t.From.Columns, expr.Collect((*expr.Node).IsAggregate, t.Expressions()...)...)
		add(t.From.Columns, t.Where)
		visible := computedColumns(t)
		for _, group := range t.GroupBy {
			add(t.From.Columns, group.Value)
			visible = append(visible, group.Column())
		}
		add(visible, t.Expressions()...)
	default:
		add(slices.Concat(t.From.Columns, computedColumns(t)), t.Expressions()...)
	}
	for _, check := range t.Checks {
		add(t.Columns, check.Assert)
		add(t.Columns, check.Unique...)
		if check.References != nil {
			add(check.References.Table.Columns, check.References.On)
		}
	}
	return uses
}

// joinedColumns returns the inputs' columns by the names that they have between the steps of a join.
func joinedColumns(t *timeline.Table) (columns []expr.Column) {
	for _, column := range expr.Columns(t.Expressions()...) {
		columns = append(columns, expr.Column{Name: column.Table + "." + column.Text, Type: column.Type})
	}
	return columns
}

// computedColumns returns the table's own columns, but for those whose text names themselves.
func computedColumns(t *timeline.Table) (columns []expr.Column) {
	for i, value := range t.Values {
		namesItself := func(call *expr.Node) bool { return slices.Contains(call.BareNames(), t.Columns[i].Name) }
		if !slices.ContainsFunc(bind.SQLCalls(value), namesItself) {
			columns = append(columns, t.Columns[i])
		}
	}
	return columns
}

// dryRun puts the call into a WHERE, where no warehouse takes an aggregate, a window or a set-returning function.
// A typed NULL stands for each value but a literal, which some functions need.
func (u sqlUse) dryRun(d dialect.Dialect) string {
	row := sql.List{sql.As(sql.Int(1), sql.Plain("cf_one"))}
	names := u.call.BareNames()
	for _, column := range u.visible {
		if i := slices.Index(names, column.Name); i >= 0 {
			row = append(row, sql.As(sql.NullOf(column.Type), sql.Ident(column.Name)))
			names = slices.Delete(names, i, i+1)
		}
	}
	call := *u.call
	call.Args = slices.Clone(call.Args)
	for i, arg := range call.Args {
		if arg.Op != expr.OpFragment && !isPlainConstant(arg) {
			value := expr.Column{Name: fmt.Sprintf("cf_value%d", i), Type: arg.Type}
			row = append(row, sql.As(sql.NullOf(value.Type), sql.Ident(value.Name)))
			call.Args[i] = value.Ref("")
		}
	}
	alias := "cf_row" // With its usual alias, the bare name r would pass as the whole row.
	if call.Qualifies(sql.Row) {
		alias = sql.Row
	}
	leaf := sql.Leaf(func(column *expr.Node) sql.Value { return sql.Ident(column.Text) })
	return sql.Render(d, sql.Select{
		Columns: sql.Int(1),
		From:    sql.Select{Columns: row, Fenced: true},
		Alias:   alias,
		Where:   sql.And{sql.Holds(sql.False), sql.IsNull(leaf.Value(&call))},
	})
}

// isPlainConstant reports whether a value reads no row, and needs none of the routines that an apply installs.
func isPlainConstant(n *expr.Node) bool {
	varying := []expr.Op{
		expr.OpColumn, expr.OpGroup, expr.OpSQL, expr.OpCast, expr.OpRemainder, expr.OpDivide,
		expr.OpToday,
	}
	return expr.Collect(func(n *expr.Node) bool {
		return slices.Contains(varying, n.Op) || n.IsAggregate() || rowfunc.Named(string(n.Op)) != nil
	}, n) == nil
}
