package executor_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// soaking is set by make soak, which runs what is too long for each commit.
var soaking = os.Getenv("CHRONOFORM_TEST_SOAK") != ""

// sample returns the first place and the stride of a test that tries one in so many places. make soak tries all.
func sample(t *testing.T, share int) (first, stride int) {
	stride = either(soaking, 1, share)
	return seeds(t, 1)[0] % stride, stride
}

// feed is a staging table and its sums, which get a file of random changes for each run.
type feed struct {
	*project
	scenario
	random *rand.Rand
}

func newFeed(t *testing.T, dir string, seed int) *feed {
	source := &model{name: "t", address: "staging.t", columns: []string{"k", "a"}, key: []string{"k"}, block: staging("t", `"k"`)}
	sums := &model{name: "s", address: "serving.s", columns: []string{"a", "n"}, key: []string{"a"},
		block: "serving \"aggregate\" \"s\" {\n from = staging.t\n group_by = [a]\n columns = { n = count() }\n}\n",
		rows: func(tables map[string][]row) (out []row) {
			for _, group := range groupRows(tables["t"], []namedFormula{{"a", column("a")}}) {
				out = append(out, row{"a": group[0]["a"], "n": number(len(group))})
			}
			return out
		}}
	f := &feed{&project{t: t, dir: dir}, scenario{granularity: hclspec.Second, tables: []*model{source, sums}}, rand.New(rand.NewPCG(uint64(seed), 0))}
	f.define(f.definition())
	return f
}

// arrive writes the next file. It ends in a new value, so that every run has work for both tables.
func (f *feed) arrive() {
	run := len(f.files)
	file := changeFile{table: "t", name: fmt.Sprintf("t-%04d.parquet", run), run: run}
	var rows []string
	for line := range 3 {
		e := event{deletes: line == 0 && run > 0, row: row{"k": number(f.random.IntN(3)), "a": number(f.random.IntN(3))}, file: file.name, line: line,
			at: historyStart.Add(time.Duration(f.random.IntN(ticksInHistory)) * time.Second).Add(time.Duration(run*3+line) * time.Microsecond)}
		if line == 2 {
			e.row["k"], e.row["a"], e.at = number(3), number(run), historyStart.Add((ticksInHistory-1)*time.Second).Add(time.Duration(run+1)*time.Microsecond)
		}
		file.events = append(file.events, e)
		rows = append(rows, fmt.Sprintf("('%s', TIMESTAMP '%s', %s, %s)", either(e.deletes, "D", "U"), e.at.Format(oracleLayout), e.row["k"], e.row["a"]))
	}
	f.parquet(file.name, "FROM (VALUES "+strings.Join(rows, ", ")+") v (_op, _time, k, a)")
	f.files = append(f.files, file)
}

// recovers applies again, and compares with the oracle.
func (f *feed) recovers(what string) {
	f.t.Helper()
	if err := f.compare(f.project, f.apply().plan, len(f.files)); err != nil {
		f.t.Fatalf("after %s: %v", what, err)
	}
}

// applyUntil lets an apply send so many statements, loads and commits, and then nothing. It reports whether that was too few.
func (f *feed) applyUntil(statements int) (died bool) {
	var started atomic.Bool
	var sent atomic.Int64
	f.spy = &spy{before: func(statement string) (string, error) {
		if started.Load() && sent.Add(1) > int64(statements) {
			return "", errors.New("gone")
		}
		return statement, nil
	}}
	defer func() { f.spy = nil }()
	f.open(warehouse.Write, func(opened *executor.Project) {
		plan, _ := opened.Plan(context.Background(), planner.Request{})
		started.Store(true)
		result, err := opened.Apply(context.Background(), plan, oneAtATime)
		if died = sent.Load() > int64(statements); !died && (err != nil || result.Status != state.Succeeded) {
			f.t.Fatalf("%v: %+v", err, result.Steps)
		}
	})
	return died
}

func TestCrashBeforeEachStatementOfARefresh(t *testing.T) {
	t.Parallel()
	f := newFeed(t, t.TempDir(), seeds(t, 1)[0])
	f.arrive()
	f.apply()
	statements, stride := sample(t, either(warehouseOf(t) == hclspec.DuckDB, 1, 4))
	for died := true; died; statements += stride {
		f.arrive()
		died = f.applyUntil(statements)
		f.recovers(fmt.Sprintf("a crash before statement %d", statements))
	}
	f.expect("SELECT run FROM _chronoform.runs WHERE status = 'running'")
	if f.expect("SELECT count(*) FROM changes.t", fmt.Sprint(3*len(f.files))); statements < 40 {
		t.Errorf("only %d statements were seen", statements)
	}
}

// Each crash needs a new warehouse, so this takes a sample.
func TestCrashDuringTheFirstApply(t *testing.T) {
	t.Parallel()
	first, stride := sample(t, 17)
	for statements, died := first, true; died; statements += stride {
		f := newFeed(t, t.TempDir(), seeds(t, 1)[0])
		f.arrive()
		died = f.applyUntil(statements)
		f.recovers(fmt.Sprintf("a crash before statement %d", statements))
	}
}
