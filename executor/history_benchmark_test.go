package executor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/internal/harness"
)

// limitedLedger is the ledger within a memory limit.
func (m *bench) limitedLedger() *harness.Project {
	p := m.ledger(1_000_000)
	p.Write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "2GB" }`)
	return p
}

func removeWarehouse(p *harness.Project) { p.Must(os.Remove(filepath.Join(p.Dir, "warehouse.duckdb"))) }

// BenchmarkBackup sets a backup and a restore of the ledger against its full build.
func BenchmarkBackup(b *testing.B) {
	m := newBench(b)
	p := m.limitedLedger()
	for b.Loop() {
		m.apply("full", p, "serving.fct_invoice: created")
		m.chronoform("backup", p, "Backed up", "backup", "kept")
		removeWarehouse(p)
		m.chronoform("restore", p, "Restored", "restore", "kept")
		p.Must(os.RemoveAll(filepath.Join(p.Dir, "kept")))
		removeWarehouse(p)
	}
	m.report("full-s", "backup/full", "restore/full", "backup-MB", "restore-MB")
}

// asSnapshots writes the ledger's changes as two dbt snapshots.
const asSnapshots = `COPY (SELECT invoice_id, customer_id, net, status, _time AS dbt_valid_from,
    lead(_time) OVER (PARTITION BY invoice_id ORDER BY _seq) AS dbt_valid_to
  FROM 'data/invoices-0.parquet' ORDER BY _seq) TO 'old/invoices.parquet';
COPY (SELECT payment_id, invoice_id, amount, _op = 'D' AS dbt_is_deleted, _time AS dbt_valid_from,
    lead(_time) OVER (PARTITION BY payment_id ORDER BY _seq) AS dbt_valid_to
  FROM 'data/payments-0.parquet' ORDER BY _seq) TO 'old/payments.parquet'`

// BenchmarkImport builds the ledger from its change files, and from an import of all but their increment. Both must
// give the baseline's rows.
func BenchmarkImport(b *testing.B) {
	m := newBench(b)
	p := m.limitedLedger()
	p.Write("old/snapshots.sql", asSnapshots)
	m.script("", p, "old/snapshots.sql", "")
	p.Must(os.CopyFS(filepath.Join(p.Dir, "data"), os.DirFS(filepath.Join(p.Dir, "increment"))))
	m.script("", p, "baseline.sql", "baseline.duckdb")

	plain := string(p.ReadFile(p.Dir, "main.hcl"))
	importing := func(from, pattern string) string {
		text := plain + fmt.Sprintf(`source "files" "old" { path = %q }`, from)
		for _, table := range []string{"invoices", "payments"} {
			block := fmt.Sprintf("\nimport {\nsource = source.old\nfiles = %q\n}", table+pattern)
			text = strings.Replace(text, table+`-*.parquet"`, table+`-1.parquet"`+block, 1)
		}
		return text
	}
	projects := map[string]string{
		"files":    plain,
		"snapshot": importing("old", ".parquet"),
		"changes":  importing("data", "-0.parquet"),
	}
	for b.Loop() {
		for name, text := range projects {
			p.Write("main.hcl", text)
			m.apply(name, p, "4 created")
			m.script("", p, "compare.sql", "")
			removeWarehouse(p)
		}
	}
	m.report("files-s", "snapshot/files", "changes/files", "files-MB", "snapshot-MB", "changes-MB")
}

// BenchmarkErase erases one invoice of the ledger. The figure "tables" leaves out the rewriting of the file: it lasts
// from the start of the process to the recorded end of its last run.
func BenchmarkErase(b *testing.B) {
	m := newBench(b)
	p := m.limitedLedger()
	for b.Loop() {
		m.apply("full", p, "4 created")
		started := time.Now()
		m.chronoform("erase", p, "Erased 1 key", "erase", "invoices", "invoice_id=500007", "-auto-approve")
		lastRunEnded, err := datatype.ParseTime(p.Rows("SELECT max(finished_at) FROM _chronoform.runs")[0])
		p.Must(err)
		m.samples["tables-s"] = append(m.samples["tables-s"], lastRunEnded.Sub(started).Seconds())
		p.Expect("FROM serving.fct_invoice WHERE invoice_id = 500007")
		removeWarehouse(p)
	}
	m.report("full-s", "erase-s", "tables-s", "tables/full", "erase-MB")
}
