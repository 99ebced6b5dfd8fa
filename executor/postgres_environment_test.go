package executor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/state"
)

// commitAt runs a script in a transaction whose commit is stamped with a time, as a wrong clock would stamp it.
func (s *shop) commitAt(instant, script string) {
	s.db.AsSuperuser(fmt.Sprintf("SELECT pg_replication_origin_create('%s')", s.db.Name),
		fmt.Sprintf("SELECT pg_replication_origin_session_setup('%s')", s.db.Name),
		fmt.Sprintf("SELECT pg_replication_origin_xact_setup('0/1', '%s'); %s", instant, script),
		"SELECT pg_replication_origin_session_reset()")
}

func TestPostgresCommitFromTheFuture(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	s.apply()
	s.commitAt("2099-01-01", "UPDATE t SET v = 'jumped' WHERE id = 1")
	between := s.db.Exec("SELECT clock_timestamp()::timestamp")[0]
	s.db.Exec("UPDATE t SET v = 'after' WHERE id = 1")
	contains(t, fmt.Sprint(s.apply().Warnings), "The clock of source.shop has jumped", "2099-01-01")
	s.db.Exec("UPDATE t SET v = 'later' WHERE id = 1")
	if o := s.apply(); len(o.Warnings) > 0 {
		t.Errorf("the jump is reported again: %v", o.Warnings)
	}
	s.expectVersions("staging.t", "1,a,1-2", "1,jumped,2-3", "1,after,3-4", "1,later,4-", "2,b,1-")
	s.expect("SELECT v FROM staging.t WHERE active_from BETWEEN '"+between+"' AND now()::TIMESTAMP", "after", "later")
	s.expectBlind("staging.t,0,the server's clock jumped")
}

// Version 0.1.0 believed such a commit, and dated all later ones after it.
func TestPostgresResyncBringsHistoryBackFromTheFuture(t *testing.T) {
	s := newShop(t, oneTable, staged("t"), "serving \"select\" \"copy\" {\n from = staging.t\n}")
	s.apply()
	s.db.Exec("UPDATE t SET v = 'one' WHERE id = 1", "UPDATE t SET v = 'two' WHERE id = 1")
	s.apply()
	s.byHand(`UPDATE changes.t SET _time = _time + INTERVAL 70 YEAR WHERE _origin = 'stream';
UPDATE _chronoform.logs SET record = regexp_replace(record, '("complete_through":")\d{4}', '\12999');
UPDATE _chronoform.sources SET record = regexp_replace(record, '("clock":")\d{4}', '\12999')`)
	s.refused("History is dated in the future", "-resync source.shop")
	s.resync("source.shop")
	s.db.Exec("UPDATE t SET v = 'three' WHERE id = 1")
	s.apply()
	s.expectVersions("serving.copy", "1,a,1-2", "1,two,2-3", "1,three,3-", "2,b,1-")
	s.expect("SELECT v FROM changes.t WHERE id = 1 AND _time < now()::TIMESTAMP", "a", "one", "two", "three")
	s.expectBlind("staging.t,2,a wrong clock dated them in the future")
}

func TestPostgresIgnoresTheSettingsOfItsRole(t *testing.T) {
	s := newShop(t, `CREATE TABLE t (id int PRIMARY KEY, at timestamptz, span interval, x float8, b bytea, class regclass);
INSERT INTO t VALUES (1, '2024-03-04 05:06+00', '1 day', 0.1::float8 + 0.2, '\x00ff', 'pg_class')`, staged("t"))
	for _, setting := range []string{
		"quote_all_identifiers = on", "standard_conforming_strings = off", "default_transaction_read_only = on",
		"default_transaction_isolation = serializable", "DateStyle = 'German'", "TimeZone = 'Asia/Kathmandu'",
		"IntervalStyle = iso_8601", "extra_float_digits = -5", "bytea_output = escape", "client_encoding = LATIN1",
		"search_path = nowhere", "array_nulls = off", "transform_null_equals = on", "idle_in_transaction_session_timeout = '5s'",
	} {
		s.db.AsSuperuser("ALTER ROLE " + s.db.Name + " SET " + setting)
	}
	s.apply()
	s.db.AsSuperuser("INSERT INTO t SELECT 2, at, span, x, b, class FROM t")
	s.apply()
	s.expect("SELECT count(*), * EXCLUDE (id) FROM t GROUP BY ALL",
		`2,2024-03-04 05:06:00+00,1 day,0.30000000000000004,0x00FF,pg_class`)
}

func TestPostgresLeavesNoSettingBehindAPooler(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	pooled := s.db.Pooled()
	s.connect(pooled.URL())
	s.refused("No replication connection", "pooler", bySnapshots)

	s.define(staged("t", bySnapshots))
	s.apply()
	s.db.Exec("DELETE FROM t WHERE id = 1")
	s.apply()
	s.expectVersions("staging.t", "1,a,1-2", "2,b,1-")
	const settings = "SELECT current_setting('row_security'), current_setting('synchronous_commit'), current_setting('lock_timeout')"
	for range 3 { // Each open transaction keeps one of the pool's sessions from the next round.
		if got, want := pooled.Exec(settings), s.db.Exec(settings); !slices.Equal(got, want) {
			t.Errorf("an application gets a session with %v, not %v", got, want)
		}
		defer pooled.Begin("SELECT")("COMMIT")
	}
}

