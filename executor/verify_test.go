package executor_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner"
)

// expectFindings verifies, and checks all that is not ok.
func (p *project) expectFindings(with source.Audit, want ...string) {
	p.t.Helper()
	var got []string
	p.open(either(with == "", warehouse.Read, warehouse.Write), func(opened *executor.Project) {
		findings, err := opened.Verify(context.Background(), executor.VerifyOptions{Source: with, Limit: 5})
		p.must(err)
		for _, f := range findings {
			if f.Verdict != audit.Agrees && f.Faults == nil {
				got = append(got, fmt.Sprintf("%s %s %s", f.Table.Name, f.Check, f.Verdict)+either(f.Verdict == audit.Failed, ": "+f.Detail, ""))
			}
			for _, fault := range f.Faults {
				got = append(got, fmt.Sprintf("%s %s: %s", f.Table.Name, fault.Key, fault.Detail))
			}
		}
	})
	if diff := cmp.Diff(want, got); diff != "" {
		p.t.Fatalf("findings (-want +got):\n%s", diff)
	}
}

func TestVerifyCatchesRowsChangedByHand(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.apply()
	p.expectFindings("")
	for _, c := range [][]string{
		{"UPDATE serving.s SET n = 7 WHERE g = 2", "s g=2: a version has other values or another period"},
		{"DELETE FROM serving.s WHERE g = 2", "s g=2: a version is missing"},
		{"INSERT INTO serving.s SELECT * FROM serving.s WHERE g = 2", "s g=2: two versions overlap", "s g=2: a version is duplicated"},
		{"UPDATE serving.s SET n = 1 WHERE n = 2", "s g=1: two equal versions touch", "s g=1: a version has other values or another period"},
		{"INSERT INTO serving.s SELECT NULL, 1, active_to, active_to FROM serving.s WHERE g = 2", "s g=NULL: a period is empty", "s g=NULL: a version is extra"},
		{"DELETE FROM staging.t WHERE g = 2", "t id=2: a version is missing", "s g=2: a version is extra"},
		{"DROP VIEW serving.s_changes", "s columns differs"},
	} {
		p.byHand(c[0])
		p.expectFindings("", c[1:]...)
		p.applyWith(planner.Request{Rebuild: addresses("staging.t")})
	}
	p.expectFindings("")
	p.byHand("DELETE FROM changes.t WHERE _op = 'U'")
	p.expectFindings("", "t log differs", "t id=2: a version has other values or another period")
}

