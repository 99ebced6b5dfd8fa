package sqlserver_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/state"
)

// Each of these tests is about one rule of internal/harness/mssqltest/README.md.

// countBatches counts from now on the batches that have some text.
func countBatches(e *harness.SQLServerSource, text string) *atomic.Int64 {
	var count atomic.Int64
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Before = func(batch string) {
			if strings.Contains(batch, text) {
				count.Add(1)
			}
		}
	})
	return &count
}

func TestSQLServerDefaultThatCDCLacks(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.OneCapturedTable+"ALTER TABLE t ADD rank int NOT NULL DEFAULT 7;", harness.Staged("t"))
	e.Apply()
	e.Exec("UPDATE t SET v = 'x' WHERE id = 1")
	o := e.Apply()
	e.ExpectMirror()
	e.Expect("SELECT DISTINCT rank FROM staging.t", "7")
	if e.DB.Simulator == nil && len(o.Diags) == 0 {
		return // Only some editions leave the rows as they are.
	}
	e.ExpectBlind("staging.t,0,CDC had NULL in a column that cannot be NULL")
	e.RunRemedy(harness.Messages(o.Diags))
	e.Apply()
	e.Exec("UPDATE t SET v = 'y'")
	harness.ExpectOrigin(t, e.Apply(), "staging.t", state.FromStream)
	e.ExpectMirror()
}

func TestSimulatedDefaultThatCDCLacksAmidALoad(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB,
		harness.OneCapturedTable+"ALTER TABLE t ADD rank int NOT NULL DEFAULT 7;", harness.Staged("t"))
	e.DB.Set(func(s *mssqltest.Settings) { s.DuringScan = func() { e.DB.Exec("UPDATE t SET v = 'x'") } })
	e.RunRemedy(e.TryApply().Step("source.shop").Error)
	e.Apply()
	e.ExpectMirror()
}

func TestSimulatedWideningThatTheJobHasNotReached(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.Apply()
	e.DB.Set(func(s *mssqltest.Settings) { s.Stopped = true })
	e.DB.Exec("ALTER TABLE t ALTER COLUMN v nvarchar(40)", "UPDATE t SET v = 'wide'")
	e.Apply()
	e.DB.Set(func(s *mssqltest.Settings) { s.Stopped = false })
	e.DB.CatchUp()
	harness.ExpectOrigin(t, e.Apply(), "staging.t", state.FromStream)
	e.ExpectMirror()
	e.ExpectBlind()
}

func TestSQLServerRebuildWhereSwitchesAreIgnored(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.Apply()
	e.Exec("ALTER TABLE t REBUILD; UPDATE t SET v = 'x'")
	harness.ExpectOrigin(t, e.Apply(), "staging.t", state.FromReload)
	e.Connect(e.DB.URL(), "ignore_switches = true")
	e.Exec("ALTER TABLE t REBUILD; UPDATE t SET v = 'y'")
	harness.ExpectOrigin(t, e.Apply(), "staging.t", state.FromStream)
}

// The simulator takes the table for a partitioned one. On any other, a real server ignores the option.
func TestSimulatedRebuildWhereSwitchesAreForbidden(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY);"+
			harness.EnableCDC("u", ", @allow_partition_switch = 0"),
		harness.Staged("u"))
	e.Apply()
	e.Exec("ALTER TABLE u REBUILD; INSERT INTO u VALUES (1)")
	harness.ExpectOrigin(t, e.Apply(), "staging.u", state.FromStream)
}

// execBefore runs a batch once, just before the first statement that has some text.
func execBefore(e *harness.SQLServerSource, text, batch string) {
	var once sync.Once
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Before = func(statement string) {
			if strings.Contains(statement, text) {
				once.Do(func() { e.DB.Exec(batch) })
			}
		}
	})
}

func TestSimulatedTextThatIsWidenedAfterThePlan(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, v varchar(3)); INSERT INTO t VALUES (1, 'a');",
		harness.Staged("t", harness.BySnapshots))
	execBefore(e, "FROM [dbo].[t]", "ALTER TABLE t ALTER COLUMN v varchar(30); UPDATE t SET v = 'much longer'")
	e.Apply()
	e.Expect("FROM t", "1,much longer")
}

func TestSimulatedBusyTableIsNotTakenForAFilteredOne(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable,
		harness.Staged("t", harness.BySnapshots))
	// Before the scan, and just after it.
	writes := []string{"DELETE FROM t WHERE id = 2", "INSERT INTO t (id) VALUES (2)"}
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Before = func(statement string) {
			if len(writes) == 1 || len(writes) == 2 && strings.Contains(statement, "FROM [dbo].[t]") {
				next := writes[0]
				writes = writes[1:]
				e.DB.Exec(next)
			}
		}
	})
	e.Apply()
	e.Expect("SELECT id FROM t", "1")
	e.Apply()
	e.ExpectMirror()
}

