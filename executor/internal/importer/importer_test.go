package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

// importOf returns an import block for files of source.erp.
func importOf(files string, lines ...string) string {
	return fmt.Sprintf("import {\nsource = source.erp\nfiles = %q\n%s\n}", files, strings.Join(lines, "\n"))
}

const dbtHeader = "id,v,dbt_valid_from,dbt_valid_to"

var (
	counts   = harness.Serving("aggregate", "n", "from = staging.t", "columns = { n = count() }")
	reimport = planner.Request{Reimport: harness.Addresses("staging.t")}
)

func dumped(lines ...string) string {
	return harness.Staging("t", `"id"`, append(lines, harness.BySnapshots)...)
}

// newSeam returns a project whose first dump has one of the imported rows as it is, one changed, and one not at all.
func newSeam(t *testing.T, w harness.Warehouse, blocks ...string) *harness.Project {
	p := harness.NewProject(t, w, blocks...)
	p.File("old.csv", dbtHeader, "1,a,2024-01-01,", "2,b,2024-01-01,2024-01-02", "2,c,2024-01-02,", "3,d,2024-01-03,")
	p.File("t-2024-01-05.csv", "id,v", "1,a", "2,e")
	return p
}

var wholeSeam = []string{"1,a,01-01,open", "2,b,01-01,01-02", "2,c,01-02,01-05", "2,e,01-05,open", "3,d,01-03,01-05"}

const seamIsBlind = "SELECT blind_from::DATE, blind_to::DATE FROM _chronoform.blind_intervals"

func TestImportIntoARunningTable(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := newSeam(t, w, dumped(), counts)
		p.Apply()
		p.Define(dumped(importOf("old.csv")), counts)
		o := p.Apply()
		harness.ExpectActions(t, o.Plan, "rebuild t, rebuild n")
		harness.Contains(t, o.Notes("staging.t"), "a dbt snapshot", "History is restated from 2024-01-01 00:00:00")
		p.ExpectTimeline("staging.t", wholeSeam...)
		p.Expect("SELECT n FROM serving.n WHERE active_from = '2024-01-03'", "3")
		p.Expect(seamIsBlind, "2024-01-03,2024-01-05")
		p.Expect("SELECT version FROM _chronoform.format", "2")

		t.Log("It was read once. Neither its file nor its block is needed again, and a rebuild keeps it.")
		p.Must(os.Remove(filepath.Join(p.Dir, "data", "old.csv")))
		p.File("t-2024-01-06.csv", "id,v", "1,a", "2,e")
		harness.ExpectActions(t, p.Apply().Plan, "refresh t, refresh n")
		p.Define(dumped(), counts)
		harness.ExpectActions(t, p.Apply().Plan, "")
		p.ApplyWith(planner.Request{DataOnly: true, Rebuild: harness.Addresses("staging.t")})
		p.ExpectTimeline("staging.t", wholeSeam...)
		p.ExpectNoAlarm()
	})
}

func TestImportIsReplacedOrTakenBackOnlyOnRequest(t *testing.T) {
	t.Parallel()
	p := newSeam(t, harness.DuckDB, dumped(importOf("old.csv")))
	p.Apply()
	p.File("other.csv", "id,fax,dbt_valid_from,dbt_valid_to", "1,7,2024-01-04,")
	p.Define(dumped(importOf("other.csv")))
	p.Refused("Import was already read", "import.files changed", "-reimport staging.t")

	o := p.ApplyWith(reimport)
	harness.Contains(t, harness.Change(o.Plan, "staging.t").Loss, "the 4 changes that run 1 imported")
	harness.Contains(t, o.Notes("staging.t"), `The import lacks "v"`, `Only the import has "fax"`)
	p.ExpectTimeline("staging.t", "1,,7,01-04,01-05", "1,a,,01-05,open", "2,e,,01-05,open")
	p.Expect(seamIsBlind, "2024-01-04,2024-01-05")

	t.Log("The source is not asked for the import's column, and as_of can be edited.")
	p.File("t-2024-01-06.csv", "id,v", "1,a", "2,e")
	p.Define(dumped(importOf("other.csv", `as_of = "2024-01-05"`)))
	if o := p.Apply(); len(o.Diags) > 0 {
		t.Error(o.Diags)
	}
	p.Expect(seamIsBlind)

	p.Define(dumped())
	p.ApplyWith(reimport)
	p.ExpectTimeline("staging.t", "1,a,01-05,open", "2,e,01-05,open")
	p.ExpectNoAlarm()
	_, diags := p.TryPlan(reimport)
	harness.Contains(t, harness.Messages(diags), "not a staging table with an import")
}

