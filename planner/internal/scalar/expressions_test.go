package scalar_test

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/rowfunc"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/inspect"
)

var (
	//go:embed testdata/rows.sql
	rows string
	//go:embed testdata/expressions.sql
	expressions string
)

// sample is a line of testdata/expressions.sql.
type sample struct {
	written, reference string
	refusedOn, failsOn []string
}

func samples() (all []sample) {
	for line := range strings.Lines(expressions) {
		parts := strings.Split(strings.TrimSpace(line), " -- ")
		if parts[0] == "" || strings.HasPrefix(line, "--") {
			continue
		}
		s := sample{written: parts[0], reference: parts[0]}
		for _, note := range parts[1:] {
			switch word, rest, _ := strings.Cut(note, " "); word {
			case "like":
				s.reference = rest
			case "refused":
				s.refusedOn = strings.Fields(rest)
			default:
				s.failsOn = strings.Fields(rest)
			}
		}
		all = append(all, s)
	}
	return all
}

// columns holds the result of a query by its columns.
type columns struct {
	header []expr.Column
	values [][]sql.NullString
}

func (c *columns) Header(header []expr.Column) error {
	c.header = header
	c.values = make([][]sql.NullString, len(header))
	return nil
}

func (c *columns) Row(values []sql.NullString) error {
	for i, value := range values {
		c.values[i] = append(c.values[i], value)
	}
	return nil
}

// evaluator computes expressions for each of the rows.
type evaluator struct {
	browse func(context.Context, inspect.Query, warehouse.Result) error
	from   string
}

func (e evaluator) run(values ...string) (result columns, err error) {
	named := make([]string, len(values))
	for i, value := range values {
		named[i] = fmt.Sprintf("%s AS c%d", value, i)
	}
	query := "SELECT " + strings.Join(named, ", ") + " FROM " + e.from + " ORDER BY id"
	err = e.browse(context.Background(), inspect.Query{SQL: query}, &result)
	return result, err
}

// runAll uses one statement. If that fails, it reports each expression that fails by itself.
func (e evaluator) runAll(t *testing.T, batch []sample, values []string) (result columns, ok bool) {
	result, err := e.run(values...)
	if err == nil {
		return result, true
	}
	t.Errorf("a batch fails: %.200v", err)
	for i, value := range values {
		if _, err := e.run(value); err != nil {
			t.Errorf("%s: %.300v", batch[i].written, err)
		}
	}
	return result, false
}

func openReference(t *testing.T) evaluator {
	ctx := context.Background()
	w, err := duckdb.Open(ctx, duckdb.Options{}, warehouse.Read)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	session, err := w.Session(ctx)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return evaluator{browse: session.Browse, from: "(" + rows + ")"}
}

func TestExpressionsGiveWhatDuckDBGives(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
		p.Parquet("t-1.parquet", "SELECT 'I' AS _op, DATE '2024-01-01' AS _time, * FROM ("+rows+")")
		p.Apply()
		reference := openReference(t)
		p.Open(warehouse.Read, func(opened *executor.Project) {
			own := evaluator{browse: opened.Browse, from: "staging.t"}
			for batch := range slices.Chunk(samples(), 40) {
				compareBatch(t, w, batch, own, reference)
			}
		})
	})
}

func compile(w harness.Warehouse, n *expr.Node) string {
	d := map[harness.Warehouse]dialect.Dialect{
		harness.DuckDB:    dialect.DuckDB{},
		harness.Postgres:  dialect.Postgres{},
		harness.Snowflake: dialect.Snowflake{},
	}[w]
	return d.Cast(dialect.Compile(d, n, func(column *expr.Node) string { return d.Ident(column.Text) }), n.Type)
}

func compareBatch(t *testing.T, w harness.Warehouse, batch []sample, own, reference evaluator) {
	var compared []sample
	var nodes []*expr.Node
	var compiled, texts []string
	for _, s := range batch {
		n, failure := bind(t, w, s.written)
		switch {
		case slices.Contains(s.refusedOn, string(w)):
			if failure == nil || !strings.Contains(failure.Detail, "cannot run on "+rowfunc.Warehouse(w).Title()) {
				t.Errorf("%s is not refused for the warehouse: %v", s.written, failure)
			}
		case failure != nil:
			t.Errorf("%s: %v", s.written, failure)
		case slices.Contains(s.failsOn, string(w)):
			if _, err := own.run(compile(w, n)); err == nil {
				t.Errorf("%s does not fail", s.written)
			}
		default:
			compared = append(compared, s)
			nodes = append(nodes, n)
			compiled = append(compiled, compile(w, n))
			texts = append(texts, "("+s.reference+")")
		}
	}
	want, hasWanted := reference.runAll(t, compared, texts)
	got, hasGot := own.runAll(t, compared, compiled)
	if !hasWanted || !hasGot {
		return
	}
	for i, n := range nodes {
		written := compared[i].written
		if n.Type != want.header[i].Type {
			t.Errorf("%s is a %s, and on DuckDB a %s", written, n.Type, want.header[i].Type)
		}
		for row, value := range got.values[i] {
			if !isSameValue(n.Type, value, want.values[i][row]) || !value.Valid && !n.Nullable {
				t.Errorf("%s gives %v in row %d, want %v", written, value, row+1, want.values[i][row])
				break
			}
		}
	}
}

func isSameValue(t datatype.Type, a, b sql.NullString) bool {
	if t.Kind != datatype.Double || !a.Valid || !b.Valid {
		return a == b
	}
	number := func(value sql.NullString) float64 {
		parsed, _ := strconv.ParseFloat(strings.Replace(value.String, "-nan", "nan", 1), 64)
		return parsed
	}
	x, y := number(a), number(b)
	return x == y || math.IsNaN(x) && math.IsNaN(y) || math.Abs(x-y) < 1e-14*math.Abs(y)
}

func TestEachFunctionOfTheCatalogHasASample(t *testing.T) {
	t.Parallel()
	for _, w := range []harness.Warehouse{harness.DuckDB, harness.Postgres, harness.Snowflake} {
		used := map[string]bool{}
		for _, s := range samples() {
			if n, failure := bind(t, w, s.written); failure == nil && !slices.Contains(s.failsOn, string(w)) {
				expr.Collect(func(n *expr.Node) bool {
					used[string(n.Op)] = true
					return false
				}, n)
			}
		}
		for _, f := range rowfunc.All() {
			if f.Available(rowfunc.Warehouse(w)) == nil && !used[f.Name] {
				t.Errorf("no sample calls %s on %s", f.Name, w)
			}
		}
	}
}
