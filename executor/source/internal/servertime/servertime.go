// Package servertime judges the times that a database server tells, and keeps track of the commits that a jump of its
// clock has misdated.
//
// It may import state and hclspec.
package servertime

import (
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

const (
	// LargestStep is the most by which a sound clock is corrected, or commits overtake one another.
	LargestStep = time.Minute
	// LargestSkew is the most by which the clocks of two machines may differ. A wrong time zone makes more.
	LargestSkew = 15 * time.Minute
)

// Latest returns the last of some instants.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// CheckNotAhead refuses a time that the server tells during a capture, if its clock has jumped ahead since the plan.
func CheckNotAhead(server time.Time) error {
	if server.After(time.Now().Add(LargestSkew)) {
		return fmt.Errorf("the server's clock has jumped to %s UTC; set it, and apply again",
			server.UTC().Format(time.DateTime))
	}
	return nil
}

// Faults collects the commits whose own times could not be used. The zero value has none.
type Faults struct {
	commits int
	// example is the time on the first of them.
	example time.Time
	// spans is in order, and covers both when those commits may have been made and the times that they got.
	spans []state.Span
	// lastIsAhead means that the last commit was stamped in the future, so only the next commit can end its span.
	lastIsAhead bool
}

// Note takes in the next commit, with the time that the server stamped on it and the time that it was given.
func (f *Faults) Note(stamped, given time.Time) {
	if f.lastIsAhead {
		f.spans[len(f.spans)-1].To = given
	}
	f.lastIsAhead = stamped.Sub(given) > LargestStep
	isBehind := given.Sub(stamped) > LargestStep
	if !f.lastIsAhead && !isBehind {
		return
	}
	if f.commits == 0 {
		f.example = stamped
	}
	f.commits++
	f.addSpan(state.Span{From: given, To: given}.Union(state.Span{From: stamped, To: given}))
}

// addSpan appends a span, which swallows the earlier ones that it overlaps or touches.
func (f *Faults) addSpan(span state.Span) {
	for len(f.spans) > 0 {
		last := f.spans[len(f.spans)-1]
		if last.To.Before(span.From.Add(-time.Microsecond)) {
			break
		}
		span = span.Union(last)
		f.spans = f.spans[:len(f.spans)-1]
	}
	f.spans = append(f.spans, span)
}

// Blind returns a log's blind intervals: the spans of the faults that overlap the span of its new changes.
// End is the instant at which the capture has ended.
func (f *Faults) Blind(log state.Log, changes state.Span, end time.Time) []state.Blind {
	var intervals []state.Blind
	for i, span := range f.spans {
		if f.lastIsAhead && i == len(f.spans)-1 {
			span.To = Latest(span.To, end)
		}
		if !span.Intersect(changes).Empty() {
			span.From = Latest(span.From, log.Span.From)
			intervals = append(intervals, state.Blind{Span: span, Reason: "the server's clock jumped"})
		}
	}
	return intervals
}

// Warnings tells of a source's faults, if there are any.
func (f *Faults) Warnings(source hclspec.Address) []string {
	if f.commits == 0 {
		return nil
	}
	return []string{fmt.Sprintf("The clock of %s has jumped: %s cannot have the time on it, such as %s. "+
		"Such a commit takes the time of the one before it, and its tables get a blind interval.",
		source, diag.Count(f.commits, "commit"), datatype.FormatTime(f.example))}
}
