package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/state"
)

// commitAt runs a script in a transaction whose commit is stamped with a time, as a wrong clock would stamp it.
func commitAt(s *harness.PostgresSource, instant, script string) {
	s.DB.AsSuperuser(fmt.Sprintf("SELECT pg_replication_origin_create('%s')", s.DB.Name),
		fmt.Sprintf("SELECT pg_replication_origin_session_setup('%s')", s.DB.Name),
		fmt.Sprintf("SELECT pg_replication_origin_xact_setup('0/1', '%s'); %s", instant, script),
		"SELECT pg_replication_origin_session_reset()")
}

func TestPostgresCommitFromTheFuture(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	commitAt(s, "2099-01-01", "UPDATE t SET v = 'jumped' WHERE id = 1")
	between := s.DB.Exec("SELECT clock_timestamp()::timestamp")[0]
	s.DB.Exec("UPDATE t SET v = 'after' WHERE id = 1")
	harness.Contains(t, fmt.Sprint(s.Apply().Warnings), "The clock of source.shop has jumped", "2099-01-01")
	s.DB.Exec("UPDATE t SET v = 'later' WHERE id = 1")
	if o := s.Apply(); len(o.Warnings) > 0 {
		t.Errorf("the jump is reported again: %v", o.Warnings)
	}
	s.ExpectVersions("staging.t", "1,a,1-2", "1,jumped,2-3", "1,after,3-4", "1,later,4-", "2,b,1-")
	s.Expect("SELECT v FROM staging.t WHERE active_from BETWEEN '"+between+"' AND now()::TIMESTAMP", "after", "later")
	s.ExpectBlind("staging.t,0,the server's clock jumped")
}

// Version 0.1.0 believed such a commit, and dated all later ones after it.
func TestPostgresResyncBringsHistoryBackFromTheFuture(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable,
		harness.Staged("t"),
		harness.Serving("select", "copy", "from = staging.t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'one' WHERE id = 1", "UPDATE t SET v = 'two' WHERE id = 1")
	s.Apply()
	s.ByHand(`UPDATE changes.t SET _time = _time + INTERVAL 70 YEAR WHERE _origin = 'stream';
UPDATE _chronoform.logs SET record = regexp_replace(record, '("complete_through":")\d{4}', '\12999');
UPDATE _chronoform.sources SET record = regexp_replace(record, '("clock":")\d{4}', '\12999')`)
	s.Refused("History is dated in the future", "-resync source.shop")
	s.Resync("source.shop")
	s.DB.Exec("UPDATE t SET v = 'three' WHERE id = 1")
	s.Apply()
	s.ExpectVersions("serving.copy", "1,a,1-2", "1,two,2-3", "1,three,3-", "2,b,1-")
	s.Expect("SELECT v FROM changes.t WHERE id = 1 AND _time < now()::TIMESTAMP", "a", "one", "two", "three")
	s.ExpectBlind("staging.t,2,a wrong clock dated them in the future")
}

func TestPostgresIgnoresTheSettingsOfItsRole(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		`CREATE TABLE t (id int PRIMARY KEY, at timestamptz, span interval, x float8, b bytea, class regclass);
INSERT INTO t VALUES (1, '2024-03-04 05:06+00', '1 day', 0.1::float8 + 0.2, '\x00ff', 'pg_class')`, harness.Staged("t"))
	for _, setting := range []string{
		"quote_all_identifiers = on",
		"standard_conforming_strings = off",
		"default_transaction_read_only = on",
		"default_transaction_isolation = serializable",
		"DateStyle = 'German'",
		"TimeZone = 'Asia/Kathmandu'",
		"IntervalStyle = iso_8601",
		"extra_float_digits = -5",
		"bytea_output = escape",
		"client_encoding = LATIN1",
		"search_path = nowhere",
		"array_nulls = off",
		"transform_null_equals = on",
		"idle_in_transaction_session_timeout = '5s'",
	} {
		s.DB.AsSuperuser("ALTER ROLE " + s.DB.Name + " SET " + setting)
	}
	s.Apply()
	s.DB.AsSuperuser("INSERT INTO t SELECT 2, at, span, x, b, class FROM t")
	s.Apply()
	s.Expect("SELECT count(*), * EXCLUDE (id) FROM t GROUP BY ALL",
		`2,2024-03-04 05:06:00+00,1 day,0.30000000000000004,0x00FF,pg_class`)
}

func TestPostgresLeavesNoSettingBehindAPooler(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	pooled := s.DB.Pooled()
	s.Connect(pooled.URL())
	s.Refused("No replication connection", "pooler", harness.BySnapshots)

	s.Define(harness.Staged("t", harness.BySnapshots))
	s.Apply()
	s.DB.Exec("DELETE FROM t WHERE id = 1")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-2", "2,b,1-")
	const settings = "SELECT current_setting('row_security'), current_setting('synchronous_commit'), " +
		"current_setting('lock_timeout')"
	for range 3 { // Each open transaction keeps one of the pool's sessions from the next round.
		if got, want := pooled.Exec(settings), s.DB.Exec(settings); !slices.Equal(got, want) {
			t.Errorf("an application gets a session with %v, not %v", got, want)
		}
		defer pooled.Begin("SELECT")("COMMIT")
	}
}

