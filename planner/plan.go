// Package planner decides what an apply will do. It is pure: a configuration, the state and what was observed at the
// sources go in, and a plan that is plain data comes out.
//
// It may import the packages below it, state, hclspec, internal/sqltree and internal/notation, but nothing of the
// executor. It builds without cgo.
package planner

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Action is what an apply does to a table.
type Action string

// The actions.
const (
	None    Action = "none"
	Create  Action = "create"
	Refresh Action = "refresh"
	// Alter changes the definition in a way that leaves the rows alone.
	Alter   Action = "alter"
	Rebuild Action = "rebuild"
	// Move renames the table, and may refresh or alter it too.
	Move    Action = "move"
	Destroy Action = "destroy"
)

// Builds reports whether the action computes the table in full.
func (a Action) Builds() bool { return a == Create || a == Rebuild }

// Plan is all that an apply will do. Changes of definition are exact; windows, counts and Refresh
// against None are estimates.
type Plan struct {
	// StateID and LastRun identify the state that the plan starts from.
	StateID     string              `json:"state_id"`
	LastRun     state.RunID         `json:"last_run"`
	Granularity hclspec.Granularity `json:"granularity"`
	// Dates is what the run records, and computes today() from.
	Dates state.Dates `json:"dates,omitzero"`
	// Request is what was asked for.
	Request Request   `json:"request"`
	Sources []Capture `json:"sources"`
	// Tables lists each table after those that it reads.
	Tables []*Change `json:"tables"`
	// Marts is in the order of their addresses.
	Marts []*MartChange `json:"marts,omitempty"`
}

// Capture is the plan for one source. All its logs commit together, but for those that are set aside.
type Capture struct {
	Address hclspec.Address `json:"address"`
	// Error, if not empty, tells why nothing can be captured.
	Error string `json:"error,omitempty"`
	// SetAside tells, by table, why one cannot be captured although the others can.
	SetAside map[hclspec.Address]string `json:"set_aside,omitempty"`
	// Definition is nil if it is applied already. Edits compare it with the applied one, if there is one.
	Definition *hclspec.SourceDefinition `json:"definition,omitempty"`
	Edits      []Edit                    `json:"edits,omitempty"`
	// Statements is what the apply changes at the source itself.
	Statements []string `json:"statements,omitempty"`
	// After lists the tables that must be gone before the source lets go of their changes.
	After []hclspec.Address `json:"after,omitempty"`
	// Logs lists the logs that get entries or change their definition.
	Logs []LogChange `json:"logs,omitempty"`
}

// LogChange is the plan for one change log.
type LogChange struct {
	Address hclspec.Address `json:"address"`
	Key     []string        `json:"key"`
	// Table, Discovered and Fixtures are as in state.Log.
	Table      string `json:"table,omitempty"`
	Discovered bool   `json:"discovered,omitempty"`
	Fixtures   bool   `json:"fixtures,omitempty"`
	// Text, if not nil, is the table's new definition, by which the log is kept from now on.
	Text *string `json:"text,omitempty"`
	// Shape is that of the whole log after the capture.
	Shape   state.Shape `json:"shape"`
	Changes int64       `json:"changes"`
	Files   []string    `json:"files,omitempty"`
	// Import is the one that the log has after the capture, or nil.
	Import *state.Import `json:"import,omitempty"`
}

