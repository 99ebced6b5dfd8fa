package timeline

import (
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/changelog"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Fold tells how a staging table comes from its log.
type Fold struct {
	// Sources holds the log's column for each of the table's.
	Sources []FoldColumn `json:"sources"`
	// LooseBefores means that the log has before-images without a position.
	LooseBefores bool `json:"loose_befores,omitempty"`
	// Positioned and Unpositioned tell whether the log has files' entries with a position, and without.
	// With neither, commit time and arrival give the order.
	Positioned   bool `json:"positioned,omitempty"`
	Unpositioned bool `json:"unpositioned,omitempty"`
	// Late and Truncates are as in state.Shape.
	Late      bool `json:"late,omitempty"`
	Truncates bool `json:"truncates,omitempty"`
	// Abridged is as in state.Log.
	Abridged state.Abridged `json:"abridged,omitzero"`
	// Seam is nil unless the log has an import.
	Seam *changelog.Seam `json:"seam,omitempty"`
	// Backdate moves the tick of Start, the log's first instant, to Beginning.
	Backdate bool      `json:"backdate,omitempty"`
	Start    time.Time `json:"start,omitzero"`
	// OnlyLoad means that each entry is a version of its own.
	OnlyLoad bool `json:"only_load,omitempty"`
	// Unvetted means that no plan has checked the entries against the columns' types.
	Unvetted bool `json:"unvetted,omitempty"`
}

// FoldColumn is a column of a log.
type FoldColumn struct {
	Name   string        `json:"name"`
	Stored datatype.Type `json:"stored"`
	// Omits is as in state.LogColumn.
	Omits bool `json:"omits,omitempty"`
	// Guessed means that its type in the table was inferred from text.
	Guessed bool `json:"guessed,omitempty"`
	// Retyped means that it is text in its database, where each text form is a value of its own, and has another type
	// in the table.
	Retyped bool `json:"retyped,omitempty"`
	// Doubtful means that a value may not fit the column's type in the table.
	Doubtful bool `json:"doubtful,omitempty"`
	// Reading is nil unless some of its values are read from a regional notation.
	Reading *changelog.Reading `json:"reading,omitempty"`
}

// AfterCapture returns a staging table with what only the capture could tell of its log. The log must be as Chronoform
// has written it, unless edited is true.
func (t *Table) AfterCapture(log state.Log, edited bool) *Table {
	isRetyped := func(name string) bool {
		column, _ := log.Column(name)
		return column.Type() != t.Columns[slices.Index(log.Names(), name)].Type
	}
	fold := *t.Fold
	fold.Start = log.Start()
	fold.Seam = changelog.SeamOf(log)
	fold.Abridged = log.Abridged
	// Another type may make one key of two.
	fold.OnlyLoad = log.OnlyLoad && !edited && !slices.ContainsFunc(log.Key, isRetyped)
	if fold.OnlyLoad {
		fold.Sources = slices.Clone(fold.Sources)
		for i, source := range fold.Sources {
			if source.Reading == nil && log.Vetted[source.Name] == t.Columns[i].Type {
				fold.Sources[i].Doubtful = false
			}
		}
	}
	captured := *t
	captured.Fold = &fold
	return &captured
}

func (g Generator) fold(t *Table) changelog.Fold {
	fold := changelog.Fold{
		Schema:       temporal.Schema(t.Schema),
		Log:          sql.Table(g.Log(t.Address)),
		Granularity:  g.Granularity,
		Positioned:   t.Fold.Positioned,
		Unpositioned: t.Fold.Unpositioned,
		LooseBefores: t.Fold.LooseBefores,
		Late:         t.Fold.Late,
		Truncates:    t.Fold.Truncates,
		Abridged:     t.Fold.Abridged,
		Seam:         t.Fold.Seam,
		Backdate:     t.Fold.Backdate,
		Start:        t.Fold.Start,
		OnlyLoad:     t.Fold.OnlyLoad,
		Unchecked:    t.Fold.Unvetted,
	}
	for _, source := range t.Fold.Sources {
		fold.Sources = append(fold.Sources, changelog.Source{
			Name:      source.Name,
			Stored:    source.Stored,
			Omits:     source.Omits,
			Inferred:  source.Guessed,
			Retyped:   source.Retyped,
			MayNotFit: source.Doubtful,
			Reading:   source.Reading,
		})
	}
	return fold
}

// Settled writes the query for a log's entries as an import is to have them, and the guards that must run first. Its
// rows have the table's columns, then _op, _time, _file and _row. With ordered, the entries are changes: each gets the
// time at which it takes effect, and a key keeps only its last one of each instant.
func (g Generator) Settled(t *Table, ordered bool) (guards []Step, query string) {
	script := temporal.NewScript(g.Layout)
	settled := g.fold(t).Settled(script, ordered)
	return g.steps(script), g.render(settled)
}
