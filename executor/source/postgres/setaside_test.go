package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
)

// In these tests something is wrong with the table t. The table calm, of the same source, must not notice.

func TestPostgresChangesWaitWhileATableIsSetAside(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, message string
		remedy          func(s *harness.PostgresSource, message string)
	}{
		"by its source": {
			script: "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; " +
				"CREATE POLICY p ON t USING (true)",
			message: "Row-level security",
			remedy:  (*harness.PostgresSource).RunRemedy,
		},
		"by its types": {
			script:  "UPDATE t SET v = 'many' WHERE id = 2; UPDATE t SET v = '2' WHERE id = 2",
			message: "does not fit",
			remedy: func(s *harness.PostgresSource, _ string) {
				s.Define(harness.Staged("calm"), harness.Staged("t"))
			},
		},
		"by the warehouse": {
			script:  "SELECT",
			message: harness.ErrLogFull.Error(),
			remedy:  func(s *harness.PostgresSource, _ string) { s.Spy = nil },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.NewPostgresSource(t, harness.DuckDB,
				harness.CalmTable+"CREATE TABLE t (id int PRIMARY KEY, v text); "+
					"INSERT INTO t VALUES (1, '0'), (2, '2')",
				harness.Staged("calm"),
				harness.Staged("t", `types = { v = "bigint" }`))
			s.Apply()
			s.DB.Exec(c.script)
			if c.message == harness.ErrLogFull.Error() {
				s.Spy = harness.RefusingLogOfT()
			}
			var message string
			for range 2 {
				s.DB.Exec("UPDATE calm SET n = n + 1; UPDATE t SET v = v::int + 1 WHERE id = 1")
				message = s.SetsAside(c.message)
				s.ExpectMirror("calm")
			}
			c.remedy(s, message)
			s.Recovers(planner.Request{})
			s.ExpectVersions("staging.calm", "1,0,1-2", "1,1,2-3", "1,2,3-")
			s.ExpectVersions("staging.t", "1,0,1-2", "1,1,2-3", "1,2,3-", "2,2,1-")
			s.Expect("SELECT active_from FROM staging.t EXCEPT SELECT active_from FROM staging.calm")
			s.ExpectBlind()
		})
	}
}

func TestPostgresSlotGivesUpAWaitingTableBeforeItIsLost(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t, "max_slot_wal_keep_size=6MB"),
		harness.CalmTable+oneTable,
		harness.Staged("calm"),
		harness.Staged("t"))
	s.Apply()
	s.DB.Exec("ALTER TABLE t REPLICA IDENTITY NOTHING; INSERT INTO t VALUES (3, 'c')")
	var warnings []string
	for range 10 {
		s.DB.AsSuperuser("UPDATE calm SET n = n + 1", "SELECT pg_switch_wal()", "CHECKPOINT")
		warnings = append(warnings, s.TryApply().Warnings...)
	}
	harness.Contains(t, fmt.Sprint(warnings),
		"The changes of staging.t wait in the slot",
		"can no longer keep the changes of staging.t")
	s.RunRemedy(s.SetsAside("Replica identity lacks the key"))
	s.Recovers(planner.Request{})
	s.ExpectMirror("calm", "t")
	s.Expect("SELECT count(*) FROM staging.calm", "11")
	s.ExpectBlind("staging.t,1,it was not captured for a time")
}

func TestPostgresTableThatOutgrowsTheMemory(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		harness.CalmTable+`CREATE TABLE t (id int PRIMARY KEY, n int, big text);
INSERT INTO t SELECT 1, 0, string_agg(md5(n::text), '') FROM generate_series(1, 32768) n`,
		harness.Staged("calm"),
		harness.Staged("t"))
	s.Apply()
	s.Write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "100MB" }`)
	s.DB.Exec("DO $$ BEGIN FOR i IN 1..100 LOOP UPDATE t SET n = i; COMMIT; END LOOP; END $$", "UPDATE calm SET n = 1")
	s.SetsAside("raise memory_limit")
	s.ExpectMirror("calm")
	s.Write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "4GB" }`)
	s.Recovers(planner.Request{})
	s.Expect("SELECT count(*), min(length(big)) FROM staging.t", "101,1048576")
}

