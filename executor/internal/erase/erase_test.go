package erase_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

const (
	// secret is random, since DuckDB compresses what repeats, and the bytes would then not show it.
	secret = "q7Zx9Kw2Vb4"
	header = "_op,_time,id,email,amount"
)

var (
	people = harness.Staging("t", `"id"`)
	// totals has a hidden stage, and both hold the email.
	totals = harness.Serving("sql", "x", `query = "select id, email, `+
		`(select sum(amount) from t o where o.email = t.email) as total from t"`)
	changes = []string{
		header,
		"I,2024-01-01,1," + secret + ",10",
		"I,2024-01-01,2,bob,20",
		"U,2024-01-02,1,ada,10",
		"U,2024-01-04,1,ada,15",
	}
)

func newPeople(t *testing.T, w harness.Warehouse, blocks ...string) *harness.Project {
	p := harness.NewProject(t, w, append(blocks, people, totals)...)
	p.File("t-1.csv", changes...)
	p.Apply()
	return p
}

func bySecret(columns ...string) executor.EraseOptions {
	return executor.EraseOptions{Table: "staging.t", Pairs: []string{"email=" + secret}, Columns: columns}
}

func erase(p *harness.Project, options executor.EraseOptions) executor.Erasure {
	p.T.Helper()
	erasure, err := p.TryErase(options)
	p.Must(err)
	return erasure
}

// soon is a commit time after any erasure so far.
func soon(hours int) string {
	return time.Now().UTC().Add(time.Duration(hours) * time.Hour).Format(time.DateTime)
}

// holders lists the tables of the warehouse that have the secret, and the files beside DuckDB's that have its bytes.
func holders(p *harness.Project) (found []string) {
	p.T.Helper()
	const tables = "SELECT lower(table_schema || '.' || table_name) FROM information_schema.tables " +
		"WHERE lower(table_schema) IN ('changes', 'staging', 'serving', '_chronoform') AND table_type = 'BASE TABLE'"
	var queries []string
	for _, table := range p.Rows(tables) {
		queries = append(queries, "SELECT * FROM "+table)
	}
	for i, table := range p.Query(queries...) {
		if strings.Contains(strings.Join(table.Rows, "\n"), secret) {
			found = append(found, queries[i])
		}
	}
	if p.Postgres != nil {
		found = append(found, p.Postgres.Exec("SELECT tablename FROM pg_stats s WHERE s::text LIKE '%"+secret+"%'")...)
	}
	p.Must(filepath.WalkDir(p.Dir, func(path string, entry fs.DirEntry, err error) error {
		isOwn := err == nil && !entry.IsDir() && strings.Contains(path, "warehouse.duckdb")
		if isOwn && bytes.Contains(p.ReadFile(path), []byte(secret)) {
			found = append(found, path)
		}
		return err
	}))
	return found
}

func expectGone(p *harness.Project) {
	p.T.Helper()
	if found := holders(p); found != nil {
		p.T.Errorf("the value is still in %q", found)
	}
}

func TestErasedKeyIsGoneAndStaysGone(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := newPeople(t, w)
		t.Log("A journal has the value too, and so has the message of a failed run.")
		p.File("t-2.csv", header, "U,2024-01-05,1,"+secret+",15")
		p.Apply("staging.t")
		p.Define(harness.Staging("t", `"id"`, `types = { email = "bigint" }`), totals)
		p.Fails(secret)
		p.Define(people, totals)
		if w == harness.DuckDB {
			p.Write("warehouse.duckdb.spool/erp/left", secret)
			p.Write("warehouse.duckdb.tmp/left", secret)
		}
		harness.Contains(t, fmt.Sprint(holders(p)), "journal_staging_t", "_chronoform.run_steps", "changes.t")

		e := erase(p, bySecret())
		if got := fmt.Sprint(e.Keys, e.Entries, e.Versions, e.Open, e.FirstKeys); got != "1 4 4 1 [id=1]" {
			t.Errorf("the preview has %s", got)
		}
		expectGone(p)
		p.Expect("SELECT run, address, erased_keys, erased_entries, actor <> '', finished_at >= erased_at "+
			"FROM _chronoform.erasures", "4,staging.t,1,4,true,true")
		p.Expect("SELECT command FROM _chronoform.runs WHERE run = 4", "erase staging.t email=?")

		t.Log("No overlapping export, late file or import brings it back, though its key gets another type.")
		p.File("t-3.csv", append(slices.Clone(changes), "U,2024-01-03,1,"+secret+",1", "I,2024-01-06,2.5,cy,1")...)
		p.File("old.csv", "id,email,_eff_from,_eff_to", "1,"+secret+",2023-12-01,", "2,bob,2023-12-31,")
		p.Define(harness.Staging("t", `"id"`, "import {\nsource = source.erp\nfiles = \"old.csv\"\n}"), totals)
		harness.Contains(t, fmt.Sprint(p.Apply().Warnings), "left out 4 rows of erased keys")
		p.ExpectTimeline("staging.t", "2.0,bob,,2023-12-31,01-01", "2.0,bob,20,01-01,open", "2.5,cy,1,01-06,open")

		t.Log("A later delete brings no value, and a later insert is new data.")
		p.File("t-4.csv", header, "D,"+soon(1)+",1,"+secret+",15")
		harness.ExpectRows(t, p.Apply().Warnings)
		expectGone(p)
		p.File("t-5.csv", header, "I,"+soon(2)+",1,eve,1")
		harness.Contains(t, fmt.Sprint(p.Apply().Warnings), "An erased key is back in staging.t")
		p.File("t-6.csv", header, "U,"+soon(3)+",1,eve,2")
		harness.ExpectRows(t, p.Apply().Warnings)
		p.Expect("SELECT email, total FROM x WHERE id = 1", "eve,2")
	})
}

