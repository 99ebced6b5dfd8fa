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
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// These are conditions on the rows of file.operations.
var (
	hasValues = fmt.Sprintf("_op IN ('%s', '%s')", state.Insert, state.Update)
	// isChange leaves out the row that shows the values before an update.
	isChange = fmt.Sprintf("_op <> '%s'", state.Before)
)

// counted is SQL that is true for the rows whose value of a column counts: a delete gives only its key.
func counted(block *hclspec.Staging, c *column) string {
	if c.isClock || slices.Contains(block.Key, c.name) {
		return fmt.Sprintf("NOT _blank AND _op IS DISTINCT FROM '%s'", state.Truncate)
	}
	if c.logged.Omits {
		return fmt.Sprintf("%s AND %s IS DISTINCT FROM '%s'", hasValues, c.value, state.Unchanged)
	}
	return hasValues
}

// scan reads the whole file, for its shape and for all checks.
func (f *file) scan(ctx context.Context, conn state.Conn, block *hclspec.Staging) hcl.Diagnostics {
	var q aggregateQuery
	var first, last sql.NullTime
	q.add(&f.rows, "count(*)")
	q.add(&f.entries, "count(*) FILTER (NOT _blank)")
	q.add(&f.Changes, "count(*) FILTER (NOT _blank AND "+isChange+")")
	q.add(&first, "min(_time) FILTER (isfinite(_time))")
	q.add(&last, "max(_time) FILTER (isfinite(_time))")
	q.add(&f.FirstPosition, "COALESCE(CAST(min(_position) AS VARCHAR), '')")
	q.add(&f.LastPosition, "COALESCE(CAST(max(_position) AS VARCHAR), '')")
	q.addAny(&f.shape.HasValues, hasValues)

	var completions []func()
	for _, c := range f.layout.data {
		if !c.raw {
			completions = append(completions, c.profileTyped(&q, counted(block, c)))
		}
	}
	checks := slices.Concat(f.layout.checks, f.valueChecks(block))
	failed := make([]bool, len(checks))
	for i, c := range checks {
		q.addAny(&failed[i], c.condition)
	}
	if err := f.aggregate(ctx, conn, q, f.changes(plainRows)); err != nil {
		return f.unreadable(err)
	}

	for _, complete := range completions {
		complete()
	}
	f.Span = state.Span{From: first.Time, To: last.Time}
	f.describeColumns()
	f.describeOrder()

	var problems hcl.Diagnostics
	for i, c := range checks {
		if failed[i] {
			problems = append(problems, f.locate(ctx, conn, c)...)
		}
	}
	for _, c := range f.layout.data {
		if c.found.hasNullWord && block.Format.Null == nil && !problems.HasErrors() {
			problems = append(problems, f.checkNullWords(ctx, conn, block, c)...)
		}
	}
	if f.layout.coarse {
		problems = append(problems, f.checkCoarseOrder(ctx, conn, block)...)
	}
	return problems
}

// valueChecks returns the checks of the data columns' values.
func (f *file) valueChecks(block *hclspec.Staging) []check {
	var checks []check
	for _, c := range f.layout.data {
		declared, isDeclared := block.Types[c.name]
		switch {
		case isDeclared && len(c.logged.Notations) == 0: // Source.checkReading checks the columns with notations.
			checks = append(checks, fits(block, c, c.value, declared))
		case !isDeclared && c.raw && slices.Contains(block.Key, c.name):
			checks = append(checks, check{
				condition: fullMatch(c.value, `\d[.,]\d{1,5}E\+[1-9]\d`),
				column:    c,
				summary:   "Rounded key",
				detail: "is how a spreadsheet rounds a long number, which merges keys. " +
					"Export the column as text; or, if the value is exact, give it a type in types.",
			})
		}
	}
	return checks
}

// describeOrder puts what a scan has found of times and positions into the file's shape.
func (f *file) describeOrder() {
	f.shape.Span = f.Span
	if !f.Span.Empty() {
		f.shape.CompleteThrough = f.Span.To.Add(-time.Microsecond) // Another commit may share the last one's time.
	}
	if f.entries > 0 {
		f.shape.Positions = f.layout.scheme
		f.shape.Unpositioned = f.layout.scheme == ""
		f.shape.LooseBefores = f.shape.Unpositioned && f.entries > f.Changes
	}
}

