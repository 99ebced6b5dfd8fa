// Package tester runs a project's test blocks.
//
// A test becomes a small project of its own, whose given tables are files, and is applied to a warehouse in memory as
// any project is. So it runs the statements that production runs. The package may import all of the project but cmd.
package tester

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/sync/errgroup"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/internal/scratch"
)

// Result is how a test went.
type Result struct {
	Test     *hclspec.Test
	Duration time.Duration
	// Problems is empty unless the test could not run to its end.
	Problems   hcl.Diagnostics
	Mismatches []Mismatch
}

// Passed reports whether the test ran, and got the rows that it expects.
func (r Result) Passed() bool { return len(r.Problems)+len(r.Mismatches) == 0 }

// Run runs tests side by side, and calls report with their results in their order. The project must be valid. An error
// means that there may be no result for some.
func Run(ctx context.Context, config *hclspec.Config, tests []*hclspec.Test, report func(Result)) error {
	dir, err := scratch.Create()
	if err != nil {
		return err
	}
	project := newOutline(config)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	results := make([]chan Result, len(tests))
	for i := range results {
		results[i] = make(chan Result, 1)
	}
	go func() {
		for i, test := range tests {
			group.Go(func() error {
				results[i] <- run(ctx, project, test, dir)
				return nil
			})
		}
	}()
	for _, pending := range results {
		if result := <-pending; ctx.Err() == nil {
			report(result)
		}
	}
	return errors.Join(ctx.Err(), os.RemoveAll(dir))
}

func run(ctx context.Context, project outline, test *hclspec.Test, parent string) (result Result) {
	result.Test = test
	if ctx.Err() != nil {
		return result
	}
	started := time.Now()
	defer func() {
		result.Duration = time.Since(started)
		diag.Blame(result.Problems, "test."+test.Name)
		result.Problems = diag.Fold(result.Problems)
	}()

	c, problems := project.newCase(test)
	if problems != nil {
		result.Problems = problems
		return result
	}
	full, problems := c.buildInFull(ctx, parent)
	if problems != nil {
		result.Problems = problems
		return result
	}
	for _, expectation := range test.Expect {
		mismatch, problem := check(expectation, full[expectation.Table.Address])
		if problem != nil {
			result.Problems = append(result.Problems, problem)
		} else if mismatch != nil {
			result.Mismatches = append(result.Mismatches, *mismatch)
		}
	}
	if !result.Passed() {
		return result
	}
	stepwise, problems := c.buildStepwise(ctx, parent, full)
	if problems != nil {
		result.Problems = problems
		return result
	}
	result.Mismatches = disagreements(full, stepwise)
	return result
}

func problemAt(at hcl.Range, summary, detail string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{diag.Errorf(at, summary, detail, args...)}
}
