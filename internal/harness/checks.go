package harness

import (
	"context"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
)

// ExpectOpenFailures checks those that status shows, each as in "staging.t c failed 2 since 1". It returns the status's
// warnings.
func (p *Project) ExpectOpenFailures(want ...string) (warnings string) {
	p.T.Helper()
	var got []string
	p.Open(warehouse.Read, func(opened *executor.Project) {
		status, err := opened.Status(context.Background(), nil, false)
		p.Must(err)
		for _, f := range status.Checks {
			got = append(got, fmt.Sprintf("%s %s %s %d since %d", f.Table, f.Check, f.Outcome, f.Rows, f.Since))
		}
		warnings = Messages(status.Problems)
	})
	slices.Sort(got)
	ExpectRows(p.T, got, want...)
	return warnings
}

// ExpectChecks runs all checks on demand, and checks their results, each as in "c failed 2".
func (p *Project) ExpectChecks(want ...string) {
	p.T.Helper()
	var got []string
	p.Open(warehouse.Read, func(opened *executor.Project) {
		reports, err := opened.Check(context.Background(), executor.CheckOptions{})
		p.Must(err)
		for _, r := range reports {
			got = append(got, fmt.Sprintf("%s %s %d", r.Check, r.Verdict, r.Rows))
		}
	})
	slices.Sort(got)
	ExpectRows(p.T, got, want...)
}
