package planner_test

import (
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

func TestRepeaterCompilesServingTablesOnlyForOtherColumns(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	var config *hclspec.Config
	var start planner.Start
	p.Open(warehouse.Read, func(opened *executor.Project) {
		p.Must(opened.Audit(t.Context(), func(a *audit.Auditor) error {
			start.State = a.State
			config, _ = planner.AsApplied(opened.Config(), a.State)
			return nil
		}))
	})
	var repeater planner.Repeater
	planWith := func(columns ...state.LogColumn) *planner.Change {
		pending := planner.PendingChanges{Shape: state.Shape{Columns: columns}}
		plan, diags := repeater.Make(config, start, planner.Observations{
			harness.Addresses("source.erp")[0]: {
				Tables: map[hclspec.Address]planner.PendingChanges{harness.Addresses("staging.t")[0]: pending},
			},
		})
		if plan == nil {
			t.Fatal(diags.Errs())
		}
		return harness.Change(plan, "serving.s")
	}
	first := planWith()
	if planWith().Table != first.Table {
		t.Error("serving.s was compiled again")
	}
	if planWith(state.LogColumn{Name: "note", Stored: datatype.Of(datatype.Bigint)}).Table == first.Table {
		t.Error("serving.s has not seen the new column")
	}
}
