package executor_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
)

const listRuns = "SELECT run, status FROM _chronoform.runs"

// atOnce is an interval after which each retry is due, and a heartbeat that makes each round one.
const atOnce = time.Nanosecond

func TestWatchFollowsFilesAndDeploys(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		var statements atomic.Int64
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			statements.Add(1)
			return statement, nil
		}}
		watch := p.Watch(executor.WatchOptions{})
		watch.Round(executor.RoundRun)

		statements.Store(0)
		requests := func() int { return 0 }
		if p.Snowflake != nil {
			requests = func() int { return len(p.Snowflake.Requests()) }
		}
		before := requests()
		watch.Round(executor.RoundIdle)
		if w != harness.Postgres && (statements.Load() > 0 || requests() > before) {
			t.Errorf("an idle round has sent %d statements and %d requests", statements.Load(), requests()-before)
		}

		p.Define(harness.Staging("t", `"id"`), harness.Counted, harness.Serving("select", "all", "from = staging.t"))
		p.Twin().Apply()
		p.File("t-3.csv", harness.CounterHeader, "U,2024-01-03,1,2")
		watch.Round(executor.RoundRun)
		p.File("t-4.csv", harness.CounterHeader+",note", "U,2024-01-04,1,3,a new column")
		watch.Round(executor.RoundRun)
		p.File("t-0.csv", harness.CounterHeader+",note", "I,2023-12-31,3,3,late")
		watch.Round(executor.RoundRun)
		watch.Round(executor.RoundIdle)
		p.ExpectFresh("staging.t", "serving.s", "serving.all")
		p.Expect("SELECT count(*) FROM _chronoform.runs", "6")
	})
}

func TestWatchIsIdleBesideACopyOfACapturedFile(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		watch := p.Watch(executor.WatchOptions{})
		watch.Round(executor.RoundRun)
		for day := 3; day <= 4; day++ {
			change := fmt.Sprintf("U,2024-01-%02d,1,%d", day, day)
			p.File(fmt.Sprintf("t-%d.csv", day), harness.CounterHeader, change)
			watch.Round(executor.RoundRun)
			p.File(fmt.Sprintf("t-%d-copy.csv", day), harness.CounterHeader, change)
			watch.Round(executor.RoundHeartbeat)
			watch.Round(executor.RoundIdle)
		}
		p.Expect("SELECT _file FROM changes.t WHERE _run > 2", "t-3.csv", "t-4.csv")
	})
}

func TestWatchLeavesTheNextTurnToAWaitingCommand(t *testing.T) {
	harness.OnEachServer(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		opened := make(chan *executor.Project, 1)
		var once sync.Once
		interrupt := func() {
			impatient := p.Twin()
			impatient.Options.LockTimeout = -1
			_, err := impatient.TryOpen(warehouse.Write)
			if locked, ok := errors.AsType[*warehouse.LockedError](err); !ok || !locked.InRound {
				t.Errorf("without waiting: %v", err)
			}
			go func() {
				project, err := p.Twin().TryOpen(warehouse.Write)
				if err != nil {
					t.Error(err)
				}
				opened <- project
			}()
			for !strings.Contains(p.Twin().Rows("SELECT holder FROM _chronoform.apply_lock")[0], "awaited") {
				time.Sleep(10 * time.Millisecond)
			}
		}
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			once.Do(interrupt)
			return statement, nil
		}}
		watch := p.Watch(executor.WatchOptions{Heartbeat: atOnce})
		watch.Round(executor.RoundRun)
		watch.Round(executor.RoundWaiting)
		project := <-opened
		watch.Round(executor.RoundWaiting)
		p.Must(project.Close())
		watch.Round(executor.RoundHeartbeat)
	})
}

// inbox returns the messages that a project's webhook has got since the last call.
func inbox(p *harness.Project, on string) (received func() []string) {
	var mu sync.Mutex
	var messages []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		messages = append(messages, string(body))
	}))
	p.T.Cleanup(server.Close)
	p.Write("notify.hcl", fmt.Sprintf("notify \"webhook\" \"w\" {\nurl = %q\non = [%s]\n}", server.URL, on))
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		defer func() { messages = nil }()
		return messages
	}
}

func expectOneMessage(t *testing.T, messages []string, wanted ...string) {
	t.Helper()
	if len(messages) != 1 {
		t.Fatalf("the messages are %q", messages)
	}
	harness.Contains(t, messages[0], wanted...)
}

