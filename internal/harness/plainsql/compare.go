package plainsql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/oracle"
	"github.com/chronoform/chronoform/planner/inspect"
	"github.com/chronoform/chronoform/state"
)

// Play applies a project that has the queries, run by run. After each run it compares each table with DuckDB's answer
// at each tick, and at the one before the first; outside of a soak, at a sample of them until the last run. It reports
// a query once, and returns the rows that it has compared.
func (h *History) Play(p *harness.Project, queries []Query, runs, ticks int) (compared map[string]int) {
	h.t.Helper()
	compared = map[string]int{}
	h.Define(p, queries)
	for run := range runs {
		h.Deliver(p, run)
		o := p.TryApply()
		p.Must(o.Err)
		queries = slices.DeleteFunc(slices.Clone(queries), func(q Query) bool {
			step := o.Step("serving." + q.Name)
			failed := step.Status != "" && step.Status != state.Succeeded
			if failed {
				h.t.Errorf("%s has %s in run %d: %s\n%s", q.Name, step.Status, run, step.Error, q.Text)
			}
			return failed
		})
		timelines := read(p, o, queries)
		stride := 1
		if run < runs-1 && ticks > BenchmarkTicks && !harness.Soaking() { // A wrong row mostly stays to the last run.
			stride = 3
		}
		for tick := run%stride - 1; tick < ticks; tick += stride {
			h.Show(run, tick)
			queries = slices.DeleteFunc(queries, func(q Query) bool {
				rows := timelines[q.Name].at(h.instant(tick))
				compared[q.Name] += len(rows)
				err := h.compare(q, timelines[q.Name].columns, rows)
				if err != nil {
					h.t.Errorf("%s after run %d at tick %d: %v\n%s", q.Name, run, tick, err, q.Text)
				}
				return err != nil
			})
		}
	}
	return compared
}

// timeline collects the versions of a table.
type timeline struct {
	// columns holds the visible ones. The versions have those first, and their period last.
	columns  []expr.Column
	versions []Row
}

func (*timeline) Header([]expr.Column) error { return nil }

func (t *timeline) Row(values []sql.NullString) error {
	t.versions = append(t.versions, slices.Clone(values))
	return nil
}

func (t *timeline) at(instant time.Time) (rows []Row) {
	at := datatype.FormatTime(instant)
	for _, version := range t.versions {
		if last := len(version) - 1; version[last-1].String <= at && at < version[last].String {
			rows = append(rows, version[:len(t.columns)])
		}
	}
	return rows
}

func read(p *harness.Project, o harness.Outcome, queries []Query) map[string]*timeline {
	timelines := map[string]*timeline{}
	p.Twin().Open(warehouse.Read, func(opened *executor.Project) {
		for _, q := range queries {
			t := &timeline{columns: expr.Visible(harness.Change(o.Plan, "serving."+q.Name).Table.Columns)}
			query, err := opened.NewQuery(context.Background(), "SELECT * FROM serving."+q.Name, inspect.Moment{})
			p.Must(err)
			p.Must(opened.Browse(context.Background(), query, t))
			timelines[q.Name] = t
		}
	})
	return timelines
}

var finalLimit = regexp.MustCompile(`(?is)^(.*\border\s+by\b.*?)\s+limit\s+(\d+)\s*;?\s*$`)

func (h *History) compare(q Query, columns []expr.Column, got []Row) error {
	want, err := h.Answer(h.withDate(cmp.Or(q.Reference, q.Text)))
	if err != nil {
		return fmt.Errorf("DuckDB fails: %w", err)
	}
	if len(want) > 0 && len(want[0]) != len(columns) {
		return fmt.Errorf("there are %d columns, want %d", len(columns), len(want[0]))
	}
	missing, extra := without(columns, want, got), without(columns, got, want)
	if len(missing)+len(extra) == 0 {
		return nil
	}
	if match := finalLimit.FindStringSubmatch(q.Text); match != nil && len(got) == len(want) {
		if sure, possible := h.aroundLimit(match[1], columns, len(want)); len(without(columns, sure, got)) == 0 &&
			len(without(columns, got, possible)) == 0 {
			return nil
		}
	}
	const shown = 8
	return fmt.Errorf("of %d rows, %d are missing, as %q, and %d are extra, as %q",
		len(want), len(missing), missing[:min(shown, len(missing))], len(extra), extra[:min(shown, len(extra))])
}

// aroundLimit takes a query that ends in its ORDER BY. It returns the rows that must be among the first so many, and
// those that can be. It breaks ties in two opposite ways: where both orders have had the same rows, no tie is open.
func (h *History) aroundLimit(ordered string, columns []expr.Column, limit int) (sure, possible []Row) {
	sorted := func(direction string) []Row {
		query := ordered
		for i := range columns {
			query += fmt.Sprintf(", %d %s", i+1, direction)
		}
		rows, err := h.Answer(query)
		h.must(err)
		return rows
	}
	up, down := sorted("ASC NULLS LAST"), sorted("DESC NULLS FIRST")
	tieStart := 0
	for end := 1; end <= len(up); end++ {
		if len(without(columns, up[tieStart:end], down[tieStart:end])) > 0 {
			continue
		}
		if end >= limit {
			return up[:tieStart], up[:end]
		}
		tieStart = end
	}
	return up, up
}

// without returns the rows of a bag that are left once each of the others has taken an equal one away.
func without(columns []expr.Column, rows, others []Row) (left []Row) {
	unmatched := map[string][]Row{}
	for _, other := range others {
		exact := exactPart(columns, other)
		unmatched[exact] = append(unmatched[exact], other)
	}
	for _, row := range rows {
		exact := exactPart(columns, row)
		i := slices.IndexFunc(unmatched[exact], func(other Row) bool { return doublesAgree(columns, row, other) })
		if i < 0 {
			left = append(left, row)
		} else {
			unmatched[exact] = slices.Delete(unmatched[exact], i, i+1)
		}
	}
	return left
}

func exactPart(columns []expr.Column, row Row) string {
	var text strings.Builder
	for i, column := range columns {
		value := row[i].String
		if column.Type.Kind == datatype.Double {
			value = ""
		} else if column.Type.Exact() {
			value = oracle.NormalizeNumbers(value)
		}
		fmt.Fprintf(&text, "%t%q", row[i].Valid, value)
	}
	return text.String()
}

// doublesAgree asks for nine digits. Near zero it allows what adding at twelve places can lose.
func doublesAgree(columns []expr.Column, a, b Row) bool {
	for i, column := range columns {
		if column.Type.Kind != datatype.Double || a[i] == b[i] {
			continue
		}
		x, errX := strconv.ParseFloat(a[i].String, 64)
		y, errY := strconv.ParseFloat(b[i].String, 64)
		if errX != nil || errY != nil || !(math.Abs(x-y) <= 1e-9*math.Abs(x)+1e-11) {
			return false
		}
	}
	return true
}
