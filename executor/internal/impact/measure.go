package impact

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Request tells whose impact to work out.
type Request struct {
	// Config holds the definitions that Plan was made of.
	Config *hclspec.Config
	Start  planner.Start
	Plan   *planner.Plan
	// Samples is how many added, changed and deleted rows to keep of each table.
	Samples int
}

// ErrOutdated means that an apply has changed rows while they were compared.
var ErrOutdated = errors.New("an apply has changed the tables while they were compared")

// Failure tells that a statement has failed on a table's rows. Cause may hold the values of one.
type Failure struct {
	Address hclspec.Address
	Cause   error
	// OfBuild means that the plan's definition fails, so that its apply would too. Otherwise only the comparison has.
	OfBuild bool
}

// Measure works out a plan's impact. A table with a Failure, and all that read it, are Unknown in the report.
func Measure(ctx context.Context, c *conn.Conn, request Request) (report Report, failures []Failure, err error) {
	err = c.WithRetries(ctx, func(ctx context.Context, s conn.Session) error {
		m := newMeasurement(s, request)
		err := m.measureAll(ctx)
		report, failures = m.report, m.failures
		return errors.Join(err, m.dropAll(ctx))
	})
	now, stateErr := c.Peek(ctx)
	if stateErr == nil && len(report) > 0 && hasChanged(request.Start, now) {
		return nil, nil, ErrOutdated // That may be the cause of any error.
	}
	return report, failures, errors.Join(err, stateErr)
}

// hasChanged reports whether a run has written a table or a log since the start was read.
func hasChanged(start planner.Start, now *state.State) bool {
	for _, move := range start.Moves {
		now = now.Moved(state.Layout{}, move)
	}
	for address, table := range start.Tables {
		if now.Tables[address].Changed != table.Changed {
			return true
		}
	}
	for address, log := range start.Logs {
		if now.Logs[address].Changed != log.Changed {
			return true
		}
	}
	return false
}

// measurement is one attempt, on one session.
type measurement struct {
	Request
	session conn.Session
	// before goes by the applied definitions, and after by the plan's.
	before, after *side
	report        Report
	failures      []Failure
	// awaiting tells, for a table whose edit lets other files in and for all that read it, which table that is.
	awaiting map[hclspec.Address]hclspec.Address
}

func newMeasurement(s conn.Session, request Request) *measurement {
	sql := timeline.Generator{Layout: s.Store.Layout, Granularity: request.Plan.Granularity}
	applied := planner.AppliedPreview(request.Config, request.Start)
	wanted := planner.NewPreview(request.Config, request.Start, request.Plan.Request)

	m := &measurement{Request: request, session: s, report: Report{}, awaiting: awaitingFiles(request.Plan)}
	m.after = newSide("cf_new", sql, wanted, request.Start, func(t planner.Previewed) bool {
		return t.Redefined || t.Behind
	})
	// A stored table that lags behind the logs would have the changes that it lacks counted as the edit's.
	sql.Granularity = planner.AppliedGranularity(request.Start.State)
	m.before = newSide("cf_old", sql, applied, request.Start, func(t planner.Previewed) bool { return t.Behind })
	return m
}

// awaitingFiles finds the tables whose edit may bring in files that were passed over so far. Their rows are the edit's
// effect, but no log has them.
func awaitingFiles(plan *planner.Plan) map[hclspec.Address]hclspec.Address {
	awaiting := map[hclspec.Address]hclspec.Address{}
	for _, c := range plan.Tables {
		mayGetFiles := plan.Request.Offline || c.Intake.Method != ""
		if mayGetFiles && slices.ContainsFunc(c.Edits, func(e planner.Edit) bool { return e.Name == "files" }) {
			awaiting[c.Address] = c.Address
		}
		for _, input := range c.DependsOn {
			if origin, ok := awaiting[input]; ok {
				awaiting[c.Address] = origin
			}
		}
	}
	return awaiting
}

