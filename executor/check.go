package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/internal/apply"
	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// CheckOptions tell which checks to run.
type CheckOptions struct {
	// Names selects some; without any, all.
	Names []string
	// Declared, if not nil, is the project with its tables and checks. It only serves to tell what is not applied yet.
	Declared *hclspec.Config
	// Samples, if not 0, is the most failing rows that a report has.
	Samples int
}

// CheckVerdict is how a check that was run on demand has ended.
type CheckVerdict string

// The verdicts.
const (
	CheckPassed CheckVerdict = "passed"
	CheckFailed CheckVerdict = "failed"
	// CheckSkipped means that it has nothing to judge yet.
	CheckSkipped CheckVerdict = "skipped"
	// CheckNotRun means that it is applied or was asked for by name, but could not be run.
	CheckNotRun CheckVerdict = "not_run"
)

// CheckReport is the result of one check on all stored rows.
type CheckReport struct {
	// Violation has only Table, Check and Severity unless the check has passed or failed.
	Violation
	Verdict CheckVerdict
	// Notes tell why it was not run, or what the verdict does not cover.
	Notes []string
}

// Bad reports whether a check of severity error has failed, or any check could not be run.
func (r CheckReport) Bad() bool {
	return r.Verdict == CheckNotRun || r.Verdict == CheckFailed && r.Severity == hclspec.Error
}

// Check runs the applied checks on all stored rows. It writes nothing, takes no lock and contacts no source. The
// reports are in the order of their tables and names.
func (p *Project) Check(ctx context.Context, options CheckOptions) (reports []CheckReport, err error) {
	err = p.Audit(ctx, func(a *audit.Auditor) error {
		applied, err := p.appliedChecks(a.State)
		if err != nil {
			return err
		}
		blocks, err := selectChecks(applied, options)
		if err != nil {
			return err
		}
		edited := editedChecks(options.Declared, a.State)
		rejections, _ := readRejections(ctx, a) // They only add a note, and a reader may lack the right.
		for _, block := range blocks {
			r := CheckReport{
				Violation: Violation{Table: block.Table.Address, Check: block.Name, Severity: block.Severity},
			}
			if slices.Contains(applied, block) {
				r.run(ctx, a, options.Samples)
				r.noteEdit(edited)
			} else {
				r.skipUnapplied(a.State)
			}
			if r.Verdict == CheckSkipped && len(options.Names) > 0 {
				r.Verdict = CheckNotRun
			}
			r.noteRejection(rejections[r.Table])
			r.redact(p.config)
			reports = append(reports, r)
		}
		return ctx.Err()
	})
	return reports, err
}

func (p *Project) appliedChecks(st *state.State) ([]*hclspec.Check, error) {
	isManaged := func(address hclspec.Address) bool { return !st.Logs[address].Released }
	if !slices.ContainsFunc(st.VisibleTables(), isManaged) {
		return nil, nil
	}
	applied, diags := planner.AsApplied(p.config, st)
	if applied == nil || applied.Invalid {
		return nil, brief.Error(diags)
	}
	return applied.Checks, nil
}

// selectChecks returns the wanted ones among the applied checks and those that are only declared.
func selectChecks(applied []*hclspec.Check, options CheckOptions) ([]*hclspec.Check, error) {
	blocks := slices.Clone(applied)
	var known []string
	for _, block := range applied {
		known = append(known, block.Name)
	}
	if options.Declared != nil {
		for _, block := range options.Declared.Checks {
			if !slices.Contains(known, block.Name) {
				blocks = append(blocks, block)
				known = append(known, block.Name)
			}
		}
	}
	var wanted []string
	for _, written := range options.Names {
		name := strings.TrimPrefix(strings.ToLower(written), planner.CheckPrefix) // A plan shows it with the prefix.
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no check %q.%s", written, diag.Suggest(name, known))
		}
		wanted = append(wanted, name)
	}
	if wanted != nil {
		blocks = slices.DeleteFunc(blocks, func(c *hclspec.Check) bool { return !slices.Contains(wanted, c.Name) })
	}
	slices.SortFunc(blocks, func(a, b *hclspec.Check) int {
		return cmp.Or(a.Table.Address.Compare(b.Table.Address), cmp.Compare(a.Name, b.Name))
	})
	return blocks, nil
}