func TestVerifyLeavesOutWhatATableHasYetToTakeIn(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`), "serving \"select\" \"s\" {\n from = staging.t\n columns = { n = cast(g, \"bigint\") }\n}")
	p.file("t-1.csv", counterHeader, "I,2024-01-01,1,01")
	p.apply()
	p.file("t-2.csv", counterHeader, "I,2024-01-02,2,x")
	p.fails("serving.s")
	p.expectFindings("")
	p.byHand("UPDATE serving.s SET n = 2")
	p.expectFindings("", "s id=1: a version has other values or another period")
}

// verifiesSource checks a source whose staging.t has the rows 1 and 2.
func (p *project) verifiesSource(write func(string)) {
	p.t.Helper()
	p.apply()
	write("INSERT INTO t VALUES (3, 'c'), (4, 'd'); UPDATE t SET v = 'x' WHERE id = 1; DELETE FROM t WHERE id = 4")
	p.expectFindings(source.AuditValues)
	p.expectFindings(source.AuditCounts)
	p.expect("SELECT count(*) FROM changes.t", "2")
	p.expect("SELECT run, source_rows, warehouse_rows, differing_keys FROM _chronoform.verifications", "2,3,3,0", "3,3,3,")
	p.apply()
	p.expect("SELECT * FROM t", "1,x", "2,b", "3,c")

	// The table agrees with its log here, so only the source can tell.
	p.byHand("UPDATE changes.t SET v = 'y' WHERE id = '2'")
	p.byHand("DELETE FROM changes.t WHERE id IN ('1', '3') OR id = '4' AND _op = 'D'")
	p.applyWith(planner.Request{Adopt: addresses("staging.t")})
	p.expectFindings("")
	p.expectFindings(source.AuditCounts, "t source count differs")
	p.expectFindings(source.AuditValues, "t source count differs",
		"t id=1: only the source has the row", `t id=2: the source has another value in "v"`, "t id=3: only the source has the row", "t id=4: the source lacks the row")
	p.expect("SELECT command, status FROM _chronoform.runs WHERE run > 5", "verify -source -counts,failed", "verify -source,failed")
	p.resync("staging.t")
	p.expectFindings(source.AuditValues)

	p.audit(func(ctx context.Context, a *audit.Auditor) error {
		tables, _ := a.Tables(nil)
		status, err := a.Status(ctx, tables)
		p.must(err)
		blind := status[0].Blind[0]
		for at, warns := range map[time.Time]bool{blind.From: false, blind.From.Add(time.Microsecond): true, blind.To: false} {
			a.Warnings = nil
			if p.must(a.Caveats(ctx, addresses("staging.t"), at)); strings.Contains(fmt.Sprint(a.Warnings), "blind interval") != warns {
				p.t.Fatalf("at %s within %v: %q", at, blind, a.Warnings)
			}
		}
		return nil
	})
}

func (p *project) expectRetains(position, retains string) {
	p.t.Helper()
	p.open(warehouse.Read, func(opened *executor.Project) {
		status, err := opened.Status(context.Background(), nil, true)
		p.must(err)
		contains(p.t, status.Sources[1].Position, position)
		contains(p.t, status.Sources[1].Retains, retains)
	})
}

func TestPostgresIsVerified(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')", staged("t"))
	s.verifiesSource(func(statements string) { s.db.Exec(statements) })
	s.expectRetains("LSN ", " of WAL for the slot chronoform_shop_")
	s.db.Exec("ALTER TABLE t DROP v")
	s.expectFindings(source.AuditValues, "t source count failed: it awaits an apply: it was altered at its source, or has left the stream")
}

func TestSQLServerIsVerified(t *testing.T) {
	e := newERP(t, oneCapturedTable, staged("t"))
	e.verifiesSource(func(statements string) { e.exec(statements) })
	e.expectRetains("LSN 0x", "changes for 72 hours")
}

func TestLiveWritesRaiseNoFalseAlarm(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY)", staged("t"), staged("u", bySnapshots))
	s.apply()
	stop := s.pgbench("\\set id random(1, 50)\nINSERT INTO t VALUES (:id, 0) ON CONFLICT (id) DO UPDATE SET v = t.v + 1;\nDELETE FROM t WHERE id = :id + 1;")
	defer stop()
	s.await("SELECT count(*) > 0 FROM t")
	s.expectFindings(source.AuditValues, "u source count skipped")
	s.db.Exec("TRUNCATE t")
	s.expectFindings(source.AuditCounts, "u source count skipped")
	s.expectFindings(source.AuditValues, "u source count skipped")
}

func TestStatusNamesTheLock(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		p := newCounter(t)
		p.open(warehouse.Write, func(*executor.Project) {
			p.twin().open(warehouse.Read, func(opened *executor.Project) {
				status, err := opened.Status(context.Background(), nil, false)
				if p.must(err); status.Lock == nil || status.Lock.ID != p.heldLock() || status.Tables[0].Rows != 2 {
					t.Errorf("%+v", status)
				}
			})
		})
		p.audit(func(ctx context.Context, a *audit.Auditor) error {
			runs, err := a.Runs(ctx, 9, 9)
			p.must(err)
			steps, err := a.Steps(ctx, 1)
			if got := fmt.Sprint(len(runs), runs[0].Tables, runs[0].Captured, runs[0].Inserted, len(steps)); got != "1 2 2 3 3" {
				t.Errorf("%s: %+v", got, runs)
			}
			return err
		})
	})
}
