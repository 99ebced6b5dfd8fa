package executor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/state"
)

// The tests called TestSQLServer… also run against a real server. Those called TestSimulated… need the simulator's controls.

// erp is a project whose source.shop is a SQL Server database.
type erp struct {
	*project
	db *mssqltest.Database
}

const (
	oneCapturedTable = "CREATE TABLE t (id int PRIMARY KEY, v nvarchar(20)); INSERT INTO t VALUES (1, 'a'), (2, 'b');"
	readerRights     = "GRANT SELECT ON SCHEMA::dbo TO $user; GRANT SELECT ON SCHEMA::cdc TO $user; GRANT VIEW DATABASE STATE TO $user"
	allowSnapshots   = "ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON"
)

func enableCDC(table string, more ...string) string {
	return fmt.Sprintf("EXEC sys.sp_cdc_enable_table @source_schema = 'dbo', @source_name = '%s', @role_name = NULL%s;", table, strings.Join(more, ""))
}

// disableCDC drops an instance of t.
func disableCDC(instance string) string {
	return fmt.Sprintf("EXEC sys.sp_cdc_disable_table @source_schema = 'dbo', @source_name = 't', @capture_instance = '%s';", instance)
}

// newERP runs a script, and enables CDC for its table t.
func newERP(t *testing.T, script string, blocks ...string) *erp {
	t.Helper()
	t.Parallel()
	return newERPOn(t, mssqltest.Open(t), script, blocks...)
}

func newSimulatedERP(t *testing.T, script string, blocks ...string) *erp {
	t.Helper()
	t.Parallel()
	return newERPOn(t, mssqltest.Simulate(t), script, blocks...)
}

func newERPOn(t *testing.T, db *mssqltest.Database, script string, blocks ...string) *erp {
	t.Helper()
	e := &erp{&project{t: t, dir: t.TempDir()}, db}
	e.exec("EXEC sys.sp_cdc_enable_db", script, enableCDC("t"), readerRights)
	e.connect(db.URL())
	e.define(blocks...)
	return e
}

func (e *erp) connect(url string, more ...string) { e.declareSource("sqlserver", url, more...) }

// exec runs batches, and lets the capture job read them.
func (e *erp) exec(batches ...string) {
	e.t.Helper()
	e.db.Exec(batches...)
	e.db.CatchUp()
}

func (e *erp) mend(message string) { e.exec(e.offeredSQL(message)...) }

func (e *erp) expectMirror() {
	e.t.Helper()
	e.expect("SELECT * FROM t", e.db.Exec("SELECT * FROM t")...)
}

func TestSQLServerInvoiceCase(t *testing.T) {
	e := newERP(t, "CREATE TABLE t (invoice_id int PRIMARY KEY, value int, date date)", "staging \"invoices\" {\n source = source.shop\n table = \"t\"\n}")
	e.must(os.CopyFS(filepath.Join(e.dir, "expected"), os.DirFS("testdata/cases/staging/expected")))
	commitAt := func(instant, batch string) {
		if at, _ := time.Parse(time.DateTime, instant); e.db.Simulator != nil {
			e.db.SetClock(at)
		}
		e.db.Exec("BEGIN TRANSACTION; " + batch + "; COMMIT")
	}
	expectIntake(t, e.apply(), "staging.invoices", state.FromLoad)
	commitAt("2023-12-18 09:00:00", "INSERT INTO t VALUES (91, 12, '2023-12-11'), (99, 33, '2023-12-13')")
	e.db.CatchUp()
	e.apply()
	commitAt("2024-01-01 10:00:00", "INSERT INTO t VALUES (101, 50, '2023-12-20')")
	commitAt("2024-01-01 11:00:00", "UPDATE t SET value = 14 WHERE invoice_id = 91")
	commitAt("2024-01-01 12:00:00", "INSERT INTO t VALUES (104, 90, '2023-12-23'); UPDATE t SET value = 92 WHERE invoice_id = 104")
	commitAt("2024-01-01 13:00:00", "DELETE FROM t WHERE invoice_id = 91")
	commitAt("2024-01-01 14:00:00", "UPDATE t SET value = 55 WHERE invoice_id = 101")
	e.db.CatchUp()
	o := e.apply()
	if expectIntake(t, o, "staging.invoices", state.FromStream); change(o.plan, "staging.invoices").Pending != 6 {
		t.Errorf("the plan counted %d changes", change(o.plan, "staging.invoices").Pending)
	}
	e.expectVersions("staging.invoices", "91,12,2023-12-11,1-3", "91,14,2023-12-11,3-5", "99,33,2023-12-13,1-", "101,50,2023-12-20,2-6", "101,55,2023-12-20,6-", "104,92,2023-12-23,4-")
	if e.db.Simulator != nil {
		expectCase(e.project)
	}
	expectActions(t, e.apply().plan, "")
}

