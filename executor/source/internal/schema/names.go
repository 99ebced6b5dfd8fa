package schema

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
)

// Name gives the columns their names in the log. A renamed column keeps its old name there, so that what reads or
// excludes it still does. But where a name passes from one column to another, each column takes its new name.
func Name(t source.Table, before, now []Column) []Column {
	plain := plainNames(t.Block, before, now)
	named := slices.Clone(plain)
	for i, c := range plain {
		was, existed := ByID(before, c.ID)
		_, oldNameIsTaken := ByLogName(plain, was.LogName)
		_, newNameIsInLog := t.Log.Column(c.LogName)
		newNameIsKnown := newNameIsInLog || slices.Contains(t.Log.Excluded, c.LogName)
		if existed && !oldNameIsTaken && !newNameIsKnown {
			named[i].LogName = was.LogName
		}
	}
	return named
}

// plainNames gives each column its base name, which is its own in lower case. Of columns that share a base name, one
// gets that, and the others get it with _2, _3 and so on. Each keeps the name that it has had.
func plainNames(block *hclspec.Staging, before, now []Column) []Column {
	// sharers counts the columns that have each base name.
	sharers := map[string]int{}
	for _, c := range now {
		sharers[hclspec.ColumnName(c.Name)]++
	}
	named := slices.Clone(now)
	taken := map[string]bool{}
	// The first pass names the columns that have a right to a name, and leaves the others without.
	for i, c := range now {
		base := hclspec.ColumnName(c.Name)
		was, existed := ByName(before, c.Name)
		isShared := sharers[base] > 1
		hadBase := existed && was.LogName == base
		oldNameIsFree := existed && !hadBase && sharers[was.LogName] == 0
		name := ""
		switch {
		case oldNameIsFree && (isShared || isNumbered(was.LogName, base)):
			name = was.LogName
		case !isShared || hadBase && !taken[base]:
			name = base
		}
		named[i].LogName = name
		taken[name] = true
	}
	for i, c := range named {
		if c.LogName != "" {
			continue
		}
		base := hclspec.ColumnName(c.Name)
		name := firstFreeName(block, base, func(name string) bool {
			return !taken[name] && (name == base || sharers[name] == 0)
		})
		named[i].LogName = name
		taken[name] = true
	}
	return named
}

func numbered(base string, n int) string { return fmt.Sprintf("%s_%d", base, n) }

// isNumbered reports whether a name is the base name with a number, as in v_2.
func isNumbered(name, base string) bool {
	var n int
	_, err := fmt.Sscanf(name[min(len(base), len(name)):], "_%d", &n)
	return err == nil && name == numbered(base, n)
}

// firstFreeName names a column that shares its base name. A base name in exclude_columns means all columns that share
// it, so they all get that name, unless the block speaks of the numbered one.
func firstFreeName(block *hclspec.Staging, base string, isFree func(string) bool) string {
	name := base
	for n := 2; !isFree(name); n++ {
		name = numbered(base, n)
	}
	_, isRenamed := block.Rename[name]
	isMentioned := isRenamed || slices.Contains(block.ExcludeColumns, name)
	if slices.Contains(block.ExcludeColumns, base) && !isMentioned {
		return base
	}
	return name
}
