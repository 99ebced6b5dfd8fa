package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
)

const (
	stateSchema = "_chronoform"
	logSchema   = "changes"
)

// Relation names a table or view in the warehouse, in lower case and without quotes.
type Relation struct {
	Schema string
	Name   string
}

func (r Relation) String() string { return r.Schema + "." + r.Name }

// Layout tells where one environment's tables are in the warehouse.
type Layout struct {
	Dialect dialect.Dialect
	Prefix  string
	// redirects is a pointer, so that layouts can be compared.
	redirects *map[Relation]Relation
}

// Redirected returns a layout that has some timelines and logs in other places.
func (l Layout) Redirected(actual map[Relation]Relation) Layout {
	l.redirects = &actual
	return l
}

func (l Layout) actual(r Relation) Relation {
	if l.redirects == nil {
		return r
	}
	return cmp.Or((*l.redirects)[r], r)
}

// Quote writes a relation's name in SQL.
func (l Layout) Quote(r Relation) string {
	if r.Schema == "" { // A temporary table.
		return l.Dialect.Ident(r.Name)
	}
	return l.Dialect.Ident(r.Schema) + "." + l.Dialect.Ident(r.Name)
}

// Names returns the two parts of Quote.
func (l Layout) Names(r Relation) dialect.Names {
	return dialect.Names{Schema: l.Dialect.Ident(r.Schema), Name: l.Dialect.Ident(r.Name)}
}

// Schemas lists the four schemas.
func (l Layout) Schemas() []string {
	return []string{l.Prefix + stateSchema, l.Prefix + logSchema,
		l.Prefix + string(hclspec.LayerStaging), l.Prefix + string(hclspec.LayerServing)}
}

// Timeline is the table with all versions.
func (l Layout) Timeline(a hclspec.Address) Relation {
	if a.Layer == hclspec.LayerStage {
		return l.actual(l.record("stage_" + a.Name))
	}
	return l.actual(Relation{l.Prefix + string(a.Layer), a.Name})
}

// Current is the view of a table's open rows.
func (l Layout) Current(a hclspec.Address) Relation {
	return Relation{l.Prefix + string(a.Layer), a.Name + "_current"}
}

// Changes is the view of a table's transitions.
func (l Layout) Changes(a hclspec.Address) Relation {
	return Relation{l.Prefix + string(a.Layer), a.Name + "_changes"}
}

// StagingChanges is the view that sums up the transitions of all staging tables.
func (l Layout) StagingChanges() Relation { return l.record("staging_changes") }

// Log is a staging table's change log.
func (l Layout) Log(a hclspec.Address) Relation {
	return l.actual(Relation{l.Prefix + logSchema, a.Name})
}

// Journal holds what refreshes changed in a table, until all its readers have caught up.
func (l Layout) Journal(a hclspec.Address) Relation {
	return l.record("journal_" + string(a.Layer) + "_" + a.Name)
}

const draftPrefix = "draft_"

// Draft is a table that a run needs only while it changes a definition.
func (l Layout) Draft(run RunID, purpose string, a hclspec.Address) Relation {
	return l.record(fmt.Sprintf("%s%d_%s_%s_%s", draftPrefix, run, purpose, a.Layer, a.Name))
}

// IsDraft reports whether a relation is one of any run.
func (l Layout) IsDraft(r Relation) bool {
	return r.Schema == l.Prefix+stateSchema && strings.HasPrefix(r.Name, draftPrefix)
}

// TableRecords has a row for each table, with its address and its complete_through.
func (l Layout) TableRecords() Relation { return l.record(tablesTable.name) }

// Repeats lists the rows of files that were not logged, because another file had the same change.
func (l Layout) Repeats() Relation { return l.record(repeatsTable.name) }

func (l Layout) record(name string) Relation { return Relation{l.Prefix + stateSchema, name} }

// The columns that a log has besides the source's.
const (
	LogOp       = "_op"
	LogTime     = "_time"
	LogPosition = "_position"
	LogArrival  = "_arrival"
	LogRun      = "_run"
	LogOrigin   = "_origin"
	LogFile     = "_file"
	LogRow      = "_row"
)

// LogColumnName returns the name under which the log stores a source column.
func LogColumnName(column string) string {
	if slices.Contains([]string{LogOp, LogTime, LogPosition, LogArrival, LogRun, LogOrigin, LogFile, LogRow}, column) {
		return ReservedPrefix + "source" + column
	}
	return column
}

// ReservedPrefix starts the names of helper columns, so no column of a user may have it.
const ReservedPrefix = "_cf_"
