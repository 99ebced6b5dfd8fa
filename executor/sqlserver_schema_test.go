package executor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/state"
)

func TestSQLServerDiscover(t *testing.T) {
	e := newERP(t, oneCapturedTable+"CREATE TABLE Plain (id int PRIMARY KEY); CREATE TABLE keyless (n int)")
	e.connect(e.db.URL(), "discover {}")
	expectActions(t, e.apply().plan, "create t")

	e.exec("CREATE SCHEMA crm", "CREATE TABLE crm.[Le]]ad's] (id int PRIMARY KEY, [a]] b] int NOT NULL, secret int); CREATE UNIQUE INDEX by_ab ON crm.[Le]]ad's] ([a]] b])",
		"INSERT INTO crm.[Le]]ad's] VALUES (1, 5, 0)", enableCDC("keyless"), enableCDC("Plain"),
		"EXEC sys.sp_cdc_enable_table @source_schema = 'crm', @source_name = 'Le]ad''s', @role_name = NULL, @capture_instance = 'odd name', @index_name = 'by_ab'")
	o := e.apply()
	expectActions(t, o.plan, "create plain")
	contains(t, messages(o.diags), "dbo.keyless is passed over", "odd name belongs to a table that the user")

	e.db.Exec("GRANT SELECT ON SCHEMA::crm TO $user")
	e.define("staging \"leads\" {\n source = source.shop\n table = \"crm.le]ad's\"\n}")
	if key := change(e.apply().plan, "staging.leads").Key; strings.Join(key, ",") != "a] b" {
		t.Errorf("the key is %q, not the capture instance's", key)
	}
	e.exec("UPDATE crm.[Le]]ad's] SET id = 2", disableCDC("all"), "DELETE FROM t WHERE id = 2")
	contains(t, messages(e.apply().diags), "Table is no longer discovered")
	e.expectVersions("staging.leads", "1,5,0,1-2", "2,5,0,2-")
	e.expectVersions("staging.t", "1,a,1-", "2,b,1-")

	e.exec(enableCDC("t"))
	e.apply()
	e.expectVersions("staging.t", "1,a,1-", "2,b,1-2")
	e.expectBlind("staging.t,1,it was not captured for a time")
}

func TestSQLServerCapturedColumnSubset(t *testing.T) {
	e := newERP(t, oneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY, seen int, unseen int); INSERT INTO u VALUES (1, 0, 0)", staged("u"))
	e.exec(strings.Replace(enableCDC("u", ", @captured_column_list = 'id, seen'"), "NULL", "'auditors'", 1))
	contains(t, messages(e.apply().diags), `The capture instance dbo_u lacks "unseen"`, "@role_name = N'auditors'")
	e.exec("UPDATE u SET unseen = 1", "UPDATE u SET seen = 2")
	if o := e.apply(); len(o.diags) > 0 {
		t.Error(messages(o.diags))
	}
	e.expectVersions("staging.u", "1,0,1-2", "1,2,2-")
}

func TestSQLServerSecondCaptureInstance(t *testing.T) {
	e := newERP(t, oneCapturedTable, staged("t"))
	e.apply()
	e.exec("ALTER TABLE t ADD n int NOT NULL DEFAULT 7")
	warning := messages(e.apply().diags)
	e.db.Exec("UPDATE t SET v = 'old' WHERE id = 1")
	e.mend(warning)
	e.exec("UPDATE t SET v = 'both', n = 8 WHERE id = 1")
	contains(t, notes(e.apply()), `column "n" is new`)
	e.exec(disableCDC("dbo_t"), "UPDATE t SET v = 'new' WHERE id = 1")
	expectIntake(t, e.apply(), "staging.t", state.FromStream)
	e.expectVersions("staging.t", "1,a,,1-2", "1,old,,2-3", "1,both,8,3-5", "1,new,8,5-", "2,b,,1-4", "2,b,7,4-")
	e.expect("SELECT v FROM changes.t WHERE _origin = 'stream'", "old", "both", "new")
}