func TestPostgresRestoreThatKeepsTheSlot(t *testing.T) {
	for name, promote := range map[string]bool{"on a new timeline": true, "on the same timeline": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShopOn(t, pgtest.Start(t), oneTable, staged("t"))
			s.apply()
			restore := s.db.Backup()
			s.db.Exec("UPDATE t SET v = 'lost' WHERE id = 1")
			s.apply()
			restore(promote)
			s.db.Exec("DELETE FROM t WHERE id = 2", "CREATE TABLE growth AS SELECT generate_series(1, 50000)")
			s.refused("Changes may be missing", "restored to an earlier time", "-resync source.shop")
			s.resync("source.shop")
			s.db.Exec("INSERT INTO t VALUES (3, 'c')")
			s.apply()
			s.expectVersions("staging.t", "1,a,1-2", "1,lost,2-3", "1,a,3-", "2,b,1-3", "3,c,4-")
		})
	}
}

func TestPostgresPromotionThatLosesNothing(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start(t), oneTable, staged("t"))
	s.apply()
	s.db.Exec("DELETE FROM t WHERE id = 1")
	s.db.Backup()(true)
	s.db.Exec("DELETE FROM t WHERE id = 2")
	s.apply()
	s.expectVersions("staging.t", "1,a,1-2", "2,b,1-3")
	s.expectBlind()
}

func TestPostgres18SlotFollowsAFailover(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start18(t, "autovacuum=off"), oneTable, staged("t"))
	s.apply()
	s.connect(s.db.URL(), "failover = true")
	contains(t, fmt.Sprint(s.apply().plan.Sources), "FAILOVER true")

	// A standby keeps its copy of a slot once the slot has passed all that the standby has removed.
	standby := &shop{s.project, s.db.Standby()}
	for attempt := 0; standby.db.Exec("SELECT FROM pg_replication_slots WHERE synced AND NOT temporary") == nil; attempt++ {
		if attempt == 200 {
			t.Fatal("the standby has no copy of the slot")
		}
		s.db.AsSuperuser("SELECT pg_log_standby_snapshot()")
		s.apply()
		standby.awaitReplay(s)
	}
	s.db.Exec("UPDATE t SET v = 'before' WHERE id = 1")
	standby.awaitReplay(s)
	standby.db.AsSuperuser("SELECT pg_promote()")
	standby.db.Exec("UPDATE t SET v = 'after' WHERE id = 1")
	s.connect(standby.db.URL(), "failover = true")
	s.apply()
	s.expectVersions("staging.t", "1,a,1-2", "1,before,2-3", "1,after,3-", "2,b,1-")
	s.expectBlind()
}

func (s *shop) awaitReplay(primary *shop) {
	s.await("SELECT WHERE pg_last_wal_replay_lsn() >= '" + primary.db.Exec("SELECT pg_current_wal_flush_lsn()")[0] + "'")
}

func TestPostgresFailoverSlotNeedsVersion17(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	if s.db.Exec("SELECT current_setting('server_version_num')::int >= 170000")[0] == "t" {
		t.Skip("the server has failover slots")
	}
	s.connect(s.db.URL(), "failover = true")
	s.refused("No failover slots", "Remove it")
	s.connect(s.db.URL())
	s.apply()
}

func TestPostgres18IdleSlotExpires(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start18(t), oneTable, staged("t"))
	s.apply()
	s.db.AsSuperuser("DELETE FROM t WHERE id = 1", "ALTER SYSTEM SET idle_replication_slot_timeout = '1s'", "SELECT pg_reload_conf()")
	s.await("SELECT FROM pg_replication_slots WHERE inactive_since < now() - interval '1.1s'")
	s.db.AsSuperuser("CHECKPOINT", "ALTER SYSTEM RESET idle_replication_slot_timeout", "SELECT pg_reload_conf()")
	if message := s.refused("idle_replication_slot_timeout", "-resync source.shop"); strings.Contains(message, "max_slot_wal") {
		t.Errorf("the wrong cause is named: %s", message)
	}
	s.resync("source.shop")
	s.expectMirror("t")
}

func TestPostgres18KeyThatIsNotValidated(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start18(t), `CREATE TABLE t (id int UNIQUE, v text); INSERT INTO t VALUES (NULL, 'a'), (NULL, 'b');
ALTER TABLE t ADD CONSTRAINT given NOT NULL id NOT VALID, REPLICA IDENTITY FULL`, staged("t", `key = ["id"]`))
	message := s.refused("Key may be NULL")
	s.db.Exec("UPDATE t SET id = ascii(v)")
	s.mend(message)
	expectIntake(t, s.apply(), "staging.t", state.FromLoad)
	s.expectMirror("t")
}