func TestPostgresRestoreThatKeepsTheSlot(t *testing.T) {
	t.Parallel()
	for name, promote := range map[string]bool{"on a new timeline": true, "on the same timeline": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t), oneTable, harness.Staged("t"))
			s.Apply()
			restore := s.DB.Backup()
			s.DB.Exec("UPDATE t SET v = 'lost' WHERE id = 1")
			s.Apply()
			restore(promote)
			s.DB.Exec("DELETE FROM t WHERE id = 2", "CREATE TABLE growth AS SELECT generate_series(1, 50000)")
			s.Refused("Changes may be missing", "restored to an earlier time", "-resync source.shop")
			s.Resync("source.shop")
			s.DB.Exec("INSERT INTO t VALUES (3, 'c')")
			s.Apply()
			s.ExpectVersions("staging.t", "1,a,1-2", "1,lost,2-3", "1,a,3-", "2,b,1-3", "3,c,4-")
		})
	}
}

func TestPostgresPromotionThatLosesNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t), oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("DELETE FROM t WHERE id = 1")
	s.DB.Backup()(true)
	s.DB.Exec("DELETE FROM t WHERE id = 2")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-2", "2,b,1-3")
	s.ExpectBlind()
}

func TestPostgres18SlotFollowsAFailover(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start18(t, "autovacuum=off"), oneTable,
		harness.Staged("t"))
	s.Apply()
	s.Connect(s.DB.URL(), "failover = true")
	harness.Contains(t, fmt.Sprint(s.Apply().Plan.Sources), "FAILOVER true")

	// A standby keeps its copy of a slot once the slot has passed all that the standby has removed.
	standby := &harness.PostgresSource{Project: s.Project, DB: s.DB.Standby()}
	for attempt := 0; standby.DB.Exec("SELECT FROM pg_replication_slots WHERE synced AND NOT temporary") ==
		nil; attempt++ {
		if attempt == 200 {
			t.Fatal("the standby has no copy of the slot")
		}
		s.DB.AsSuperuser("SELECT pg_log_standby_snapshot()")
		s.Apply()
		awaitReplay(standby, s)
	}
	s.DB.Exec("UPDATE t SET v = 'before' WHERE id = 1")
	awaitReplay(standby, s)
	standby.DB.AsSuperuser("SELECT pg_promote()")
	standby.DB.Exec("UPDATE t SET v = 'after' WHERE id = 1")
	s.Connect(standby.DB.URL(), "failover = true")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-2", "1,before,2-3", "1,after,3-", "2,b,1-")
	s.ExpectBlind()
}

func awaitReplay(s *harness.PostgresSource, primary *harness.PostgresSource) {
	s.DB.Await("SELECT WHERE pg_last_wal_replay_lsn() >= '" +
		primary.DB.Exec("SELECT pg_current_wal_flush_lsn()")[0] + "'")
}

func TestPostgresFailoverSlotNeedsVersion17(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	if s.DB.Exec("SELECT current_setting('server_version_num')::int >= 170000")[0] == "t" {
		t.Skip("the server has failover slots")
	}
	s.Connect(s.DB.URL(), "failover = true")
	s.Refused("No failover slots", "Remove it")
	s.Connect(s.DB.URL())
	s.Apply()
}

func TestPostgres18IdleSlotExpires(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start18(t), oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.AsSuperuser(
		"DELETE FROM t WHERE id = 1",
		"ALTER SYSTEM SET idle_replication_slot_timeout = '1s'",
		"SELECT pg_reload_conf()")
	s.DB.Await("SELECT FROM pg_replication_slots WHERE inactive_since < now() - interval '1.1s'")
	s.DB.AsSuperuser("CHECKPOINT", "ALTER SYSTEM RESET idle_replication_slot_timeout", "SELECT pg_reload_conf()")
	if message := s.Refused(
		"idle_replication_slot_timeout",
		"-resync source.shop"); strings.Contains(message, "max_slot_wal") {
		t.Errorf("the wrong cause is named: %s", message)
	}
	s.Resync("source.shop")
	s.ExpectMirror("t")
}

func TestPostgres18KeyThatIsNotValidated(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start18(t),
		`CREATE TABLE t (id int UNIQUE, v text); INSERT INTO t VALUES (NULL, 'a'), (NULL, 'b');
ALTER TABLE t ADD CONSTRAINT given NOT NULL id NOT VALID, REPLICA IDENTITY FULL`, harness.Staged("t", `key = ["id"]`))
	message := s.Refused("Key may be NULL")
	s.DB.Exec("UPDATE t SET id = ascii(v)")
	s.RunRemedy(message)
	harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromLoad)
	s.ExpectMirror("t")
}
