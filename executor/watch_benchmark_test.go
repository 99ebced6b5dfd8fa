package executor_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

func (m *bench) connect(p *harness.Project, url string) *pgx.Conn {
	conn, err := pgx.Connect(m.Context(), url)
	p.Must(err)
	return conn
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

// BenchmarkWatchLatency times commits from PostgreSQL to a serving table on another PostgreSQL server, for a minute of
// pgbench at 300 transactions a second. Ten times a second it counts up an account in a branch of its own, and it sees
// when the sum of that branch follows.
func BenchmarkWatchLatency(b *testing.B) {
	const commits = 600
	m := newBench(b)
	s := newBank(b, harness.Postgres, asInProduction...)
	s.DB.Exec("INSERT INTO pgbench_accounts VALUES (0, 0, 0, '')")
	m.apply("", s.Project, "6 created")
	watch := startWatch(s.Project, m.binary, "-interval", "100ms")
	defer watch.stop()
	defer startPgbench(s, 300)()
	source, warehouse := m.connect(s.Project, s.DB.URL()), m.connect(s.Project, s.Postgres.URL())
	var committed []time.Time
	for b.Loop() {
		first, started := len(committed), time.Now()
		changes, runs := watch.metric("chronoform_changes_total"), watch.runs()
		var latencies []float64
		for ; len(latencies) < commits; time.Sleep(10 * time.Millisecond) {
			sent := len(committed) - first
			if sent < commits && time.Since(started) > time.Duration(sent)*100*time.Millisecond {
				_, err := source.Exec(b.Context(), "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = 0")
				s.Must(err)
				committed = append(committed, time.Now())
			}
			var arrived int
			const query = "SELECT total::int FROM serving.accounts_current WHERE bid = 0"
			s.Must(warehouse.QueryRow(b.Context(), query).Scan(&arrived))
			for _, at := range committed[first+len(latencies) : arrived] {
				latencies = append(latencies, time.Since(at).Seconds())
			}
			if time.Since(started) > 10*time.Minute {
				b.Fatalf("it has fallen behind:\n%s", watch.output())
			}
		}
		seconds := time.Since(started).Seconds()
		for name, value := range map[string]float64{
			"median-s":  quantile(latencies, 0.5),
			"p90-s":     quantile(latencies, 0.9),
			"round-s":   seconds / (watch.runs() - runs),
			"changes-s": (watch.metric("chronoform_changes_total") - changes) / seconds,
		} {
			m.samples[name] = append(m.samples[name], value)
		}
	}
	if watch.metric("chronoform_failures_total") > 0 {
		b.Fatalf("it has failed:\n%s", watch.output())
	}
	m.report("median-s", "p90-s", "round-s", "changes-s")
}

// ownMegabytes returns the resident memory that no file backs, which only Linux tells. The rest is the program's code,
// which the kernel drops and reads again as it likes.
func (w *watchProcess) ownMegabytes() float64 {
	status := w.ReadFile("/proc", fmt.Sprint(w.cmd.Process.Pid), "status")
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kilobytes float64
	_, err := fmt.Sscan(rest, &kilobytes)
	w.Must(err)
	return kilobytes * 1024 / 1e6
}

// BenchmarkWatchMemory compares the resident memory of a watch after 1,000 rounds and after 10,000, each of which has
// changes to apply. Each figure is the median over the 100 rounds before.
func BenchmarkWatchMemory(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("It reads /proc.")
	}
	const change = "UPDATE t SET n = n + 1 WHERE id = (SELECT ceil(random() * 1000))"
	binary := newBench(b).binary
	for _, w := range []harness.Warehouse{harness.Postgres, harness.DuckDB} {
		b.Run(string(w), func(b *testing.B) {
			m := &bench{B: b, binary: binary, samples: map[string][]float64{}}
			s := newServedSource(b, w, []string{"autovacuum=on"}, `CREATE TABLE t (id int PRIMARY KEY, g int, n int);
INSERT INTO t SELECT id, id % 100, 0 FROM generate_series(1, 1000) id`)
			s.Define(harness.Staged("t"),
				harness.Serving("aggregate", "s", "from = staging.t", "group_by = [g]", "columns = { n = sum(n) }"))
			m.apply("", s.Project, "2 created")
			source := m.connect(s.Project, s.DB.URL())
			for b.Loop() {
				watch := startWatch(s.Project, binary, "-interval", "1ms", "-keep-runs", "1000")
				residentAfter := func(rounds float64) float64 {
					var megabytes []float64
					for done := 0.0; done < rounds; done = watch.runs() {
						for range 10 {
							_, err := source.Exec(b.Context(), change)
							s.Must(err)
							time.Sleep(20 * time.Millisecond)
						}
						if done >= rounds-100 {
							megabytes = append(megabytes, watch.ownMegabytes())
						}
					}
					return quantile(megabytes, 0.5)
				}
				early, late := residentAfter(1_000), residentAfter(10_000)
				watch.stop()
				m.samples["early-MB"] = append(m.samples["early-MB"], early)
				m.samples["late-MB"] = append(m.samples["late-MB"], late)
				m.samples["growth"] = append(m.samples["growth"], late/early)
			}
			m.report("early-MB", "late-MB", "growth")
		})
	}
}

// BenchmarkIdleTables applies changes in 3 tables of a PostgreSQL source that has 20 staged tables, and of one with
// 200.
func BenchmarkIdleTables(b *testing.B) {
	binary := newBench(b).binary
	for _, w := range []harness.Warehouse{harness.DuckDB, harness.Postgres} {
		b.Run(string(w), func(b *testing.B) {
			m := &bench{B: b, binary: binary, samples: map[string][]float64{}}
			projects := map[string]*harness.PostgresSource{"few": m.manyTables(w, 20), "many": m.manyTables(w, 200)}
			for b.Loop() {
				for name, s := range projects {
					for i := range 3 {
						s.DB.Exec(fmt.Sprintf("UPDATE t%d SET amount = amount + 1 WHERE id <= 100", i))
					}
					m.apply(name, s.Project, "3 refreshed", "-data-only")
				}
			}
			m.report("few-s", "many-s", "many/few", "many/few-cpu")
		})
	}
}

// manyTables returns an applied project with so many staged tables of 1,000 rows.
func (m *bench) manyTables(w harness.Warehouse, tables int) *harness.PostgresSource {
	const table = `CREATE TABLE t# (id int PRIMARY KEY, name text, amount numeric(12,2), at timestamptz);
INSERT INTO t# SELECT n, md5(n::text), n / 100.0, now() FROM generate_series(1, 1000) n;`
	var script strings.Builder
	var blocks []string
	for i := range tables {
		script.WriteString(strings.ReplaceAll(table, "#", fmt.Sprint(i)))
		blocks = append(blocks, harness.Staged(fmt.Sprint("t", i)))
	}
	s := newServedSource(m, w, asInProduction, script.String())
	s.Define(blocks...)
	m.apply("", s.Project, fmt.Sprint(tables, " created"))
	for _, db := range []*pgtest.Database{s.DB, s.Postgres} {
		if db != nil { // A slot is decoded from its last restart point, which a checkpoint moves past the set-up.
			db.AsSuperuser("VACUUM ANALYZE", "CHECKPOINT")
		}
	}
	m.apply("", s.Project, "nothing changed")
	return s
}
