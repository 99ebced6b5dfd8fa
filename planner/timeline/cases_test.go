package timeline_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestCases(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		for _, name := range []string{"staging", "aggregate", "join", "edges"} {
			for _, runByRun := range []bool{true, false} {
				t.Run(name+harness.Either(runByRun, "/run by run", "/all at once"), func(t *testing.T) {
					t.Parallel()
					p := harness.NewEmptyProject(t, w)
					p.Must(os.CopyFS(p.Dir, os.DirFS(filepath.Join("testdata/cases", name))))
					runs, _ := filepath.Glob(filepath.Join(p.Dir, "runs/*"))
					for i, run := range runs {
						p.Must(os.CopyFS(filepath.Join(p.Dir, "data"), os.DirFS(run)))
						if runByRun || i == len(runs)-1 {
							p.Apply()
						}
					}
					p.ExpectCase()
					if plan, _ := p.Plan(); plan.HasWork() {
						t.Errorf("there is work left: %+v", plan.Tables)
					}
					if again := p.Apply(); len(again.Steps) > 0 {
						t.Errorf("a second apply did %+v", again.Steps)
					}
					p.ExpectCase()
				})
			}
		}
	})
}
