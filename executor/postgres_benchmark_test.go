package executor_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

// BenchmarkPostgresSource sets an apply into DuckDB against PostgreSQL's own tools, which throw the same data away.
func BenchmarkPostgresSource(b *testing.B) {
	const rows = 1_000_000
	m, cluster := newBench(b), pgtest.Start(b, "max_wal_size=4GB")
	for b.Loop() {
		s := newShopOn(b, cluster, "CREATE TABLE t (id int PRIMARY KEY, name text, amount numeric(12,2), at timestamptz)", staged("t"))
		m.apply("", s.project, "1 created")
		s.db.Exec("SELECT pg_create_logical_replication_slot('baseline', 'pgoutput')")
		s.db.Exec(fmt.Sprintf(`DO $$ BEGIN FOR low IN 1..%d BY 100 LOOP
			INSERT INTO t SELECT n, md5(n::text), n / 100.0, now() FROM generate_series(low, low + 99) n; COMMIT; END LOOP; END $$`, rows))
		end := s.db.Exec("SELECT pg_current_wal_lsn()")[0]
		s.db.AsSuperuser("VACUUM ANALYZE t", "CHECKPOINT")
		m.run("recvlogical", os.TempDir(), s.db.Command("pg_recvlogical", "--dbname", s.db.URL(), "--slot=baseline", "--start", "--no-loop", "--endpos", end,
			"--file", os.DevNull, "--fsync-interval=0", "--option=proto_version=1", "--option=publication_names=chronoform_shop"))
		m.apply("stream", s.project, "1,000,000 rows logged")

		other := &shop{&project{t: b, dir: b.TempDir()}, s.db}
		other.connect(s.db.URL())
		other.define(staged("t"))
		m.run("copy", os.TempDir(), s.db.Command("psql", "--no-psqlrc", "--output", os.DevNull, "--command", "COPY t TO STDOUT", s.db.URL()))
		m.apply("load", other.project, "(1,000,000 versions)")
		for _, p := range []*project{s.project, other.project} {
			m.chronoform("", p, "1000000,5000005000.00", "query", "-format", "csv", "SELECT count(*), sum(amount) FROM t")
		}
		s.db.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	}
	m.report("recvlogical-s", "stream-s", "stream/recvlogical", "stream-MB", "copy-s", "load-s", "load/copy", "load-MB")
}

// BenchmarkPostgresTransaction shows that one transaction may be much larger than the memory of the apply.
func BenchmarkPostgresTransaction(b *testing.B) {
	m, cluster := newBench(b), pgtest.Start(b, "max_wal_size=4GB")
	for b.Loop() {
		s := newShopOn(b, cluster, "CREATE TABLE t (id int PRIMARY KEY, note text)", staged("t"))
		s.write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "1GB" }`)
		m.apply("", s.project, "1 created")
		s.db.Exec("INSERT INTO t SELECT n, rpad(md5(n::text), 1000) FROM generate_series(1, 2000000) n")
		m.apply("transaction", s.project, "2,000,000 rows logged")
		m.chronoform("", s.project, "2000000,2000000000", "query", "-format", "csv", "SELECT count(*), sum(length(note)) FROM t")
		s.db.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots; DROP TABLE t")
	}
	m.report("transaction-s", "transaction-MB")
}

// BenchmarkPostgresWarehouse shows that an increment of 1,000 changes does not grow with the history.
func BenchmarkPostgresWarehouse(b *testing.B) {
	m, projects := newBench(b), map[string]*project{}
	for name, history := range map[string]int{"small": 100_000, "large": 1_000_000} {
		p := &project{t: b, dir: b.TempDir()}
		p.attach(b, hclspec.PostgresWarehouse)
		p.define(shopHistory...)
		p.writeShopHistory(0, history, history/4)
		m.apply("build_"+name, p, "created")
		projects[name] = p
	}
	for round := 0; b.Loop(); round++ {
		for name, p := range projects {
			p.writeShopHistory(1_000_000+500*round, 500, 25_000)
			m.apply(name, p, "refreshed")
		}
	}
	m.report("build_small-s", "build_large-s", "small-s", "large-s", "large/small")
}

// BenchmarkPostgresLargeValue counts up 1,500 times in a row that has 1 MB of text, which no update sends again.
func BenchmarkPostgresLargeValue(b *testing.B) {
	m, cluster := newBench(b), pgtest.Start(b)
	for b.Loop() {
		s := newShopOn(b, cluster, `CREATE TABLE t (id int PRIMARY KEY, n int, big text);
INSERT INTO t SELECT 1, 0, string_agg(md5(n::text), '') FROM generate_series(1, 32768) n`, staged("t"))
		s.write("source.hcl", fmt.Sprintf(`source "postgres" "shop" { url = %q }`, s.db.URL())) // A tick is a second.
		s.write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "1GB" }`)
		m.apply("", s.project, "1 created")
		s.db.Exec("DO $$ BEGIN FOR i IN 1..1500 LOOP UPDATE t SET n = i; COMMIT; PERFORM pg_sleep(0.01); END LOOP; END $$")
		m.apply("updates", s.project, "1,500 rows logged")
		m.apply("rebuild", s.project, "1 rebuilt", "-rebuild", "staging.t")
		m.chronoform("", s.project, "1500,1048576", "query", "-format", "csv", "SELECT n, length(big) FROM t")
		s.db.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	}
	m.report("updates-s", "updates-MB", "rebuild-s", "rebuild-MB")
}
