package command

import (
	"context"
	"errors"

	"github.com/hashicorp/hcl/v2"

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
	f.view.Diagnostics(diags, f.config)
	if diags.HasErrors() {
		return exitError
	}
	return nil
}

// validate loads and checks the project without opening anything.
func (f *projectFlags) validate() (*planner.Graph, error) {
	f.options.Offline = true
	return f.checkOffline(f.load())
}

// checkOffline checks what needs no connection, and reports the problems together with those from loading.
func (f *projectFlags) checkOffline(fromLoading hcl.Diagnostics) (*planner.Graph, error) {
	graph, more := planner.Validate(f.config)
	return graph, f.report(append(fromLoading, more...))
}

func (f *projectFlags) openProject(ctx context.Context, access warehouse.Access) (*executor.Project, error) {
	options := executor.Options{Access: access, LockTimeout: f.lockTimeout, Version: currentVersion()}
	project, err := executor.Open(ctx, f.config, options)
	if err == nil {
		f.view.Warnings(project.Warnings())
	}
	return project, err
}

// open calls use while the warehouse is open.
func (f *projectFlags) open(ctx context.Context, access warehouse.Access, use func(*executor.Project) error) error {
	if err := f.report(f.load()); err != nil {
		return err
	}
	project, err := f.openProject(ctx, access)
	if err != nil {
		return err
	}
	return closeProject(project, use(project))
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

func (p planned) forView() view.Plan {
	return view.Plan{Plan: p.Plan, Warehouse: p.project.Name(), Problems: p.problems}
}

// withPlan plans, and calls use while the project is open. Even after an error in the configuration it looks at the
// sources if it can, so that wrong column names are reported in the same run.
func (f *projectFlags) withPlan(ctx context.Context, access warehouse.Access, use func(planned) error) (err error) {
	f.options.WithoutTables = f.saved != nil || f.request.DataOnly || f.request.Destroy
	f.options.WithGroups = f.saved == nil && len(f.request.Targets)+len(f.request.Rebuild) > 0
	f.options.DataOnly = f.request.DataOnly
	diags := f.load()
	if f.config.Invalid {
		_, err = f.checkOffline(diags)
		return err
	}
	project, err := f.openProject(ctx, access)
	if err != nil {
		_, _ = f.checkOffline(diags) // It shows the project's errors too. The command fails in any case.
		return err
	}
	defer func() { err = closeProject(project, err) }()
	plan, more := f.makePlan(ctx, project)
	f.config = project.Config() // Planning may have put the applied definitions in the place of the project's.
	if plan == nil || diags.HasErrors() {
		return f.report(append(diags, more...))
	}
	return use(planned{Plan: plan, project: project, problems: append(diags, more...)})
}

func (f *projectFlags) makePlan(ctx context.Context, project *executor.Project) (*planner.Plan, hcl.Diagnostics) {
	if f.saved != nil {
		return project.Replan(ctx, *f.saved)
	}
	return project.Plan(ctx, f.request)
}

// closeProject adds a failure to close to the command's error. It replaces an exit code, which would hide it.
func closeProject(project *executor.Project, err error) error {
	closeErr := project.Close()
	if closeErr != nil && isReported(err) {
		return closeErr
	}
	return errors.Join(err, closeErr)
}
