package postgres

import (
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

// This file finds a log's columns in the rows of the stream.
//
// A Relation message lists the columns that a table had at the time of a change, by the names of that time. Names
// prove little, since two columns can swap them and swap them back. But the list is in the order of the columns'
// numbers, which never change and are never used again. So the catalog before and after the stream tells which
// columns can stand at each place of the list, and most often that is one.

// firstUserType is the least OID of a type that is not built in.
const firstUserType = 16384

// candidate is a column that the table may have had during the stream.
type candidate struct {
	// states holds the column at the last apply and at this one, as far as it could be captured then.
	states []schema.Column
	// wasCaptured means that the first of the states is the last apply's.
	wasCaptured bool
	// alwaysSent means that the column is in each row of the stream.
	alwaysSent bool
	// fixedName is empty unless the column was never altered, and so had that name throughout.
	fixedName string
	// types holds the types that it is known to have had.
	types []oid
	// excluded means that the project leaves it out, under either of its names.
	excluded bool
}

// fills reports whether the candidate is one of the log's columns, at the last apply or at this one.
func (c *candidate) fills(logName string) bool {
	_, ok := schema.ByLogName(c.states, logName)
	return ok
}

// columnHistory is what is known of a table's columns between the last apply and this one.
type columnHistory struct {
	block *hclspec.Staging
	// candidates is in the order of the columns' numbers.
	candidates []candidate
	// tableDropped means that any number of unknown columns may have been added before the table was dropped.
	tableDropped bool
}

// newColumnHistory compares the last apply's table with a later state of it, which is nil if it was dropped.
func newColumnHistory(t *table, later *relation) columnHistory {
	h := columnHistory{block: t.Block, tableDropped: later == nil}
	if h.tableDropped {
		later = &relation{Width: t.was.Width}
		for _, column := range t.was.Columns {
			later.Width = max(later.Width, column.ID)
		}
	}
	for number := 1; number <= later.Width; number++ {
		_, existed := t.was.Revisions[number]
		wasDroppedEarlier := !existed && number <= t.was.Width
		if !wasDroppedEarlier {
			h.candidates = append(h.candidates, newCandidate(t, later, number))
		}
	}
	return h
}

func newCandidate(t *table, later *relation, number int) candidate {
	before, existed := t.was.Revisions[number]
	after := later.columnNumbered(number)
	c := candidate{types: []oid{before.Declared, after.Declared}}
	if column, ok := schema.ByID(t.was.Columns, number); ok {
		c.states = append(c.states, column)
		c.wasCaptured = true
		// While a table was published anew, a column list can have hidden any column.
		c.alwaysSent = after.Number != 0 && later.Membership == t.was.Membership
	}
	if column, ok := schema.ByID(t.Columns, number); ok && t.now.OID == t.was.OID {
		c.states = append(c.states, column)
	}
	if existed && before == after.revision {
		c.fixedName = after.Name
	}
	c.excluded = slices.ContainsFunc(c.states, func(s schema.Column) bool { return !t.Block.Includes(s.LogName) })
	return c
}

// matchedColumns is a Relation message's list of columns, with the candidates for each place.
type matchedColumns struct {
	block *hclspec.Staging
	sent  []*pglogrepl.RelationMessageColumn
	// possible is nil if no choice of candidates explains the list.
	possible [][]*candidate
}

// match finds, for each place of a list, the candidates that stand there in some alignment of the whole list.
func (h columnHistory) match(sent []*pglogrepl.RelationMessageColumn) matchedColumns {
	a := aligner{candidates: h.candidates, sent: sent, fixedNames: map[string]bool{}}
	if h.tableDropped {
		a.candidates = slices.Concat(a.candidates, make([]candidate, len(sent)))
	}
	for _, c := range a.candidates {
		a.fixedNames[c.fixedName] = true
	}
	return matchedColumns{block: h.block, sent: sent, possible: a.possible()}
}

// aligner lines the candidates up with the columns that were sent. An alignment goes through the candidates in order,
// and either takes each for the next place of the list, or skips it as absent.
type aligner struct {
	candidates []candidate
	sent       []*pglogrepl.RelationMessageColumn
	// fixedNames has the names that belong to one candidate throughout.
	fixedNames map[string]bool
	// canFinish has the steps from which some alignment goes on to the end.
	canFinish map[step]bool
}

// step is how far an alignment has come: how many candidates it has taken, and how many it has skipped.
type step struct{ taken, skipped int }

func (s step) take() step { return step{taken: s.taken + 1, skipped: s.skipped} }
func (s step) skip() step { return step{taken: s.taken, skipped: s.skipped + 1} }

// next is the candidate that a step decides on.
func (a *aligner) next(s step) *candidate { return &a.candidates[s.taken+s.skipped] }

func (a *aligner) canTake(s step) bool {
	if s.taken == len(a.sent) || !a.canFinish[s.take()] {
		return false
	}
	fixedName, sentName := a.next(s).fixedName, a.sent[s.taken].Name
	return fixedName == sentName || fixedName == "" && !a.fixedNames[sentName]
}

func (a *aligner) canSkip(s step) bool { return !a.next(s).alwaysSent && a.canFinish[s.skip()] }

// possible returns the candidates that some alignment takes for each place, or nil if there is no alignment.
func (a *aligner) possible() [][]*candidate {
	absent := len(a.candidates) - len(a.sent)
	if absent < 0 {
		return nil
	}
	// The first pass goes backwards, and finds the steps from which the end can be reached.
	a.canFinish = map[step]bool{{taken: len(a.sent), skipped: absent}: true}
	for taken := len(a.sent); taken >= 0; taken-- {
		for skipped := min(absent, len(a.candidates)-taken-1); skipped >= 0; skipped-- {
			if s := (step{taken: taken, skipped: skipped}); a.canTake(s) || a.canSkip(s) {
				a.canFinish[s] = true
			}
		}
	}
	var start step
	if !a.canFinish[start] {
		return nil
	}
	// The second pass follows those steps from the start.
	possible := make([][]*candidate, len(a.sent))
	reached := map[step]bool{start: true}
	for taken := range a.sent {
		for skipped := range absent + 1 {
			s := step{taken: taken, skipped: skipped}
			if !reached[s] {
				continue
			}
			if a.canTake(s) {
				possible[taken] = append(possible[taken], a.next(s))
				reached[s.take()] = true
			}
			if a.canSkip(s) {
				reached[s.skip()] = true
			}
		}
	}
	return possible
}

// notSent is the index of a column that a row lacks.
const notSent = -1

// field is where one of the log's columns is in a row, and how to read it.
type field struct {
	// index is the column's place in the row, or notSent.
	index  int
	isKey  bool
	padded bool
	// byName means that another column could stand at that place too, and that the name has decided.
	byName bool
}

// find locates one of the log's columns. It returns a catalog.Undecodable if that cannot be done, or only at the risk
// of taking the values of an excluded column.
func (m matchedColumns) find(logName string, isKey bool) (field, error) {
	ambiguous := catalog.Undecodablef("column %q could not be told from another for a time", logName)
	if m.possible == nil {
		return field{}, ambiguous
	}
	isAnother := func(c *candidate) bool { return !c.fills(logName) }
	isAnotherExcluded := func(c *candidate) bool { return c.excluded && isAnother(c) }

	// Where a name has passed from one column to another, the one that has it at the time counts.
	for index, possible := range m.possible {
		hasSentName := func(s schema.Column) bool { return s.LogName == logName && s.Name == m.sent[index].Name }
		for _, c := range possible {
			if slices.ContainsFunc(c.states, hasSentName) && !slices.ContainsFunc(possible, isAnotherExcluded) {
				byName := slices.ContainsFunc(possible, isAnother)
				return m.complete(field{index: index, isKey: isKey, byName: byName}, c, logName)
			}
		}
	}
	// A column that has had another name for a time is known by its place alone.
	for index, possible := range m.possible {
		c := possible[0]
		isNewAndExcluded := !c.wasCaptured && !m.block.Includes(hclspec.ColumnName(m.sent[index].Name))
		if !c.excluded && !isNewAndExcluded && !slices.ContainsFunc(possible, isAnother) {
			return m.complete(field{index: index, isKey: isKey}, c, logName)
		}
	}
	// An added column is NULL until the reload that follows, and a dropped one is so from some time on.
	for index, possible := range m.possible {
		for _, c := range possible {
			if !c.wasCaptured || c.states[0].LogName != logName {
				continue
			}
			if c.alwaysSent || c.states[0].Name == m.sent[index].Name {
				return field{}, ambiguous
			}
			return field{index: notSent, isKey: isKey, byName: true}, nil
		}
	}
	return field{index: notSent, isKey: isKey}, nil
}

// complete checks the type of the column at a field's place, and fills in whether it is padded.
func (m matchedColumns) complete(f field, c *candidate, logName string) (field, error) {
	sent := m.sent[f.index]
	if !c.acceptsType(sent, f.isKey) {
		return field{}, catalog.Undecodablef("column %q had another type for a time", logName)
	}
	column, _ := schema.ByLogName(c.states, logName)
	f.padded = sent.DataType == pgtype.BPCharOID || column.Padded && sent.DataType >= firstUserType
	return f, nil
}

// acceptsType reports whether values of the sent type fit one of the types that the log expects. A key must have
// exactly such a type, so that its text form is the same.
func (c *candidate) acceptsType(sent *pglogrepl.RelationMessageColumn, isKey bool) bool {
	if sent.DataType >= firstUserType && slices.Contains(c.types, sent.DataType) {
		return true
	}
	sentType := attribute{Type: sent.DataType, Typmod: sent.TypeModifier}.column().Type
	return slices.ContainsFunc(c.states, func(s schema.Column) bool {
		if isKey {
			return s.Type == sentType
		}
		common, _ := datatype.Common(sentType, s.Type)
		return s.Type.Kind == datatype.Text || common == s.Type && sentType.Kind == s.Type.Kind
	})
}
