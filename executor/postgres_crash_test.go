package executor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// applyInVariable names a project that the test binary is to apply, instead of running tests.
const applyInVariable = "CHRONOFORM_TEST_APPLY_IN"

type exiting struct{}

func (exiting) Helper()                           {}
func (exiting) Name() string                      { return "" }
func (exiting) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// applyInProcess applies in a process of its own, and sends it SIGKILL after a time. If it ends first, it must succeed.
func (p *project) applyInProcess(lifetime time.Duration) (killed bool) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), lifetime)
	defer cancel()
	binary, err := os.Executable()
	p.must(err)
	cmd := exec.CommandContext(ctx, binary)
	cmd.Env = append(os.Environ(), applyInVariable+"="+p.dir)
	output, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() || err != nil && ctx.Err() == nil {
		p.t.Fatalf("apply: %v\n%s", err, output)
	}
	return err != nil
}

// pgbench writes until stop is called, by a script, or else by its built-in one. It returns once it is under way.
func (s *shop) pgbench(script string) (stop func()) {
	args := []string{"--no-vacuum", "--client=4", "--rate=200", "--time=900", s.db.URL()}
	if script != "" {
		args = append([]string{"--file=-"}, args...)
	}
	var output bytes.Buffer
	cmd := s.db.Command("pgbench", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(script), &output
	s.must(cmd.Start())
	clients := "SELECT 1 FROM pg_stat_activity WHERE application_name = 'pgbench' AND query <> '' AND backend_start < now() - interval '0.2 s'"
	s.await(clients)
	return func() {
		s.must(cmd.Process.Kill())
		if _ = cmd.Wait(); output.Len() > 0 { // It was killed, so only its words tell of a failure.
			s.t.Fatalf("pgbench: %s", &output)
		}
		s.await("SELECT 1 WHERE NOT EXISTS (" + clients + ")")
	}
}

// await waits until a query has a row.
func (s *shop) await(query string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); s.db.AsSuperuser(query) == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain for: %s", query)
		}
	}
}

func TestPostgresKilledAtRandomWhilePgbenchWrites(t *testing.T) {
	t.Parallel()
	killAtRandom(t)
	if soaking {
		onServer(t, hclspec.PostgresWarehouse, killAtRandom)
	}
}

func killAtRandom(t *testing.T) {
	var blocks []string
	for name, balance := range map[string]string{"accounts": "abalance", "tellers": "tbalance", "branches": "bbalance"} {
		blocks = append(blocks, staged("pgbench_"+name), fmt.Sprintf("serving \"aggregate\" %q {\n from = staging.pgbench_%[1]s\n columns = { total = sum(%s) }\n}", name, balance))
	}
	s := newShopOn(t, pgtest.Start(t), "SELECT 1", blocks...)
	if output, err := s.db.Command("pgbench", "--initialize", "--quiet", s.db.URL()).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	s.backend()
	stop := s.pgbench("")
	// Lifetimes grow until an apply survives, so kills fall in all phases on a machine of any speed.
	random, kills := rand.New(rand.NewPCG(uint64(seeds(t, 1)[0]+1), 2)), 0
	for survivors := 0; survivors < 2 || kills < either(soaking, 200, 10); survivors++ {
		for lifetime := 50 * time.Millisecond; s.applyInProcess(lifetime); kills++ {
			lifetime += time.Duration(random.Int64N(int64(lifetime) * 2 / 3))
		}
	}
	stop()
	s.apply()

	s.expect(`WITH instants AS (SELECT active_from AS t FROM serving.accounts UNION SELECT active_from FROM serving.tellers UNION SELECT active_from FROM serving.branches)
SELECT count(*) > 100, count(*) FILTER (a.total IS DISTINCT FROM b.total OR a.total IS DISTINCT FROM c.total)
FROM instants ASOF JOIN serving.accounts a ON t >= a.active_from ASOF JOIN serving.tellers b ON t >= b.active_from ASOF JOIN serving.branches c ON t >= c.active_from`, "true,0")
	s.expect("SELECT aid, abalance FROM pgbench_accounts", s.db.Exec("SELECT aid, abalance FROM pgbench_accounts")...)
	s.expectMirror("pgbench_tellers", "pgbench_branches")
	// The first commit after the load may lie at the very LSN of the load.
	s.expect("SELECT count(*) = count(DISTINCT _position) FROM changes.pgbench_branches WHERE _origin = 'stream'", "true")
	s.expect("SELECT count(*) FROM changes.pgbench_branches WHERE _origin <> 'stream'", "1")
	s.expectBlind()
	s.expectFindings(source.AuditValues)
	if slots := s.slots("slot_name"); len(slots) != 1 {
		t.Errorf("after %d kills the slots are %v", kills, slots)
	}
}

