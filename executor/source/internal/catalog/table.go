package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/state"
)

// Table is a staging table with what this apply is to do for it.
type Table struct {
	source.Table
	// IsNew means that discover has found the table just now.
	IsNew bool
	// Last is the table's record in the checkpoint, or nil if that has none.
	Last *Record
	// Listing is zero for a query, and for a table that has gone.
	Listing Listing
	// Columns lists those that the database can deliver, excluded ones too.
	Columns []schema.Column
	Drift   schema.Drift
	// SnapshotOrigin is the origin of the entries that a snapshot of the table gives. It is empty if none is taken.
	SnapshotOrigin state.Origin
	// reloadReason tells why a table that is streamed needs a snapshot.
	reloadReason string
	// Blind, if not nil, tells why the stream cannot be trusted since the last apply. Finish gives it its span.
	Blind *state.Blind
	// Problems holds those that the Observation has not taken in yet.
	Problems hcl.Diagnostics
	// misdated is as in source.Entries.
	misdated time.Time
}

// Errorf notes a problem that stops the table.
func (t *Table) Errorf(at hcl.Range, summary, detail string, args ...any) {
	t.Problems = append(t.Problems, diag.Errorf(at, summary, detail, args...))
}

// Warnf notes a problem of the table that stops nothing.
func (t *Table) Warnf(at hcl.Range, summary, detail string, args ...any) {
	t.Problems = append(t.Problems, diag.Warningf(at, summary, detail, args...))
}

// Remarkf adds a note to the plan.
func (t *Table) Remarkf(format string, args ...any) {
	t.Drift.Remarks = append(t.Drift.Remarks, fmt.Sprintf(format, args...))
}

// FirstError returns the detail of the table's first error. It must have one.
func (t *Table) FirstError() string {
	first, _ := Find(t.Problems, func(d *hcl.Diagnostic) bool { return d.Severity == hcl.DiagError })
	return first.Detail
}

// Exists reports whether the database has the table, or can run its query.
func (t *Table) Exists() bool { return t.Listing.ID != 0 || t.Block.Query != "" }

// WasStreamed reports whether the source may hold changes for the log.
func (t *Table) WasStreamed() bool { return t.Last != nil && t.Last.Streamed }

// Streams reports whether the table is streamed from now on.
func (t *Table) Streams() bool { return t.Exists() && t.Block.Capture != hclspec.Snapshots }

// NeedsSnapshot reports whether this apply reads the whole table.
func (t *Table) NeedsSnapshot() bool { return t.SnapshotOrigin != "" }

// StoredColumns lists the columns that the log gets.
func (t *Table) StoredColumns() []schema.Column {
	return Filter(t.Columns, func(c schema.Column) bool { return t.Block.Includes(c.LogName) })
}

// SnapshotColumns lists the columns that a snapshot needs. An audit of counts needs only the key.
func (t *Table) SnapshotColumns() []schema.Column {
	if t.Audit != source.AuditCounts {
		return t.StoredColumns()
	}
	return Filter(t.StoredColumns(), func(c schema.Column) bool { return slices.Contains(t.Block.Key, c.LogName) })
}

// KeyAtSource lists the key's columns as the database calls them.
func (t *Table) KeyAtSource() []string {
	var names []string
	for _, logName := range t.Block.Key {
		c, _ := schema.ByLogName(t.Columns, logName)
		names = append(names, c.Name)
	}
	return names
}

// Description is what a database can deliver of a table. It has the database's names for columns.
type Description struct {
	Columns []schema.Column
	// Replaced means that it is not the last apply's table, whose column ids thus mean nothing.
	Replaced bool
	// DefaultKey is the key of a table whose block names none. It is nil if the database has none either.
	DefaultKey []string
	// Nullable lists the columns in which a key may have NULL.
	Nullable  []string
	Positions state.PositionScheme
}

