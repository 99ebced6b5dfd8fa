package harness

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
	"github.com/chronoform/chronoform/internal/testhooks"
	"github.com/chronoform/chronoform/planner/dialect"
)

// Project is a project directory under test, with its warehouse. Its methods fail the test on any error that they do
// not return.
type Project struct {
	// T is the test that owns the project.
	T testing.TB
	// Dir is the project's directory.
	Dir string
	// Warehouse is the kind of its warehouse.
	Warehouse Warehouse
	// Postgres is the warehouse's database, or nil on another kind of warehouse.
	Postgres *pgtest.Database
	// Snowflake is the loopback server, or nil on another kind of warehouse and on a real account.
	Snowflake    *snowtest.Server
	snowflakeDSN string

	// Spy, if not nil, stands between the executor and the warehouse. It does not see the test's own queries.
	Spy *Spy
	// Loading holds the options with which the configuration is loaded.
	Loading hclspec.Options
	// Options holds those with which the project is opened, but for the access.
	Options executor.Options
	// Hooks are passed to the executor.
	Hooks testhooks.Hooks
}

// NewProject returns a project with FilesSource and these blocks, on a new warehouse of this kind.
func NewProject(t testing.TB, w Warehouse, blocks ...string) *Project {
	t.Helper()
	p := NewEmptyProject(t, w)
	p.Define(blocks...)
	return p
}

// NewEmptyProject returns a project that has no block but that of its warehouse.
func NewEmptyProject(t testing.TB, w Warehouse) *Project {
	t.Helper()
	p := &Project{T: t, Dir: t.TempDir(), Warehouse: w}
	p.createWarehouse()
	return p
}

// Twin returns the same directory and warehouse as another process sees them: with no spy, options or hooks.
func (p *Project) Twin() *Project {
	return &Project{
		T:            p.T,
		Dir:          p.Dir,
		Warehouse:    p.Warehouse,
		Postgres:     p.Postgres,
		Snowflake:    p.Snowflake,
		snowflakeDSN: p.snowflakeDSN,
	}
}

// Must fails the test on an error.
func (p *Project) Must(err error) {
	p.T.Helper()
	if err != nil {
		p.T.Fatalf("%v", err)
	}
}

// Define replaces main.hcl by FilesSource and these blocks.
func (p *Project) Define(blocks ...string) {
	p.T.Helper()
	p.Must(os.MkdirAll(filepath.Join(p.Dir, "data"), 0o750))
	p.Write("main.hcl", FilesSource+strings.Join(blocks, "\n"))
}

// Write creates or replaces a file in the project's directory.
func (p *Project) Write(name, content string) {
	p.T.Helper()
	path := filepath.Join(p.Dir, name)
	p.Must(os.MkdirAll(filepath.Dir(path), 0o750))
	p.Must(os.WriteFile(path, []byte(content), 0o600))
}

// File writes a data file with these lines.
func (p *Project) File(name string, lines ...string) {
	p.T.Helper()
	p.Write(filepath.Join("data", name), strings.Join(lines, "\n")+"\n")
}

// Parquet writes a data file with the rows of a DuckDB query.
func (p *Project) Parquet(name, query string) {
	p.T.Helper()
	path := dialect.DuckDB{}.Text(filepath.Join(p.Dir, "data", name))
	p.Must(ExecDuckDB("", "COPY ("+query+") TO "+path))
}

// ReadFile returns the content of the file whose path has these parts. It unpacks a file whose name ends in .gz.
func (p *Project) ReadFile(parts ...string) []byte {
	p.T.Helper()
	path := filepath.Join(parts...)
	content, err := os.ReadFile(path)
	p.Must(err)
	if filepath.Ext(path) != ".gz" {
		return content
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(content))
	p.Must(err)
	content, err = io.ReadAll(unpacked)
	p.Must(err)
	return content
}

// Gzip returns a text as the content of a .gz file.
func Gzip(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // A buffer takes all.
	_ = w.Close()
	return out.String()
}

// Open loads and opens the project for the time of a call.
func (p *Project) Open(access warehouse.Access, use func(*executor.Project)) {
	p.T.Helper()
	opened, err := p.TryOpen(access)
	p.Must(err)
	defer func() { p.Must(opened.Close()) }()
	use(opened)
}

// TryOpen loads the project, which must succeed, and opens it, which may fail.
func (p *Project) TryOpen(access warehouse.Access) (*executor.Project, error) {
	p.T.Helper()
	options := p.Options
	options.Access = access
	return executor.Open(p.hooked(), p.load(), options)
}

func (p *Project) load() *hclspec.Config {
	p.T.Helper()
	loading := p.Loading
	loading.SQLParser = executor.SQLParser
	config, diags := hclspec.Load(p.Dir, loading)
	if diags.HasErrors() {
		p.T.Fatalf("load: %v", diags.Errs())
	}
	return config
}

// hooked returns a context with the project's hooks and its spy.
func (p *Project) hooked() context.Context {
	hooks := p.Hooks
	if p.Spy != nil {
		hooks.Wrap = p.Spy.wrap
	}
	return testhooks.With(context.Background(), hooks)
}
