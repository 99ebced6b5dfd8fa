// Package plainsql judges SQL tables by DuckDB's own answers. It keeps a history of changes in a DuckDB of its own,
// delivers that to a project run by run, and runs each query on plain tables that hold the rows of one instant.
//
// It may import the harness and what that may import. Only external test packages may import it.
package plainsql

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner/dialect"
)

// Start is the instant of tick 0.
var Start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// History is the changes of some tables. Each has a table log.<name> with its columns, _op, _tick and _run. A key has
// at most one change in a tick.
type History struct {
	t      testing.TB
	db     *sql.Conn
	tables []table
	// shown is what the plain tables hold.
	shown moment

	tick time.Duration
	// hasTies means that the files have the opposite of each change just before it, within its second.
	hasTies bool
	// days holds the date of each run. It is nil unless the history is dated.
	days []time.Time
}

type table struct {
	name string
	key  []string
}

// moment is a tick as it is known after a run.
type moment struct{ run, tick int }

// NewHistory returns one without tables.
func NewHistory(t testing.TB) *History {
	t.Helper()
	h := &History{t: t, shown: moment{run: -1}, tick: time.Second}
	db, err := engine.Fresh{}.Start(context.Background(), t.TempDir())
	h.must(err)
	h.db, err = db.Conn(context.Background())
	h.must(err)
	t.Cleanup(func() {
		h.must(h.db.Close())
		h.must(db.Close())
	})
	h.Exec("CREATE SCHEMA log; SET error_on_division_by_zero = false; SET ieee_floating_point_ops = false")
	return h
}

func (h *History) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// Exec runs a script in the history's DuckDB.
func (h *History) Exec(script string) {
	h.t.Helper()
	_, err := h.db.ExecContext(context.Background(), script)
	h.must(err)
}

// Add makes a table of a query that gives its changes.
func (h *History) Add(name string, key []string, changes string) {
	h.t.Helper()
	h.Exec("CREATE TABLE log." + name + " AS " + changes)
	h.tables = append(h.tables, table{name: name, key: key})
}

// Staging returns the blocks of the tables.
func (h *History) Staging() (blocks []string) {
	for _, t := range h.tables {
		blocks = append(blocks, harness.Staging(t.name, `"`+strings.Join(t.key, `", "`)+`"`))
	}
	return blocks
}

// Deliver writes the files of a run into a project.
func (h *History) Deliver(p *harness.Project, run int) {
	h.t.Helper()
	h.must(os.MkdirAll(filepath.Join(p.Dir, "data"), 0o750))
	for _, t := range h.tables {
		path := filepath.Join(p.Dir, "data", fmt.Sprintf("%s-%d.parquet", t.name, run))
		changes := fmt.Sprintf("SELECT %s + to_seconds(_tick * %d) AS _time, * EXCLUDE (_tick, _run) FROM log.%s "+
			"WHERE _run = %d", dialect.Timestamp(Start), int(h.tick.Seconds()), t.name, run)
		if h.hasTies {
			changes += " UNION ALL SELECT * REPLACE (_time - INTERVAL 400 MILLISECOND AS _time, " +
				"if(_op = 'D', 'U', 'D') AS _op) FROM (" + changes + ")"
		}
		h.Exec(fmt.Sprintf("COPY (%s) TO %s", changes, dialect.DuckDB{}.Text(path)))
	}
	if h.days != nil {
		p.Options.Today = h.days[run]
	}
}

// Show fills the plain tables with the rows at a tick, as the files up to a run tell them.
func (h *History) Show(run, tick int) {
	h.t.Helper()
	if h.shown == (moment{run, tick}) {
		return
	}
	h.shown = moment{run, tick}
	for _, t := range h.tables {
		h.Exec(fmt.Sprintf(`CREATE OR REPLACE TABLE main.%s AS SELECT * EXCLUDE (_op, _tick, _run)
FROM (FROM log.%s WHERE _run <= %d AND _tick <= %d QUALIFY row_number() OVER (PARTITION BY %s ORDER BY _tick DESC) = 1)
WHERE _op <> 'D'`, t.name, t.name, run, tick, strings.Join(t.key, ", ")))
	}
	if h.days != nil {
		h.showPast()
	}
}

// Row holds the text form of each value.
type Row []sql.NullString

func (r Row) String() string { return harness.RowText(r) }

// Answer runs a query on the plain tables.
func (h *History) Answer(query string) (answer []Row, err error) {
	query = strings.TrimSuffix(strings.TrimSpace(query), ";")
	rows, err := h.db.QueryContext(context.Background(), "SELECT COLUMNS(*)::VARCHAR FROM (\n"+query+"\n)")
	if err != nil {
		return nil, err
	}
	defer func() { h.must(rows.Close()) }()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		row, targets := make(Row, len(names)), make([]any, len(names))
		for i := range row {
			targets[i] = &row[i]
		}
		err = rows.Scan(targets...)
		answer = append(answer, row)
	}
	if err != nil {
		return nil, err
	}
	return answer, rows.Err()
}

// Query is a SQL table.
type Query struct {
	Name, Text string
	// IsBlock means that Text is a whole serving block in the place of a SELECT.
	IsBlock bool
	// Reference, unless it is empty, is what DuckDB runs in the place of Text.
	Reference string
}

// Define writes a project with the history's tables and a block for each query.
func (h *History) Define(p *harness.Project, queries []Query) {
	blocks := h.Staging()
	for _, q := range queries {
		if q.IsBlock {
			blocks = append(blocks, q.Text)
			continue
		}
		p.Write(q.Name+".sql", q.Text)
		blocks = append(blocks, harness.Serving("sql", q.Name, fmt.Sprintf(`query = file("%s.sql")`, q.Name)))
	}
	p.Define(blocks...)
}
