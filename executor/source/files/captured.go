package files

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/source/files/internal/jsonl"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// A log may have captured millions of files. This file looks up the records of those few that bear on the new ones.

// hasCaptured reports whether the log has any file.
func (t *table) hasCaptured() bool { return len(t.Files) > 0 || t.FileSummary.Count > 0 }

// hasLateFile reports whether a new file's name sorts before that of a captured one.
func (t *table) hasLateFile() bool {
	first := slices.MinFunc(t.pending, func(a, b *file) int { return cmp.Compare(a.Name, b.Name) }).Name
	return t.FileSummary.GreatestName > first ||
		slices.ContainsFunc(t.Files, func(other state.File) bool { return other.Name > first })
}

// lookUp makes Files hold at least the records that the filter picks.
func (s *Source) lookUp(ctx context.Context, t *table, filter state.FileFilter) (err error) {
	if len(t.Files) < t.FileSummary.Count {
		t.Files, err = s.findFiles(ctx, t.FileSummary, filter)
	}
	return err
}

// lookUpContents finds the records that it takes to tell which of these files are new, and to open those.
func (s *Source) lookUpContents(ctx context.Context, t *table, found []*file) error {
	if len(found) == 0 {
		return nil
	}
	filter := state.FileFilter{All: t.isDumped()}
	for _, f := range found {
		filter.Contents = append(filter.Contents, f.SHA256)
	}
	if t.Log.Positions == jsonl.PostgresScheme { // A snapshot is placed among the files before and after it.
		filter.NameAfter = found[0].Name
		filter.PositionPart = jsonl.SnapshotPart
	}
	return s.lookUp(ctx, t, filter)
}

// lookUpNeighbours finds the records of the files that do not lie wholly before the new ones, by time and position.
func (s *Source) lookUpNeighbours(ctx context.Context, t *table) error {
	var span state.Span
	var least string
	for _, f := range t.pending {
		span = span.Union(f.Span)
		if f.FirstPosition != "" && (least == "" || positionBefore(f.FirstPosition, least)) {
			least = f.FirstPosition
		}
	}
	return s.lookUp(ctx, t, state.FileFilter{All: t.isDumped(), TimeFrom: span.From, PositionFrom: least})
}

func (t *table) cannotLookUp(err error) hcl.Diagnostics {
	return hcl.Diagnostics{diag.Errorf(t.Block.DeclRange, "Cannot read the state", "%s", diag.Sentence(err))}
}

// allFiles yields the captured files that have been looked up, and then the new ones.
func (t *table) allFiles() iter.Seq[*state.File] {
	return func(yield func(*state.File) bool) {
		for i := range t.Files {
			if !yield(&t.Files[i]) {
				return
			}
		}
		for _, f := range t.pending {
			if !yield(&f.File) {
				return
			}
		}
	}
}
