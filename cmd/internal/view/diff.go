package view

import (
	"bufio"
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

// Diff returns a printer of a table's differences as Table, CSV or JSON. Without an end they lead to the open rows.
func (v *View) Diff(t audit.Table, from time.Time, to *time.Time, format Format) *Diff {
	// What is written here stays in the buffer, so a query that fails at once prints nothing.
	d := &Diff{view: v, out: bufio.NewWriterSize(v.out, 1<<16), table: t, from: from, to: to, format: format, counts: map[timeline.Transition]int64{}}
	switch format {
	case CSV:
		d.csv = &csvRows{out: d.out, toTerminal: v.out.isTerminal()}
		columns := append(heading(distinctName("_action", t.Key)), t.Pick(t.Key)...)
		for _, column := range t.Columns {
			if !slices.Contains(t.Key, column.Name) {
				columns = append(columns, expr.Column{Name: distinctName("old_"+column.Name, t.Key)}, expr.Column{Name: distinctName("new_"+column.Name, t.Key)})
			}
		}
		_ = d.csv.Header(columns) // The buffer keeps its error for Close.
	case JSON:
		end := "null"
		if to != nil {
			end = jsonString(datatype.FormatTime(*to))
		}
		_, _ = fmt.Fprintf(d.out, `{"table": %s, "from": %s, "to": %s, "rows": [`, jsonString(t.Address.String()), jsonString(datatype.FormatTime(from)), end)
	}
	return d
}

// Add takes the next difference.
func (d *Diff) Add(change audit.Difference) (err error) {
	t, separator := d.table, ","
	if len(d.counts) == 0 {
		separator = ""
	}
	switch d.counts[change.Action()]++; d.format {
	case CSV:
		row := append(audit.Row{textCell(change.Action())}, t.KeyOf(change.Row())...)
		for i, column := range t.Columns {
			for _, side := range []audit.Row{change.Old, change.New} {
				if side == nil {
					side = make(audit.Row, len(t.Columns))
				}
				if !slices.Contains(t.Key, column.Name) {
					row = append(row, side[i])
				}
			}
		}
		return d.csv.Row(row)
	case JSON:
		changed, _ := marshal(orEmpty(changedNames(t, change)), "") // Text always encodes.
		_, err = fmt.Fprintf(d.out, "%s\n  {\"action\": %q, \"key\": %s, \"changed\": %s, \"old\": %s, \"new\": %s}", separator, change.Action(),
			jsonObject(t.Pick(t.Key), orEmpty(t.KeyOf(change.Row()))), changed, jsonObject(t.Columns, change.Old), jsonObject(t.Columns, change.New))
	default:
		s := d.view.out
		_, err = d.out.WriteString(s.flow(s.sign(change)+" "+s.bold.Render(keyOf(t, change.Row())), 4, s.changes(t, change)))
	}
	return err
}

// Close ends the output. With CSV the summary goes to standard error.
func (d *Diff) Close() error {
	added, changed, deleted := d.counts[timeline.Added], d.counts[timeline.Changed], d.counts[timeline.Deleted]
	end := "now"
	if d.to != nil {
		end = datatype.FormatTime(*d.to)
	}
	summary := fmt.Sprintf("%s from %s to %s:\n%s added, %s changed, %s deleted.\n",
		d.table.Address, datatype.FormatTime(d.from), end, diag.Number(added), diag.Number(changed), diag.Number(deleted))
	switch {
	case d.format == CSV:
		defer d.view.err.printf("%s", summary)
	case d.format == JSON:
		_, _ = fmt.Fprintf(d.out, "\n], \"summary\": {\"added\": %d, \"changed\": %d, \"deleted\": %d}}\n", added, changed, deleted)
	case len(d.counts) > 0:
		_, _ = d.out.WriteString("\n" + summary)
	default:
		_, _ = d.out.WriteString(summary)
	}
	return d.out.Flush()
}
