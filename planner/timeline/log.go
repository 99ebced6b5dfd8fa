package timeline

import (
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/internal/changelog"
	"github.com/chronoform/chronoform/state"
)

// LogColumns lists the columns of a log's table: the source's, then the log's own.
func LogColumns(shape state.Shape) []expr.Column { return changelog.Columns(shape) }

// DefineLog writes the DDL that takes a log from one shape to another; before is nil for a new log.
func (g Generator) DefineLog(address hclspec.Address, before *state.Shape, after state.Shape) dialect.Definitions {
	d := g.Dialect
	change := dialect.LogChange{
		Log:     g.Names(g.Log(address)),
		Draft:   g.Names(g.Draft(g.Run, "log", address)),
		Backup:  g.Names(g.Draft(g.Run, "backup", address)),
		IsNew:   before == nil,
		Indexes: changelog.Indexes(after),
	}
	existing := map[string]datatype.Type{}
	if before != nil {
		for _, c := range LogColumns(*before) {
			existing[c.Name] = c.Type
		}
		for _, c := range before.Columns {
			if _, kept := after.Column(c.Name); !kept {
				change.Dropped = append(change.Dropped, d.Ident(state.LogColumnName(c.Name)))
			}
		}
	}
	for _, c := range LogColumns(after) {
		old, exists := existing[c.Name]
		column := dialect.LogColumn{
			Name:       d.Ident(c.Name),
			Type:       d.TypeName(c.Type),
			Definition: dialect.ColumnType(d, c.Type),
			Added:      !exists,
		}
		if exists && d.TypeName(old) != column.Type {
			column.Retyped = dialect.Retype(d, column.Name, old, c.Type)
		}
		change.Columns = append(change.Columns, column)
	}
	return d.AlterLog(change)
}

// Repeats keeps a change that several files hold in the log once. Its statements follow the load of a run's files, in
// the same transaction.
type Repeats struct {
	// Note records the run's entries that repeat others, and Delete takes them out of the log.
	Note   string
	Delete string
	// Restore logs the earlier repeats of entries that a file now contradicts.
	Restore string
	// Guard, the last statement, finds a file that looks cut short within an instant.
	Guard string
}

// Repeats writes the SQL for a run whose files overlap others within a span of commit times.
func (g Generator) Repeats(address hclspec.Address, log state.Log, run state.RunID, overlap state.Span) Repeats {
	g.Run = run
	repeats := g.LogWriter(address, &log).writer.Repeats(overlap)
	return Repeats{
		Note:    g.render(repeats.Note),
		Delete:  g.render(repeats.Delete),
		Restore: g.render(repeats.Restore),
		Guard:   g.render(repeats.Guard),
	}
}

// LogWriter writes the SQL that completes a run's entries in a log whose order is state.Shape.Timed. Afterwards every
// entry has its key and, unless it deletes, all its values; so the fold needs to know of no source. The statements run
// in the capture's transaction.
type LogWriter struct {
	g      Generator
	writer changelog.Writer
}

// LogWriter returns the writer for a log, whose record it reads as the capture changes it.
func (g Generator) LogWriter(address hclspec.Address, log *state.Log) LogWriter {
	writer := changelog.Writer{Layout: g.Layout, Granularity: g.Granularity, Address: address, Log: log, Run: g.Run}
	return LogWriter{g: g, writer: writer}
}

// Reindex returns the statements that drop the log's indexes, and those that create them again. It has none for a
// warehouse without indexes.
func (w LogWriter) Reindex() (drop, create []string) {
	log := w.g.Quote(w.g.Log(w.writer.Address))
	if create = w.g.Dialect.Index(log, changelog.Indexes(w.writer.Log.Shape)...); create == nil {
		return nil, nil
	}
	return []string{dialect.Postgres{}.Unindex(log)}, create
}

// Moment is a place in a source's history.
type Moment struct {
	Time time.Time
	// Position is empty for a source without any.
	Position string
}

// Truncate logs a delete for each key that is alive before an arrival.
func (w LogWriter) Truncate(arrival int64, at Moment) string {
	return w.g.render(w.writer.Truncate(arrival, changelog.Moment(at)))
}

