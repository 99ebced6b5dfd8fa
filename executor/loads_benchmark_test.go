package executor_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner/dialect"
)

const (
	// releaseVariable names the binary of the release. Without it, that is built from releaseCommit.
	releaseVariable = "CHRONOFORM_BENCH_RELEASE"
	releaseCommit   = "2010143"
)

// withRelease returns a bench that runs the release, and adds to the same samples.
func (m *bench) withRelease() *bench {
	release := &bench{B: m.B, binary: os.Getenv(releaseVariable), samples: m.samples}
	if release.binary != "" {
		return release
	}
	dir := m.TempDir()
	release.binary = filepath.Join(dir, "release")
	archive := filepath.Join(dir, "release.tar")
	m.run("", "..", exec.CommandContext(m.Context(), "git", "archive", "--output", archive, releaseCommit))
	m.run("", dir, exec.CommandContext(m.Context(), "tar", "-xf", archive))
	build := []string{"build", "-tags", "minicore_disabled", "-o", release.binary, "./cmd/chronoform"}
	m.run("", dir, exec.CommandContext(m.Context(), "go", build...))
	return release
}

// sameRows fails unless a query gives the same rows in both projects.
func (m *bench) sameRows(a, b *harness.Project, query string) {
	m.Helper()
	rows := func(p *harness.Project) string {
		return m.run("", p.Dir, exec.CommandContext(m.Context(), m.binary, "query", "-format", "csv", query))
	}
	if rows(a) != rows(b) {
		m.Fatalf("the rows differ: %s", query)
	}
}

// writeChanges writes the changes with so many numbers from the first one on, in equal parts to some files.
func writeChanges(p *harness.Project, format string, first, changes, files int) {
	const copyPart = `COPY (SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_minutes(n) AS _time, n AS _seq,
  n %% 1000 AS id, 'customer ' || n %% 77 AS name, (n %% 9000 / 100)::DECIMAL(12, 2) AS amount,
  DATE '2024-01-01' + (n %% 365)::INTEGER AS due
FROM range(%d, %d) r(n)) TO %s;`
	var script strings.Builder
	size := changes / files
	for from := first; from < first+changes; from += size {
		path := filepath.Join(p.Dir, "data", fmt.Sprintf("t-%07d.%s", from, format))
		fmt.Fprintf(&script, copyPart, from, from+size, dialect.DuckDB{}.Text(path))
	}
	p.Must(harness.ExecDuckDB("", script.String()))
}

// awaitStamps lets new files become old enough for an apply to remember their stamps, as files in daily use are.
func awaitStamps() { time.Sleep(2100 * time.Millisecond) }

// BenchmarkManyFiles sets 200 changes in 200 new files against the same in one file.
func BenchmarkManyFiles(b *testing.B) {
	const changes = 200
	binary := newBench(b).binary
	for _, format := range []string{"csv", "parquet", "jsonl"} {
		b.Run(format, func(b *testing.B) {
			m := &bench{B: b, binary: binary, samples: map[string][]float64{}}
			for b.Loop() {
				one := harness.NewProject(b, harness.DuckDB, harness.Staging("t", `"id"`))
				many := harness.NewProject(b, harness.DuckDB, harness.Staging("t", `"id"`))
				for i, work := range []string{"build", "increment"} {
					writeChanges(one, format, i*changes, changes, 1)
					writeChanges(many, format, i*changes, changes, changes)
					awaitStamps()
					m.apply(work+"_one", one, "Apply complete")
					m.apply(work+"_many", many, "Apply complete")
					m.sameRows(one, many, "SELECT * FROM staging.t ORDER BY id, active_from")
				}
			}
			m.report("build_one-s", "build_many/build_one", "build_many/build_one-cpu",
				"increment_one-s", "increment_many/increment_one", "increment_many/increment_one-cpu")
		})
	}
}

