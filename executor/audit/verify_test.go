package audit_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

func TestVerifyCatchesRowsChangedByHand(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.Apply()
		p.ExpectFindings("")
		for _, c := range []struct {
			statement string
			findings  []string
		}{
			{
				statement: "UPDATE serving.s SET n = 7 WHERE g = 2",
				findings:  []string{"s g=2: a version has other values or another period"},
			},
			{
				statement: "DELETE FROM serving.s WHERE g = 2",
				findings:  []string{"s g=2: a version is missing"},
			},
			{
				statement: "INSERT INTO serving.s SELECT * FROM serving.s WHERE g = 2",
				findings:  []string{"s g=2: two versions overlap", "s g=2: a version is duplicated"},
			},
			{
				statement: "UPDATE serving.s SET n = 1 WHERE n = 2",
				findings: []string{
					"s g=1: two equal versions touch",
					"s g=1: a version has other values or another period",
				},
			},
			{
				statement: "INSERT INTO serving.s SELECT NULL, 1, active_to, active_to FROM serving.s WHERE g = 2",
				findings:  []string{"s g=NULL: a period is empty", "s g=NULL: a version is extra"},
			},
			{
				statement: "DELETE FROM staging.t WHERE g = 2",
				findings:  []string{"t id=2: a version is missing", "s g=2: a version is extra"},
			},
			{
				statement: "DROP VIEW serving.s_changes",
				findings:  []string{"s columns differs"},
			},
		} {
			p.ByHand(c.statement)
			p.ExpectFindings("", c.findings...)
			p.ApplyWith(planner.Request{Rebuild: harness.Addresses("staging.t")})
		}
		p.ExpectFindings("")
		p.ByHand("DELETE FROM changes.t WHERE _op = 'U'")
		p.ExpectFindings("", "t log differs", "t id=2: a version has other values or another period")
	})
}

func TestVerifyLeavesOutWhatATableHasYetToTakeIn(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`),
		harness.Serving("select", "s", "from = staging.t", `columns = { n = cast(g, "bigint") }`))
	p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,01")
	p.Apply()
	p.File("t-2.csv", harness.CounterHeader, "I,2024-01-02,2,x")
	p.Fails("serving.s")
	p.ExpectFindings("")
	p.ByHand("UPDATE serving.s SET n = 2")
	p.ExpectFindings("", "s id=1: a version has other values or another period")
}

// verifiesSource checks verify -source on a project whose staging.t has the rows 1 and 2.
func verifiesSource(p *harness.Project, write func(string)) {
	p.T.Helper()
	p.Apply()
	write("INSERT INTO t VALUES (3, 'c'), (4, 'd'); UPDATE t SET v = 'x' WHERE id = 1; DELETE FROM t WHERE id = 4")
	p.ExpectFindings(source.AuditValues)
	p.ExpectFindings(source.AuditCounts)
	p.Expect("SELECT count(*) FROM changes.t", "2")
	p.Expect("SELECT run, source_rows, warehouse_rows, differing_keys FROM _chronoform.verifications",
		"2,3,3,0",
		"3,3,3,")
	p.Apply()
	p.Expect("SELECT * FROM t", "1,x", "2,b", "3,c")

	// The table agrees with its log here, so only the source can tell.
	p.ByHand("UPDATE changes.t SET v = 'y' WHERE id = '2'")
	p.ByHand("DELETE FROM changes.t WHERE id IN ('1', '3') OR id = '4' AND _op = 'D'")
	p.ApplyWith(planner.Request{Adopt: harness.Addresses("staging.t")})
	p.ExpectFindings("")
	p.ExpectFindings(source.AuditCounts, "t source count differs")
	p.ExpectFindings(source.AuditValues,
		"t source count differs",
		"t id=1: only the source has the row",
		`t id=2: the source has another value in "v"`,
		"t id=3: only the source has the row",
		"t id=4: the source lacks the row")
	p.Expect("SELECT command, status FROM _chronoform.runs WHERE run > 5",
		"verify -source -counts,failed",
		"verify -source,failed")
	p.Resync("staging.t")
	p.ExpectFindings(source.AuditValues)

	withAuditor(p, func(ctx context.Context, a *audit.Auditor) error {
		tables, _ := a.Tables(nil)
		status, err := a.Status(ctx, tables)
		p.Must(err)
		blind := status[0].Blind[0]
		isBlind := map[time.Time]bool{blind.From: false, blind.From.Add(time.Microsecond): true, blind.To: false}
		for at, warns := range isBlind {
			a.Warnings = nil
			p.Must(a.Caveats(ctx, harness.Addresses("staging.t"), at))
			if strings.Contains(fmt.Sprint(a.Warnings), "blind interval") != warns {
				p.T.Fatalf("at %s within %v: %q", at, blind, a.Warnings)
			}
		}
		return nil
	})
}

func expectRetains(p *harness.Project, position, retains string) {
	p.T.Helper()
	p.Open(warehouse.Read, func(opened *executor.Project) {
		status, err := opened.Status(context.Background(), nil, true)
		p.Must(err)
		harness.Contains(p.T, status.Sources[1].Position, position)
		harness.Contains(p.T, status.Sources[1].Retains, retains)
	})
}

func TestPostgresIsVerified(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		s := harness.NewPostgresSource(t, w,
			"CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')", harness.Staged("t"))
		verifiesSource(s.Project, func(statements string) { s.DB.Exec(statements) })
		expectRetains(s.Project, "LSN ", " of WAL for the slot chronoform_shop_")
		s.DB.Exec("ALTER TABLE t DROP v")
		s.ExpectFindings(source.AuditValues,
			"t source count failed: it awaits an apply: it was altered at its source, or has left the stream")
	})
}

func TestSQLServerIsVerified(t *testing.T) {
	t.Parallel()
	e := harness.NewSQLServerSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	verifiesSource(e.Project, func(statements string) { e.Exec(statements) })
	expectRetains(e.Project, "LSN 0x", "changes for 72 hours")
}

func TestLiveWritesRaiseNoFalseAlarm(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY)",
		harness.Staged("t"),
		harness.Staged("u", harness.BySnapshots))
	s.Apply()
	stop := s.Pgbench(`\set id random(1, 50)
INSERT INTO t VALUES (:id, 0) ON CONFLICT (id) DO UPDATE SET v = t.v + 1;
DELETE FROM t WHERE id = :id + 1;`)
	defer stop()
	s.DB.Await("SELECT count(*) > 0 FROM t")
	s.ExpectFindings(source.AuditValues, "u source count skipped")
	s.DB.Exec("TRUNCATE t")
	s.ExpectFindings(source.AuditCounts, "u source count skipped")
	s.ExpectFindings(source.AuditValues, "u source count skipped")
}
