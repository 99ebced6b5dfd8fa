package executor_test

import (
	"fmt"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

const smallTest = `test "t%[1]d" {
  given {
    table = staging.t
    csv   = "_op,_time,id,g\nI,2024-01-01,1,%[1]d\nU,2024-01-03,1,-1"
  }
  expect {
    table = serving.s
    at    = "2024-01-02"
    csv   = "g,n\n%[1]d,1"
  }
}`

// BenchmarkTests sets a hundred small tests against one of them.
func BenchmarkTests(b *testing.B) {
	m := newBench(b)
	blocks := []string{harness.Staging("t", `"id"`), harness.Counted}
	for i := range 100 {
		blocks = append(blocks, fmt.Sprintf(smallTest, i))
	}
	p := harness.NewProject(b, harness.DuckDB, blocks...)
	for b.Loop() {
		m.chronoform("one", p, "1 test passed", "test", "t1")
		m.chronoform("hundred", p, "100 tests passed", "test")
	}
	m.report("one-s", "hundred-s", "hundred/one", "hundred-MB")
}