func (m *measurement) measureAll(ctx context.Context) error {
	changes := m.affected()
	for i, change := range changes {
		table, err := m.measure(ctx, change)
		if err != nil {
			if ctx.Err() != nil || isOfWarehouse(err) {
				return fmt.Errorf("%s: %w", change.Address, err)
			}
			table = &Table{Unknown: m.noteFailure(change.Address, err)}
		}
		m.report[change.Address] = table

		var later []hclspec.Address
		for _, change := range changes[i+1:] {
			later = append(later, change.Address)
		}
		for _, side := range []*side{m.before, m.after} {
			if err := side.dropAllBut(ctx, m.session, later); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteFailure keeps an error that the rows have caused, and returns why it leaves a table's impact unknown.
func (m *measurement) noteFailure(address hclspec.Address, err error) string {
	build, isOfBuild := errors.AsType[*buildError](err)
	switch {
	case !isOfBuild:
		m.failures = append(m.failures, Failure{Address: address, Cause: err})
		return "its rows cannot be summed or compared"
	case build.side == m.before: // The edit may be what mends that.
		return fmt.Sprintf("%s fails on the captured data as it is applied, so there are no rows to compare with",
			build.owner)
	case !slices.ContainsFunc(m.failures, func(f Failure) bool { return f.Address == build.owner }):
		m.failures = append(m.failures, Failure{Address: build.owner, Cause: build.cause, OfBuild: true})
	}
	return fmt.Sprintf("%s cannot be built from the captured data", build.owner)
}

// isOfWarehouse reports whether an error says nothing about the rows.
func isOfWarehouse(err error) bool {
	return errors.Is(err, warehouse.ErrTransient) || errors.Is(err, warehouse.ErrDenied) ||
		errors.Is(err, duckdb.ErrMemory)
}

func (m *measurement) dropAll(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	return errors.Join(m.before.dropAllBut(ctx, m.session, nil), m.after.dropAllBut(ctx, m.session, nil))
}

// affected lists the changes that redefine a table, and those of all that read one.
func (m *measurement) affected() (changes []*planner.Change) {
	isAffected := map[hclspec.Address]bool{}
	for _, c := range m.Plan.Tables {
		if c.Redefines() || slices.ContainsFunc(c.DependsOn, func(a hclspec.Address) bool { return isAffected[a] }) {
			isAffected[c.Address] = true
			changes = append(changes, c)
		}
	}
	return changes
}

func (m *measurement) measure(ctx context.Context, change *planner.Change) (*Table, error) {
	address := change.Address
	wanted := m.after.tables[address]
	record, exists := m.Start.Tables[address]
	isDestroyed := change.Action == planner.Destroy
	origin, awaitsFiles := m.awaiting[address]
	switch {
	case change.Held():
		return &Table{Unknown: change.Reason}, nil
	case awaitsFiles && !isDestroyed:
		return &Table{Unknown: fmt.Sprintf("%s reads other files, which are not captured yet", origin)}, nil
	case !change.Action.Builds() && !isDestroyed, isDestroyed && !exists:
		return &Table{}, nil
	case wanted.Unknown != "":
		return &Table{Unknown: wanted.Unknown}, nil
	case !isDestroyed && !wanted.Redefined:
		return &Table{Unknown: "it is rebuilt for what the next capture brings"}, nil
	case exists && m.Start.Lacks(m.session.Store.Layout.Timeline(address), record.Columns) != "":
		return &Table{Unknown: "the stored table is not as it was left"}, nil
	}

	c := comparison{session: m.session, sql: m.after.sql, samples: m.Samples}
	if !isDestroyed { // It comes first, so that no failure of the applied definition hides one of the edit.
		if err := m.after.build(ctx, m.session, address, address); err != nil {
			return nil, err
		}
		c.after = &timeline.Variant{Schema: wanted.Table.Schema, Rows: m.after.sql.Timeline(address)}
	}
	if exists {
		if err := m.before.build(ctx, m.session, address, address); err != nil {
			return nil, err
		}
		schema := timeline.Schema{Address: address, Columns: record.Columns, Key: record.Key}
		c.before = &timeline.Variant{Schema: schema, Rows: m.before.sql.Timeline(address)}
	}
	table, err := c.run(ctx)
	if err == nil && !isDestroyed && change.Table != nil {
		planned := change.Table.VisibleNames()
		isCaptured := func(name string) bool { return slices.Contains(wanted.Table.Names(), name) }
		table.Uncaptured = slices.DeleteFunc(planned, isCaptured)
	}
	return table, err
}
