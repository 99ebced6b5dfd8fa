package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// An import is read once, and from then on belongs to the log. Its block can then go. Only -reimport replaces it or
// takes it back, since the table that it was read from may be gone.

// PendingImport is an import that has been read and checked, and awaits its log.
type PendingImport struct {
	// Import has what the reading has found. The planner fills in what the block and the run tell.
	state.Import
	// Names lists the log's columns that it has, in its own order, and Excluded those that the block leaves out.
	Names, Excluded []string
	// Layout names the kind of history, as in "a dbt snapshot".
	Layout string
}

// Imports reports whether a table's import block is to be read, given the record of its log.
func (r Request) Imports(s *hclspec.Staging, log state.Log) bool {
	return s.Import != nil && !r.DataOnly && (log.Import == nil || slices.Contains(r.Reimport, s.Address()))
}

// CapturedTable types a staging table by its captured entries alone, and returns the record that its log will have.
// The table is nil while its columns are unknown.
func CapturedTable(
	config *hclspec.Config, st *state.State, observed Observations, request Request, s *hclspec.Staging,
) (*timeline.Table, state.Log, hcl.Diagnostics) {
	plain := *s
	plain.Import = nil
	request.Reimport = []hclspec.Address{s.Address()}
	p := &planning{config: config, state: st, observed: observed, request: request}
	t := p.compileStaging(&plain)
	if t.Incomplete {
		return nil, state.Log{}, p.diags
	}
	return &t.Table, t.log, p.diags
}

// keptLog returns a log's record without an import that is replaced or taken back.
func (p *planning) keptLog(s *hclspec.Staging) state.Log {
	log := p.state.Logs[s.Address()]
	if slices.Contains(p.request.Reimport, s.Address()) {
		return log.WithoutImport()
	}
	return log
}

// pendingImport returns nil unless a table's import has been read for this plan.
func (p *planning) pendingImport(s *hclspec.Staging) *PendingImport {
	observation := p.observed[s.Source.Address]
	if s.Import == nil || observation.SetAside[s.Address()] != nil {
		return nil
	}
	return observation.Imports[s.Address()]
}

// withImport completes the planned record of a log with the import that it is to have.
func (p *planning) withImport(s *hclspec.Staging, log state.Log) state.Log {
	if s.Import == nil || p.request.DataOnly {
		return log
	}
	var record state.Import
	if pending := p.pendingImport(s); pending != nil {
		record = pending.Import
		record.Definition = importSettings(s.Import)
		record.Run = p.state.LastRun + 1
		log.Shape = withRoomFor(pending, s, log)
	} else {
		record = *log.Import
		p.checkImportStays(s, record)
	}
	record.AsOf = s.Import.AsOf
	record.FirstLoad = s.Import.FirstLoad
	log.Import = &record
	return log
}

// withRoomFor returns a log's shape with the columns of an import. A column becomes text in the log unless it is
// stored in the type that the imported values were checked against.
func withRoomFor(pending *PendingImport, s *hclspec.Staging, log state.Log) state.Shape {
	log.Import = &pending.Import
	room := state.Shape{Excluded: pending.Excluded}
	for _, name := range pending.Names {
		stored := datatype.Of(datatype.Text)
		column, isLogged := log.Column(name)
		if isLogged && column.Stored == cmp.Or(s.Types[name], log.WithImported(column).Type()) {
			stored = column.Stored
		}
		room.Columns = append(room.Columns, state.LogColumn{Name: name, Stored: stored})
	}
	return log.Merge(room)
}

func (p *planning) checkImportStays(s *hclspec.Staging, logged state.Import) {
	if edits := diffSettings(logged.Definition, importSettings(s.Import)); len(edits) > 0 {
		p.errorf(s.Import.DeclRange, "Import was already read",
			"%s has the history that run %d imported, and since then %s. To keep that history, undo the edit, or "+
				"remove the import block. To replace it by what the block names now, apply with -reimport %s.",
			s.Address(), logged.Run, editedSettings(edits), s.Address())
	}
}

// importPrefix starts the names of an import's settings.
const importPrefix = "import."

// importSettings lists all that decides what an import reads.
func importSettings(block *hclspec.Import) []state.Setting {
	var s settings
	s.set("source", block.Source.Address.String())
	s.set("files", quoted(block.Files))
	s.set("table", quoted(strings.ToLower(block.Table)))
	s.set("query", quoted(strings.Join(strings.Fields(block.Query), " ")))
	for _, column := range slices.Sorted(maps.Keys(block.Rename)) {
		s.set("rename."+column, quoted(block.Rename[column]))
	}
	s.set("valid_from", quoted(block.ValidFrom))
	s.set("valid_to", quoted(block.ValidTo))
	s.set("timezone", quoted(block.Timezone))
	s.setFormat(block.Format)
	for i := range s {
		s[i] = state.Setting{Name: importPrefix + s[i].Name, Value: s[i].Value}
	}
	return s
}

// setImport adds the settings of the import that a log has, or is to have.
func (s *settings) setImport(record *state.Import) {
	if record == nil {
		return
	}
	*s = append(*s, record.Definition...)
	s.set(importPrefix+"first_load", firstLoad(record))
	if !record.AsOf.IsZero() {
		s.setPassive(importPrefix+"as_of", quoted(datatype.FormatTime(record.AsOf)))
	}
}