// Change is the plan for one table.
type Change struct {
	Address hclspec.Address `json:"address"`
	Action  Action          `json:"action"`
	Reason  string          `json:"reason"`
	// MovedFrom is zero unless the table is renamed first.
	MovedFrom hclspec.Address `json:"moved_from,omitzero"`
	// Blocked means that it or what it reads has an error, so its rows stay as they are. Error is its own.
	Blocked bool   `json:"blocked,omitempty"`
	Error   string `json:"error,omitempty"`
	// Unknown means that its columns are known only after apply, since no source was contacted.
	Unknown bool `json:"unknown,omitempty"`
	// After lists the other tables that its checks read; or, if it is removed, those that have read it so far.
	After []hclspec.Address `json:"after,omitempty"`
	// DependsOn lists a staging table's source, or a serving table's inputs.
	DependsOn      []hclspec.Address `json:"depends_on"`
	Key            []string          `json:"key"`
	IncrementalKey []string          `json:"incremental_key"`
	// Window runs from the earliest instant that the run may touch to the latest that the sources hold.
	Window state.Span `json:"window,omitzero"`
	// Pending counts the changes that a staging table has not folded yet.
	Pending int64 `json:"pending,omitempty"`
	// Intake tells how a staging table's log gets its new entries. It is zero if none are expected.
	Intake Intake `json:"intake,omitzero"`
	// Restates means that rows up to the table's complete_through may change.
	Restates bool `json:"restates,omitempty"`
	// Loss, if not empty, tells what captured history the action destroys.
	Loss  string   `json:"loss,omitempty"`
	Edits []Edit   `json:"edits,omitempty"`
	Notes []string `json:"notes,omitempty"`
	// EditedChecks names the checks that are new or edited, and so must see the whole table.
	EditedChecks []string `json:"edited_checks,omitempty"`

	// Table is nil for a table that is removed, or whose columns are not known yet.
	Table *timeline.Table `json:"table,omitempty"`
	// Stages holds the changes of the table's hidden stages, each after those that it reads.
	Stages []*Change `json:"stages,omitempty"`
	// Definition, Attributes and Lineage are what the table's record will have.
	Definition []state.Setting  `json:"definition,omitempty"`
	Attributes state.Attributes `json:"attributes,omitzero"`
	Lineage    state.Lineage    `json:"lineage,omitzero"`
	// Text, if not nil, replaces its applied text, as in hclspec.Definitions.
	Text *string `json:"text,omitempty"`
	// AdoptsLog means that the build accepts a log that was edited by hand.
	AdoptsLog bool `json:"adopts_log,omitempty"`
	// Behind holds the inputs that a refresh is expected to read.
	Behind timeline.Behind `json:"behind,omitempty"`
}

// Intake is a way in which entries come into a log.
type Intake struct {
	Method state.Origin `json:"method"`
	// Summary describes what awaits in a database, as in "12 changes in public.invoices".
	Summary string `json:"summary,omitempty"`
}

// Edit is a difference between the applied definition and the wanted one. Old is empty for what
// is added, and New for what is taken away.
type Edit struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
	// Passive means that it leaves the stored rows as they are.
	Passive bool `json:"passive,omitempty"`
}

// InOrder returns the change with those of its hidden stages, in the order in which an apply makes them: the stages
// that it needs, the table itself, and then the stages to drop.
func (c *Change) InOrder() []*Change {
	needed := slices.IndexFunc(c.Stages, func(stage *Change) bool { return stage.Action == Destroy })
	if needed < 0 {
		needed = len(c.Stages)
	}
	return slices.Insert(slices.Clone(c.Stages), needed, c)
}

// Held reports whether the table cannot be brought up to date.
func (c *Change) Held() bool { return c.Action == None && c.Table == nil }

// Redefines reports whether the change does more than move data.
func (c *Change) Redefines() bool { return c.Action != None && c.Action != Refresh || len(c.Edits) > 0 }

// HasWork reports whether the capture is expected to change a log or the source.
func (c Capture) HasWork() bool { return len(c.Logs)+len(c.Statements)+len(c.Edits) > 0 }

// HasWork reports whether an apply would change any table, log or mart.
func (p *Plan) HasWork() bool {
	return slices.ContainsFunc(p.Tables, func(c *Change) bool { return c.Action != None }) ||
		slices.ContainsFunc(p.Sources, Capture.HasWork) || slices.ContainsFunc(p.Marts, (*MartChange).HasWork)
}