func TestBadImportIsRefusedWithItsRows(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, dumped())
	p.File("t-2024-01-05.csv", "id,v", "1,5")
	p.Apply()
	const withDeletes = dbtHeader + ",dbt_is_deleted"
	for _, c := range []struct {
		lines     []string
		attribute string
		want      []string
	}{
		{
			lines: []string{dbtHeader, "1,1,2024-01-01,2024-01-03", "1,2,2024-01-02,"},
			want:  []string{"Overlapping periods", "old.csv, data row 1, with id=1", "the next starts at 2024-01-02"},
		},
		{
			lines: []string{dbtHeader, "1,1,2024-01-01,", "2,1,2024-01-01,", "1.0,2,2024-01-01,"},
			want:  []string{"Duplicate key", "data row 1", "data row 3"},
		},
		{
			lines: []string{dbtHeader, "1,1,2024-01-02,2024-01-01"},
			want:  []string{"End before its start", "data row 1", "dbt_valid_to is 2024-01-01"},
		},
		{
			lines: []string{withDeletes, "1,1,2024-01-01,,False", "1,1,2024-01-02,,True"},
			want:  []string{"another row deletes it at 2024-01-02"},
		},
		{
			lines: []string{dbtHeader, "1,1,2024-01-01,", "2,n/a,2024-01-01,"},
			want:  []string{`row 2, with id=2: v is "n/a"`},
		},
		{
			lines: []string{withDeletes, "1,1,2024-01-01,2024-01-02,", "1,1,2024-01-02,,WAHR"},
			want:  []string{"Unreadable delete flag", "data row 2, with id=1: dbt_is_deleted is WAHR"},
		},
		{
			lines: []string{withDeletes, "1,1,2024-01-01,,no", "1,1,2024-01-02,,Yes"},
			want:  []string{"another row deletes it at 2024-01-02"},
		},
		{lines: []string{dbtHeader, "007,1,2024-01-01,"}, want: []string{"Value does not fit", `id is "007"`}},
		{lines: []string{dbtHeader, "1,1,,"}, want: []string{"Unreadable period", "dbt_valid_from is NULL"}},
		{lines: []string{dbtHeader, "1,1,2024-01-01,soon"}, want: []string{"dbt_valid_to is soon"}},
		{lines: []string{dbtHeader, "1,1,01/02/2023,"}, want: []string{"date_format"}},
		{
			lines:     []string{dbtHeader, "1,1,2023-03-26 02:30,"},
			attribute: `timezone = "Europe/Oslo"`,
			want:      []string{"Time does not exist"},
		},
		{lines: []string{"id,v,since,until", "1,1,2024-01-01,"}, want: []string{"No period", "valid_from"}},
		{lines: []string{"no,v,dbt_valid_from,dbt_valid_to", "1,1,2024-01-01,"}, want: []string{"No key column"}},
		{lines: []string{dbtHeader}, want: []string{"Nothing to import"}},
		{
			lines:     []string{dbtHeader, "1,1,2024-01-01,"},
			attribute: `rename = { v = "id" }`,
			want:      []string{"Duplicate column"},
		},
	} {
		p.File("old.csv", c.lines...)
		p.Define(dumped(importOf("old.csv", c.attribute)))
		p.Refused(c.want...)
	}
	p.Define(dumped(importOf("missing.csv")))
	p.Refused("Cannot read missing.csv", "No file")

	p.File("old.csv", dbtHeader, "1,1,2024-01-02,2024-01-01")
	p.Define(dumped(importOf("old.csv")))
	p.Fails("End before its start")
	p.Expect("SELECT id, v FROM changes.t", "1,5")
}

