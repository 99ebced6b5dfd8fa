package audit_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
)

func withAuditor(p *harness.Project, use func(context.Context, *audit.Auditor) error) {
	p.T.Helper()
	ctx := context.Background()
	p.Open(warehouse.Read, func(opened *executor.Project) {
		p.Must(opened.Audit(ctx, func(a *audit.Auditor) error { return use(ctx, a) }))
	})
}

// outline writes a trace in one line: each row's table and key, the rows of its entries, and its inputs in parentheses.
func outline(n *audit.Node, isCause bool) string {
	text := n.Table.Address.Name
	if isCause {
		text += " " + string(n.Difference().Action())
	}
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

// expectTrace checks the outlines of the cause and the makeup of the row that some pairs such as "id=1" select.
func expectTrace(p *harness.Project, name, pairs string, at *time.Time, cause, makeup string) {
	p.T.Helper()
	withAuditor(p, func(ctx context.Context, a *audit.Auditor) error {
		table, err := a.Table(name)
		p.Must(err)
		filter, err := a.Filter(ctx, table, strings.Fields(pairs))
		p.Must(err)
		trace, err := a.Trace(ctx, table, filter, at, 2)
		p.Must(err)
		got := []string{outline(trace.Cause, true), outline(trace.Makeup, false)}
		if diff := cmp.Diff([]string{cause, makeup}, got); diff != "" {
			p.T.Fatalf("trace %s %s (-want +got):\n%s", name, pairs, diff)
		}
		return nil
	})
}

func joined(name, kind, on string, more ...string) string {
	lines := []string{"from = staging.t", harness.Join(kind, "staging.u", on)}
	return harness.Serving("join", name, append(lines, more...)...)
}

func TestTraceThroughEachOperator(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w,
			harness.Staging("t", `"id"`),
			harness.Staging("u", `"id"`),
			harness.Counted,
			joined("l", "left", "t.g == u.g"),
			joined("f", "full", "t.g == u.g"),
			joined("a", "anti", "t.g == u.g"),
			joined("n", "inner", "t.g == u.g", "key = [t.id]", "where = u.id == 8"),
			harness.Serving("top", "first", "from = staging.t", "group_by = [g]", "order_by = [desc(id)]"),
			`serving "union" "both" { from = [staging.t, staging.u] }`)
		p.File("t-1.csv",
			harness.CounterHeader,
			"I,2024-01-01,1,1",
			"I,2024-01-01,2,1",
			"I,2024-01-02,3,1",
			"I,2024-01-03,4,1",
			"D,2024-01-04,4,",
			"I,2024-01-01,5,2",
			"D,2024-01-06,5,")
		p.File("u-1.csv",
			harness.CounterHeader,
			"I,2024-01-01,7,1",
			"I,2024-01-01,8,1",
			"D,2024-01-05,7,",
			"U,2024-01-07,8,2",
			"I,2024-01-01,9,2")
		p.Apply()
		expectTrace(p, "s", "g=1", nil, "s changed 1 (t deleted 4 D@t-1.csv:5)",
			"s 1 (t 3 I@t-1.csv:3, t 1 I@t-1.csv:1, 3 of t)")
		expectTrace(p, "first", "g=1", nil, "first changed 1 (t deleted 4 D@t-1.csv:5)",
			"first 1 (t 3 I@t-1.csv:3, 3 of t)")
		expectTrace(p, "l", "id=1 u_id=NULL", nil, "l added 1 NULL (u changed 8 U@u-1.csv:4)",
			"l 1 NULL (t 1 I@t-1.csv:1) (0 of u)")
		expectTrace(p, "l", "id=3 u_id=7", harness.Day(3), "l added 3 7 (t added 3 I@t-1.csv:3)",
			"l 3 7 (t 3 I@t-1.csv:3) (u 7 I@u-1.csv:1)")
		expectTrace(p, "f", "u_id=9", nil, "f added NULL 9 right (t deleted 5 D@t-1.csv:7)",
			"f NULL 9 right (u 9 I@u-1.csv:5) (0 of t)")
		expectTrace(p, "a", "id=2", nil, "a added 2 (u changed 8 U@u-1.csv:4)", "a 2 (t 2 I@t-1.csv:2) (0 of u)")
		expectTrace(p, "n", "id=3", harness.Day(3), "n added 3 (t added 3 I@t-1.csv:3)",
			"n 3 (t 3 I@t-1.csv:3) (u 8 I@u-1.csv:2)")
		expectTrace(p, "both", "origin=u id=8", nil, "both changed u 8 (u changed 8 U@u-1.csv:4)",
			"both u 8 (u 8 U@u-1.csv:4)")
	})
}

func TestTraceFindsTheCauseAmongOtherChanges(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`),
		harness.Staging("u", `"id"`),
		harness.Serving("aggregate", "s", "from = staging.t", "columns = { v = sum(g) }"),
		harness.Serving("top", "first", "from = staging.t", "order_by = [desc(g)]"),
		joined("has", "semi", "t.id == u.g", "columns = [g]"))
	p.File("t-1.csv",
		harness.CounterHeader+",note",
		"I,2024-01-01,1,1,a",
		"I,2024-01-01,2,1,a",
		"I,2024-01-01,3,1,a",
		"U,2024-01-02,1,1,b",
		"U,2024-01-02,2,1,b",
		"U,2024-01-02,3,9,b")
	p.File("u-1.csv", harness.CounterHeader, "I,2024-01-01,7,3", "I,2024-01-02,8,3")
	p.Apply()
	expectTrace(p, "s", "", nil, "s changed (t changed 3 U@t-1.csv:6)", "s (t 1 U@t-1.csv:4, t 2 U@t-1.csv:5, 3 of t)")
	expectTrace(p, "first", "", nil, "first changed (t changed 1 U@t-1.csv:4, t changed 3 U@t-1.csv:6)",
		"first (t 3 U@t-1.csv:6, 3 of t)")
	expectTrace(p, "has", "id=3", nil, "has changed 3 (t changed 3 U@t-1.csv:6)",
		"has 3 (t 3 U@t-1.csv:6) (u 8 I@u-1.csv:2, u 7 I@u-1.csv:1)")
}

func TestTraceFindsChangesThatTookEffectLater(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.File("t-1.csv", "_op,_time,_seq,id,g", "I,2024-01-01,1,1,1", "U,2024-01-03,2,1,2", "U,2024-01-02,3,1,3")
	p.Apply()
	expectTrace(p, "t", "id=1", nil, "t changed 1 U@t-1.csv:2 U@t-1.csv:3", "t 1 U@t-1.csv:2 U@t-1.csv:3")
}
