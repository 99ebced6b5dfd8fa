package executor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

// regionTables has four tables. A flat project puts a prefix in the place of each #.
const regionTables = `
staging "#t" {
  source = source.erp
  files  = "${var.prefix}t-*"
  key    = ["id"]
}
serving "select" "#s" {
  from  = staging.#t
  where = status != "VOID"
}
serving "aggregate" "#a" {
  from     = serving.#s
  group_by = [g]
  columns  = { total = sum(amount), n = count() }
}
serving "join" "#j" {
  from = staging.#t
  join "left" {
    table = serving.#a
    on    = #t.g == #a.g
  }
  columns = { share = #t.amount / #a.total, status = #t.status }
}`

// BenchmarkPlanModules plans 1,000 tables that come from a module, and the same tables written flat.
func BenchmarkPlanModules(b *testing.B) {
	const regions = 250
	m := newBench(b)
	flat := harness.NewEmptyProject(b, harness.DuckDB)
	modular := harness.NewEmptyProject(b, harness.DuckDB)
	var blocks []string
	for i := range regions {
		prefix := fmt.Sprintf("r%d_", i)
		blocks = append(blocks, strings.NewReplacer("#", prefix, "${var.prefix}", prefix).Replace(regionTables))
		for _, p := range []*harness.Project{flat, modular} {
			p.File(prefix+"t-1.csv",
				"_op,_time,id,g,amount,status,day,note",
				"I,2024-01-01,1,1,12.50,OPEN,2024-01-01,x")
		}
	}
	flat.Define(blocks...)
	modular.Write("region/main.hcl", `variable "stem" {}`+
		strings.NewReplacer("#", "", "${var.prefix}", "${var.stem}_").Replace(regionTables))
	modular.Define(fmt.Sprintf(`module "region" {
  source   = "./region"
  for_each = formatlist("r%%d", range(%d))
  stem     = each.key
}`, regions))
	m.apply("", flat, "1000 created")
	m.apply("", modular, "1000 created")
	for b.Loop() {
		m.chronoform("flat", flat, "1,000 tables up to date", "plan")
		m.chronoform("modules", modular, "1,000 tables up to date", "plan")
	}
	m.report("flat-s", "modules-s", "modules/flat")
}
