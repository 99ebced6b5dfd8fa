package timeline

import (
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/changelog"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// ErasureOf tells what to erase of a staging table. Its columns are called as in the table.
type ErasureOf struct {
	Table *Table
	// By lists the columns that are searched, and Columns those that are erased; if nil, the whole keys are.
	By, Columns []string
	// HasTimeline means that the stored table is as Table describes it.
	HasTimeline bool
}

// Erasure writes the SQL that takes keys, or some of their columns, out of a log and its staging table. No statement
// holds a value. All run on one connection, in the order of the methods.
type Erasure struct {
	g       Generator
	erasure changelog.Erasure
}

// Erasure returns the writer for a log, whose record it reads as the caller changes it.
func (g Generator) Erasure(of ErasureOf, log *state.Log) Erasure {
	return Erasure{g: g, erasure: changelog.Erasure{
		Fold:        g.fold(of.Table),
		Writer:      g.LogWriter(of.Table.Address, log).writer,
		By:          of.By,
		Columns:     of.Columns,
		HasTimeline: of.HasTimeline,
	}}
}

// KeyTypes returns those of the key, as state.Erased has them.
func (e Erasure) KeyTypes() []datatype.Type { return e.erasure.KeyTypes() }

// LogColumns returns the log's names of the columns that are erased alone.
func (e Erasure) LogColumns() []string { return e.erasure.LogColumns() }

// Wanted is for the values to look for, as text. A key is found if it has had all values of one row at once.
func (e Erasure) Wanted() Workspace { return e.g.workspace(e.erasure.Wanted()) }

// Guards find the values that their columns cannot have.
func (e Erasure) Guards() []string { return e.g.renderAll(e.erasure.Guards()) }

// Find returns the step that stores the keys.
func (e Erasure) Find() Step {
	return e.g.steps(&temporal.Script{Steps: []temporal.Step{e.erasure.Find()}})[0]
}

// Counts returns one row: the numbers of keys, of wanted rows that have found none, of entries, of versions, and of
// the open ones among those.
func (e Erasure) Counts() string { return e.g.render(e.erasure.Counts()) }

// Keys returns the first keys, each as in " id=7".
func (e Erasure) Keys(limit int) string { return e.g.render(e.erasure.Keys(limit)) }

// Values returns rows of texts, among which is each value that is erased.
func (e Erasure) Values() string { return e.g.render(e.erasure.Values()) }

// Scope is as Generator.Scope, for the found keys.
func (e Erasure) Scope() Scope { return e.g.scope(e.erasure.Table(), nil) }

// Refresh is as Generator.Refresh. It gives the keys' versions as the erasure leaves them.
func (e Erasure) Refresh(earliest time.Time) Refresh {
	return e.g.refresh(e.erasure.Table(), nil, earliest)
}

// Prepare returns the writes that come before Log. They give other keys a copy of what those have only by way of an
// erased entry, and record the digests of the keys. The log's record must have its salt.
func (e Erasure) Prepare(through time.Time) []string {
	return e.g.renderAll(append(e.erasure.Detach(), e.erasure.Remember(through)...))
}

// Log returns the statement that changes the log.
func (e Erasure) Log() string { return e.g.render(e.erasure.Log()) }

// Screen takes erased history out of a run's new entries.
type Screen struct {
	// Count counts the rows of keys that have had an erasure. Without any, the other statements would do nothing.
	Count string
	// Deletes take out the entries of erased keys, and Blanks set erased columns to NULL.
	Deletes, Blanks []string
	// Ends take the values out of later deletes and before-images, and drop those that have no row to end.
	Ends []string
}

// Unscreened is for some of a run's new entries, until they are screened. Each kind has a table of its own.
func (w LogWriter) Unscreened(kind string) Workspace { return w.g.workspace(w.writer.Unscreened(kind)) }

// Admit logs the entries of such a table, with a number added to their arrivals.
func (w LogWriter) Admit(entries state.Relation, offset int64) string {
	return w.g.render(w.writer.Admit(entries, offset))
}

// Screen writes the SQL for a table with the log's columns. The log must have had an erasure.
func (w LogWriter) Screen(entries state.Relation) Screen {
	s := w.writer.Screen(entries)
	return Screen{
		Count:   w.g.render(s.Count),
		Deletes: w.g.renderAll(s.Deletes),
		Blanks:  w.g.renderAll(s.Blanks),
		Ends:    w.g.renderAll(s.Ends),
	}
}

// Returns writes the statements that mark the erased keys for which the run has logged values again, and the query
// that then counts them.
func (w LogWriter) Returns() (marks []string, count string) {
	return w.g.renderAll(w.writer.Returns()), w.g.render(w.writer.CountReturns())
}

func (g Generator) renderAll(statements []sql.Statement) []string {
	texts := make([]string, len(statements))
	for i, statement := range statements {
		texts[i] = g.render(statement)
	}
	return texts
}
