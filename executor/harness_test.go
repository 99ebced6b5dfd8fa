package executor_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/testhooks"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/inspect"
	"github.com/chronoform/chronoform/state"
)

// reporter is what testing.T and rapid.T share.
type reporter interface {
	Helper()
	Name() string
	Fatalf(format string, args ...any)
}

// project is a project directory under test, on a real DuckDB file unless it has a backend.
type project struct {
	t   reporter
	dir string
	// spy, if set, stands between the executor and the warehouse.
	spy *spy
	// options and loading are the base of those that it is opened with.
	options executor.Options
	loading hclspec.Options
	hooks   testhooks.Hooks
}

const filesSource = `
source "files" "erp" {
  path = "data"
}
`

// staging returns the block of a table that reads the files <name>-*.
func staging(name, key string, more ...string) string {
	return "staging \"" + name + "\" {\n  source = source.erp\n  files = \"" + name + "-*\"\n  key = [" + key + "]\n" + strings.Join(more, "\n") + "\n}\n"
}

func newProject(t *testing.T, blocks ...string) *project {
	t.Helper()
	p := &project{t: t, dir: t.TempDir()}
	p.define(blocks...)
	return p
}

func (p *project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%v", err)
	}
}

// define replaces the project's blocks, other than its source.
func (p *project) define(blocks ...string) {
	p.t.Helper()
	p.must(os.MkdirAll(filepath.Join(p.dir, "data"), 0o750))
	p.write("main.hcl", filesSource+strings.Join(blocks, "\n"))
}

func (p *project) write(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	p.must(os.MkdirAll(filepath.Dir(path), 0o750))
	p.must(os.WriteFile(path, []byte(content), 0o600))
}

// file adds a data file with these lines.
func (p *project) file(name string, lines ...string) {
	p.t.Helper()
	p.write(filepath.Join("data", name), strings.Join(lines, "\n")+"\n")
}

// parquet adds a data file with the rows of a DuckDB query.
func (p *project) parquet(name, query string) {
	p.t.Helper()
	p.runSQL("", warehouse.Read, "COPY ("+query+") TO "+dialect.DuckDB{}.Text(filepath.Join(p.dir, "data", name)))
}

// byHand changes the warehouse behind Chronoform's back.
func (p *project) byHand(statement string) {
	p.t.Helper()
	if b := p.backend(); b != nil {
		b.exec(statement)
		return
	}
	p.runSQL(filepath.Join(p.dir, "warehouse.duckdb"), warehouse.Write, statement)
}

func (p *project) runSQL(path string, access warehouse.Access, statement string) {
	p.t.Helper()
	ctx := context.Background()
	w, err := duckdb.Open(ctx, duckdb.Options{Path: path}, access)
	p.must(err)
	defer func() { p.must(w.Close()) }()
	s, err := w.Session(ctx)
	p.must(err)
	defer func() { p.must(s.Close()) }()
	_, err = s.Exec(ctx, statement)
	p.must(err)
}

func (p *project) open(access warehouse.Access, use func(*executor.Project)) {
	p.t.Helper()
	opened, err := p.tryOpen(access)
	p.must(err)
	defer func() { p.must(opened.Close()) }()
	use(opened)
}

func (p *project) tryOpen(access warehouse.Access) (*executor.Project, error) {
	p.t.Helper()
	p.backend()
	config, diags := hclspec.Load(p.dir, p.loading)
	if diags.HasErrors() {
		p.t.Fatalf("load: %v", diags.Errs())
	}
	options := p.options
	options.Access = access
	hooks := p.hooks
	if p.spy != nil {
		hooks.Wrap = p.spy.wrap
	}
	return executor.Open(testhooks.With(context.Background(), hooks), config, options)
}

func (p *project) plan() (plan *planner.Plan, diags hcl.Diagnostics) {
	p.t.Helper()
	p.open(warehouse.Read, func(opened *executor.Project) { plan, diags = opened.Plan(context.Background(), planner.Request{}) })
	return plan, diags
}

var oneAtATime = executor.ApplyOptions{Parallelism: 1}

// outcome is an apply with its plan.
type outcome struct {
	executor.Result
	plan  *planner.Plan
	diags hcl.Diagnostics
	err   error
}

