package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/timeline"
)

// Page is a stretch of a longer list. Its Limit is at least 1.
type Page struct{ Offset, Limit int }

// RowsOptions tell which of a table's rows to read, and in which order.
type RowsOptions struct {
	// At is nil for the open rows.
	At     *time.Time
	Filter Filter
	// SortBy, if not empty, names a column. Its NULLs come last, and the key settles its ties.
	SortBy     string
	Descending bool
	Page
}

func (o RowsOptions) where() sql.Condition {
	return sql.And{o.Filter.conditions, timeline.ActiveAt(orNow(o.At))}
}

// CountRows counts the rows of all pages.
func (a *Auditor) CountRows(ctx context.Context, t Table, options RowsOptions) (count int64, err error) {
	err = a.numbers(ctx, sql.Select{Columns: sql.CountAll, From: a.timeline(t), Where: options.where()}, &count)
	return count, err
}

// ReadRows calls use for each version of a page, and warns of what is known against the instant.
func (a *Auditor) ReadRows(ctx context.Context, t Table, options RowsOptions, use func(Version) error) error {
	if options.At != nil {
		if err := a.Caveats(ctx, []hclspec.Address{t.Address}, *options.At); err != nil {
			return err
		}
	}
	order := t.byKey()
	if name := options.SortBy; name != "" {
		if !slices.Contains(t.Names(), name) {
			return fmt.Errorf("%s has no column %q to sort by", t.Address, name)
		}
		order = sql.List{sql.Sorted{Value: column(name), Descending: options.Descending}, order}
	}
	// The page is picked first, so that only its values are turned into text.
	page := sql.Rows(a.timeline(t), options.where())
	page.OrderBy = sql.List{order, activeFrom}
	page.Limit = options.Limit
	page.Offset = options.Offset
	_, err := a.versions(ctx, t, selection{from: page, order: order}, use)
	return err
}
