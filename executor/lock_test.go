package executor_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

const counted = "serving \"aggregate\" \"s\" {\n from = staging.t\n group_by = [g]\n columns = { n = count() }\n}"

// newCounter is applied once, and has a change pending.
func newCounter(t *testing.T) *project {
	p := newProject(t, staging("t", `"id"`), counted)
	p.file("t-1.csv", "_op,_time,id,g", "I,2024-01-01,1,1", "I,2024-01-01,2,1")
	p.apply()
	p.file("t-2.csv", "_op,_time,id,g", "U,2024-01-02,2,2")
	return p
}

func (p *project) expectCounted() {
	p.t.Helper()
	p.expectTimeline("serving.s", "1,2,01-01,01-02", "1,1,01-02,open", "2,1,01-02,open")
	p.expect("SELECT count(*) FROM changes.t", "3")
}

// twin is another process on the same project.
func (p *project) twin() *project { return &project{t: p.t, dir: p.dir} }

var lockID = regexp.MustCompile(`force-unlock (\w+)`)

// heldLock returns the id that a blocked apply names.
func (p *project) heldLock() string {
	p.t.Helper()
	_, err := p.twin().tryOpen(warehouse.Write)
	if !errors.Is(err, warehouse.ErrLocked) {
		p.t.Fatalf("the warehouse is not locked: %v", err)
	}
	contains(p.t, err.Error(), "@", "(PID ", "-lock-timeout")
	return lockID.FindStringSubmatch(err.Error())[1]
}

func (p *project) forceUnlock(id string) (err error) {
	p.twin().open(warehouse.Read, func(opened *executor.Project) { err = opened.ForceUnlock(context.Background(), id) })
	return err
}

func TestLockNamesItsHolderAndLetsReadersIn(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		p := newCounter(t)
		p.open(warehouse.Write, func(*executor.Project) {
			p.heldLock()
			if plan, _ := p.twin().plan(); !plan.HasWork() {
				t.Error("the plan sees no work")
			}
			contains(t, fmt.Sprint(p.forceUnlock("wrong")), "not wrong", fmt.Sprintf("PID %d", os.Getpid()))

			other := p.twin()
			other.write("prefix.hcl", `settings { schema_prefix = "dev_" }`)
			other.apply()
			other.write("prefix.hcl", "")
		})
		contains(t, fmt.Sprint(p.forceUnlock("any")), "not locked")
	})
}

func TestAppliesAtOnceTakeTurns(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		p := newProject(t, staging("t", `"id"`), counted)
		p.backend()
		for _, rows := range [][]string{{"I,2024-01-01,1,1", "I,2024-01-01,2,1"}, {"U,2024-01-02,2,2"}} { // The first two race to create the state.
			p.file(fmt.Sprintf("t-%d.csv", len(rows)), append([]string{"_op,_time,id,g"}, rows...)...)
			var group sync.WaitGroup
			for range 3 {
				group.Go(func() {
					other := p.twin()
					other.options.LockTimeout = 5 * time.Minute
					if o := other.try(context.Background(), planner.Request{}); o.Status != state.Succeeded && !strings.Contains(fmt.Sprint(o.err), "apply again") {
						t.Errorf("%v: %+v", o.err, o.Steps)
					}
				})
			}
			group.Wait()
		}
		p.expectCounted()
	})
}

func TestHeartbeatExtendsTheLease(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		p := newCounter(t)
		p.hooks.Lease = 400 * time.Millisecond
		p.open(warehouse.Write, func(*executor.Project) {
			const beaten = "SELECT expires_at > acquired_at + INTERVAL 1 SECOND FROM _chronoform.apply_lock"
			for deadline := time.Now().Add(time.Minute); p.twin().query(beaten)[0].rows[0] != "true"; {
				if time.Now().After(deadline) {
					t.Fatal("the lease was never extended")
				}
			}
		})
	})
}

// A process is paused just before each of its commits in turn, and meanwhile another takes the lock and does all the work.
func TestPausedApplyThatLostTheLockCannotWrite(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		first, stride := sample(t, 3)
		for pauseAt, paused := first+1, true; paused; pauseAt += stride {
			p, commits := newCounter(t), 0
			p.define(staging("t", `"id"`), counted, "serving \"select\" \"copy\" {\n from = serving.s\n}")
			p.spy = &spy{before: func(statement string) (string, error) {
				if statement == "COMMIT" || strings.HasPrefix(statement, "DROP TABLE") && strings.Contains(statement, "JOURNAL") {
					if commits++; commits == pauseAt {
						p.takeOver(pauseAt%2 == 0)
					}
				}
				return statement, nil
			}}
			o := p.try(context.Background(), planner.Request{})
			if paused = commits >= pauseAt; paused && o.err == nil {
				t.Errorf("commit %d went through without the lock", pauseAt)
			}
			p.spy = nil
			p.expectCounted()
			p.expect("FROM serving.s EXCEPT ALL FROM serving.copy")
			expectActions(t, p.apply().plan, "")
		}
	})
}

// takeOver applies as another process, once the lock was forced or has expired.
func (p *project) takeOver(forced bool) {
	b := p.backend()
	if b.snowflake != nil {
		b.snowflake.Pass(0)
	}
	if forced {
		p.must(p.forceUnlock(p.heldLock()))
	} else {
		p.byHand("UPDATE _chronoform.apply_lock SET expires_at = acquired_at")
	}
	p.twin().apply()
}

func TestKilledApplyIsFinishedByTheNext(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		p, random := newCounter(t), rand.New(rand.NewPCG(1, 2))
		server := p.backend().snowflake
		if warehouseOf(t) == "snowflake" && server == nil {
			t.Skip("a real account would have to wait for each lease")
		}
		p.define(staging("t", `"id"`), counted, "serving \"select\" \"copy\" {\n from = serving.s\n}")
		for lifetime := 60 * time.Millisecond; p.applyInProcess(lifetime); lifetime += time.Duration(random.Int64N(int64(lifetime) / 2)) {
			if server != nil { // PostgreSQL needs no time to pass.
				server.Pass(10 * time.Minute)
			}
		}
		p.expectCounted()
		p.expect("FROM serving.copy EXCEPT ALL FROM serving.s")
		p.expect("SELECT table_name FROM information_schema.tables WHERE lower(table_name) LIKE 'draft%'")
	})
}

func TestTransientErrorsAreRetriedAFewTimes(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		p, failures := newCounter(t), 2
		b := p.backend()
		p.spy = &spy{before: func(statement string) (string, error) {
			if !strings.HasPrefix(statement, p.cased(`INSERT INTO "serving"`)) || failures == 0 {
				return statement, nil
			}
			if failures--; b.postgres != nil {
				return "SELECT pg_terminate_backend(pg_backend_pid())", nil
			}
			return statement + " -- fail", nil
		}}
		if b.snowflake != nil {
			b.snowflake.FailTransiently("-- fail")
		}
		p.apply()
		p.expectCounted()

		p.file("t-3.csv", "_op,_time,id,g", "U,2024-01-03,2,3")
		if failures = 100; b.postgres != nil || b.snowflake != nil {
			if p.fails(); failures != 96 {
				t.Errorf("it was tried %d times", 100-failures)
			}
		}
	})
}