func TestErasedColumnsLeaveTheTotals(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		sums := harness.Serving("aggregate", "s", "from = staging.t", "columns = { total = sum(amount) }")
		renamed := harness.Staging("t", `"id"`, harness.BySnapshots, `rename = { mail = "email" }`)
		p := harness.NewProject(t, w, renamed, sums)
		dump := func(day, mail string) { p.File("t-"+day+".csv", "id,mail,amount", "1,"+mail+",10", "2,bob,20") }
		dump("2024-01-01", secret)
		dump("2024-01-03", "ada")
		p.Apply()
		e := erase(p, bySecret("email"))
		if step := (harness.Outcome{Result: e.Result}).Step("serving.s"); step.Inserted+step.Deleted > 0 {
			t.Errorf("the totals have changed: %+v", step)
		}
		dump("2024-01-02", secret)
		dump("2024-01-04", secret)
		p.Apply()
		p.ExpectTimeline("staging.t", "1,,10,01-01,open", "2,bob,20,01-01,open")
		p.Expect("FROM s", "30")
		expectGone(p)
		p.ExpectNoAlarm()

		dump(time.Now().UTC().Add(time.Hour).Format("2006-01-02T1504"), "eve")
		harness.Contains(t, fmt.Sprint(p.Apply().Warnings), "An erased key is back")
	})
}

func TestImportedFutureOfAnErasedKeyStaysOut(t *testing.T) {
	t.Parallel()
	p := newPeople(t, harness.DuckDB)
	erase(p, bySecret())
	erase(p, executor.EraseOptions{Table: "t", Pairs: []string{"id=2"}, Columns: []string{"email"}})
	p.File("old.csv", "id,email,_eff_from,_eff_to",
		"1,"+secret+",2999-01-01,", "2,"+secret+",2999-01-01,", "3,cy,2023-01-01,")
	p.Define(harness.Staging("t", `"id"`, "import {\nsource = source.erp\nfiles = \"old.csv\"\n}"), totals)
	p.Apply()
	p.Expect("SELECT id, email FROM changes.t WHERE _origin = 'import'", "2,", "3,cy")
	expectGone(p)
}

func TestBadRequestErasesNothing(t *testing.T) {
	t.Parallel()
	p := newPeople(t, harness.DuckDB)
	list := func(name, content string) string {
		p.Write(name, content)
		return filepath.Join(p.Dir, name)
	}
	for want, options := range map[string]executor.EraseOptions{
		"erase the rows there":  {Table: "x", Pairs: []string{"id=1"}},
		"either COL=VALUE":      {Table: "t"},
		`Did you mean "email"`:  {Table: "t", Pairs: []string{"emial=a"}},
		"email= has no value":   {Table: "t", Pairs: []string{"email="}},
		`"one" is not a bigint`: {Table: "t", Pairs: []string{"id=one"}},
		"has ever had":          {Table: "t", Pairs: []string{"id=2", "email=ada"}},
		"part of the key":       {Table: "t", Pairs: []string{"id=1"}, Columns: []string{"id"}},
		"must name the columns": {Table: "t", From: list("bare.csv", "ada\nbob\n")},
		"has an empty value":    {Table: "t", From: list("gap.csv", "id,email\n1,\n")},
		"no such file":          {Table: "t", From: "missing.csv"},
	} {
		_, err := p.TryErase(options)
		harness.Contains(t, fmt.Sprint(err), want)
	}
	p.Open(warehouse.Write, func(opened *executor.Project) {
		options := bySecret()
		options.Approve = func(executor.ErasurePreview) bool { return false }
		if _, err := opened.Erase(t.Context(), options); !errors.Is(err, executor.ErrDeclined) {
			t.Error(err)
		}
	})
	p.Expect("SELECT (SELECT count(*) FROM changes.t), count(*) FROM _chronoform.runs", "4,1")

	asSaved := list("list[1].csv", "\ufeffEmail\r\nada\r\n\r\nbob\r\nBob\r\n")
	e := erase(p, executor.EraseOptions{Table: "t", From: asSaved})
	if e.Keys != 2 || e.Unmatched != 1 {
		t.Errorf("the preview is %+v", e.ErasurePreview)
	}
	p.Expect("FROM serving.x")
}