// editedChecks returns what an apply of the project would do to checks. A project that cannot be planned has none.
func editedChecks(declared *hclspec.Config, st *state.State) (edits []planner.Edit) {
	if declared == nil || declared.Invalid {
		return nil
	}
	start, _ := planner.AfterMoves(declared, st) // The command plan reports the project's errors.
	plan, _ := planner.Make(planner.WithDiscovered(declared, start.State), start, nil, planner.Request{Offline: true})
	if plan == nil {
		return nil
	}
	for _, change := range plan.Tables {
		edits = append(edits, change.Edits...)
	}
	return edits
}

// run fills in the verdict of an applied check.
func (r *CheckReport) run(ctx context.Context, a *audit.Auditor, samples int) {
	checker, check, err := typedCheck(a, r.Table, r.Check)
	if err == nil {
		err = r.judge(ctx, checker, check, a.State, samples)
	}
	if err != nil {
		r.Verdict = CheckNotRun
		r.Notes = append(r.Notes, err.Error())
	}
}

// typedCheck returns an applied check with what runs it, unless the stored tables do not fit its definition.
func typedCheck(a *audit.Auditor, address hclspec.Address, name string) (apply.Checker, timeline.Check, error) {
	plan, err := a.Applied()
	if err != nil {
		return apply.Checker{}, timeline.Check{}, err
	}
	table, reason := audit.Typed(plan, address)
	if table == nil {
		return apply.Checker{}, timeline.Check{}, fmt.Errorf("%s cannot be checked, since %s", address, reason)
	}
	i := slices.IndexFunc(table.Checks, func(c timeline.Check) bool { return c.Name == name })
	if i < 0 {
		return apply.Checker{}, timeline.Check{}, fmt.Errorf("its applied definition no longer fits %s", address)
	}
	generator := timeline.Generator{Layout: a.Layout, Granularity: plan.Granularity}
	return apply.Checker{Conn: a.Conn, SQL: generator, Table: table}, table.Checks[i], nil
}

func (r *CheckReport) judge(
	ctx context.Context, checker apply.Checker, check timeline.Check, st *state.State, samples int,
) error {
	scope := timeline.CheckScope{Samples: samples}
	if check.References != nil {
		own, referenced := st.Tables[r.Table], st.Tables[check.References.Table.Address]
		note, err := checker.Unjudged(ctx, check, "", own, referenced)
		if err != nil {
			return err
		}
		if note != "" {
			r.Notes = append(r.Notes, "it "+note)
		}
		scope.Through = apply.BothComplete(own, referenced)
		if scope.Through.IsZero() {
			r.Verdict = CheckSkipped
			r.Notes = append(r.Notes, "there is no instant yet through which both tables are complete")
			return nil
		}
	}
	v, err := checker.Run(ctx, check, scope)
	if err != nil {
		return err
	}
	r.Violation = Violation(v)
	r.Verdict = CheckPassed
	if v.Rows > 0 {
		r.Verdict = CheckFailed
	}
	return nil
}

func (r *CheckReport) skipUnapplied(st *state.State) {
	r.Verdict = CheckSkipped
	note := `it is not applied yet; run "chronoform apply"`
	if _, isBuilt := st.Tables[r.Table]; !isBuilt {
		note = fmt.Sprintf(`%s is not built yet; run "chronoform apply"`, r.Table)
	}
	r.Notes = append(r.Notes, note)
}

func (r *CheckReport) noteEdit(edits []planner.Edit) {
	if slices.ContainsFunc(edits, func(e planner.Edit) bool { return e.Name == planner.CheckPrefix+r.Check }) {
		r.Notes = append(r.Notes, "this is the check as it was applied; the project's edit of it is not applied yet")
	}
}

// noteRejection tells of rows that fail the check but are not stored, so that no verdict covers them.
func (r *CheckReport) noteRejection(rejections []state.CheckResult) {
	for _, rejection := range rejections {
		if rejection.Check == r.Check {
			r.Notes = append(r.Notes, fmt.Sprintf("it rejected %s in run %d, and holds the table back",
				diag.Count(rejection.Rows, "row"), rejection.Run))
		}
	}
}

// redact takes the project's secrets out of the notes, which can quote a server's error.
func (r *CheckReport) redact(config *hclspec.Config) {
	for i, note := range r.Notes {
		r.Notes[i] = config.Redact(note)
	}
}
