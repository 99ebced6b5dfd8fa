package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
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
	var held *Event
	// reach is the latest end among the key's versions so far.
	var reach time.Time
	shown := 0
	release := func(next *Event) error {
		e := held
		if held = next; e == nil || !e.To.After(options.From) || !options.To.IsZero() && e.From.After(options.To) {
			return nil
		}
		if shown++; shown > options.Limit && options.Limit > 0 {
			a.warn("There are more versions than these %d. Name a key, narrow the time with -from and -to, or raise -limit.", options.Limit)
			held = nil
			return errEnough
		}
		if e.Next = timeline.Forever; next != nil && next.Before != nil {
			e.Next = next.From
		}
		if reach.After(e.To) {
			e.Next = e.To
		}
		return use(*e)
	}
	_, err := a.versions(ctx, t, selection{where: a.ofKeys(t, f), order: a.byKey(t)}, func(v Version) error {
		e := &Event{Version: v, Action: timeline.Added}
		if held != nil && slices.Equal(t.KeyOf(held.Row), t.KeyOf(v.Row)) {
			if e.Before, e.Action = new(held.Version), timeline.Undeleted; !held.To.Before(v.From) {
				e.Action = timeline.Changed
			}
		}
		err := release(e)
		if e.Before != nil && reach.After(v.From) {
			a.warn("Versions of one key overlap, so %s was changed by hand; run verify.", t.Address)
		}
		if e.Before == nil || v.To.After(reach) {
			reach = v.To
		}
		return err
	})
	if err == nil {
		if err = release(nil); errors.Is(err, errEnough) {
			err = nil
		}
	}
	if err != nil {
		return err
	} else if shown == 0 {
		return a.absence(ctx, t, f, "at that time")
	}
	return a.warnOfBlindness(ctx, t.Address, options.From, cmp.Or(options.To, now))
}