func TestPostgresByteThatIsNoCharacter(t *testing.T) {
	t.Parallel()
	s := &harness.PostgresSource{
		Project: harness.NewEmptyProject(t, harness.DuckDB),
		DB:      pgtest.Shared(t).NewDatabase(t, "ENCODING WIN1252 LOCALE 'C' TEMPLATE template0"),
	}
	s.Connect(s.DB.URL())
	s.Define(harness.Staged("calm"), harness.Staged("t"))
	s.DB.Exec(harness.CalmTable + oneTable + `UPDATE t SET v = E'\x81' WHERE id = 2`)
	s.SetsAside("id=2", `column "v" has the bytes 0x81`, "correct the value")
	s.DB.Exec(`UPDATE t SET v = E'\x80' WHERE id = 2`)
	s.Recovers(planner.Request{})

	s.DB.Exec(`UPDATE t SET v = E'\x81' WHERE id = 1`, "UPDATE calm SET n = 1", `UPDATE t SET v = E'\xe9' WHERE id = 1`,
		"UPDATE calm SET n = 2")
	s.Apply()
	s.ExpectVersions("staging.calm", "1,0,1-2", "1,1,2-3", "1,2,3-")
	s.ExpectVersions("staging.t", "1,a,1-2", "1,é,2-", "2,€,1-")
	s.ExpectBlind(`staging.t,0,a value of "v" had the bytes 0x81, which are no character in WIN1252`)
}

func TestPostgresLoadNamesThePreparedTransactionThatItWaitsFor(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t, "max_prepared_transactions=1"),
		harness.CalmTable+oneTable, harness.Staged("calm"))
	s.Connect(s.DB.URL() + "&lock_timeout=200ms")
	s.Apply()
	s.DB.Exec("BEGIN; INSERT INTO t VALUES (3, 'c'); PREPARE TRANSACTION 'forgotten'", "UPDATE calm SET n = 1")
	s.Define(harness.Staged("calm"), harness.Staged("t"))
	s.SetsAside("the prepared transaction 'forgotten'", "COMMIT PREPARED")
	s.ExpectMirror("calm")
	s.DB.Exec("COMMIT PREPARED 'forgotten'")
	s.Recovers(planner.Request{})
	s.ExpectMirror("t")
}

func TestPostgresDiscoverPassesOverATableThatIsTooWide(t *testing.T) {
	t.Parallel()
	var columns []string
	for i := range 1000 {
		columns = append(columns, fmt.Sprintf("c%d int", i))
	}
	s := harness.NewPostgresSource(t, harness.DuckDB,
		harness.CalmTable+"CREATE TABLE t (id int PRIMARY KEY, "+strings.Join(columns, ", ")+
			"); INSERT INTO t (id, c7) VALUES (1, 7); CREATE PUBLICATION chronoform_shop FOR TABLE calm, t")
	s.Connect(s.DB.URL(), "discover {}")
	harness.Contains(t, harness.Messages(s.Apply().Diags),
		"public.t is passed over",
		"lists the wanted ones in columns")
	s.ExpectMirror("calm")
	s.Define(harness.Staged("t", `columns = ["c7"]`))
	s.Apply()
	s.Expect("FROM t", "1,7")
}

func TestPostgresAllPartitionsAreTruncated(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
INSERT INTO t VALUES (1), (2)`, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("TRUNCATE one, two")
	s.Apply()
	s.ExpectVersions("staging.t", "1,1-2", "2,1-2")
	s.ExpectBlind("staging.t,2,its partitions have changed")
}

func TestPostgresColumnsThatDifferOnlyInCase(t *testing.T) {
	t.Parallel()
	for settled, want := range map[string][]string{
		``:                           {"id", "v", "v_2"},
		`rename = { v_2 = "upper" }`: {"id", "v", "upper"},
		`exclude_columns = ["v_2"]`:  {"id", "v"},
		`exclude_columns = ["v"]`:    {"id"},
	} {
		t.Run(settled, func(t *testing.T) {
			t.Parallel()
			s := harness.NewPostgresSource(t, harness.DuckDB,
				`CREATE TABLE t (id int PRIMARY KEY, v text, "V" text); INSERT INTO t VALUES (1, 'a', 'A')`,
				harness.Staged("t", settled))
			s.Apply()
			s.DB.Exec("INSERT INTO t VALUES (2, 'b', 'B')")
			s.Apply()
			var got []string
			for _, column := range s.Query("FROM t")[0].Columns {
				got = append(got, column.Name)
			}
			if !slices.Equal(got, want) {
				t.Errorf("the columns are %v, want %v", got, want)
			}
			s.Expect("FROM t",
				s.DB.Exec("SELECT "+strings.Join([]string{"id", "v", `"V"`}[:len(want)], ", ")+" FROM t")...)
		})
	}
}

func TestEmptySnapshotStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, harness.CalmTable+oneTable,
		harness.Staged("calm"),
		harness.Staged("t", harness.BySnapshots))
	s.Apply()
	s.DB.Exec("DELETE FROM t; UPDATE calm SET n = 1")
	s.SetsAside("allow_empty")
	s.ExpectMirror("calm")
	s.Define(harness.Staged("calm"), harness.Staged("t", harness.BySnapshots, "allow_empty = true"))
	s.Recovers(planner.Request{})
	s.ExpectVersions("staging.t", "1,a,1-2", "2,b,1-2")
}