// Format returns the oldest state format that can hold what the plan writes.
func (p *Plan) Format() int {
	format := state.FormatVersion
	for _, capture := range p.Sources {
		for _, log := range capture.Logs {
			format = max(format, log.Shape.Format())
			if log.Import != nil {
				format = state.NewestFormat
			}
		}
	}
	isNew := func(c *Change) bool {
		return c.Table != nil && c.Table.Root != nil || c.Attributes.CalendarTimezone != "" ||
			c.Attributes.ColumnDescriptions != nil
	}
	backdates := func(c Capture) bool {
		return c.Definition != nil && c.Definition.Discover != nil && c.Definition.Discover.Backdate
	}
	if slices.ContainsFunc(p.Tables, isNew) || slices.ContainsFunc(p.Sources, backdates) || len(p.Marts) > 0 {
		return state.NewestFormat
	}
	return format
}

// Request narrows or widens a plan.
type Request struct {
	// Targets limits it to these tables and what they read, and to what reads these sources.
	Targets []hclspec.Address `json:"targets,omitempty"`
	// Rebuild forces a full build of these tables and what reads them.
	Rebuild []hclspec.Address `json:"rebuild,omitempty"`
	// Resync compares these staging tables, and all of these sources, with a fresh snapshot.
	Resync []hclspec.Address `json:"resync,omitempty"`
	// Adopt declares that the warehouse was moved, not copied, and takes these sources' positions along.
	// For a staging table it declares that its log was edited on purpose, and builds from that as it is.
	Adopt []hclspec.Address `json:"adopt,omitempty"`
	// Reimport takes these staging tables' imports out of their logs, and reads their import blocks again.
	Reimport []hclspec.Address `json:"reimport,omitempty"`
	// DataOnly goes by the applied definitions, and Destroy by none. See AsApplied and AsDestroyed.
	DataOnly bool `json:"data_only,omitempty"`
	Destroy  bool `json:"destroy,omitempty"`
	// Offline contacts no source. Such a plan cannot be applied as it is.
	Offline bool `json:"offline,omitempty"`
	// LogsOnly contacts no source either, but can be applied. It goes by the logs and the date as they are recorded.
	LogsOnly bool `json:"logs_only,omitempty"`
}

// Command names the kind of run, as its record does.
func (r Request) Command() string {
	if r.Destroy {
		return "destroy"
	}
	command := "apply"
	if r.DataOnly {
		command += " -data-only"
	}
	if r.LogsOnly {
		command += " -refresh=false"
	}
	for _, address := range r.Reimport {
		command += " -reimport " + address.String()
	}
	return command
}

// Resyncs reports whether the table is to be compared with a fresh snapshot.
func (r Request) Resyncs(s *hclspec.Staging) bool {
	return slices.Contains(r.Resync, s.Address()) || slices.Contains(r.Resync, s.Source.Address)
}

// Observation is what a source has that the logs lack.
type Observation struct {
	// Problems holds warnings and errors. After an error, Tables is not used.
	Problems hcl.Diagnostics
	// SetAside holds the errors that stop one table each, and leave the others to be captured.
	SetAside map[hclspec.Address]hcl.Diagnostics
	// Tables holds the staging tables with something new, or whose columns the source knows.
	Tables map[hclspec.Address]PendingChanges
	// Imports holds those of its staging tables that were read for this plan, from whichever source.
	Imports map[hclspec.Address]*PendingImport
	// Discovered holds the tables that its discover block stages for the first time.
	Discovered []*hclspec.Staging
	// Retains tells people what a database keeps of its changes.
	Retains string
	// RetainedBytes is the size of the WAL that a replication slot holds. It is nil without a slot.
	RetainedBytes *int64
	// Statements is what a capture would change at the source itself.
	Statements []string
}

// PendingChanges describes the pending changes of one log.
type PendingChanges struct {
	Intake
	// Key is the table's key unless its block names one.
	Key   []string
	Shape state.Shape
	// Expected estimates the commit times where Shape cannot know them yet.
	Expected state.Span
	Changes  int64
	Files    []string
	// Notes tell, by source column, why it is text.
	Notes map[string]string
	// Remarks tell what has changed about the source's table.
	Remarks []string
	// Misdated means that the log has entries from the future, which the capture moves to its own instant.
	Misdated bool
}

// Observations holds the observation of each source that was contacted.
type Observations map[hclspec.Address]Observation

// Arrivals is the earlier name of PendingChanges.
//
// Deprecated: Use PendingChanges.
type Arrivals = PendingChanges
