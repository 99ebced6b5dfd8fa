package changelog

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// This file has the guards that keep a fold from giving a wrong row.

// guardKeyForms fails if a type makes one key of two: 1.1 and 1.10 may be section numbers. It looks at the values
// that were logged after a run, and at all their earlier forms.
func (f Fold) guardKeyForms(s *temporal.Script, after state.RunID) {
	one, other := sql.Plain("_cf_one"), sql.Plain("_cf_other")
	for i, column := range f.Columns {
		source := f.Sources[i]
		hasFraction := column.Type.Numeric() && column.Type.Kind != datatype.Bigint
		mayMerge := source.Retyped || source.Inferred && hasFraction
		if !mayMerge || !slices.Contains(f.Key, column.Name) {
			continue
		}
		remedy := fmt.Sprintf(`; set its type in types: "text" if they are two keys, "%s" if they are one`, column.Type)
		if source.Retyped {
			remedy = fmt.Sprintf(", which are one %s; take it out of types, and cast it in a serving table",
				column.Type)
		}
		isChecked := sql.And{sql.Ne(source.value(), sql.Text(""))}
		if after > 0 {
			isChecked = append(isChecked, sql.In(f.values()[i], sql.Select{
				Columns: f.values()[i],
				From:    f.captured().asRead(),
				Where:   sql.And{isChecked, sql.Gt(run.Of(sql.Row), sql.Int(after))},
			}))
		}
		forms := sql.Named("forms", sql.Select{
			Columns: sql.List{sql.As(sql.Min(source.value()), one), sql.As(sql.Max(source.value()), other)},
			From:    f.log(),
			Where:   isChecked,
			GroupBy: f.values()[i],
		})
		s.Guard(temporal.Failure{
			From:    forms,
			Where:   sql.Ne(one, other),
			OrderBy: one,
			Message: sql.Values{
				sql.Text(fmt.Sprintf("key column %q has both ", source.Name)),
				one, sql.Text(" and "), other, sql.Text(remedy),
			},
		})
	}
}

// guardTypes fails on the first value, logged after a run, that does not fit its column's type.
func (f Fold) guardTypes(s *temporal.Script, after state.RunID) {
	var someUnfit sql.Or
	var complaint sql.Case
	for i, column := range f.Columns {
		source := f.Sources[i]
		if !source.MayNotFit || source.Stored == column.Type {
			continue
		}
		unfit := sql.And{sql.Unfit(source.value(), source.Stored, column.Type)}
		if !slices.Contains(f.Key, column.Name) {
			unfit = append(unfit, hasValues)
		}
		remedy := fmt.Sprintf(`choose a type that holds every logged value, as in types = { %s = "text" }`,
			expr.Quote(source.Name))
		someUnfit = append(someUnfit, unfit)
		complaint.Branches = append(complaint.Branches, sql.Branch{When: unfit, Then: sql.Concat(
			sql.Text(fmt.Sprintf(`, column %q: "`, source.Name)),
			sql.ToText(source.value(), source.Stored),
			sql.Text(fmt.Sprintf(`" does not fit %s; %s`, column.Type, remedy)))})
	}
	if len(someUnfit) == 0 {
		return
	}
	byKey := sql.Values{sql.Text("the row with")}
	for _, source := range temporal.At(f.Sources, f.Positions(f.Key)) {
		byKey = append(byKey, sql.Text(" "+source.Name+"="), temporal.Shown(source.value(), source.Stored))
	}
	inFile := sql.Concat(file.Of(sql.Row), sql.Text(", data row "), sql.ToText(fileRow.Of(sql.Row), bigintType))
	s.Guard(temporal.Failure{
		From:    f.log(),
		Where:   sql.And{sql.Gt(run.Of(sql.Row), sql.Int(after)), someUnfit},
		OrderBy: arrival.Of(sql.Row),
		Message: sql.Values{sql.Coalesce(inFile, sql.Concat(byKey...)), complaint},
	})
}

// guardUnchanged fails on a placeholder for which the log has no value.
func (f Fold) guardUnchanged(s *temporal.Script) {
	for _, source := range f.Sources {
		if !source.Omits {
			continue
		}
		s.Guard(temporal.Failure{
			From:    f.log(),
			Where:   is(source.value(), state.Unchanged),
			OrderBy: arrival.Of(sql.Row),
			Message: sql.Values{
				file.Of(sql.Row), sql.Text(", data row "), temporal.Shown(fileRow.Of(sql.Row), bigintType),
				sql.Text(fmt.Sprintf(" says that %q has not changed, and no earlier change of its key has a value. "+
					"Add the file that has one; or copy the event with the value filled in to a file whose name "+
					"sorts first", source.Name)),
			},
		})
	}
}
