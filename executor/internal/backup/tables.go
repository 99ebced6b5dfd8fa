package backup

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

var (
	duck dialect.DuckDB
	// plain is the layout by which a backup names its tables.
	plain = state.Layout{Dialect: duck}
)

// stored is a table that a backup can hold.
type stored struct {
	// Relation is as plain names it.
	state.Relation
	columns []expr.Column
	// log is the address of a log, and zero for a table of the state.
	log hclspec.Address
}

// in returns the table's name in an environment.
func (t stored) in(layout state.Layout) state.Relation {
	return state.Relation{Schema: layout.Prefix + t.Schema, Name: t.Name}
}

func (t stored) isLog() bool { return t.log != hclspec.Address{} }

func stateTables() (tables []stored) {
	for _, record := range plain.Records() {
		tables = append(tables, stored{Relation: record.Relation, columns: record.Columns})
	}
	return tables
}

func logsOf(st *state.State) (tables []stored) {
	for _, address := range slices.SortedFunc(maps.Keys(st.Logs), hclspec.Address.Compare) {
		columns := timeline.LogColumns(st.Logs[address].Shape)
		tables = append(tables, stored{Relation: plain.Log(address), columns: columns, log: address})
	}
	return tables
}

// withEngine calls use with an empty DuckDB in memory, which reads and writes the files.
func withEngine(ctx context.Context, use func(warehouse.Session) error) error {
	engine, err := duckdb.Open(ctx, duckdb.Options{}, warehouse.Read)
	if err != nil {
		return err
	}
	session, err := engine.Session(ctx)
	if err == nil {
		err = use(session)
		err = errors.Join(err, session.Close())
	}
	return errors.Join(err, engine.Close())
}
