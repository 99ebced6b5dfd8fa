package files

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

var hasValues = fmt.Sprintf("_op IN ('%s', '%s')", state.Insert, state.Update)

// survey is one query of many aggregates, each with the variable that takes its result.
type survey struct {
	// derived holds columns that are computed once per row, for the aggregates to use.
	derived    []string
	aggregates []string
	targets    []any
}

func add[T any](s *survey, target *T, aggregate string, args ...any) {
	s.aggregates, s.targets = append(s.aggregates, fmt.Sprintf(aggregate, args...)), append(s.targets, target)
}

func (s *survey) any(target *bool, condition string) {
	add(s, target, "COALESCE(bool_or(NOT _blank AND (%s)), false)", condition)
}

func (s *survey) run(ctx context.Context, conn state.Conn, relation string) error {
	query := fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s)",
		strings.Join(s.aggregates, ",\n"), strings.Join(append(s.derived, "*"), ",\n"), relation)
	return conn.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(s.targets...) })
}

// counted is true for the rows whose value of a column counts: a delete gives only its key.
func counted(block *hclspec.Staging, c *column) string {
	if slices.Contains(block.Key, c.name) {
		return fmt.Sprintf("NOT _blank AND _op IS DISTINCT FROM '%s'", state.Truncate)
	} else if c.omits {
		return fmt.Sprintf("%s AND %s IS DISTINCT FROM '%s'", hasValues, c.value, state.Unchanged)
	}
	return hasValues
}

// scan reads the whole file, for its shape and for all checks.
func (f *file) scan(ctx context.Context, conn state.Conn, block *hclspec.Staging) hcl.Diagnostics {
	s := &survey{}
	var first, last sql.NullTime
	add(s, &f.rows, "count(*)")
	add(s, &f.entries, "count(*) FILTER (NOT _blank)")
	add(s, &f.Changes, "count(*) FILTER (_op <> '%s')", state.Before)
	add(s, &first, "min(_time) FILTER (isfinite(_time))")
	add(s, &last, "max(_time) FILTER (isfinite(_time))")
	add(s, &f.FirstPosition, "COALESCE(CAST(min(_position) AS VARCHAR), '')")
	add(s, &f.LastPosition, "COALESCE(CAST(max(_position) AS VARCHAR), '')")
	s.any(&f.shape.HasValues, hasValues)

	checks := f.layout.checks
	if c := f.layout.clock; c != nil && c.raw && !slices.Contains(f.layout.data, c) {
		s.any(&c.regional, "_time IS NULL")
	}
	profiles := make([]*profiler, len(f.layout.data))
	for i, c := range f.layout.data {
		if profiles[i] = (&profiler{column: c, counted: counted(block, c)}); !c.raw {
			profiles[i].survey(s)
		}
		if declared, ok := block.Types[c.name]; ok {
			checks = append(checks, check{condition: counted(block, c) + " AND " + dialect.Unfit(duck, c.value, c.stored, declared), column: c,
				summary: "Value does not fit its type",
				detail:  fmt.Sprintf("is not a %s, and nothing is rounded or cut. Correct the file, or choose another type in types.", declared)})
		} else if c.raw && slices.Contains(block.Key, c.name) {
			checks = append(checks, check{condition: fmt.Sprintf(`regexp_full_match(%s, '\d[.,]\d{1,5}E\+[1-9]\d')`, c.value), column: c, summary: "Rounded key",
				detail: "is how a spreadsheet rounds a long number, which merges keys. Export the column as text; or, if the value is exact, give it a type in types."})
		}
	}
	failed := make([]bool, len(checks))
	for i, c := range checks {
		s.any(&failed[i], c.condition)
	}
	if err := s.run(ctx, conn, f.changes(false)); err != nil {
		return f.unreadable(err)
	}

	if err := f.infer(ctx, conn, slices.DeleteFunc(slices.Clone(profiles), func(p *profiler) bool { return !p.raw })); err != nil {
		return f.unreadable(err)
	}
	f.Span = state.Span{From: first.Time, To: last.Time}
	f.shape.Span, f.shape.Excluded, f.shape.Truncates = f.Span, f.layout.excluded, f.layout.truncates
	if j, isJSON := f.format.(jsonLines); isJSON && j.Stream != nil {
		f.shape.Topic = j.Stream.Table
	}
	if !f.Span.Empty() {
		f.shape.CompleteThrough = f.Span.To.Add(-time.Microsecond) // Another commit may share the last one's time.
	}
	if f.entries > 0 {
		f.shape.Positions, f.shape.Unpositioned = f.layout.scheme, f.layout.scheme == ""
		f.shape.LooseBefores = f.shape.Unpositioned && f.entries > f.Changes
	}
	var problems hcl.Diagnostics
	for i, c := range checks {
		if failed[i] {
			problems = append(problems, f.locate(ctx, conn, c)...)
		}
	}
	for _, p := range profiles {
		f.shape.Columns = append(f.shape.Columns, state.LogColumn{Name: p.name, Rank: fmt.Sprintf("%s\t%05d", f.Name, p.index), Stored: p.stored, Profile: p.profile(), Omits: p.omits})
		if p.hasNullWord && block.Format.Null == nil && !problems.HasErrors() {
			problems = append(problems, f.checkNullWord(ctx, conn, p)...)
		}
	}
	if f.layout.coarse {
		problems = append(problems, f.checkCoarseOrder(ctx, conn, block)...)
	}
	return problems
}

