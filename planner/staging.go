package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/notation"
	"github.com/chronoform/chronoform/planner/internal/changelog"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// compileStaging types a staging table by its log and by the changes that await it.
func (p *planning) compileStaging(s *hclspec.Staging) *table {
	log, logged := p.state.Logs[s.Address()]
	pending, observed := p.pendingChanges(s)
	s = s.WithKey(log.Key).WithKey(pending.Key)

	t := &table{block: s}
	t.Address = s.Address()
	t.Description = s.Description
	t.Incremental = hclspec.ByKeyAndTime
	t.Notes = map[string]string{}
	for _, column := range s.Key {
		t.Key = append(t.Key, s.ColumnName(column))
	}
	t.IncrementalKey = t.Key
	importIsUnread := p.request.Imports(s, log) && p.pendingImport(s) == nil
	if s.Invalid || !logged && !observed || logged && !p.sameIdentity(s, log) || importIsUnread {
		t.Incomplete = true
		t.Untyped = true
		for _, name := range t.Key {
			t.Columns = append(t.Columns, expr.Column{Name: name, Nullable: true})
		}
		return t
	}

	kept := p.keptLog(s)
	shape := p.settleNotations(s, kept.Keep(s.Includes).Merge(pending.Shape))
	t.log = p.withImport(s, state.Log{Key: s.Key, Shape: shape, Import: kept.Import})
	expected := t.log
	expected.Span = expected.Span.Union(pending.Expected)
	t.Fold = &timeline.Fold{
		Backdate:  s.Backdate,
		Start:     expected.Start(),
		Seam:      changelog.SeamOf(expected),
		Unvetted:  s.Files == "",
		Truncates: t.log.Truncates,
		Late:      t.log.Late,
		Abridged:  log.Abridged,
	}
	if !t.log.Timed {
		t.Fold.Positioned = t.log.Positions != ""
		t.Fold.Unpositioned = t.log.Unpositioned
		t.Fold.LooseBefores = t.log.LooseBefores
	}
	p.checkColumnsExist(s, t.log.Shape)
	for _, source := range t.log.Columns {
		p.addStagingColumn(t, t.log.WithImported(source), pending.Notes[source.Name])
	}
	// Only after an error does a key column lack.
	t.Key = slices.DeleteFunc(t.Key, func(name string) bool { return !slices.Contains(t.Names(), name) })
	return t
}

// addStagingColumn adds the table's column for one of its log's. The note tells why its values are text.
func (p *planning) addStagingColumn(t *table, source state.LogColumn, note string) {
	s := t.block
	declared, isDeclared := s.Types[source.Name]
	column := expr.Column{
		Name:     s.ColumnName(source.Name),
		Type:     cmp.Or(declared, source.Type()),
		Nullable: source.Profile.Nullable,
	}
	cuts := p.cutsToMicroseconds(s, source)
	if cuts && !isDeclared {
		column.Type = datatype.Of(source.Finer)
	}
	if source.Stored.Kind == datatype.Text && column.Type.Kind != datatype.Text && source.Profile.Blank {
		column.Nullable = true
	}
	_, isLogged := p.state.Logs[t.Address].Column(source.Name)
	if !isLogged && p.request.Offline && !isDeclared { // Only its source can tell its type.
		column.Type = datatype.Type{}
		t.Untyped = true
	}
	if column.Type.Kind == datatype.Text && !isDeclared {
		t.Notes[column.Name] = note
	}

	remedy := fmt.Sprintf(`Give it another name with rename = { %s = "..." }, or leave it out with exclude_columns.`,
		expr.Quote(source.Name))
	admitted, diags := t.Admit(column.Name, s.Range("rename"), remedy)
	p.diags = append(p.diags, diags...)
	if !admitted {
		return
	}
	isStreamed := t.Fold.Unvetted && s.Capture != hclspec.Snapshots
	t.Columns = append(t.Columns, column)
	t.Fold.Sources = append(t.Fold.Sources, timeline.FoldColumn{
		Name:     source.Name,
		Stored:   source.Stored,
		Omits:    source.Omits,
		Guessed:  source.Profile.Inferred && !isDeclared,
		Retyped:  isStreamed && source.Type().Kind == datatype.Text && column.Type.Kind != datatype.Text,
		Doubtful: isDeclared || t.Fold.Unvetted,
		Reading:  reading(source, column.Type, cuts),
	})
}

// cutsToMicroseconds is false for a column of the key, in which that could merge rows.
func (p *planning) cutsToMicroseconds(s *hclspec.Staging, source state.LogColumn) bool {
	return source.Finer != datatype.Unknown && !slices.Contains(s.Key, source.Name) &&
		p.config.Source(s.Source.Address.Name).TimePrecision != ""
}

func reading(source state.LogColumn, as datatype.Type, cuts bool) *changelog.Reading {
	if cuts && as.Kind != datatype.Text {
		return &changelog.Reading{Formats: []string{notation.Microseconds}}
	}
	if source.Money && as.Numeric() {
		return &changelog.Reading{Formats: []string{notation.Money}}
	}
	return changelog.ReadingOf(source)
}

