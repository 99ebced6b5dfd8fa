package backup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

var (
	logsOnly = planner.Request{LogsOnly: true}
	blocks   = []string{
		harness.Staging("t", `"id"`),
		harness.Serving("sql", "x", `query = "select id, (select sum(d) from t o where o.b = t.b) as total, `+
			`day < current_date as past from t"`),
	}
)

// everyType has the awkward values of each type that all warehouses can hold.
const everyType = `SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_days(%d + id) AS _time, id::BIGINT AS id,
  b::BOOLEAN AS b, d::DECIMAL(38,10) AS d, f::DOUBLE AS f, s AS "Odd ""name""", bytes::BLOB AS bytes, day::DATE AS day,
  clock::TIME AS clock, (day || ' ' || clock)::TIMESTAMP AS ts, (day || ' ' || clock || '+00')::TIMESTAMPTZ AS tz,
  doc::JSON AS doc, u::UUID AS u, NULL AS nothing
FROM (VALUES
  (0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (1, 'true', '-0.0000000001', '0.30000000000000004', '', '', '0001-01-01', '00:00:00', 'null',
    '00000000-0000-0000-0000-000000000000'),
  (2, 'false', '1234567890123456789012345678.0123456789', '1e-300', E'a "b",\n\\N é😀', '\x00\xFF', '9999-12-30',
    '23:59:59.999999', '{"a": [1, "b"]}', 'ffffffff-ffff-ffff-ffff-fffffffffffe'),
  (3, 'true', '7', '-1.7976931348623157e308', 'NULL', 'NULL', '2024-01-12', '01:02:03.5', '"text"', NULL)
) v (id, b, d, f, s, bytes, day, clock, doc, u)`

func newOriginal(t *testing.T, w harness.Warehouse) *harness.Project {
	p := harness.NewProject(t, w, blocks...)
	p.Options.Today = time.Date(2024, 1, 10, 0, 0, 0, 0, time.UTC)
	p.Parquet("t-1.parquet", fmt.Sprintf(everyType, 0))
	p.Apply()
	return p
}

func backUp(p *harness.Project, dir string) (err error) {
	p.Open(warehouse.Write, func(opened *executor.Project) { _, err = opened.Backup(p.T.Context(), dir) })
	return err
}

func restore(p *harness.Project, dir string) (err error) {
	p.Open(warehouse.Write, func(opened *executor.Project) {
		_, err = opened.Restore(p.T.Context(), dir, executor.RestoreOptions{})
	})
	return err
}

// contents returns all rows that a restore must bring back.
func contents(p *harness.Project) (rows [][]string) {
	const loggedAlike = "SELECT * EXCLUDE (_run) FROM changes.t" // A restore takes a run's number.
	for _, table := range p.Query(loggedAlike, "FROM staging.t", "FROM serving.x", "FROM _chronoform.dates") {
		rows = append(rows, table.Rows)
	}
	return rows
}

func expectContents(p *harness.Project, want [][]string) {
	p.T.Helper()
	if diff := cmp.Diff(want, contents(p)); diff != "" {
		p.T.Errorf("on %s (-want +got):\n%s", p.Warehouse, diff)
	}
}

func TestRestoreIntoEachWarehouse(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, from harness.Warehouse) {
		original, dir := newOriginal(t, from), filepath.Join(t.TempDir(), "day=[1]*")
		original.Must(backUp(original, dir))
		before := contents(original)
		arrive := func(p *harness.Project) {
			p.Options.Today = time.Date(2024, 1, 20, 0, 0, 0, 0, time.UTC)
			p.Parquet("t-1.parquet", fmt.Sprintf(everyType, 0))
			p.Parquet("t-2.parquet", "SELECT * REPLACE (d + 1 AS d) FROM ("+fmt.Sprintf(everyType, 10)+")")
			p.Apply()
		}
		arrive(original)
		after := contents(original)

		for _, to := range []harness.Warehouse{harness.DuckDB, harness.Postgres, harness.Snowflake} {
			p := harness.NewProject(t, to, blocks...)
			p.Must(restore(p, dir))
			p.ApplyWith(logsOnly)
			expectContents(p, before)
			arrive(p)
			expectContents(p, after)
			if to == from {
				own := t.TempDir()
				p.Must(os.CopyFS(own, os.DirFS(dir)))
				p.Must(backUp(p, own))
			}
			p.Expect("SELECT command FROM _chronoform.runs", "apply", "apply", "apply -refresh=false", "restore")
		}
	})
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	harness.Contains(t, fmt.Sprint(err), want)
}

func TestBadBackupIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	good := t.TempDir()
	original := newOriginal(t, harness.DuckDB)
	original.Must(backUp(original, good))
	editManifest := func(old, edited string) func(dir, _ string) error {
		return func(dir, _ string) error {
			text := strings.Replace(string(original.ReadFile(dir, "manifest.json")), old, edited, 1)
			return os.WriteFile(filepath.Join(dir, "manifest.json"), []byte(text), 0o600)
		}
	}
	for want, damage := range map[string]func(dir, log string) error{
		"is missing":                 func(_, log string) error { return os.Remove(log) },
		"does not have its checksum": func(_, log string) error { return os.Truncate(log, 100) },
		"no finished backup":         func(dir, _ string) error { return os.Remove(dir + "/manifest.json") },
		"not the manifest":           editManifest("{", ""),
		"made by a newer":            editManifest(`"chronoform_backup": 1`, `"chronoform_backup": 2`),
		"lacks entries of changes.t": editManifest(`"name": "changes.t"`, `"name": "changes.u"`),
		"does not know":              editManifest(`"name": "_chronoform.repeats"`, `"name": "_chronoform.later"`),
		"outside of it":              editManifest(`"file": "`, `"file": "../`),
	} {
		dir, p := t.TempDir(), harness.NewProject(t, harness.DuckDB)
		p.Must(os.CopyFS(dir, os.DirFS(good)))
		logs, _ := filepath.Glob(filepath.Join(dir, "*", "changes.t.parquet"))
		p.Must(damage(dir, logs[0]))
		expectError(t, restore(p, dir), want)
		if _, err := os.Stat(filepath.Join(p.Dir, "warehouse.duckdb")); err == nil {
			t.Errorf("%s: the warehouse was created", want)
		}
	}

	expectError(t, restore(original, good), "it has been applied to")
	other := harness.NewProject(t, harness.DuckDB)
	other.ByHand("CREATE SCHEMA changes; CREATE TABLE changes.t AS SELECT 1 AS mine")
	expectError(t, restore(other, good), "it has changes.t")
}

func TestBackupReplacesOnlyABackup(t *testing.T) {
	t.Parallel()
	p, dir := newOriginal(t, harness.DuckDB), t.TempDir()
	expectError(t, backUp(p, p.Dir), "no part of a backup")
	expectError(t, backUp(harness.NewProject(t, harness.DuckDB), dir), "nothing to back up")

	p.Must(backUp(p, dir))
	p.Must(backUp(p, dir))
	if entries, _ := os.ReadDir(dir); len(entries) != 3 {
		t.Errorf("the directory has %v, want a lock, a manifest and one folder", entries)
	}

	t.Log("Another warehouse's backup stays, and so does one that is being written.")
	expectError(t, backUp(newOriginal(t, harness.DuckDB), dir), "not in this warehouse's history")
	busy := flock.New(filepath.Join(dir, ".lock"))
	p.Must(busy.Lock())
	expectError(t, backUp(p, dir), "another backup is being written")
	p.Must(busy.Unlock())

	t.Log("A log that has lost entries does not replace the backup that still has them.")
	p.ByHand("DELETE FROM changes.t WHERE id = 1")
	expectError(t, backUp(p, dir), "has 3 rows, but 4 were captured")
	restored := harness.NewProject(t, harness.DuckDB, blocks...)
	p.Must(restore(restored, dir))
	restored.Expect("SELECT count(*) FROM changes.t", "4")

	t.Log("A restored warehouse goes on with the backups of its original.")
	p.Must(backUp(restored, dir))
}

func TestTableThatWasLetGoOfIsBuiltFromItsRestoredLog(t *testing.T) {
	t.Parallel()
	original, dir := newOriginal(t, harness.DuckDB), t.TempDir()
	original.Define("removed {\n from = staging.t\n destroy = false\n}")
	original.Apply()
	original.Must(backUp(original, dir))

	p := harness.NewProject(t, harness.DuckDB, blocks[0])
	_, diags := p.TryPlan(logsOnly)
	harness.Contains(t, harness.Messages(diags), "Restore a backup first")
	p.Must(restore(p, dir))
	p.ApplyWith(logsOnly)
	harness.ExpectRows(t, p.Rows("FROM staging.t"), original.Rows("FROM staging.t")...)
}

