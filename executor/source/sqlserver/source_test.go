package sqlserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/state"
)

// The tests called TestSQLServer… also run against a real server. Those called TestSimulated… need the simulator's
// controls.

const examplesDir = "../../../examples"

const allowSnapshots = "ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON"

// disableCDC returns the statement that drops a capture instance of t.
func disableCDC(instance string) string {
	return fmt.Sprintf(
		"EXEC sys.sp_cdc_disable_table @source_schema = 'dbo', @source_name = 't', @capture_instance = '%s';",
		instance)
}

func TestSQLServerInvoiceCase(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		e := harness.NewSQLServerSource(t, w, "CREATE TABLE t (invoice_id int PRIMARY KEY, value int, date date)",
			harness.StagedAs("invoices", "t"))
		e.Must(os.CopyFS(filepath.Join(e.Dir, "expected"),
			os.DirFS("../../../planner/timeline/testdata/cases/staging/expected")))
		commitAt := func(instant, batch string) {
			if e.DB.Simulator != nil {
				at, err := time.Parse(time.DateTime, instant)
				e.Must(err)
				e.DB.SetClock(at)
			}
			e.DB.Exec("BEGIN TRANSACTION; " + batch + "; COMMIT")
		}
		harness.ExpectOrigin(t, e.Apply(), "staging.invoices", state.FromLoad)
		commitAt("2023-12-18 09:00:00", "INSERT INTO t VALUES (91, 12, '2023-12-11'), (99, 33, '2023-12-13')")
		e.DB.CatchUp()
		e.Apply()
		commitAt("2024-01-01 10:00:00", "INSERT INTO t VALUES (101, 50, '2023-12-20')")
		commitAt("2024-01-01 11:00:00", "UPDATE t SET value = 14 WHERE invoice_id = 91")
		commitAt("2024-01-01 12:00:00",
			"INSERT INTO t VALUES (104, 90, '2023-12-23'); UPDATE t SET value = 92 WHERE invoice_id = 104")
		commitAt("2024-01-01 13:00:00", "DELETE FROM t WHERE invoice_id = 91")
		commitAt("2024-01-01 14:00:00", "UPDATE t SET value = 55 WHERE invoice_id = 101")
		e.DB.CatchUp()
		o := e.Apply()
		harness.ExpectOrigin(t, o, "staging.invoices", state.FromStream)
		if harness.Change(o.Plan, "staging.invoices").Pending != 6 {
			t.Errorf("the plan counted %d changes", harness.Change(o.Plan, "staging.invoices").Pending)
		}
		e.ExpectVersions("staging.invoices",
			"91,12,2023-12-11,1-3",
			"91,14,2023-12-11,3-5",
			"99,33,2023-12-13,1-",
			"101,50,2023-12-20,2-6",
			"101,55,2023-12-20,6-",
			"104,92,2023-12-23,4-")
		if e.DB.Simulator != nil {
			e.ExpectCase()
		}
		harness.ExpectActions(t, e.Apply().Plan, "")
	})
}

func TestSQLServerKeyUpdates(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE); INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)",
		harness.Staged("t"))
	e.Apply()
	e.Exec("UPDATE t SET code = 11 WHERE id = 1", "UPDATE t SET id = id + 1", "UPDATE t SET id = 40 WHERE id = 4",
		"BEGIN TRANSACTION; INSERT INTO t VALUES (7, 70); DELETE FROM t WHERE id = 7; DELETE FROM t WHERE id = 2; "+
			"INSERT INTO t VALUES (2, 11); COMMIT")
	e.Apply()
	e.ExpectVersions("staging.t",
		"1,10,1-2", "1,11,2-3", "2,20,1-3", "2,11,3-", "3,30,1-3", "3,20,3-", "4,30,3-4", "40,30,4-")
}

func TestSQLServerKeysThatDifferInCaseOrTrailingSpaces(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		"CREATE TABLE t (a varchar(9) NOT NULL, b char(4) NOT NULL, n int, PRIMARY KEY (a, b)); "+
			"INSERT INTO t VALUES ('abc', 'x', 0)",
		harness.Staged("t"))
	e.Apply()
	e.Exec(
		"UPDATE t SET a = 'ABC', n = 1",
		"UPDATE t SET a = 'ABC ', n = 2",
		"UPDATE t SET b = 'x ', n = 3",
		"DELETE FROM t WHERE a = 'abc'")
	e.Apply()
	e.ExpectVersions("staging.t", "abc,x,0,1-2", "ABC,x,1,2-3", "ABC ,x,2,3-4", "ABC ,x,3,4-5")
}

