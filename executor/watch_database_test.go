package executor_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

const (
	twoTables = `CREATE TABLE t (id int PRIMARY KEY, g int); INSERT INTO t VALUES (1, 1);
CREATE TABLE u (id int PRIMARY KEY, g int); INSERT INTO u VALUES (1, 1)`
	leastComplete = "SELECT min(complete_through) FROM _chronoform.tables"
)

func expectSlotAtCheckpoint(s *harness.PostgresSource) {
	s.T.Helper()
	s.Expect(`SELECT regexp_extract(record, 'LSN ([0-9A-F/]+)', 1) || ',f' FROM _chronoform.sources`,
		strings.Join(s.Slots("confirmed_flush_lsn, active"), ""))
}

func TestIdleWatchStoresItsCheckpointOnlyAtAHeartbeat(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		s := harness.NewPostgresSource(t, w, twoTables, harness.Staged("t"), harness.Staged("u"), harness.Counted,
			harness.Check("staging.t", "references {", "table = staging.u", "on = t.g == u.id", "}"))
		s.Apply()
		watch := s.Watch(executor.WatchOptions{})
		watch.Round(executor.RoundHeartbeat)
		s.DB.Exec("INSERT INTO t VALUES (2, 1)")
		round := watch.Round(executor.RoundRun)
		if len(round.Result.Steps) != 3 || len(round.Standing.RetainedBytes) != 1 {
			t.Errorf("the round has the steps %+v, and retains %v", round.Result.Steps, round.Standing.RetainedBytes)
		}
		complete := s.Rows(leastComplete)
		s.DB.Exec("CREATE TABLE other AS SELECT 1")
		watch.Round(executor.RoundIdle)
		watch.Round(executor.RoundIdle)
		s.Expect(leastComplete, complete...)
		expectSlotAtCheckpoint(s)

		slot := s.Slots("confirmed_flush_lsn")
		s.Watch(executor.WatchOptions{}).Round(executor.RoundHeartbeat)
		if s.Rows(leastComplete)[0] <= complete[0] || s.Slots("confirmed_flush_lsn")[0] == slot[0] {
			t.Error("the heartbeat has not moved both complete_through and the slot")
		}
		expectSlotAtCheckpoint(s)
		s.Expect(listRuns, "1,succeeded", "2,succeeded")

		s.DB.Exec("INSERT INTO t VALUES (3, 9)") // The first watch must also notice that its state is out of date.
		watch.Round(executor.RoundRun, "staging.t")
		s.Expect("SELECT id FROM changes.t", "1", "2", "3")
	})
}

func TestHeartbeatChecksTheReferencesOfTheLastTick(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, twoTables, harness.Staged("t"), harness.Staged("u"),
		harness.Check("staging.t", "references {", "table = staging.u", "on = t.g == u.id", "}"))
	s.Write("source.hcl", fmt.Sprintf(`source "postgres" "shop" { url = %q }`, s.DB.URL())) // A tick is a second.
	s.Apply()
	watch := s.Watch(executor.WatchOptions{Heartbeat: atOnce})
	s.DB.Exec("SELECT pg_sleep(1 - extract(microseconds FROM now()) % 1000000 / 1e6)", "INSERT INTO t VALUES (2, 9)")
	watch.Try() // Its row is too new for the check, unless the machine is slow.
	s.DB.Exec("SELECT pg_sleep(1)")
	if round := watch.Try(); len(round.Failures) != 1 {
		t.Errorf("the failures are %+v", round.Failures)
	}
}

func TestIdleTablesCostNoStatements(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, twoTables)
	var statements atomic.Int64
	s.Spy = &harness.Spy{Before: func(statement string) (string, error) {
		statements.Add(1)
		return statement, nil
	}}
	countWith := func(blocks ...string) int64 {
		s.Define(append(blocks, harness.Staged("t"), harness.Staged("u"))...)
		s.Apply()
		s.DB.Exec("UPDATE t SET g = g + 1")
		statements.Store(0)
		s.Apply()
		return statements.Load()
	}
	few := countWith()
	many := countWith(harness.StagedAs("v", "u"), harness.Serving("select", "a", "from = staging.u"),
		harness.Serving("select", "b", "from = serving.a"))
	if many != few {
		t.Errorf("an apply takes %d statements with one idle table, and %d with four", few, many)
	}
	s.Expect(`SELECT count(DISTINCT t) FROM (SELECT complete_through AS t FROM _chronoform.tables
  UNION ALL SELECT regexp_extract(record, '"complete_through":"(.*?)Z"', 1)::TIMESTAMP
  FROM (SELECT record FROM _chronoform.tables UNION ALL SELECT record FROM _chronoform.logs))`, "1")
}

