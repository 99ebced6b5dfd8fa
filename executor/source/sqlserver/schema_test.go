package sqlserver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/state"
)

func TestSQLServerDiscover(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE Plain (id int PRIMARY KEY); CREATE TABLE keyless (n int)")
	e.Connect(e.DB.URL(), "discover {}")
	harness.ExpectActions(t, e.Apply().Plan, "create t")

	e.Exec(
		"CREATE SCHEMA crm",
		"CREATE TABLE crm.[Le]]ad's] (id int PRIMARY KEY, [a]] b] int NOT NULL, secret int); "+
			"CREATE UNIQUE INDEX by_ab ON crm.[Le]]ad's] ([a]] b])",
		"INSERT INTO crm.[Le]]ad's] VALUES (1, 5, 0)",
		harness.EnableCDC("keyless"),
		harness.EnableCDC("Plain"),
		"EXEC sys.sp_cdc_enable_table @source_schema = 'crm', @source_name = 'Le]ad''s', @role_name = NULL, "+
			"@capture_instance = 'odd name', @index_name = 'by_ab'")
	o := e.Apply()
	harness.ExpectActions(t, o.Plan, "create plain")
	harness.Contains(t, harness.Messages(o.Diags),
		"dbo.keyless is passed over",
		"odd name belongs to a table that the user")

	e.DB.Exec("GRANT SELECT ON SCHEMA::crm TO $user")
	e.Define(harness.StagedAs("leads", "crm.le]ad's"))
	if key := harness.Change(e.Apply().Plan, "staging.leads").Key; strings.Join(key, ",") != "a] b" {
		t.Errorf("the key is %q, not the capture instance's", key)
	}
	e.Exec("UPDATE crm.[Le]]ad's] SET id = 2", disableCDC("all"), "DELETE FROM t WHERE id = 2")
	harness.Contains(t, harness.Messages(e.Apply().Diags), "Table is no longer discovered")
	e.ExpectVersions("staging.leads", "1,5,0,1-2", "2,5,0,2-")
	e.ExpectVersions("staging.t", "1,a,1-", "2,b,1-")

	e.Exec(harness.EnableCDC("t"))
	e.Apply()
	e.ExpectVersions("staging.t", "1,a,1-", "2,b,1-2")
	e.ExpectBlind("staging.t,1,it was not captured for a time")
}

func TestSQLServerCapturedColumnSubset(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY, seen int, unseen int); "+
			"INSERT INTO u VALUES (1, 0, 0)",
		harness.Staged("u"))
	e.Exec(strings.Replace(harness.EnableCDC("u", ", @captured_column_list = 'id, seen'"), "NULL", "'auditors'", 1))
	harness.Contains(t, harness.Messages(e.Apply().Diags),
		`The capture instance dbo_u lacks "unseen"`,
		"@role_name = N'auditors'")
	e.Exec("UPDATE u SET unseen = 1", "UPDATE u SET seen = 2")
	if o := e.Apply(); len(o.Diags) > 0 {
		t.Error(harness.Messages(o.Diags))
	}
	e.ExpectVersions("staging.u", "1,0,1-2", "1,2,2-")
}

func TestSQLServerSecondCaptureInstance(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		e := harness.NewSQLServerSource(t, w, harness.OneCapturedTable, harness.Staged("t"))
		e.Apply()
		e.Exec("ALTER TABLE t ADD n int NOT NULL DEFAULT 7")
		warning := harness.Messages(e.Apply().Diags)
		e.DB.Exec("UPDATE t SET v = 'old' WHERE id = 1")
		e.RunRemedy(warning)
		e.Exec("UPDATE t SET v = 'both', n = 8 WHERE id = 1")
		harness.Contains(t, e.Apply().Notes("staging.t"), `column "n" is new`)
		e.Exec(disableCDC("dbo_t"), "UPDATE t SET v = 'new' WHERE id = 1")
		harness.ExpectOrigin(t, e.Apply(), "staging.t", state.FromStream)
		e.ExpectVersions("staging.t", "1,a,,1-2", "1,old,,2-3", "1,both,8,3-5", "1,new,8,5-", "2,b,,1-4", "2,b,7,4-")
		e.Expect("SELECT v FROM changes.t WHERE _origin = 'stream'", "old", "both", "new")
	})
}

