package schema

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/state"
)

// Drift is what a table's present columns mean for its log.
type Drift struct {
	// Shape describes the entries that the table gives now.
	Shape state.Shape
	// NewlyIncluded names the stored columns that the last apply left out. Pending changes do not fill them.
	NewlyIncluded []string
	// ReloadReason, if not empty, tells why the log's current rows may differ from the table's.
	ReloadReason string
	// SourceChange, if not empty, is such a reason that arose at the source, at an unknown time.
	SourceChange string
	// Notes explains by column name why a column is text.
	Notes map[string]string
	// Remarks are for the plan to show with the table.
	Remarks  []string
	Problems hcl.Diagnostics
}

// comparison works out a Drift.
type comparison struct {
	Drift
	table source.Table
	// before holds the columns of the last apply.
	before []Column
}

// Compare sets a table's columns against those of the last apply. The columns must have their names in the log, and
// the block its key.
func Compare(t source.Table, before, now []Column, keyIsNullable bool) Drift {
	d := comparison{table: t, before: before}
	d.Shape = state.Shape{Timed: true, HasValues: true}
	d.Notes = map[string]string{}
	for i, c := range now {
		if !t.Block.Includes(c.LogName) {
			d.Shape.Excluded = append(d.Shape.Excluded, c.LogName)
			continue
		}
		profile := c.profile()
		// NOT NULL counts only in the key, since that constraint can be dropped at any time.
		profile.Nullable = keyIsNullable || !d.inKey(c)
		d.Shape.Columns = append(d.Shape.Columns, state.LogColumn{
			Name:    c.LogName,
			Rank:    fmt.Sprintf("%05d", max(c.ID, i)),
			Stored:  datatype.Of(datatype.Text),
			Profile: profile,
			Money:   c.Money,
			Finer:   c.Finer,
		})
		d.explain(c)
		if t.Logged() {
			d.findReloadReason(c)
			d.checkName(c)
			d.checkType(c)
		}
	}
	if t.Logged() {
		d.findDropped(now)
	}
	return d.Drift
}

func (d *comparison) inKey(c Column) bool { return slices.Contains(d.table.Block.Key, c.LogName) }

// inLog reports whether the log has the column already.
func (d *comparison) inLog(c Column) bool {
	_, ok := d.table.Log.Column(c.LogName)
	return ok
}

func (d *comparison) remarkf(format string, args ...any) {
	d.Remarks = append(d.Remarks, fmt.Sprintf(format, args...))
}

func (d *comparison) errorf(at hcl.Range, summary, detail string, args ...any) {
	d.Problems = append(d.Problems, diag.Errorf(at, summary, detail, args...))
}

// noteSourceChange records that the source has changed a column. What completes the sentence, as in "is new".
func (d *comparison) noteSourceChange(c Column, what string) {
	d.SourceChange = fmt.Sprintf("column %q %s", c.LogName, what)
	d.ReloadReason = d.SourceChange
}

// explain tells of a name or a type that the user would not expect.
func (d *comparison) explain(c Column) {
	if !d.inLog(c) && isNumbered(c.LogName, hclspec.ColumnName(c.Name)) {
		d.remarkf("Column %q is called %q here, since another's name differs only in case. "+
			"Use that name in rename or exclude_columns.", c.Name, c.LogName)
	}
	switch {
	case c.Finer != datatype.Unknown && !d.inKey(c):
		d.Notes[c.LogName] = fmt.Sprintf(
			`Column %q is kept as text: a %s has six digits after the second, and %s seven. `+
				`To cut the last, set time_precision = "microsecond" in the source.`,
			c.LogName, c.Finer, c.Native)
	case c.KeptAsText:
		d.Notes[c.LogName] = fmt.Sprintf(
			"Column %q is kept as text: no type holds every %s exactly. Choose one in types if its values fit.",
			c.LogName, c.Native)
	}
}

