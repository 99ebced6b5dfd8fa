package ui

import (
	"context"
	"encoding/json"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/planner/timeline"
)

// turnoverChart is what static/charts.js draws above a table's rows. Its times are seconds since 1970.
type turnoverChart struct {
	Unit    audit.Unit `json:"unit"`
	Seconds float64    `json:"seconds"`
	Times   []int64    `json:"times"`
	Started []int64    `json:"started"`
	Ended   []int64    `json:"ended"`
	// LastKnown is the latest instant of which the sources have told.
	LastKnown int64 `json:"lastKnown"`
	// CompleteThrough is 0 if no instant is complete.
	CompleteThrough int64      `json:"completeThrough"`
	Blind           [][2]int64 `json:"blind"`
}

const day = 24 * time.Hour

// unitFor returns the finest unit that cuts a length of time into no more bars than a chart has room for.
func unitFor(length time.Duration) (audit.Unit, time.Duration) {
	const mostBars = 500
	switch {
	case length <= mostBars*time.Second:
		return audit.Second, time.Second
	case length <= mostBars*time.Minute:
		return audit.Minute, time.Minute
	case length <= mostBars*time.Hour:
		return audit.Hour, time.Hour
	case length <= mostBars*day:
		return audit.Day, day
	}
	return audit.Month, 30 * day
}

// lastKnown returns the latest instant of which a table's sources have told anything. It is zero if there is none.
func lastKnown(c audit.Coverage) time.Time {
	if c.CompleteThrough.After(c.Changes.To) && c.CompleteThrough.Before(timeline.Forever) {
		return c.CompleteThrough
	}
	return c.Changes.To
}

// turnover is a request of its own, since it reads the whole timeline and the rows need not wait for that.
func (v *visit) turnover(ctx context.Context) (answer, error) {
	var chart turnoverChart
	err := v.withTable(ctx, func(a *audit.Auditor, t audit.Table) error {
		coverage, err := a.Coverage(ctx, t.Address)
		if err != nil {
			return err
		}
		unit, length := unitFor(lastKnown(coverage).Sub(coverage.Changes.From))
		chart = turnoverChart{Unit: unit, Seconds: length.Seconds(), LastKnown: lastKnown(coverage).Unix()}
		if !coverage.CompleteThrough.IsZero() {
			chart.CompleteThrough = coverage.CompleteThrough.Unix()
		}
		for _, b := range coverage.Blind {
			chart.Blind = append(chart.Blind, [2]int64{b.From.Unix(), b.To.Unix()})
		}
		counts, err := a.Turnover(ctx, t, unit)
		for _, c := range counts {
			chart.Times = append(chart.Times, c.From.Unix())
			chart.Started = append(chart.Started, c.Started)
			chart.Ended = append(chart.Ended, c.Ended)
		}
		return err
	})
	if err != nil {
		return answer{}, err
	}
	body, err := json.Marshal(chart)
	return answer{contentType: "application/json", body: body}, err
}
