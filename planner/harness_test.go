package planner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

const sources = `
source "files" "erp" { path = "data" }
staging "orders" {
  source = source.erp
  files  = "orders.csv"
  key    = ["id"]
}
staging "lines" {
  source = source.erp
  files  = "lines.csv"
  key    = ["order_id", "id"]
}
`

var columns = map[string]string{
	"orders": "id bigint, net decimal(12,2), rate double, status text, day date, doc json",
	"lines":  "order_id bigint, id bigint, net decimal(12,2)",
}

func load(t *testing.T, text string) (*hclspec.Config, hcl.Diagnostics) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{"main.hcl": text, "sources.hcl": sources} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return hclspec.Load(dir, hclspec.Options{SQLParser: executor.SQLParser})
}

// plan plans blocks that read the two staging tables, as the first apply would.
func plan(t *testing.T, text string) (*planner.Plan, hcl.Diagnostics) {
	t.Helper()
	config, diags := load(t, text)
	made, more := planConfig(t, config)
	return made, append(diags, more...)
}

func planConfig(t *testing.T, config *hclspec.Config) (*planner.Plan, hcl.Diagnostics) {
	t.Helper()
	observation := planner.Observation{Tables: map[hclspec.Address]planner.PendingChanges{}}
	for table, list := range columns {
		var shape state.Shape
		for column := range strings.SplitSeq(list, ", ") {
			name, typeName, _ := strings.Cut(column, " ")
			typ, err := datatype.Parse(typeName)
			if err != nil {
				t.Fatal(err)
			}
			logged := state.LogColumn{Name: name, Stored: typ, Profile: datatype.ProfileOf(typ)}
			shape.Columns = append(shape.Columns, logged)
		}
		observation.Tables[hclspec.Address{
			Layer: hclspec.LayerStaging,
			Name:  table,
		}] = planner.PendingChanges{Shape: shape}
	}
	observed := planner.Observations{{Layer: hclspec.LayerSource, Name: "erp"}: observation}
	return planner.Make(config, planner.Start{State: state.Empty()}, observed, planner.Request{})
}

// serving writes a block called x, with semicolons for line breaks.
func serving(operator, body string) string {
	return "serving \"" + operator + "\" \"x\" {\n" + strings.ReplaceAll(body, "; ", "\n") + "\n}\n"
}

func selecting(rest string) string { return serving("select", "from = staging.orders; "+rest) }

func summing(rest string) string { return serving("aggregate", "from = staging.orders; "+rest) }

// joinLines writes a left join of the orders to their lines.
func joinLines(on, rest string) string {
	return serving("join", "from = staging.orders; join \"left\" {; table = staging.lines; on = "+on+"; }; "+rest)
}
