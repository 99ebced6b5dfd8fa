package scenario

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/oracle"
)

// distinctValues tells how many values each column of a staging table takes. They are few, so that rows collide,
// return and move between groups.
var distinctValues = map[string]int{"k": 4, "l": 2, "a": 4, "b": 3}

func (d *dice) stagingTable(index int) *Table {
	name := fmt.Sprintf("t%d", index)
	key := pick(d, []string{"k"}, []string{"k"}, []string{"k", "l"})
	columns := slices.Concat(key, []string{"a", "b"})
	// Most tables declare their types. Inferred types change as values arrive, which turns refreshes into rebuilds.
	var types string
	if !d.oneIn(6) {
		types = "  types = { " + strings.Join(columns, ` = "bigint", `) + ` = "bigint" }`
	}
	return &Table{
		Name:     name,
		Address:  "staging." + name,
		Block:    harness.Staging(name, `"`+strings.Join(key, `", "`)+`"`, types),
		Columns:  columns,
		Key:      key,
		integers: columns,
	}
}

// history draws a table's changes in the order of their positions. They have four instants to a tick, and the clock
// sometimes steps back.
func (d *dice) history(table *Table, tick time.Duration) []oracle.Event {
	nullable := map[string]bool{}
	for _, column := range table.Columns {
		nullable[column] = d.oneIn(2)
	}
	events := make([]oracle.Event, 8+d.below(20))
	for i := range events {
		e := oracle.Event{Deletes: d.oneIn(5), Row: oracle.Row{}, Position: i + 1}
		for _, column := range table.Columns {
			if isNull := nullable[column] && d.oneIn(5); !isNull {
				e.Row[column] = oracle.Number(d.below(distinctValues[column]))
			}
		}
		quarter := i * 4 * Ticks / len(events)
		if d.oneIn(4) {
			quarter = max(quarter-d.below(8), 0)
		}
		e.At = Start.Add(time.Duration(quarter) * tick / 4)
		if tiesWithPrevious := i > 0 && d.oneIn(5); tiesWithPrevious {
			previous := events[i-1]
			e.At = previous.At
			for _, column := range table.Key {
				e.Row[column] = previous.Row[column]
			}
		}
		events[i] = e
	}
	return events
}

// layout is the header of the columns with which a file describes a change.
type layout string

const (
	plain     layout = "_op,_time"
	sequenced layout = "_op,_time,_seq"
	sqlServer layout = "__$operation,tran_end_time,__$start_lsn,__$seqval"
)

// files spreads a history over files that may overlap, come late, and differ in layout.
func (d *dice) files(table *Table, events []oracle.Event, runs int) []File {
	files := make([]File, runs+1)
	for i, e := range events {
		home := i * len(files) / len(events)
		if d.oneIn(8) {
			home = d.below(len(files))
		}
		files[home].Events = append(files[home].Events, e)
		if other := d.below(len(files)); other != home && d.oneIn(5) {
			files[other].Events = append(files[other].Events, e)
		}
	}
	layouts := pick(d, []layout{plain}, []layout{sequenced}, []layout{sqlServer}, []layout{plain, sequenced})
	if slices.Contains(layouts, plain) && mayLookCutShort(table, files) {
		layouts = []layout{sequenced}
	}
	for i := range files {
		f := &files[i]
		f.Table = table.Name
		f.Name = fmt.Sprintf("%s-%d.csv", table.Name, i)
		f.Run = min(i, runs-1)
		if i > 0 && d.oneIn(3) {
			f.Run = d.below(runs)
		}
		f.render(table, pick(d, layouts...))
		f.Content += strings.Repeat("\n", i) // Files are known by their content, so no two may be equal.
	}
	return files
}

// mayLookCutShort reports whether a file repeats a change that, in an earlier file, is followed by another change of
// the same key at the same instant. Without positions that is ambiguous, and the product refuses it.
func mayLookCutShort(table *Table, files []File) bool {
	for i, earlier := range files {
		for j, e := range earlier.Events {
			ties := func(other oracle.Event) bool {
				return e.At.Equal(other.At) && e.Row.Text(table.Key) == other.Row.Text(table.Key)
			}
			repeats := func(other oracle.Event) bool {
				return ties(other) && e.Row.Text(table.Columns) == other.Row.Text(table.Columns)
			}
			hasRepeat := func(later File) bool { return slices.ContainsFunc(later.Events, repeats) }
			if slices.ContainsFunc(earlier.Events[j+1:], ties) && slices.ContainsFunc(files[i+1:], hasRepeat) {
				return true
			}
		}
	}
	return false
}

// render sets the file's content, and tells each event what the file says of its order.
func (f *File) render(table *Table, l layout) {
	lines := []string{string(l) + "," + strings.Join(table.Columns, ",")}
	for i := range f.Events {
		e := &f.Events[i]
		e.File = f.Name
		e.Line = i
		operations := []string{harness.Either(e.Deletes, "D", "U")}
		var position string
		switch l {
		case plain:
			e.Position = 0
		case sequenced:
			position = fmt.Sprintf(",%d", e.Position)
		case sqlServer: // An update is an after-image and a before-image, and a transaction has up to three changes.
			operations = harness.Either(e.Deletes, []string{"1"}, []string{"4", "3"})
			position = fmt.Sprintf(",0x%020X,0x%020X", e.Position/3, e.Position)
		}
		for _, operation := range operations {
			lines = append(lines, operation+","+e.At.Format(oracle.TimeLayout)+position+","+e.Row.Text(table.Columns))
		}
	}
	f.Content = strings.Join(lines, "\n") + "\n"
}