func (f *file) unreadable(err error) hcl.Diagnostics {
	return hcl.Diagnostics{f.problem("Cannot read file", "%s.", strings.TrimSuffix(f.format.explain(err), "."))}
}

// firstRow returns the number of the first row of a relation that meets the condition, or 0,
// and its value of a column, quoted.
func firstRow(ctx context.Context, conn state.Conn, relation, condition string, c *column) (row int64, value string, err error) {
	const longestShown = 60
	query := fmt.Sprintf("SELECT _row, %s FROM %s WHERE NOT _blank AND (%s) ORDER BY _row LIMIT 1", c.text(), relation, condition)
	var text sql.NullString
	err = conn.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(&row, &text) })
	if runes := []rune(text.String); len(runes) > longestShown {
		text.String = string(runes[:longestShown]) + "..."
	}
	if !text.Valid {
		return row, "an empty value", err
	}
	return row, fmt.Sprintf("%q", text.String), err
}

// locate reports the first row that fails a check, if there is one.
func (f *file) locate(ctx context.Context, conn state.Conn, c check) hcl.Diagnostics {
	return f.locateIn(ctx, conn, f.changes(true), c)
}

func (f *file) locateIn(ctx context.Context, conn state.Conn, relation string, c check) hcl.Diagnostics {
	row, value, err := firstRow(ctx, conn, relation, c.condition, c.column)
	if err != nil {
		return f.unreadable(err)
	} else if row == 0 {
		return nil
	}
	name := fmt.Sprintf("%q", c.column.written)
	if c.column.name == "" {
		name = fmt.Sprint(c.column.index + 1)
	}
	problem := diag.Errorf(hcl.Range{}, c.summary, "%s, %s, column %s: %s %s", f.shown, f.format.place(row, c.column.index), name, value, c.detail)
	if c.advisory {
		problem = warning(problem)
	}
	return hcl.Diagnostics{problem}
}

// checkNullWord refuses an unquoted NULL where it could be either a missing value or text.
func (f *file) checkNullWord(ctx context.Context, conn state.Conn, p *profiler) hcl.Diagnostics {
	asText, ok := f.format.(*delimited)
	if !ok || asText.null != "" {
		return nil
	}
	asNull := *asText
	asNull.null = nullWord
	both := fmt.Sprintf("(SELECT a.*, b.c%d IS NULL AS _unquoted FROM %s a JOIN (FROM %s) b USING (_row))", p.index, f.changes(true), asNull.relation(true))
	return f.locateIn(ctx, conn, both, check{condition: fmt.Sprintf("%s AND %s = '%s' AND _unquoted", p.counted, p.value, nullWord), column: p.column,
		summary: "Ambiguous NULL", detail: `may be a missing value or text. Settle it with format { null = "NULL" }, or with format { null = "" } for text.`})
}

// keyValues lists the SQL of the key's columns.
func (f *file) keyValues(block *hclspec.Staging) string {
	var values []string
	for _, name := range block.Key {
		values = append(values, f.column(name).value)
	}
	return strings.Join(values, ", ")
}

// checkCoarseOrder warns where only the order of operations, deletes first, decides whether a row lives.
func (f *file) checkCoarseOrder(ctx context.Context, conn state.Conn, block *hclspec.Staging) hcl.Diagnostics {
	lsn := f.column(string(lsnScheme))
	rows := fmt.Sprintf("(SELECT *, min(_row) FILTER (%s) OVER (PARTITION BY %s) AS _written FROM %s)", hasValues, lsn.value+", "+f.keyValues(block), f.changes(true))
	return f.locateIn(ctx, conn, rows, check{condition: fmt.Sprintf("_op = '%s' AND _row > _written", state.Delete), column: lsn, advisory: true,
		summary: "Order within a transaction unknown",
		detail:  "both writes and deletes one key. The delete counts as first, so the row stays. Export __$command_id and __$seqval to be exact."})
}