// BenchmarkCapturedFiles sets one new file after 10,000 captured ones against the same after one that had as many
// changes. The captured files are first kept in the directory, and then archived.
func BenchmarkCapturedFiles(b *testing.B) {
	const captured = 10_000
	m := newBench(b)
	projects := map[string]*harness.Project{}
	for name, files := range map[string]int{"one": 1, "kept": captured, "archived": captured} {
		p := harness.NewProject(b, harness.DuckDB, harness.Staging("t", `"id"`))
		writeChanges(p, "csv", 0, captured, files)
		awaitStamps()
		m.apply("build_"+name, p, "1 created")
		projects[name] = p
	}
	data := filepath.Join(projects["archived"].Dir, "data")
	projects["archived"].Must(os.Rename(data, data+".old"))
	projects["archived"].Must(os.Mkdir(data, 0o750))
	m.apply("", projects["archived"], "nothing changed")
	for first := captured; b.Loop(); first += 200 {
		for _, p := range projects {
			writeChanges(p, "csv", first, 200, 1)
		}
		awaitStamps()
		for name, p := range projects {
			m.apply(name, p, "1 refreshed")
		}
	}
	m.report("build_kept-s", "one-s", "kept/one", "kept/one-cpu", "archived/one", "archived/one-cpu")
}

const invoicesAndPayments = `
CREATE TABLE invoices (
  invoice_id bigint PRIMARY KEY, customer_id int NOT NULL, net numeric(12,2), status text, issued date);
CREATE TABLE payments (
  payment_id bigint PRIMARY KEY, invoice_id bigint NOT NULL, amount numeric(12,2), paid_at timestamptz);
INSERT INTO invoices
SELECT n, n % 5000, n % 90000 / 100.0, (ARRAY['OPEN', 'PAID', 'VOID'])[n % 3 + 1], DATE '2024-01-01' + n % 365
FROM generate_series(1, 300000) n;
INSERT INTO payments
SELECT n, abs(hashint4(n) % 300000) + 1, n % 40000 / 100.0, TIMESTAMPTZ '2024-01-01Z' + n * INTERVAL '1 minute'
FROM generate_series(1, 600000) n`

// BenchmarkPostgresFirstLoad sets the first apply from PostgreSQL into a PostgreSQL warehouse against the release's.
func BenchmarkPostgresFirstLoad(b *testing.B) {
	m := newBench(b)
	release := m.withRelease()
	cluster := pgtest.Start(b, "max_wal_size=4GB")
	shop := cluster.NewDatabase(b)
	shop.Exec(invoicesAndPayments)
	shop.AsSuperuser("VACUUM ANALYZE")
	load := func(name string, with *bench) *harness.Project {
		s := &harness.PostgresSource{Project: harness.NewEmptyProject(b, harness.DuckDB), DB: shop}
		s.UsePostgresAt(cluster.NewDatabase(b).URL())
		s.Connect(shop.URL())
		s.Define(harness.Staged("invoices"), harness.Staged("payments"),
			harness.Serving("aggregate", "paid", "from = staging.payments", "group_by = [invoice_id]",
				"columns = { total = sum(amount), payments = count() }"),
			harness.Serving("join", "fct_invoice", "from = staging.invoices",
				harness.Join("left", "serving.paid", "invoices.invoice_id == paid.invoice_id"),
				"columns = { customer_id = invoices.customer_id, net = invoices.net, status = invoices.status,",
				"total = paid.total, payments = paid.payments }"))
		shop.AsSuperuser("CHECKPOINT")
		with.apply(name, s.Project, "4 created")
		shop.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
		return s.Project
	}
	for b.Loop() {
		released, current := load("release", release), load("load", m)
		for _, table := range []string{"invoices", "payments", "paid", "fct_invoice"} {
			m.sameRows(released, current, "SELECT * FROM "+table+" ORDER BY 1")
		}
	}
	m.report("release-s", "load-s", "load/release")
}