// newCheckedCounter returns an applied project in which serving.s fails once a group has three rows.
func newCheckedCounter(t *testing.T, w harness.Warehouse, more ...string) *harness.Project {
	p := harness.NewProject(t, w, harness.Staging("t", `"id"`), harness.Counted, copyOfCounts,
		harness.Serving("select", "all", "from = staging.t"))
	p.Write("check.hcl", harness.Check("serving.s", append(more, "assert = n < 3")...))
	p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,1")
	p.Apply()
	p.File("t-2.csv", harness.CounterHeader, "I,2024-01-02,3,1")
	return p
}

func TestWatchGoesOnWithoutAFailingTable(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := newCheckedCounter(t, w)
		received := inbox(p, `"failure", "success"`)
		watch := p.Watch(executor.WatchOptions{})
		watch.Round(executor.RoundRun, "serving.s")
		watch.Round(executor.RoundIdle, "serving.s")
		p.File("t-3.csv", harness.CounterHeader, "I,2024-01-03,4,2")
		round := watch.Round(executor.RoundRun, "serving.s")
		harness.Contains(t, fmt.Sprintf("%+v", round.Standing.Checks), "Check:c", "Outcome:rejected")
		expectOneMessage(t, received(), `"events":["failure"]`, `"failed":["serving.s"]`)
		p.Expect(listRuns, "1,succeeded", "2,failed", "3,succeeded")
		p.Expect("SELECT count(*) FROM serving.all", "4")
		p.Open(warehouse.Read, func(opened *executor.Project) {
			status, err := opened.Status(context.Background(), nil, false)
			p.Must(err)
			harness.Contains(t, harness.Messages(status.Problems), `will try again: serving.s: check "c"`)
		})

		p.Write("check.hcl", "")
		p.Apply()
		p.File("t-4.csv", harness.CounterHeader, "I,2024-01-04,5,2")
		watch.Round(executor.RoundRun)
		watch.Round(executor.RoundIdle)
		expectOneMessage(t, received(), `"events":["recovery"]`, `"recovered":["serving.s"]`)
		p.ExpectFresh("serving.s", "serving.copy", "serving.all")
	})
}

func TestWatchTriesAgainAfterGrowingPauses(t *testing.T) {
	t.Parallel()
	p := newCheckedCounter(t, harness.DuckDB)
	received := inbox(p, `"failure"`)
	watch := p.Watch(executor.WatchOptions{Interval: atOnce})
	// The pauses grow fourfold from a nanosecond, so the twentieth is a minute long.
	for range 3 {
		watch.Round(executor.RoundRun, "serving.s")
	}
	for tries := 3; watch.Try().Outcome == executor.RoundRun; tries++ {
		if tries == 20 {
			t.Fatal("each round tries again")
		}
	}
	expectOneMessage(t, received(), "1 new failure")
}

func TestWatchSetsABadFileAsideUntilItIsMended(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Define(harness.Staging("t", `"id"`), harness.Counted, harness.Staging("u", `"id"`))
	p.File("u-1.csv", harness.CounterHeader, "I,2024-01-01,1,1")
	p.Apply()
	watch := p.Watch(executor.WatchOptions{Interval: atOnce})
	watch.Round(executor.RoundHeartbeat)
	p.File("u-2.csv", harness.CounterHeader, "X,2024-01-02,1,2")
	watch.Round(executor.RoundRun, "staging.u")
	watch.Round(executor.RoundIdle, "staging.u")
	p.File("t-3.csv", harness.CounterHeader, "U,2024-01-03,1,2")
	watch.Round(executor.RoundRun, "staging.u")
	p.File("u-2.csv", harness.CounterHeader, "U,2024-01-02,1,2")
	watch.Round(executor.RoundRun)
	p.Expect(listRuns, "1,succeeded", "2,succeeded", "3,failed", "4,succeeded", "5,succeeded")
	p.ExpectFresh("serving.s", "staging.u")
}

func TestWatchWarnsOnce(t *testing.T) {
	t.Parallel()
	p := newCheckedCounter(t, harness.DuckDB, `severity = "warn"`)
	received := inbox(p, `"warning"`)
	watch := p.Watch(executor.WatchOptions{})
	watch.Round(executor.RoundRun)
	p.File("t-3.csv", harness.CounterHeader, "I,2024-01-03,4,1")
	round := watch.Round(executor.RoundRun)
	expectOneMessage(t, received(), `"events":["warning"]`)
	harness.Contains(t, fmt.Sprintf("%+v", round.Standing.Checks), "Outcome:failed Rows:1")
}