func TestSQLServerInstanceReplacedWithoutANewColumn(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.Apply()
	e.Exec("UPDATE t SET v = 'old' WHERE id = 1", harness.EnableCDC("t", ", @capture_instance = 'next'"))
	harness.ExpectOrigin(t, e.Apply(), "staging.t", state.FromStream)
	e.Exec(disableCDC("dbo_t"), "UPDATE t SET v = 'new' WHERE id = 1")
	e.Apply()
	e.Expect("SELECT v FROM changes.t WHERE _origin <> 'load'", "old", "new")

	for _, column := range []string{"a", "b"} { // The second time, both places for an instance are taken.
		e.Exec("ALTER TABLE t ADD " + column + " int")
		e.RunRemedy(harness.Messages(e.Apply().Diags))
		e.Apply()
	}
	e.ExpectMirror()
}

func TestSQLServerChangeOfTypeThatCutsValues(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ alter, want string }{
		"widened":        {"s nvarchar(40)", ""},
		"fewer digits":   {"at datetime2(0)", "1,a,12.34,2024-01-01 10:00:01,4142"},
		"padded":         {"b binary(3)", "1,a,12.34,2024-01-01 10:00:00.7,414200"},
		"code page":      {"s varchar(9)", "1,a,12.34,2024-01-01 10:00:00.7,4142"},
		"there and back": {"n decimal(9,0)|n decimal(9,2)", "1,a,12.00,2024-01-01 10:00:00.7,4142"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.NewSQLServerSource(t, harness.DuckDB,
				"CREATE TABLE t (id int PRIMARY KEY, s nvarchar(9), n decimal(9,2), at datetime2(3), b binary(2));"+
					"INSERT INTO t VALUES (1, 'a', 12.34, '2024-01-01T10:00:00.7', 0x4142)", harness.Staged("t"))
			e.Apply()
			for alter := range strings.SplitSeq(c.alter, "|") {
				e.Exec("ALTER TABLE t ALTER COLUMN " + alter)
			}
			o := e.Apply()
			if c.want == "" {
				harness.ExpectActions(t, o.Plan, "")
				return
			}
			e.Expect("SELECT * REPLACE (hex(b) AS b) FROM t", c.want)
			e.Expect("SELECT reason FROM _chronoform.blind_intervals",
				"a change of type may have cut values, in unread changes too")
		})
	}
}

func TestSimulatedSnapshotsTakeOver(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.Apply()
	e.DB.Exec("UPDATE t SET v = 'x' WHERE id = 1", "UPDATE t SET v = 'y' WHERE id = 1")
	e.DB.Set(func(s *mssqltest.Settings) { // The job reads nothing until the apply waits for it.
		s.Stopped = true
		s.Before = func(batch string) {
			if strings.Contains(batch, "dm_cdc_log_scan_sessions") {
				e.DB.Set(func(s *mssqltest.Settings) { s.Stopped = false })
			}
		}
	})
	e.Define(harness.Staged("t", harness.BySnapshots))
	e.Apply()
	e.ExpectVersions("staging.t", "1,a,1-2", "1,x,2-3", "1,y,3-", "2,b,1-")

	e.Define(harness.Staged("t"))
	e.Apply()
	e.Exec(disableCDC("all"), "DELETE FROM cdc.lsn_time_mapping")
	e.Define(harness.Staged("t", harness.BySnapshots))
	e.Apply()
	e.ExpectBlind("staging.t,0,CDC was disabled for it")
}

func TestSimulatedPoliciesAndMasksAreWarnedOf(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE u (id int MASKED WITH (FUNCTION = 'default()'))",
		harness.Staged("t"),
		harness.StagedQuery("SELECT id FROM u"))
	e.DB.Exec("GRANT VIEW DEFINITION TO $user")
	e.DB.Set(func(s *mssqltest.Settings) { s.Policed = "dbo.t" })
	_, diags := e.Plan()
	harness.Contains(t, harness.Messages(diags), "Row-level security may hide rows: dbo.t", "Columns may be masked")
}

func TestSimulatedKeysThatShiftInPlace(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, code int, spare int); INSERT INTO t VALUES (1, 10, 10), (2, 11, 11)",
		harness.Staged("t", `key = ["code"]`))
	e.Exec("CREATE UNIQUE INDEX by_code ON t (code)")
	e.Apply()
	// Updates of a column without an index come in pairs; these then stand for updates of the key.
	e.Exec("BEGIN TRANSACTION; UPDATE t SET spare = spare + 1; UPDATE t SET spare = 20 WHERE id = 2; COMMIT")
	e.DB.Exec("UPDATE cdc.dbo_t_CT SET code = spare")
	e.Apply()
	e.Expect("SELECT id, code FROM t", "1,11", "2,20")
}

