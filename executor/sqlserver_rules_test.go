package executor_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Each of these tests is about one rule of internal/harness/mssqltest/README.md.

// count counts from now on the batches that have some text.
func (e *erp) count(text string) *atomic.Int64 {
	var count atomic.Int64
	e.db.Set(func(s *mssqltest.Settings) {
		s.Before = func(batch string) { count.Add(int64(either(strings.Contains(batch, text), 1, 0))) }
	})
	return &count
}

func TestSQLServerDefaultThatCDCLacks(t *testing.T) {
	e := newERP(t, oneCapturedTable+"ALTER TABLE t ADD rank int NOT NULL DEFAULT 7;", staged("t"))
	e.apply()
	e.exec("UPDATE t SET v = 'x' WHERE id = 1")
	o := e.apply()
	e.expectMirror()
	e.expect("SELECT DISTINCT rank FROM staging.t", "7")
	if e.db.Simulator == nil && len(o.diags) == 0 {
		return // Only some editions leave the rows as they are.
	}
	e.expectBlind("staging.t,0,CDC had NULL in a column that cannot be NULL")
	e.mend(messages(o.diags))
	e.apply()
	e.exec("UPDATE t SET v = 'y'")
	expectIntake(t, e.apply(), "staging.t", state.FromStream)
	e.expectMirror()
}

func TestSimulatedDefaultThatCDCLacksAmidALoad(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable+"ALTER TABLE t ADD rank int NOT NULL DEFAULT 7;", staged("t"))
	e.db.Set(func(s *mssqltest.Settings) { s.DuringScan = func() { e.db.Exec("UPDATE t SET v = 'x'") } })
	e.mend(e.try(t.Context(), planner.Request{}).step("source.shop").Error)
	e.apply()
	e.expectMirror()
}

func TestSimulatedWideningThatTheJobHasNotReached(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.apply()
	e.db.Set(func(s *mssqltest.Settings) { s.Stopped = true })
	e.db.Exec("ALTER TABLE t ALTER COLUMN v nvarchar(40)", "UPDATE t SET v = 'wide'")
	e.apply()
	e.db.Set(func(s *mssqltest.Settings) { s.Stopped = false })
	e.db.CatchUp()
	expectIntake(t, e.apply(), "staging.t", state.FromStream)
	e.expectMirror()
	e.expectBlind()
}

func TestSQLServerRebuildWhereSwitchesAreIgnored(t *testing.T) {
	e := newERP(t, oneCapturedTable, staged("t"))
	e.apply()
	e.exec("ALTER TABLE t REBUILD; UPDATE t SET v = 'x'")
	expectIntake(t, e.apply(), "staging.t", state.FromReload)
	e.connect(e.db.URL(), "ignore_switches = true")
	e.exec("ALTER TABLE t REBUILD; UPDATE t SET v = 'y'")
	expectIntake(t, e.apply(), "staging.t", state.FromStream)
}

// The simulator takes the table for a partitioned one. On any other, a real server ignores the option.
func TestSimulatedRebuildWhereSwitchesAreForbidden(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY);"+enableCDC("u", ", @allow_partition_switch = 0"), staged("u"))
	e.apply()
	e.exec("ALTER TABLE u REBUILD; INSERT INTO u VALUES (1)")
	expectIntake(t, e.apply(), "staging.u", state.FromStream)
}

// before runs a batch once, just before the first statement that has some text.
func (e *erp) before(text, batch string) {
	var once sync.Once
	e.db.Set(func(s *mssqltest.Settings) {
		s.Before = func(statement string) {
			if strings.Contains(statement, text) {
				once.Do(func() { e.db.Exec(batch) })
			}
		}
	})
}

func TestSimulatedTextThatIsWidenedAfterThePlan(t *testing.T) {
	e := newSimulatedERP(t, "CREATE TABLE t (id int PRIMARY KEY, v varchar(3)); INSERT INTO t VALUES (1, 'a');", staged("t", bySnapshots))
	e.before("FROM [dbo].[t]", "ALTER TABLE t ALTER COLUMN v varchar(30); UPDATE t SET v = 'much longer'")
	e.apply()
	e.expect("FROM t", "1,much longer")
}

func TestSimulatedBusyTableIsNotTakenForAFilteredOne(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t", bySnapshots))
	writes := []string{"DELETE FROM t WHERE id = 2", "INSERT INTO t (id) VALUES (2)"} // Before the scan, and just after it.
	e.db.Set(func(s *mssqltest.Settings) {
		s.Before = func(statement string) {
			if len(writes) == 1 || len(writes) == 2 && strings.Contains(statement, "FROM [dbo].[t]") {
				next := writes[0]
				writes = writes[1:]
				e.db.Exec(next)
			}
		}
	})
	e.apply()
	e.expect("SELECT id FROM t", "1")
	e.apply()
	e.expectMirror()
}

