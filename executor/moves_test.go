package executor_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/planner"
)

func moved(from, to string) string { return "moved {\n from = " + from + "\n to = " + to + "\n}\n" }

// renamedCounter is newCounter's project with t as u, and s as z.
func renamedCounter() []string {
	return []string{edited([]string{staging("t", `"id"`), counted}, `staging "t"`, `staging "u"`, "staging.t", "staging.u", `"s"`, `"z"`),
		moved("staging.t", "staging.between"), moved("staging.between", "staging.u"), moved("serving.s", "serving.z")}
}

func TestMovedTableKeepsItsData(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.must(os.Remove(filepath.Join(p.dir, "data", "t-1.csv")))
	p.define(renamedCounter()...)
	expectActions(t, p.apply().plan, "move u, move z")
	p.expectTimeline("serving.z", "1,2,01-01,01-02", "1,1,01-02,open", "2,1,01-02,open")
	p.expect("SELECT (SELECT count(*) FROM changes.u), (SELECT count(*) FROM serving.z_current), (SELECT count(*) FROM _chronoform.files WHERE address = 'staging.u')", "3,2,2")
	p.expect("SELECT action FROM _chronoform.run_steps WHERE run = 2 AND address = 'serving.z'", "move", "refresh")
	expectActions(t, p.apply().plan, "")

	// The old names are free again.
	p.define(append(renamedCounter()[:1], staging("t", `"id"`), counted)...)
	expectActions(t, p.apply().plan, "create t, create s")
	p.define(renamedCounter()...)
	p.refused("Both tables exist: The warehouse has staging.t and staging.u")
}

// What is applied must fit together even if the run gets no further than its first move.
func TestScheduleGoesOnAfterHalfAMove(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.define(renamedCounter()...)
	p.spy = &spy{before: func(statement string) (string, error) {
		return statement, either(strings.Contains(statement, "SET address = 'serving.z'"), errors.New("gone"), nil)
	}}
	p.fails("move it from serving.s", "gone")
	p.spy = nil
	expectActions(t, p.applyWith(planner.Request{DataOnly: true}).plan, "refresh u, refresh s")
	p.expect("SELECT g, n FROM serving.s_current", "1,1", "2,1")
	expectActions(t, p.try(context.Background(), planner.Request{}).plan, "move z")
}

func TestMoveRespectsWhatIsNotManaged(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.byHand("CREATE TABLE serving.z (precious BIGINT)")
	p.define(renamedCounter()...)
	p.refused("serving.z exists, and is not managed")
}

func TestMovedTableKeepsItsStream(t *testing.T) {
	renamed := []string{strings.Replace(staged("t"), `staging "t"`, `staging "u"`, 1), moved("staging.t", "staging.u")}
	const create = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)"
	follow := func(p *project, exec func(string)) {
		p.apply()
		exec("UPDATE t SET v = 2")
		exec("UPDATE t SET v = 3")
		p.define(renamed...)
		p.apply()
		p.expectVersions("staging.u", "1,1,1-2", "1,2,2-3", "1,3,3-")
		p.expectBlind()
	}
	t.Run("from_postgres", func(t *testing.T) {
		s := newShop(t, create, staged("t"))
		follow(s.project, func(statement string) { s.db.Exec(statement) })
	})
	t.Run("from_sqlserver", func(t *testing.T) {
		e := newERP(t, create, staged("t"))
		follow(e.project, func(statement string) { e.exec(statement) })
	})
}
