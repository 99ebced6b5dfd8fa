package postgres_test

import (
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestLargeFirstLoadIntoPostgres(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.Postgres, `CREATE TABLE t (id int PRIMARY KEY, "_op" text);
INSERT INTO t SELECT n, 'x' FROM generate_series(6, 10000) n;
INSERT INTO t VALUES (1, NULL), (2, ''), (3, '\N'), (4, E'a\tb\r\n\\.\n'), (5, repeat('é', 100000));
CREATE TABLE small (id int PRIMARY KEY)`, harness.Staged("t"), harness.Staged("small"))
	s.Apply()
	const digest = `SELECT count("_op"), md5(string_agg(id || "_op", ',' ORDER BY id)) FROM `
	harness.ExpectRows(t, s.Postgres.Exec(digest+"staging.t"), s.DB.Exec(digest+"t")...)
	s.Expect("SELECT _op, _run, _origin, count(_position), count(DISTINCT _arrival), max(_arrival), count(_file) "+
		"FROM changes.t GROUP BY 1, 2, 3", "I,1,load,10000,10000,10000,0")
	harness.ExpectRows(t, s.Postgres.Exec("SELECT tablename, count(*) FROM pg_indexes WHERE schemaname = 'changes' "+
		"GROUP BY 1 ORDER BY 1"), "small,2", "t,2")
}

func TestFirstLoadRefusesAValueThatDoesNotFit(t *testing.T) {
	harness.On(t, []harness.Warehouse{harness.DuckDB, harness.Postgres}, func(t *testing.T, w harness.Warehouse) {
		s := harness.NewPostgresSource(t, w, `CREATE TABLE t (id int PRIMARY KEY, v numeric(5,2));
INSERT INTO t VALUES (1, 1.5), (2, 'NaN'), (3, 2)`, harness.Staged("t"))
		s.Fails(`id=2, column "v": "NaN" does not fit decimal(5,2)`)
		s.Define(harness.Staged("t", `types = { v = "text" }`))
		s.Apply()
		s.Expect("SELECT v FROM t", "1.50", "2.00", "NaN")
	})
}