func TestSimulatedIdleEntryAfterALoadIsNoJumpOfTheClock(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.db.Advance(time.Hour)
	e.db.Advance(4 * time.Minute)
	e.apply()
	e.db.Advance(6 * time.Minute)
	if warnings := e.apply().Warnings; len(warnings) > 0 {
		t.Error(warnings)
	}
}

func TestSimulatedPolicyThatTheLoginCannotSee(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.db.Set(func(s *mssqltest.Settings) { s.Policed = "dbo.t" })
	failure := e.try(t.Context(), planner.Request{}).step("source.shop").Error
	contains(t, failure, "has about 2 rows, but only 1 could be read")
	e.mend(failure)
	contains(t, messages(e.apply().diags), "Row-level security may hide rows: dbo.t")
}

func TestSimulatedErrorsThatPassRepeatNoFinishedScan(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	scans, failed := e.count("FROM [dbo].[t]"), map[string]bool{}
	e.db.Set(func(s *mssqltest.Settings) {
		s.Waking = 1
		s.DuringScan = func() { e.db.Exec("UPDATE t SET v = 'x'") }
		s.Refuse = func(batch string) int {
			const deadlock = 1205
			if scans.Load() == 0 || failed[batch] || !strings.Contains(batch, "cdc.lsn_time_mapping") {
				return 0
			}
			failed[batch] = true
			return deadlock
		}
	})
	e.apply()
	e.expectMirror()
	if e.expect("SELECT count(*) FROM changes.t", "2"); scans.Load() != 1 || len(failed) < 3 {
		t.Errorf("%d scans, after %d deadlocks", scans.Load(), len(failed))
	}
}

