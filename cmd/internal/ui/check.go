package ui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

type appliedCheck struct {
	Name  string
	Table hclspec.Address
	// Rule is empty for a check that has kept its own definition from being applied.
	Rule string
}

func checksOf(st *state.State, table hclspec.Address) (checks []appliedCheck) {
	for _, setting := range st.Tables[table].Definition {
		if name, isCheck := strings.CutPrefix(setting.Name, planner.CheckPrefix); isCheck {
			checks = append(checks, appliedCheck{Name: name, Table: table, Rule: setting.Value})
		}
	}
	return checks
}

// checkLine is a check with its last results, the oldest first.
type checkLine struct {
	appliedCheck
	Results []checkResult
	// Now is how it stands, as status tells that.
	Now checkResult
}

type checkResult struct {
	state.CheckResult
	// Started is when its run did.
	Started time.Time
}

// Badge tells the outcome.
func (r checkResult) Badge() Badge {
	switch r.Outcome {
	case state.CheckPassed:
		return Badge{Good, "Passes"}
	case state.CheckFailed:
		return Badge{Warning, "Fails"}
	case state.CheckRejected:
		return Badge{Bad, "Holds its table back"}
	}
	return notCounted
}

// readChecks returns the check with a name, or all, each with so many results. Those that need attention come first.
func readChecks(ctx context.Context, a *audit.Auditor, name string, limit int) ([]checkLine, error) {
	lines := map[string]checkLine{}
	for _, table := range a.State.VisibleTables() {
		for _, c := range checksOf(a.State, table) {
			line := checkLine{appliedCheck: c}
			if tally, isCurrent := a.State.Tables[table].Tally(c.Name); isCurrent {
				line.Now.CheckResult = tally.Result(table, c.Name)
			}
			lines[c.Name] = line
		}
	}
	if a.State.Has(a.Layout.Rejections()) {
		rejections, err := a.Rejections(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range slices.Concat(slices.Collect(maps.Values(rejections))...) {
			check := appliedCheck{Name: r.Check, Table: r.Table, Rule: lines[r.Check].Rule}
			lines[r.Check] = checkLine{appliedCheck: check, Now: checkResult{CheckResult: r}}
		}
	}
	results, err := a.LastCheckResults(ctx, a.State, name, limit)
	if err != nil {
		return nil, err
	}
	for _, r := range results {
		if line, isApplied := lines[r.Check]; isApplied {
			line.Results = append(line.Results, checkResult{CheckResult: r})
			lines[r.Check] = line
		}
	}
	maps.DeleteFunc(lines, func(other string, _ checkLine) bool { return name != "" && other != name })
	return slices.SortedFunc(maps.Values(lines), func(a, b checkLine) int {
		return cmp.Or(cmp.Compare(a.Now.Badge().Tone, b.Now.Badge().Tone), cmp.Compare(a.Name, b.Name))
	}), nil
}

// checkPage shows one check over time, and the rows that fail it now.
type checkPage struct {
	Frame
	Check checkLine
	// Newest has the results in the order in which they are listed.
	Newest []checkResult

	// Report is nil in an export.
	Report  *executor.CheckReport
	Columns []Column
	Rows    []gridRow
}

// IsRejecting reports whether the check holds its table back.
func (p *checkPage) IsRejecting() bool { return p.Check.Now.Outcome == state.CheckRejected }

// Passes reports whether the check has just passed on all stored rows.
func (p *checkPage) Passes() bool { return p.Report != nil && p.Report.Verdict == executor.CheckPassed }

func (v *visit) check(ctx context.Context) (page, error) {
	const resultsShown = 200
	name := v.params.Get("name")
	p := &checkPage{Frame: Frame{Kind: "check", Title: "Check " + name}}
	var table audit.Table
	err := v.project.Audit(ctx, func(a *audit.Auditor) error {
		checks, err := readChecks(ctx, a, name, resultsShown)
		if err != nil {
			return err
		}
		if name == "" || checks == nil {
			return notFound(fmt.Errorf("there is no check %q", name))
		}
		p.Check = checks[0]
		table, _ = a.Table(p.Check.Table.String()) // One that was never built has no rows to link to.
		return p.addStarts(ctx, a)
	})
	if err != nil || v.links.static || p.Check.Rule == "" {
		return p, err
	}
	const rowsShown = 100
	reports, err := v.project.Check(ctx, executor.CheckOptions{Names: []string{name}, Samples: rowsShown})
	if err != nil {
		return nil, err
	}
	p.addRows(table, reports[0])
	return p, nil
}

func (p *checkPage) addStarts(ctx context.Context, a *audit.Auditor) error {
	results := p.Check.Results
	if results == nil {
		return nil
	}
	starts, err := a.RunStarts(ctx, results[0].Run, results[len(results)-1].Run)
	for i, r := range results {
		results[i].Started = starts[r.Run]
	}
	p.Newest = slices.Clone(results)
	slices.Reverse(p.Newest)
	return err
}

// addRows takes a report, whose samples start with the table's key and may end with the instant from which they fail.
func (p *checkPage) addRows(t audit.Table, report executor.CheckReport) {
	p.Report = &report
	sampled := audit.Table{Schema: timeline.Schema{Address: t.Address, Columns: report.Columns, Key: t.Key}}
	p.Columns = columnsOf(sampled)
	for _, sample := range report.Samples {
		at := report.At
		if last := len(sample) - 1; report.Columns[last].Name == expr.ActiveFrom {
			at, _ = datatype.ParseTime(sample[last].String) // The warehouse has written it.
		}
		cells := cellsOf(p.Columns, audit.Difference{New: sample}, longestInList)
		p.Rows = append(p.Rows, gridRow{Cells: cells, Link: rowLink(sampled, sample, &at).String()})
	}
}
