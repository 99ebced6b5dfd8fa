package planner_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

// renamedCounter returns the counter's blocks with t renamed to u and s to z, and then the moved blocks.
func renamedCounter() []string {
	return []string{
		edited([]string{harness.Staging("t", `"id"`), harness.Counted},
			`staging "t"`, `staging "u"`, "staging.t", "staging.u", `"s"`, `"z"`),
		harness.Moved("staging.t", "staging.between"),
		harness.Moved("staging.between", "staging.u"),
		harness.Moved("serving.s", "serving.z"),
	}
}

func TestMovedTableKeepsItsData(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.Must(os.Remove(filepath.Join(p.Dir, "data", "t-1.csv")))
		p.Define(renamedCounter()...)
		harness.ExpectActions(t, p.Apply().Plan, "move u, move z")
		p.ExpectTimeline("serving.z", "1,2,01-01,01-02", "1,1,01-02,open", "2,1,01-02,open")
		p.Expect("SELECT (SELECT count(*) FROM changes.u), (SELECT count(*) "+
			"FROM serving.z_current), (SELECT count(*) FROM _chronoform.files WHERE address = 'staging.u')",
			"3,2,2")
		p.Expect("SELECT action FROM _chronoform.run_steps WHERE run = 2 AND address = 'serving.z'", "move", "refresh")
		harness.ExpectActions(t, p.Apply().Plan, "")

		// The old names are free again.
		p.Define(append(renamedCounter()[:1], harness.Staging("t", `"id"`), harness.Counted)...)
		harness.ExpectActions(t, p.Apply().Plan, "create t, create s")
		p.Define(renamedCounter()...)
		p.Refused("Both tables exist: The warehouse has staging.t and staging.u")
	})
}

// What is applied must fit together even if the run gets no further than its first move.
func TestScheduleGoesOnAfterHalfAMove(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.Define(renamedCounter()...)
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			if strings.Contains(statement, "SET address = 'serving.z'") {
				return "", errors.New("gone")
			}
			return statement, nil
		}}
		p.Fails("move it from serving.s", "gone")
		p.Spy = nil
		harness.ExpectActions(t, p.ApplyWith(planner.Request{DataOnly: true}).Plan, "refresh u, refresh s")
		p.Expect("SELECT g, n FROM serving.s_current", "1,1", "2,1")
		harness.ExpectActions(t, p.TryApply().Plan, "move z")
	})
}

func TestMoveRespectsWhatIsNotManaged(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.ByHand("CREATE TABLE serving.z (precious BIGINT)")
	p.Define(renamedCounter()...)
	p.Refused("serving.z exists, and is not managed")
}

func TestMovedTableKeepsItsStream(t *testing.T) {
	t.Parallel()
	renamed := []string{harness.StagedAs("u", "t"), harness.Moved("staging.t", "staging.u")}
	const create = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)"
	follow := func(p *harness.Project, exec func(string)) {
		p.Apply()
		exec("UPDATE t SET v = 2")
		exec("UPDATE t SET v = 3")
		p.Define(renamed...)
		p.Apply()
		p.ExpectVersions("staging.u", "1,1,1-2", "1,2,2-3", "1,3,3-")
		p.ExpectBlind()
	}
	t.Run("from_postgres", func(t *testing.T) {
		t.Parallel()
		s := harness.NewPostgresSource(t, harness.DuckDB, create, harness.Staged("t"))
		follow(s.Project, func(statement string) { s.DB.Exec(statement) })
	})
	t.Run("from_sqlserver", func(t *testing.T) {
		t.Parallel()
		e := harness.NewSQLServerSource(t, harness.DuckDB, create, harness.Staged("t"))
		follow(e.Project, func(statement string) { e.Exec(statement) })
	})
}
