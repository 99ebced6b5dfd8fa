package dialect

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// Storage writes the DDL of one warehouse. Names of relations and columns come quoted.
type Storage interface {
	// Fit returns a name, or the one that Ident puts in its place if the warehouse cannot have it.
	Fit(name string) string
	// Temporary starts the statement that creates a temporary table.
	Temporary() string
	// Analyze tells the optimizer what a table now holds, where a warehouse needs that. It is safe to repeat.
	Analyze(table string) []string
	// Index creates a table's indexes, where a warehouse needs them. It is safe to repeat.
	Index(table string, indexes ...Index) []string
	// Seek allows or forbids plans that look up rows one by one, for the statements that follow. A session starts with
	// them forbidden: estimates for a chain of subqueries can be far too low, and would make such a plan quadratic.
	Seek(on bool) []string
	// Fence ends a subquery whose joins must not be mixed with those around it.
	Fence() string

	// Rebuild, AlterLog, Destroy and Move return the DDL of the change that their argument describes.
	Rebuild(Rebuild) Definitions
	AlterLog(LogChange) Definitions
	Destroy(Destruction) Definitions
	Move(Move) Definitions
	// LooseView creates or replaces a view that does not stand in the way of dropping what it reads.
	// Columns lists the names and types of the query's columns.
	LooseView(view View, columns string) string
}

// Definitions is the DDL that goes with one transaction's writes.
type Definitions struct {
	// Drafts come first, and change nothing that a reader sees. They may take long.
	Drafts []string
	// Drafted, if not empty, is the draft table that then holds all of a rebuilt table's rows.
	Drafted string
	// Preparations commit on their own, once the drafts have passed. They are safe to repeat.
	Preparations []string
	// Statements make the change. They are part of the transaction where the warehouse allows that.
	Statements []string
	// Writes come before the transaction's other writes.
	Writes []string
	// Undo is for a warehouse where Statements commit by themselves. If the writes never commit,
	// it brings the state and the tables into agreement again. It is safe at any point, and to repeat.
	Undo []string
	// Cleanup drops the drafts, after the commit or after Undo.
	Cleanup []string
}

// All returns the statements of a change that succeeds.
func (d Definitions) All() []string {
	return slices.Concat(d.Drafts, d.Preparations, d.Statements, d.Writes, d.Cleanup)
}

// Index lists the expressions that rows are looked up by.
type Index []IndexKey

// IndexKey is one expression of an Index.
type IndexKey struct {
	SQL  string
	Type datatype.Type
	// Nullable means that lookups compare the key with Same, and not with an operator.
	Nullable bool
}

// Names gives a relation's schema and its own name.
type Names struct{ Schema, Name string }

func (n Names) String() string { return n.Schema + "." + n.Name }

// View is a view to create or replace.
type View struct {
	Names
	Query string
	// Exists means that the warehouse has a view of that name already.
	Exists bool
}

// Rebuild gives a table, new or not, the columns and rows of a query, with its views and an empty journal.
type Rebuild struct {
	Table   Names
	Journal Names
	Views   []View
	// Draft is a name that is free for the rebuild's own use.
	Draft Names
	// Query gives the table's new rows.
	Query string
	// JournalColumns lists the names and types of the journal's columns.
	JournalColumns string
	Indexes        []Index
	// Recorded means that the state has the table.
	Recorded bool
	// HasTable means that the warehouse has the table.
	HasTable bool
	// Intact means that all of the table's relations exist, with the same columns and key.
	Intact bool
	// Columns lists the names of the query's columns.
	Columns string
	// InPlace means that the table keeps all its columns, and that no other table may take its place.
	InPlace bool
	// Added has the name and type of each column that such a table gains.
	Added []string
}

// LogChange creates a log, or changes its columns and keeps its rows.
type LogChange struct {
	Log Names
	// Draft is a name that is free for the changed log, before it takes the place of Log.
	Draft Names
	// Backup is a name that is free for a copy of the log as it was.
	Backup Names
	// Columns lists all that the log has afterwards. Of a new log, all are Added.
	Columns []LogColumn
	// Dropped names the columns that go.
	Dropped []string
	IsNew   bool
	Indexes []Index
}

// LogColumn is a column of a LogChange.
type LogColumn struct {
	Name string
	Type string
	// Retyped, if not empty, is the SQL that converts the column's values from its old type.
	Retyped string
	// Definition follows the name where the column is created; see ColumnType. If it is empty, Type does.
	Definition string
	Added      bool
}

// Destruction drops a table with its views and journal.
type Destruction struct {
	Table   Names
	Journal Names
	// Log is dropped too, unless it is zero.
	Log Names
	// Draft is a name that is free for a copy of the log.
	Draft Names
	Views []Names
}

// Move renames those of a table's relations that exist.
type Move struct {
	Tables []Renaming
	Views  []Renaming
	// Log is the new name of the table's log, or zero if it has none.
	Log        Names
	LogIndexes []Index
}

// Renaming gives a relation another name in the same schema.
type Renaming struct {
	From, To Names
	// OldQuery and NewQuery are a view's query before and after.
	OldQuery, NewQuery string
}
