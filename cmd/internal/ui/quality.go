package ui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// qualityPage shows the checks, the changes by day and the comparisons with the sources, of all tables or of one.
type qualityPage struct {
	Frame
	Checks []checkLine

	Days     []time.Time
	Activity []activityLine
	// Earlier and Later lead to other days, and Pager to other tables.
	Earlier, Later string
	Pager          Pager

	Comparisons []state.Verification
}

// activityLine has a table's inserts, updates and deletes. It has no series if nothing has changed on the page's days.
type activityLine struct {
	Address hclspec.Address
	Series  []series
	// IsDamaged means that the table cannot be read.
	IsDamaged bool
}

// series has a count for each of the page's days.
type series struct {
	Name   string
	Counts [daysShown]int64
}

const (
	daysShown     = 14
	tablesPerPage = 15
)

func (v *visit) quality(ctx context.Context) (page, error) {
	p := &qualityPage{Frame: Frame{Kind: "quality", Title: "Data quality"}}
	if v.params.Has("table") {
		return p, v.tablePage(ctx, &p.Frame, func(a *audit.Auditor, t audit.Table) error {
			return v.readQuality(ctx, a, p, []audit.Table{t})
		})
	}
	return p, v.project.Audit(ctx, func(a *audit.Auditor) error {
		tables, err := a.Tables(nil)
		if err != nil {
			return err
		}
		return v.readQuality(ctx, a, p, tables)
	})
}

func (v *visit) readQuality(ctx context.Context, a *audit.Auditor, p *qualityPage, tables []audit.Table) error {
	const resultsShown = 30
	isOthers := func(address hclspec.Address) bool { return p.Table != hclspec.Address{} && address != p.Table }
	checks, err := readChecks(ctx, a, "", resultsShown)
	if err != nil {
		return err
	}
	p.Checks = slices.DeleteFunc(checks, func(c checkLine) bool { return isOthers(c.Table) })
	if err := p.readComparisons(ctx, a); err != nil {
		return err
	}
	return v.readActivity(ctx, a, p, tables)
}

// readComparisons takes the last ones of the page's table, or the last one of each, with those that differ first.
func (p *qualityPage) readComparisons(ctx context.Context, a *audit.Auditor) (err error) {
	if p.Table != (hclspec.Address{}) {
		const comparisonsShown = 200
		p.Comparisons, err = a.LastVerifications(ctx, p.Table, comparisonsShown)
		return err
	}
	last, err := a.LastVerifications(ctx, p.Table, 1)
	for _, isDiffering := range []bool{true, false} {
		for _, v := range last {
			if v.Differs() == isDiffering && hasPage(a.State, v.Address) {
				p.Comparisons = append(p.Comparisons, v)
			}
		}
	}
	return err
}

func (v *visit) readActivity(ctx context.Context, a *audit.Auditor, p *qualityPage, tables []audit.Table) error {
	wanted, err := v.params.page(tablesPerPage)
	if err != nil {
		return err
	}
	if v.links.static {
		wanted.Limit = max(len(tables), 1)
	}
	known, err := knownTime(ctx, a, tables)
	if err != nil || known.Empty() {
		return err
	}
	until, err := v.params.time("until")
	if err != nil {
		return err
	}
	last := cmp.Or(until, &known.To).Truncate(day)
	span := state.Span{From: last.AddDate(0, 0, 1-daysShown), To: last.AddDate(0, 0, 1)}
	if !span.From.After(timeline.Beginning) || span.To.After(timeline.Forever) {
		return badRequest(fmt.Errorf("there are no days around %s", last.Format(time.DateOnly)))
	}
	for i := range daysShown {
		p.Days = append(p.Days, span.From.AddDate(0, 0, i))
	}
	here := link{path: "quality", query: v.params.Values}
	p.Pager = newPager(here, wanted, int64(len(tables)))
	if span.From.After(known.From) {
		p.Earlier = here.with("until", last.AddDate(0, 0, -daysShown).Format(time.DateOnly)).String()
	}
	if !span.To.After(known.To) {
		p.Later = here.with("until", last.AddDate(0, 0, daysShown).Format(time.DateOnly)).String()
	}

	for _, t := range tables[min(wanted.Offset, len(tables)):p.Pager.Last] {
		line, err := readTransitions(ctx, a, t, span)
		if err != nil {
			return err
		}
		p.Activity = append(p.Activity, line)
	}
	return nil
}

// knownTime runs from the first change of any of the tables to the last instant of which a source has told.
func knownTime(ctx context.Context, a *audit.Auditor, tables []audit.Table) (known state.Span, err error) {
	for _, t := range tables {
		coverage, err := a.Coverage(ctx, t.Address)
		if err != nil {
			return known, err
		}
		if !coverage.Changes.Empty() {
			known = known.Union(state.Span{From: coverage.Changes.From, To: lastKnown(coverage)})
		}
	}
	return known, nil
}

func readTransitions(ctx context.Context, a *audit.Auditor, t audit.Table, span state.Span) (activityLine, error) {
	line := activityLine{Address: t.Address, IsDamaged: timeline.Drift(a.Layout, a.State, t.Address, t.Columns) != ""}
	if line.IsDamaged {
		return line, nil
	}
	days, err := a.Transitions(ctx, t, span)
	if days != nil {
		line.Series = []series{{Name: "inserts"}, {Name: "updates"}, {Name: "deletes"}}
	}
	for _, d := range days {
		for i, count := range []int64{d.Inserted, d.Updated, d.Deleted} {
			line.Series[i].Counts[d.Day.Sub(span.From)/day] = count
		}
	}
	return line, err
}
