package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// These tests alter a table between two applies in ways that the catalog no longer shows at the second.

// swapNames returns the statements that exchange two names, given the format of a statement that changes one.
func swapNames(rename, a, b string) string {
	return strings.Join([]string{
		fmt.Sprintf(rename, a, "swapping"),
		fmt.Sprintf(rename, b, a),
		fmt.Sprintf(rename, "swapping", b),
	}, "; ")
}

func swapColumnAWith(other string) string {
	return swapNames("ALTER TABLE t RENAME %s TO %s", "a", other)
}

func TestPostgresKeyDroppedForATime(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		oneTable+"INSERT INTO t VALUES (3, 'c'); ALTER TABLE t REPLICA IDENTITY FULL", harness.Staged("t"))
	s.Apply()
	s.DB.Exec("ALTER TABLE t DROP CONSTRAINT t_pkey", "UPDATE t SET id = id + 1", "ALTER TABLE t ADD PRIMARY KEY (id)")
	s.Apply()
	s.Expect("FROM t", "2,a", "3,b", "4,c")
	s.ExpectBlind("staging.t,2,its key may have lacked a unique index for a time")
}

func TestPostgresIdentityLostForATime(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		oneTable+"ALTER TABLE t ALTER v SET NOT NULL; CREATE UNIQUE INDEX i ON t (v)", harness.Staged("t"))
	s.Apply()
	s.DB.Exec("ALTER TABLE t REPLICA IDENTITY USING INDEX i", "UPDATE t SET id = 20 WHERE id = 2",
		"ALTER TABLE t REPLICA IDENTITY DEFAULT")
	harness.Contains(t, fmt.Sprint(s.Apply().Warnings), "staging.t had to be read whole")
	s.ExpectMirror("t")
	s.ExpectBlind(`staging.t,2,the replica identity lacked the key column "id" for a time`)
}

func TestPostgresColumnsSwapTheirNamesForATime(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, a text, b text, card text); INSERT INTO t VALUES (1, 'a', 'b', 'card')",
		harness.Staged("t", `exclude_columns = ["card"]`))
	s.Apply()
	s.DB.Exec(swapColumnAWith("b"), "UPDATE t SET b = 'a2'", swapColumnAWith("b"))
	s.DB.Exec(swapColumnAWith("card"), "UPDATE t SET a = 'card2', card = 'a3'", swapColumnAWith("card"))
	harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromStream)
	s.ExpectVersions("staging.t", "1,a,b,1-2", "1,a2,b,2-3", "1,a3,b,3-")
	s.Expect("FROM changes.t entry WHERE contains(entry::VARCHAR, 'card')")
	s.ExpectBlind()
}

func TestPostgresExcludedColumnTakesTheNameOfADroppedOne(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, a text, card text); INSERT INTO t VALUES (1, 'a', 'card')",
		harness.Staged("t", `exclude_columns = ["card"]`))
	s.Apply()
	s.DB.Exec(
		"ALTER TABLE t DROP a; ALTER TABLE t RENAME card TO a",
		"UPDATE t SET a = 'card2'",
		"ALTER TABLE t DROP a")
	s.Apply()
	s.Expect("FROM t", "1,")
	s.Expect("FROM changes.t entry WHERE contains(entry::VARCHAR, 'card')")
}

func TestPostgresLabelRenamedDeepInAType(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		`CREATE TYPE mood AS ENUM ('glad'); CREATE TYPE pair AS (n int, m mood); CREATE DOMAIN pairs AS pair[];
CREATE TYPE moods AS RANGE (subtype = mood);
CREATE TABLE t (id int PRIMARY KEY, v pair); INSERT INTO t VALUES (1, '(1,glad)');
CREATE TABLE u (id int PRIMARY KEY, v pairs); INSERT INTO u VALUES (1, '{"(1,glad)"}');
CREATE TABLE w (id int PRIMARY KEY, v moods_multirange); INSERT INTO w VALUES (1, '{[glad,glad]}')`,
		harness.Staged("t"),
		harness.Staged("u"),
		harness.Staged("w"))
	s.Apply()
	s.DB.Exec("ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'")
	s.Apply()
	s.ExpectMirror("t", "u", "w")
}

func TestPostgresRetiredTableStaysOutOfTheHistory(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'before' WHERE id = 1",
		"CREATE TABLE copy (LIKE t INCLUDING ALL); INSERT INTO copy TABLE t;"+
			swapNames("ALTER TABLE %s RENAME TO %s", "t", "copy"),
		"UPDATE copy SET v = 'retired'", "TRUNCATE copy")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-2", "1,before,2-", "2,b,1-")
}

func TestPostgres18PublishesGeneratedColumns(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start18(t),
		`CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED,
  virtual int GENERATED ALWAYS AS (3 * id), price int);
CREATE PUBLICATION chronoform_shop FOR TABLE t WITH (publish_generated_columns = stored)`, harness.Staged("t"))
	s.Apply()
	s.DB.Exec(
		"INSERT INTO t (id, price) VALUES (1, 50)",
		"ALTER TABLE t RENAME price TO cost",
		"UPDATE t SET cost = 60")
	harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromStream)
	s.ExpectVersions("staging.t", "1,50,1-2", "1,60,2-")
	s.ExpectBlind()
}

func TestPostgresCopyTakesOverUnderAThirdName(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, harness.CalmTable+oneTable,
		harness.Staged("calm"),
		harness.Staged("t"))
	s.Apply()
	s.DB.Exec(
		"CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t",
		"ALTER TABLE t RENAME TO retired",
		"TRUNCATE retired")
	s.SetsAside("Table not found", "-resync staging.t")
	s.Define(harness.Staged("calm"), harness.StagedAs("t", "u"))
	s.Recovers(planner.Request{Resync: harness.Addresses("staging.t")})
	s.Expect("FROM t", "1,a", "2,b")
}
