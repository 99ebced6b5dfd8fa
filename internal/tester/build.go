package tester

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/inspect"
	"github.com/chronoform/chronoform/state"
)

// table is a whole timeline. Its last two columns are the period.
type table struct {
	columns []expr.Column
	key     []string
	rows    []Row
}

// Header implements warehouse.Result. The plan tells the columns more exactly.
func (*table) Header([]expr.Column) error { return nil }

// Row implements warehouse.Result.
func (t *table) Row(values []sql.NullString) error {
	t.rows = append(t.rows, slices.Clone(values))
	return nil
}

// tables holds all of a test's project.
type tables map[hclspec.Address]*table

// buildInFull applies all given rows at once.
func (c *testCase) buildInFull(ctx context.Context, parent string) (tables, hcl.Diagnostics) {
	return c.withWarehouse(ctx, parent, nil, func(b *build) error {
		for _, in := range c.inputs {
			if err := b.deliver(in, "given", in.rows); err != nil {
				return err
			}
		}
		return b.apply(ctx)
	})
}

// buildStepwise builds the tables from the plain rows alone, and then refreshes them once for each commit time. The
// first changes would not tell the types, so those are the full build's.
func (c *testCase) buildStepwise(ctx context.Context, parent string, full tables) (tables, hcl.Diagnostics) {
	instants := c.instants()
	if len(instants) == 0 {
		return full, nil
	}
	return c.withWarehouse(ctx, parent, full, func(b *build) error {
		for _, in := range c.inputs {
			var rows []Row
			if in.isPlain() {
				rows = in.rows
			}
			if err := b.deliver(in, "header", rows); err != nil {
				return err
			}
		}
		if err := b.apply(ctx); err != nil {
			return fmt.Errorf("before the first change: %w", err)
		}
		for i, instant := range instants {
			for _, in := range c.inputs {
				if rows := in.changesAt(instant); rows != nil {
					if err := b.deliver(in, fmt.Sprint("step", i+1), rows); err != nil {
						return err
					}
				}
			}
			if err := b.apply(ctx); err != nil {
				return fmt.Errorf("change by change, at %s: %w", datatype.FormatTime(instant), err)
			}
		}
		return nil
	})
}

// build is a test's project with an open warehouse.
type build struct {
	*testCase
	dir     string
	project *executor.Project
	// plan is the last that was applied.
	plan *planner.Plan
}

// withWarehouse calls use with an empty warehouse, and returns the tables that it leaves there. Unless typed is nil,
// the given tables have its types.
func (c *testCase) withWarehouse(
	ctx context.Context, parent string, typed tables, use func(*build) error,
) (built tables, problems hcl.Diagnostics) {
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, c.problemsOf(err)
	}
	project, err := executor.Open(ctx, c.config(dir, typed), executor.Options{Access: warehouse.Write, Today: c.Today})
	if err != nil {
		return nil, c.problemsOf(err)
	}
	b := &build{testCase: c, dir: dir, project: project}
	if err = use(b); err == nil {
		built, err = b.read(ctx)
	}
	return built, c.problemsOf(errors.Join(err, project.Close(), os.RemoveAll(dir)))
}

func (c *testCase) problemsOf(err error) hcl.Diagnostics {
	var placed hcl.Diagnostics
	if err == nil || errors.As(err, &placed) {
		for _, in := range c.inputs {
			in.claim(placed)
		}
		return placed
	}
	return problemAt(c.DeclRange, "Test cannot run", "%s", c.project.config.Redact(diag.Sentence(err)))
}

// config returns the test's project. It has no checks, which are about real data.
func (c *testCase) config(dir string, typed tables) *hclspec.Config {
	config := c.project.config.Blank()
	config.Dir = dir
	config.Settings.SchemaPrefix = ""
	config.Warehouse = hclspec.Warehouse{Type: hclspec.DuckDB, Path: "warehouse", InMemory: true, Threads: 1}
	config.Sources = []*hclspec.Source{{
		Block:            hclspec.Block{Name: sourceName, DeclRange: c.DeclRange},
		SourceDefinition: hclspec.SourceDefinition{Type: hclspec.Files, Timezone: "UTC"},
		Path:             ".",
	}}
	config.Serving = slices.Clone(c.serving)
	for _, in := range c.inputs {
		staging := *in.staging
		if t := typed[staging.Address()]; t != nil {
			staging.Types = maps.Clone(staging.Types)
			for _, column := range t.columns[:len(t.columns)-2] {
				if column.Type.Kind != datatype.Null {
					staging.Types[column.Name] = column.Type
				}
			}
		}
		config.Staging = append(config.Staging, &staging)
		if in.serving != nil {
			config.Serving = append(config.Serving, in.serving)
		}
	}
	return config
}

// deliver writes one of a given table's files. That of plain rows is a dump, and so is named by its instant.
func (b *build) deliver(in *input, name string, rows []Row) error {
	if in.isPlain() {
		name = b.start().Format("2006-01-02T150405")
	}
	dir := filepath.Join(b.dir, in.block.Table.Address.String())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name+".csv"), in.encode(rows), 0o600)
}

func (b *build) apply(ctx context.Context) error {
	plan, diags := b.project.Plan(ctx, planner.Request{})
	if diags.HasErrors() {
		return slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool { return d.Severity != hcl.DiagError })
	}
	b.plan = plan
	result, err := b.project.Apply(ctx, plan, executor.ApplyOptions{Parallelism: 1})
	for _, step := range result.Steps {
		if step.Status == state.Failed {
			return fmt.Errorf("the table %s fails: %s", step.Address, step.Error)
		}
	}
	return err
}

func (b *build) read(ctx context.Context) (tables, error) {
	layout, instant := b.project.Layout(), datatype.Of(datatype.Timestamp)
	all := tables{}
	for _, change := range b.plan.Tables {
		if change.Table == nil {
			return nil, fmt.Errorf("the table %s %s", change.Address, change.Reason)
		}
		period := []expr.Column{{Name: expr.ActiveFrom, Type: instant}, {Name: expr.ActiveTo, Type: instant}}
		t := &table{columns: slices.Concat(change.Table.Columns, period), key: change.Key}
		var names []string
		for _, column := range t.columns {
			names = append(names, layout.Dialect.Ident(column.Name))
		}
		query := "SELECT " + strings.Join(names, ", ") + " FROM " + layout.Quote(layout.Timeline(change.Address))
		if err := b.project.Browse(ctx, inspect.Query{SQL: query}, t); err != nil {
			return nil, err
		}
		all[change.Address] = t
	}
	return all, nil
}
