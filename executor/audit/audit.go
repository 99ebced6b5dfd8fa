// Package audit answers questions about a warehouse's history. It only reads.
package audit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Auditor reads one warehouse through one connection.
type Auditor struct {
	state.Store
	State *state.State
	// Applied types the applied definitions.
	Applied func() (*planner.Plan, error)
	// Warnings collects what a reader should know of the answers.
	Warnings []string

	blind map[hclspec.Address][]state.BlindInterval
}

// Row holds a value for each of a table's columns, as text.
type Row []sql.NullString

// Version is a row with its period.
type Version struct {
	Row
	From, To time.Time
}

// Open reports whether the version has not ended.
func (v Version) Open() bool { return v.To.Equal(timeline.Forever) }

// Table is a stored table.
type Table struct{ timeline.Schema }

// KeyOf returns a row's key.
func (t Table) KeyOf(row Row) (key Row) {
	for _, name := range t.Key {
		key = append(key, row[slices.Index(t.Names(), name)])
	}
	return key
}

// Changed returns the indexes of the columns in which two rows differ.
func Changed(a, b Row) (columns []int) {
	for i := range a {
		if a[i] != b[i] {
			columns = append(columns, i)
		}
	}
	return columns
}

// Spell writes a value so that NULL, the empty string and spaces can be seen.
func Spell(value sql.NullString) string {
	switch text := value.String; {
	case !value.Valid:
		return "NULL"
	case text == "" || text == "NULL" || strings.ContainsAny(text, ` ",`):
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return value.String
}

// Pairs writes each value after its name, as in id=7.
func Pairs(names []string, values Row) []string {
	pairs := make([]string, len(names))
	for i, name := range names {
		pairs[i] = name + "=" + Spell(values[i])
	}
	return pairs
}

// Table finds a table by its address, or by its name alone.
func (a *Auditor) Table(name string) (Table, error) {
	name = strings.ToLower(name)
	bare := name[strings.LastIndex(name, ".")+1:]
	var choices []string
	for _, address := range slices.Backward(a.addresses()) {
		if address.String() == name || address.Name == name {
			return a.table(address), nil
		}
		choices = append(choices, address.Name)
	}
	return Table{}, fmt.Errorf("the warehouse has no table %s.%s", name, diag.Suggest(bare, choices))
}

// Tables finds several; without any name, all.
func (a *Auditor) Tables(names []string) (tables []Table, err error) {
	if len(names) == 0 {
		for _, address := range a.addresses() {
			tables = append(tables, a.table(address))
		}
	}
	for _, name := range names {
		t, err := a.Table(name)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

func (a *Auditor) addresses() []hclspec.Address {
	return slices.SortedFunc(maps.Keys(a.State.Tables), hclspec.Address.Compare)
}

func (a *Auditor) table(address hclspec.Address) Table {
	record := a.State.Tables[address]
	return Table{timeline.Schema{Address: address, Columns: record.Columns, Key: record.Key}}
}

func (a *Auditor) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(a.Warnings, warning) {
		a.Warnings = append(a.Warnings, warning)
	}
}

// errEnough ends a query early.
var errEnough = errors.New("enough rows")

// Rows runs a query whose values are all text.
func (a *Auditor) Rows(ctx context.Context, query string, use func(Row) error) error {
	var width int
	err := a.Conn.Query(ctx, query, func(rows *sql.Rows) error {
		if width == 0 {
			names, err := rows.Columns()
			if width = len(names); err != nil {
				return err
			}
		}
		row, targets := make(Row, width), make([]any, width)
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		return use(row)
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// The columns of a period, of the table that queries call r.
const (
	activeFrom = "r." + expr.ActiveFrom
	activeTo   = "r." + expr.ActiveTo
)

// now is an instant at which the open rows are active.
var now = timeline.Forever.Add(-time.Microsecond)

func activeAt(at time.Time) string {
	return fmt.Sprintf("(%s <= %s AND %[2]s < %s)", activeFrom, dialect.Timestamp(slices.MinFunc([]time.Time{at, now}, time.Time.Compare)), activeTo)
}

func (a *Auditor) column(name string) string { return "r." + a.Layout.Dialect.Ident(name) }

func (a *Auditor) from(t Table) string { return a.Layout.Quote(a.Layout.Timeline(t.Address)) + " r" }

func (a *Auditor) byKey(t Table) (order []string) {
	for _, name := range t.Key {
		order = append(order, a.column(name)+" NULLS LAST")
	}
	return order
}

func all(conditions ...string) string {
	return strings.Join(append([]string{"TRUE"}, conditions...), " AND ")
}

// selection picks versions of a table.
type selection struct {
	where, order []string
	// limit, if not 0, also has all the versions counted.
	limit int
}

// versions calls use for each version, and returns how many there are if the selection has a limit.
func (a *Auditor) versions(ctx context.Context, t Table, s selection, use func(Version) error) (total int64, err error) {
	d, instant := a.Layout.Dialect, datatype.Of(datatype.Timestamp)
	var texts []string
	for _, column := range t.Columns {
		texts = append(texts, d.ToText(a.column(column.Name), column.Type))
	}
	count, limit := "0", ""
	if s.limit > 0 {
		count, limit = "COUNT(*) OVER ()", fmt.Sprintf(" LIMIT %d", s.limit)
	}
	query := fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s%s",
		strings.Join(append(texts, d.ToText(activeFrom, instant), d.ToText(activeTo, instant), count), ", "),
		a.from(t), all(s.where...), strings.Join(append(slices.Clone(s.order), activeFrom), ", "), limit)
	err = a.Rows(ctx, query, func(row Row) error {
		n := len(t.Columns)
		total = number(row[n+2])
		return use(Version{row[:n:n], instantOf(row[n]), instantOf(row[n+1])})
	})
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", t.Address, err)
	}
	return total, nil
}

func (a *Auditor) collect(ctx context.Context, t Table, s selection) (list []Version, total int64, err error) {
	total, err = a.versions(ctx, t, s, func(v Version) error {
		list = append(list, v)
		return nil
	})
	return list, total, err
}

// instantOf and number read what a query has written as such. NULL is zero.
func instantOf(value sql.NullString) time.Time {
	t, _ := time.Parse(datatype.TimestampLayout, value.String)
	return t
}

func number(value sql.NullString) int64 {
	n, _ := strconv.ParseInt(value.String, 10, 64)
	return n
}
