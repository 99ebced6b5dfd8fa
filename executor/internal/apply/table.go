package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/postgres"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// changeTable makes the change of a table and those of its hidden stages, each in a transaction of its own. They share
// one step, which commits with the table.
func (a *applier) changeTable(ctx context.Context, change *planner.Change, step *state.Step) error {
	a.mu.Lock()
	setAside := a.setAside[change.Address]
	a.mu.Unlock()
	if setAside != nil {
		return setAside
	}
	for _, part := range change.InOrder() {
		if part == change {
			if err := a.changeStored(ctx, change, change.Address, step); err != nil {
				return err
			}
			continue
		}
		var ofStage state.Step
		err := a.changeStored(ctx, part, change.Address, &ofStage)
		step.Read += ofStage.Read
		if err != nil && part.Action != planner.Destroy {
			return err
		}
		if err != nil {
			a.run.Warnf("%s has a hidden stage that it no longer needs, which the next apply drops: %v.",
				change.Address, err)
		}
	}
	return nil
}

// changeStored makes the change of one stored table, and repeats it after an error that may pass.
func (a *applier) changeStored(
	ctx context.Context, change *planner.Change, owner hclspec.Address, step *state.Step,
) error {
	before := *step
	lacksIndexes := false
	newWork := func(s conn.Session) *tableWork {
		return &tableWork{
			script:       script{Session: s, sql: a.run.SQL, step: step},
			run:          a.run,
			change:       change,
			owner:        owner,
			lacksIndexes: lacksIndexes,
			onlyWarns:    slices.Contains(a.options.OnlyWarn, change.Address),
			rejections:   a.rejections[change.Address],
		}
	}
	if newWork(conn.Session{}).advance() { // Most tables are idle, and a session would be most of their cost.
		return nil
	}
	if err := a.run.Record(ctx); err != nil {
		return err
	}
	var w *tableWork // This is the last attempt.
	err := a.run.WithRetries(ctx, func(ctx context.Context, s conn.Session) error {
		*step = before
		w = newWork(s)
		err := w.perform(ctx)
		if !errors.Is(err, postgres.ErrUnindexable) || lacksIndexes {
			return err
		}
		if err := w.dropIndexes(ctx); err != nil {
			return err
		}
		lacksIndexes = true
		return warehouse.Transient(err)
	})
	if w == nil {
		return err
	}
	a.recordRejections(ctx, w)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outcome.Violations = append(a.outcome.Violations, w.violations...)
	return err
}

// tableWork is one attempt at the change of a stored table. Its rows, its record and its step commit together.
type tableWork struct {
	script
	run    *conn.Run
	change *planner.Change
	// owner is the address that users know: the table's own, unless it is a hidden stage.
	owner hclspec.Address
	// lacksIndexes means that this run has dropped the table's indexes.
	lacksIndexes bool
	// onlyWarns means that no check may hold the table back. rejections holds those that have done so until now.
	onlyWarns  bool
	rejections []state.CheckResult

	// table is the change's, with what the capture has told of its log.
	table   *timeline.Table
	backlog timeline.Backlog
	// stored is the record as the state holds it, and record as it will afterwards.
	stored, record state.Table
	violations     []Violation
	// hasChecked means that some check has read rows.
	hasChecked bool
}

func (w *tableWork) isHidden() bool { return w.change.Address != w.owner }

func (w *tableWork) perform(ctx context.Context) error {
	if w.change.Table == nil {
		return w.remove(ctx)
	}
	w.run.WithState(w.catchUp)
	if err := w.run.SaveAdvances(ctx, slices.Concat(w.table.Reads(), w.change.After)); err != nil {
		return err
	}
	if w.change.Action.Builds() {
		return w.build(ctx)
	}
	if w.hasChanges() { // Even if that was not planned: a database moves on.
		w.step.Action = string(planner.Refresh)
	}
	return w.refresh(ctx)
}

func (w *tableWork) hasChanges() bool { return len(w.backlog.Behind)+len(w.backlog.Unread) > 0 }