func TestSimulatedIdleEntryAfterALoadIsNoJumpOfTheClock(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.DB.Advance(time.Hour)
	e.DB.Advance(4 * time.Minute)
	e.Apply()
	e.DB.Advance(6 * time.Minute)
	if warnings := e.Apply().Warnings; len(warnings) > 0 {
		t.Error(warnings)
	}
}

func TestSimulatedPolicyThatTheLoginCannotSee(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.DB.Set(func(s *mssqltest.Settings) { s.Policed = "dbo.t" })
	failure := e.TryApply().Step("source.shop").Error
	harness.Contains(t, failure, "has about 2 rows, but only 1 could be read")
	e.RunRemedy(failure)
	harness.Contains(t, harness.Messages(e.Apply().Diags), "Row-level security may hide rows: dbo.t")
}

func TestSimulatedErrorsThatPassRepeatNoFinishedScan(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	scans := countBatches(e, "FROM [dbo].[t]")
	failed := map[string]bool{}
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Waking = 1
		s.DuringScan = func() { e.DB.Exec("UPDATE t SET v = 'x'") }
		s.Refuse = func(batch string) int {
			const deadlock = 1205
			if scans.Load() == 0 || failed[batch] || !strings.Contains(batch, "cdc.lsn_time_mapping") {
				return 0
			}
			failed[batch] = true
			return deadlock
		}
	})
	e.Apply()
	e.ExpectMirror()
	e.Expect("SELECT count(*) FROM changes.t", "2")
	if scans.Load() != 1 || len(failed) < 3 {
		t.Errorf("%d scans, after %d deadlocks", scans.Load(), len(failed))
	}
}

func TestSimulatedRetriedSnapshotIsNotDatedBeforeItsRows(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable,
		harness.Staged("t", harness.BySnapshots))
	e.Apply()
	const deadlock, scan = 1205, "FROM [dbo].[t]"
	later := e.DB.Now().Add(time.Minute)
	failed := false
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Before = func(batch string) {
			if strings.Contains(batch, scan) && !failed {
				e.DB.SetClock(later)
				e.DB.Exec("UPDATE t SET v = 'late' WHERE id = 1")
			}
		}
		s.Refuse = func(batch string) int {
			if !strings.Contains(batch, scan) || failed {
				return 0
			}
			failed = true
			return deadlock
		}
	})
	e.Apply()
	e.Expect("SELECT active_from >= '"+datatype.FormatTime(later)+"' FROM staging.t WHERE v = 'late'", "true")
}

func TestSimulatedJobThatIsBusyOrStopped(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Stopped = true
		s.Pace = 4 * time.Minute
	})
	e.DB.Advance(time.Hour)
	scans := countBatches(e, "FROM [dbo].[t]")
	failure := e.TryApply().Step("source.shop").Error
	harness.Contains(t, failure, "has read nothing for 10 minutes", "EXEC sys.sp_cdc_start_job;")
	if scans.Load() > 0 {
		t.Error("the table was scanned in vain")
	}
	e.DB.Set(func(s *mssqltest.Settings) { s.Scanning = 16 }) // That takes half an hour.
	e.Apply()
	e.ExpectMirror()
}

func TestSimulatedIdleEntryAfterALongScan(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.Apply()
	written := e.DB.Now().Add(time.Minute).Truncate(time.Second)
	e.DB.SlowIdleScan(func() {
		e.DB.SetClock(written)
		e.DB.Exec("DELETE FROM t WHERE id = 2")
		e.DB.Advance(3 * time.Minute)
	})
	e.Apply()
	e.Expect("SELECT complete_through < '"+datatype.FormatTime(written)+"' FROM _chronoform.tables", "true")
	e.Exec("EXEC sys.sp_cdc_start_job")
	e.Apply()
	e.Expect("SELECT active_to FROM staging.t WHERE id = 2", datatype.FormatTime(written))
	e.ExpectBlind()
}

func TestSQLServerIncludedColumnIsNoKey(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE u (id int NOT NULL, v int NOT NULL); "+
			"CREATE UNIQUE INDEX by_id ON u (id) INCLUDE (v);"+
			harness.EnableCDC("u", ", @index_name = 'by_id'"), harness.Staged("u"))
	if key := harness.Change(e.Apply().Plan, "staging.u").Key; fmt.Sprint(key) != "[id]" {
		t.Errorf("the key is %v", key)
	}
}

func TestSQLServerEachByteOfACodePage(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		"CREATE TABLE t (id varchar(9) PRIMARY KEY, v char(3)); INSERT INTO t VALUES (N'a\u0081', N'\u008d');",
		harness.Staged("t"))
	e.Apply()
	e.Exec("INSERT INTO t VALUES (N'b\u009d', N'€')")
	e.Apply()
	e.Expect("FROM t", "a\u0081,\u008d", "b\u009d,€")
}

func TestSimulatedTableThatNoSnapshotCanRead(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable+allowSnapshots,
		harness.Staged("t", harness.BySnapshots))
	e.DB.Set(func(s *mssqltest.Settings) { s.InMemory = "dbo.t" })
	e.Apply()
	e.ExpectMirror()
}

