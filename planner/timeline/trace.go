package timeline

import (
	stdsql "database/sql"
	"slices"
	"time"

	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/changelog"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// InputLookup picks the rows of one input that decide a key's row at an instant, or that it has none.
type InputLookup = temporal.Lookup

// Finder reads a table's inputs at the instant of a trace.
type Finder = temporal.Finder

// Lookups tells how to find what decides a serving table's row, given the text forms of its key.
func (g Generator) Lookups(t *Table, key []stdsql.NullString, find Finder) ([]InputLookup, error) {
	return t.stage().Lookups(key, find)
}

// ColumnsRead names the columns that a serving table uses of the input at a position, its key among them.
func (t *Table) ColumnsRead(input int) []string { return t.stage().ColumnsRead(input) }

// Tick is a key of a staging table at an instant. Key holds the SQL of each value, or nothing for NULL.
type Tick struct {
	Key []string
	At  time.Time
}

// Provenance finds the log's entries, through a run, that take effect at the ticks, in their order. Each row has, as
// text, the index of its tick, then _op, _time, _position, _run, _origin, _file and _row. The last few of each tick
// are kept.
func (g Generator) Provenance(t *Table, shape state.Shape, consumed state.RunID, ticks []Tick, few int) string {
	wanted := make([]changelog.Tick, len(ticks))
	for i, tick := range ticks {
		wanted[i] = changelog.Tick{Key: make(sql.Values, len(tick.Key)), At: tick.At}
		for j, value := range tick.Key {
			if value != "" {
				wanted[i].Key[j] = sql.Verbatim(value)
			}
		}
	}
	fold := g.fold(t)
	fold.Through = consumed
	return g.render(fold.Provenance(wanted, shape.Positions.Type(), few))
}

// ActiveAt holds for the versions of a statement's first table that are active at an instant. The open ones are
// active at any later instant too.
func ActiveAt(at time.Time) sql.Condition {
	instant := sql.Instant(slices.MinFunc([]time.Time{at, Forever.Add(-time.Microsecond)}, time.Time.Compare))
	return sql.And{sql.Le(temporal.From.Of(sql.Row), instant), sql.Lt(instant, temporal.To.Of(sql.Row))}
}
