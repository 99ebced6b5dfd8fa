package audit

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/chronoform/chronoform/planner/timeline"
)

// Event is a version, and how it came about.
type Event struct {
	Version
	Action timeline.Transition
	// Before is its key's previous version, or nil.
	Before *Version
	// Next is when its key's next version starts, or Forever.
	Next time.Time
}

// HistoryOptions narrow a history. The zero value takes all.
type HistoryOptions struct {
	// From and To keep the versions that are active at some instant between them.
	From, To time.Time
	Limit    int
}

// History calls use for the versions of the keys that ever match the filter, key by key and oldest first.
func (a *Auditor) History(ctx context.Context, t Table, f Filter, options HistoryOptions, use func(Event) error) error {
	h := &history{Auditor: a, table: t, options: options, use: use}
	_, err := a.versions(ctx, t, selection{where: a.ofKeys(t, f), order: t.byKey()}, h.add)
	if err != nil {
		return err
	}
	if err := h.flush(nil); err != nil && !errors.Is(err, errEnough) {
		return err
	}
	if h.shown == 0 {
		return a.absence(ctx, t, f, "at that time")
	}
	return a.warnOfBlindness(ctx, t.Address, options.From, cmp.Or(options.To, now))
}

// history turns versions into events. An event is pending until the next version tells when its successor starts.
type history struct {
	*Auditor
	table   Table
	options HistoryOptions
	use     func(Event) error

	pending *Event
	// reach is the latest end among the key's versions so far.
	reach time.Time
	shown int
}

func (h *history) add(v Version) error {
	e := &Event{Version: v, Action: timeline.Added}
	if h.pending != nil && h.table.sameKey(h.pending.Row, v.Row) {
		e.Before = new(h.pending.Version)
		e.Action = timeline.Changed
		if h.pending.To.Before(v.From) {
			e.Action = timeline.Undeleted
		}
	}
	err := h.flush(e)
	if e.Before != nil && h.reach.After(v.From) {
		h.warn("Versions of one key overlap, so %s was changed by hand; run verify.", h.table.Address)
	}
	if e.Before == nil || v.To.After(h.reach) {
		h.reach = v.To
	}
	return err
}

// flush shows the pending event if the options want it, and makes the next one pending.
func (h *history) flush(next *Event) error {
	e := h.pending
	h.pending = next
	if e == nil || !h.options.covers(e.Version) {
		return nil
	}
	h.shown++
	if limit := h.options.Limit; limit > 0 && h.shown > limit {
		h.warn("There are more versions than these %d. "+
			"Name a key, narrow the time with -from and -to, or raise -limit.", limit)
		h.pending = nil
		return errEnough
	}
	switch {
	case h.reach.After(e.To):
		e.Next = e.To
	case next != nil && next.Before != nil:
		e.Next = next.From
	default:
		e.Next = timeline.Forever
	}
	return h.use(*e)
}

func (o HistoryOptions) covers(v Version) bool {
	return v.To.After(o.From) && (o.To.IsZero() || !v.From.After(o.To))
}
