package timeline_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/internal/harness"
)

// These tests go by what DuckDB itself counts. TestIncrementReadsFewRows is their counterpart for PostgreSQL.

// rowGroup is the number of rows that DuckDB reads or skips at once.
const rowGroup = 122_880

// operatorProfile is a node of what DuckDB measured of a statement.
type operatorProfile struct {
	Passed   int                    `json:"intermediate_rows"`
	Scanned  int                    `json:"rows_scanned"`
	Info     struct{ Table string } `json:"extra_info"`
	Children []operatorProfile
}

// scans tells how a table was read.
type scans struct {
	// passed adds up the rows that got through the filters of all scans.
	passed int
	// longest is the most rows that one scan has looked at.
	longest int
}

func (o operatorProfile) addScans(tables map[string]scans) {
	name := strings.TrimPrefix(o.Info.Table, engine.Catalog+".")
	tables[name] = scans{passed: tables[name].passed + o.Passed, longest: max(tables[name].longest, o.Scanned)}
	for _, child := range o.Children {
		child.addScans(tables)
	}
}

// profileApply applies the project, and returns the scans of each table.
func profileApply(p *harness.Project) map[string]scans {
	dir := p.T.TempDir()
	var statements atomic.Int64
	p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
		path := filepath.Join(dir, fmt.Sprint(statements.Add(1), ".json"))
		return "SET enable_profiling = 'json'; SET profiling_output = '" + path + "'; " + statement, nil
	}}
	p.Apply()
	p.Spy = nil

	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	p.Must(err)
	tables := map[string]scans{}
	for _, path := range paths {
		var profile struct{ Operator []operatorProfile }
		p.Must(json.Unmarshal(p.ReadFile(path), &profile))
		operatorProfile{Children: profile.Operator}.addScans(tables)
	}
	return tables
}

func TestIncrementScansNoClosedHistory(t *testing.T) {
	t.Parallel()
	const history, keys = 4 * rowGroup, 5000
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("orders", `"id"`),
		harness.Serving("aggregate", "total", "from = staging.orders", "columns = { net = sum(net) }"),
		harness.Serving("select", "big", "from = staging.orders", "where = net > 9"))
	p.WriteOrders(0, history, keys)
	p.Apply()
	p.WriteOrders(history, 50, keys)
	tables := profileApply(p)
	for _, table := range []string{"changes.orders", "staging.orders", "serving.total", "serving.big"} {
		if longest := tables[table].longest; longest == 0 || longest > rowGroup+keys {
			t.Errorf("a scan of %s looked at %d rows", table, longest)
		}
	}
}

func TestIncrementScansPassOnNoOldVersion(t *testing.T) {
	t.Parallel()
	const history, keys = 20_000, 50
	p := harness.NewProject(t, harness.DuckDB, harness.Orders...)
	p.WriteOrders(0, history, keys)
	p.Apply()
	p.WriteOrders(history, keys, keys)
	tables := profileApply(p)
	for _, table := range []string{"changes.lines", "changes.orders", "staging.lines", "staging.orders", "serving.sums",
		"serving.fct"} {
		if passed := tables[table].passed; passed == 0 || passed > 20*keys {
			t.Errorf("%d rows of %s passed its scans", passed, table)
		}
	}
}

// Without reclustering, each row group that an increment has written would hold an open row.
func TestScansStayShortAsIncrementsAddHistory(t *testing.T) {
	t.Parallel()
	const keys, changes, increments = 1000, rowGroup / 2, 10
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("orders", `"id"`))
	for i := range increments {
		p.WriteOrders(i*changes, changes, keys-i) // One more key stays as it is.
		p.Apply()
	}
	p.WriteOrders(increments*changes, 50, keys)
	if longest := profileApply(p)["staging.orders"].longest; longest == 0 || longest > 2*rowGroup {
		t.Errorf("a scan looked at %d of %d rows", longest, increments*changes)
	}
	p.Expect("SELECT count(*), count(DISTINCT net) FROM staging.orders",
		fmt.Sprintf("%[1]d,%[1]d", increments*changes+50))
}

func TestUnorderedTableIsClusteredWithoutARebuild(t *testing.T) {
	t.Parallel()
	const history, keys = 4 * rowGroup, 1000
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("orders", `"id"`))
	p.WriteOrders(0, history, keys)
	p.Apply()
	// Release 0.1.0 stored rows in any order, and recorded none.
	p.Must(harness.ExecDuckDB(filepath.Join(p.Dir, "warehouse.duckdb"), `
CREATE OR REPLACE TABLE staging.orders AS FROM staging.orders ORDER BY id;
UPDATE _chronoform.tables SET record = json_merge_patch(record, '{"clustering": null}')`))

	p.WriteOrders(history, 50, keys)
	if longest := profileApply(p)["staging.orders"].longest; longest < history {
		t.Fatalf("the first scan looked at only %d rows", longest)
	}
	p.WriteOrders(history+50, 50, keys)
	if longest := profileApply(p)["staging.orders"].longest; longest == 0 || longest > rowGroup+keys {
		t.Errorf("a later scan looked at %d rows", longest)
	}
	p.Expect("SELECT action FROM _chronoform.run_steps WHERE address = 'staging.orders'",
		"create", "refresh", "refresh")
}
