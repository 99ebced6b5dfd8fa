package planner_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

var updateTrees = flag.Bool("update-trees", false, "rewrite the printed stages in testdata/trees")

// Each file of testdata/trees has some blocks, and then the stages of serving.x with their printed trees. Other
// serving blocks are nested into that table.
func TestPrintedTreesAndStages(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/trees/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no cases:", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			blocks, stages := archive.Files[0], &archive.Files[1]
			got := printedStages(t, string(blocks.Data))
			if *updateTrees {
				stages.Data = []byte(got)
				if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(string(stages.Data), got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func printedStages(t *testing.T, blocks string) string {
	config, diags := load(t, blocks)
	if len(config.Serving) > 1 {
		planner.Nest(config.Dir)
	}
	plan, more := planConfig(t, config)
	if diags = append(diags, more...); diags.HasErrors() {
		t.Fatal(diags)
	}
	var text strings.Builder
	for _, stage := range harness.Change(plan, "serving.x").InOrder() {
		text.WriteString(stage.Address.String() + ":\n" + stage.Table.Tree().String())
	}
	return text.String()
}
