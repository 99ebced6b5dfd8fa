package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// edits lists how a table's settings and columns differ from the applied ones.
func edits(applied state.Table, wanted settings, columns []expr.Column) []Edit {
	result := diffSettings(applied.Definition, wanted)
	for _, edit := range diffSettings(typeSettings(applied.Columns), typeSettings(columns)) {
		// A serving column that comes or goes is shown by its formula.
		formula := "columns." + strings.TrimPrefix(edit.Name, typePrefix)
		isShown := slices.ContainsFunc(result, func(e Edit) bool { return e.Name == formula })
		if isRetyped := edit.Old != "" && edit.New != ""; isRetyped || !isShown {
			result = append(result, edit)
		}
	}
	was, now := timeline.Schema{Columns: applied.Columns}.Names(), timeline.Schema{Columns: columns}.Names()
	if !slices.Equal(was, now) && sameSet(was, now) {
		result = append(result, Edit{Name: "column order", Old: list(was), New: list(now)})
	}
	return result
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// editedChecks names the checks that are new, or not as they were applied.
func editedChecks(applied state.Table, checks []timeline.Check) (names []string) {
	for _, check := range checks {
		if applied.Setting(CheckPrefix+check.Name) != DescribeCheck(check) {
			names = append(names, check.Name)
		}
	}
	return names
}

// KnownAfterApply stands for what only a source can tell.
const KnownAfterApply = "(known after apply)"

// typePrefix starts the name of the Edit of a column's type.
const typePrefix = "column "

func typeSettings(columns []expr.Column) settings {
	var s settings
	for _, column := range columns {
		if column.Type.Kind == datatype.Unknown {
			s.set(typePrefix+column.Name, KnownAfterApply)
		} else {
			s.set(typePrefix+column.Name, column.Type.String())
		}
	}
	return s
}

func diffSettings(before, after settings) (result []Edit) {
	old := map[string]string{}
	for _, setting := range before {
		old[setting.Name] = setting.Value
	}
	for _, setting := range after {
		if old[setting.Name] != setting.Value {
			edit := Edit{Name: setting.Name, Old: old[setting.Name], New: setting.Value, Passive: setting.Passive}
			result = append(result, edit)
		}
		delete(old, setting.Name)
	}
	for _, setting := range before {
		if _, gone := old[setting.Name]; gone {
			result = append(result, Edit{Name: setting.Name, Old: setting.Value, Passive: setting.Passive})
		}
	}
	return result
}

// editedSettings names the edits that can change rows; it is empty if there is none.
func editedSettings(edits []Edit) string {
	var changed []string
	for _, edit := range edits {
		if !edit.Passive {
			changed = append(changed, edit.Name)
		}
	}
	switch {
	case len(changed) > 3:
		return fmt.Sprintf("%s and %d more changed", strings.Join(changed[:2], ", "), len(changed)-2)
	case len(changed) > 0:
		return strings.Join(changed, ", ") + " changed"
	}
	return ""
}
