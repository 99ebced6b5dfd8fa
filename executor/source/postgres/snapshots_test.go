package postgres_test

import (
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

func TestSnapshotsTrackAddedChangedDeletedAndReturningRows(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, "CREATE TABLE t (id int, v text); CREATE VIEW seen AS TABLE t",
		harness.Staged("t", `key = ["id"]`, harness.BySnapshots),
		harness.Staged("seen", `key = ["id"]`, harness.BySnapshots),
		harness.StagedQuery("SELECT id, v FROM t -- all of it\n;"))
	s.DB.AsSuperuser("ALTER ROLE " + s.DB.Name + " NOREPLICATION")
	for _, rows := range []string{
		"(1, 'a'), (2, NULL), (3, 'c')",
		"(1, 'a'), (2, '')",
		"(1, 'a'), (2, '')",
		"(1, NULL), (2, ''), (3, 'c')",
	} {
		s.DB.Exec("TRUNCATE t", "INSERT INTO t VALUES "+rows)
		s.Apply()
	}
	for _, name := range []string{"t", "seen", "q"} {
		s.ExpectVersions("staging."+name, "1,a,1-3", "1,,3-", "2,,1-2", `2,"",2-`, "3,c,1-2", "3,c,3-")
		s.Expect("SELECT count(*) FROM changes."+name, "7")
	}
	if made := s.DB.Exec("SELECT pubname FROM pg_publication"); made != nil || s.Slots("slot_name") != nil {
		t.Error("snapshots have changed the source")
	}
}

func TestSnapshotKeysCompareByColumnAndNullSafely(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		s := harness.NewPostgresSource(t, w,
			"CREATE TABLE t (a int, b int, f float8); INSERT INTO t VALUES (1, 23, 'NaN'), (1, NULL, NULL)",
			harness.Staged("t", `key = ["a", "b"]`, harness.BySnapshots))
		s.Apply()
		if o := s.Apply(); o.Step("source.shop").Inserted+o.Step("staging.t").Inserted != 0 {
			t.Errorf("an unchanged table wrote %+v", o.Steps)
		}
		s.DB.Exec("INSERT INTO t VALUES (12, 3, 0); UPDATE t SET f = 1 WHERE b IS NULL")
		s.Apply()
		s.ExpectVersions("staging.t", "1,23,nan,1-", "1,,,1-2", "1,,1.0,2-", "12,3,0.0,2-")
	})
}

func TestSnapshotWithADuplicateKeyWritesNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id numeric, v text); INSERT INTO t VALUES (1, 'a'), (1, 'b')",
		harness.Staged("t", `key = ["id"]`, `types = { id = "bigint" }`, harness.BySnapshots))
	s.Fails("the snapshot has 2 rows with the key id=1")
	s.Expect("SELECT table_name FROM information_schema.tables WHERE table_schema IN ('changes', 'staging')")
	s.DB.Exec("UPDATE t SET id = 1.0 WHERE v = 'b'")
	s.Fails("the snapshot has 2 rows with the key id=1")
	s.DB.Exec("DELETE FROM t WHERE v = 'b'")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-")
}

func TestEmptySnapshotNeedsAllowEmpty(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, "CREATE TABLE t (id int PRIMARY KEY)",
		harness.Staged("t", harness.BySnapshots))
	s.Apply()
	s.DB.Exec("INSERT INTO t VALUES (1), (2)")
	s.Apply()
	s.DB.Exec("TRUNCATE t")
	s.Fails("the snapshot is empty, and the table's row count is 2", "allow_empty = true")
	s.ExpectVersions("staging.t", "1,1-", "2,1-")
	s.Define(harness.Staged("t", harness.BySnapshots, "allow_empty = true"))
	s.Apply()
	s.ExpectVersions("staging.t", "1,1-2", "2,1-2")
}

// PostgreSQL shows a table that was truncated after a snapshot as empty, even to that snapshot.
func TestSnapshotOfATableThatIsBeingReloaded(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t), oneTable+"CREATE VIEW seen AS TABLE t",
		harness.Staged("seen", `key = ["id"]`, harness.BySnapshots, "allow_empty = true"))
	s.Apply()
	s.DB.Exec(
		"CREATE TABLE gate ()",
		"CREATE FUNCTION pass() RETURNS bool LANGUAGE plpgsql AS 'BEGIN PERFORM FROM gate; RETURN true; END'",
		"CREATE FUNCTION rows() RETURNS SETOF t LANGUAGE plpgsql AS 'BEGIN PERFORM pass(); RETURN QUERY TABLE t; END'",
		"CREATE OR REPLACE VIEW seen AS SELECT * FROM rows()")
	end := s.DB.Begin("LOCK gate")
	applied := make(chan struct{})
	go func() {
		defer close(applied)
		s.Apply()
	}()
	s.DB.Await("SELECT 1 FROM pg_locks WHERE NOT granted")
	end("TRUNCATE t; INSERT INTO t VALUES (1, 'a'), (2, 'B'); COMMIT")
	<-applied
	s.ExpectVersions("staging.seen", "1,a,1-", "2,b,1-2", "2,B,2-")
}

func TestSnapshotsAndStreamsShareOneInstant(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable,
		harness.Staged("t"),
		harness.StagedQuery("SELECT id, v FROM t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'A' WHERE id = 1")
	s.Apply()
	s.Expect("SELECT count(DISTINCT complete_through) FROM _chronoform.tables", "1")
	s.Expect("SELECT v FROM q", "A", "b")
}

func TestSnapshotCannotWriteToTheSource(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, "CREATE SEQUENCE n",
		harness.StagedQuery("SELECT nextval('n') AS id"))
	s.Fails("read-only transaction")
}