// Net keeps each key's last entry of the run, and moves it to the run's instant.
func (w LogWriter) Net(at time.Time) (drop, move string) {
	dropping, moving := w.writer.Net(at)
	return w.g.render(dropping), w.g.render(moving)
}

// Redate returns a query for the last commit time up to an instant, and the statement that moves all later entries to
// that instant.
func (w LogWriter) Redate(at time.Time) (lastBefore, update string) {
	finding, moving := w.writer.Redate(at)
	return w.g.render(finding), w.g.render(moving)
}

// Workspace is a temporary table that a capture loads before its transaction.
type Workspace struct {
	Relation state.Relation
	Columns  []expr.Column
	// Definition is the DDL that creates it.
	Definition string
}

func (g Generator) workspace(w changelog.Workspace) Workspace {
	columns := strings.Join(g.definitions(w.Columns), ", ")
	return Workspace{
		Relation:   w.Relation,
		Columns:    w.Columns,
		Definition: g.Dialect.Temporary() + " " + g.Quote(w.Relation) + " (" + columns + ")",
	}
}

// Omissions lists the values that a source left out of the run's entries because they did not change. None of them is
// NULL. An entry that moved to another key takes them from the entry before it, which deletes the old key and is
// listed too. Any other entry takes them from its key's last one.
func (w LogWriter) Omissions() Workspace { return w.g.workspace(w.writer.Omissions()) }

// Fill completes one column's Omissions, by its first three statements in turn.
type Fill struct {
	// Update gives a reference to the entries that can do without a copy of a long value.
	Update string
	// Insert logs the others again with their values, and Delete takes out what that replaces.
	Insert, Delete string
	// Guard finds an entry whose value the log does not have. Discard deletes all such entries.
	Guard, Discard string
}

// Fill writes the SQL for one column. The log's record must have the marker of its references.
func (w LogWriter) Fill(column string) Fill {
	fill := w.writer.Fill(column)
	return Fill{
		Update:  w.g.render(fill.Abridge),
		Insert:  w.g.render(fill.Insert),
		Delete:  w.g.render(fill.Delete),
		Guard:   w.g.render(fill.Guard),
		Discard: w.g.render(fill.Discard),
	}
}

// Image is a snapshot of a whole table, from a database or from a dump. Only its differences are logged.
type Image struct {
	Moment
	Origin state.Origin
	// File is empty for a database's table.
	File string
	// Next is the instant of the first later snapshot in the log, if this one comes late.
	Next time.Time
}

func (i Image) snapshot() changelog.Snapshot {
	return changelog.Snapshot{Moment: changelog.Moment(i.Moment), Origin: i.Origin, File: i.File, Next: i.Next}
}

// Images holds the rows of the run's snapshots, as entries with their _time and _file.
func (w LogWriter) Images() Workspace { return w.g.workspace(w.writer.Snapshots()) }

// GuardUnique finds a key that a snapshot has twice. Keys are compared as the table will type them.
func (w LogWriter) GuardUnique(declared map[string]datatype.Type) string {
	return w.g.render(w.writer.GuardUnique(declared))
}

// GuardEmptied finds out whether an empty snapshot would delete rows.
func (w LogWriter) GuardEmptied(image Image) string {
	return w.g.render(w.writer.GuardEmptied(image.snapshot()))
}

// Differences logs what a snapshot differs by from the log at its instant, with the arrivals after the log's last.
func (w LogWriter) Differences(image Image) string {
	return w.g.render(w.writer.Differences(image.snapshot()))
}

// DeleteImported takes an earlier import out of the log.
func (w LogWriter) DeleteImported() string { return w.g.render(w.writer.DeleteImported()) }

// CompareAtSeam counts the imported rows that are open before the first captured instant: those that this inserts
// again, and those that it does not mention.
func (w LogWriter) CompareAtSeam(declared map[string]datatype.Type) string {
	return w.g.render(w.writer.CompareAtSeam(declared))
}