func TestPostgresDiesAtEveryWrite(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	dieAfter := func(writes int) (died bool) {
		s.spy = dyingAfter(writes)
		defer func() { s.spy = nil }()
		o := s.try(context.Background(), planner.Request{})
		return o.err != nil || o.Status != state.Succeeded
	}
	for writes := 0; dieAfter(writes); writes++ {
		s.db.Exec("UPDATE t SET v = v || '.'")
	}
	for writes, died := 0, true; died; writes++ {
		s.db.Exec(fmt.Sprintf("INSERT INTO t SELECT %d000 + n, 'x' FROM generate_series(1, 500) n", writes+1))
		died = dieAfter(writes)
		s.expect("SELECT count(*) % 500 FROM changes.t WHERE v = 'x'", "0")
	}
	s.expectMirror("t")
	s.expect("SELECT count(*) = count(DISTINCT id) FROM changes.t WHERE v = 'x'", "true")
	if slots := s.slots("slot_name"); len(slots) != 1 {
		t.Errorf("the slots are %v", slots)
	}
}

func TestPostgresRestartLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start(t), "CREATE TABLE t (id serial PRIMARY KEY)", staged("t"))
	s.apply()
	for _, how := range []pgtest.Stop{pgtest.Shutdown, pgtest.Crash, pgtest.Crash} {
		s.db.Exec("INSERT INTO t DEFAULT VALUES")
		s.apply()
		s.db.Exec("INSERT INTO t DEFAULT VALUES")
		s.must(s.db.Restart(how))
		s.apply()
	}
	s.expect("SELECT id FROM changes.t", s.db.Exec("SELECT id FROM t")...)
	s.expectBlind()
}

func TestPostgresCutConnectionLosesAndRepeatsNothing(t *testing.T) {
	const batch = "INSERT INTO t (v) SELECT 'v' FROM generate_series(1, 1000)"
	s := newShop(t, "CREATE TABLE t (id serial PRIMARY KEY, v text);"+batch, staged("t"))
	wire := newWire(t, s.db.Address())
	s.connect(strings.Replace(s.db.URL(), s.db.Address(), wire.address(), 1))
	for range 2 { // The load, then the stream.
		cuts := 0
		for budget := int64(3000); s.applyOver(wire, budget); budget += budget / 3 {
			cuts++
		}
		if cuts < 4 {
			t.Errorf("only %d applies were cut", cuts)
		}
		s.expect("SELECT id, v FROM changes.t", s.db.Exec("SELECT * FROM t")...)
		s.db.Exec(batch, batch)
	}
}

func TestPostgresCutStreamIsRetriedWithoutAnotherScan(t *testing.T) {
	s := newShopOn(t, pgtest.Shared(t), "CREATE TABLE t (id serial PRIMARY KEY, v text); CREATE TABLE u AS SELECT 1 AS id; ALTER TABLE u ADD PRIMARY KEY (id)", staged("t"))
	wire := newWire(t, s.db.Address())
	s.connect(strings.Replace(s.db.URL(), s.db.Address(), wire.address(), 1))
	wire.cutOnce(math.MaxInt64)
	s.apply()
	s.db.Exec("INSERT INTO t (v) SELECT repeat('v', 100) FROM generate_series(1, 5000)")
	s.define(staged("t"), staged("u"))
	written, mended := debugLog(t), wire.cutOnce(400_000)
	s.apply()
	scans, streams := strings.Count(written.String(), `sql="COPY (SELECT`), strings.Count(written.String(), "START_REPLICATION")
	if !mended.Load() || scans != 1 || streams != 2 {
		t.Errorf("cut: %t, with %d scans and %d streams", mended.Load(), scans, streams)
	}
	s.expect("SELECT id, v FROM changes.t", s.db.Exec("SELECT * FROM t")...)
	s.expect("SELECT id FROM changes.u", "1")
	s.expectBlind()
}
