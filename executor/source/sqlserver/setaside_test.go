package sqlserver_test

import (
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

func TestSQLServerChangesWaitWhileATableIsSetAside(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.CalmTable+harness.EnableCDC("calm")+
			"CREATE TABLE t (id int PRIMARY KEY, v nvarchar(9)); INSERT INTO t VALUES (1, '0')",
		harness.Staged("calm"),
		harness.Staged("t"))
	e.Apply()
	e.Spy = harness.RefusingLogOfT()
	for _, value := range []string{"many", "2"} {
		e.Exec("BEGIN TRANSACTION; UPDATE calm SET n = n + 1; UPDATE t SET v = '" + value + "'; COMMIT")
		e.SetsAside(harness.ErrLogFull.Error())
		e.Expect("FROM calm", e.DB.Exec("SELECT * FROM calm")...)
	}
	e.Spy = nil
	e.Recovers(planner.Request{})
	e.ExpectVersions("staging.calm", "1,0,1-2", "1,1,2-3", "1,2,3-")
	e.ExpectVersions("staging.t", "1,0,1-2", "1,many,2-3", "1,2,3-")
	e.ExpectBlind()
}

func TestSQLServerGapStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB,
		harness.CalmTable+harness.EnableCDC("calm")+harness.OneCapturedTable,
		harness.Staged("calm"),
		harness.Staged("t"))
	e.Apply()
	e.Exec(disableCDC("dbo_t"), "DELETE FROM t WHERE id = 1", harness.EnableCDC("t"), "UPDATE calm SET n = 1")
	e.SetsAside("Changes may be missing", "-resync staging.t")
	e.Expect("FROM calm", "1,1")
	e.Recovers(planner.Request{Resync: harness.Addresses("staging.t")})
	e.ExpectMirror()
	e.Expect("SELECT address, differences FROM _chronoform.blind_intervals", "staging.t,1")
}