func TestImportedColumnsAreMatchedAndTyped(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, dumped(
			`rename = { nm = "name" }`, `exclude_columns = ["secret", "old_secret"]`, "backdate = true",
			importOf("old.csv", `rename = { no = "id" }`, `timezone = "Europe/Oslo"`,
				`valid_from = "von"`, `valid_to = "bis"`)))
		p.File("old.csv",
			"No;Name;code;price;secret;old_secret;von;bis",
			"1;Ada;1,5;1.234,50;s;s;31.12.2023 01:00;02.01.2024 01:00",
			"1;Ada;1,5;7,00;s;s;02.01.2024 01:00;31.12.9999 00:00")
		p.File("t-2024-01-05.csv", "id,nm,code,price,secret", `1,Ada,"1,5",7,s`, "2,Bob,x,8,s")
		p.Apply()
		p.ExpectTimeline("staging.t",
			"1,Ada,1,5,1234.50,0001-01-01,01-02", "1,Ada,1,5,7.00,01-02,open", "2,Bob,x,8.00,01-05,open")
		p.ExpectNoAlarm()
	})
}

func TestChangeFilesStartWithALoadOnlyIfTheyInsertAgain(t *testing.T) {
	t.Parallel()
	newProject := func(attribute string, changes ...string) *harness.Project {
		p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, importOf("old.csv", attribute)))
		p.File("old.csv", dbtHeader, "1,a,2024-01-01,", "2,b,2024-01-01,", "3,c,2024-01-01,")
		p.File("t-1.csv", append([]string{"_op,_time,id,v"}, changes...)...)
		return p
	}
	p := newProject("", "U,2024-01-05,1,x", "I,2024-01-05,4,y")
	p.Apply()
	p.Expect("SELECT id FROM t", "1", "2", "3", "4")

	p = newProject("", "I,2024-01-05,1,a", "I,2024-01-05,2,x")
	harness.Contains(t, strings.Join(p.Apply().Warnings, ""), "ends 1 imported row")
	p.Expect("SELECT id FROM t", "1", "2")
	t.Log("An export that overlaps the load cannot change that, and so needs no rebuild.")
	p.File("t-2.csv", "_op,_time,id,v", "I,2024-01-05,1,a", "I,2024-01-05,2,x", "I,2024-01-06,3,z")
	harness.ExpectActions(t, p.Apply().Plan, "refresh t")
	p.ExpectNoAlarm()

	p = newProject("", "I,2024-01-05,1,x")
	p.Fails("insert 1 imported row again", "first_load")
	for attribute, want := range map[string]string{"first_load = true": "1", "first_load = false": "3"} {
		p.Define(harness.Staging("t", `"id"`, importOf("old.csv", attribute)))
		p.Apply()
		p.Expect("SELECT count(*) FROM t", want)
	}
}

