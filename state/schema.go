package state

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
)

// The versions of all that Chronoform stores: these records, logs and journals.
const (
	// FormatVersion is that of a new warehouse.
	FormatVersion = 1
	// NewestFormat is that of a warehouse that older programs would misread: one with a log that is Regional or
	// Abridged or has had an import or an erasure, with a table that is not one block's, or with a definition that has
	// today(), discover's backdate or column_descriptions, or with a mart.
	NewestFormat = 2
)

// Format returns the oldest format that can hold a log of this shape.
func (s Shape) Format() int {
	if s.Regional {
		return NewestFormat
	}
	return FormatVersion
}

// RaiseFormat records that the warehouse needs a program that reads this format.
func (s Store) RaiseFormat(ctx context.Context, version int) error {
	return s.exec(ctx, "raise the state's format",
		fmt.Sprintf("UPDATE %s SET version = %d WHERE version < %d", s.name(formatTable), version, version))
}

type recordColumn struct {
	name string
	kind datatype.Kind
}

type recordTable struct {
	name    string
	columns []recordColumn
}

const (
	text      = datatype.Text
	bigint    = datatype.Bigint
	timestamp = datatype.Timestamp
)

// Column names are plain words on every warehouse, so statements leave them unquoted.
var (
	addressAndRecord = []recordColumn{{"address", text}, {"record", text}}

	formatTable      = recordTable{"format", []recordColumn{{"version", bigint}, {"id", text}}}
	definitionsTable = recordTable{"definitions", addressAndRecord}
	logsTable        = recordTable{"logs", addressAndRecord}
	sourcesTable     = recordTable{"sources", addressAndRecord}
	intentsTable     = recordTable{"intents", addressAndRecord}

	tablesTable = recordTable{"tables", []recordColumn{
		{"address", text}, {"complete_through", timestamp}, {"record", text},
	}}
	datesTable = recordTable{"dates", []recordColumn{
		{"timezone", text}, {"first_run", timestamp}, {"today", timestamp},
	}}
	blindTable = recordTable{"blind_intervals", []recordColumn{
		{"address", text}, {"run", bigint}, {"blind_from", timestamp}, {"blind_to", timestamp},
		{"differences", bigint}, {"reason", text},
	}}
	verificationsTable = recordTable{"verifications", []recordColumn{
		{"address", text}, {"run", bigint}, {"as_of", timestamp},
		{"source_rows", bigint}, {"warehouse_rows", bigint}, {"differing_keys", bigint},
	}}
	filesTable = recordTable{"files", []recordColumn{
		{"address", text}, {"name", text}, {"sha256", text}, {"run", bigint}, {"changes", bigint},
		{"first_time", timestamp}, {"last_time", timestamp}, {"first_position", text}, {"last_position", text},
	}}
	stampsTable = recordTable{"file_stamps", []recordColumn{
		{"address", text}, {"name", text}, {"signature", text}, {"sha256", text},
	}}
	repeatsTable = recordTable{"repeats", []recordColumn{
		{"address", text}, {"run", bigint}, {"file_name", text}, {"file_row", bigint},
		{"arrival", bigint}, {"logged_arrival", bigint},
	}}
	erasuresTable = recordTable{"erasures", []recordColumn{
		{"run", bigint}, {"address", text}, {"actor", text}, {"erased_at", timestamp}, {"erased_columns", text},
		{"erased_keys", bigint}, {"erased_entries", bigint}, {"erased_versions", bigint}, {"finished_at", timestamp},
	}}
	erasedKeysTable = recordTable{"erased_keys", []recordColumn{
		{"address", text}, {"run", bigint}, {"digest", text}, {"column_name", text},
		{"erased_through", timestamp}, {"returned_in", bigint},
	}}
	runsTable = recordTable{"runs", []recordColumn{
		{"run", bigint}, {"status", text}, {"started_at", timestamp}, {"finished_at", timestamp},
		{"actor", text}, {"version", text}, {"error", text}, {"command", text}, {"plan_saved_at", timestamp},
	}}
	stepsTable = recordTable{"run_steps", []recordColumn{
		{"run", bigint}, {"address", text}, {"action", text}, {"status", text},
		{"started_at", timestamp}, {"duration_ms", bigint}, {"window_from", timestamp}, {"window_to", timestamp},
		{"keys_in_scope", bigint}, {"rows_read", bigint}, {"rows_inserted", bigint}, {"rows_deleted", bigint},
		{"error", text},
	}}

	checkColumns = []recordColumn{
		{"run", bigint}, {"address", text}, {"check_name", text}, {"severity", text}, {"outcome", text},
		{"failing_rows", bigint}, {"since_run", bigint},
	}
	checkResultsTable = recordTable{"check_results", checkColumns}
	rejectionsTable   = recordTable{"check_rejections", checkColumns}
)

// tableRecords hold what belongs to a table, by its address. Every transaction updates them and deletes from them
// in this order, since on Snowflake that locks a whole table, and two orders could deadlock.
var (
	tableRecords = []recordTable{
		erasedKeysTable, logsTable, filesTable, repeatsTable, blindTable, definitionsTable, stampsTable, tablesTable,
		checkResultsTable, rejectionsTable,
	}
	allRecords = slices.Concat(tableRecords, []recordTable{
		sourcesTable, intentsTable, runsTable, stepsTable, verificationsTable, datesTable, erasuresTable,
	})
)

// Record describes one of the state's tables.
type Record struct {
	Relation
	Columns []expr.Column
}

// Records lists all tables of the state but the lock.
func (l Layout) Records() (records []Record) {
	for _, table := range append(slices.Clone(allRecords), formatTable) {
		record := Record{Relation: l.record(table.name)}
		for _, c := range table.columns {
			record.Columns = append(record.Columns, expr.Column{Name: c.name, Type: datatype.Of(c.kind)})
		}
		records = append(records, record)
	}
	return records
}

// FormatTable is the one that holds the state's format and its id.
func (l Layout) FormatTable() Relation { return l.record(formatTable.name) }

// IsWhole reports whether the state exists with all its tables.
func (l Layout) IsWhole(st *State) bool {
	isMissing := func(table recordTable) bool { return !st.Has(l.record(table.name)) }
	return st.ID != "" && !slices.ContainsFunc(allRecords, isMissing)
}

// Definitions returns the DDL that creates the schemas and the state's tables. It is safe to repeat:
// the format table comes last, with its row, so a state either exists whole or counts as absent.
func (s Store) Definitions(existing []string) []string {
	d := s.Layout.Dialect
	var statements []string
	for _, schema := range s.Layout.Schemas() {
		if !slices.Contains(existing, schema) { // Even IF NOT EXISTS takes the right to create one.
			statements = append(statements, "CREATE SCHEMA IF NOT EXISTS "+d.Ident(schema))
		}
	}
	for _, table := range allRecords {
		columns := make([]string, len(table.columns))
		for i, c := range table.columns {
			columns[i] = c.name + " " + dialect.ColumnType(d, datatype.Of(c.kind))
		}
		statements = append(statements,
			fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", s.name(table), strings.Join(columns, ", ")))
	}
	version := d.Cast(number(FormatVersion), datatype.Of(bigint))
	id := d.Cast(d.Text(strings.ToLower(rand.Text())), datatype.Of(text))
	return append(statements, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s%s SELECT %s AS version, %s AS id",
		s.name(formatTable), dialect.AsQuery(d), version, id))
}
