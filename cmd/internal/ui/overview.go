package ui

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

type overviewPage struct {
	Frame
	// Urgent holds the first concerns that need attention, and MoreUrgent counts the rest.
	Urgent     []Concern
	MoreUrgent int64
	Sources    []sourceLine
	Tables     []tableLine
	Runs       []runLine
	Blind      []state.BlindInterval
}

// FailedRun returns the last run if it has failed or was stopped, and else nil.
func (p *overviewPage) FailedRun() *runLine {
	if len(p.Runs) == 0 || p.Runs[0].Badge.Tone > Warning {
		return nil
	}
	return &p.Runs[0]
}

type sourceLine struct {
	executor.SourceStatus
	Badge Badge
	Type  hclspec.SourceType
	// CompleteThrough is the least of its tables', and zero if none has one.
	CompleteThrough time.Time
}

type tableLine struct {
	audit.TableStatus
	Badge       Badge
	Description string
}

func (v *visit) overview(ctx context.Context) (page, error) {
	const mostConcerns, lastRuns = 8, 8
	s, err := v.standing(ctx)
	if err != nil {
		return nil, err
	}
	p := &overviewPage{Frame: Frame{Kind: "overview", Title: "Overview"}}
	urgent := slices.Concat(slices.Collect(maps.Values(s.concerns))...)
	urgent = slices.DeleteFunc(urgent, func(c Concern) bool { return c.Tone > Warning })
	slices.SortStableFunc(urgent, byUrgency)
	p.Urgent = urgent[:min(len(urgent), mostConcerns)]
	p.MoreUrgent = int64(len(urgent) - len(p.Urgent))
	for _, source := range s.Sources {
		p.Sources = append(p.Sources, s.sourceLine(source))
	}
	for _, t := range s.Tables {
		description := s.state.Tables[t.Address].Attributes.Description
		p.Tables = append(p.Tables, tableLine{TableStatus: t, Badge: s.badge(t.Address), Description: description})
		if t.Address.Layer == hclspec.LayerStaging {
			p.Blind = append(p.Blind, v.blindIntervals(t.Blind)...)
		}
	}
	slices.SortStableFunc(p.Tables, func(a, b tableLine) int { return cmp.Compare(a.Badge.Tone, b.Badge.Tone) })
	slices.SortStableFunc(p.Blind, func(a, b state.BlindInterval) int { return b.To.Compare(a.To) })

	return p, v.project.Audit(ctx, func(a *audit.Auditor) error {
		runs, err := a.Runs(ctx, a.State.LastRun, lastRuns)
		for _, run := range runs {
			p.Runs = append(p.Runs, v.runLine(s, run))
		}
		return err
	})
}

func (s *standing) sourceLine(source executor.SourceStatus) sourceLine {
	line := sourceLine{SourceStatus: source, Badge: s.badge(source.Address)}
	if definition := s.state.Definitions[source.Address].Source; definition != nil {
		line.Type = definition.Type
	}
	for address, log := range s.state.Logs {
		complete := s.state.Tables[address].CompleteThrough
		isOwn := log.Source == source.Address.Name && !log.Released && !complete.IsZero()
		if isOwn && (line.CompleteThrough.IsZero() || complete.Before(line.CompleteThrough)) {
			line.CompleteThrough = complete
		}
	}
	return line
}

// blindIntervals returns them with their reasons as messages.
func (v *visit) blindIntervals(intervals []state.BlindInterval) []state.BlindInterval {
	intervals = slices.Clone(intervals)
	for i, b := range intervals {
		intervals[i].Reason = v.message(b.Reason)
	}
	return intervals
}
