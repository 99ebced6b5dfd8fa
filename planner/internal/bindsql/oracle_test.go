package bindsql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/plainsql"
)

// readQueries reads a file of testdata, in which empty lines separate the queries. It leaves out those with a comment
// such as "-- not on postgres, snowflake".
func readQueries(t *testing.T, path string, w harness.Warehouse) (queries []plainsql.Query) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, query := range strings.Split(string(text), "\n\n") {
		_, rest, _ := strings.Cut(query, "-- not on ")
		if lacking, _, _ := strings.Cut(rest, "\n"); !strings.Contains(lacking, string(w)) {
			queries = append(queries, plainsql.Query{Name: fmt.Sprint("q", i+1), Text: query})
		}
	}
	return queries
}

// sampled returns those of the queries that this run of the tests has time for.
func sampled(queries []plainsql.Query, oneIn int) (sample []plainsql.Query) {
	first, stride := harness.Sample(oneIn)
	for i := first; i < len(queries); i += stride {
		sample = append(sample, queries[i])
	}
	return sample
}

func TestQueriesEqualDuckDB(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.sql")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no queries:", err)
	}
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Parallel()
				queries := sampled(readQueries(t, path, w), harness.Either(w == harness.DuckDB, 1, 6))
				p := harness.NewEmptyProject(t, w)
				compared := plainsql.RandomHistory(t, harness.Seed()).Play(p, queries, plainsql.Runs, plainsql.Ticks)
				for _, q := range queries {
					if compared[q.Name] == 0 && harness.MustCoverAll() && !strings.Contains(q.Text, "-- no rows") {
						t.Errorf("%s never has a row, so it tests nothing:\n%s", q.Name, q.Text)
					}
				}
			})
		}
	})
}

func TestRandomQueriesEqualDuckDB(t *testing.T) {
	const queriesPerHistory = 10
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		for _, seed := range harness.Seeds(w, 5) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				t.Parallel()
				h := plainsql.RandomHistory(t, seed)
				h.Show(0, 0)
				queries := plainsql.RandomQueries(seed, queriesPerHistory, w != harness.Snowflake)
				queries = slices.DeleteFunc(queries, func(q plainsql.Query) bool {
					_, err := h.Answer(q.Text) // DuckDB lacks some kinds of correlation.
					return err != nil
				})
				if len(queries) < queriesPerHistory/2 {
					t.Fatalf("DuckDB runs only %d of the queries", len(queries))
				}
				p := harness.NewEmptyProject(t, w)
				h.Play(p, queries, plainsql.Runs, plainsql.Ticks)
				expectVerified(p)
			})
		}
	})
}

// expectVerified checks that the increments have left what a full build gives, and that verify raises no false alarm.
func expectVerified(p *harness.Project) {
	p.Open(warehouse.Read, func(project *executor.Project) {
		findings, err := project.Verify(p.T.Context(), executor.VerifyOptions{Limit: 3})
		p.Must(err)
		for _, f := range findings {
			isSkipped := f.Verdict == audit.Skipped && p.Warehouse == harness.DuckDB
			if f.Bad() || isSkipped {
				p.T.Errorf("verify finds %+v", f)
			}
		}
	})
}

func playBenchmark(t *testing.T, w harness.Warehouse, benchmark plainsql.Benchmark, scale float64, oneIn int) {
	all := benchmark.Queries(plainsql.NewHistory(t))
	sample := sampled(all, oneIn)
	if only := os.Getenv("CHRONOFORM_TEST_QUERIES"); only != "" {
		names := strings.Fields(only)
		sample = slices.DeleteFunc(all, func(q plainsql.Query) bool { return !slices.Contains(names, q.Name) })
	}
	const oneChangeIn = 40
	isSampled := func(q plainsql.Query) bool { return slices.Contains(sample, q) }
	h, queries := benchmark.History(t, scale, oneChangeIn, isSampled)
	compared := h.Play(harness.NewEmptyProject(t, w), queries, plainsql.BenchmarkRuns, plainsql.BenchmarkTicks)
	t.Log("rows compared:", compared)
}

func TestTPCH(t *testing.T) {
	harness.On(t, []harness.Warehouse{harness.DuckDB, harness.Postgres}, func(t *testing.T, w harness.Warehouse) {
		playBenchmark(t, w, plainsql.TPCH, 0.01, harness.Either(w == harness.DuckDB, 3, 8))
	})
}

func TestTPCDS(t *testing.T) {
	t.Parallel()
	playBenchmark(t, harness.DuckDB, plainsql.TPCDS, harness.Either(harness.Soaking(), 0.1, 0.01), 17)
}
