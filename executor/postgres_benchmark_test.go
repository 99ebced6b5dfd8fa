package executor_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

// BenchmarkPostgresSource sets an apply into DuckDB against PostgreSQL's own tools, which throw the same data away.
func BenchmarkPostgresSource(b *testing.B) {
	const rows = 1_000_000
	m := newBench(b)
	cluster := pgtest.Start(b, "max_wal_size=4GB")
	for b.Loop() {
		s := harness.NewPostgresSourceOn(b, harness.DuckDB, cluster,
			"CREATE TABLE t (id int PRIMARY KEY, name text, amount numeric(12,2), at timestamptz)", harness.Staged("t"))
		m.apply("", s.Project, "1 created")
		s.DB.Exec("SELECT pg_create_logical_replication_slot('baseline', 'pgoutput')")
		s.DB.Exec(fmt.Sprintf(`DO $$ BEGIN FOR low IN 1..%d BY 100 LOOP
			INSERT INTO t SELECT n, md5(n::text), n / 100.0, now() FROM generate_series(low, low + 99) n;
			COMMIT; END LOOP; END $$`, rows))
		end := s.DB.Exec("SELECT pg_current_wal_lsn()")[0]
		s.DB.AsSuperuser("VACUUM ANALYZE t", "CHECKPOINT")
		recvlogical := s.DB.Command("pg_recvlogical",
			"--dbname",
			s.DB.URL(),
			"--slot=baseline",
			"--start",
			"--no-loop",
			"--endpos",
			end,
			"--file",
			os.DevNull,
			"--fsync-interval=0",
			"--option=proto_version=1",
			"--option=publication_names=chronoform_shop")
		m.run("recvlogical", os.TempDir(), recvlogical)
		m.apply("stream", s.Project, "1,000,000 rows logged")

		other := &harness.PostgresSource{Project: harness.NewEmptyProject(b, harness.DuckDB), DB: s.DB}
		other.Connect(s.DB.URL())
		other.Define(harness.Staged("t"))
		psql := s.DB.Command("psql", "--no-psqlrc", "--output", os.DevNull, "--command", "COPY t TO STDOUT", s.DB.URL())
		m.run("copy", os.TempDir(), psql)
		m.apply("load", other.Project, "(1,000,000 versions)")
		for _, p := range []*harness.Project{s.Project, other.Project} {
			m.chronoform("", p, "1000000,5000005000.00",
				"query",
				"-format",
				"csv",
				"SELECT count(*), sum(amount) FROM t")
		}
		s.DB.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	}
	m.report("recvlogical-s", "stream-s", "stream/recvlogical", "stream-MB", "copy-s", "load-s", "load/copy", "load-MB")
}

// BenchmarkPostgresTransaction shows that one transaction may be much larger than the memory of the apply.
func BenchmarkPostgresTransaction(b *testing.B) {
	m := newBench(b)
	cluster := pgtest.Start(b, "max_wal_size=4GB")
	for b.Loop() {
		s := harness.NewPostgresSourceOn(b, harness.DuckDB, cluster, "CREATE TABLE t (id int PRIMARY KEY, note text)",
			harness.Staged("t"))
		s.Write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "1GB" }`)
		m.apply("", s.Project, "1 created")
		s.DB.Exec("INSERT INTO t SELECT n, rpad(md5(n::text), 1000) FROM generate_series(1, 2000000) n")
		m.apply("transaction", s.Project, "2,000,000 rows logged")
		m.chronoform("", s.Project, "2000000,2000000000",
			"query",
			"-format",
			"csv",
			"SELECT count(*), sum(length(note)) FROM t")
		s.DB.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots; DROP TABLE t")
	}
	m.report("transaction-s", "transaction-MB")
}

// BenchmarkPostgresWarehouse shows that an increment of 1,000 changes does not grow with the history.
func BenchmarkPostgresWarehouse(b *testing.B) {
	m := newBench(b)
	projects := map[string]*harness.Project{}
	for name, history := range map[string]int{"small": 100_000, "large": 1_000_000} {
		p := harness.NewProject(b, harness.Postgres, harness.Orders...)
		p.WriteOrders(0, history, history/4)
		m.apply("build_"+name, p, "created")
		projects[name] = p
	}
	for round := 0; b.Loop(); round++ {
		for name, p := range projects {
			p.WriteOrders(1_000_000+500*round, 500, 25_000)
			m.apply(name, p, "refreshed")
		}
	}
	m.report("build_small-s", "build_large-s", "small-s", "large-s", "large/small")
}

// BenchmarkPostgresLargeValue counts up 1,500 times in a row that has 1 MB of text, which no update sends again.
func BenchmarkPostgresLargeValue(b *testing.B) {
	m := newBench(b)
	cluster := pgtest.Start(b)
	for b.Loop() {
		s := harness.NewPostgresSourceOn(b, harness.DuckDB, cluster,
			`CREATE TABLE t (id int PRIMARY KEY, n int, big text);
INSERT INTO t SELECT 1, 0, string_agg(md5(n::text), '') FROM generate_series(1, 32768) n`, harness.Staged("t"))
		s.Write("source.hcl", fmt.Sprintf(`source "postgres" "shop" { url = %q }`, s.DB.URL())) // A tick is a second.
		s.Write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "1GB" }`)
		m.apply("", s.Project, "1 created")
		s.DB.Exec(
			"DO $$ BEGIN FOR i IN 1..1500 LOOP UPDATE t SET n = i; COMMIT; PERFORM pg_sleep(0.01); END LOOP; END $$")
		m.apply("updates", s.Project, "1,500 rows logged")
		m.apply("rebuild", s.Project, "1 rebuilt", "-rebuild", "staging.t")
		m.chronoform("", s.Project, "1500,1048576", "query", "-format", "csv", "SELECT n, length(big) FROM t")
		s.DB.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	}
	m.report("updates-s", "updates-MB", "rebuild-s", "rebuild-MB")
}
