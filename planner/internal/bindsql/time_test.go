package bindsql_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/plainsql"
	"github.com/chronoform/chronoform/planner/timeline"
)

var blockName = regexp.MustCompile(`^serving "\w+" "(\w+)"`)

// readDefinitions is readQueries for a file that also has HCL blocks. What follows "-- means" is the reference.
func readDefinitions(t *testing.T, name string, w harness.Warehouse) []plainsql.Query {
	queries := readQueries(t, "testdata/time/"+name+".sql", w)
	for i := range queries {
		q := &queries[i]
		q.Text, q.Reference, _ = strings.Cut(q.Text, "-- means\n")
		if match := blockName.FindStringSubmatch(q.Text); match != nil {
			q.Name = match[1]
			q.IsBlock = true
		}
	}
	return queries
}

func TestTimeAsDataEqualsTheOracle(t *testing.T) {
	prelude, err := os.ReadFile("testdata/time/oracle.sql")
	if err != nil {
		t.Fatal(err)
	}
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		for _, seed := range harness.Seeds(w, 10) {
			for _, name := range []string{"versions", "at", "today"} {
				t.Run(fmt.Sprint(name, " seed ", seed), func(t *testing.T) {
					t.Parallel()
					h, queries := plainsql.RandomDatedHistory(t, seed), readDefinitions(t, name, w)
					h.Show(0, 0)
					h.Exec(string(prelude))
					playDated(harness.NewEmptyProject(t, w), h, queries)
				})
			}
		}
	})
}

func playDated(p *harness.Project, h *plainsql.History, queries []plainsql.Query) {
	compared := h.Play(p, queries, plainsql.Runs, plainsql.DatedTicks)
	for _, q := range queries {
		if compared[q.Name] == 0 && harness.MustCoverAll() {
			p.T.Errorf("%s never has a row, so it tests nothing:\n%s", q.Name, q.Text)
		}
	}
	p.ExpectNoAlarm()
	if p.Warehouse != harness.DuckDB {
		return
	}
	p.Open(warehouse.Read, func(project *executor.Project) {
		p.Must(project.Audit(p.T.Context(), func(a *audit.Auditor) error {
			for _, q := range queries {
				expectCauses(p.T.Context(), p, a, q.Name)
			}
			return nil
		}))
	})
}

// expectCauses traces the latest version of each table.
func expectCauses(ctx context.Context, p *harness.Project, a *audit.Auditor, name string) {
	table, err := a.Table("serving." + name)
	p.Must(err)
	var latest audit.Event
	// History returns an error for an empty table, which has nothing to trace.
	_ = a.History(ctx, table, audit.Filter{}, audit.HistoryOptions{}, func(e audit.Event) error {
		if e.From.After(latest.From) {
			latest = e
		}
		return nil
	})
	if !latest.From.After(timeline.Beginning) {
		return
	}
	key, err := a.Filter(ctx, table, audit.Pairs(table.Key, table.KeyOf(latest.Row)))
	p.Must(err)
	trace, err := a.Trace(ctx, table, key, &latest.From, 5)
	p.Must(err)
	if end := deadEnd(trace.Cause); end != nil {
		p.T.Errorf("the cause of %s at %s ends in %s: %s", name, latest.From, end.Table.Address, end.Note)
	}
}

// deadEnd returns a part of a cause for which no change was found, or nil.
func deadEnd(n *audit.Node) *audit.Node {
	if strings.HasPrefix(n.Note, "no change") {
		return n
	}
	for _, share := range n.Inputs {
		for _, input := range share.Nodes {
			if end := deadEnd(input); end != nil {
				return end
			}
		}
	}
	return nil
}