// dieAfter returns the error of work that can send only so many statements.
func dieAfter(p *harness.Project, statements int, work func(*executor.Project) error) (err error) {
	p.Crash(statements, func(opened *executor.Project, begin func()) {
		begin()
		err = work(opened)
	})
	return err
}

func TestCrashOfABackupOrARestore(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		original, dir := newOriginal(t, harness.DuckDB), t.TempDir()
		original.Must(backUp(original, dir))
		for _, statements := range []int{0, 5, 12} {
			expectError(t, dieAfter(original, statements, func(opened *executor.Project) error {
				_, err := opened.Backup(t.Context(), dir)
				return err
			}), "gone")
		}
		t.Log("A kill would also leave its folder, which no manifest names.")
		original.Must(os.Mkdir(filepath.Join(dir, "tables-"+strings.Repeat("A", 26)), 0o700))

		p := harness.NewProject(t, w, blocks...)
		statements, stride := harness.Sample(5)
		for ; ; statements += stride {
			err := dieAfter(p, statements, func(opened *executor.Project) error {
				_, err := opened.Restore(t.Context(), dir, executor.RestoreOptions{})
				return err
			})
			if err == nil || strings.Contains(err.Error(), "it has been applied to") { // It died after its commit.
				break
			}
			if !strings.Contains(err.Error(), "gone") {
				t.Fatal(err)
			}
		}
		p.ApplyWith(logsOnly)
		expectContents(p, contents(original))
		original.Must(backUp(original, dir))
	})
}

func TestOnlyAnAdoptingCopyTakesTheSlot(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')"
	s, dir := harness.NewPostgresSource(t, harness.DuckDB, table, harness.Staged("t")), t.TempDir()
	s.Apply()
	s.Must(backUp(s.Project, dir))
	s.DB.Exec("UPDATE t SET v = 'b'", "UPDATE t SET v = 'c'")
	slots := s.Slots("slot_name, confirmed_flush_lsn")
	replace := func(options executor.RestoreOptions) {
		s.Must(os.Remove(filepath.Join(s.Dir, "warehouse.duckdb")))
		s.Open(warehouse.Write, func(opened *executor.Project) {
			_, err := opened.Restore(t.Context(), dir, options)
			s.Must(err)
		})
	}

	t.Log("Even at the original's own path, a copy leaves the slot alone.")
	replace(executor.RestoreOptions{})
	s.ApplyWith(logsOnly)
	s.Expect("FROM t", "1,a")
	s.Refused("Slot belongs to another warehouse")
	s.ApplyWith(planner.Request{Destroy: true})
	harness.ExpectRows(t, s.Slots("slot_name, confirmed_flush_lsn"), slots...)

	replace(executor.RestoreOptions{Adopt: true})
	s.ApplyWith(logsOnly)
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-2", "1,b,2-3", "1,c,3-")
	s.ExpectBlind()
	s.Expect("SELECT address FROM _chronoform.sources WHERE record LIKE '%adopted_at%'")

	t.Log("The slot has moved on since the backup.")
	replace(executor.RestoreOptions{Adopt: true})
	s.Refused("Changes may be missing", "-resync")
}

func TestApplyWithoutRefreshLeavesTheLogsAlone(t *testing.T) {
	t.Parallel()
	p := newOriginal(t, harness.DuckDB)
	p.Parquet("t-2.parquet", fmt.Sprintf(everyType, 10))
	p.Options.Today = time.Time{}
	p.Define(blocks[0], blocks[1], harness.Serving("select", "y", "from = staging.t", "columns = [b]"))
	harness.ExpectActions(t, p.ApplyWith(logsOnly).Plan, "create y")
	p.Expect("SELECT count(*) FROM changes.t", "4")

	p.Define(harness.Staging("t", `"id"`, `exclude_columns = ["f"]`))
	_, diags := p.TryPlan(logsOnly)
	harness.Contains(t, harness.Messages(diags), "Edit needs its source")
}
