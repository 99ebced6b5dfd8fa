package sqlserver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
)

func moveTo(e *harness.SQLServerSource, zone, windowsName string) {
	location, err := time.LoadLocation(zone)
	e.Must(err)
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Zone = location
		s.ZoneName = windowsName
	})
}

func completeThrough(e *harness.SQLServerSource) time.Time {
	instant, err := datatype.ParseTime(e.Rows("SELECT min(complete_through) FROM _chronoform.tables")[0])
	e.Must(err)
	return instant
}

func TestSimulatedDaylightSaving(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ zone, windowsName, change string }{
		"spring":                {"Europe/Warsaw", "Central European Standard Time", "2024-03-31 01:00"},
		"autumn":                {"Europe/Warsaw", "Central European Standard Time", "2024-10-27 01:00"},
		"autumn, west":          {"America/New_York", "Eastern Standard Time", "2024-11-03 06:00"},
		"by half an hour, east": {"Australia/Lord_Howe", "Lord Howe Standard Time", "2024-04-06 15:00"},
	} {
		for _, applyEvery := range harness.Either(harness.Soaking(), []int{1, 3, 100}, []int{3, 100}) {
			t.Run(fmt.Sprintf("%s/every %d", name, applyEvery), func(t *testing.T) {
				t.Parallel()
				change, _ := datatype.ParseTime(c.change)
				db := mssqltest.Simulate(t)
				db.SetClock(change.Add(-2 * time.Hour))
				e := harness.NewSQLServerSourceOn(t, harness.DuckDB, db, "CREATE TABLE t (id int PRIMARY KEY)",
					harness.Staged("t"))
				moveTo(e, c.zone, c.windowsName)
				e.DB.Advance(6 * time.Minute)
				e.Apply()
				var want []string
				for i, minutes := range []int{-70, -50, -1, 0, 10, 20, 59, 60} {
					at := change.Add(time.Duration(minutes) * time.Minute)
					e.DB.SetClock(at)
					e.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", i))
					if (i+1)%applyEvery == 0 {
						e.Apply()
					}
					want = append(want, fmt.Sprintf("%d,%s", i, datatype.FormatTime(at)))
				}
				e.Apply()
				e.Expect("SELECT id, active_from FROM staging.t", want...)
			})
		}
	}
}

func TestSimulatedClockStepsBack(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY);"+harness.EnableCDC("u"),
		harness.Staged("t"),
		harness.Staged("u"))
	before := e.DB.Now()
	e.Apply()
	if loaded := completeThrough(e); loaded.Before(before) || loaded.After(e.DB.Now()) {
		t.Errorf("the load is at %s, not after %s", loaded, before)
	}
	ten := time.Date(2023, 12, 18, 10, 0, 0, 0, time.UTC)
	e.DB.SetClock(ten)
	e.DB.Exec("INSERT INTO u VALUES (1)")
	e.DB.SetClock(ten.Add(-3 * time.Millisecond))
	e.Exec("UPDATE t SET v = 'later' WHERE id = 1")
	e.Apply()
	e.Expect("SELECT active_from FROM staging.t WHERE v = 'later'", "2023-12-18 10:00:00")
	if got := completeThrough(e); !got.Equal(ten.Add(-time.Microsecond)) {
		t.Errorf("it is complete through %s, though a commit may still tie", got)
	}

	e.DB.SetClock(ten.Add(-time.Second))
	e.Exec("UPDATE t SET v = 'last' WHERE id = 1")
	if harness.Change(e.Apply().Plan, "staging.t").Restates {
		t.Error("complete time is restated")
	}
	e.Expect("SELECT v, active_from FROM staging.t WHERE id = 1 AND v <> 'a'", "last,2023-12-18 10:00:00")
}

func TestSimulatedTimeZoneMustBeKnownAndRight(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.DB.Set(func(s *mssqltest.Settings) { s.Version = 15 })
	e.Refused("Unknown time zone", "UTC+03:00")
	e.Connect(e.DB.URL(), `timezone = "Europe/Warsaw"`)
	e.Refused("Wrong time zone", "Europe/Warsaw is at UTC+01:00 now, but the server is at UTC+03:00")
	e.Connect(e.DB.URL(), `timezone = "Europe/Istanbul"`)
	e.Apply()

	moveTo(e, "UTC", "UTC")
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Version = 12
		s.Edition = 5
	})
	e.Connect(e.DB.URL())
	harness.Contains(t, harness.Messages(e.Apply().Diags), "Time zone has changed")
	e.DB.Set(func(s *mssqltest.Settings) { s.Edition = 3 })
	e.Refused("older than SQL Server 2016")
}

func TestSimulatedQuietTableOutlastsTheRetention(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	for range 6 {
		if o := e.Apply(); len(o.Diags) > 0 || e.DB.Now().Sub(completeThrough(e)) > 11*time.Minute {
			t.Fatalf("it is complete through %s: %s", completeThrough(e), harness.Messages(o.Diags))
		}
		e.DB.Advance(24 * time.Hour)
		e.DB.CleanUp()
	}
	e.DB.Advance(29 * time.Hour)
	if _, diags := e.Plan(); len(diags) > 0 {
		t.Errorf("over a quarter of the retention is left: %s", harness.Messages(diags))
	}
	e.DB.Advance(2 * time.Hour)
	_, diags := e.Plan()
	harness.Contains(t, harness.Messages(diags),
		"Changes will soon be removed",
		"55 hours behind",
		"keeps changes for 72 hours. That is the default")

	e.DB.Exec("GRANT SELECT ON msdb.dbo.cdc_jobs TO $user")
	e.RunRemedy(harness.Messages(diags))
	if _, diags := e.Plan(); len(diags) > 0 {
		t.Errorf("the retention was raised: %s", harness.Messages(diags))
	}
	e.DB.Advance(4 * 24 * time.Hour)
	e.DB.CleanUp()
	e.Refused("the cleanup job may have removed changes")
}

