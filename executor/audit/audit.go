// Package audit answers questions about a warehouse's history. It only reads.
//
// It may import the planner and state, but no other part of the executor. It knows no operator.
package audit

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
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
	text := value.String
	switch {
	case !value.Valid:
		return "NULL"
	case text == "" || text == "NULL" || strings.ContainsAny(text, ` ",`):
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return value.String
}

// Unspell is the inverse of Spell.
func Unspell(text string) sql.NullString {
	value := sql.NullString{String: text, Valid: text != "NULL"}
	if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' {
		value.String = strings.ReplaceAll(text[1:len(text)-1], `""`, `"`)
	}
	return value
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
	for _, address := range slices.Backward(a.State.VisibleTables()) {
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
		for _, address := range a.State.VisibleTables() {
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

func (a *Auditor) table(address hclspec.Address) Table {
	record := a.State.Tables[address]
	return Table{timeline.Schema{Address: address, Columns: record.Columns, Key: record.Key}}
}

func (a *Auditor) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(a.Warnings, warning) {
		a.Warnings = append(a.Warnings, warning)
	}
}