// firstLoad is empty unless the block has that attribute.
func firstLoad(record *state.Import) string {
	if record.FirstLoad == nil {
		return ""
	}
	return fmt.Sprint(*record.FirstLoad)
}

// importFormula identifies an import's part in a table's rows. It is empty without one.
func importFormula(record *state.Import) string {
	if record == nil {
		return ""
	}
	return fmt.Sprintf("import %d %s", record.Run, firstLoad(record))
}

// importChanges reports whether a staging table's log gets, loses or amends its import.
func (p *planning) importChanges(t *table) bool {
	return !t.log.Import.SameAs(p.state.Logs[t.Address].Import)
}

// importReason tells what an import has to do with the rebuild of a staging table. It is empty if nothing.
func (p *planning) importReason(t *table) string {
	applied, exists := p.state.Tables[t.Address]
	if t.block == nil || !exists {
		return ""
	}
	logged := p.state.Logs[t.Address]
	switch {
	case p.pendingImport(t.block) != nil:
		return "old history is imported"
	case logged.Import == nil:
		return ""
	case t.log.Import == nil:
		return "its import is taken back"
	case logged.Import.Settled > applied.Built:
		return "an earlier run has changed where its imported history ends"
	}
	pending, _ := p.pendingChanges(t.block)
	if logged.MayMoveSeam(pending.Shape.Span) {
		return "a file reaches back to its first captured change, where its imported history ends"
	}
	return ""
}

// describeImport adds to a table's change what becomes of its import.
func (p *planning) describeImport(t *table, c *Change) {
	if logged := p.state.Logs[t.Address].Import; logged != nil && slices.Contains(p.request.Reimport, t.Address) {
		loss := fmt.Sprintf("the %s that run %d imported", diag.Count(logged.Entries, "change"), logged.Run)
		c.Loss = strings.TrimSuffix(loss+", and "+c.Loss, ", and ")
	}
	pending := p.pendingImport(t.block)
	if pending == nil {
		return
	}
	start := datatype.FormatTime(p.config.Settings.Granularity.Ceil(t.log.Start()))
	effect := "Its history starts at " + start
	if _, exists := p.state.Tables[t.Address]; exists {
		effect = "History is restated from " + start
	}
	notes := []string{fmt.Sprintf("It imports %s from %s, read as %s. %s.",
		diag.Count(pending.Entries, "change"), t.block.Import.Subject(), pending.Layout, effect)}
	c.Notes = slices.Concat(c.Notes, notes, oneSidedNotes(t), p.seamNotes(t))
}

// oneSidedNotes tells of the columns that only the import has, or only the source.
func oneSidedNotes(t *table) (notes []string) {
	var onlyImported, onlyCaptured []string
	for _, column := range t.log.Columns {
		if _, isImported := t.log.Import.Columns[column.Name]; !isImported {
			onlyCaptured = append(onlyCaptured, column.Name)
		} else if t.log.IsOnlyImported(column) {
			onlyImported = append(onlyImported, column.Name)
		}
	}
	if onlyCaptured != nil {
		notes = append(notes,
			fmt.Sprintf("The import lacks %s: NULL in the imported history.", diag.Quoted(onlyCaptured)))
	}
	if onlyImported != nil {
		notes = append(notes,
			fmt.Sprintf("Only the import has %s: NULL in the captured history.", diag.Quoted(onlyImported)))
	}
	return notes
}

// seamNotes tells how an import meets the captured history.
func (p *planning) seamNotes(t *table) (notes []string) {
	log := t.log
	pending, _ := p.pendingChanges(t.block)
	log.Span = log.Span.Union(pending.Expected)
	if log.Span.Empty() {
		return nil
	}
	seam := "the captured history starts at " + datatype.FormatTime(log.Span.From)
	if t.log.Span.Empty() {
		seam = "the first load"
	}
	if unseen := log.UnseenBeforeSeam(); !unseen.Empty() {
		notes = append(notes, fmt.Sprintf("The time from %s until %s is recorded as a blind interval.",
			datatype.FormatTime(unseen.From), seam))
	}
	if log.Import.Span.To.After(log.Span.From) {
		notes = append(notes, fmt.Sprintf("The import reaches to %s, but counts only until %s.",
			datatype.FormatTime(log.Import.Span.To), seam))
	}
	if !log.Timed && log.Import.FirstLoad == nil {
		notes = append(notes, "If the first captured changes insert imported rows again, they count as a first load, "+
			"and the rows that they lack end there. To decide that yourself, set first_load in the import block.")
	}
	return notes
}

// checkReimport checks an address of -reimport.
func (p *planning) checkReimport(address hclspec.Address) {
	t := p.tables[address]
	switch {
	case t == nil || t.block == nil || t.block.Import == nil && p.state.Logs[address].Import == nil:
		p.errorf(hcl.Range{}, "Unknown -reimport", "%s is not a staging table with an import.", address)
	case p.request.DataOnly || p.request.LogsOnly:
		p.errorf(hcl.Range{}, "Flag changes a log", "-reimport cannot go with -data-only or -refresh=false.")
	default:
		p.checkTargeted("-reimport", address)
	}
}