func TestPlanBesideAWatchSeesNoGap(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.Postgres, twoTables, harness.Staged("t"))
	s.Apply()
	watch := s.Watch(executor.WatchOptions{})
	s.Open(warehouse.Read, func(opened *executor.Project) {
		s.DB.Exec("INSERT INTO t VALUES (2, 1)")
		watch.Round(executor.RoundRun) // The slot passes the checkpoint that the plan has read.
		if _, diags := opened.Plan(context.Background(), harness.DataOnly); diags != nil {
			t.Error(harness.Messages(diags))
		}
	})
	s.DB.Exec("SELECT pg_logical_emit_message(true, 'x', 'y')",
		"SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots "+
			"WHERE database = current_database()")
	s.Refused("is ahead of the warehouse")
}

func TestWatchKeepsTheChangesOfATableThatIsSetAside(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, twoTables, harness.Staged("t"), harness.Staged("u"))
	s.Apply()
	watch := s.Watch(executor.WatchOptions{})
	s.DB.Exec("ALTER TABLE u RENAME TO v; INSERT INTO v VALUES (2, 1)")
	watch.Round(executor.RoundRun, "staging.u")
	s.DB.Exec("INSERT INTO v VALUES (3, 1)")
	watch.Round(executor.RoundIdle, "staging.u")
	s.DB.Exec("INSERT INTO t VALUES (2, 1)")
	watch.Round(executor.RoundRun, "staging.u")
	s.DB.Exec("ALTER TABLE v RENAME TO u")
	watch.Round(executor.RoundIdle, "staging.u")
	watch.Round(executor.RoundIdle, "staging.u")
	s.Watch(executor.WatchOptions{}).Round(executor.RoundRun)
	s.ExpectMirror("t", "u")
	s.ExpectBlind()
}

func TestWatchOutlivesRestartsOfBothServers(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Start(t)
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, cluster, twoTables, harness.Staged("t"), harness.Counted)
	s.Warehouse = harness.Postgres
	s.Postgres = cluster.NewDatabase(t)
	s.UsePostgresAt(s.Postgres.URL())
	received := inbox(s.Project, `"failure"`)
	s.Apply()
	watch := s.Watch(executor.WatchOptions{Interval: atOnce})
	insert := func(id int) { s.DB.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 1)", id)) }
	insert(2)
	watch.Round(executor.RoundRun)
	s.Must(cluster.Restart(pgtest.Crash))
	insert(3)
	watch.Round(executor.RoundRun)

	for i, down := range []struct {
		db      *pgtest.Database
		subject string
		// first and second are the outcomes of the rounds while it is down.
		first, second executor.RoundOutcome
	}{
		{s.DB, "source.shop", executor.RoundRun, executor.RoundIdle},
		{s.Postgres, "warehouse", executor.RoundError, executor.RoundError},
	} {
		insert(4 + i)
		down.db.AsSuperuser("ALTER ROLE "+down.db.Name+" NOLOGIN",
			"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = current_database()")
		watch.Round(down.first, down.subject)
		watch.Round(down.second, down.subject)
		expectOneMessage(t, received(), "Failed:\\n- "+down.subject)
		down.db.AsSuperuser("ALTER ROLE " + down.db.Name + " LOGIN")
		watch.Round(executor.RoundRun)
		expectOneMessage(t, received(), "Working again:\\n- "+down.subject)
	}
	s.Expect("SELECT id FROM changes.t", s.DB.Exec("SELECT id FROM t")...)
	s.ExpectFindings(source.AuditValues)
}

func TestWatchTakesNewColumnsAndDiscoveredTables(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, twoTables+"; CREATE PUBLICATION chronoform_shop FOR TABLE t")
	s.Connect(s.DB.URL(), "discover {}")
	received := inbox(s.Project, `"new_table"`)
	s.Apply()
	watch := s.Watch(executor.WatchOptions{})
	watch.Round(executor.RoundHeartbeat)
	s.DB.Exec("ALTER PUBLICATION chronoform_shop ADD TABLE u; ALTER TABLE t ADD note text DEFAULT 'new'")
	watch.Round(executor.RoundRun)
	s.DB.Exec("INSERT INTO t VALUES (2, 1, 'later'); INSERT INTO u VALUES (2, 1)")
	watch.Round(executor.RoundRun)
	watch.Round(executor.RoundIdle)
	s.ExpectMirror("t", "u")
	expectOneMessage(t, received(), `"created":["staging.u"]`)
}

func TestWatchFollowsSQLServer(t *testing.T) {
	t.Parallel()
	s := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	s.Apply()
	watch := s.Watch(executor.WatchOptions{})
	for id := 3; id < 5; id++ {
		s.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 'c')", id))
		watch.Round(executor.RoundRun)
		watch.Round(executor.RoundIdle)
		watch.Round(executor.RoundIdle)
	}
	s.ExpectMirror()
}
