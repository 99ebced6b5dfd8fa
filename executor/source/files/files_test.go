package files_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

func TestFilesAreKnownByContent(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	first := []string{"_op,_time,id,v", "I,2024-01-01,1,a"}
	p.File("t-1.csv", first...)
	p.File("t-1 copy.csv", first...)
	p.Apply()
	path := filepath.Join(p.Dir, "data/t-1.csv")
	written, err := os.Stat(path)
	p.Must(err)

	p.File("t-1.csv", "_op,_time,id,v", "U,2024-01-02,1,b")
	p.Must(os.Chtimes(path, written.ModTime(), written.ModTime())) // Same name, size and time.
	p.Apply()
	p.Must(os.RemoveAll(filepath.Join(p.Dir, "data")))
	p.File("t-restored.csv", first...)
	if o := p.Apply(); len(o.Steps) > 0 {
		t.Errorf("a known file was read again: %+v", o.Steps)
	}
	p.Expect("SELECT v, _op, _time, _run, _origin, _file, _row FROM changes.t",
		"a,I,2024-01-01 00:00:00,1,file,t-1 copy.csv,1", "b,U,2024-01-02 00:00:00,2,file,t-1.csv,1")
}

func TestFileThatChangesAfterThePlanIsRefused(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.File("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.Open(warehouse.Write, func(opened *executor.Project) {
		plan, _ := opened.Plan(context.Background(), planner.Request{})
		p.File("t-1.csv", "_op,_time,id", "X,never,unchecked")
		result, err := opened.Apply(context.Background(), plan, executor.ApplyOptions{})
		p.Must(err)
		harness.Contains(t, result.Steps[0].Error, "data/t-1.csv changed or vanished after the plan")
	})
	p.Expect("SELECT name FROM _chronoform.files")
}

func TestOverlappingExportsCountOnce(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		for name, rows := range map[string][]string{
			"with positions": {
				sqlServerHeader,
				"0x01,0x01,2,2024-01-01,1,a",
				"0x02,0x01,4,2024-01-02,1,b",
				"0x02,0x02,4,2024-01-02,1,c",
				"0x03,0x01,4,2024-01-03,1,d",
			},
			"without": {
				"_op,_time,id,v", "I,2024-01-01,1,a", "U,2024-01-02,1,b", "U,2024-01-02,1,c", "U,2024-01-03,1,d",
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
				p.File("t-1.csv", rows[:4]...)
				p.Apply()
				p.File("t-2.csv", rows[0], rows[2], rows[3], rows[4])
				p.File("t-3.csv", rows...)
				if step := p.Apply().Step("source.erp"); step.Read != 7 || step.Inserted != 1 {
					t.Errorf("capture: %+v", step)
				}
				p.Expect("SELECT v, _file FROM changes.t", "a,t-1.csv", "b,t-1.csv", "c,t-1.csv", "d,t-2.csv")
				p.ExpectTimeline("staging.t", "1,a,01-01,01-02", "1,c,01-02,01-03", "1,d,01-03,open")
			})
		}
	})
}

// What looked like a repeat is a change of its own once a late file puts another value before it.
func TestTiesFollowFileNamesWhateverTheOrderOfArrival(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		values := []string{"a", "b", "a"}
		for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {2, 0, 1}, {2, 1, 0}} {
			p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
			for _, i := range order {
				p.File(fmt.Sprintf("t-%d.csv", i),
					"_op,_time,id,v",
					"U,2024-01-01,1,"+values[i],
					strings.Repeat("\n", i))
				p.Apply()
			}
			p.ExpectTimeline("staging.t", "1,a,01-01,open")
		}
	})
}

func TestExportCutShortWithinAnInstantIsRefused(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		rows := []string{"_op,_time,id,v", "U,2024-01-02,1,draft", "U,2024-01-02,1,sent"}
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
		p.File("t-2.csv", rows...)
		p.Apply()
		p.File("t-3.csv", rows[:2]...)
		harness.Contains(t, p.TryApply().Step("source.erp").Error,
			"t-3.csv ends a key's changes at 2024-01-02 00:00:00 with data row 1 of t-2.csv, "+
				"which has more changes at that time")
		p.Must(os.Rename(filepath.Join(p.Dir, "data/t-3.csv"), filepath.Join(p.Dir, "data/t-1.csv")))
		p.Apply()
		p.ExpectTimeline("staging.t", "1,sent,01-02,open")
	})
}

func TestColumnOrderIsThatOfTheFirstFileByName(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.File("t-2.csv", "_op,_time,id,a,b", "I,2024-01-02,2,a,b")
	p.Apply()
	p.File("t-1.csv", "_op,_time,id,b,a", "I,2024-01-01,1,b,a")
	p.Apply()
	p.Expect("FROM t", "1,b,a", "2,b,a")
}

func TestOrderColumns(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`, `format { order = ["lsn", "n"] }`))
		p.File("t-1.csv",
			"_op,_time,lsn,n,id,v",
			"U,2024-01-01,1/A0,10,1,last",
			"U,2024-01-01,1/A0,9,1,middle",
			"U,2024-01-01,0/FFFFFFFF,11,1,first")
		p.Apply()
		p.ExpectTimeline("staging.t", "1,last,01-01,open")
	})
}

func TestSuspiciousFilesWarn(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`),
		harness.Staging("coarse", `"id"`),
		harness.Staging("absent", `"id"`),
		`serving "select" "s" { from = staging.absent }`)
	p.File("t-1.csv", "_op,_time,_seq,id,v", "I,2024-01-01,1,1,a", "U,2024-01-01,2,1,b")
	p.File("t-2.csv", "_op,_time,_seq,id", "U,2024-01-02,1,1")
	p.Write("data/t-3.csv", "")
	p.File("coarse-1.csv", "__$start_lsn,__$operation,tran_end_time,id", "0x01,2,2024-01-01,1", "0x01,1,2024-01-01,1")
	o := p.Apply()
	harness.Contains(t, harness.Messages(o.Diags),
		"Positions and commit times disagree",
		`Columns missing: data/t-2.csv: it lacks "v"`,
		"Empty file: data/t-3.csv",
		"Order within a transaction unknown: data/coarse-1.csv, line 3",
		`No files yet: Nothing in "data" matches "absent-*"`)
	harness.Contains(t, harness.Change(o.Plan, "serving.s").Reason, "waits for the first file of staging.absent")
}
