package ui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/planner/timeline"
)

// comparePage shows the rows that differ between two instants.
type comparePage struct {
	Frame
	// To is nil for the open rows.
	From, To           *time.Time
	FromTrust, ToTrust Badge
	Counts             audit.DiffCounts
	Columns            []Column
	Rows               []changedRow
	Pager              Pager
}

type changedRow struct {
	gridRow
	Action timeline.Transition
}

func (v *visit) compare(ctx context.Context) (page, error) {
	from, fromErr := v.params.time("from")
	to, toErr := v.params.time("to")
	wanted, pageErr := v.params.page(rowsPerPage)
	if err := cmp.Or(fromErr, toErr, pageErr); err != nil {
		return nil, err
	}
	p := &comparePage{Frame: Frame{Kind: "compare"}, From: from, To: to}
	return p, v.tablePage(ctx, &p.Frame, func(a *audit.Auditor, t audit.Table) error {
		coverage, err := a.Coverage(ctx, t.Address)
		if err != nil {
			return err
		}
		if p.From == nil { // The day up to the last change is as good a start as any.
			end := cmp.Or(to, &coverage.Changes.To)
			p.From = new(end.Add(-day).Truncate(time.Second))
			if p.From.Before(timeline.Beginning) {
				p.From = &timeline.Beginning
			}
		}
		if to != nil && to.Before(*p.From) {
			return badRequest(errors.New("the second instant is before the first; swap them"))
		}
		p.FromTrust = trust(a, coverage, p.From)
		p.ToTrust = trust(a, coverage, to)

		var differences []audit.Difference
		if differences, p.Counts, err = a.DiffPage(ctx, t, *p.From, to, wanted); err != nil {
			return err
		}
		p.Columns = changedFirst(columnsOf(t), differences)
		for _, d := range differences {
			history := rowLink(t, d.Row(), to).String()
			p.Rows = append(p.Rows, changedRow{gridRow{cellsOf(p.Columns, d, longestInList), history}, d.Action()})
		}
		here := ofTable("compare", t.Address).withTime("from", p.From).withTime("to", to)
		p.Pager = newPager(here, wanted, p.Counts.Total())
		return nil
	})
}

// changedFirst moves the columns that have changed next to the key, if there are more than a screen has room for.
func changedFirst(columns []Column, differences []audit.Difference) []Column {
	const room = 10
	if len(columns) <= room {
		return columns
	}
	var key, changed, rest []Column
	for _, c := range columns {
		switch {
		case c.IsKey:
			key = append(key, c)
		case slices.ContainsFunc(differences, c.changesIn):
			changed = append(changed, c)
		default:
			rest = append(rest, c)
		}
	}
	return slices.Concat(key, changed, rest)
}