func TestSQLServerKeyUpdates(t *testing.T) {
	e := newERP(t, "CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE); INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)", staged("t"))
	e.apply()
	e.exec("UPDATE t SET code = 11 WHERE id = 1", "UPDATE t SET id = id + 1", "UPDATE t SET id = 40 WHERE id = 4",
		"BEGIN TRANSACTION; INSERT INTO t VALUES (7, 70); DELETE FROM t WHERE id = 7; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, 11); COMMIT")
	e.apply()
	e.expectVersions("staging.t", "1,10,1-2", "1,11,2-3", "2,20,1-3", "2,11,3-", "3,30,1-3", "3,20,3-", "4,30,3-4", "40,30,4-")
}

func TestSQLServerKeysThatDifferInCaseOrTrailingSpaces(t *testing.T) {
	e := newERP(t, "CREATE TABLE t (a varchar(9) NOT NULL, b char(4) NOT NULL, n int, PRIMARY KEY (a, b)); INSERT INTO t VALUES ('abc', 'x', 0)", staged("t"))
	e.apply()
	e.exec("UPDATE t SET a = 'ABC', n = 1", "UPDATE t SET a = 'ABC ', n = 2", "UPDATE t SET b = 'x ', n = 3", "DELETE FROM t WHERE a = 'abc'")
	e.apply()
	e.expectVersions("staging.t", "abc,x,0,1-2", "ABC,x,1,2-3", "ABC ,x,2,3-4", "ABC ,x,3,4-5")
}

func TestSQLServerNullInAUniqueKey(t *testing.T) {
	e := newERP(t, "CREATE TABLE t (a int NOT NULL, b varchar(5), n int, UNIQUE (a, b)); INSERT INTO t VALUES (1, NULL, 0), (1, '23', 0)", staged("t", `key = ["a", "b"]`))
	e.apply()
	e.exec("INSERT INTO t VALUES (12, '3', 0)", "UPDATE t SET n = 1 WHERE b IS NULL", "UPDATE t SET b = '' WHERE b IS NULL")
	e.apply()
	e.expectVersions("staging.t", "1,,0,1-3", "1,,1,3-4", `1,"",1,4-`, "1,23,0,1-", "12,3,0,2-")
}

func TestSQLServerTakesOnlyTheKeyFromOldImages(t *testing.T) {
	e := newERP(t, `CREATE TABLE t (id int PRIMARY KEY, n int, old text NOT NULL, big nvarchar(max) NOT NULL, flag bit NOT NULL, twice AS id + id);
INSERT INTO t VALUES (1, 0, 'old', REPLICATE(N'é', 3000), 1)`, staged("t"), "serving \"select\" \"short\" {\n from = staging.t\n columns = { n = n, old = old, big = length(big), flag = flag }\n}")
	contains(t, notes(e.apply()), `CDC lacks the computed "twice"`, "max text repl size")
	e.exec("UPDATE t SET n = 1", "UPDATE t SET id = 2", "DELETE FROM t")
	e.apply()
	e.expectVersions("serving.short", "1,0,old,3000,true,1-2", "1,1,old,3000,true,2-3", "2,1,old,3000,true,3-4")
}

