package executor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/planner"
)

func (e *erp) moveTo(zone, windowsName string) {
	location, err := time.LoadLocation(zone)
	e.must(err)
	e.db.Set(func(s *mssqltest.Settings) { s.Zone, s.ZoneName = location, windowsName })
}

func (e *erp) completeThrough() time.Time {
	instant, err := datatype.ParseTime(e.query("SELECT min(complete_through) FROM _chronoform.tables")[0].rows[0])
	e.must(err)
	return instant
}

func TestSimulatedDaylightSaving(t *testing.T) {
	for name, c := range map[string]struct{ zone, windowsName, change string }{
		"spring":                {"Europe/Warsaw", "Central European Standard Time", "2024-03-31 01:00"},
		"autumn":                {"Europe/Warsaw", "Central European Standard Time", "2024-10-27 01:00"},
		"autumn, west":          {"America/New_York", "Eastern Standard Time", "2024-11-03 06:00"},
		"by half an hour, east": {"Australia/Lord_Howe", "Lord Howe Standard Time", "2024-04-06 15:00"},
	} {
		for _, applyEvery := range either(soaking, []int{1, 3, 100}, []int{3, 100}) {
			t.Run(fmt.Sprintf("%s/every %d", name, applyEvery), func(t *testing.T) {
				t.Parallel()
				change, _ := datatype.ParseTime(c.change)
				db := mssqltest.Simulate(t)
				db.SetClock(change.Add(-2 * time.Hour))
				e := newERPOn(t, db, "CREATE TABLE t (id int PRIMARY KEY)", staged("t"))
				e.moveTo(c.zone, c.windowsName)
				e.db.Advance(6 * time.Minute)
				e.apply()
				var want []string
				for i, minutes := range []int{-70, -50, -1, 0, 10, 20, 59, 60} {
					at := change.Add(time.Duration(minutes) * time.Minute)
					e.db.SetClock(at)
					if e.exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", i)); (i+1)%applyEvery == 0 {
						e.apply()
					}
					want = append(want, fmt.Sprintf("%d,%s", i, datatype.FormatTime(at)))
				}
				e.apply()
				e.expect("SELECT id, active_from FROM staging.t", want...)
			})
		}
	}
}

func TestSimulatedClockStepsBack(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY);"+enableCDC("u"), staged("t"), staged("u"))
	before := e.db.Now()
	e.apply()
	if loaded := e.completeThrough(); loaded.Before(before) || loaded.After(e.db.Now()) {
		t.Errorf("the load is at %s, not after %s", loaded, before)
	}
	ten := time.Date(2023, 12, 18, 10, 0, 0, 0, time.UTC)
	e.db.SetClock(ten)
	e.db.Exec("INSERT INTO u VALUES (1)")
	e.db.SetClock(ten.Add(-3 * time.Millisecond))
	e.exec("UPDATE t SET v = 'later' WHERE id = 1")
	e.apply()
	e.expect("SELECT active_from FROM staging.t WHERE v = 'later'", "2023-12-18 10:00:00")
	if got := e.completeThrough(); !got.Equal(ten.Add(-time.Microsecond)) {
		t.Errorf("it is complete through %s, though a commit may still tie", got)
	}

	e.db.SetClock(ten.Add(-time.Second))
	e.exec("UPDATE t SET v = 'last' WHERE id = 1")
	if change(e.apply().plan, "staging.t").Restates {
		t.Error("complete time is restated")
	}
	e.expect("SELECT v, active_from FROM staging.t WHERE id = 1 AND v <> 'a'", "last,2023-12-18 10:00:00")
}

func TestSimulatedTimeZoneMustBeKnownAndRight(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.db.Set(func(s *mssqltest.Settings) { s.Version = 15 })
	e.refused("Unknown time zone", "UTC+03:00")
	e.connect(e.db.URL(), `timezone = "Europe/Warsaw"`)
	e.refused("Wrong time zone", "Europe/Warsaw is at UTC+01:00 now, but the server is at UTC+03:00")
	e.connect(e.db.URL(), `timezone = "Europe/Istanbul"`)
	e.apply()

	e.moveTo("UTC", "UTC")
	e.db.Set(func(s *mssqltest.Settings) { s.Version, s.Edition = 12, 5 })
	e.connect(e.db.URL())
	contains(t, messages(e.apply().diags), "Time zone has changed")
	e.db.Set(func(s *mssqltest.Settings) { s.Edition = 3 })
	e.refused("older than SQL Server 2016")
}

func TestSimulatedQuietTableOutlastsTheRetention(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	for range 6 {
		if o := e.apply(); len(o.diags) > 0 || e.db.Now().Sub(e.completeThrough()) > 11*time.Minute {
			t.Fatalf("it is complete through %s: %s", e.completeThrough(), messages(o.diags))
		}
		e.db.Advance(24 * time.Hour)
		e.db.CleanUp()
	}
	e.db.Advance(29 * time.Hour)
	if _, diags := e.plan(); len(diags) > 0 {
		t.Errorf("over a quarter of the retention is left: %s", messages(diags))
	}
	e.db.Advance(2 * time.Hour)
	_, diags := e.plan()
	contains(t, messages(diags), "Changes will soon be removed", "55 hours behind", "keeps changes for 72 hours. That is the default")

	e.db.Exec("GRANT SELECT ON msdb.dbo.cdc_jobs TO $user")
	e.mend(messages(diags))
	if _, diags := e.plan(); len(diags) > 0 {
		t.Errorf("the retention was raised: %s", messages(diags))
	}
	e.db.Advance(4 * 24 * time.Hour)
	e.db.CleanUp()
	e.refused("the cleanup job may have removed changes")
}