func TestSQLServerNullInAUniqueKey(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		"CREATE TABLE t (a int NOT NULL, b varchar(5), n int, UNIQUE (a, b)); "+
			"INSERT INTO t VALUES (1, NULL, 0), (1, '23', 0)",
		harness.Staged("t", `key = ["a", "b"]`))
	e.Apply()
	e.Exec(
		"INSERT INTO t VALUES (12, '3', 0)",
		"UPDATE t SET n = 1 WHERE b IS NULL",
		"UPDATE t SET b = '' WHERE b IS NULL")
	e.Apply()
	e.ExpectVersions("staging.t", "1,,0,1-3", "1,,1,3-4", `1,"",1,4-`, "1,23,0,1-", "12,3,0,2-")
}

func TestSQLServerTakesOnlyTheKeyFromOldImages(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB, `CREATE TABLE t (id int PRIMARY KEY, n int, old text NOT NULL,
  big nvarchar(max) NOT NULL, flag bit NOT NULL, twice AS id + id);
INSERT INTO t VALUES (1, 0, 'old', REPLICATE(N'é', 3000), 1)`,
		harness.Staged("t"),
		harness.Serving("select", "short",
			"from = staging.t",
			"columns = { n = n, old = old, big = length(big), flag = flag }"))
	harness.Contains(t, e.Apply().Notes("staging.t"), `CDC lacks the computed "twice"`, "max text repl size")
	e.Exec("UPDATE t SET n = 1", "UPDATE t SET id = 2", "DELETE FROM t")
	e.Apply()
	e.ExpectVersions("serving.short", "1,0,old,3000,true,1-2", "1,1,old,3000,true,2-3", "2,1,old,3000,true,3-4")
}