// Describe names the columns, settles the key, and works out the drift. It reports false if there is no key.
func (t *Table) Describe(d Description) bool {
	var before []schema.Column
	if t.Last != nil {
		before = slices.Clone(t.Last.Columns)
	}
	if d.Replaced {
		renumber(before, d.Columns)
	}
	t.Columns = schema.Name(t.Table, before, d.Columns)
	if !t.settleKey(d.DefaultKey) {
		return false
	}
	isNullable := func(name string) bool { return slices.Contains(d.Nullable, name) }
	keyIsNullable := !t.Streams() || slices.ContainsFunc(t.KeyAtSource(), isNullable)
	t.Drift = schema.Compare(t.Table, before, t.Columns, keyIsNullable)
	t.Drift.Shape.Positions = d.Positions
	t.Problems = append(t.Problems, t.Drift.Problems...)
	if t.IsNew {
		t.checkDiscoveredColumns()
	}
	return true
}

// checkDiscoveredColumns makes the checks that the planner makes for a declared table.
func (t *Table) checkDiscoveredColumns() {
	stored := t.StoredColumns()
	if len(stored) > hclspec.MostColumns {
		t.Errorf(t.Block.DeclRange, "Too many columns",
			"It has more than %d columns. Give it a staging block that lists the wanted ones in columns.",
			hclspec.MostColumns)
	}
	for _, c := range stored {
		if isReserved(c.LogName) {
			t.Errorf(t.Block.DeclRange, "Reserved column name",
				"The name of its column %q is Chronoform's. Give it a staging block with rename.", c.Name)
		}
	}
}

func isReserved(name string) bool {
	return name == "" || name == expr.ActiveFrom || name == expr.ActiveTo ||
		strings.HasPrefix(name, state.ReservedPrefix)
}

// renumber gives a replaced table's columns the ids of their namesakes in its successor, or 0. So a column that was
// renamed at the source keeps its name in the log, and stays excluded, in a copy of its table.
func renumber(before, now []schema.Column) {
	for i, old := range before {
		namesake, _ := schema.ByName(now, old.Name)
		before[i].ID = namesake.ID
	}
}

// settleKey gives the block its key: its own, else the log's, else the database's. It reports whether the table is
// without errors afterwards.
func (t *Table) settleKey(defaultKey []string) bool {
	t.Block = t.Block.WithKey(t.Log.Key)
	if t.Block.Key == nil && !t.adoptKey(defaultKey) {
		return false
	}
	names := schema.LogNames(t.Columns)
	for _, name := range t.Block.Key {
		switch {
		case !slices.Contains(names, name):
			t.Errorf(t.Block.Range("key"), "Unknown key column",
				"%s has no column %q that can be captured.%s", t.Block.Origin(), name, diag.Suggest(name, names))
		case !t.Block.Includes(name):
			t.Errorf(t.Block.Range("exclude_columns"), "Key column excluded",
				"%q identifies rows, so it must be stored. Take it out of exclude_columns.", name)
		}
	}
	return !t.Problems.HasErrors()
}

// adoptKey gives the block the database's key, and reports whether that was possible.
func (t *Table) adoptKey(keyAtSource []string) bool {
	if keyAtSource == nil {
		t.Errorf(t.Block.DeclRange, "No key",
			"%s has no primary key. Add one at the source, or name the columns that identify a row with key.",
			t.Listing)
		return false
	}
	var key []string
	for _, name := range keyAtSource {
		c, ok := schema.ByName(t.Columns, name)
		if !ok {
			t.Errorf(t.Block.DeclRange, "Key is not in the stream",
				"The changes of %s lack its key column %q, which is generated or not captured. %s",
				t.Listing, name, OrSnapshots)
			return false
		}
		key = append(key, c.LogName)
	}
	t.Block = t.Block.WithKey(key)
	return true
}

// RefuseKey reports a key that the database does not keep unique, while it does keep the enforced one so.
func (t *Table) RefuseKey(enforced []string) {
	remedy := "Remove key, or add a unique index for it. " + OrSnapshots
	if t.Logged() {
		remedy = fmt.Sprintf("If it still is unique, add a unique index. Else stage the table under a new name, "+
			"and let go of %s with a removed block.", t.Block.Address())
	}
	t.Errorf(t.Block.Range("key"), "Key is not enforced",
		"%s is identified by %s, and nothing keeps two rows from sharing %s, where one would hide the other. %s",
		t.Listing, diag.Quoted(enforced), diag.Quoted(t.KeyAtSource()), remedy)
}