// describeColumns puts what is known of the data columns into the file's shape.
func (f *file) describeColumns() {
	f.shape.Columns = nil
	for _, c := range f.layout.data {
		c.logged.Name = c.name
		c.logged.Rank = fmt.Sprintf("%s\t%05d", f.Name, c.index)
		c.logged.Stored = c.stored
		c.logged.Verbatim = true
		f.shape.Columns = append(f.shape.Columns, c.logged)
		f.shape.Regional = f.shape.Regional || len(c.logged.Notations) > 0
	}
}

// fits checks a column's values, as the SQL reads them, against its declared type.
func fits(block *hclspec.Staging, c *column, sql string, declared datatype.Type) check {
	const detail = "is not a %s, and nothing is rounded or cut. Correct the file, or choose another type in types."
	return check{
		condition: counted(block, c) + " AND " + dialect.Unfit(duck, sql, c.stored, declared),
		column:    c,
		summary:   "Value does not fit its type",
		detail:    fmt.Sprintf(detail, declared),
	}
}

func (f *file) unreadable(err error) hcl.Diagnostics {
	return hcl.Diagnostics{f.problem("Cannot read file", "%s.", strings.TrimSuffix(f.format.explain(err), "."))}
}

// firstRow returns the number of the file's first row in a relation that meets the condition, or 0,
// and its value of a column, quoted.
func (f *file) firstRow(
	ctx context.Context, conn state.Conn, relation, condition string, c *column,
) (int64, string, error) {
	const longestShown = 60
	var q aggregateQuery
	var row int64
	var text sql.NullString
	q.add(&row, "COALESCE(min(_row), 0)")
	q.add(&text, "arg_min_null("+c.text()+", _row)")
	err := f.aggregate(ctx, conn, q, relation+" WHERE NOT _blank AND ("+condition+")")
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
	return f.locateIn(ctx, conn, f.changes(numberedRows), c)
}

func (f *file) locateIn(ctx context.Context, conn state.Conn, relation string, c check) hcl.Diagnostics {
	row, value, err := f.firstRow(ctx, conn, relation, c.condition, c.column)
	if err != nil {
		return f.unreadable(err)
	}
	if row == 0 {
		return nil
	}
	name := fmt.Sprintf("%q", c.column.written)
	if c.column.name == "" {
		name = fmt.Sprint(c.column.index + 1)
	}
	problem := diag.Errorf(hcl.Range{}, c.summary, "%s, %s, column %s: %s %s",
		f.shown, f.format.place(row, c.column.index), name, value, c.detail)
	if c.advisory {
		problem = warning(problem)
	}
	return hcl.Diagnostics{problem}
}

// checkNullWords finds the unquoted words that could be either a missing value or text.
func (f *file) checkNullWords(ctx context.Context, conn state.Conn, block *hclspec.Staging, c *column) hcl.Diagnostics {
	asText, ok := f.format.(*delimited)
	if !ok {
		return nil
	}
	var problems hcl.Diagnostics
	for _, word := range nullWords {
		if word == asText.null {
			continue
		}
		// DuckDB reads only an unquoted word as NULL, so a second reading tells where it is unquoted.
		asNull := *asText
		asNull.null = word
		both := fmt.Sprintf("(SELECT a.*, b.%s IS NULL AS _unquoted FROM %s a JOIN (FROM %s) b USING (_row))",
			columnAlias(c.index), f.changes(numberedRows), asNull.relation([]*file{f}, numberedRows))
		problems = append(problems, f.alone().locateIn(ctx, conn, both, check{
			condition: fmt.Sprintf("%s AND %s = '%s' AND _unquoted", counted(block, c), c.value, word),
			column:    c,
			summary:   "Ambiguous NULL",
			detail: fmt.Sprintf("may be a missing value or text. Settle it before you apply "+
				`with format { null = %q }, or with format { null = "" } for text.`, word),
			advisory: word != nullWord,
		})...)
	}
	return problems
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
	rows := fmt.Sprintf("(SELECT *, min(_row) FILTER (%s) OVER (PARTITION BY _file, %s, %s) AS _written FROM %s)",
		hasValues, lsn.value, f.keyValues(block), f.changes(numberedRows))
	return f.locateIn(ctx, conn, rows, check{
		condition: fmt.Sprintf("_op = '%s' AND _row > _written", state.Delete),
		column:    lsn,
		summary:   "Order within a transaction unknown",
		detail: "both writes and deletes one key. The delete counts as first, so the row stays. " +
			"Export __$command_id and __$seqval to be exact.",
		advisory: true,
	})
}