func TestSimulatedLoadHoldsNoLockForLong(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.DB.Fill("dbo.t", 3, 100_002)
	ranges := countBatches(e, "FROM [dbo].[t] WHERE [id] >= @p1 ORDER BY [id]")
	e.Apply()
	e.Expect("SELECT count(*), count(DISTINCT id) FROM t", "100002,100002")
	if ranges.Load() != 2 {
		t.Errorf("the table was read in %d ranges", ranges.Load())
	}
}

func TestSimulatedLockThatIsNotGranted(t *testing.T) {
	t.Parallel()
	const lockTimeout = 1222
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Refuse = func(batch string) int {
			return harness.Either(strings.Contains(batch, "FROM [dbo].[t]"), lockTimeout, 0)
		}
	})
	e.Fails("has held a lock for a minute", "sys.dm_tran_locks")
	e.DB.Set(func(s *mssqltest.Settings) { s.Refuse = nil })
	e.Apply()
}

func TestSimulatedManagedServerGetsItsOwnSQL(t *testing.T) {
	t.Parallel()
	for _, procedure := range []string{"msdb.dbo.rds_cdc_enable_db", "msdb.dbo.gcloudsql_cdc_enable_db"} {
		e := &harness.SQLServerSource{Project: harness.NewEmptyProject(t, harness.DuckDB), DB: mssqltest.Simulate(t)}
		e.DB.Set(func(s *mssqltest.Settings) { s.Cloud = procedure })
		e.DB.Exec(harness.OneCapturedTable, harness.ReaderRights)
		e.Connect(e.DB.URL())
		e.Define(harness.Staged("t"))
		e.RunRemedy(e.Refused("CDC is off", "@supports_net_changes = 0"))
		e.Apply()
	}
}

func TestSQLServerSecondInstanceKeepsTheOptions(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY, card int);"+
			harness.EnableCDC("u", ", @supports_net_changes = 1, @captured_column_list = 'id'"), harness.Staged("u"))
	e.Apply()
	e.Exec("ALTER TABLE u ADD later int")
	e.Define(harness.Staged("u", `exclude_columns = ["card"]`))
	warning := harness.Messages(e.Apply().Diags)
	harness.Contains(t, warning, "@supports_net_changes = 1", "@captured_column_list = N'[id], [later]'")
	e.RunRemedy(warning)
	e.Apply()
	e.Expect("SELECT count(later) FROM u", "0")
}

func TestSQLServerTimePrecision(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		`CREATE TABLE t (id datetime2 PRIMARY KEY, a datetime2, b datetimeoffset, c time); INSERT INTO t VALUES
('2024-01-01T00:00:00.0000001', '2024-01-31T23:59:59.9999999',
  '2024-01-31T10:00:00.1234567+03:00', '10:00:00.0000009');`, harness.Staged("t"))
	harness.Contains(t, fmt.Sprint(harness.Change(e.Apply().Plan, "staging.t").Notes), `time_precision = "microsecond"`)
	e.Connect(e.DB.URL(), `time_precision = "microsecond"`)
	harness.ExpectActions(t, e.Apply().Plan, "rebuild t")
	e.Exec("INSERT INTO t VALUES ('2024-01-01', '2024-02-01', '2024-02-01T00:00:00-01:30', '00:00:01.5')")
	harness.ExpectActions(t, e.ApplyWith(harness.DataOnly).Plan, "refresh t")
	e.Expect("FROM t", "2024-01-01 00:00:00.0000001,2024-01-31 23:59:59.999999,2024-01-31 07:00:00.123456+00,10:00:00",
		"2024-01-01 00:00:00,2024-02-01 00:00:00,2024-02-01 01:30:00+00,00:00:01.5")
	e.Expect("SELECT max(b) FROM changes.t WHERE _origin = 'load'", "2024-01-31 10:00:00.1234567+03:00")
	if types := e.ColumnTypes(); types != "timestamp timestamptz time" {
		t.Errorf("the types are %s", types)
	}
	e.ExpectFindings("")
}

func TestSimulatedInstanceThatStartsAheadOfTheHead(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.Apply()
	e.DB.Exec(
		"CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)",
		harness.EnableCDC("u"),
		"INSERT INTO u VALUES (2)")
	e.Define(harness.Staged("t"), harness.Staged("u"))
	e.Apply()
	e.Exec("INSERT INTO u VALUES (3)")
	e.Apply()
	e.Expect("SELECT id, _origin FROM changes.u", "1,load", "2,load", "3,stream")
}

func TestSimulatedSettingsAreSentOncePerConnection(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.Apply()
	pins := countBatches(e, "SET DEADLOCK_PRIORITY")
	if _, diags := e.Plan(); diags.HasErrors() || pins.Load() != 1 {
		t.Errorf("a plan has sent its settings %d times: %s", pins.Load(), harness.Messages(diags))
	}
}