// advance reports whether the table needs no more than a later complete_through, and then gives it that.
func (w *tableWork) advance() bool {
	if w.change.Table == nil || w.change.Action != planner.None {
		return false
	}
	w.run.WithState(w.catchUp)
	if w.hasChanges() || !w.onlyAdvances() {
		return false
	}
	if !w.record.CompleteThrough.Equal(w.stored.CompleteThrough) {
		w.run.Advance(w.change.Address, w.record.CompleteThrough)
	}
	return true
}

// catchUp fills in the record as it will be once the inputs are consumed as they stand now.
func (w *tableWork) catchUp(st *state.State) {
	w.table = w.change.Table
	if w.table.Fold != nil {
		w.table = w.table.AfterCapture(st.Logs[w.table.Address], w.change.AdoptsLog)
	}
	w.backlog = w.table.Backlog(st, w.sql.Granularity)
	w.stored = st.Tables[w.table.Address]

	w.record = w.stored
	w.record.Definition = w.change.Definition
	w.record.Attributes = w.change.Attributes
	w.record.Lineage = w.change.Lineage
	w.record.Columns = w.table.Columns
	w.record.Key = w.table.Key
	w.record.Consumed = w.backlog.Consumed
	w.record.CompleteThrough = w.backlog.CompleteThrough
	w.record.Unindexed = w.lacksIndexes
	if calendar := w.table.Calendar; calendar != nil { // The capture may have found an earlier first change.
		w.record.Days = calendar.Days(st, w.sql.Granularity)
		w.table = w.table.WithDays(w.record.Days)
	}
	if w.isHidden() {
		w.record.Owner = w.owner
	}
}

// onlyAdvances reports whether a table without changes has nothing to check, and nothing to save but complete_through.
func (w *tableWork) onlyAdvances() bool {
	due, _ := w.dueChecks()
	return maps.Equal(w.record.Consumed, w.stored.Consumed) &&
		w.change.Text == nil && !w.needsIndexes() &&
		!slices.ContainsFunc(due, w.hasNews) && !w.lacksTally() && w.rejections == nil
}

// needsIndexes reports whether an index that the refresh needs may be missing. Those that this run has dropped would
// refuse their value again.
func (w *tableWork) needsIndexes() bool {
	mayLack := w.stored.Unindexed || w.backlog.InputBuilt || !slices.Equal(w.stored.Columns, w.table.Columns)
	return mayLack && !w.lacksIndexes
}

// commit makes the DDL, the writes, the record and the step take effect, if inspect passes the new rows. Where those
// are in a draft, it runs before the transaction, so that no reader waits for it.
func (w *tableWork) commit(ctx context.Context, ddl dialect.Definitions, write, inspect func() error) error {
	address := w.change.Address
	definition := conn.Definition{Address: address, DDL: ddl}
	if ddl.Drafted != "" {
		definition.CheckDrafts = inspect
	}
	definition.Write = func() error {
		if err := write(); err != nil {
			return err
		}
		if ddl.Drafted == "" {
			if err := inspect(); err != nil {
				return err
			}
		}
		if err := w.SaveText(ctx, address, w.change.Text); err != nil {
			return err
		}
		if err := w.Store.SaveTable(ctx, address, w.record); err != nil {
			return err
		}
		if err := w.recordResults(ctx); err != nil {
			return err
		}
		return w.recordStep(ctx)
	}
	if err := w.Define(ctx, definition); err != nil {
		return err
	}
	w.run.WithState(func(st *state.State) {
		st.Tables[address] = w.record
		st.Add(w.sql.Journal(address))
	})
	return nil
}

// recordStep writes the step, unless there is nothing to tell users.
func (w *tableWork) recordStep(ctx context.Context) error {
	if w.isHidden() || w.step.Action == string(planner.None) {
		return nil
	}
	if through := w.record.CompleteThrough; w.change.Action == planner.None && !w.step.Window.Empty() {
		w.step.Window = w.step.Window.Union(state.Span{From: w.step.Window.From, To: through}) // No plan has told it.
	}
	return w.run.RecordStep(ctx, w.Session, w.step)
}