func TestSQLServerInstanceReplacedWithoutANewColumn(t *testing.T) {
	e := newERP(t, oneCapturedTable, staged("t"))
	e.apply()
	e.exec("UPDATE t SET v = 'old' WHERE id = 1", enableCDC("t", ", @capture_instance = 'next'"))
	expectIntake(t, e.apply(), "staging.t", state.FromStream)
	e.exec(disableCDC("dbo_t"), "UPDATE t SET v = 'new' WHERE id = 1")
	e.apply()
	e.expect("SELECT v FROM changes.t WHERE _origin <> 'load'", "old", "new")

	for _, column := range []string{"a", "b"} { // The second time, both places for an instance are taken.
		e.exec("ALTER TABLE t ADD " + column + " int")
		e.mend(messages(e.apply().diags))
		e.apply()
	}
	e.expectMirror()
}

func TestSQLServerChangeOfTypeThatCutsValues(t *testing.T) {
	for name, c := range map[string]struct{ alter, want string }{
		"widened":        {"s nvarchar(40)", ""},
		"fewer digits":   {"at datetime2(0)", "1,a,12.34,2024-01-01 10:00:01,4142"},
		"padded":         {"b binary(3)", "1,a,12.34,2024-01-01 10:00:00.7,414200"},
		"code page":      {"s varchar(9)", "1,a,12.34,2024-01-01 10:00:00.7,4142"},
		"there and back": {"n decimal(9,0)|n decimal(9,2)", "1,a,12.00,2024-01-01 10:00:00.7,4142"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newERP(t, "CREATE TABLE t (id int PRIMARY KEY, s nvarchar(9), n decimal(9,2), at datetime2(3), b binary(2));"+
				"INSERT INTO t VALUES (1, 'a', 12.34, '2024-01-01T10:00:00.7', 0x4142)", staged("t"))
			e.apply()
			for alter := range strings.SplitSeq(c.alter, "|") {
				e.exec("ALTER TABLE t ALTER COLUMN " + alter)
			}
			if o := e.apply(); c.want == "" {
				expectActions(t, o.plan, "")
				return
			}
			e.expect("SELECT * REPLACE (hex(b) AS b) FROM t", c.want)
			e.expect("SELECT reason FROM _chronoform.blind_intervals", "a change of type may have cut values, in unread changes too")
		})
	}
}

func TestSimulatedSnapshotsTakeOver(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.apply()
	e.db.Exec("UPDATE t SET v = 'x' WHERE id = 1", "UPDATE t SET v = 'y' WHERE id = 1")
	e.db.Set(func(s *mssqltest.Settings) { // The job reads nothing until the apply waits for it.
		s.Stopped = true
		s.Before = func(batch string) {
			if strings.Contains(batch, "dm_cdc_log_scan_sessions") {
				e.db.Set(func(s *mssqltest.Settings) { s.Stopped = false })
			}
		}
	})
	e.define(staged("t", bySnapshots))
	e.apply()
	e.expectVersions("staging.t", "1,a,1-2", "1,x,2-3", "1,y,3-", "2,b,1-")

	e.define(staged("t"))
	e.apply()
	e.exec(disableCDC("all"), "DELETE FROM cdc.lsn_time_mapping")
	e.define(staged("t", bySnapshots))
	e.apply()
	e.expectBlind("staging.t,0,CDC was disabled for it")
}

func TestSimulatedPoliciesAndMasksAreWarnedOf(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable+"CREATE TABLE u (id int MASKED WITH (FUNCTION = 'default()'))", staged("t"), queried("SELECT id FROM u"))
	e.db.Exec("GRANT VIEW DEFINITION TO $user")
	e.db.Set(func(s *mssqltest.Settings) { s.Policed = "dbo.t" })
	_, diags := e.plan()
	contains(t, messages(diags), "Row-level security may hide rows: dbo.t", "Columns may be masked")
}

