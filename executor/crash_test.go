package executor_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/oracle"
	"github.com/chronoform/chronoform/internal/harness/scenario"
)

// feed is a project with a staging table and its counts, which get a file of random changes for each run.
type feed struct {
	*harness.Project
	scenario scenario.Scenario
	random   *rand.Rand
}

const changesPerFile = 3

func newFeed(p *harness.Project, seed int) *feed {
	staged := &scenario.Table{
		Name:    "t",
		Address: "staging.t",
		Block:   harness.Staging("t", `"k"`),
		Columns: []string{"k", "a"},
		Key:     []string{"k"},
	}
	group := oracle.Named{Name: "a", Formula: oracle.Column("a")}
	count := oracle.Named{Name: "n", Formula: oracle.CountRows()}
	counts := &scenario.Table{
		Name:    "s",
		Address: "serving.s",
		Block:   harness.Serving("aggregate", "s", "from = staging.t", "group_by = [a]", "columns = { n = count() }"),
		Columns: []string{"a", "n"},
		Key:     []string{"a"},
		Rows: func(tables map[string][]oracle.Row) []oracle.Row {
			return oracle.Aggregate(tables["t"], []oracle.Named{group}, []oracle.Named{group, count})
		},
	}
	s := scenario.Scenario{Granularity: hclspec.Second, Tables: []*scenario.Table{staged, counts}}
	p.Define(s.Definition())
	return &feed{Project: p, scenario: s, random: rand.New(rand.NewPCG(uint64(seed), 0))}
}

// deliver writes the next file. Its last change is to a new value, so that every run has work for both tables.
func (f *feed) deliver() {
	run := len(f.scenario.Files)
	file := scenario.File{Table: "t", Name: fmt.Sprintf("t-%04d.parquet", run), Run: run}
	instant := func(second, microsecond int) time.Time {
		return scenario.Start.Add(time.Duration(second)*time.Second + time.Duration(microsecond)*time.Microsecond)
	}
	var rows []string
	for line := range changesPerFile {
		e := oracle.Event{
			Deletes: line == 0 && run > 0,
			Row:     oracle.Row{"k": oracle.Number(f.random.IntN(3)), "a": oracle.Number(f.random.IntN(3))},
			At:      instant(f.random.IntN(scenario.Ticks), run*changesPerFile+line),
			File:    file.Name,
			Line:    line,
		}
		if line == changesPerFile-1 {
			e.Row = oracle.Row{"k": oracle.Number(3), "a": oracle.Number(run)}
			e.At = instant(scenario.Ticks-1, run+1)
		}
		file.Events = append(file.Events, e)
		operation := harness.Either(e.Deletes, "D", "U")
		at := e.At.Format(oracle.TimeLayout)
		rows = append(rows, fmt.Sprintf("('%s', TIMESTAMP '%s', %s, %s)", operation, at, e.Row["k"], e.Row["a"]))
	}
	f.Parquet(file.Name, "FROM (VALUES "+strings.Join(rows, ", ")+") v (_op, _time, k, a)")
	f.scenario.Files = append(f.scenario.Files, file)
}

// expectRecovery applies again after a mishap, and compares the tables with the oracle.
func (f *feed) expectRecovery(mishap string) {
	f.T.Helper()
	if err := f.scenario.Compare(f.Project, f.Apply().Plan, len(f.scenario.Files)); err != nil {
		f.T.Fatalf("after %s: %v", mishap, err)
	}
}

func (f *feed) expectEachChangeOnce() {
	f.T.Helper()
	f.Expect("SELECT count(*) FROM changes.t", fmt.Sprint(changesPerFile*len(f.scenario.Files)))
}

func TestCrashBeforeEachStatementOfARefresh(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		f := newFeed(harness.NewEmptyProject(t, w), harness.Seed())
		f.deliver()
		f.Apply()
		statements, stride := harness.Sample(harness.Either(w == harness.DuckDB, 1, 4))
		for died := true; died; statements += stride {
			f.deliver()
			died = f.ApplyUntil(statements)
			f.expectRecovery(fmt.Sprintf("a crash before statement %d", statements))
		}
		f.Expect("SELECT run FROM _chronoform.runs WHERE status = 'running'")
		f.expectEachChangeOnce()
		if statements < 40 {
			t.Errorf("only %d statements were seen", statements)
		}
	})
}

// Each crash needs a new warehouse, so this test takes a sample.
func TestCrashDuringTheFirstApply(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		statements, stride := harness.Sample(17)
		for died := true; died; statements += stride {
			f := newFeed(harness.NewEmptyProject(t, w), harness.Seed())
			f.deliver()
			died = f.ApplyUntil(statements)
			f.expectRecovery(fmt.Sprintf("a crash before statement %d", statements))
		}
	})
}

// An apply dies while it replaces a query's hidden stages, or drops them. The next one has other definitions again.
func TestCrashLeavesNoHiddenTableBehind(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		staging := harness.Staging("t", `"id"`)
		query := func(aggregate string) string {
			text := fmt.Sprintf("select id, (select %s(id) from t o where o.g = t.g) as n from t", aggregate)
			return harness.Serving("sql", "x", fmt.Sprintf("query = %q", text))
		}
		const stages = "SELECT count(*) FROM information_schema.tables WHERE lower(table_name) LIKE '%stage%'"
		p := harness.NewProject(t, w, staging)
		p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,7", "I,2024-01-02,2,7")
		for _, interrupted := range []string{query("sum"), ""} {
			statements, stride := harness.Sample(5)
			for died := true; died; statements += stride {
				p.Define(staging, query("max"))
				p.Apply()
				p.Expect("SELECT id, n FROM x", "1,2", "2,2")
				p.Expect(stages, "2") // One stage, and its journal.

				p.Define(staging, interrupted)
				died = p.ApplyUntil(statements)
				if statements%2 == 0 {
					p.Define(staging)
					p.Apply()
					p.Expect(stages, "0")
				}
			}
		}
	})
}