func TestSQLServerTypes(t *testing.T) {
	t.Parallel()
	cases := harness.TypeCases{
		{
			Native:  "bit",
			Literal: "1",
			Type:    "BOOLEAN",
			Want:    "true",
		},
		{
			Native:  "tinyint",
			Literal: "255",
			Type:    "BIGINT",
			Want:    "255",
		},
		{
			Native:  "smallint",
			Literal: "-32768",
			Type:    "BIGINT",
			Want:    "-32768",
		},
		{
			Native:  "bigint",
			Literal: "9223372036854775807",
			Type:    "BIGINT",
			Want:    "9223372036854775807",
		},
		{
			Native:  "decimal(12,2)",
			Literal: "12.34",
			Type:    "DECIMAL(12,2)",
			Want:    "12.34",
		},
		{
			Native:  "numeric(38,10)",
			Literal: "-1234567890123456789012345678.0123456789",
			Type:    "DECIMAL(38,10)",
			Want:    "-1234567890123456789012345678.0123456789",
		},
		{
			Native:  "decimal(4,4)",
			Literal: "-0.0012",
			Type:    "DECIMAL(4,4)",
			Want:    "-.0012",
		},
		{
			Native:  "money",
			Literal: "-922337203685477.5808",
			Type:    "DECIMAL(19,4)",
			Want:    "-922337203685477.5808",
		},
		{
			Native:  "smallmoney",
			Literal: "-1.5",
			Type:    "DECIMAL(10,4)",
			Want:    "-1.5000",
		},
		{
			Native:  "float",
			Literal: "3.0000000000000004e-1",
			Type:    "DOUBLE",
			Want:    "0.30000000000000004",
		},
		{
			Native:  "float",
			Literal: "1.5e300",
			Type:    "DOUBLE",
			Want:    "1.5e+300",
		},
		{
			Native:  "real",
			Literal: "0.1",
			Type:    "DOUBLE",
			Want:    "0.1",
		},
		{
			Native:  "uniqueidentifier",
			Literal: "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'",
			Type:    "UUID",
			Want:    "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
		},
		{
			Native:  "date",
			Literal: "'0001-01-01'",
			Type:    "DATE",
			Want:    "0001-01-01",
		},
		{
			Native:  "datetime",
			Literal: "'2024-03-04T05:06:07.997'",
			Type:    "TIMESTAMP",
			Want:    "2024-03-04 05:06:07.997",
		},
		{
			Native:  "datetime",
			Literal: "'1753-01-01T00:00:00.003'",
			Type:    "TIMESTAMP",
			Want:    "1753-01-01 00:00:00.003",
		},
		{
			Native:  "smalldatetime",
			Literal: "'2024-03-04T05:06:00'",
			Type:    "TIMESTAMP",
			Want:    "2024-03-04 05:06:00",
		},
		{
			Native:  "datetime2(6)",
			Literal: "'9999-12-31T23:59:59.999999'",
			Type:    "TIMESTAMP",
			Want:    "9999-12-31 23:59:59.999999",
		},
		{
			Native:  "datetime2",
			Literal: "'2024-03-04T05:06:07.1234567'",
			Type:    "VARCHAR",
			Want:    "2024-03-04 05:06:07.1234567",
		},
		{
			Native:  "datetimeoffset(3)",
			Literal: "'2024-03-04T05:06:07.123+05:30'",
			Type:    "TIMESTAMP WITH TIME ZONE",
			Want:    "2024-03-03 23:36:07.123+00",
		},
		{
			Native:  "datetimeoffset",
			Literal: "'2024-03-04T05:06:07.1234567-03:00'",
			Type:    "VARCHAR",
			Want:    "2024-03-04 05:06:07.1234567-03:00",
		},
		{
			Native:  "time(0)",
			Literal: "'23:59:59'",
			Type:    "TIME",
			Want:    "23:59:59",
		},
		{
			Native:  "time",
			Literal: "'01:02:03.1234567'",
			Type:    "VARCHAR",
			Want:    "01:02:03.1234567",
		},
		{
			Native:  "char(5)",
			Literal: "'ab'",
			Type:    "VARCHAR",
			Want:    "ab",
		},
		{
			Native:  "nchar(5)",
			Literal: "''",
			Type:    "VARCHAR",
			Want:    `""`,
		},
		{
			Native:  "varchar(9)",
			Literal: "'café € '",
			Type:    "VARCHAR",
			Want:    "café € ",
		},
		{
			Native:  "nvarchar(max)",
			Literal: "N'tab\t line\n \\N \\n ''q'' 😀'",
			Type:    "VARCHAR",
			Want:    "tab\t line\n \\N \\n 'q' 😀",
		},
		{
			Native:  "ntext",
			Literal: "N'ż'",
			Type:    "VARCHAR",
			Want:    "ż",
		},
		{
			Native:  "xml",
			Literal: "'<a>1</a>'",
			Type:    "VARCHAR",
			Want:    "<a>1</a>",
		},
		{
			Native:  "binary(3)",
			Literal: "0x5C41",
			Type:    "BLOB",
			Want:    `\x5CA\x00`,
		},
		{
			Native:  "varbinary(max)",
			Literal: "0x",
			Type:    "BLOB",
			Want:    `""`,
		},
		{
			Native:  "image",
			Literal: "0xFF",
			Type:    "BLOB",
			Want:    `\xFF`,
		},
		{
			Native:  "hierarchyid",
			Literal: "0x58",
			Type:    "BLOB",
			Want:    "X",
		},
	}
	e := harness.NewSQLServerSource(t, harness.DuckDB, cases.Create()+cases.Insert(1),
		harness.Staged("t"),
		harness.StagedQuery("SELECT * FROM t"))
	harness.Contains(t, e.Apply().Notes("staging.t"),
		`Column "c18" is kept as text: a timestamp has six digits after the second, and datetime2(7) seven`)
	e.Exec(cases.Insert(2))
	e.Apply()
	e.ExpectTypes(cases)
	e.Expect("FROM q EXCEPT FROM t")
	e.Expect("SELECT column_name FROM information_schema.columns WHERE table_name IN ('q_current', 't_current') " +
		"GROUP BY column_name, data_type HAVING count(*) < 2")
}

