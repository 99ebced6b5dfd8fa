package capture

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// Task is the capture of one source within a run.
type Task struct {
	Run  *conn.Run
	Plan planner.Capture
	// Covers reports whether the run's plan has a table. Without -target it has all.
	Covers func(hclspec.Address) bool
	// Step is filled in, and recorded with the entries.
	Step *state.Step
}

// capture is a Task under way.
type capture struct {
	Task
	sources  *Sources
	session  conn.Session
	delivery source.Delivery
	// logs holds the records of the source's logs with their planned shapes, and definitions the DDL for those.
	logs        map[hclspec.Address]state.Log
	definitions map[hclspec.Address]dialect.Definitions
	// tables lists the logs that are to be written, and failed those that this capture has had to set aside.
	tables []hclspec.Address
	failed map[hclspec.Address]error
	// advances holds the logs that get nothing but a later complete_through.
	advances []state.Advance[state.Log]
}

// Capture appends to a source's logs, and moves its checkpoint, in one transaction. Only then does it let the source
// forget. A table that cannot be read or stored is set aside and returned with the cause; the others go on without it.
// A source is read once per plan, so a capture is never repeated.
func (s *Sources) Capture(ctx context.Context, task Task) (setAside map[hclspec.Address]error, err error) {
	if task.Plan.Error != "" {
		return nil, errors.New(task.Plan.Error)
	}
	c := &capture{Task: task, sources: s, failed: map[hclspec.Address]error{}}
	if err := task.Run.WithSession(ctx, c.perform); err != nil {
		return nil, err
	}
	return c.failed, c.errorIfAllFailed()
}

func (c *capture) perform(ctx context.Context, s conn.Session) error {
	c.session = s
	if c.Plan.Definition != nil {
		definition := state.Definition{Source: c.Plan.Definition}
		save := func() error { return s.Store.SaveDefinition(ctx, c.Plan.Address, definition) }
		if err := s.Commit(ctx, nil, save); err != nil {
			return err
		}
	}
	if c.sources.logsOnly {
		return nil
	}
	c.logs, c.definitions = plannedLogs(c.Run, c.Plan)
	if err := c.read(ctx); err != nil {
		return err
	}
	if len(c.tables) > 0 {
		if err := c.Run.Record(ctx); err != nil {
			return err
		}
	} else if slices.Contains(c.sources.busy, c.Plan.Address) && !c.Plan.HasWork() && !c.setAsideHasChanged() {
		return nil
	}
	if err := c.prepareLogs(ctx); err != nil {
		return err
	}
	if err := c.commitLogs(ctx); err != nil {
		return err
	}
	for _, warning := range c.delivery.Warnings {
		c.Run.Warnf("%s", warning)
	}
	for _, address := range c.tables {
		c.warnOfReturns(ctx, address)
	}
	if c.delivery.Acknowledge == nil {
		return nil
	}
	if err := c.delivery.Acknowledge(ctx); err != nil {
		c.Run.Warnf("The changes of %s are stored, but its server keeps them until the next apply: %v.",
			c.Plan.Address, err)
	}
	return nil
}

// read gets the source's delivery, and lists the logs to write.
func (c *capture) read(ctx context.Context) (err error) {
	from := c.sources.open[c.Plan.Address]
	if from == nil {
		return nil // No staging table reads it.
	}
	run := c.sources.runOf(c.Run, c.Plan, c.logs)
	run.Claim = func(checkpoint state.Checkpoint) error {
		return c.session.Commit(ctx, nil, func() error { return c.saveCheckpoint(ctx, checkpoint) })
	}
	c.delivery, err = from.Capture(ctx, run)
	if err != nil {
		return err
	}
	maps.Copy(c.failed, c.delivery.SetAside)
	for _, address := range slices.SortedFunc(maps.Keys(c.logs), hclspec.Address.Compare) {
		entries, delivered := c.delivery.Entries[address]
		_, planned := c.definitions[address]
		if !delivered && !planned || c.isSetAside(address) {
			continue
		}
		if planned || !entries.IsEmpty() || c.sources.imports[address] != nil {
			c.tables = append(c.tables, address)
		} else {
			c.advance(address, entries.CompleteThrough)
		}
	}
	return nil
}

// advance notes that a log without new entries is complete through an instant.
func (c *capture) advance(address hclspec.Address, to time.Time) {
	var log state.Log
	c.Run.WithState(func(st *state.State) { log = st.Logs[address] })
	if from := log.CompleteThrough; to.After(from) {
		log.CompleteThrough = to
		c.advances = append(c.advances, state.Advance[state.Log]{Address: address, Record: log, From: from, To: to})
	}
}

func (c *capture) newAppend(address hclspec.Address, step *state.Step) *logAppend {
	a := newLogAppend(c.Run, c.session, c.sources.block(address), c.logs[address], c.delivery.Entries[address], step)
	a.imported = c.sources.imports[address]
	return a
}

func (c *capture) prepareLogs(ctx context.Context) error {
	for _, address := range slices.Clone(c.tables) {
		if err := c.newAppend(address, c.Step).prepare(ctx); err != nil {
			if err := c.withdraw(ctx, err, address); err != nil {
				return err
			}
		}
	}
	return nil
}

