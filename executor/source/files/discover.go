package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// settlingTime is longer than any file system's clock tick. A file changed more recently could
// change again without a new timestamp, so its signature is not remembered.
const settlingTime = 2 * time.Second

// status is what the file system tells of a file.
type status struct {
	// signature differs whenever the content may.
	signature string
	changed   time.Time
	size      int64
}

// discover sets the table's pending files: those that were never captured, in the order in which to log them.
func (s *Source) discover(ctx context.Context, t *table) hcl.Diagnostics {
	at := t.Block.Ranges["files"]
	names, err := s.listFiles(t.Block.Files)
	if err != nil {
		return hcl.Diagnostics{diag.Errorf(at, "Cannot list files", "%s", diag.Sentence(err))}
	}
	if len(names) == 0 && !t.hasCaptured() {
		return hcl.Diagnostics{diag.Warningf(at, "No files yet",
			"Nothing in %q matches %q, so %s and what reads it cannot be built. "+
				"Add a file, even one with only a header, or correct the pattern.",
			s.block.Path, t.Block.Files, t.Block.Address())}
	}
	var found []*file
	var problems hcl.Diagnostics
	for _, name := range names {
		f := s.newFile(name)
		last := t.Stamps[name]
		if err := f.identify(last); err != nil {
			problems = append(problems, f.problem("Cannot read file", "%s", diag.Sentence(err)))
			continue
		}
		isCaptured := last.Captured && last.SHA256 == f.SHA256
		stamp := state.Stamp{SHA256: f.SHA256, Captured: isCaptured}
		if s.now.Sub(f.changed) > settlingTime {
			stamp.Signature = f.signature
		}
		t.stamps[name] = stamp
		if f.size == 0 {
			problems = append(problems, warning(f.problem("Empty file",
				"It has not even a header, and is passed over. Check the export that wrote it.")))
			continue
		}
		if !isCaptured || t.isDumped() { // A dump that was replaced may come back.
			found = append(found, f)
		}
	}
	if err := s.lookUpContents(ctx, t, found); err != nil {
		return append(problems, t.cannotLookUp(err)...)
	}
	if t.isDumped() {
		return append(problems, s.pickDumps(t, found)...)
	}
	s.pickChangeFiles(ctx, t, found)
	return problems
}

// listFiles returns the sorted names that match a pattern, without those of hidden files.
func (s *Source) listFiles(pattern string) ([]string, error) {
	names, err := doublestar.Glob(os.DirFS(s.dir), path.Clean(pattern),
		doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(path.Base(name), ".") })
	slices.Sort(names)
	return names, err
}

func (s *Source) newFile(name string) *file {
	return &file{
		File:  state.File{Name: name},
		path:  filepath.Join(s.dir, name),
		shown: filepath.Join(s.block.Path, name),
	}
}

// pickChangeFiles makes those files pending whose content is new. An export that only its name dates may well equal
// that of another day, so it is also new if its date is.
func (s *Source) pickChangeFiles(ctx context.Context, t *table, found []*file) {
	dateOf := func(name string) time.Time {
		instant, _ := instantInName(name, s.block.Timezone) // An export that needs the date reports the error later.
		return instant
	}
	datesByContent := map[string][]time.Time{}
	for _, f := range t.Files {
		datesByContent[f.SHA256] = append(datesByContent[f.SHA256], dateOf(f.Name))
	}
	for _, f := range found {
		date := dateOf(f.Name)
		known := datesByContent[f.SHA256]
		hasNewDate := !date.IsZero() && !slices.Contains(known, date)
		if len(known) == 0 || hasNewDate && s.isDatedByName(ctx, t, *f) {
			datesByContent[f.SHA256] = append(known, date)
			t.pending = append(t.pending, f)
		}
	}
}

// isDatedByName opens a copy of the file, so that the file itself can still be opened later.
func (s *Source) isDatedByName(ctx context.Context, t *table, f file) bool {
	failure := s.open(ctx, &f, t)
	return failure == nil && f.isDatedByName(t.Block.Format)
}

// identify finds the file's SHA-256, without reading it if its stamp still holds.
func (f *file) identify(last state.Stamp) (err error) {
	if f.path, err = filepath.Abs(f.path); err != nil {
		return err
	}
	if f.status, err = stat(f.path); err != nil {
		return err
	}
	if f.signature == last.Signature {
		f.SHA256 = last.SHA256
		return nil
	}
	content, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer content.Close() //nolint:errcheck // It is only read.
	digest := sha256.New()
	_, err = io.Copy(digest, content)
	f.SHA256 = hex.EncodeToString(digest.Sum(nil))
	return err
}