func TestSimulatedKeysThatShiftInPlace(t *testing.T) {
	e := newSimulatedERP(t, "CREATE TABLE t (id int PRIMARY KEY, code int, spare int); INSERT INTO t VALUES (1, 10, 10), (2, 11, 11)", staged("t", `key = ["code"]`))
	e.exec("CREATE UNIQUE INDEX by_code ON t (code)")
	e.apply()
	// Updates of a column without an index come in pairs; these then stand for updates of the key.
	e.exec("BEGIN TRANSACTION; UPDATE t SET spare = spare + 1; UPDATE t SET spare = 20 WHERE id = 2; COMMIT")
	e.db.Exec("UPDATE cdc.dbo_t_CT SET code = spare")
	e.apply()
	e.expect("SELECT id, code FROM t", "1,11", "2,20")
}

func TestSQLServerDroppedAndRetypedColumns(t *testing.T) {
	e := newERP(t, "CREATE TABLE t (id int PRIMARY KEY, v varchar(9), n decimal(5,2)); INSERT INTO t VALUES (1, 'a', 12.34)", staged("t"))
	e.apply()
	e.exec("UPDATE t SET v = 'last'", "ALTER TABLE t DROP COLUMN v", "ALTER TABLE t ADD v varchar(9) NOT NULL DEFAULT 'other'")
	contains(t, messages(e.apply().diags), "Column dropped at the source", "Columns are not captured")
	e.exec("ALTER TABLE t ALTER COLUMN n decimal(9,3)", "UPDATE t SET n = 1234.567")
	e.apply()
	e.expectVersions("staging.t", "1,a,12.340,1-2", "1,last,12.340,2-3", "1,,12.340,3-4", "1,,1234.567,4-")

	e.exec("ALTER TABLE t ALTER COLUMN n decimal(9,0)")
	e.refused("Type does not hold the column's past")
	e.define(staged("t", `types = { n = "decimal(12,3)" }`))
	e.apply()
	e.expect("SELECT n FROM t", "1235.000")
}

func TestSQLServerSwitchedPartitionIsNoticed(t *testing.T) {
	e := newERP(t, oneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY, v nvarchar(20))", staged("t", "allow_empty = true"))
	e.apply()
	e.exec("ALTER TABLE t REBUILD")
	e.apply()
	e.expectBlind()
	e.exec("ALTER TABLE t SWITCH TO u")
	e.apply()
	e.expectVersions("staging.t", "1,a,1-2", "2,b,1-2")
	e.expectBlind("staging.t,2,it was rebuilt, or a partition was switched")
}

func TestSQLServerGapNeedsResync(t *testing.T) {
	for reason, lose := range map[string]func(*erp){
		"its capture instance dbo_t was created anew": func(e *erp) { e.exec(disableCDC("all"), enableCDC("t")) },
		"its capture instance dbo_t was dropped before it was drained": func(e *erp) {
			e.exec(enableCDC("t", ", @capture_instance = 'next'"), disableCDC("dbo_t"))
		},
		"another table has taken its name": func(e *erp) {
			e.exec("DROP TABLE t", "CREATE TABLE t (id int PRIMARY KEY, v nvarchar(20)); INSERT INTO t VALUES (1, 'final')", enableCDC("t"))
		},
		"the cleanup job may have removed changes that were not read": func(e *erp) {
			newest := e.db.Exec("SELECT TOP (1) start_lsn FROM cdc.lsn_time_mapping ORDER BY start_lsn DESC")[0]
			e.exec("EXEC sys.sp_cdc_cleanup_change_table @capture_instance = 'dbo_t', @threshold = 5000, @low_water_mark = " + hexLiteral(newest))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			e := newERP(t, oneCapturedTable, staged("t"))
			e.apply()
			e.exec("UPDATE t SET v = 'seen' WHERE id = 1")
			e.apply()
			e.exec("DELETE FROM t WHERE id = 2", "UPDATE t SET v = 'final'")
			lose(e)
			e.refused("Changes may be missing", reason, "-resync staging.t")
			e.fails()
			e.resync("staging.t")
			e.exec("DELETE FROM t")
			e.apply()
			e.expectVersions("staging.t", "1,a,1-2", "1,seen,2-3", "1,final,3-4", "2,b,1-3")
			e.expectBlind("staging.t,2," + reason)
		})
	}
}

func hexLiteral(raw string) string { return fmt.Sprintf("0x%X", raw) }

