package executor_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

// unequalBalances counts the instants that all three sums have complete, and those at which they differ. Each of
// pgbench's transactions adds one amount to all three tables.
const unequalBalances = `WITH instants AS (
  SELECT active_from AS t FROM serving.accounts
  UNION SELECT active_from FROM serving.tellers
  UNION SELECT active_from FROM serving.branches)
SELECT count(*) > 0, count(*) FILTER (a.total IS DISTINCT FROM b.total OR a.total IS DISTINCT FROM c.total)
FROM instants
ASOF LEFT JOIN serving.accounts a ON t >= a.active_from
ASOF LEFT JOIN serving.tellers b ON t >= b.active_from
ASOF LEFT JOIN serving.branches c ON t >= c.active_from
WHERE t <= (SELECT min(complete_through) FROM _chronoform.tables
  WHERE address IN ('serving.accounts', 'serving.tellers', 'serving.branches'))`

func TestRandomMishapsOfAWatchUnderPgbench(t *testing.T) {
	if !harness.Soaking() {
		t.Skip("it takes minutes; make soak runs it")
	}
	binary := commandBinary(t)
	harness.On(t, []harness.Warehouse{harness.DuckDB, harness.Postgres}, func(t *testing.T, w harness.Warehouse) {
		const rate = 100
		s := newBank(t, w, "autovacuum=on")
		command := func(args ...string) string {
			t.Helper()
			cmd := exec.CommandContext(t.Context(), binary, args...)
			cmd.Dir = s.Dir
			output, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %v\n%s", args, err, output)
			}
			return string(output)
		}
		command("apply", "-auto-approve")
		stopPgbench := startPgbench(s, rate)
		start := func() *watchProcess {
			return startWatch(s.Project, binary, "-interval", "50ms", "-heartbeat", "1s", "-keep-runs", "20")
		}
		watch := start()
		random := rand.New(rand.NewPCG(uint64(harness.Seed()+1), 3))
		anyStop := func() pgtest.Stop { return harness.Either(random.IntN(2) == 0, pgtest.Crash, pgtest.Shutdown) }
		kill := func() {
			watch.kill()
			s.Expect(unequalBalances, "true,0")
			watch = start()
		}
		mishaps := []func(){kill, kill, kill, func() {
			watch.stop()
			watch = start()
		}, func() {
			s.Must(s.DB.Restart(anyStop()))
			stopPgbench()
			stopPgbench = startPgbench(s, rate)
		}, func() {
			if s.Postgres != nil {
				s.Must(s.Postgres.Restart(anyStop()))
			}
		}, func() {
			watch.awaitHealth()
			where := fmt.Sprintf("where = abalance > %d", random.IntN(1000))
			rich := harness.Serving("select", "rich", "from = staging.pgbench_accounts", where)
			s.Define(append(bankBlocks(), rich)...)
			command("plan", "-out", "deploy.plan")
			command("apply", "deploy.plan")
			const refreshes = `chronoform_step_duration_seconds_count{address="serving.rich"}`
			before := watch.metric(refreshes)
			watch.await("the deployed table", func() bool { return watch.metric(refreshes) > before })
		}, func() {
			watch.awaitHealth()
			harness.Contains(t, command("status"), "of WAL for the slot")
			command("query", "-consistent", "SELECT * FROM accounts JOIN tellers USING (bid)")
			command("verify", "-source", "-counts")
		}}
		for range 5 {
			for _, i := range random.Perm(len(mishaps)) {
				time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second))))
				mishaps[i]()
			}
		}
		watch.awaitHealth()
		stopPgbench()
		stopped := time.Now()
		watch.await("the last changes", func() bool {
			staleness := watch.metric(`chronoform_table_staleness_seconds{table="serving.rich"}`)
			return staleness < time.Since(stopped).Seconds()-1
		})
		watch.stop()

		command("verify", "-source")
		s.Expect(unequalBalances, "true,0")
		s.Expect("SELECT total FROM accounts", s.DB.Exec("SELECT sum(abalance) FROM pgbench_accounts")...)
		s.Expect("SELECT count(*) FROM changes.pgbench_branches WHERE _origin = 'stream'",
			s.DB.Exec("SELECT count(*) FROM pgbench_history")...)
		s.ExpectBlind()
		if slots := s.Slots("slot_name"); len(slots) != 1 {
			t.Errorf("the slots are %v", slots)
		}
	})
}