func TestSQLServerDroppedAndRetypedColumns(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, v varchar(9), n decimal(5,2)); INSERT INTO t VALUES (1, 'a', 12.34)",
		harness.Staged("t"))
	e.Apply()
	e.Exec(
		"UPDATE t SET v = 'last'",
		"ALTER TABLE t DROP COLUMN v",
		"ALTER TABLE t ADD v varchar(9) NOT NULL DEFAULT 'other'")
	harness.Contains(t, harness.Messages(e.Apply().Diags), "Column dropped at the source", "Columns are not captured")
	e.Exec("ALTER TABLE t ALTER COLUMN n decimal(9,3)", "UPDATE t SET n = 1234.567")
	e.Apply()
	e.ExpectVersions("staging.t", "1,a,12.340,1-2", "1,last,12.340,2-3", "1,,12.340,3-4", "1,,1234.567,4-")

	e.Exec("ALTER TABLE t ALTER COLUMN n decimal(9,0)")
	e.Refused("Type does not hold the column's past")
	e.Define(harness.Staged("t", `types = { n = "decimal(12,3)" }`))
	e.Apply()
	e.Expect("SELECT n FROM t", "1235.000")
}

func TestSQLServerSwitchedPartitionIsNoticed(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY, v nvarchar(20))",
		harness.Staged("t", "allow_empty = true"))
	e.Apply()
	e.Exec("ALTER TABLE t REBUILD")
	e.Apply()
	e.ExpectBlind()
	e.Exec("ALTER TABLE t SWITCH TO u")
	e.Apply()
	e.ExpectVersions("staging.t", "1,a,1-2", "2,b,1-2")
	e.ExpectBlind("staging.t,2,it was rebuilt, or a partition was switched")
}

func TestSQLServerGapNeedsResync(t *testing.T) {
	t.Parallel()
	for reason, lose := range map[string]func(*harness.SQLServerSource){
		"its capture instance dbo_t was " +
			"created anew": func(e *harness.SQLServerSource) { e.Exec(disableCDC("all"), harness.EnableCDC("t")) },
		"its capture instance dbo_t was dropped before it was drained": func(e *harness.SQLServerSource) {
			e.Exec(harness.EnableCDC("t", ", @capture_instance = 'next'"), disableCDC("dbo_t"))
		},
		"another table has taken its name": func(e *harness.SQLServerSource) {
			e.Exec(
				"DROP TABLE t",
				"CREATE TABLE t (id int PRIMARY KEY, v nvarchar(20)); INSERT INTO t VALUES (1, 'final')",
				harness.EnableCDC("t"))
		},
		"the cleanup job may have removed changes that were not read": func(e *harness.SQLServerSource) {
			newest := e.DB.Exec("SELECT TOP (1) start_lsn FROM cdc.lsn_time_mapping ORDER BY start_lsn DESC")[0]
			e.Exec("EXEC sys.sp_cdc_cleanup_change_table @capture_instance = 'dbo_t', @threshold = 5000, " +
				"@low_water_mark = " + hexLiteral(newest))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			e := harness.NewSQLServerSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
			e.Apply()
			e.Exec("UPDATE t SET v = 'seen' WHERE id = 1")
			e.Apply()
			e.Exec("DELETE FROM t WHERE id = 2", "UPDATE t SET v = 'final'")
			lose(e)
			e.Refused("Changes may be missing", reason, "-resync staging.t")
			e.Fails()
			e.Resync("staging.t")
			e.Exec("DELETE FROM t")
			e.Apply()
			e.ExpectVersions("staging.t", "1,a,1-2", "1,seen,2-3", "1,final,3-4", "2,b,1-3")
			e.ExpectBlind("staging.t,2," + reason)
		})
	}
}

func hexLiteral(raw string) string { return fmt.Sprintf("0x%X", raw) }