// settleNotations chooses how a log's regional numbers and dates are read. A source has reported the doubts about new
// files, so any that is left comes from an edit of the block.
func (p *planning) settleNotations(s *hclspec.Staging, shape state.Shape) state.Shape {
	p.checkKeyReading(s, shape)
	settled, doubts := notation.Settle(shape, s)
	for _, doubt := range doubts {
		if !doubt.Advisory && !p.observed[s.Source.Address].Problems.HasErrors() {
			p.errorf(s.DeclRange, doubt.Summary, "%s", doubt.InLog(s.Address()))
		}
	}
	return settled
}

// checkKeyReading refuses an edit after which a new file's key would no longer equal the same text in an entry of
// release 0.1.0, which has lost how it was written.
func (p *planning) checkKeyReading(s *hclspec.Staging, shape state.Shape) {
	applied, exists := p.state.Tables[s.Address()]
	if !exists || s.Files == "" {
		return
	}
	for _, name := range s.Key {
		column, _ := shape.Column(name)
		if edited := editedReading(column, applied.Attributes, s.Format); edited != "" {
			p.errorf(s.DeclRange, "Key would be read anew",
				"Release 0.1.0 logged the key %q of %s as it read it then, "+
					"so with another %s a delete could miss its row. Keep that as it was, or first in a list; "+
					"or stage the files under a new name.", name, s.Address(), edited)
		}
	}
}

// editedReading names the attribute of format by which a column's normalized entries were read otherwise, if any.
func editedReading(column state.LogColumn, applied state.Attributes, format hclspec.Format) string {
	kinds := column.NormalizedKinds()
	hasDates := slices.ContainsFunc(kinds, func(kind datatype.Kind) bool { return datatype.Of(kind).Dated() })
	hasNewDateFormat := format.DateFormat != "" && !slices.Contains(applied.DateFormats, format.DateFormat)
	if hasDates && applied.DateFormats != nil && hasNewDateFormat {
		return "date_format"
	}
	mayHaveThousands := format.DecimalSeparator == notation.Comma && column.Profile.Scale == 3
	hasNewSeparator := applied.DecimalSeparator != format.DecimalSeparator
	mayReadOtherwise := hasNewSeparator && (applied.DecimalSeparator != "" || mayHaveThousands)
	if slices.Contains(kinds, datatype.Decimal) && mayReadOtherwise {
		return "decimal_separator"
	}
	return ""
}

// sameIdentity refuses the edits after which a log would mix two different tables.
func (p *planning) sameIdentity(s *hclspec.Staging, log state.Log) bool {
	const waysOut = "Undo the edit; or stage the table under a new name, and let go of this one with a removed block."
	inDatabases := log.Table != "" && s.Origin() != ""
	remedy := waysOut
	if inDatabases {
		remedy += fmt.Sprintf(" If it is the same data in another place, apply with -resync %s.", s.Address())
	}
	mayRelocate := inDatabases && p.request.Resyncs(s)
	switch {
	case !mayRelocate && log.Source != s.Source.Address.Name:
		p.errorf(s.Range("source"), "Source cannot change",
			"The log of %s was captured from source.%s. %s", s.Address(), log.Source, remedy)
	case !mayRelocate && (!s.SameOrigin(log.Table) || p.queryEdited(s)):
		p.errorf(cmp.Or(s.Ranges["query"], s.Range("table")), "Table or query cannot change",
			"The log of %s was captured from %s. %s", s.Address(), cmp.Or(log.Table, "files"), remedy)
	case !inDatabases && log.Timed != (s.Capture == hclspec.Snapshots):
		p.errorf(s.Range("capture"), "Capture cannot change",
			"The log of %s cannot mix change files and dumps. %s", s.Address(), waysOut)
	case !sameSet(log.Key, s.Key):
		p.errorf(s.Range("key"), "Key cannot change",
			"The log of %s was captured with the key %s, and its deletes name only that. %s",
			s.Address(), diag.Quoted(log.Key), waysOut)
	default:
		return true
	}
	return false
}

func (p *planning) checkColumnsExist(s *hclspec.Staging, shape state.Shape) {
	known := slices.Concat(shape.Names(), shape.Excluded)
	check := func(attribute string, names []string) {
		for _, name := range names {
			if !slices.Contains(known, name) {
				p.errorf(s.Ranges[attribute], "Unknown column",
					"%s names %q, but the source of %s has never had such a column. Use the source's own names here.%s",
					attribute, name, s.Address(), diag.Suggest(name, known))
			}
		}
	}
	check("columns", s.Columns)
	check("exclude_columns", s.ExcludeColumns)
	check("rename", slices.Sorted(maps.Keys(s.Rename)))
	check("types", slices.Sorted(maps.Keys(s.Types)))
}