func TestChecksHoldBackOnlyWhatTheyHeldBackBefore(t *testing.T) {
	t.Parallel()
	hasEmail := harness.Check("serving.x", "assert = email != null && total < 100")
	p := newPeople(t, harness.DuckDB, hasEmail)
	e := erase(p, executor.EraseOptions{Table: "t", Pairs: []string{"id=2"}, Columns: []string{"email"}})
	if len(e.Result.Violations) != 1 {
		t.Errorf("the violations are %v", e.Result.Violations)
	}

	p.File("t-2.csv", header, "I,2024-01-05,3,cy,100")
	p.Fails("check")
	_, err := p.TryErase(bySecret())
	harness.Contains(t, fmt.Sprint(err), "the erasure is unfinished", "serving.x")
	p.Open(warehouse.Read, func(opened *executor.Project) {
		harness.Contains(t, fmt.Sprint(opened.Warnings()), "An erasure of staging.t is unfinished")
	})
	p.Expect("SELECT id FROM x", "1", "2")

	p.Define(people, totals)
	harness.Contains(t, fmt.Sprint(p.Apply().Warnings), "is finished now")
	expectGone(p)
	p.Expect("SELECT count(finished_at) FROM _chronoform.erasures", "2")
}

// The staging table awaits a rebuild that would spare its reader, as it does after a restore or a failed edit.
func TestErasureOfATableThatAwaitsABuild(t *testing.T) {
	t.Parallel()
	emails := harness.Serving("select", "emails", "from = staging.t", "columns = [email]")
	p := harness.NewProject(t, harness.DuckDB, people, emails)
	p.File("t-1.csv", changes...)
	p.Apply()
	p.File("t-2.csv", header, "U,2024-01-05,2,bob,0.5")
	p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
		return statement, harness.Either(strings.HasPrefix(statement, "CREATE OR REPLACE TABLE"), harness.ErrGone, nil)
	}}
	p.Fails("gone")
	p.Spy = nil
	erase(p, bySecret())
	expectGone(p)
	p.ExpectNoAlarm()
}

func TestCrashDuringAnErasure(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		statements, stride := harness.Sample(9)
		for died := true; died; statements += stride {
			p := newPeople(t, w)
			died = p.Crash(statements, func(opened *executor.Project, begin func()) {
				options := bySecret()
				options.ApplyOptions = harness.OneAtATime
				options.Approve = func(executor.ErasurePreview) bool {
					begin()
					return true
				}
				_, _ = opened.Erase(t.Context(), options) // What it has done is checked below.
			})
			p.Open(warehouse.Write, func(*executor.Project) {})
			if began := p.Rows("FROM _chronoform.erasures") != nil; !began {
				p.Expect("SELECT (SELECT count(*) FROM changes.t), count(*) FROM staging.t", "4,4")
				continue
			}
			p.Expect("SELECT count(finished_at), (SELECT count(*) FROM serving.x) FROM _chronoform.erasures", "1,1")
			expectGone(p)
		}
	})
}

func TestErasureIsRememberedByABackup(t *testing.T) {
	t.Parallel()
	original, dir := newPeople(t, harness.DuckDB), t.TempDir()
	erase(original, bySecret())
	original.Open(warehouse.Write, func(opened *executor.Project) {
		_, err := opened.Backup(t.Context(), dir)
		original.Must(err)
	})
	p := harness.NewProject(t, harness.Postgres, people, totals)
	p.Open(warehouse.Write, func(opened *executor.Project) {
		_, err := opened.Restore(t.Context(), dir, executor.RestoreOptions{})
		p.Must(err)
	})
	p.File("t-2.csv", append(slices.Clone(changes), "I,2024-01-06,3,cy,1")...)
	p.Apply()
	p.Expect("SELECT DISTINCT id FROM changes.t", "2", "3")
}

