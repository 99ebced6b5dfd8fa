package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

// Each folder of testdata/exports is a project. Its expected.csv is staging.t, and its expected-message.txt lists what
// a warning or a refusal must name.
func TestExportsOfOtherTools(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		folders, err := os.ReadDir("testdata/exports")
		if err != nil || len(folders) == 0 {
			t.Fatalf("no exports: %v", err)
		}
		for _, folder := range folders {
			t.Run(folder.Name(), func(t *testing.T) {
				t.Parallel()
				p := harness.NewEmptyProject(t, w)
				p.Must(os.CopyFS(p.Dir, os.DirFS(filepath.Join("testdata/exports", folder.Name()))))
				if named, err := os.ReadFile(filepath.Join(p.Dir, "expected-message.txt")); err == nil {
					o := p.TryApply()
					harness.Contains(t, harness.Messages(o.Diags), strings.Fields(string(named))...)
					return
				}
				if warnings := harness.Messages(p.Apply().Diags); warnings != "" {
					t.Errorf("nothing is in doubt, but:\n%s", warnings)
				}
				p.ExpectCSV("FROM staging.t", filepath.Join(p.Dir, "expected.csv"))
				p.ExpectFindings("")
			})
		}
	})
}

func TestOwnWordsForOperations(t *testing.T) {
	t.Parallel()
	const words = `operations = { insert = ["new"], update = ["Set", ""], before = ["was"], delete = ["gone"%s] }`
	define := func(more string) string {
		return harness.Staging("t", `"id"`, "format {", fmt.Sprintf(words, more), `time_unit = "second"`, "}")
	}
	p := harness.NewProject(t, harness.DuckDB, define(""))
	p.File("t-1.csv", "_op,_time,id,v", "new,1704067200,1,a", "was,1704153600,1,a", "SET,1704153600,2,a",
		",1704240000,2,b", "D,1704326400,2,")
	p.Refused(`line 6, column "_op": "D" is not an operation`, "Add it to operations")
	p.Define(define(`, "d"`))
	p.Apply()
	p.ExpectTimeline("staging.t", "1,a,01-01,01-02", "2,a,01-02,01-03", "2,b,01-03,01-04")
	p.File("t-2.csv", "_op,_time,id,v", "new,1704067200000,3,a")
	p.Refused("time_unit")
}

func TestCorrectedSettingCorrectsThePast(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`, `format { date_format = "DD/MM/YYYY" }`))
		p.File("t-1.csv", "_op,_time,id,due,at,net", `I,2024-01-01,1,01/02/2024,"Jan 5, 2024 1:05 PM","1,062.90"`)
		p.Apply()
		p.File("t-2.csv", "_op,_time,id,due,at,net", `I,2024-01-02,2,3/2/2024,6.1.2024,-1'000`)
		harness.ExpectActions(t, p.Apply().Plan, "refresh t")
		p.Expect("FROM t", "1,2024-02-01,2024-01-05 13:05:00,1062.90", "2,2024-02-03,2024-01-06 00:00:00,-1000.00")
		p.Expect("SELECT due, net FROM changes.t", "01/02/2024,1,062.90", "3/2/2024,-1'000")

		p.Define(harness.Staging("t", `"id"`, `format { date_format = "MM/DD/YYYY" }`, `types = { net = "text" }`))
		harness.ExpectActions(t, p.Apply().Plan, "rebuild t")
		p.Expect("SELECT due, net FROM t", "2024-01-02,1,062.90", "2024-03-02,-1'000")
		p.ExpectFindings("")
	})
}

func TestOrderWithinAndBetweenExports(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		strings.Replace(harness.Staging("stream", `"id"`), "stream-*", "stream/**", 1),
		harness.Staging("delta", `"id"`, "format {", `operation = "_change_type"`, `order = ["version"]`, "}"))
	const stream, delta = "ID,V,METADATA$ACTION", "_change_type,_time,version,id,v"
	p.File("stream/2024/01/02/09/a.csv", stream, "1,a,INSERT", "2,a,INSERT")
	p.File("stream/2024/01/02/09/b.csv", stream, "2,b,INSERT", "2,a,DELETE", "1,a,DELETE")
	p.File("stream/2024/01/02/17/a.csv", stream, "2,b,DELETE")
	p.File("delta-1.csv",
		delta,
		"insert,2024-01-01,1,1,a",
		"update_postimage,2024-01-02,2,1,b",
		"insert,2024-01-03,3,1,c")
	p.File("delta-2.csv", delta, "update_preimage,2024-01-02,2,1,a", "delete,2024-01-03,3,1,b")
	p.Apply()
	p.ExpectTimeline("staging.stream", "2,b,01-02 09:00:00,01-02 17:00:00")
	p.ExpectTimeline("staging.delta", "1,a,01-01,01-02", "1,b,01-02,01-03", "1,c,01-03,open")
	p.ExpectFindings("")
}

func TestDefaultOperationBesideAMisnamedColumn(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`, "format {", `operation = "Op"`, `default_operation = "insert"`, "}"))
	p.File("t-1.csv", "Operation,_time,id", "D,2024-01-01,1")
	_, diags := p.Plan()
	harness.Contains(t, harness.Messages(diags), `"D" may be a delete, but this file has no column "op"`)
}