func TestSQLServerRowversionAndSevenDigits(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, at datetime2, version rowversion); "+
			"INSERT INTO t (id, at) VALUES (1, '2024-03-04T05:06:07.123456')",
		harness.Staged("t", `types = { at = "timestamp" }`))
	e.Apply()
	e.Expect(`SELECT "at", octet_length(version) FROM t`, "2024-03-04 05:06:07.123456,8")
	e.Exec("UPDATE t SET at = '2024-03-04T05:06:07.1234567'")
	e.Fails(`"2024-03-04 05:06:07.1234567" does not fit timestamp`)
}

func TestSQLServerNetChanges(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB, harness.OneCapturedTable,
		harness.Staged("t", `capture = "net_changes"`))
	e.Apply()
	e.Exec(
		"UPDATE t SET v = 'x' WHERE id = 1",
		"INSERT INTO t VALUES (3, 'c')",
		"UPDATE t SET v = 'y' WHERE id = 1",
		"DELETE FROM t WHERE id > 1")
	e.Apply()
	e.ExpectVersions("staging.t", "1,a,1-2", "1,y,2-", "2,b,1-2")
}

func TestSQLServerSnapshots(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE u (id int, v nvarchar(5))")
	e.Exec("CREATE VIEW seen AS SELECT id, v FROM u")
	e.Define(
		harness.Staged("u", `key = ["id"]`, harness.BySnapshots),
		harness.Staged("seen", `key = ["id"]`, harness.BySnapshots),
		harness.StagedQuery("SELECT id, v FROM u -- all of it"))
	e.DB.Exec("REVOKE SELECT ON SCHEMA::cdc FROM $user")
	for i, rows := range []string{
		"(1, 'a'), (2, NULL), (3, 'c')",
		"(1, 'a'), (2, '')",
		"(1, 'a'), (2, '')",
		"(1, NULL), (2, ''), (3, 'c')",
	} {
		e.DB.Exec("TRUNCATE TABLE u", "INSERT INTO u VALUES "+rows)
		if warnings := harness.Messages(e.Apply().Diags); i == 0 {
			e.RunRemedy(warnings)
		} else if warnings != "" {
			t.Error(warnings)
		}
	}
	e.DB.Exec("INSERT INTO u VALUES (3, 'twice')")
	e.Fails("the snapshot has 2 rows with the key id=3")
	e.DB.Exec("TRUNCATE TABLE u")
	e.Fails("allow_empty = true")
	for _, name := range []string{"u", "seen", "q"} {
		e.ExpectVersions("staging."+name, "1,a,1-3", "1,,3-", "2,,1-2", `2,"",2-`, "3,c,1-2", "3,c,3-")
	}
}

func TestSQLServerCaptureCanChange(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB, harness.OneCapturedTable)
	for i, capture := range []string{"changes", "snapshots", "changes", "net_changes", "changes"} {
		e.Define(harness.Staged("t", fmt.Sprintf("capture = %q", capture)))
		e.Exec(fmt.Sprintf("UPDATE t SET v = '%d' WHERE id = 1", i))
		e.Apply()
	}
	e.ExpectVersions("staging.t", "1,0,1-2", "1,1,2-3", "1,2,3-4", "1,3,4-5", "1,4,5-", "2,b,1-")
	e.ExpectBlind()
}

func TestSQLServerExample(t *testing.T) {
	t.Parallel()
	db := mssqltest.Open(t)
	p := harness.NewEmptyProject(t, harness.DuckDB)
	p.Write("main.hcl", string(p.ReadFile(examplesDir, "sqlserver/main.hcl")))
	p.Loading.Vars = []string{"billing_url=" + harness.ExampleReaderURL(db)}
	for _, script := range []string{"setup.sql", "changes.sql"} {
		p.RunExampleScript(db, filepath.Join(examplesDir, "sqlserver", script))
		if o := p.Apply(); len(o.Diags) > 0 {
			t.Error(harness.Messages(o.Diags))
		}
	}
	p.Expect("SELECT invoiceid, outstanding, year(active_to) = 9999 FROM serving.fct_invoice",
		"101,280.0000,false", "101,250.0000,true", "102,300.0000,false", "102,0.0000,true")
}
