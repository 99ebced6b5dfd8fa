package view

import (
	"bufio"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// Diff prints differences as they come. Close sums them up.
type Diff struct {
	view   *View
	out    *bufio.Writer
	table  audit.Table
	from   time.Time
	to     *time.Time
	format Format
	csv    *csvRows
	counts map[timeline.Transition]int64
}

// Diff returns a printer of a table's differences as Table, CSV or JSON. If to is nil, they lead to the open rows.
func (v *View) Diff(t audit.Table, from time.Time, to *time.Time, format Format) *Diff {
	d := &Diff{
		view:   v,
		out:    bufio.NewWriterSize(v.out, 1<<16),
		table:  t,
		from:   from,
		to:     to,
		format: format,
		counts: map[timeline.Transition]int64{},
	}
	// The header stays in the buffer, so a query that fails at once prints nothing. The buffer keeps errors for Close.
	switch format {
	case CSV:
		d.csv = &csvRows{out: d.out, toTerminal: v.out.isTerminal()}
		_ = d.csv.Header(d.csvColumns())
	case JSON:
		end := "null"
		if to != nil {
			end = jsonString(datatype.FormatTime(*to))
		}
		_, _ = fmt.Fprintf(d.out, `{"table": %s, "from": %s, "to": %s, "rows": [`,
			jsonString(t.Address.String()), jsonString(datatype.FormatTime(from)), end)
	}
	return d
}

// Add takes the next difference.
func (d *Diff) Add(change audit.Difference) error {
	isFirst := len(d.counts) == 0
	d.counts[change.Action()]++
	var text string
	switch d.format {
	case CSV:
		return d.csv.Row(d.csvRow(change))
	case JSON:
		text = "\n  " + d.jsonRow(change)
		if !isFirst {
			text = "," + text
		}
	default:
		s := d.view.out
		lead := s.sign(change) + " " + s.bold.Render(keyOf(d.table, change.Row()))
		text = s.flow(lead, 4, s.changes(d.table, change))
	}
	_, err := d.out.WriteString(text)
	return err
}

// csvColumns returns the action, the key, and an old and a new column for each of the table's others.
func (d *Diff) csvColumns() []expr.Column {
	t := d.table
	columns := append(heading(distinctName("_action", t.Key)), t.Pick(t.Key)...)
	for _, column := range t.Columns {
		if !slices.Contains(t.Key, column.Name) {
			columns = append(columns,
				expr.Column{Name: distinctName("old_"+column.Name, t.Key)},
				expr.Column{Name: distinctName("new_"+column.Name, t.Key)})
		}
	}
	return columns
}

func (d *Diff) csvRow(change audit.Difference) audit.Row {
	t := d.table
	valueIn := func(side audit.Row, i int) sql.NullString {
		if side == nil {
			return sql.NullString{}
		}
		return side[i]
	}
	row := append(audit.Row{textCell(change.Action())}, t.KeyOf(change.Row())...)
	for i, column := range t.Columns {
		if !slices.Contains(t.Key, column.Name) {
			row = append(row, valueIn(change.Old, i), valueIn(change.New, i))
		}
	}
	return row
}

func (d *Diff) jsonRow(change audit.Difference) string {
	t := d.table
	changed, _ := marshal(orEmpty(changedNames(t, change)), "") // Text always encodes.
	return fmt.Sprintf(`{"action": %q, "key": %s, "changed": %s, "old": %s, "new": %s}`,
		change.Action(), jsonKey(t, change.Row()), changed,
		jsonObject(t.Columns, change.Old), jsonObject(t.Columns, change.New))
}

// Close ends the output. With CSV the summary goes to standard error.
func (d *Diff) Close() error {
	switch {
	case d.format == CSV:
		err := d.out.Flush()
		d.view.err.printf("%s", d.summary())
		return err
	case d.format == JSON:
		_, _ = fmt.Fprintf(d.out, "\n"+`], "summary": {"added": %d, "changed": %d, "deleted": %d}}`+"\n",
			d.counts[timeline.Added], d.counts[timeline.Changed], d.counts[timeline.Deleted])
	case len(d.counts) > 0:
		_, _ = d.out.WriteString("\n" + d.summary())
	default:
		_, _ = d.out.WriteString(d.summary())
	}
	return d.out.Flush()
}

func (d *Diff) summary() string {
	end := "now"
	if d.to != nil {
		end = datatype.FormatTime(*d.to)
	}
	count := func(action timeline.Transition) string { return diag.Number(d.counts[action]) }
	return fmt.Sprintf("%s from %s to %s:\n%s added, %s changed, %s deleted.\n",
		d.table.Address, datatype.FormatTime(d.from), end,
		count(timeline.Added), count(timeline.Changed), count(timeline.Deleted))
}