func TestSimulatedStoppedCaptureJob(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB,
		harness.OneCapturedTable+"CREATE TABLE u (id int PRIMARY KEY);"+harness.EnableCDC("u"), harness.Staged("t"))
	e.Apply()
	e.DB.Set(func(s *mssqltest.Settings) {
		s.Stopped = true
		s.Pace = 4 * time.Minute
	})
	written := e.DB.Now()
	e.DB.Exec("DELETE FROM t WHERE id = 2")
	e.DB.Advance(time.Hour)
	harness.Contains(t, harness.Messages(e.Apply().Diags), "Capture job is stopped or behind")
	if !completeThrough(e).Before(written) {
		t.Errorf("it claims to be complete through %s", completeThrough(e))
	}
	e.Define(harness.Staged("t"), harness.Staged("u"))
	e.Fails("the capture job has read nothing for 10 minutes")
	e.DB.Exec("CREATE TABLE w (id int PRIMARY KEY)", harness.EnableCDC("w"))
	e.Define(harness.Staged("t"), harness.Staged("w"))
	e.RunRemedy(e.TryApply().Step("source.shop").Error)
	e.Apply()
	e.Expect("SELECT active_to FROM staging.t WHERE id = 2", datatype.FormatTime(written))
}

func TestSimulatedLoadAgreesWithAnLSN(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*harness.SQLServerSource){
		"read committed":     func(*harness.SQLServerSource) {},
		"snapshot isolation": func(e *harness.SQLServerSource) { e.DB.Exec(allowSnapshots) },
		"scans not visible": func(e *harness.SQLServerSource) {
			e.DB.Exec("REVOKE VIEW DATABASE STATE FROM $user")
			e.DB.Set(func(s *mssqltest.Settings) { s.Pace = time.Minute })
			_, diags := e.Plan()
			harness.Contains(e.T, harness.Messages(diags), "GRANT VIEW DATABASE STATE")
		},
		"held back by a replica": func(e *harness.SQLServerSource) {
			polls := 0
			e.DB.Set(func(s *mssqltest.Settings) {
				s.HeldBack = true
				s.Pace = time.Minute
				s.Before = func(batch string) {
					if strings.HasPrefix(batch, "SELECT SYSUTCDATETIME()") {
						polls++
						e.DB.Set(func(s *mssqltest.Settings) { s.HeldBack = polls < 6 })
					}
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.NewSimulatedSource(t, harness.DuckDB,
				"CREATE TABLE t (id varchar(5) PRIMARY KEY, n int); "+
					"INSERT INTO t VALUES ('a', 0), ('b', 0), ('c', 0), ('d', 0), ('e', 0), ('f', 0)",
				harness.Staged("t"))
			setUp(e)
			for range 150 { // More than the job reads in one go.
				e.DB.Exec("UPDATE t SET n = n + 1 WHERE id = 'f'")
			}
			e.DB.Set(func(s *mssqltest.Settings) {
				s.DuringScan = func() {
					e.DB.Exec(
						"UPDATE t SET id = 'z' WHERE id = 'a'",
						"UPDATE t SET id = 'B' WHERE id = 'b'",
						"DELETE FROM t WHERE id = 'c'",
						"UPDATE t SET n = n + 1",
						"INSERT INTO t VALUES ('g', 0), ('h', 0)",
						"DELETE FROM t WHERE id = 'g'")
				}
			})
			e.Apply()
			e.ExpectMirror()
			e.DB.CatchUp()
			e.Apply()
			e.Expect("SELECT DISTINCT _origin FROM changes.t", "load")
		})
	}
}

func TestSimulatedRestoreIsNoticed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		newFork bool
		writes  int
	}{"the database was restored": {true, 3}, "is behind the warehouse": {false, 0}, "has another past": {false, 3}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
			e.Apply()
			restore := e.DB.Backup()
			e.Exec("UPDATE t SET v = 'lost' WHERE id = 1")
			e.Apply()
			restore(c.newFork)
			for range c.writes {
				e.Exec("INSERT INTO t VALUES (3, 'c'); DELETE FROM t WHERE id = 3")
			}
			e.Refused("Changes may be missing", name, "-resync source.shop")
			e.Resync("source.shop")
			e.Exec("DELETE FROM t WHERE id = 2")
			e.Apply()
			e.ExpectVersions("staging.t", "1,a,1-2", "1,lost,2-3", "1,a,3-", "2,b,1-4")
		})
	}
}

func TestSimulatedCommitFromTheFuture(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.Apply()
	after := e.DB.Now().Add(time.Hour).Truncate(time.Second)
	e.DB.JumpClock(time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC))
	e.DB.Exec("UPDATE t SET v = 'jumped' WHERE id = 1")
	e.Refused("Wrong clock", "2099-01-01", "Set the clock")

	e.DB.JumpClock(after)
	e.Exec("UPDATE t SET v = 'after' WHERE id = 2")
	harness.Contains(t, fmt.Sprint(e.Apply().Warnings), "The clock of source.shop has jumped", "2099-01-01")
	e.ExpectMirror()
	e.Expect("SELECT v, active_from FROM staging.t WHERE active_from >= '"+datatype.FormatTime(after)+"'",
		"after,"+datatype.FormatTime(after))
	e.ExpectBlind("staging.t,0,the server's clock jumped")
}
