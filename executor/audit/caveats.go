package audit

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// upstreamOf returns a table and all that it is made of, with their hidden stages.
func (a *Auditor) upstreamOf(address hclspec.Address) (found []hclspec.Address) {
	for queue := []hclspec.Address{address}; len(queue) > 0; queue = queue[1:] {
		if slices.Contains(found, queue[0]) {
			continue
		}
		found = append(found, queue[0])
		queue = slices.AppendSeq(queue, maps.Keys(a.State.Tables[queue[0]].Consumed))
	}
	slices.SortFunc(found, hclspec.Address.Compare)
	return found
}

// stagingTablesOf returns the staging tables that a table is made of.
func (a *Auditor) stagingTablesOf(address hclspec.Address) []hclspec.Address {
	return slices.DeleteFunc(a.upstreamOf(address), func(a hclspec.Address) bool {
		return a.Layer != hclspec.LayerStaging
	})
}

// start returns the first instant of a staging table's history.
func (a *Auditor) start(address hclspec.Address) time.Time {
	record := a.State.Tables[address]
	if record.Attributes.Backdate {
		return timeline.Beginning
	}
	return record.Granularity().Ceil(a.State.Logs[address].Start())
}

// Coverage tells for which time a table shows its sources.
type Coverage struct {
	// Changes is the time in which its rows may have changed: by its sources' changes, or by the days of today().
	// It is empty before any.
	Changes state.Span
	// CompleteThrough is zero if no instant is complete. Later rows are provisional.
	CompleteThrough time.Time
	Blind           []state.BlindInterval
}

// Coverage returns that of a table. It reads none of its rows.
func (a *Auditor) Coverage(ctx context.Context, address hclspec.Address) (c Coverage, err error) {
	c.CompleteThrough = a.State.Tables[address].CompleteThrough
	for _, upstream := range a.upstreamOf(address) {
		record := a.State.Tables[upstream]
		if logged := a.State.Logs[upstream].History(); !logged.Empty() {
			logged.To = record.Granularity().Ceil(logged.To)
			c.Changes = c.Changes.Union(logged)
		}
		if days := record.Days; !days.Empty() {
			calendar := timeline.Calendar{Zone: a.State.Dates.Zone}
			c.Changes = c.Changes.Union(state.Span{From: calendar.Midnight(days.From), To: calendar.Midnight(days.To)})
		}
	}
	c.Blind, err = a.blindIntervals(ctx, address)
	return c, err
}

// IsBlindAt reports whether changes of a table's sources may have gone unseen around an instant.
func (a *Auditor) IsBlindAt(c Coverage, at time.Time) bool {
	return slices.ContainsFunc(c.Blind, func(b state.BlindInterval) bool { return a.reaches(b, at, at) })
}

// reaches reports whether a blind interval reaches in between two instants. At its ends it is not blind.
func (a *Auditor) reaches(b state.BlindInterval, from, to time.Time) bool {
	return b.From.Before(to) && a.State.Tables[b.Address].Granularity().Ceil(b.To).After(from)
}

// Caveats warns if the tables cannot be trusted to show their sources at these instants.
func (a *Auditor) Caveats(ctx context.Context, tables []hclspec.Address, instants ...time.Time) error {
	for _, address := range tables {
		for _, at := range instants {
			if complete := a.State.Tables[address].CompleteThrough; complete.IsZero() {
				a.warn("%s is not complete through any instant, since an input has had no change yet.", address)
			} else if at.After(complete) {
				a.warn("%s is complete through %s; its later rows may still change.",
					address, datatype.FormatTime(complete))
			}
			for _, staging := range a.stagingTablesOf(address) {
				if start := a.start(staging); at.Before(start) {
					a.warn("The history of %s starts at %s; before that it has no rows.",
						staging, datatype.FormatTime(start))
				}
			}
			if err := a.warnOfBlindness(ctx, address, at, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// blindIntervals returns those of the staging tables that a table is made of.
func (a *Auditor) blindIntervals(ctx context.Context, address hclspec.Address) ([]state.BlindInterval, error) {
	if a.blind == nil {
		blind, err := a.BlindIntervals(ctx)
		if err != nil {
			return nil, err
		}
		a.blind = blind
	}
	var list []state.BlindInterval
	for _, staging := range a.stagingTablesOf(address) {
		list = append(list, a.blind[staging]...)
	}
	return list, nil
}

// warnOfBlindness tells of the blind intervals that reach in between two instants.
func (a *Auditor) warnOfBlindness(ctx context.Context, address hclspec.Address, from, to time.Time) error {
	list, err := a.blindIntervals(ctx, address)
	for _, b := range list {
		if a.reaches(b, from, to) {
			a.warn("The changes of %s from %s to %s were not all seen, since %s. "+
				"In that blind interval its rows may be outdated.",
				b.Address, datatype.FormatTime(b.From), datatype.FormatTime(b.To), b.Reason)
		}
	}
	return err
}