func TestSimulatedRetriedSnapshotIsNotDatedBeforeItsRows(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t", bySnapshots))
	e.apply()
	const deadlock, scan = 1205, "FROM [dbo].[t]"
	later, failed := e.db.Now().Add(time.Minute), false
	e.db.Set(func(s *mssqltest.Settings) {
		s.Before = func(batch string) {
			if strings.Contains(batch, scan) && !failed {
				e.db.SetClock(later)
				e.db.Exec("UPDATE t SET v = 'late' WHERE id = 1")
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
	e.apply()
	e.expect("SELECT active_from >= '"+datatype.FormatTime(later)+"' FROM staging.t WHERE v = 'late'", "true")
}

func TestSimulatedJobThatIsBusyOrStopped(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.db.Set(func(s *mssqltest.Settings) { s.Stopped, s.Pace = true, 4*time.Minute })
	e.db.Advance(time.Hour)
	scans := e.count("FROM [dbo].[t]")
	failure := e.try(t.Context(), planner.Request{}).step("source.shop").Error
	if contains(t, failure, "has read nothing for 10 minutes", "EXEC sys.sp_cdc_start_job;"); scans.Load() > 0 {
		t.Error("the table was scanned in vain")
	}
	e.db.Set(func(s *mssqltest.Settings) { s.Scanning = 16 }) // That takes half an hour.
	e.apply()
	e.expectMirror()
}

func TestSimulatedIdleEntryAfterALongScan(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.apply()
	written := e.db.Now().Add(time.Minute).Truncate(time.Second)
	e.db.SlowIdleScan(func() {
		e.db.SetClock(written)
		e.db.Exec("DELETE FROM t WHERE id = 2")
		e.db.Advance(3 * time.Minute)
	})
	e.apply()
	e.expect("SELECT complete_through < '"+datatype.FormatTime(written)+"' FROM _chronoform.tables", "true")
	e.exec("EXEC sys.sp_cdc_start_job")
	e.apply()
	e.expect("SELECT active_to FROM staging.t WHERE id = 2", datatype.FormatTime(written))
	e.expectBlind()
}

func TestSQLServerIncludedColumnIsNoKey(t *testing.T) {
	e := newERP(t, oneCapturedTable+"CREATE TABLE u (id int NOT NULL, v int NOT NULL); CREATE UNIQUE INDEX by_id ON u (id) INCLUDE (v);"+
		enableCDC("u", ", @index_name = 'by_id'"), staged("u"))
	if key := change(e.apply().plan, "staging.u").Key; fmt.Sprint(key) != "[id]" {
		t.Errorf("the key is %v", key)
	}
}

func TestSQLServerEachByteOfACodePage(t *testing.T) {
	e := newERP(t, "CREATE TABLE t (id varchar(9) PRIMARY KEY, v char(3)); INSERT INTO t VALUES (N'a\u0081', N'\u008d');", staged("t"))
	e.apply()
	e.exec("INSERT INTO t VALUES (N'b\u009d', N'€')")
	e.apply()
	e.expect("FROM t", "a\u0081,\u008d", "b\u009d,€")
}

func TestSimulatedTableThatNoSnapshotCanRead(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable+allowSnapshots, staged("t", bySnapshots))
	e.db.Set(func(s *mssqltest.Settings) { s.InMemory = "dbo.t" })
	e.apply()
	e.expectMirror()
}

func TestSimulatedLoadHoldsNoLockForLong(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.db.Fill("dbo.t", 3, 100_002)
	ranges := e.count("FROM [dbo].[t] WHERE [id] >= @p1 ORDER BY [id]")
	e.apply()
	if e.expect("SELECT count(*), count(DISTINCT id) FROM t", "100002,100002"); ranges.Load() != 2 {
		t.Errorf("the table was read in %d ranges", ranges.Load())
	}
}

func TestSimulatedLockThatIsNotGranted(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.db.Set(func(s *mssqltest.Settings) {
		s.Refuse = func(batch string) int { return either(strings.Contains(batch, "FROM [dbo].[t]"), 1222, 0) }
	})
	e.fails("has held a lock for a minute", "sys.dm_tran_locks")
	e.db.Set(func(s *mssqltest.Settings) { s.Refuse = nil })
	e.apply()
}

func TestSimulatedManagedServerGetsItsOwnSQL(t *testing.T) {
	t.Parallel()
	for _, procedure := range []string{"msdb.dbo.rds_cdc_enable_db", "msdb.dbo.gcloudsql_cdc_enable_db"} {
		e := &erp{&project{t: t, dir: t.TempDir()}, mssqltest.Simulate(t)}
		e.db.Set(func(s *mssqltest.Settings) { s.Cloud = procedure })
		e.db.Exec(oneCapturedTable, readerRights)
		e.connect(e.db.URL())
		e.define(staged("t"))
		e.mend(e.refused("CDC is off", "@supports_net_changes = 0"))
		e.apply()
	}
}

func TestSQLServerSecondInstanceKeepsTheOptions(t *testing.T) {
	e := newERP(t, oneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY, card int);"+
		enableCDC("u", ", @supports_net_changes = 1, @captured_column_list = 'id'"), staged("u"))
	e.apply()
	e.exec("ALTER TABLE u ADD later int")
	e.define(staged("u", `exclude_columns = ["card"]`))
	warning := messages(e.apply().diags)
	contains(t, warning, "@supports_net_changes = 1", "@captured_column_list = N'[id], [later]'")
	e.mend(warning)
	e.apply()
	e.expect("SELECT count(later) FROM u", "0")
}

func TestSQLServerTimePrecision(t *testing.T) {
	e := newERP(t, `CREATE TABLE t (id datetime2 PRIMARY KEY, a datetime2, b datetimeoffset, c time); INSERT INTO t VALUES
('2024-01-01T00:00:00.0000001', '2024-01-31T23:59:59.9999999', '2024-01-31T10:00:00.1234567+03:00', '10:00:00.0000009');`, staged("t"))
	contains(t, fmt.Sprint(change(e.apply().plan, "staging.t").Notes), `time_precision = "microsecond"`)
	e.connect(e.db.URL(), `time_precision = "microsecond"`)
	expectActions(t, e.apply().plan, "rebuild t")
	e.exec("INSERT INTO t VALUES ('2024-01-01', '2024-02-01', '2024-02-01T00:00:00-01:30', '00:00:01.5')")
	expectActions(t, e.applyWith(dataOnly).plan, "refresh t")
	e.expect("FROM t", "2024-01-01 00:00:00.0000001,2024-01-31 23:59:59.999999,2024-01-31 07:00:00.123456+00,10:00:00",
		"2024-01-01 00:00:00,2024-02-01 00:00:00,2024-02-01 01:30:00+00,00:00:01.5")
	e.expect("SELECT max(b) FROM changes.t WHERE _origin = 'load'", "2024-01-31 10:00:00.1234567+03:00")
	if types := columnTypes(e.project); types != "timestamp timestamptz time" {
		t.Errorf("the types are %s", types)
	}
	e.expectFindings("")
}

func TestSimulatedInstanceThatStartsAheadOfTheHead(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.apply()
	e.db.Exec("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)", enableCDC("u"), "INSERT INTO u VALUES (2)")
	e.define(staged("t"), staged("u"))
	e.apply()
	e.exec("INSERT INTO u VALUES (3)")
	e.apply()
	e.expect("SELECT id, _origin FROM changes.u", "1,load", "2,load", "3,stream")
}

func TestSimulatedSettingsAreSentOncePerConnection(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.apply()
	pins := e.count("SET DEADLOCK_PRIORITY")
	if _, diags := e.plan(); diags.HasErrors() || pins.Load() != 1 {
		t.Errorf("a plan has sent its settings %d times: %s", pins.Load(), messages(diags))
	}
}
