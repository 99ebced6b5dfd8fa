package executor_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
)

func (p *project) audit(use func(context.Context, *audit.Auditor) error) {
	p.t.Helper()
	p.open(warehouse.Read, func(opened *executor.Project) {
		p.must(opened.Audit(context.Background(), func(a *audit.Auditor) error { return use(context.Background(), a) }))
	})
}

// ask calls use with a table, and a filter of its rows.
func (p *project) ask(name string, pairs []string, use func(context.Context, *audit.Auditor, audit.Table, audit.Filter) error) {
	p.t.Helper()
	p.audit(func(ctx context.Context, a *audit.Auditor) error {
		t, err := a.Table(name)
		p.must(err)
		f, err := a.Filter(ctx, t, pairs)
		p.must(err)
		return use(ctx, a, t, f)
	})
}

func day(n int) *time.Time { return new(time.Date(2024, 1, n, 0, 0, 0, 0, time.UTC)) }

// outline writes a trace in one line: each row's table and key, the rows of its entries, and its inputs in parentheses.
func outline(n *audit.Node, isCause bool) string {
	text := n.Table.Address.Name + either(isCause, " "+string(n.Difference().Action()), "")
	for _, value := range n.Table.KeyOf(n.Difference().Row()) {
		text += " " + audit.Spell(value)
	}
	for _, e := range n.Entries {
		text += fmt.Sprintf(" %s@%s:%d", e.Op, e.File, e.FileRow)
	}
	for _, share := range n.Inputs {
		var rows []string
		for _, input := range share.Nodes {
			rows = append(rows, outline(input, isCause))
		}
		if int(share.Total) != len(rows) || rows == nil {
			rows = append(rows, fmt.Sprintf("%d of %s", share.Total, share.Table.Name))
		}
		text += " (" + strings.Join(rows, ", ") + ")"
	}
	return strings.TrimSpace(text + " " + n.Note)
}

func (p *project) expectTrace(name, pairs string, at *time.Time, cause, makeup string) {
	p.t.Helper()
	p.ask(name, strings.Fields(pairs), func(ctx context.Context, a *audit.Auditor, t audit.Table, f audit.Filter) error {
		trace, err := a.Trace(ctx, t, f, at, 2)
		p.must(err)
		if diff := cmp.Diff([]string{cause, makeup}, []string{outline(trace.Cause, true), outline(trace.Makeup, false)}); diff != "" {
			p.t.Fatalf("trace %s %s (-want +got):\n%s", name, pairs, diff)
		}
		return nil
	})
}

func joined(name, kind, on string, more ...string) string {
	return fmt.Sprintf("serving \"join\" %q {\n from = staging.t\n join %q {\n table = staging.u\n on = %s\n}\n%s\n}\n", name, kind, on, strings.Join(more, "\n"))
}

