package executor_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
	"github.com/chronoform/chronoform/state"
)

func forceUnlock(p *harness.Project, id string) (err error) {
	p.Twin().Open(warehouse.Read, func(opened *executor.Project) { err = opened.ForceUnlock(context.Background(), id) })
	return err
}

func TestLockNamesItsHolderAndLetsReadersIn(t *testing.T) {
	harness.OnEachServer(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.Open(warehouse.Write, func(*executor.Project) {
			p.HeldLock()
			if plan, _ := p.Twin().Plan(); !plan.HasWork() {
				t.Error("the plan sees no work")
			}
			harness.Contains(t, fmt.Sprint(forceUnlock(p, "wrong")), "not wrong", fmt.Sprintf("PID %d", os.Getpid()))

			other := p.Twin()
			other.Write("prefix.hcl", `settings { schema_prefix = "dev_" }`)
			other.Apply()
			other.Write("prefix.hcl", "")
		})
		harness.Contains(t, fmt.Sprint(forceUnlock(p, "any")), "not locked")
	})
}

func TestAppliesAtOnceTakeTurns(t *testing.T) {
	harness.OnEachServer(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`), harness.Counted)
		applyThreeAtOnce := func() {
			var group sync.WaitGroup
			for range 3 {
				group.Go(func() {
					other := p.Twin()
					other.Options.LockTimeout = 5 * time.Minute
					o := other.TryApply()
					if o.Status != state.Succeeded && !strings.Contains(fmt.Sprint(o.Err), "apply again") {
						t.Errorf("%v: %+v", o.Err, o.Steps)
					}
				})
			}
			group.Wait()
		}
		p.File("t-2.csv", harness.CounterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,1")
		applyThreeAtOnce() // These also race to create the state.
		p.File("t-1.csv", harness.CounterHeader, "U,2024-01-02,2,2")
		applyThreeAtOnce()
		p.ExpectCounted()
	})
}

func TestHeartbeatExtendsTheLease(t *testing.T) {
	harness.OnEachServer(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.Hooks.Lease = 400 * time.Millisecond
		p.Open(warehouse.Write, func(*executor.Project) {
			const isExtended = "SELECT expires_at > acquired_at + INTERVAL 1 SECOND FROM _chronoform.apply_lock"
			deadline := time.Now().Add(time.Minute)
			for p.Twin().Rows(isExtended)[0] != "true" {
				if time.Now().After(deadline) {
					t.Fatal("the lease was never extended")
				}
			}
		})
	})
}

// A process is paused just before each of its commits in turn. Meanwhile another takes the lock and does all the work.
func TestPausedApplyThatLostTheLockCannotWrite(t *testing.T) {
	harness.OnEachServer(t, func(t *testing.T, w harness.Warehouse) {
		first, stride := harness.Sample(3)
		pauseAt := first + 1
		for paused := true; paused; pauseAt += stride {
			p := harness.NewCounter(t, w)
			p.Define(harness.Staging("t", `"id"`), harness.Counted, copyOfCounts)
			commits := 0
			p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
				// On Snowflake, dropping a journal commits by itself.
				dropsJournal := strings.HasPrefix(statement, "DROP TABLE") && strings.Contains(statement, "JOURNAL")
				if statement == "COMMIT" || dropsJournal {
					commits++
					if commits == pauseAt {
						takeOver(p, pauseAt%2 == 0)
					}
				}
				return statement, nil
			}}
			o := p.TryApply()
			paused = commits >= pauseAt
			if paused && o.Err == nil {
				t.Errorf("commit %d went through without the lock", pauseAt)
			}
			p.Spy = nil
			p.ExpectCounted()
			p.Expect("FROM serving.s EXCEPT ALL FROM serving.copy")
			harness.ExpectActions(t, p.Apply().Plan, "")
		}
	})
}

// takeOver applies as another process, once the lock was forced or has expired.
func takeOver(p *harness.Project, forced bool) {
	if p.Snowflake != nil {
		p.Snowflake.Pass(0)
	}
	if forced {
		p.Must(forceUnlock(p, p.HeldLock()))
	} else {
		p.ByHand("UPDATE _chronoform.apply_lock SET expires_at = acquired_at")
	}
	p.Twin().Apply()
}

func TestKilledApplyIsFinishedByTheNext(t *testing.T) {
	harness.OnEachServer(t, func(t *testing.T, w harness.Warehouse) {
		if w == harness.Snowflake {
			snowtest.SkipOnRealAccount(t) // It would have to wait for each lease.
		}
		p := harness.NewCounter(t, w)
		p.Define(harness.Staging("t", `"id"`), harness.Counted, copyOfCounts)
		random := rand.New(rand.NewPCG(1, 2))
		lifetime := 60 * time.Millisecond
		for p.ApplyInProcess(lifetime) {
			if w == harness.Snowflake { // PostgreSQL needs no time to pass.
				p.Snowflake.Pass(10 * time.Minute)
			}
			lifetime += time.Duration(random.Int64N(int64(lifetime) / 2))
		}
		p.ExpectCounted()
		p.Expect("FROM serving.copy EXCEPT ALL FROM serving.s")
		p.Expect("SELECT table_name FROM information_schema.tables WHERE lower(table_name) LIKE 'draft%'")
	})
}

func TestTransientErrorsAreRetriedAFewTimes(t *testing.T) {
	harness.OnEachServer(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		failuresLeft := 2
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			if !strings.HasPrefix(statement, w.Cased(`INSERT INTO "serving"`)) || failuresLeft == 0 {
				return statement, nil
			}
			failuresLeft--
			if w == harness.Postgres {
				return "SELECT pg_terminate_backend(pg_backend_pid())", nil
			}
			return statement + " -- fail", nil
		}}
		if p.Snowflake != nil {
			p.Snowflake.FailTransiently("-- fail")
		}
		p.Apply()
		p.ExpectCounted()

		if w == harness.Snowflake && p.Snowflake == nil {
			return // A real account cannot be made to fail.
		}
		p.File("t-3.csv", harness.CounterHeader, "U,2024-01-03,2,3")
		const plenty = 100
		failuresLeft = plenty
		p.Fails()
		if tries := plenty - failuresLeft; tries != 4 {
			t.Errorf("it was tried %d times", tries)
		}
	})
}

// copyOfCounts is a table that reads the counter's serving.s.
var copyOfCounts = harness.Serving("select", "copy", "from = serving.s")
