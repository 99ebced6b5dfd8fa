package postgres_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/state"
)

func TestPostgresKilledAtRandomWhilePgbenchWrites(t *testing.T) {
	warehouses := []harness.Warehouse{harness.DuckDB}
	if harness.Soaking() {
		warehouses = append(warehouses, harness.Postgres)
	}
	harness.On(t, warehouses, killAtRandom)
}

func killAtRandom(t *testing.T, w harness.Warehouse) {
	var blocks []string
	for name, balance := range map[string]string{
		"accounts": "abalance",
		"tellers":  "tbalance",
		"branches": "bbalance",
	} {
		blocks = append(blocks,
			harness.Staged("pgbench_"+name),
			harness.Serving("aggregate", name,
				"from = staging.pgbench_"+name,
				"columns = { total = sum("+balance+") }"))
	}
	s := harness.NewPostgresSourceOn(t, w, pgtest.Start(t), "SELECT 1", blocks...)
	if output, err := s.DB.Command("pgbench", "--initialize", "--quiet", s.DB.URL()).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	stop := s.Pgbench("")
	// Lifetimes grow until an apply survives, so kills fall in all phases on a machine of any speed.
	random := rand.New(rand.NewPCG(uint64(harness.Seed()+1), 2))
	leastKills := harness.Either(harness.Soaking(), 200, 10)
	kills := 0
	for survivors := 0; survivors < 2 || kills < leastKills; survivors++ {
		lifetime := 50 * time.Millisecond
		for s.ApplyInProcess(lifetime) {
			kills++
			lifetime += time.Duration(random.Int64N(int64(lifetime) * 2 / 3))
		}
	}
	stop()
	s.Apply()

	// Each of pgbench's transactions adds one amount to all three tables, so their totals agree at every instant.
	s.Expect(`WITH instants AS (
  SELECT active_from AS t FROM serving.accounts
  UNION SELECT active_from FROM serving.tellers
  UNION SELECT active_from FROM serving.branches)
SELECT count(*) > 100, count(*) FILTER (a.total IS DISTINCT FROM b.total OR a.total IS DISTINCT FROM c.total)
FROM instants
ASOF JOIN serving.accounts a ON t >= a.active_from
ASOF JOIN serving.tellers b ON t >= b.active_from
ASOF JOIN serving.branches c ON t >= c.active_from`, "true,0")
	const balances = "SELECT aid, abalance FROM pgbench_accounts"
	s.Expect(balances, s.DB.Exec(balances)...)
	s.ExpectMirror("pgbench_tellers", "pgbench_branches")
	// The first commit after the load may lie at the very LSN of the load.
	s.Expect("SELECT count(*) = count(DISTINCT _position) FROM changes.pgbench_branches WHERE _origin = 'stream'",
		"true")
	s.Expect("SELECT count(*) FROM changes.pgbench_branches WHERE _origin <> 'stream'", "1")
	s.ExpectBlind()
	s.ExpectFindings(source.AuditValues)
	if slots := s.Slots("slot_name"); len(slots) != 1 {
		t.Errorf("after %d kills the slots are %v", kills, slots)
	}
}

func TestPostgresDiesAtEveryWrite(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	dieAfter := func(writes int) (died bool) {
		s.Spy = dyingAfter(writes)
		defer func() { s.Spy = nil }()
		o := s.TryApply()
		return o.Err != nil || o.Status != state.Succeeded
	}
	for writes := 0; dieAfter(writes); writes++ {
		s.DB.Exec("UPDATE t SET v = v || '.'")
	}
	for writes, died := 0, true; died; writes++ {
		s.DB.Exec(fmt.Sprintf("INSERT INTO t SELECT %d000 + n, 'x' FROM generate_series(1, 500) n", writes+1))
		died = dieAfter(writes)
		s.Expect("SELECT count(*) % 500 FROM changes.t WHERE v = 'x'", "0")
	}
	s.ExpectMirror("t")
	s.Expect("SELECT count(*) = count(DISTINCT id) FROM changes.t WHERE v = 'x'", "true")
	if slots := s.Slots("slot_name"); len(slots) != 1 {
		t.Errorf("the slots are %v", slots)
	}
}

func TestPostgresRestartLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t), "CREATE TABLE t (id serial PRIMARY KEY)",
		harness.Staged("t"))
	s.Apply()
	for _, how := range []pgtest.Stop{pgtest.Shutdown, pgtest.Crash, pgtest.Crash} {
		s.DB.Exec("INSERT INTO t DEFAULT VALUES")
		s.Apply()
		s.DB.Exec("INSERT INTO t DEFAULT VALUES")
		s.Must(s.DB.Restart(how))
		s.Apply()
	}
	s.Expect("SELECT id FROM changes.t", s.DB.Exec("SELECT id FROM t")...)
	s.ExpectBlind()
}

func TestPostgresCutConnectionLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const batch = "INSERT INTO t (v) SELECT 'v' FROM generate_series(1, 1000)"
	s := harness.NewPostgresSource(t, harness.DuckDB, "CREATE TABLE t (id serial PRIMARY KEY, v text);"+batch,
		harness.Staged("t"))
	wire := harness.NewWire(t, s.DB.Address())
	s.Connect(strings.Replace(s.DB.URL(), s.DB.Address(), wire.Address(), 1))
	for range 2 { // The load, then the stream.
		cuts := 0
		for budget := int64(3000); s.ApplyOver(wire, budget); budget += budget / 3 {
			cuts++
		}
		if cuts < 4 {
			t.Errorf("only %d applies were cut", cuts)
		}
		s.Expect("SELECT id, v FROM changes.t", s.DB.Exec("SELECT * FROM t")...)
		s.DB.Exec(batch, batch)
	}
}

// This test reads the debug log, and so is not parallel.
func TestPostgresCutStreamIsRetriedWithoutAnotherScan(t *testing.T) {
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id serial PRIMARY KEY, v text); CREATE TABLE u AS SELECT 1 AS id; "+
			"ALTER TABLE u ADD PRIMARY KEY (id)",
		harness.Staged("t"))
	wire := harness.NewWire(t, s.DB.Address())
	s.Connect(strings.Replace(s.DB.URL(), s.DB.Address(), wire.Address(), 1))
	wire.CutOnce(math.MaxInt64)
	s.Apply()
	s.DB.Exec("INSERT INTO t (v) SELECT repeat('v', 100) FROM generate_series(1, 5000)")
	s.Define(harness.Staged("t"), harness.Staged("u"))
	written := harness.DebugLog(t)
	reconnected := wire.CutOnce(400_000)
	s.Apply()
	scans := strings.Count(written.String(), `sql="COPY (SELECT`)
	streams := strings.Count(written.String(), "START_REPLICATION")
	if !reconnected.Load() || scans != 1 || streams != 2 {
		t.Errorf("cut: %t, with %d scans and %d streams", reconnected.Load(), scans, streams)
	}
	s.Expect("SELECT id, v FROM changes.t", s.DB.Exec("SELECT * FROM t")...)
	s.Expect("SELECT id FROM changes.u", "1")
	s.ExpectBlind()
}

// dyingAfter returns a spy that lets so many writes through, and then nothing.
func dyingAfter(writes int) *harness.Spy {
	var mu sync.Mutex
	return &harness.Spy{Before: func(statement string) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if statement == "COMMIT" || statement == "LOAD" || strings.HasPrefix(statement, `INSERT INTO "s`) {
			writes--
		}
		if writes < 0 {
			return "", errors.New("gone")
		}
		return statement, nil
	}}
}
