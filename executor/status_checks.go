package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// OpenFailure is a check that stored rows fail, or that holds its table back. One check can do both.
type OpenFailure struct {
	state.CheckResult
	// Through is the instant as of which stored rows fail a check of references, and else zero.
	Through time.Time
}

// readChecks fills in the open failures of the status's tables. Without names it adds those of the tables that were
// never built. What it cannot tell becomes a warning.
func (s *Status) readChecks(ctx context.Context, a *audit.Auditor, names []string) {
	var shown, uncounted []hclspec.Address
	for _, t := range s.Tables {
		shown = append(shown, t.Address)
		if t.Released {
			continue
		}
		failures, isCounted := storedFailures(t.Address, a.State.Tables[t.Address])
		s.Checks = append(s.Checks, failures...)
		if !isCounted {
			uncounted = append(uncounted, t.Address)
		}
	}
	if uncounted != nil {
		s.Problems = append(s.Problems, diag.Warningf(hcl.Range{}, "Failing rows are not counted yet",
			`The next apply counts the rows that fail the checks of %s. Until then, run "chronoform check".`,
			brief.List(uncounted, ", ")))
	}

	rejections, err := readRejections(ctx, a)
	if err != nil {
		s.Problems = append(s.Problems,
			diag.Warningf(hcl.Range{}, "Cannot tell which checks hold a table back", "%s", diag.Sentence(err)))
	}
	for address, results := range rejections {
		if len(names) > 0 && !slices.Contains(shown, address) {
			continue
		}
		for _, result := range results {
			s.Checks = append(s.Checks, OpenFailure{CheckResult: result})
		}
	}
	slices.SortFunc(s.Checks, func(a, b OpenFailure) int {
		return cmp.Or(a.Table.Compare(b.Table), cmp.Compare(a.Check, b.Check), cmp.Compare(a.Outcome, b.Outcome))
	})
}

// storedFailures returns the applied checks of a table that its rows fail, and whether each check has a count.
func storedFailures(address hclspec.Address, record state.Table) (failures []OpenFailure, isCounted bool) {
	isCounted = true
	for _, setting := range record.Definition {
		name, isCheck := strings.CutPrefix(setting.Name, planner.CheckPrefix)
		if !isCheck {
			continue
		}
		tally, isCurrent := record.Tally(name)
		if !isCurrent {
			isCounted = false
		} else if tally.Rows > 0 {
			failures = append(failures, OpenFailure{tally.Result(address, name), record.Checked[name].Through})
		}
	}
	return failures, isCounted
}

// readRejections returns an error with a remedy if this role cannot read them.
func readRejections(ctx context.Context, a *audit.Auditor) (map[hclspec.Address][]state.CheckResult, error) {
	table := a.Layout.Rejections()
	if !a.State.Has(table) { // Snowflake hides a table from a role that has no right on it.
		return nil, fmt.Errorf("the table %s does not exist yet, or this role cannot see it. "+
			"The next apply creates it, and status needs SELECT on it", table)
	}
	rejections, err := a.Rejections(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot %w. This role needs SELECT on that table", err)
	}
	return rejections, nil
}
