package files

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/source/files/internal/jsonl"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/internal/notation"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// describePending describes a table's new files as a whole, and checks them against each other and the log.
func (s *Source) describePending(ctx context.Context, t *table) (planner.PendingChanges, hcl.Diagnostics) {
	pending := planner.PendingChanges{Intake: planner.Intake{Method: t.method()}, Notes: map[string]string{}}
	if err := s.lookUpNeighbours(ctx, t); err != nil {
		return pending, t.cannotLookUp(err)
	}
	var problems hcl.Diagnostics
	known := t.Log.Keep(t.Block.Includes)
	for _, f := range t.pending {
		if conflict := t.checkSameFeed(f, known, pending.Shape); conflict != nil {
			return pending, hcl.Diagnostics{conflict}
		}
		if len(problems) == 0 { // One such warning is enough.
			problems = t.checkMissingColumns(f, known.Merge(pending.Shape))
		}
		pending.Shape = pending.Shape.Merge(f.shape)
		pending.Changes += f.Changes
		pending.Files = append(pending.Files, f.Name)
	}
	pending.Shape.Late = t.hasLateFile()
	settled, doubts := notation.Settle(known.Merge(pending.Shape), t.Block)
	for _, doubt := range doubts {
		problems = append(problems, s.reportDoubt(ctx, t, doubt)...)
	}
	if problems.HasErrors() {
		return pending, problems
	}
	for _, column := range settled.Columns {
		example, unfit := s.checkReading(ctx, t, column)
		problems = append(problems, unfit...)
		if example != "" {
			pending.Remarks = append(pending.Remarks, example)
		}
		before, _ := known.Column(column.Name)
		problems = append(problems, s.noteNewText(ctx, t, before, column, pending.Notes)...)
	}
	return pending, append(problems, t.checkPositionsRise(pending.Shape.Positions)...)
}

// checkSameFeed refuses a file with another kind of position, or of another table, than the files before it.
func (t *table) checkSameFeed(f *file, logged, earlier state.Shape) *hcl.Diagnostic {
	scheme := cmp.Or(logged.Positions, earlier.Positions)
	if scheme != "" && f.shape.Positions != "" && f.shape.Positions != scheme {
		return f.problem("Positions cannot be compared",
			"its changes are ordered by %s, and those of earlier files by %s. "+
				"Export all files of %s with the same columns, or stage these under another name.",
			f.shape.Positions, scheme, t.Block.Address())
	}
	topic := cmp.Or(logged.Topic, earlier.Topic)
	if topic != "" && f.shape.Topic != "" && f.shape.Topic != topic {
		return f.problem("Changes of another table",
			"it has those of %q, and the first file of %s those of %q. Move the file away; or, if that table was "+
				"renamed, list all its names in format { tables = [...] }.",
			f.shape.Topic, t.Block.Address(), topic)
	}
	return nil
}

// checkMissingColumns warns of a file that lacks columns of the files before it.
func (t *table) checkMissingColumns(f *file, before state.Shape) hcl.Diagnostics {
	absent := slices.DeleteFunc(before.Names(), func(name string) bool { return f.column(name) != nil })
	if len(absent) == 0 || !f.shape.HasValues {
		return nil
	}
	return hcl.Diagnostics{warning(f.problem("Columns missing",
		"it lacks %s, which other files of %s have. Its inserts and updates set them to NULL.",
		diag.Quoted(absent), t.Block.Address()))}
}

// noteNewText adds a note on a column that the new files make text. It warns if the column had another type before.
func (s *Source) noteNewText(
	ctx context.Context, t *table, before, now state.LogColumn, notes map[string]string,
) hcl.Diagnostics {
	_, isDeclared := t.Block.Types[now.Name]
	hadValues := len(before.Profile.Kinds) > 0
	was := before.Profile.Type()
	if isDeclared || now.Profile.Type().Kind != datatype.Text || hadValues && was.Kind == datatype.Text {
		return nil
	}
	notes[now.Name] = s.whyText(ctx, t, now)
	if !hadValues {
		return nil
	}
	return hcl.Diagnostics{diag.Warningf(t.Block.DeclRange, "Column becomes text",
		"%s It was %s, so %s is rebuilt. If that value is a mistake, correct the file before you apply: once it is "+
			"in the log, the column stays text. To have such values refused, set the column's type with types.",
		notes[now.Name], was, t.Block.Address())}
}

// whyText explains a text column that has values of other kinds. It is empty for plain text.
func (s *Source) whyText(ctx context.Context, t *table, logged state.LogColumn) string {
	mixed := !slices.Equal(logged.Profile.Kinds, []datatype.Kind{datatype.Text}) && len(logged.Profile.Kinds) > 0
	for _, f := range t.pending {
		c := f.column(logged.Name)
		if c == nil {
			continue
		}
		switch {
		case c.note != "":
			return c.note
		case mixed && c.raw && slices.Contains(c.logged.Plain().Kinds, datatype.Text):
			isText := fmt.Sprintf("%s AND %s = %d", counted(t.Block, c), kindBit(c.value), textBit)
			if c.found.prose {
				isText += fmt.Sprintf(" AND NOT regexp_matches(%s, %s)", c.value, duck.Text(notation.Candidate))
			}
			row, value, err := f.firstRow(ctx, s.conn, f.changes(numberedRows), isText, c)
			if err == nil {
				return fmt.Sprintf("Column %q is text, since %s, %s has %s.",
					logged.Name, f.shown, f.format.place(row, c.index), value)
			}
		}
	}
	if !mixed {
		return ""
	}
	return fmt.Sprintf("Column %q is text, since no other type holds all its values %v exactly.",
		logged.Name, logged.Profile.Kinds)
}

// checkPositionsRise warns of a position that starts again in each file. Position wins over time,
// so such files would put old changes after new ones.
func (t *table) checkPositionsRise(scheme state.PositionScheme) hcl.Diagnostics {
	clockStep := 2 * time.Hour // More than a clock steps back, daylight saving included.
	if scheme == jsonl.PostgresScheme {
		clockStep = 0 // A late snapshot may outrank a change that followed it at once.
	}
	contradicts := func(earlier, later *state.File) bool {
		havePositions := earlier.LastPosition != "" && later.FirstPosition != ""
		return havePositions && !positionBefore(earlier.LastPosition, later.FirstPosition) &&
			later.Span.From.After(earlier.Span.To.Add(clockStep))
	}
	for _, f := range t.pending {
		for other := range t.allFiles() {
			if !contradicts(other, &f.File) && !contradicts(&f.File, other) {
				continue
			}
			problem := f.problem("Positions and commit times disagree",
				"by commit time it lies apart from %s, but their positions say otherwise, and position decides the "+
					"order. If positions start again in each file, ignore them with format { order = [] } "+
					"before you apply.",
				other.Name)
			if jsonl.SnapshotIn(f.File) == 0 && jsonl.SnapshotIn(*other) == 0 {
				return hcl.Diagnostics{warning(problem)}
			}
			problem.Detail += " A snapshot is also placed by its file's name, which must sort in the topic's order."
			return hcl.Diagnostics{problem}
		}
	}
	return nil
}