// try plans and applies. The plan goes through JSON, which shows that it is plain data.
func (p *project) try(ctx context.Context, request planner.Request) (o outcome) {
	p.t.Helper()
	p.open(warehouse.Write, func(opened *executor.Project) {
		var plan *planner.Plan
		if plan, o.diags = opened.Plan(ctx, request); plan == nil {
			p.t.Fatalf("plan: %v", o.diags.Errs())
		}
		encoded, err := json.Marshal(plan)
		p.must(err)
		p.must(json.Unmarshal(encoded, &o.plan))
		o.Result, o.err = opened.Apply(ctx, o.plan, executor.ApplyOptions{})
	})
	return o
}

// apply is try for an apply that must succeed.
func (p *project) apply(targets ...string) outcome {
	p.t.Helper()
	return p.applyWith(planner.Request{Targets: addresses(targets...)})
}

func (p *project) applyWith(request planner.Request) outcome {
	p.t.Helper()
	o := p.try(context.Background(), request)
	if p.must(o.err); o.Status != state.Succeeded {
		p.t.Fatalf("apply %s: %+v", o.Status, o.Steps)
	}
	return o
}

func addresses(texts ...string) (list []hclspec.Address) {
	for _, text := range texts {
		address, err := hclspec.ParseAddress(text)
		if err != nil {
			panic(err)
		}
		list = append(list, address)
	}
	return list
}

// step returns what the apply did to a table or source; its status is empty if nothing.
func (o outcome) step(address string) state.Step {
	if i := slices.IndexFunc(o.Steps, func(s state.Step) bool { return s.Address.String() == address }); i >= 0 {
		return o.Steps[i]
	}
	return state.Step{}
}

func change(plan *planner.Plan, address string) *planner.Change {
	return plan.Tables[slices.IndexFunc(plan.Tables, func(c *planner.Change) bool { return c.Address.String() == address })]
}

func messages(diags hcl.Diagnostics) string {
	var text strings.Builder
	for _, d := range diags {
		text.WriteString(d.Summary + ": " + d.Detail + "\n")
	}
	return text.String()
}

// table is a query's result. Each row is its values joined by commas, with nothing for NULL.
type table struct {
	columns []expr.Column
	rows    []string
}

func (t *table) Header(columns []expr.Column) error {
	t.columns = columns
	return nil
}

func (t *table) Row(values []sql.NullString) error {
	texts := make([]string, len(values))
	for i, value := range values {
		if texts[i] = value.String; value.Valid && value.String == "" {
			texts[i] = `""`
		}
	}
	t.rows = append(t.rows, strings.Join(texts, ","))
	return nil
}

type browser func(context.Context, inspect.Query, warehouse.Result) error

// query returns the result of each query, with its rows sorted.
func (p *project) query(queries ...string) (results []table) {
	p.t.Helper()
	unwatched := &project{t: p.t, dir: p.dir, options: p.options, loading: p.loading, hooks: p.hooks}
	collect := func(browse browser, query inspect.Query) {
		var result table
		p.must(browse(context.Background(), query, &result))
		slices.Sort(result.rows)
		results = append(results, result)
	}
	unwatched.open(warehouse.Read, func(opened *executor.Project) {
		if p.backend() != nil {
			p.mirrorQuery(opened, queries, collect)
			return
		}
		for _, text := range queries {
			query, err := opened.NewQuery(context.Background(), text, inspect.Moment{})
			p.must(err)
			collect(opened.Browse, query)
		}
	})
	return results
}

// expect checks a query's rows, in any order.
func (p *project) expect(query string, want ...string) {
	p.t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), p.query(query)[0].rows); diff != "" {
		p.t.Fatalf("%s (-want +got):\n%s", query, diff)
	}
}

// expectTimeline checks a whole table. In want, "01-02" is a day of 2024 and "open" the open end.
func (p *project) expectTimeline(address string, want ...string) {
	p.t.Helper()
	short := func(column string) string {
		return "regexp_replace(replace(" + column + "::VARCHAR, '9999-12-31', 'open'), '^2024-| 00:00:00$', '', 'g')"
	}
	p.expect("SELECT * EXCLUDE (active_from, active_to), "+short("active_from")+", "+short("active_to")+" FROM "+address, want...)
}

func contains(t reporter, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("want %q in:\n%s", want, text)
		}
	}
}