func TestSQLServerPrintsTheSQLThatMends(t *testing.T) {
	t.Parallel()
	const keyed = "CREATE TABLE u (id int PRIMARY KEY, v int); "
	for name, c := range map[string]struct{ script, block, summary string }{
		"no instance": {
			script:  keyed,
			block:   "",
			summary: "CDC is off",
		},
		"no change rows": {
			script:  keyed + harness.EnableCDC("u") + "REVOKE SELECT ON SCHEMA::cdc FROM $user",
			block:   "",
			summary: "CDC cannot be read",
		},
		"invisible": {
			script:  keyed + harness.EnableCDC("u") + "REVOKE SELECT ON SCHEMA::dbo FROM $user",
			block:   "",
			summary: "this user cannot see it",
		},
		"only visible": {
			script: keyed + harness.EnableCDC("u") +
				"REVOKE SELECT ON SCHEMA::dbo FROM $user; GRANT VIEW DEFINITION TO $user",
			block:   "",
			summary: "Table cannot be read",
		},
		"masked": {
			script: "CREATE TABLE u (id int PRIMARY KEY, v int MASKED WITH (FUNCTION = 'default()'));" +
				harness.EnableCDC("u"),
			block:   "",
			summary: "Columns are masked",
		},
		"key not unique": {
			script:  "CREATE TABLE u (id int, v int);" + harness.EnableCDC("u"),
			block:   `key = ["id"]`,
			summary: "Key is not enforced",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.NewSQLServerSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("u", c.block))
			e.Exec(c.script, "INSERT INTO u VALUES (1, 5)")
			e.RunRemedy(e.Refused(c.summary))
			e.Apply()
			e.Expect("SELECT * FROM u", "1,5")
		})
	}
}

func TestSQLServerDatabaseWithoutCDC(t *testing.T) {
	t.Parallel()
	e := &harness.SQLServerSource{Project: harness.NewEmptyProject(t, harness.DuckDB), DB: mssqltest.Open(t)}
	e.DB.Exec(harness.OneCapturedTable, "GRANT SELECT ON SCHEMA::dbo TO $user; GRANT VIEW DATABASE STATE TO $user")
	e.Connect(e.DB.URL())
	e.Define(harness.Staged("t", harness.BySnapshots))
	e.Apply()
	e.Define(harness.Staged("t"))
	e.RunRemedy(e.Refused("CDC is off", "sp_cdc_enable_db"))
	e.RunRemedy(e.Refused("CDC cannot be read"))
	e.Apply()
	e.ExpectVersions("staging.t", "1,a,1-", "2,b,1-")
}

func TestSQLServerRefusesByName(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.OneCapturedTable+`CREATE TABLE keyless (id int);
CREATE TABLE variant (id int PRIMARY KEY, v sql_variant);
CREATE TABLE large (id int PRIMARY KEY, v varchar(max));
CREATE TABLE polish (id int PRIMARY KEY, v varchar(9) COLLATE Polish_CI_AS)`)
	e.Exec(
		"CREATE VIEW seen AS SELECT id FROM t",
		harness.EnableCDC("keyless"),
		harness.EnableCDC("variant"),
		harness.EnableCDC("large"),
		harness.EnableCDC("polish"))
	for block, want := range map[string]string{
		harness.Staged("keyless"):                       "No key",
		harness.Staged("variant"):                       "sql_variant cannot be read exactly",
		harness.Staged("large", `key = ["id", "v"]`):    "Large column in the key",
		harness.Staged("t", `key = ["v"]`):              "Key is not enforced",
		harness.Staged("seen", `key = ["id"]`):          "No change stream",
		harness.Staged("polsh"):                         `Did you mean "dbo.polish"`,
		harness.StagedQuery("SELECT nope FROM t"):       "Invalid column name 'nope'",
		harness.StagedQuery("SELECT id, id + 1 FROM t"): "Invalid query",
		harness.StagedQuery("DELETE FROM t"):            "Invalid query",
	} {
		e.Define(block)
		e.Refused(want)
	}
	e.Define(harness.Staged("polish"), harness.Staged("variant", `exclude_columns = ["v"]`))
	harness.Contains(t, harness.Messages(e.Apply().Diags), "CDC may garble text")
}

func TestSQLServerKeyDroppedForATime(t *testing.T) {
	t.Parallel()
	const unique = "CREATE UNIQUE INDEX one ON t (id)"
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		"CREATE TABLE t (id int NOT NULL, v nvarchar(9)); INSERT INTO t VALUES (1, 'a');"+unique,
		harness.Staged("t", `key = ["id"]`))
	e.Apply()
	e.Exec("DROP INDEX one ON t", "INSERT INTO t VALUES (1, 'twin')", "DELETE FROM t WHERE v = 'twin'", unique)
	e.Apply()
	e.Expect("FROM t", "1,a")
	e.ExpectBlind("staging.t,1,its key may have lacked a unique index for a time")
}
