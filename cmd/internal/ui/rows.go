package ui

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
)

const rowsPerPage = 50

// rowsPage shows a table at one instant.
type rowsPage struct {
	Frame
	At       *time.Time
	Coverage audit.Coverage
	// Trust tells whether the rows at that instant are final.
	Trust Badge

	Filters     []activeFilter
	Comparisons []audit.Comparison
	SortBy      string
	Descending  bool
	Headings    []heading
	Rows        []versionRow
	Pager       Pager
	// Latest is the address of the open rows. Download is empty if there are too many rows for it.
	Latest, Download string
}

// MostDownloaded returns the most rows that a download may have.
func (*rowsPage) MostDownloaded() int64 { return mostDownloaded }

type activeFilter struct {
	audit.Criterion
	// Remove is the address of the page without it.
	Remove string
}

type heading struct {
	Column
	// Sort is the address of the rows in this column's order, or in the reverse of the present one.
	Sort string
	// Order is the value of aria-sort, or empty.
	Order string
}

type versionRow struct {
	gridRow
	Since time.Time
}

// rowsRequest is what the parameters ask of a table, for a page or for a download.
type rowsRequest struct {
	audit.RowsOptions
	criteria []audit.Criterion
}

func (p params) rowsRequest(ctx context.Context, a *audit.Auditor, t audit.Table) (r rowsRequest, err error) {
	columns, comparisons, values := p.Values["column"], p.Values["comparison"], p.Values["value"]
	if len(comparisons) != len(columns) || len(values) != len(columns) {
		return r, badRequest(errors.New("each filter needs a column, a comparison and a value"))
	}
	var spelled []audit.Criterion
	for i, name := range columns {
		c := audit.Criterion{Column: name, Comparison: audit.Comparison(comparisons[i]), Value: values[i]}
		if name != "" {
			r.criteria = append(r.criteria, c)
			spelled = append(spelled, spell(c))
		} else if c.Value != "" { // With neither, the form was sent without a new filter.
			return r, badRequest(fmt.Errorf("the filter for %q has no column; choose one", c.Value))
		}
	}
	if r.Filter, err = a.Meeting(ctx, t, spelled); err != nil {
		return r, badRequest(err)
	}
	r.SortBy = p.Get("sort")
	r.Descending = p.Has("descending")
	if r.SortBy != "" && !slices.Contains(t.Names(), r.SortBy) {
		return r, badRequest(fmt.Errorf("%s has no column %q to sort by", t.Address, r.SortBy))
	}
	r.At, err = p.time("at")
	return r, err
}

// spell prepares a value that was typed as a page shows it. Its quotes are its own, but for those of the text NULL.
func spell(c audit.Criterion) audit.Criterion {
	if c.Comparison != audit.Contains && c.Value != "NULL" && c.Value != `"NULL"` {
		c.Value = audit.Spell(sql.NullString{String: c.Value, Valid: true})
	}
	return c
}

// link returns the address of the request's first page.
func (r rowsRequest) link(path string, t audit.Table) link {
	var columns, comparisons, values []string
	for _, c := range r.criteria {
		columns = append(columns, c.Column)
		comparisons = append(comparisons, string(c.Comparison))
		values = append(values, c.Value)
	}
	l := ofTable(path, t.Address).withTime("at", r.At)
	l = l.with("column", columns...).with("comparison", comparisons...).with("value", values...)
	if r.SortBy != "" {
		l = l.with("sort", r.SortBy)
	}
	if r.Descending {
		l = l.with("descending", "1")
	}
	return l
}

func (v *visit) rows(ctx context.Context) (page, error) {
	p := &rowsPage{
		Frame:       Frame{Kind: "rows"},
		Comparisons: []audit.Comparison{audit.Is, audit.IsNot, audit.Contains, audit.AtLeast, audit.AtMost},
	}
	return p, v.tablePage(ctx, &p.Frame, func(a *audit.Auditor, t audit.Table) error {
		r, err := v.params.rowsRequest(ctx, a, t)
		if err != nil {
			return err
		}
		if r.Page, err = v.params.page(rowsPerPage); err != nil {
			return err
		}
		if p.Coverage, err = a.Coverage(ctx, t.Address); err != nil {
			return err
		}
		p.Trust = trust(a, p.Coverage, r.At)
		total, err := a.CountRows(ctx, t, r.RowsOptions)
		if err != nil {
			return err
		}
		p.addControls(t, r, total)
		columns := columnsOf(t)
		return a.ReadRows(ctx, t, r.RowsOptions, func(version audit.Version) error {
			cells := cellsOf(columns, audit.Difference{New: version.Row}, longestInList)
			p.Rows = append(p.Rows, versionRow{gridRow{cells, rowLink(t, version.Row, r.At).String()}, version.From})
			return nil
		})
	})
}

// trust tells whether a table's rows at an instant are final. Without one it is about the open rows.
func trust(a *audit.Auditor, c audit.Coverage, at *time.Time) Badge {
	switch {
	case at == nil:
		return Badge{Quiet, "Latest"}
	case a.IsBlindAt(c, *at):
		return Badge{Bad, "Blind"}
	case at.After(c.CompleteThrough):
		return Badge{Warning, "Provisional"}
	}
	return Badge{Good, "Complete"}
}

// addControls fills in the links that lead from a request to its neighbours.
func (p *rowsPage) addControls(t audit.Table, r rowsRequest, total int64) {
	here := r.link("rows", t)
	p.At = r.At
	p.SortBy = r.SortBy
	p.Descending = r.Descending
	p.Pager = newPager(here, r.Page, total)
	p.Latest = here.with("at").String()
	if total <= mostDownloaded {
		p.Download = r.link("rows.csv", t).String()
	}
	for i, criterion := range r.criteria {
		without := r
		without.criteria = slices.Delete(slices.Clone(r.criteria), i, i+1)
		p.Filters = append(p.Filters, activeFilter{criterion, without.link("rows", t).String()})
	}
	for _, column := range columnsOf(t) {
		h, sorted := heading{Column: column}, r
		sorted.SortBy = column.Name
		sorted.Descending = r.SortBy == column.Name && !r.Descending
		h.Sort = sorted.link("rows", t).String()
		if r.SortBy == column.Name {
			h.Order = "ascending"
			if r.Descending {
				h.Order = "descending"
			}
		}
		p.Headings = append(p.Headings, h)
	}
}