func TestRewrittenFileKeepsAllElse(t *testing.T) {
	t.Parallel()
	p := newPeople(t, harness.DuckDB)
	path := filepath.Join(p.Dir, "warehouse.duckdb")
	p.ByHand("CREATE TABLE mine (n int PRIMARY KEY); INSERT INTO mine VALUES (7); COMMENT ON TABLE mine IS 'kept'; " +
		"CREATE VIEW serving.own AS SELECT id FROM staging.t_current")
	p.Must(os.Chmod(path, 0o640))
	erase(p, bySecret())
	p.Expect("SELECT n, id, comment FROM main.mine, serving.own, duckdb_tables() WHERE table_name = 'mine'", "7,2,kept")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the file is %v: %v", info, err)
	}
	harness.ExpectActions(t, p.Apply().Plan, "")
}

func TestPostgresSourceAfterAnErasure(t *testing.T) {
	t.Parallel()
	const table = `CREATE TABLE t (id int PRIMARY KEY, email text, n int, doc text);
ALTER TABLE t ALTER doc SET STORAGE EXTERNAL;
INSERT INTO t SELECT id, '` + secret + `', 0, repeat('x', 9000) FROM generate_series(1, 4) id`
	s := harness.NewPostgresSource(t, harness.DuckDB, table, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET n = 1") // It waits in the slot.
	erase(s.Project, executor.EraseOptions{Table: "t", Pairs: []string{"id=1", "id=2", "id=3"}})
	erase(s.Project, executor.EraseOptions{Table: "t", Pairs: []string{"id=4"}, Columns: []string{"email"}})
	s.DB.Exec("DELETE FROM t WHERE id = 1")
	s.Apply()
	s.Expect("SELECT id, email, n FROM changes.t", "4,,0", "4,,1")
	s.ExpectFindings(source.AuditValues,
		"t source count differs",
		"t id=2: it was erased, but the source still has the row",
		"t id=3: it was erased, but the source still has the row",
		`t id=4: "email" was erased, but the source still has a value`)

	s.DB.Exec("UPDATE t SET n = 2 WHERE id = 2", "DELETE FROM t WHERE id = 2", "UPDATE t SET n = 2 WHERE id = 3")
	harness.Contains(t, fmt.Sprint(s.Apply().Warnings), "2 erased keys are back")
	s.Expect("SELECT id, n, doc IS NULL FROM t", "3,2,true", "4,1,false")
	harness.Contains(t, fmt.Sprint(s.Resync("staging.t").Warnings), "An erased key is back")
	s.ExpectMirror("t")
}

// A row that has changed its key keeps the long values that it had only by way of the old key.
func TestOtherKeysKeepWhatTheyTookAlong(t *testing.T) {
	t.Parallel()
	event := func(op string, lsn int, before, after string) string {
		const envelope = `{"op":%q,"before":%s,"after":%s,"source":{"connector":"postgresql","lsn":%d,"ts_ms":%d}}`
		return fmt.Sprintf(envelope, op, before, after, lsn, 1704067200000+lsn*86400000)
	}
	p := harness.NewProject(t, harness.DuckDB, people)
	p.File("t-1.jsonl",
		event("c", 1, "null", `{"id":1,"doc":"long"}`),
		event("d", 2, `{"id":1}`, "null"),
		event("c", 2, "null", `{"id":2,"doc":"`+state.Unchanged+`"}`))
	p.Apply()
	erase(p, executor.EraseOptions{Table: "t", Pairs: []string{"id=1"}})
	p.ApplyWith(planner.Request{Rebuild: harness.Addresses("staging.t")})
	p.ExpectTimeline("staging.t", "2,long,01-03,open")

	const table = `CREATE TABLE t (id int PRIMARY KEY, n int, doc text);
ALTER TABLE t ALTER doc SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, 0, repeat('x', 20000))`
	s := harness.NewPostgresSource(t, harness.DuckDB, table, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("BEGIN; UPDATE t SET id = 2; UPDATE t SET n = 1; COMMIT")
	s.Apply()
	s.Expect("SELECT count(*) FROM changes.t WHERE doc LIKE 'cf_unchanged%' AND id = 2", "1")
	erase(s.Project, executor.EraseOptions{Table: "t", Pairs: []string{"id=1"}})
	s.Expect("SELECT id, length(doc) FROM changes.t", "2,20000", "2,20000")
}