func TestSQLServerPrintsTheSQLThatMends(t *testing.T) {
	const keyed = "CREATE TABLE u (id int PRIMARY KEY, v int); "
	for name, c := range map[string]struct{ script, block, summary string }{
		"no instance":    {keyed, "", "CDC is off"},
		"no change rows": {keyed + enableCDC("u") + "REVOKE SELECT ON SCHEMA::cdc FROM $user", "", "CDC cannot be read"},
		"invisible":      {keyed + enableCDC("u") + "REVOKE SELECT ON SCHEMA::dbo FROM $user", "", "this user cannot see it"},
		"only visible":   {keyed + enableCDC("u") + "REVOKE SELECT ON SCHEMA::dbo FROM $user; GRANT VIEW DEFINITION TO $user", "", "Table cannot be read"},
		"masked":         {"CREATE TABLE u (id int PRIMARY KEY, v int MASKED WITH (FUNCTION = 'default()'));" + enableCDC("u"), "", "Columns are masked"},
		"key not unique": {"CREATE TABLE u (id int, v int);" + enableCDC("u"), `key = ["id"]`, "Key is not enforced"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newERP(t, oneCapturedTable, staged("u", c.block))
			e.exec(c.script, "INSERT INTO u VALUES (1, 5)")
			e.mend(e.refused(c.summary))
			e.apply()
			e.expect("SELECT * FROM u", "1,5")
		})
	}
}

func TestSQLServerDatabaseWithoutCDC(t *testing.T) {
	t.Parallel()
	e := &erp{&project{t: t, dir: t.TempDir()}, mssqltest.Open(t)}
	e.db.Exec(oneCapturedTable, "GRANT SELECT ON SCHEMA::dbo TO $user; GRANT VIEW DATABASE STATE TO $user")
	e.connect(e.db.URL())
	e.define(staged("t", bySnapshots))
	e.apply()
	e.define(staged("t"))
	e.mend(e.refused("CDC is off", "sp_cdc_enable_db"))
	e.mend(e.refused("CDC cannot be read"))
	e.apply()
	e.expectVersions("staging.t", "1,a,1-", "2,b,1-")
}

func TestSQLServerRefusesByName(t *testing.T) {
	e := newERP(t, oneCapturedTable+`CREATE TABLE keyless (id int); CREATE TABLE variant (id int PRIMARY KEY, v sql_variant);
CREATE TABLE large (id int PRIMARY KEY, v varchar(max)); CREATE TABLE polish (id int PRIMARY KEY, v varchar(9) COLLATE Polish_CI_AS)`)
	e.exec("CREATE VIEW seen AS SELECT id FROM t", enableCDC("keyless"), enableCDC("variant"), enableCDC("large"), enableCDC("polish"))
	for block, want := range map[string]string{
		staged("keyless"):                    "No key",
		staged("variant"):                    "sql_variant cannot be read exactly",
		staged("large", `key = ["id", "v"]`): "Large column in the key",
		staged("t", `key = ["v"]`):           "Key is not enforced",
		staged("seen", `key = ["id"]`):       "No change stream",
		staged("polsh"):                      `Did you mean "dbo.polish"`,
		queried("SELECT nope FROM t"):        "Invalid column name 'nope'",
		queried("SELECT id, id + 1 FROM t"):  "Invalid query",
		queried("DELETE FROM t"):             "Invalid query",
	} {
		e.define(block)
		e.refused(want)
	}
	e.define(staged("polish"), staged("variant", `exclude_columns = ["v"]`))
	contains(t, messages(e.apply().diags), "CDC may garble text")
}

func TestSQLServerKeyDroppedForATime(t *testing.T) {
	const unique = "CREATE UNIQUE INDEX one ON t (id)"
	e := newERP(t, "CREATE TABLE t (id int NOT NULL, v nvarchar(9)); INSERT INTO t VALUES (1, 'a');"+unique,
		staged("t", `key = ["id"]`))
	e.apply()
	e.exec("DROP INDEX one ON t", "INSERT INTO t VALUES (1, 'twin')", "DELETE FROM t WHERE v = 'twin'", unique)
	e.apply()
	e.expect("FROM t", "1,a")
	e.expectBlind("staging.t,1,its key may have lacked a unique index for a time")
}
