package state_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

var writeFormat = flag.Bool("write-format", false, "store a warehouse of the present format in testdata/formats")

func formatProject(t *testing.T) *harness.Project {
	p := harness.NewEmptyProject(t, harness.DuckDB)
	p.Must(os.CopyFS(p.Dir, os.DirFS("testdata/formats/project")))
	return p
}

// addTablesOf adds to that project the tables that need a later format than the first.
func addTablesOf(p *harness.Project, version int) {
	for later := 2; later <= version; later++ {
		p.Must(os.CopyFS(p.Dir, os.DirFS(fmt.Sprintf("testdata/formats/%d", later))))
	}
}

func formatFile(version int) string { return fmt.Sprintf("testdata/formats/%d.duckdb.gz", version) }

// recordNewestFormat stores a warehouse whose last run has left the serving tables behind.
func recordNewestFormat(t *testing.T) {
	p := formatProject(t)
	second := filepath.Join(p.Dir, "data/orders-2.csv")
	aside := filepath.Join(p.Dir, "aside")
	p.Must(os.Rename(second, aside))
	addTablesOf(p, state.NewestFormat)
	p.Apply()
	p.Must(os.Rename(aside, second))
	p.Apply("staging.orders")
	p.ByHand("UPDATE _chronoform.runs SET actor = 'test'")
	packed := harness.Gzip(string(p.ReadFile(p.Dir, "warehouse.duckdb")))
	p.Must(os.WriteFile(formatFile(state.NewestFormat), []byte(packed), 0o600))
}

func TestEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	if *writeFormat {
		recordNewestFormat(t)
	}
	for version := 1; version <= state.NewestFormat; version++ {
		p := formatProject(t)
		addTablesOf(p, version)
		p.Write("warehouse.duckdb", string(p.ReadFile(formatFile(version))))
		p.Expect("SELECT version FROM _chronoform.format", fmt.Sprint(version))

		p.ExpectFindings("")
		harness.ExpectActions(t, p.ApplyWith(harness.DataOnly).Plan, "refresh spent, refresh report")
		p.Must(os.CopyFS(filepath.Join(p.Dir, "data"), os.DirFS(filepath.Join(p.Dir, "next"))))
		harness.ExpectActions(t, p.Apply().Plan, "refresh orders, refresh spent, refresh report")
		p.ExpectTimeline("serving.report",
			"1,Ada,,0001-01-01,01-01",
			"1,Ada,10.00,01-01,01-02",
			"1,Ada,15.50,01-02,01-03",
			"1,Ada,10.00,01-03,01-04",
			"1,Ada,,01-04,open",
			"2,Bo,,0001-01-01,01-03",
			"2,Bo,5.50,01-03,open")
		p.Expect("SELECT count(*) FROM changes.orders", "4")
		if version >= 2 {
			p.ApplyWith(planner.Request{Rebuild: harness.Addresses("staging.rates")})
			p.ExpectTimeline("staging.rates", "1,1062.90,2024-04-03,01-01,open")
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.ByHand("UPDATE _chronoform." + w.Cased(`"format"`) + fmt.Sprint(" SET version = ", state.NewestFormat+1))
		for _, access := range []warehouse.Access{warehouse.Read, warehouse.Write} {
			_, err := p.TryOpen(access)
			harness.Contains(t, fmt.Sprint(err),
				fmt.Sprintf("state format %d", state.NewestFormat+1),
				"upgrade Chronoform")
		}
	})
}

func TestWarehouseFormat(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`),
		`warehouse "duckdb" "w" { path = "staging.duckdb" }`)
	p.File("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.Apply()
	p.Expect("SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL", "v1.4.0+")
}
