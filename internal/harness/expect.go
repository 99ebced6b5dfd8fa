package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
)

// Contains checks that a text has each of the wanted ones in it.
func Contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("want %q in:\n%s", want, text)
		}
	}
}

// ExpectRows checks sorted rows against the wanted ones, which may be in any order.
func ExpectRows(t testing.TB, got []string, want ...string) {
	t.Helper()
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Expect checks the RowText of a query's rows, in any order.
func (p *Project) Expect(query string, want ...string) {
	p.T.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), p.Rows(query)); diff != "" {
		p.T.Fatalf("%s (-want +got):\n%s", query, diff)
	}
}

// ExpectTimeline checks all versions of a table. In want, a period such as "01-02,open" starts on 2 January 2024 and
// has not ended.
func (p *Project) ExpectTimeline(address string, want ...string) {
	p.T.Helper()
	short := func(column string) string {
		return "regexp_replace(replace(" + column + "::VARCHAR, '9999-12-31', 'open'), '^2024-| 00:00:00$', '', 'g')"
	}
	period := short("active_from") + ", " + short("active_to")
	p.Expect("SELECT * EXCLUDE (active_from, active_to), "+period+" FROM "+address, want...)
}

// ExpectVersions checks all versions of a table whose instants come from a real clock. In want, a period such as "1-3"
// lasts from the table's first instant to its third, and "2-" has not ended.
func (p *Project) ExpectVersions(address string, want ...string) {
	p.T.Helper()
	p.Expect(`WITH versions AS (FROM `+address+`), instants AS (
  SELECT t, row_number() OVER (ORDER BY t) AS n
  FROM (SELECT active_from AS t FROM versions UNION SELECT active_to FROM versions)
  WHERE year(t) < 9999)
SELECT v.* EXCLUDE (active_from, active_to), concat(f.n, '-', e.n)
FROM versions v JOIN instants f ON f.t = v.active_from LEFT JOIN instants e ON e.t = v.active_to`, want...)
}

// ExpectBlind checks the recorded blind intervals, each written as address,differences,reason.
func (p *Project) ExpectBlind(want ...string) {
	p.T.Helper()
	const query = "SELECT address, differences, reason FROM _chronoform.blind_intervals WHERE blind_from < blind_to"
	p.Expect(query, want...)
}

// ExpectCSV checks a query's column names and rows against a file.
func (p *Project) ExpectCSV(query, path string) {
	p.T.Helper()
	lines := strings.Split(strings.TrimSpace(string(p.ReadFile(path))), "\n")
	var header []string
	for _, column := range p.Query(query)[0].Columns {
		header = append(header, column.Name)
	}
	if !slices.Equal(header, strings.Split(lines[0], ",")) {
		p.T.Fatalf("%s has the columns %v, want %s", query, header, lines[0])
	}
	p.Expect(query, lines[1:]...)
}

// ExpectCase checks each table that has a file expected/<address>.csv in the project's directory.
func (p *Project) ExpectCase() {
	p.T.Helper()
	paths, err := filepath.Glob(filepath.Join(p.Dir, "expected/*.csv"))
	p.Must(err)
	if len(paths) == 0 {
		p.T.Fatalf("the case expects nothing")
	}
	for _, path := range paths {
		p.ExpectCSV("SELECT * FROM "+strings.TrimSuffix(filepath.Base(path), ".csv"), path)
	}
}

// ExpectFresh checks tables against one full build of the project's main.hcl and data files on DuckDB.
func (p *Project) ExpectFresh(addresses ...string) {
	p.T.Helper()
	fresh := NewEmptyProject(p.T, DuckDB)
	p.Must(os.CopyFS(filepath.Join(fresh.Dir, "data"), os.DirFS(filepath.Join(p.Dir, "data"))))
	fresh.Write("main.hcl", string(p.ReadFile(p.Dir, "main.hcl")))
	fresh.Apply()
	var queries []string
	for _, address := range addresses {
		queries = append(queries, "SELECT * FROM "+address)
	}
	got := p.Query(queries...)
	for i, want := range fresh.Query(queries...) {
		if diff := cmp.Diff(want.Rows, got[i].Rows); diff != "" {
			p.T.Fatalf("%s (-fresh +got):\n%s", addresses[i], diff)
		}
	}
}

// ExpectNoAlarm checks that verify finds nothing wrong. It may skip a check.
func (p *Project) ExpectNoAlarm() {
	p.T.Helper()
	p.Open(warehouse.Read, func(opened *executor.Project) {
		findings, err := opened.Verify(context.Background(), executor.VerifyOptions{Limit: 3})
		p.Must(err)
		for _, f := range findings {
			if f.Bad() {
				p.T.Errorf("verify finds %+v", f)
			}
		}
	})
}

// ExpectFindings runs verify, and checks all findings that do not agree. With an empty audit it reads no source.
func (p *Project) ExpectFindings(with source.Audit, want ...string) {
	p.T.Helper()
	var got []string
	p.Open(Either(with == "", warehouse.Read, warehouse.Write), func(opened *executor.Project) {
		findings, err := opened.Verify(context.Background(), executor.VerifyOptions{Source: with, Limit: 5})
		p.Must(err)
		for _, f := range findings {
			got = append(got, disagreements(f)...)
		}
	})
	if diff := cmp.Diff(want, got); diff != "" {
		p.T.Fatalf("findings (-want +got):\n%s", diff)
	}
}

// disagreements returns a line for each faulty key of a finding, or else one for a verdict other than agreement.
func disagreements(f audit.Finding) (lines []string) {
	for _, fault := range f.Faults {
		lines = append(lines, fmt.Sprintf("%s %s: %s", f.Table.Name, fault.Key, fault.Detail))
	}
	if f.Faults != nil || f.Verdict == audit.Agrees {
		return lines
	}
	line := fmt.Sprintf("%s %s %s", f.Table.Name, f.Check, f.Verdict)
	if f.Verdict == audit.Failed {
		line += ": " + f.Detail
	}
	return []string{line}
}

// ExpectNoSecret checks that a secret is neither in some output nor in the state.
func (p *Project) ExpectNoSecret(secret, output string) {
	p.T.Helper()
	var queries []string
	for _, table := range []string{"sources", "definitions", "logs", "tables", "runs", "run_steps"} {
		queries = append(queries, "FROM _chronoform."+table)
	}
	for _, stored := range p.Query(queries...) {
		output += strings.Join(stored.Rows, "\n")
	}
	if strings.Contains(output, secret) {
		p.T.Fatalf("the secret is in:\n%s", output)
	}
}

// ColumnTypes lists the types of the columns of staging.t, but for its key id and its period.
func (p *Project) ColumnTypes() string {
	p.T.Helper()
	var types []string
	for _, column := range p.Query("SELECT * EXCLUDE (id, active_from, active_to) FROM staging.t")[0].Columns {
		types = append(types, column.Type.String())
	}
	return strings.Join(types, " ")
}
