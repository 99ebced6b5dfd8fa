package oracle

import (
	"cmp"
	"slices"
	"time"
)

// TimeLayout is how a version's instants are written.
const TimeLayout = "2006-01-02 15:04:05.999999"

// endOfTime is where a version ends that is still open.
var endOfTime = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

// Event is a row of a change file.
type Event struct {
	// Deletes tells a delete from an insert or update.
	Deletes bool
	// Row holds the key and the new values.
	Row Row
	// At is the commit time.
	At time.Time
	// Position is the source's order of changes, or 0 if the file has none.
	Position int
	// File is the name of the file, which breaks ties.
	File string
	// Line is the place within the file, which breaks the remaining ties.
	Line int
}

// inEffectOrder sorts one key's events, and moves each to the time at which it takes effect: an event with a position
// takes effect no sooner than those before it, even if the clock has stepped back.
func inEffectOrder(events []Event) []Event {
	slices.SortFunc(events, func(a, b Event) int {
		return cmp.Or(
			cmp.Compare(a.Position, b.Position),
			a.At.Compare(b.At),
			cmp.Compare(a.File, b.File),
			cmp.Compare(a.Line, b.Line))
	})
	var reached time.Time
	for i, e := range events {
		if e.Position == 0 {
			continue
		}
		if e.At.After(reached) {
			reached = e.At
		}
		events[i].At = reached
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	return events
}

// Replay returns a source table's rows at an instant, which must be on the grid of ticks.
func Replay(events []Event, key []string, instant time.Time) (rows []Row) {
	byKey := map[string][]Event{}
	for _, e := range events {
		text := e.Row.Text(key)
		byKey[text] = append(byKey[text], e)
	}
	for _, own := range byKey {
		last := Event{Deletes: true}
		for _, e := range inEffectOrder(own) {
			if !e.At.After(instant) {
				last = e
			}
		}
		if !last.Deletes {
			rows = append(rows, last.Row)
		}
	}
	return rows
}

// Timeline turns a table's rows at each of some ascending instants into its sorted versions: one for each longest
// stretch of time in which a row is present. A version is its values, its start and its end, joined by commas.
func Timeline(instants []time.Time, rowsAt [][]Row, columns []string) (versions []string) {
	since := map[string]time.Time{}
	advance := func(instant time.Time, present map[string]bool) {
		for text, start := range since {
			if !present[text] {
				versions = append(versions, text+","+start.Format(TimeLayout)+","+instant.Format(TimeLayout))
				delete(since, text)
			}
		}
		for text := range present {
			if _, isOpen := since[text]; !isOpen {
				since[text] = instant
			}
		}
	}
	for i, instant := range instants {
		advance(instant, texts(rowsAt[i], columns))
	}
	advance(endOfTime, nil)
	slices.Sort(versions)
	return versions
}

// texts returns the set of the rows' texts. A second copy of a row gets a text that no stored version can match.
func texts(rows []Row, columns []string) map[string]bool {
	present := map[string]bool{}
	for _, r := range rows {
		text := r.Text(columns)
		if present[text] {
			text += " (duplicate)"
		}
		present[text] = true
	}
	return present
}