func TestCapturedTruncateEndsImportedRows(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		event := func(op string, day int, after string) string {
			const envelope = `{"op":%q,"after":%s,"source":{"connector":"postgresql","lsn":%d,"ts_ms":%d}}`
			return fmt.Sprintf(envelope, op, after, day, time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC).UnixMilli())
		}
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`, importOf("old.csv")))
		p.File("old.csv", dbtHeader, "1,a,2024-01-01,", "2,b,2024-01-01,", "3,c,2024-01-01,")
		p.File("t-1.jsonl", event("u", 2, `{"id":1,"v":"x"}`))
		p.Apply()
		p.File("t-2.jsonl", event("t", 3, "null"), event("c", 4, `{"id":3,"v":"y"}`))
		want := []string{"1,a,01-01,01-02", "1,x,01-02,01-03", "2,b,01-01,01-03", "3,c,01-01,01-03", "3,y,01-04,open"}
		harness.ExpectActions(t, p.Apply().Plan, "refresh t")
		p.ExpectTimeline("staging.t", want...)
		p.ApplyWith(planner.Request{Rebuild: harness.Addresses("staging.t")})
		p.ExpectTimeline("staging.t", want...)
		p.ExpectNoAlarm()
	})
}

func TestImportFromPostgresNeedsNoPublication(t *testing.T) {
	t.Parallel()
	const tables = `CREATE TABLE t (id int PRIMARY KEY, v numeric(5,2), ok boolean, doc text);
ALTER TABLE t ALTER doc SET STORAGE EXTERNAL;
INSERT INTO t VALUES (1, 1.5, true, repeat('x', 9000));
CREATE TABLE old (id bigint, v numeric, ok boolean, doc text, _eff_from timestamptz, _eff_to timestamptz);
INSERT INTO old VALUES (1, 1.500, true, 'old', '-infinity', '2024-01-02 01:00+01'),
  (1, 1.500, true, repeat('x', 9000), '2024-01-02 00:00+00', 'infinity'), (2, 0.125, false, NULL, '2024-01-01', NULL)`
	from := func(line string) string { return harness.Staged("t", "import {\nsource = source.shop\n"+line+"\n}") }
	s := harness.NewPostgresSource(t, harness.DuckDB, tables, from(`table = "old"`))
	s.Refused("Value does not fit", `the row with id=2: v is "0.125"`, "decimal(5,2)")

	s.Define(from(`query = "SELECT * FROM old WHERE id = 1"`))
	s.Apply()
	harness.ExpectRows(t, s.DB.Exec("SELECT tablename FROM pg_publication_tables"), "t")
	s.DB.Exec("DROP TABLE old", "UPDATE t SET v = 2")
	s.Apply()
	s.Expect("SELECT v, length(doc), year(active_from) IN (1, 2024) FROM staging.t",
		"1.50,3,true", "1.50,9000,true", "2.00,9000,false")
	s.ExpectFindings(source.AuditValues)
}

func TestSQLServerImport(t *testing.T) {
	t.Parallel()
	const old = `CREATE TABLE old (id int, v nvarchar(20), SysStart datetime2(7), SysEnd datetime2(7));
INSERT INTO old VALUES (1, 'a', '2020-01-01T00:00:00.0000001', '9999-12-31T23:59:59.9999999'),
  (3, 'c', '2020-01-01T00:00:00', '9999-12-31T23:59:59.9999999');`
	const block = "import {\nsource = source.shop\ntable = \"old\"\nvalid_from = \"SysStart\"\nvalid_to = \"SysEnd\"\n}"
	s := harness.NewSQLServerSource(t, harness.DuckDB, harness.OneCapturedTable+old, harness.Staged("t", block))
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,2-", "2,b,3-", "3,c,1-3")
	s.Expect("SELECT DISTINCT _file FROM changes.t WHERE _origin = 'import'", "dbo.old")
}

func TestCrashDuringAnImport(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		statements, stride := harness.Sample(7)
		for died := true; died; statements += stride {
			p := newSeam(t, w, dumped(), counts)
			p.Apply()
			p.Define(dumped(importOf("old.csv")), counts)
			died = p.ApplyUntil(statements)
			if statements%2 == 0 { // A scheduled run may come first.
				p.ApplyWith(harness.DataOnly)
			}
			p.Apply()
			p.ExpectTimeline("staging.t", wholeSeam...)
			p.Expect("SELECT max(n), (SELECT count(*) FROM changes.t) FROM serving.n", "3,6")
		}
	})
}