func TestWatchMendsADroppedTableAndTakesANewDay(t *testing.T) {
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`),
		harness.Serving("select", "due", "from = staging.t", "where = day <= today()"))
	p.File("t-1.csv", "_op,_time,id,day", "I,2024-01-01,1,2024-01-03")
	t.Setenv("CHRONOFORM_TODAY", "2024-01-02")
	p.Apply()
	watch := p.Watch(executor.WatchOptions{Heartbeat: atOnce})
	watch.Round(executor.RoundHeartbeat)
	watch.Round(executor.RoundHeartbeat)
	t.Setenv("CHRONOFORM_TODAY", "2024-01-03")
	watch.Round(executor.RoundRun)
	p.Expect("SELECT id FROM due", "1")
	p.ByHand("DROP VIEW serving.due_current")
	watch.Round(executor.RoundRun)
	p.Expect("SELECT id FROM serving.due_current", "1")
}

func TestJournalIsBoundedWhileItsReaderFails(t *testing.T) {
	t.Parallel()
	p := newCheckedCounter(t, harness.DuckDB)
	p.Fails("serving.s")
	// This stands in for 200 more runs.
	p.ByHand(`UPDATE _chronoform.tables SET record = replace(record, '"journal":[',
  '"journal":[' || repeat(regexp_extract(record, '"journal":\[(.*?\}\})', 1) || ',', 200)) WHERE address = 'staging.t'`)
	p.File("t-3.csv", harness.CounterHeader, "I,2024-01-03,4,1", "U,2024-01-03,1,2")
	p.Fails("serving.s")
	p.Expect("SELECT count(*) FROM _chronoform.journal_staging_t", "0")
	p.File("t-4.csv", harness.CounterHeader, "U,2024-01-04,2,2")
	p.Write("check.hcl", "")
	p.Apply()
	p.ExpectFresh("serving.s", "serving.copy", "serving.all")
}

func TestWatchKeepsOnlyTheRunsThatMatter(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`), harness.Check("staging.t", "assert = g < 100"))
		p.File("t-01.csv", harness.CounterHeader, "I,2024-01-01,1,1")
		p.Apply()
		backups := filepath.Join(p.Dir, "backup")
		backUp := func() {
			p.Open(warehouse.Write, func(opened *executor.Project) {
				_, err := opened.Backup(context.Background(), backups)
				p.Must(err)
			})
		}
		watch := p.Watch(executor.WatchOptions{KeepRuns: 2})
		for run := 2; run <= 8; run++ {
			header, row := harness.CounterHeader, fmt.Sprintf("U,2024-01-%02d,1,%d", run, run)
			if run >= 3 { // The third run rebuilds the table.
				header, row = header+",note", row+",x"
			}
			p.File(fmt.Sprintf("t-%02d.csv", run), header, row)
			watch.Round(executor.RoundRun)
			if run == 5 {
				backUp()
			}
		}
		for _, table := range []string{"runs", "run_steps", "check_results"} {
			p.Expect("SELECT DISTINCT run FROM _chronoform."+table, "1", "3", "5", "7", "8")
		}
		backUp()
		p.Expect("SELECT _run, _file FROM changes.t WHERE g = 2", "2,t-02.csv")
		p.ExpectNoAlarm()
	})
}

func TestWatchVacuumsJournalsAndRecords(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Postgres)
	p.ByHand("UPDATE _chronoform.runs SET run = 19") // The next one is due.
	p.Watch(executor.WatchOptions{}).Round(executor.RoundRun)
	p.Postgres.Await(`SELECT 1 FROM pg_stat_user_tables
WHERE relname IN ('tables', 'journal_staging_t') AND vacuum_count = 1 HAVING count(*) = 2`)
}

func TestVerifyPausesAWatchThatGetsInItsWay(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Postgres)
	watch := p.Watch(executor.WatchOptions{})
	var outcomes []executor.RoundOutcome
	reader := p.Twin()
	reader.Spy = &harness.Spy{Before: func(statement string) (string, error) {
		isPaused := slices.Contains(outcomes, executor.RoundWaiting)
		if strings.Contains(statement, `"changes"."t"`) && !isPaused {
			day := 3 + len(outcomes)
			p.File(fmt.Sprintf("t-%d.csv", day), harness.CounterHeader, fmt.Sprintf("I,2024-01-%02d,%d,1", day, day))
			outcomes = append(outcomes, watch.Try().Outcome)
		}
		return statement, nil
	}}
	reader.ExpectNoAlarm()
	if !slices.Contains(outcomes, executor.RoundWaiting) {
		t.Errorf("the rounds were %v", outcomes)
	}
	watch.Round(executor.RoundRun)
}
