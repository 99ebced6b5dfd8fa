package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// DataOnly is the request of a scheduled run, which deploys no edit.
var DataOnly = planner.Request{DataOnly: true}

// OneAtATime makes an apply send its statements in a repeatable order.
var OneAtATime = executor.ApplyOptions{Parallelism: 1}

// Outcome is the result of an apply, with its plan.
type Outcome struct {
	executor.Result
	// Plan is what was applied.
	Plan *planner.Plan
	// Diags holds the plan's errors and warnings.
	Diags hcl.Diagnostics
	// Err is what Apply has returned. A failed step is no such error.
	Err error
}

// Step returns what the apply did to a table or a source. Its status is empty if the apply did nothing to it.
func (o Outcome) Step(address string) state.Step {
	for _, step := range o.Steps {
		if step.Address.String() == address {
			return step
		}
	}
	return state.Step{}
}

// Notes returns the plan's notes on a table, one on a line.
func (o Outcome) Notes(address string) string {
	return strings.Join(Change(o.Plan, address).Notes, "\n")
}

// Plan plans the whole project. The plan is nil if an error has stopped it.
func (p *Project) Plan() (*planner.Plan, hcl.Diagnostics) {
	p.T.Helper()
	return p.TryPlan(planner.Request{})
}

// TryPlan is Plan for any request.
func (p *Project) TryPlan(request planner.Request) (plan *planner.Plan, diags hcl.Diagnostics) {
	p.T.Helper()
	p.Open(warehouse.Read, func(opened *executor.Project) {
		plan, diags = opened.Plan(context.Background(), request)
	})
	return plan, diags
}

// Try plans and applies. There must be a plan, but the apply may fail. The plan goes through JSON on its way, which
// shows that it is plain data.
func (p *Project) Try(ctx context.Context, request planner.Request) (o Outcome) {
	p.T.Helper()
	p.Open(warehouse.Write, func(opened *executor.Project) {
		plan, diags := opened.Plan(ctx, request)
		if plan == nil {
			p.T.Fatalf("plan: %v", diags.Errs())
		}
		o.Diags = diags
		encoded, err := json.Marshal(plan)
		p.Must(err)
		p.Must(json.Unmarshal(encoded, &o.Plan))
		o.Result, o.Err = opened.Apply(ctx, o.Plan, executor.ApplyOptions{})
	})
	return o
}

// TryApply is Try for the whole project.
func (p *Project) TryApply() Outcome {
	p.T.Helper()
	return p.Try(context.Background(), planner.Request{})
}

// Apply applies these targets, or the whole project if there are none. It must succeed.
func (p *Project) Apply(targets ...string) Outcome {
	p.T.Helper()
	return p.ApplyWith(planner.Request{Targets: Addresses(targets...)})
}

// Resync applies with -resync for a table or a source. It must succeed.
func (p *Project) Resync(address string) Outcome {
	p.T.Helper()
	return p.ApplyWith(planner.Request{Resync: Addresses(address)})
}

// ApplyWith is Try for an apply that must succeed.
func (p *Project) ApplyWith(request planner.Request) Outcome {
	p.T.Helper()
	o := p.Try(context.Background(), request)
	p.Must(o.Err)
	if o.Status != state.Succeeded {
		p.T.Fatalf("apply %s: %+v", o.Status, o.Steps)
	}
	return o
}

// Refused checks that the plan has an error, and these texts in its messages. It returns the messages.
func (p *Project) Refused(wanted ...string) string {
	p.T.Helper()
	_, diags := p.Plan()
	if !diags.HasErrors() {
		p.T.Fatalf("the plan has no error, want %q; it says: %s", wanted, Messages(diags))
	}
	Contains(p.T, Messages(diags), wanted...)
	return Messages(diags)
}

// Fails checks that an apply fails, with these texts in its steps.
func (p *Project) Fails(wanted ...string) {
	p.T.Helper()
	o := p.TryApply()
	p.Must(o.Err)
	if o.Status != state.Failed {
		p.T.Fatalf("the apply has %s, want %q", o.Status, wanted)
	}
	Contains(p.T, fmt.Sprintf("%+v", o.Steps), wanted...)
}

var lockID = regexp.MustCompile(`force-unlock (\w+)`)

// HeldLock checks that another process finds the warehouse locked, and returns the id of the lock from its error.
func (p *Project) HeldLock() string {
	p.T.Helper()
	_, err := p.Twin().TryOpen(warehouse.Write)
	if !errors.Is(err, warehouse.ErrLocked) {
		p.T.Fatalf("the warehouse is not locked: %v", err)
	}
	Contains(p.T, err.Error(), "@", "(PID ", "-lock-timeout")
	return lockID.FindStringSubmatch(err.Error())[1]
}

// Addresses parses addresses such as staging.t, and panics on one that is malformed.
func Addresses(texts ...string) (addresses []hclspec.Address) {
	for _, text := range texts {
		address, err := hclspec.ParseAddress(text)
		if err != nil {
			panic(err)
		}
		addresses = append(addresses, address)
	}
	return addresses
}

// Change returns what a plan does to a table, and panics if the plan lacks the table.
func Change(plan *planner.Plan, address string) *planner.Change {
	i := slices.IndexFunc(plan.Tables, func(c *planner.Change) bool { return c.Address.String() == address })
	return plan.Tables[i]
}

// Messages returns the summary and the detail of each diagnostic.
func Messages(diags hcl.Diagnostics) string {
	var text strings.Builder
	for _, d := range diags {
		text.WriteString(d.Summary + ": " + d.Detail + "\n")
	}
	return text.String()
}

// ExpectActions checks all that a plan does to tables, in its order. An example of want is "refresh t, rebuild s".
func ExpectActions(t testing.TB, plan *planner.Plan, want string) {
	t.Helper()
	var actions []string
	for _, c := range plan.Tables {
		if c.Action != planner.None {
			actions = append(actions, string(c.Action)+" "+c.Address.Name)
		}
	}
	if got := strings.Join(actions, ", "); got != want {
		t.Errorf("the plan is %q, want %q", got, want)
	}
}

// ExpectOrigin checks how the plan has meant a staging table's new entries to come into its log.
func ExpectOrigin(t testing.TB, o Outcome, address string, want state.Origin) {
	t.Helper()
	if got := Change(o.Plan, address).Intake; got.Method != want {
		t.Fatalf("%s is planned by %+v, want %q", address, got, want)
	}
}

// TryErase erases without asking.
func (p *Project) TryErase(options executor.EraseOptions) (erasure executor.Erasure, err error) {
	p.T.Helper()
	options.Approve = func(executor.ErasurePreview) bool { return true }
	p.Open(warehouse.Write, func(opened *executor.Project) {
		erasure, err = opened.Erase(context.Background(), options)
	})
	return erasure, err
}
