package executor_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// shop is a project whose source.shop is a real PostgreSQL database. Each commit has an instant of its own.
type shop struct {
	*project
	db *pgtest.Database
}

// newShop creates the database with a script.
func newShop(t *testing.T, script string, blocks ...string) *shop {
	t.Helper()
	t.Parallel()
	return newShopOn(t, pgtest.Shared(t), script, blocks...)
}

func newShopOn(t testing.TB, cluster *pgtest.Cluster, script string, blocks ...string) *shop {
	t.Helper()
	s := &shop{&project{t: t, dir: t.TempDir()}, cluster.NewDatabase(t)}
	s.db.Exec(script)
	s.connect(s.db.URL())
	s.define(blocks...)
	return s
}

// connect writes the source block.
func (s *shop) connect(url string, more ...string) { s.declareSource("postgres", url, more...) }

func (p *project) declareSource(kind, url string, more ...string) {
	p.write("source.hcl", fmt.Sprintf("settings {\n granularity = \"microsecond\"\n}\nsource %q \"shop\" {\n url = %q\n%s\n}\n", kind, url, strings.Join(more, "\n")))
}

// staged returns the block of a table that reads its namesake in source.shop.
func staged(name string, more ...string) string {
	return fmt.Sprintf("staging %q {\n source = source.shop\n table = %[1]q\n%s\n}\n", name, strings.Join(more, "\n"))
}

const bySnapshots = `capture = "snapshots"`

// expectVersions checks a whole table. Periods are written 1-3 or 2-, by the ranks of the table's instants.
func (p *project) expectVersions(address string, want ...string) {
	p.t.Helper()
	p.expect(fmt.Sprintf(`WITH instants AS (SELECT t, row_number() OVER (ORDER BY t) AS n
  FROM (SELECT active_from AS t FROM %[1]s UNION SELECT active_to FROM %[1]s) WHERE year(t) < 9999)
SELECT v.* EXCLUDE (active_from, active_to), concat(f.n, '-', e.n)
FROM %[1]s v JOIN instants f ON f.t = v.active_from LEFT JOIN instants e ON e.t = v.active_to`, address), want...)
}

// expectBlind checks the recorded blind intervals, as address,differences,reason.
func (p *project) expectBlind(want ...string) {
	p.t.Helper()
	p.expect("SELECT address, differences, reason FROM _chronoform.blind_intervals WHERE blind_from < blind_to", want...)
}

// refused checks that the plan has an error with these words, and returns all its messages.
func (p *project) refused(wanted ...string) string {
	p.t.Helper()
	_, diags := p.plan()
	if !diags.HasErrors() {
		p.t.Fatalf("the plan has no error, want %q; it says: %s", wanted, messages(diags))
	}
	contains(p.t, messages(diags), wanted...)
	return messages(diags)
}

// fails checks that an apply fails with these words.
func (p *project) fails(wanted ...string) {
	p.t.Helper()
	o := p.try(context.Background(), planner.Request{})
	if p.must(o.err); o.Status != state.Failed {
		p.t.Fatalf("the apply has %s, want %q", o.Status, wanted)
	}
	contains(p.t, fmt.Sprintf("%+v", o.Steps), wanted...)
}

func (p *project) resync(address string) outcome {
	p.t.Helper()
	return p.applyWith(planner.Request{Resync: addresses(address)})
}

var mendingSQL = regexp.MustCompile(`(?m)^  (\S.*;)$`)

// offeredSQL returns the statements that a message offers.
func (p *project) offeredSQL(message string) (statements []string) {
	p.t.Helper()
	for _, match := range mendingSQL.FindAllStringSubmatch(message, -1) {
		statements = append(statements, match[1])
	}
	if statements == nil {
		p.t.Fatalf("no SQL is offered in: %s", message)
	}
	return statements
}

func (s *shop) mend(message string) { s.db.AsSuperuser(s.offeredSQL(message)...) }

// expectMirror checks that tables' current rows are the source's.
func (s *shop) expectMirror(tables ...string) {
	s.t.Helper()
	for _, name := range tables {
		s.expect("SELECT * FROM "+name, s.db.Exec("SELECT * FROM "+name)...)
	}
}

func (s *shop) slots(columns string) []string {
	return s.db.Exec("SELECT " + columns + " FROM pg_replication_slots WHERE database = current_database() AND NOT temporary")
}

// notes returns the plan's notes on staging.t.
func notes(o outcome) string {
	return strings.Join(change(o.plan, "staging.t").Notes, "\n")
}

// expectNoSecret searches some output, and the state.
func (p *project) expectNoSecret(secret, output string) {
	p.t.Helper()
	for _, stored := range p.query("FROM _chronoform.sources", "FROM _chronoform.definitions", "FROM _chronoform.logs", "FROM _chronoform.tables", "FROM _chronoform.runs", "FROM _chronoform.run_steps") {
		output += strings.Join(stored.rows, "\n")
	}
	if strings.Contains(output, secret) {
		p.t.Fatalf("the secret is in:\n%s", output)
	}
}
