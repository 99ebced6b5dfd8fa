package sqlserver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/executor/source/internal/spool"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// A column that is added as NOT NULL with a default is not written into the rows that exist. CDC has NULL for it in
// their changes, until they are rebuilt. The log then takes the row's earlier value, and a reload makes sure of that.

// nullsForDefaults is the reason for the blind interval that such a NULL causes.
const nullsForDefaults = "CDC had NULL in a column that cannot be NULL"

// nullableIDs lists the ids of the columns that can be NULL.
func (t *table) nullableIDs() (ids []int) {
	for _, a := range t.now.attributes {
		if a.nullable {
			ids = append(ids, a.id)
		}
	}
	return ids
}

// isRequired reports whether one of the log's columns, outside its key, has had to have a value since the last apply.
func (t *table) isRequired(logName string) bool {
	c, exists := schema.ByLogName(t.Columns, logName)
	if !exists || slices.Contains(t.Block.Key, logName) {
		return false
	}
	wasNullable := t.was != nil && slices.Contains(t.was.Nullable, c.ID)
	return !wasNullable && !t.now.attribute(c.Name).nullable
}

// findNullDefaults looks for such NULLs among the changes that the next capture reads.
func (o *observation) findNullDefaults(ctx context.Context, t *table) error {
	for _, w := range t.windows(o.job.head.LSN) {
		var names, tests []string
		for _, c := range t.StoredColumns() {
			captured := w.columns[c.ID]
			if captured != "" && t.isRequired(c.LogName) && !slices.Contains(t.Drift.NewlyIncluded, c.LogName) {
				names = append(names, c.Name)
				tests = append(tests, "c."+ident(captured)+" IS NULL")
			}
		}
		if tests == nil {
			continue
		}
		query := fmt.Sprintf("SELECT TOP (1) 1%s AND c.[__$operation] IN (%d, %d) AND (%s)",
			w.from(), inserted, afterUpdate, strings.Join(tests, " OR "))
		if err := scanRow(ctx, o.db, query, []any{&t.hasNullDefaults}, w.bounds()...); err != nil {
			return err
		}
		if t.hasNullDefaults {
			o.Warnf("CDC lacks a column's default",
				"A change of %s has NULL in one of %s. That happens to rows that are older than a column with a "+
					"default, and costs a reload each time. To end it, have the table's owner run:%s",
				t.Listing, diag.Quoted(names), t.rebuild())
			break
		}
	}
	return nil
}

// omitNullDefault handles such a NULL in the last entry. It is an error unless the plan has a reload follow it.
func (t *tableRead) omitNullDefault(out *spool.Changes, column int) error {
	if !t.NeedsSnapshot() || t.Blind == nil {
		return t.unplannedNull(t.log.Columns[column].Name)
	}
	t.MarkBlind(state.Blind{Reason: nullsForDefaults})
	return out.Omit(column, false)
}

// unplannedNull is the error for such a NULL where no reload follows it.
func (t *table) unplannedNull(logName string) error {
	return fmt.Errorf("CDC has NULL for the default of %q in a row that is older than that column. "+
		"Have the table's owner run this, and apply again:%s", logName, t.rebuild())
}