// commitLogs repeats the transaction, each time without the tables that made it fail, until it commits.
func (c *capture) commitLogs(ctx context.Context) error {
	for c.hasWork() {
		suspects, err := c.tryCommit(ctx)
		if err == nil || len(suspects) == 0 {
			return err
		}
		if err := c.withdraw(ctx, err, suspects...); err != nil {
			return err
		}
	}
	return nil
}

func (c *capture) hasWork() bool {
	return c.Plan.HasWork() || len(c.delivery.Stamps) > 0 || c.delivery.Checkpoint != nil || c.setAsideHasChanged()
}

// tryCommit runs the capture's transaction. After an error it names the tables that may have caused it.
func (c *capture) tryCommit(ctx context.Context) (suspects []hclspec.Address, err error) {
	var ddl dialect.Definitions
	for _, address := range c.tables {
		if own := c.definitions[address]; len(own.All()) > 0 {
			ddl = combined(ddl, own)
			suspects = append(suspects, address)
		}
	}
	step := *c.Step
	written := map[hclspec.Address]state.Log{}
	var warnings []string
	write := func() error {
		warnings = nil
		abridged := false
		for _, address := range c.tables {
			suspects = []hclspec.Address{address}
			a := c.newAppend(address, &step)
			if err := a.write(ctx); err != nil {
				return err
			}
			written[address] = a.log
			warnings = append(warnings, a.warnings...)
			abridged = abridged || a.abridged
		}
		suspects = nil
		if err := c.session.Store.AdvanceLogs(ctx, c.advances); err != nil {
			return err
		}
		if abridged {
			if err := c.session.Store.RaiseFormat(ctx, state.NewestFormat); err != nil {
				return err
			}
		}
		return c.conclude(ctx, &step)
	}
	err = c.session.Define(ctx, conn.Definition{Address: c.Plan.Address, DDL: ddl, Write: write})
	if suspects == nil && len(c.tables) > 0 && errors.Is(err, duckdb.ErrMemory) { // The commit itself names no table.
		suspects = []hclspec.Address{slices.MaxFunc(c.tables, c.byLikelySize)}
	}
	if err != nil {
		return suspects, err
	}
	*c.Step = step
	c.delivery.Warnings = append(c.delivery.Warnings, warnings...)
	for _, advance := range c.advances {
		written[advance.Address] = advance.Record
	}
	c.Run.WithState(func(st *state.State) { maps.Copy(st.Logs, written) })
	return nil, nil
}

// combined joins the definitions of several logs that change in one transaction.
func combined(a, b dialect.Definitions) dialect.Definitions {
	return dialect.Definitions{
		Drafts:     slices.Concat(a.Drafts, b.Drafts),
		Statements: slices.Concat(a.Statements, b.Statements),
		Writes:     slices.Concat(a.Writes, b.Writes),
		Undo:       slices.Concat(a.Undo, b.Undo),
		Cleanup:    slices.Concat(a.Cleanup, b.Cleanup),
	}
}

// byLikelySize compares the new entries of two logs. Only long values are ever omitted.
func (c *capture) byLikelySize(a, b hclspec.Address) int {
	first, second := c.delivery.Entries[a], c.delivery.Entries[b]
	return cmp.Or(cmp.Compare(len(first.Omitted), len(second.Omitted)), cmp.Compare(first.Rows, second.Rows))
}

// conclude records how far the source has been read, last in the transaction.
func (c *capture) conclude(ctx context.Context, step *state.Step) error {
	for _, change := range c.Plan.Logs {
		if c.isSetAside(change.Address) {
			continue
		}
		if err := c.session.SaveText(ctx, change.Address, change.Text); err != nil {
			return err
		}
	}
	if (c.Plan.HasWork() || step.Inserted > 0) && !c.allFailed() {
		if err := c.Run.RecordStep(ctx, c.session, step); err != nil {
			return err
		}
	}
	for address, stamps := range c.delivery.Stamps {
		if c.isSetAside(address) {
			continue
		}
		var loaded map[string]state.Stamp
		c.Run.WithState(func(st *state.State) { loaded = st.Stamps[address] })
		if err := c.session.Store.UpdateStamps(ctx, address, loaded, stamps); err != nil {
			return err
		}
	}
	if c.delivery.Checkpoint != nil || c.setAsideHasChanged() {
		if err := c.saveCheckpoint(ctx, *cmp.Or(c.delivery.Checkpoint, new(c.lastCheckpoint()))); err != nil {
			return err
		}
	}
	if c.delivery.Verify != nil {
		if err := c.delivery.Verify(); err != nil {
			return err
		}
	}
	if c.delivery.Seal != nil {
		return c.delivery.Seal(ctx)
	}
	return nil
}

func (c *capture) lastCheckpoint() (checkpoint state.Checkpoint) {
	c.Run.WithState(func(st *state.State) { checkpoint = st.Checkpoints[c.Plan.Address] })
	return checkpoint
}

func (c *capture) saveCheckpoint(ctx context.Context, checkpoint state.Checkpoint) error {
	checkpoint.SetAside = c.reasons()
	return c.session.Store.SaveCheckpoint(ctx, c.Plan.Address, checkpoint)
}