func TestSimulatedStoppedCaptureJob(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY);"+enableCDC("u"), staged("t"))
	e.apply()
	e.db.Set(func(s *mssqltest.Settings) { s.Stopped, s.Pace = true, 4*time.Minute })
	written := e.db.Now()
	e.db.Exec("DELETE FROM t WHERE id = 2")
	e.db.Advance(time.Hour)
	if contains(t, messages(e.apply().diags), "Capture job is stopped or behind"); !e.completeThrough().Before(written) {
		t.Errorf("it claims to be complete through %s", e.completeThrough())
	}
	e.define(staged("t"), staged("u"))
	e.fails("the capture job has read nothing for 10 minutes")
	e.db.Exec("CREATE TABLE w (id int PRIMARY KEY)", enableCDC("w"))
	e.define(staged("t"), staged("w"))
	e.mend(e.try(t.Context(), planner.Request{}).step("source.shop").Error)
	e.apply()
	e.expect("SELECT active_to FROM staging.t WHERE id = 2", datatype.FormatTime(written))
}

func TestSimulatedLoadAgreesWithAnLSN(t *testing.T) {
	for name, setUp := range map[string]func(*erp){
		"read committed":     func(*erp) {},
		"snapshot isolation": func(e *erp) { e.db.Exec(allowSnapshots) },
		"scans not visible": func(e *erp) {
			e.db.Exec("REVOKE VIEW DATABASE STATE FROM $user")
			e.db.Set(func(s *mssqltest.Settings) { s.Pace = time.Minute })
			_, diags := e.plan()
			contains(e.t, messages(diags), "GRANT VIEW DATABASE STATE")
		},
		"held back by a replica": func(e *erp) {
			polls := 0
			e.db.Set(func(s *mssqltest.Settings) {
				s.HeldBack, s.Pace = true, time.Minute
				s.Before = func(batch string) {
					if strings.HasPrefix(batch, "SELECT SYSUTCDATETIME()") {
						polls++
						e.db.Set(func(s *mssqltest.Settings) { s.HeldBack = polls < 6 })
					}
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newSimulatedERP(t, "CREATE TABLE t (id varchar(5) PRIMARY KEY, n int); INSERT INTO t VALUES ('a', 0), ('b', 0), ('c', 0), ('d', 0), ('e', 0), ('f', 0)", staged("t"))
			setUp(e)
			for range 150 { // More than the job reads in one go.
				e.db.Exec("UPDATE t SET n = n + 1 WHERE id = 'f'")
			}
			e.db.Set(func(s *mssqltest.Settings) {
				s.DuringScan = func() {
					e.db.Exec("UPDATE t SET id = 'z' WHERE id = 'a'", "UPDATE t SET id = 'B' WHERE id = 'b'", "DELETE FROM t WHERE id = 'c'", "UPDATE t SET n = n + 1",
						"INSERT INTO t VALUES ('g', 0), ('h', 0)", "DELETE FROM t WHERE id = 'g'")
				}
			})
			e.apply()
			e.expectMirror()
			e.db.CatchUp()
			e.apply()
			e.expect("SELECT DISTINCT _origin FROM changes.t", "load")
		})
	}
}

func TestSimulatedRestoreIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		newFork bool
		writes  int
	}{"the database was restored": {true, 3}, "is behind the warehouse": {false, 0}, "has another past": {false, 3}} {
		t.Run(name, func(t *testing.T) {
			e := newSimulatedERP(t, oneCapturedTable, staged("t"))
			e.apply()
			restore := e.db.Backup()
			e.exec("UPDATE t SET v = 'lost' WHERE id = 1")
			e.apply()
			restore(c.newFork)
			for range c.writes {
				e.exec("INSERT INTO t VALUES (3, 'c'); DELETE FROM t WHERE id = 3")
			}
			e.refused("Changes may be missing", name, "-resync source.shop")
			e.resync("source.shop")
			e.exec("DELETE FROM t WHERE id = 2")
			e.apply()
			e.expectVersions("staging.t", "1,a,1-2", "1,lost,2-3", "1,a,3-", "2,b,1-4")
		})
	}
}

func TestSimulatedCommitFromTheFuture(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.apply()
	after := e.db.Now().Add(time.Hour).Truncate(time.Second)
	e.db.JumpClock(time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC))
	e.db.Exec("UPDATE t SET v = 'jumped' WHERE id = 1")
	e.refused("Wrong clock", "2099-01-01", "Set the clock")

	e.db.JumpClock(after)
	e.exec("UPDATE t SET v = 'after' WHERE id = 2")
	contains(t, fmt.Sprint(e.apply().Warnings), "The clock of source.shop has jumped", "2099-01-01")
	e.expectMirror()
	e.expect("SELECT v, active_from FROM staging.t WHERE active_from >= '"+datatype.FormatTime(after)+"'",
		"after,"+datatype.FormatTime(after))
	e.expectBlind("staging.t,0,the server's clock jumped")
}