func TestTraceThroughEachOperator(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`), staging("u", `"id"`), counted,
		joined("l", "left", "t.g == u.g"), joined("f", "full", "t.g == u.g"), joined("a", "anti", "t.g == u.g"),
		joined("n", "inner", "t.g == u.g", "key = [t.id]", "where = u.id == 8"),
		"serving \"top\" \"first\" {\n from = staging.t\n group_by = [g]\n order_by = [desc(id)]\n}", `serving "union" "both" { from = [staging.t, staging.u] }`)
	p.file("t-1.csv", counterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,1", "I,2024-01-02,3,1", "I,2024-01-03,4,1", "D,2024-01-04,4,", "I,2024-01-01,5,2", "D,2024-01-06,5,")
	p.file("u-1.csv", counterHeader, "I,2024-01-01,7,1", "I,2024-01-01,8,1", "D,2024-01-05,7,", "U,2024-01-07,8,2", "I,2024-01-01,9,2")
	p.apply()
	p.expectTrace("s", "g=1", nil, "s changed 1 (t deleted 4 D@t-1.csv:5)", "s 1 (t 3 I@t-1.csv:3, t 1 I@t-1.csv:1, 3 of t)")
	p.expectTrace("first", "g=1", nil, "first changed 1 (t deleted 4 D@t-1.csv:5)", "first 1 (t 3 I@t-1.csv:3, 3 of t)")
	p.expectTrace("l", "id=1 u_id=NULL", nil, "l added 1 NULL (u changed 8 U@u-1.csv:4)", "l 1 NULL (t 1 I@t-1.csv:1) (0 of u)")
	p.expectTrace("l", "id=3 u_id=7", day(3), "l added 3 7 (t added 3 I@t-1.csv:3)", "l 3 7 (t 3 I@t-1.csv:3) (u 7 I@u-1.csv:1)")
	p.expectTrace("f", "u_id=9", nil, "f added NULL 9 right (t deleted 5 D@t-1.csv:7)", "f NULL 9 right (u 9 I@u-1.csv:5) (0 of t)")
	p.expectTrace("a", "id=2", nil, "a added 2 (u changed 8 U@u-1.csv:4)", "a 2 (t 2 I@t-1.csv:2) (0 of u)")
	p.expectTrace("n", "id=3", day(3), "n added 3 (t added 3 I@t-1.csv:3)", "n 3 (t 3 I@t-1.csv:3) (u 8 I@u-1.csv:2)")
	p.expectTrace("both", "origin=u id=8", nil, "both changed u 8 (u changed 8 U@u-1.csv:4)", "both u 8 (u 8 U@u-1.csv:4)")
}

func TestTraceFindsTheCauseAmongOtherChanges(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`), staging("u", `"id"`), "serving \"aggregate\" \"s\" {\n from = staging.t\n columns = { v = sum(g) }\n}",
		"serving \"top\" \"first\" {\n from = staging.t\n order_by = [desc(g)]\n}", joined("has", "semi", "t.id == u.g", "columns = [g]"))
	p.file("t-1.csv", counterHeader+",note", "I,2024-01-01,1,1,a", "I,2024-01-01,2,1,a", "I,2024-01-01,3,1,a", "U,2024-01-02,1,1,b", "U,2024-01-02,2,1,b", "U,2024-01-02,3,9,b")
	p.file("u-1.csv", counterHeader, "I,2024-01-01,7,3", "I,2024-01-02,8,3")
	p.apply()
	p.expectTrace("s", "", nil, "s changed (t changed 3 U@t-1.csv:6)", "s (t 1 U@t-1.csv:4, t 2 U@t-1.csv:5, 3 of t)")
	p.expectTrace("first", "", nil, "first changed (t changed 1 U@t-1.csv:4, t changed 3 U@t-1.csv:6)", "first (t 3 U@t-1.csv:6, 3 of t)")
	p.expectTrace("has", "id=3", nil, "has changed 3 (t changed 3 U@t-1.csv:6)", "has 3 (t 3 U@t-1.csv:6) (u 8 I@u-1.csv:2, u 7 I@u-1.csv:1)")
}

func TestTraceFindsChangesThatTookEffectLater(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`))
	p.file("t-1.csv", "_op,_time,_seq,id,g", "I,2024-01-01,1,1,1", "U,2024-01-03,2,1,2", "U,2024-01-02,3,1,3")
	p.apply()
	p.expectTrace("t", "id=1", nil, "t changed 1 U@t-1.csv:2 U@t-1.csv:3", "t 1 U@t-1.csv:2 U@t-1.csv:3")
}

func TestViewsOfChanges(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`), staging("u", `"id"`), counted)
	p.file("t-1.csv", counterHeader, "I,2024-01-01,1,1", "U,2024-01-02,1,2", "D,2024-01-03,1,", "I,2024-01-04,1,2", "I,2024-01-04,,2")
	p.file("u-1.csv", "_op,_time,id,_action", "I,2024-01-01,1,x")
	p.apply()
	p.expect("SELECT _action, day(_changed_at), id, g FROM staging.t_changes", "added,1,1,1", "changed,2,1,2", "deleted,3,1,2", "undeleted,4,1,2", "added,4,,2")
	p.expect("SELECT _action, day(_changed_at), g FROM serving.s_changes", "added,1,1", "deleted,2,1", "added,2,2", "deleted,3,2", "undeleted,4,2")
	p.expect("SELECT _action, _action_ FROM staging.u_changes", "added,x")
	const ids, summary = "SELECT _version_id FROM staging.t_changes", "SELECT address, sum(added), sum(changed), sum(deleted), sum(undeleted), count(*) FROM _chronoform.staging_changes GROUP BY 1"
	p.expect("SELECT count(DISTINCT _version_id), min(left(_version_id, 8)) FROM staging.t_changes", "4,14f3f60f")
	p.expect(summary, "staging.t,2,1,1,1,4", "staging.u,1,0,0,0,1")

	before := p.query(ids)[0].rows
	p.define(staging("t", `"id"`, `rename = { g = "h" }`), strings.Replace(staging("v", `"id"`), "v-*", "u-*", 1), moved("staging.u", "staging.v"))
	p.apply()
	p.expect(ids, before...)
	p.expect(summary, "staging.t,2,1,1,1,4", "staging.v,1,0,0,0,1")
	p.applyWith(planner.Request{Destroy: true})
	p.expect(summary)
}

