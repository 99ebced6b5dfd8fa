package command

import (
	"context"
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
)

// load reads the project, and keeps it for the snippets and the secrets in messages.
func (f *projectFlags) load() (diags hcl.Diagnostics) {
	f.config, diags = hclspec.Load(f.dir, f.options)
	return diags
}

// report shows diagnostics, and fails if one is an error.
func (f *projectFlags) report(diags hcl.Diagnostics) error {
	f.reported = append(f.reported, diags...)
	if f.view.Diagnostics(diags, f.config); diags.HasErrors() {
		return exitError
	}
	return nil
}

// validate loads and checks the project without opening anything.
func (f *projectFlags) validate() (*planner.Graph, error) {
	f.options.Offline = true
	diags := f.load()
	graph, more := planner.Validate(f.config)
	return graph, f.report(append(diags, more...))
}

// readerFlags are those of a command that reads no block of a table.
func (a *app) readerFlags(cmd *cobra.Command) *projectFlags {
	f := a.projectFlags(cmd)
	f.options.WarehouseOnly = true
	f.addLockTimeout(cmd)
	return f
}

// withSources has a reader take the sources' blocks too, as -data-only does.
func withSources(options hclspec.Options) hclspec.Options {
	options.WarehouseOnly, options.WithoutTables, options.DataOnly = false, true, true
	return options
}

// open calls use while the warehouse is open.
func (f *projectFlags) open(ctx context.Context, access warehouse.Access, use func(*executor.Project) error) error {
	if err := f.report(f.load()); err != nil {
		return err
	}
	project, err := executor.Open(ctx, f.config, executor.Options{Access: access, LockTimeout: f.lockTimeout})
	if err != nil {
		return err
	}
	return closing(project, use(project))
}

// audit calls use with a reader of the warehouse's history, and then shows its warnings.
func (f *projectFlags) audit(ctx context.Context, use func(*audit.Auditor) error) error {
	return f.open(ctx, warehouse.Read, func(project *executor.Project) error {
		return project.Audit(ctx, func(auditor *audit.Auditor) error {
			defer func() { f.view.Warnings(auditor.Warnings) }()
			return use(auditor)
		})
	})
}

// planned is a plan with what it was made from.
type planned struct {
	*planner.Plan
	project *executor.Project
	// problems holds the sources' errors and all warnings.
	problems hcl.Diagnostics
}

func (p planned) shown() view.Plan {
	return view.Plan{Plan: p.Plan, Warehouse: p.project.Name(), Problems: p.problems}
}

// withPlan plans, and calls use while the project is open. Even after an error in the configuration
// it looks at the sources if it can, so that wrong column names come up in the same go.
func (f *projectFlags) withPlan(ctx context.Context, access warehouse.Access, use func(planned) error) (err error) {
	f.options.WithoutTables = f.saved != nil || f.request.DataOnly || f.request.Destroy
	f.options.DataOnly = f.request.DataOnly
	diags := f.load()
	var project *executor.Project
	if !f.config.Invalid {
		project, err = executor.Open(ctx, f.config, executor.Options{Access: access, LockTimeout: f.lockTimeout})
	}
	if project == nil {
		_, more := planner.Validate(f.config)
		if reported := f.report(append(diags, more...)); err == nil {
			return reported
		}
		return err
	}
	defer func() { err = closing(project, err) }()
	var plan *planner.Plan
	var more hcl.Diagnostics
	if f.saved != nil {
		plan, more = project.Replan(ctx, *f.saved)
	} else {
		plan, more = project.Plan(ctx, f.request)
	}
	if f.config = project.Config(); plan == nil || diags.HasErrors() {
		return f.report(append(diags, more...))
	}
	return use(planned{plan, project, append(diags, more...)})
}

// closing closes the project. A failure to do so must not hide behind an exit code.
func closing(project *executor.Project, err error) error {
	closeErr := project.Close()
	if _, reported := errors.AsType[exitCode](err); closeErr != nil && reported {
		return closeErr
	}
	return errors.Join(err, closeErr)
}
