package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// table is a staging table with its source table.
type table struct {
	*catalog.Table
	// was is the table's record in the last checkpoint, or nil if that has none.
	was *tableRecord
	// now is the table as the plan found it, or nil if the database has it no more.
	now *relation
	// rowCount is filled in place of a snapshot, if that is all that an audit needs.
	rowCount int64
}

// findTables matches the staging tables with the catalog, adds those that discover finds, and checks them.
func (o *observation) findTables(ctx context.Context) error {
	o.Database = o.server.Database
	o.Listings = o.server.Tables
	for _, staged := range o.Tables() {
		t := o.newTable(staged)
		if !o.Locate(staged) {
			o.reportMissing(t)
		}
		o.tables = append(o.tables, t)
	}
	relations, err := o.relations(ctx)
	if err != nil {
		return err
	}
	for _, t := range o.tables {
		if err := o.findRelation(ctx, t, relations); err != nil {
			return err
		}
		if t.now != nil {
			t.examine(o.server)
		}
	}
	o.keep(func(t *table) bool { return o.Admit(t.Table) })
	return nil
}

// newTable gives a staging table its record from the last checkpoint.
func (o *observation) newTable(staged *catalog.Table) *table {
	t := &table{Table: staged}
	if was, ok := o.last.Tables[t.Block.Address()]; ok && o.HasOwnLog(staged) {
		if was.Waiting != nil {
			was.Resume()
		}
		t.was = &was
		t.Last = &was.Record
	}
	return t
}

// findRelation fills in t.now. That stays nil for a table that is gone, and for a query that the server refuses.
func (o *observation) findRelation(ctx context.Context, t *table, relations map[oid]*relation) (err error) {
	if t.Block.Query == "" {
		t.now = relations[t.Listing.ID]
		if t.now == nil && t.Exists() {
			return fmt.Errorf("%s was dropped just now; try again", t.Listing)
		}
		return nil
	}
	t.now, err = o.describeQuery(ctx, t.Block.Query)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		t.Errorf(t.Block.Range("query"), "Invalid query",
			"PostgreSQL says: %s. It must be one SELECT without parameters.", refusal.Message)
		return nil
	}
	return err
}

// keep sets aside the tables for which canCapture is false.
func (o *observation) keep(canCapture func(*table) bool) {
	kept, others := catalog.Split(o.tables, canCapture)
	o.tables = kept
	o.setAside = append(o.setAside, others...)
}

// reportMissing tells of a declared table that the catalog lacks. One that was only renamed is set aside at once, so
// that its changes wait until the user has said which table is meant.
func (o *observation) reportMissing(t *table) {
	if !t.WasStreamed() {
		o.NotFound(t.Table, "")
		return
	}
	if renamed, ok := catalog.Find(o.Listings, func(l catalog.Listing) bool { return l.ID == t.was.OID }); ok {
		o.NotFound(t.Table, fmt.Sprintf(" It is called %s now.", renamed))
		return
	}
	t.Warnf(t.Block.Range("table"), "Table is gone from the source",
		"%s no longer exists. This apply captures its last changes, and the next one fails for it. "+
			"Let go of %s with a removed block afterwards.",
		t.Block.Table, t.Block.Address())
}

// examine describes the table, and checks that it can be captured.
func (t *table) examine(server *server) {
	if t.Streams() && t.now.Kind != plainTable && t.now.Kind != partitionedTable {
		t.Errorf(t.Block.Range("table"), "No change stream",
			`%s is a view or a foreign table. Use capture = "snapshots", with a key.`, t.Listing)
		return
	}
	d := catalog.Description{Replaced: t.was != nil && t.was.OID != t.now.OID, Positions: lsnScheme}
	if primary := t.now.primaryKey(); primary != nil {
		d.DefaultKey = primary.Columns
	}
	var generated []string
	for _, a := range t.now.Columns {
		if a.Generated && t.Streams() {
			generated = append(generated, a.Name)
		} else {
			d.Columns = append(d.Columns, a.column())
		}
	}
	if !t.Describe(d) {
		return
	}
	if !t.Logged() && len(generated) > 0 {
		t.Remarkf("The stream lacks the generated %s. Compute it in a serving table.", diag.Quoted(generated))
	}
	if !t.Logged() && t.now.HasHeirs && t.Streams() {
		t.Remarkf("The rows of the tables that inherit from it are not included.")
	}
	t.checkReadable(server)
	if t.Streams() {
		t.checkStreamable(server)
	}
}

// altered reports whether a later state of the table, which is nil if it was dropped, has other columns than planned.
func (t *table) altered(later *relation) bool {
	return later == nil || !slices.EqualFunc(later.Columns, t.now.Columns, func(a, b attribute) bool {
		return a.Number == b.Number && a.Name == b.Name && a.Native == b.Native && a.Generated == b.Generated
	})
}

func (t *table) alteredError() error {
	return fmt.Errorf("%s was altered after the plan; apply again", t.Listing)
}

func (t *table) estimate(b backlog, server *server) catalog.Estimate {
	e := catalog.Estimate{Clock: server.Clock}
	if t.WasStreamed() {
		e.Changes = b.changes[t.was.OID]
		e.First = b.first[t.was.OID]
		e.MayBeMore = b.mayBeMore
	}
	if t.now != nil {
		for _, p := range t.now.Parts {
			if p.Filenode != 0 { // The estimate of a partitioned table would count its partitions again.
				e.Rows += max(p.Rows, 0)
			}
		}
	}
	return e
}
