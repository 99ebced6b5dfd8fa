package identity

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Log is what a staging table's rows depend on, besides the entries of its log.
type Log struct {
	Granularity hclspec.Granularity
	// Shape is the log's after the capture, and Purged is as in state.Log.
	Shape  state.Shape
	Purged map[string]state.RunID
	// LateFirstLoad means that a late file can become the first load, which backdate moves.
	LateFirstLoad bool
	Backdate      bool
	// Import identifies the log's old history. It is empty if that has none.
	Import string
}

// Staging returns the formulas of a staging table.
func Staging(t *timeline.Table, log Log) Formulas {
	var backdate string
	if log.Backdate {
		backdate = "true"
	}
	if log.Backdate && log.LateFirstLoad {
		backdate += ", through " + log.Granularity.Ceil(t.Fold.Start).UTC().Format("2006-01-02 15:04:05.999999")
	}
	f := Formulas{rows: []string{string(log.Granularity), backdate}}
	if log.Import != "" {
		f.rows = append(f.rows, log.Import)
	}
	for i, column := range t.Columns {
		source := t.Fold.Sources[i].Name
		formula := fmt.Sprintf("%s %d", source, log.Purged[source])
		if logged, _ := log.Shape.Column(source); logged.Rereads > 0 {
			formula += fmt.Sprintf(" reading %d", logged.Rereads)
		}
		f.columns = append(f.columns, formula)
		if slices.Contains(t.Key, column.Name) {
			f.rows = append(f.rows, formula, typeName(column.Type))
		}
	}
	return f
}