func TestSQLServerTypes(t *testing.T) {
	cases := []typeCase{
		{"bit", "1", "BOOLEAN", "true"},
		{"tinyint", "255", "BIGINT", "255"},
		{"smallint", "-32768", "BIGINT", "-32768"},
		{"bigint", "9223372036854775807", "BIGINT", "9223372036854775807"},
		{"decimal(12,2)", "12.34", "DECIMAL(12,2)", "12.34"},
		{"numeric(38,10)", "-1234567890123456789012345678.0123456789", "DECIMAL(38,10)", "-1234567890123456789012345678.0123456789"},
		{"decimal(4,4)", "-0.0012", "DECIMAL(4,4)", "-.0012"},
		{"money", "-922337203685477.5808", "DECIMAL(19,4)", "-922337203685477.5808"},
		{"smallmoney", "-1.5", "DECIMAL(10,4)", "-1.5000"},
		{"float", "3.0000000000000004e-1", "DOUBLE", "0.30000000000000004"},
		{"float", "1.5e300", "DOUBLE", "1.5e+300"},
		{"real", "0.1", "DOUBLE", "0.1"},
		{"uniqueidentifier", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "UUID", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"date", "'0001-01-01'", "DATE", "0001-01-01"},
		{"datetime", "'2024-03-04T05:06:07.997'", "TIMESTAMP", "2024-03-04 05:06:07.997"},
		{"datetime", "'1753-01-01T00:00:00.003'", "TIMESTAMP", "1753-01-01 00:00:00.003"},
		{"smalldatetime", "'2024-03-04T05:06:00'", "TIMESTAMP", "2024-03-04 05:06:00"},
		{"datetime2(6)", "'9999-12-31T23:59:59.999999'", "TIMESTAMP", "9999-12-31 23:59:59.999999"},
		{"datetime2", "'2024-03-04T05:06:07.1234567'", "VARCHAR", "2024-03-04 05:06:07.1234567"},
		{"datetimeoffset(3)", "'2024-03-04T05:06:07.123+05:30'", "TIMESTAMP WITH TIME ZONE", "2024-03-03 23:36:07.123+00"},
		{"datetimeoffset", "'2024-03-04T05:06:07.1234567-03:00'", "VARCHAR", "2024-03-04 05:06:07.1234567-03:00"},
		{"time(0)", "'23:59:59'", "TIME", "23:59:59"},
		{"time", "'01:02:03.1234567'", "VARCHAR", "01:02:03.1234567"},
		{"char(5)", "'ab'", "VARCHAR", "ab"},
		{"nchar(5)", "''", "VARCHAR", `""`},
		{"varchar(9)", "'café € '", "VARCHAR", "café € "},
		{"nvarchar(max)", "N'tab\t line\n \\N \\n ''q'' 😀'", "VARCHAR", "tab\t line\n \\N \\n 'q' 😀"},
		{"ntext", "N'ż'", "VARCHAR", "ż"},
		{"xml", "'<a>1</a>'", "VARCHAR", "<a>1</a>"},
		{"binary(3)", "0x5C41", "BLOB", `\x5CA\x00`},
		{"varbinary(max)", "0x", "BLOB", `""`},
		{"image", "0xFF", "BLOB", `\xFF`},
		{"hierarchyid", "0x58", "BLOB", "X"},
	}
	columns, insert := typeScripts(cases)
	e := newERP(t, "CREATE TABLE t (id int PRIMARY KEY, "+columns+");"+insert(1), staged("t"), queried("SELECT * FROM t"))
	contains(t, notes(e.apply()), `Column "c18" is kept as text: a timestamp has six digits after the second, and datetime2(7) seven`)
	e.exec(insert(2))
	e.apply()
	expectTypes(t, e.project, cases)
	e.expect("FROM q EXCEPT FROM t")
	e.expect("SELECT column_name FROM information_schema.columns WHERE table_name IN ('q_current', 't_current') GROUP BY column_name, data_type HAVING count(*) < 2")
}

func TestSQLServerRowversionAndSevenDigits(t *testing.T) {
	e := newERP(t, "CREATE TABLE t (id int PRIMARY KEY, at datetime2, version rowversion); INSERT INTO t (id, at) VALUES (1, '2024-03-04T05:06:07.123456')",
		staged("t", `types = { at = "timestamp" }`))
	e.apply()
	e.expect(`SELECT "at", octet_length(version) FROM t`, "2024-03-04 05:06:07.123456,8")
	e.exec("UPDATE t SET at = '2024-03-04T05:06:07.1234567'")
	e.fails(`"2024-03-04 05:06:07.1234567" does not fit timestamp`)
}

