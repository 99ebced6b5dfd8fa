package ui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
)

// rowPage shows the versions of one key, and traces one of them.
type rowPage struct {
	Frame
	Key      []Cell
	Columns  []Column
	Versions []versionLine
	Axis     axis
	// Earlier and Later lead to more versions. They are empty where there are none.
	Earlier, Later string

	// Chosen is the version that is traced, as of At; of the open rows if that is nil.
	Chosen versionLine
	At     *time.Time
	Trust  Badge
	// IsOfNow means that no instant was asked for.
	IsOfNow bool
	// Absent is nil, or the instant that was asked for if the key had no row then.
	Absent        *time.Time
	Values        []Cell
	Cause, Makeup traceNode
	// Deletion is nil unless the chosen version has ended with one.
	Deletion *traceNode
}

type versionLine struct {
	audit.Event
	gridRow
	IsChosen bool
}

// IsDeleted reports whether the version has ended without a successor right away.
func (l versionLine) IsDeleted() bool { return l.To.Before(l.Next) }

func (l versionLine) difference() audit.Difference {
	d := audit.Difference{New: l.Row}
	if l.Before != nil {
		d.Old = l.Before.Row
	}
	return d
}

// versionsAround is how many are shown on each side of an instant.
const versionsAround = 25

var errEnoughVersions = errors.New("enough versions")

func (v *visit) row(ctx context.Context) (page, error) {
	at, err := v.params.time("at")
	if err != nil {
		return nil, err
	}
	p := &rowPage{Frame: Frame{Kind: "row"}, IsOfNow: at == nil}
	return p, v.tablePage(ctx, &p.Frame, func(a *audit.Auditor, t audit.Table) error {
		ofKey, err := v.params.key(ctx, a, t)
		if err != nil {
			return err
		}
		p.Columns = slices.DeleteFunc(columnsOf(t), func(c Column) bool { return c.IsKey })
		if err := p.readVersions(ctx, a, t, ofKey, at); err != nil {
			return err
		}
		p.choose(at)
		p.Key = cellsOf(keyColumnsOf(t), audit.Difference{New: p.Chosen.Row}, longestInList)
		p.Values = cellsOf(columnsOf(t), p.Chosen.difference(), longestAlone)
		coverage, err := a.Coverage(ctx, t.Address)
		if err != nil {
			return err
		}
		p.Trust = trust(a, coverage, p.At)
		p.Axis = newAxis(p.Versions, coverage)
		return p.readTrace(ctx, a, t, ofKey)
	})
}

func (p *rowPage) readTrace(ctx context.Context, a *audit.Auditor, t audit.Table, ofKey audit.Filter) error {
	const rowsOfAGroup = 10
	if p.Absent != nil { // The row may be missing only because that instant is provisional or blind.
		if err := a.Caveats(ctx, []hclspec.Address{t.Address}, *p.Absent); err != nil {
			return err
		}
	}
	trace, err := a.Trace(ctx, t, ofKey, p.At, rowsOfAGroup)
	if err != nil {
		return err
	}
	p.Cause = newTraceNode(trace.Cause, true)
	p.Makeup = newTraceNode(trace.Makeup, false)
	if !p.Chosen.IsDeleted() {
		return nil
	}
	deletion, err := a.TraceEnd(ctx, t, p.Chosen.Version, rowsOfAGroup)
	if err == nil {
		p.Deletion = new(newTraceNode(deletion, true))
	}
	return err
}

func (p params) key(ctx context.Context, a *audit.Auditor, t audit.Table) (audit.Filter, error) {
	values := p.Values["key"]
	if len(values) != len(t.Key) {
		return audit.Filter{}, badRequest(fmt.Errorf("the address must have a key for each of [%s]; "+
			"open the row from its table", strings.Join(t.Key, ", ")))
	}
	criteria := make([]audit.Criterion, len(values))
	for i, value := range values {
		criteria[i] = audit.Criterion{Column: t.Key[i], Comparison: audit.Is, Value: value}
	}
	f, err := a.Meeting(ctx, t, criteria)
	return f, badRequest(err)
}

// readVersions keeps those around an instant, or without one the last ones.
func (p *rowPage) readVersions(
	ctx context.Context, a *audit.Auditor, t audit.Table, ofKey audit.Filter, at *time.Time,
) error {
	var events []audit.Event
	later := 0
	err := a.History(ctx, t, ofKey, audit.HistoryOptions{}, func(e audit.Event) error {
		if at != nil && e.From.After(*at) {
			if later++; later > versionsAround {
				p.Later = rowLink(t, e.Row, &e.From).String()
				return errEnoughVersions
			}
		} else if len(events) == versionsAround {
			events = events[1:]
		}
		events = append(events, e)
		return nil
	})
	switch {
	case errors.Is(err, audit.ErrNoRow):
		return notFound(err)
	case err != nil && !errors.Is(err, errEnoughVersions):
		return err
	}
	if before := events[0].Before; before != nil {
		p.Earlier = rowLink(t, before.Row, &before.From).String()
	}
	for _, e := range events {
		line := versionLine{Event: e}
		line.Cells = cellsOf(p.Columns, line.difference(), longestInList)
		line.Link = rowLink(t, e.Row, &e.From).String()
		p.Versions = append(p.Versions, line)
	}
	return nil
}

// choose picks the version that is active at an instant; if there is none, the last one before it, or the first.
func (p *rowPage) choose(at *time.Time) {
	chosen := 0
	for i, line := range p.Versions {
		if at == nil || !line.From.After(*at) {
			chosen = i
		}
	}
	p.Versions[chosen].IsChosen = true
	p.Chosen = p.Versions[chosen]
	isActive := p.Chosen.Open()
	if at != nil {
		isActive = !at.Before(p.Chosen.From) && (p.Chosen.Open() || at.Before(p.Chosen.To))
	}
	p.At = at
	if !isActive {
		p.Absent = at
		p.At = &p.Chosen.From
	}
}
