package executor_test

import (
	"fmt"
	"testing"

	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

// queried returns the block of staging.q, which takes snapshots of a query in source.shop.
func queried(query string) string {
	return fmt.Sprintf("staging \"q\" {\n source = source.shop\n query = %q\n key = [\"id\"]\n %s\n}\n", query, bySnapshots)
}

func TestSnapshotsTrackAddedChangedDeletedAndReturningRows(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int, v text); CREATE VIEW seen AS TABLE t",
		staged("t", `key = ["id"]`, bySnapshots), staged("seen", `key = ["id"]`, bySnapshots), queried("SELECT id, v FROM t -- all of it\n;"))
	s.db.AsSuperuser("ALTER ROLE " + s.db.Name + " NOREPLICATION")
	for _, rows := range []string{"(1, 'a'), (2, NULL), (3, 'c')", "(1, 'a'), (2, '')", "(1, 'a'), (2, '')", "(1, NULL), (2, ''), (3, 'c')"} {
		s.db.Exec("TRUNCATE t", "INSERT INTO t VALUES "+rows)
		s.apply()
	}
	for _, name := range []string{"t", "seen", "q"} {
		s.expectVersions("staging."+name, "1,a,1-3", "1,,3-", "2,,1-2", `2,"",2-`, "3,c,1-2", "3,c,3-")
		s.expect("SELECT count(*) FROM changes."+name, "7")
	}
	if made := s.db.Exec("SELECT pubname FROM pg_publication"); made != nil || s.slots("slot_name") != nil {
		t.Error("snapshots have changed the source")
	}
}

func TestSnapshotKeysCompareByColumnAndNullSafely(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (a int, b int, f float8); INSERT INTO t VALUES (1, 23, 'NaN'), (1, NULL, NULL)", staged("t", `key = ["a", "b"]`, bySnapshots))
	s.apply()
	if o := s.apply(); o.step("source.shop").Inserted+o.step("staging.t").Inserted != 0 {
		t.Errorf("an unchanged table wrote %+v", o.Steps)
	}
	s.db.Exec("INSERT INTO t VALUES (12, 3, 0); UPDATE t SET f = 1 WHERE b IS NULL")
	s.apply()
	s.expectVersions("staging.t", "1,23,nan,1-", "1,,,1-2", "1,,1.0,2-", "12,3,0.0,2-")
}

func TestSnapshotWithADuplicateKeyWritesNothing(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id numeric, v text); INSERT INTO t VALUES (1, 'a'), (1, 'b')", staged("t", `key = ["id"]`, `types = { id = "bigint" }`, bySnapshots))
	s.fails("the snapshot has 2 rows with the key id=1")
	s.expect("SELECT table_name FROM information_schema.tables WHERE table_schema IN ('changes', 'staging')")
	s.db.Exec("UPDATE t SET id = 1.0 WHERE v = 'b'")
	s.fails("the snapshot has 2 rows with the key id=1")
	s.db.Exec("DELETE FROM t WHERE v = 'b'")
	s.apply()
	s.expectVersions("staging.t", "1,a,1-")
}

func TestEmptySnapshotNeedsAllowEmpty(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY)", staged("t", bySnapshots))
	s.apply()
	s.db.Exec("INSERT INTO t VALUES (1), (2)")
	s.apply()
	s.db.Exec("TRUNCATE t")
	s.fails("the snapshot is empty, and the table's row count is 2", "allow_empty = true")
	s.expectVersions("staging.t", "1,1-", "2,1-")
	s.define(staged("t", bySnapshots, "allow_empty = true"))
	s.apply()
	s.expectVersions("staging.t", "1,1-2", "2,1-2")
}

// PostgreSQL shows a table that was truncated after a snapshot as empty, even to that snapshot.
func TestSnapshotOfATableThatIsBeingReloaded(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start(t), oneTable+"CREATE VIEW seen AS TABLE t", staged("seen", `key = ["id"]`, bySnapshots, "allow_empty = true"))
	s.apply()
	s.db.Exec("CREATE TABLE gate ()", "CREATE FUNCTION pass() RETURNS bool LANGUAGE plpgsql AS 'BEGIN PERFORM FROM gate; RETURN true; END'",
		"CREATE FUNCTION rows() RETURNS SETOF t LANGUAGE plpgsql AS 'BEGIN PERFORM pass(); RETURN QUERY TABLE t; END'", "CREATE OR REPLACE VIEW seen AS SELECT * FROM rows()")
	end, applied := s.db.Begin("LOCK gate"), make(chan struct{})
	go func() {
		defer close(applied)
		s.apply()
	}()
	s.await("SELECT 1 FROM pg_locks WHERE NOT granted")
	end("TRUNCATE t; INSERT INTO t VALUES (1, 'a'), (2, 'B'); COMMIT")
	<-applied
	s.expectVersions("staging.seen", "1,a,1-", "2,b,1-2", "2,B,2-")
}

func TestSnapshotsAndStreamsShareOneInstant(t *testing.T) {
	s := newShop(t, oneTable, staged("t"), queried("SELECT id, v FROM t"))
	s.apply()
	s.db.Exec("UPDATE t SET v = 'A' WHERE id = 1")
	s.apply()
	s.expect("SELECT count(DISTINCT complete_through) FROM _chronoform.tables", "1")
	s.expect("SELECT v FROM q", "A", "b")
}

func TestSnapshotCannotWriteToTheSource(t *testing.T) {
	s := newShop(t, "CREATE SEQUENCE n", queried("SELECT nextval('n') AS id"))
	s.fails("read-only transaction")
}
