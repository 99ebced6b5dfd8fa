package timeline

import (
	"fmt"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// Tick is a key of a staging table at an instant. Key holds the SQL of each value, or nothing for NULL.
type Tick struct {
	Key []string
	At  time.Time
}

// Provenance finds the log's entries, through a run, that take effect at the ticks, in their order. Each row has, as text,
// the index of its tick, then _op, _time, _position, _run, _origin, _file and _row. The last few of each tick are kept.
func (g Generator) Provenance(t *Table, shape state.Shape, consumed state.RunID, ticks []Tick, few int) string {
	b := g.builder(t)
	b.logThrough = consumed
	matches := func(key fields, tick Tick) fields {
		return each(key, func(i int, own string) string {
			if tick.Key[i] == "" {
				return own + " IS NULL"
			}
			return own + " = " + tick.Key[i]
		})
	}
	wanted := each(ticks, func(_ int, tick Tick) string {
		conditions := matches(b.logKey(), tick)
		if !t.Fold.Positioned && tick.At.After(Beginning) { // No entry takes effect later than its own time.
			conditions = conditions.plus("r._time BETWEEN " + dialect.Timestamp(tick.At.Add(-g.Granularity.Tick())) + " AND " + dialect.Timestamp(tick.At))
		}
		return "(" + all(conditions...) + ")"
	})
	// In a CASE, since an entry that was not consumed may not fit the key's type.
	filter := strings.Join(wanted, " OR ")
	if folded := fmt.Sprintf("r._run <= %d", consumed); t.Fold.Unvetted {
		filter = "CASE WHEN " + folded + " THEN " + filter + " END"
	} else {
		filter = folded + " AND (" + filter + ")"
	}
	b.excerpts = map[string]string{"": b.with("wanted", "SELECT * FROM %s r WHERE %s", b.log(), filter)}
	facts, key := fields{"_op", "_time", "_run", "_origin", "_row"}, b.idents(t.Key)
	names := numberedNames("_cf_f", len(facts))
	entries, order, effective := b.inOrder(b.entries(facts.of("r").as(names)...), key.plus(names...))
	timed := b.with("effective", "SELECT r.*, %s AS _cf_tick, ROW_NUMBER() OVER (%s) AS _cf_place FROM %s r", b.tick(effective), window(key, order), entries)
	whens := each(ticks, func(i int, tick Tick) string {
		return fmt.Sprintf("WHEN %s THEN %d", all(matches(key.of("r"), tick).plus("_cf_tick = "+dialect.Timestamp(tick.At))...), i)
	})
	owned := b.with("owned", "SELECT r.*, CASE %s END AS _cf_owner FROM %s r", strings.Join(whens, "\n  "), timed)
	ranked := b.with("ranked", "SELECT r.*, ROW_NUMBER() OVER (PARTITION BY _cf_owner ORDER BY _cf_place DESC) AS _cf_rank FROM %s r WHERE _cf_owner IS NOT NULL", owned)
	d := g.Dialect
	return b.finish("SELECT _cf_owner, _cf_f0, %s, %s, _cf_f2, _cf_f3, _cf_file, _cf_f4\nFROM %s r WHERE _cf_rank <= %d ORDER BY _cf_place",
		d.ToText("_cf_f1", datatype.Of(datatype.Timestamp)), d.ToText("_cf_position", shape.Positions.Type()), ranked, few)
}
