package catalog

import (
	"cmp"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/servertime"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// This file follows a table's pending changes from the plan to the delivery.

// NextInstant is the first instant that an entry can have without restating the table.
func (t *Table) NextInstant() time.Time { return t.Log.CompleteThrough.Add(time.Microsecond) }

// ReliableThrough is the last instant through which the log is known to lack nothing.
func (t *Table) ReliableThrough() time.Time {
	if t.Last != nil {
		return t.Last.ReliableThrough
	}
	return t.Log.CompleteThrough
}

// PlanSnapshot decides whether the table is read whole. It calls findMissed only for a table that was streamed. That
// function tells why the stream may have missed changes, without the span, or returns nil.
func (t *Table) PlanSnapshot(findMissed func() *state.Blind) {
	if !t.Exists() {
		return
	}
	switch {
	case t.Audit != "":
		isComparable := t.Streams() && t.WasStreamed() && t.Drift.ReloadReason == ""
		if t.Audit != source.AuditNothing && isComparable {
			t.SnapshotOrigin = state.ForAudit
		}
	case !t.Logged():
		t.SnapshotOrigin = state.FromLoad
	case !t.Streams():
		t.SnapshotOrigin = state.FromSnapshot
		if t.WasStreamed() {
			t.Blind = findMissed()
		}
	default:
		t.planReload(findMissed)
	}
}

// planReload is PlanSnapshot for a table that has a log and is streamed.
func (t *Table) planReload(findMissed func() *state.Blind) {
	switch {
	case t.Last == nil || t.Last.Paused:
		t.Blind = &state.Blind{Reason: "it was not captured for a time"}
	case !t.Last.Streamed:
		t.reloadReason = "it is streamed from now on"
	default:
		t.Blind = findMissed()
		t.reloadReason = t.Drift.ReloadReason
		if t.Drift.SourceChange != "" && !t.isSurelyBlind() {
			t.Blind = &state.Blind{Reason: t.Drift.SourceChange, Suspected: true}
		}
	}
	if t.isSurelyBlind() || t.Blind != nil && t.reloadReason == "" {
		t.reloadReason = t.Blind.Reason
	}
	switch {
	case t.Resync:
		t.SnapshotOrigin = state.FromResync
		if t.Blind == nil {
			t.Blind = &state.Blind{Reason: "-resync found differences", Suspected: true}
		}
	case t.reloadReason != "":
		t.SnapshotOrigin = state.FromReload
	}
}

// isSurelyBlind reports whether a blind interval is recorded even if the snapshot shows no differences.
func (t *Table) isSurelyBlind() bool { return t.Blind != nil && !t.Blind.Suspected }

// Estimate is what a plan has seen of a table at its source.
type Estimate struct {
	// Changes counts those that wait in the stream.
	Changes int64
	// First is the commit time of the first of them.
	First time.Time
	// MayBeMore means that the count was cut short.
	MayBeMore bool
	// Rows is about how many the table has, or 0 if that is unknown.
	Rows int64
	// Clock is the server's time.
	Clock time.Time
}

// AddPending adds to an observation's result what a capture will add to the table's log.
func (t *Table) AddPending(result *planner.Observation, e Estimate) {
	pending := planner.PendingChanges{
		Key:     t.Block.Key,
		Shape:   t.Drift.Shape,
		Notes:   t.Drift.Notes,
		Remarks: t.Drift.Remarks,
	}
	pending.Misdated = !t.misdated.IsZero()
	now := servertime.Latest(e.Clock, t.NextInstant())
	if e.Changes > 0 || e.MayBeMore {
		t.describeStream(&pending, e, now)
	}
	if t.NeedsSnapshot() {
		t.describeSnapshot(&pending, e, now)
	}
	if result.Tables == nil {
		result.Tables = map[hclspec.Address]planner.PendingChanges{}
	}
	result.Tables[t.Block.Address()] = pending
	if t.IsNew {
		result.Discovered = append(result.Discovered, t.Block)
	}
}

func (t *Table) describeStream(pending *planner.PendingChanges, e Estimate, now time.Time) {
	pending.Method = state.FromStream
	pending.Changes = e.Changes
	pending.Expected = state.Span{
		From: servertime.Latest(e.First, t.NextInstant()),
		To:   servertime.Latest(e.First, now),
	}
	if t.Block.Capture == hclspec.NetChanges {
		pending.Expected.From = pending.Expected.To
	}
	pending.Summary = diag.Count(e.Changes, "change") + " in " + t.Block.Table
	if e.MayBeMore {
		pending.Summary = "more than was counted: at least " + pending.Summary
	}
}

func (t *Table) describeSnapshot(pending *planner.PendingChanges, e Estimate, now time.Time) {
	pending.Method = t.SnapshotOrigin
	pending.Expected = pending.Expected.Union(state.Span{From: now, To: now})
	if pending.Summary != "" {
		pending.Summary += ", then "
	}
	pending.Summary += fmt.Sprintf("a %s of %s", t.SnapshotOrigin, cmp.Or(t.Block.Table, "its query"))
	if e.Rows > 0 {
		pending.Summary += ", about " + diag.Count(e.Rows, "row")
	}
	if t.reloadReason != "" {
		remark := fmt.Sprintf("It is read whole, since %s. Only differences are logged.", t.reloadReason)
		pending.Remarks = append(pending.Remarks, remark)
	}
	if t.isSurelyBlind() {
		from := t.ReliableThrough().Format(time.DateTime)
		pending.Remarks = append(pending.Remarks, "The time from "+from+" is recorded as a blind interval.")
	}
}

// Finish completes a table's entries with the instant through which they lack nothing, and with its snapshot, which
// may be nil.
func (t *Table) Finish(e source.Entries, through time.Time, snapshot *source.Image) source.Entries {
	instant := state.Span{From: through, To: through}
	e.Misdated = t.misdated
	e.CompleteThrough = through
	e.Net = t.Block.Capture == hclspec.NetChanges && !e.Span.Empty()
	if e.Net {
		e.Span = instant
	}
	if snapshot == nil {
		return e
	}
	e.Span = e.Span.Union(instant)
	if t.Blind != nil {
		t.Blind.Span = state.Span{From: t.ReliableThrough(), To: through}
	}
	snapshot.Blind = t.Blind
	// The database keeps the key of a streamed table unique, so its first rows need no comparison and no check.
	if t.SnapshotOrigin == state.FromLoad && t.Streams() && snapshot.Count != source.Uncounted {
		e.IsLoad = true
		e.Batches = []warehouse.LocalRows{snapshot.Rows}
		e.Text = snapshot.Text
		if snapshot.Vetting != nil {
			e.Vetted = snapshot.Vetting.Types
		}
		e.Rows = snapshot.Count
		e.Arrivals = snapshot.Count
		return e
	}
	e.Images = []source.Image{*snapshot}
	return e
}