// findReloadReason notes whether a stored column may have values that the log lacks.
func (d *comparison) findReloadReason(c Column) {
	was, existed := ByLogName(d.before, c.LogName)
	switch {
	case !d.inLog(c) && (existed || slices.Contains(d.table.Log.Excluded, c.LogName)):
		d.ReloadReason = fmt.Sprintf("column %q is newly included", c.LogName)
		d.NewlyIncluded = append(d.NewlyIncluded, c.LogName)
	case !existed:
		d.noteSourceChange(c, "is new")
	case was.ID != c.ID && was.ID != 0:
		d.noteSourceChange(c, "was replaced")
	case was.Native != c.Native && !keepsValues(was, c):
		d.noteSourceChange(c, "has another type")
	}
}

// keepsValues reports whether a change of type at the source surely leaves the text form of each value as it is.
func keepsValues(was, now Column) bool {
	bothIntegers := was.Digits > 0 && now.Digits > 0
	bothText := was.Type.Kind == datatype.Text && now.Type.Kind == datatype.Text && !now.KeptAsText
	return bothIntegers || bothText && was.Padded == now.Padded
}

// checkName tells of a column that was renamed at the source, and refuses one that would no longer be excluded.
func (d *comparison) checkName(c Column) {
	block := d.table.Block
	old, ok := ByID(d.before, c.ID)
	if ok && old.LogName != c.LogName && slices.Contains(block.ExcludeColumns, old.LogName) {
		d.errorf(block.Range("exclude_columns"), "Excluded column has another name",
			"The column of %s that was excluded as %q is now %q. Add that to exclude_columns; "+
				"to store it, take it out again after an apply.",
			block.Origin(), old.LogName, c.LogName)
	}
	was, existed := ByLogName(d.before, c.LogName)
	ownName := hclspec.ColumnName(c.Name)
	wasRenamed := existed && was.ID == c.ID && hclspec.ColumnName(was.Name) != ownName
	if wasRenamed && c.LogName != ownName {
		d.remarkf("Column %q is now %q at the source. It keeps its name here; rename can change that.",
			c.LogName, c.Name)
	}
}

// checkType refuses a new type that does not go with the values in the log.
func (d *comparison) checkType(c Column) {
	was, existed := ByLogName(d.before, c.LogName)
	logged, inLog := d.table.Log.Column(c.LogName)
	hasValues := inLog && len(logged.Profile.Kinds) > 0
	if !hasValues || existed && was.Type == c.Type {
		return
	}
	block := d.table.Block
	old := logged.Type()
	common := logged.Profile.Merge(c.profile()).Type()
	_, isDeclared := block.Types[c.LogName]
	switch {
	case d.inKey(c) && !sameTextForm(old, c.Type):
		d.errorf(block.DeclRange, "Key changed its type",
			"Key column %q of %s was %s and is now %s, so its rows can no longer be matched with their past. "+
				"Stage the table under a new name, and let go of %s with a removed block.",
			c.LogName, block.Origin(), old, c.Native, block.Address())
	case common != c.Type && !isDeclared:
		d.errorf(block.DeclRange, "Type does not hold the column's past",
			"Column %q of %s was %s and is now %s. Choose a type for both in a staging block, "+
				"as in types = { %s = %q }.",
			c.LogName, block.Origin(), old, c.Native, expr.Quote(c.LogName), common)
	}
}

// sameTextForm reports whether a value keeps its text form when it changes from one type to the other.
func sameTextForm(from, to datatype.Type) bool {
	if from.Kind == to.Kind || from.Exact() && to.Exact() {
		return from.Scale == to.Scale
	}
	return to.Kind == datatype.Text && (from.Exact() || from.Kind == datatype.UUID)
}

// findDropped warns of the stored columns that the source no longer has.
func (d *comparison) findDropped(now []Column) {
	block := d.table.Block
	for _, was := range d.before {
		_, stays := ByLogName(now, was.LogName)
		if stays || !d.inLog(was) || !block.Includes(was.LogName) {
			continue
		}
		d.noteSourceChange(was, "is gone")
		d.Problems = append(d.Problems, diag.Warningf(block.DeclRange, "Column dropped at the source",
			"%s no longer has %q. In %s it keeps its past, and is NULL from now on.",
			block.Origin(), was.Name, block.Address()))
	}
}
