package harness

import (
	"context"
	"errors"
	"strings"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// This file serves the tests in which something is wrong with the table t, and the table calm, of the same source,
// must not notice.

// CalmTable creates the table calm, on PostgreSQL or SQL Server.
const CalmTable = "CREATE TABLE calm (id int PRIMARY KEY, n int); INSERT INTO calm VALUES (1, 0);"

// SetsAside checks that an apply fails for staging.t alone, with these texts in its error, and that status gives them
// afterwards. It returns the error.
func (p *Project) SetsAside(wanted ...string) (message string) {
	p.T.Helper()
	o := p.TryApply()
	p.Must(o.Err)
	for _, step := range o.Steps {
		mustFail := step.Address.String() == "staging.t"
		if failed := step.Status == state.Failed; failed != mustFail {
			p.T.Fatalf("%s has %s: %s", step.Address, step.Status, step.Error)
		}
	}
	if o.Status != state.Failed {
		p.T.Fatalf("the apply has %s, want %q", o.Status, wanted)
	}
	message = o.Step("staging.t").Error
	Contains(p.T, message, wanted...)
	Contains(p.T, p.problems(), wanted...)
	return message
}

// Recovers checks that an apply succeeds, and that no table is set aside afterwards.
func (p *Project) Recovers(request planner.Request) {
	p.T.Helper()
	p.ApplyWith(request)
	if problems := p.problems(); problems != "" {
		p.T.Fatalf("a table is still set aside: %s", problems)
	}
}

// problems returns the messages that status gives.
func (p *Project) problems() (messages string) {
	p.T.Helper()
	p.Open(warehouse.Read, func(opened *executor.Project) {
		status, err := opened.Status(context.Background(), nil, false)
		p.Must(err)
		messages = Messages(status.Problems)
	})
	return messages
}

// ErrLogFull is the error of RefusingLogOfT.
var ErrLogFull = errors.New("the log of t is full")

// RefusingLogOfT returns a spy that fails each statement that would record new entries of staging.t.
func RefusingLogOfT() *Spy {
	return &Spy{Before: func(statement string) (string, error) {
		if strings.Contains(statement, `"logs"`) && strings.Contains(statement, "'staging.t'") {
			return "", ErrLogFull
		}
		return statement, nil
	}}
}