// versionsOf returns a table's history, whose timeline is in the oracle's form.
func versionsOf(ctx context.Context, a *audit.Auditor, t audit.Table) (events []audit.Event, timeline []string) {
	_ = a.History(ctx, t, audit.Filter{}, audit.HistoryOptions{}, func(e audit.Event) error { // An empty table is an error.
		events = append(events, e)
		timeline = append(timeline, normalizeNumbers(rowText(e.Row))+","+e.From.Format(oracleLayout)+","+e.To.Format(oracleLayout))
		return nil
	})
	slices.Sort(timeline)
	return events, timeline
}

func rowText(row audit.Row) string {
	var t table
	_ = t.Row(row) // It takes all.
	return t.rows[0]
}

// explained reports whether every path of a cause ends in a logged change.
func explained(n *audit.Node) bool {
	for _, share := range n.Inputs {
		if slices.ContainsFunc(share.Nodes, func(input *audit.Node) bool { return !explained(input) }) {
			return false
		}
	}
	return n.Inputs != nil || n.Entries != nil || strings.Contains(n.Note, "to keep this short")
}

// On random pipelines, verify raises no alarm even while tables are behind, history and diff agree with the oracle, and versions have causes.
func TestRandomAudits(t *testing.T) {
	t.Parallel()
	for _, seed := range seeds(t, 4) {
		s, dir := scenarios.Example(seed), t.TempDir()
		p := &project{t: t, dir: dir}
		p.define(s.definition())
		for run, targets := range [][]string{nil, {s.tables[0].address}, nil} {
			for _, f := range s.files {
				if min(f.run, 1) == run {
					p.write("data/"+f.name, f.content)
				}
			}
			if p.apply(targets...); run > 0 {
				p.open(warehouse.Read, func(opened *executor.Project) {
					findings, err := opened.Verify(context.Background(), executor.VerifyOptions{Limit: 1})
					if p.must(err); slices.ContainsFunc(findings, func(f audit.Finding) bool { return f.Bad() && !strings.HasPrefix(f.Detail, "it awaits") }) {
						t.Fatalf("seed %d, run %d: %+v\n%#v", seed, run, findings, s)
					}
				})
			}
		}
		p.audit(func(ctx context.Context, a *audit.Auditor) error {
			for i, want := range s.expected(len(s.targets)) {
				if err := s.checkAnswers(ctx, a, s.tables[i], want); err != nil {
					return fmt.Errorf("seed %d, %s: %w\n%#v", seed, s.tables[i].address, err, s)
				}
			}
			return nil
		})
	}
}

func (s scenario) checkAnswers(ctx context.Context, a *audit.Auditor, m *model, want []string) error {
	t, err := a.Table(m.address)
	if err != nil {
		return err
	}
	events, got := versionsOf(ctx, a, t)
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("history (-want +got):\n%s", diff)
	}
	from, to := historyStart.Add(3*s.granularity.Tick()), historyStart.Add(7*s.granularity.Tick())
	rowsAt := func(at time.Time) map[string]bool {
		rows := map[string]bool{}
		for _, e := range events {
			if !e.From.After(at) && e.To.After(at) {
				rows[fmt.Sprint(e.Row)] = true
			}
		}
		return rows
	}
	patched := rowsAt(from)
	if err := a.Diff(ctx, t, audit.Filter{}, from, &to, func(d audit.Difference) error {
		if delete(patched, fmt.Sprint(d.Old)); d.New != nil {
			patched[fmt.Sprint(d.New)] = true
		}
		return nil
	}); err != nil || !maps.Equal(patched, rowsAt(to)) {
		return fmt.Errorf("the diff gives %v, want %v: %w", patched, rowsAt(to), err)
	}
	for i := len(events) - 1; i >= 0; i -= len(events)/2 + 1 {
		e := events[i]
		f, err := a.Filter(ctx, t, audit.Pairs(t.Key, t.KeyOf(e.Row)))
		if err != nil {
			return err
		}
		trace, err := a.Trace(ctx, t, f, &e.From, 2)
		if err != nil {
			return err
		} else if !explained(trace.Cause) && e.From.After(timeline.Beginning) {
			return fmt.Errorf("at %s: %s", e.From, outline(trace.Cause, true))
		}
	}
	return nil
}