func TestSQLServerNetChanges(t *testing.T) {
	e := newERP(t, oneCapturedTable, staged("t", `capture = "net_changes"`))
	e.apply()
	e.exec("UPDATE t SET v = 'x' WHERE id = 1", "INSERT INTO t VALUES (3, 'c')", "UPDATE t SET v = 'y' WHERE id = 1", "DELETE FROM t WHERE id > 1")
	e.apply()
	e.expectVersions("staging.t", "1,a,1-2", "1,y,2-", "2,b,1-2")
}

func TestSQLServerSnapshots(t *testing.T) {
	e := newERP(t, oneCapturedTable+"CREATE TABLE u (id int, v nvarchar(5))")
	e.exec("CREATE VIEW seen AS SELECT id, v FROM u")
	e.define(staged("u", `key = ["id"]`, bySnapshots), staged("seen", `key = ["id"]`, bySnapshots), queried("SELECT id, v FROM u -- all of it"))
	e.db.Exec("REVOKE SELECT ON SCHEMA::cdc FROM $user")
	for i, rows := range []string{"(1, 'a'), (2, NULL), (3, 'c')", "(1, 'a'), (2, '')", "(1, 'a'), (2, '')", "(1, NULL), (2, ''), (3, 'c')"} {
		e.db.Exec("TRUNCATE TABLE u", "INSERT INTO u VALUES "+rows)
		if warnings := messages(e.apply().diags); i == 0 {
			e.mend(warnings)
		} else if warnings != "" {
			t.Error(warnings)
		}
	}
	e.db.Exec("INSERT INTO u VALUES (3, 'twice')")
	e.fails("the snapshot has 2 rows with the key id=3")
	e.db.Exec("TRUNCATE TABLE u")
	e.fails("allow_empty = true")
	for _, name := range []string{"u", "seen", "q"} {
		e.expectVersions("staging."+name, "1,a,1-3", "1,,3-", "2,,1-2", `2,"",2-`, "3,c,1-2", "3,c,3-")
	}
}

func TestSQLServerCaptureCanChange(t *testing.T) {
	e := newERP(t, oneCapturedTable)
	for i, capture := range []string{"changes", "snapshots", "changes", "net_changes", "changes"} {
		e.define(staged("t", fmt.Sprintf("capture = %q", capture)))
		e.exec(fmt.Sprintf("UPDATE t SET v = '%d' WHERE id = 1", i))
		e.apply()
	}
	e.expectVersions("staging.t", "1,0,1-2", "1,1,2-3", "1,2,3-4", "1,3,4-5", "1,4,5-", "2,b,1-")
	e.expectBlind()
}

func TestSQLServerExample(t *testing.T) {
	t.Parallel()
	db, p := mssqltest.Open(t), &project{t: t, dir: t.TempDir()}
	project, err := os.ReadFile("../examples/sqlserver/main.hcl")
	p.must(err)
	p.write("main.hcl", string(project))
	p.loading.Vars = []string{"billing_url=" + exampleReader(db)}
	for _, script := range []string{"setup.sql", "changes.sql"} {
		p.runExampleScript(db, script)
		if o := p.apply(); len(o.diags) > 0 {
			t.Error(messages(o.diags))
		}
	}
	p.expect("SELECT invoiceid, outstanding, year(active_to) = 9999 FROM serving.fct_invoice",
		"101,280.0000,false", "101,250.0000,true", "102,300.0000,false", "102,0.0000,true")
}

// exampleReader is the URL of the example's login, which gets a name of this database's own.
func exampleReader(db *mssqltest.Database) string {
	return strings.Replace(db.URL(), "//", "//example_", 1)
}

func (p *project) runExampleScript(db *mssqltest.Database, name string) {
	content, err := os.ReadFile(filepath.Join("../examples/sqlserver", name))
	p.must(err)
	script := strings.NewReplacer("$(READER_PASSWORD)", mssqltest.Password, " chronoform", " example_$user").Replace(string(content))
	db.Exec(strings.Split(strings.TrimSuffix(script, "\nGO\n"), "\nGO\n")...)
	db.CatchUp()
}
