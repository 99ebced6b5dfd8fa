package sqlserver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// table is a staging table with its relation and its capture instances.
type table struct {
	*catalog.Table
	// was is nil if the last apply did not capture the table.
	was *tableRecord
	// now is nil if the database has the table no more.
	now *relation
	// instances has the older first.
	instances []*instance
	// current is the newest of the instances that have started, or nil.
	current *instance
	// uncaptured names the wanted columns that current lacks.
	uncaptured []string
	// gap, if not empty, tells why changes since the last apply may be missing.
	gap string
	// retypes counts the changes of column types that the capture job has seen since the last apply.
	retypes int
	// hasNullDefaults means that a pending change lacks a column's default.
	hasNullDefaults bool
	// maySwitch means that rows can come or go with a partition, which CDC does not see.
	maySwitch bool
}

// loads reports whether the table gets a snapshot that must agree with its changes.
func (t *table) loads() bool { return t.NeedsSnapshot() && t.Streams() }

// needsPlainSnapshot reports whether the table gets a snapshot that no changes follow.
func (t *table) needsPlainSnapshot() bool { return t.NeedsSnapshot() && !t.Streams() }

// awaitsJob reports whether the table loads, or leaves a change table that must be drained for good.
func (t *table) awaitsJob() bool {
	leavesInstance := t.continues() && (!t.Streams() || !t.current.covers(t.was.Through))
	return t.loads() || leavesInstance
}

// includes reports whether the block wants a column, which is given by the database's name.
func (t *table) includes(name string) bool { return t.Block.Includes(hclspec.ColumnName(name)) }

// findTables matches the staging tables with the catalog, adds those that discover finds, and checks them.
func (o *observation) findTables(ctx context.Context) error {
	for _, staged := range o.Tables() {
		t := &table{Table: staged}
		if was, ok := o.last.Tables[t.Block.Address()]; ok && o.HasOwnLog(staged) {
			if was.Waiting != nil {
				was.Resume()
			}
			t.was = &was
			t.Last = &was.Record
		}
		if !o.Locate(staged) {
			schema, name, _ := strings.Cut(t.Block.Table, ".")
			grant := o.grant("SELECT ON " + ident(schema) + "." + ident(name))
			o.NotFound(staged, " If it exists, this user cannot see it. Have its owner run:"+grant)
		}
		if err := o.examine(ctx, t); err != nil {
			return fmt.Errorf("%s: %w", t.Block.Address(), err)
		}
		o.tables = append(o.tables, t)
	}
	o.keep(func(t *table) bool { return o.Admit(t.Table) })
	return nil
}

// keep sets aside the tables that cannot be captured.
func (o *observation) keep(canCapture func(*table) bool) {
	kept, others := catalog.Split(o.tables, canCapture)
	o.tables = kept
	o.setAside = append(o.setAside, others...)
}

// examine describes the table, and checks that it can be captured.
func (o *observation) examine(ctx context.Context, t *table) error {
	if err := o.findRelation(ctx, t); err != nil || t.now == nil {
		return err
	}
	if err := o.attachInstances(ctx, t); err != nil {
		return err
	}
	if t.Streams() && !o.checkHasInstance(t) {
		return nil
	}
	hasKey := t.Describe(t.description())
	if !hasKey {
		return nil
	}
	o.checkReadable(t)
	if !t.Streams() {
		return nil
	}
	t.checkKey()
	o.checkColumns(t)
	return o.checkChangeTable(ctx, t)
}

// findRelation sets t.now, unless the table has gone or its query is invalid.
func (o *observation) findRelation(ctx context.Context, t *table) (err error) {
	switch {
	case t.Block.Query != "":
		t.now, err = o.describeQuery(ctx, t.Block.Query)
		if refused, ok := refusal(err); ok {
			t.now = nil
			t.Errorf(t.Block.Range("query"), "Invalid query",
				"SQL Server says: %s It must be one SELECT that names each column, without WITH or ORDER BY; "+
					"put anything else in a view.",
				diag.Sentence(refused))
			return nil
		}
	case t.Exists():
		t.now, err = o.readRelation(ctx, t.Listing)
	}
	return err
}

func (o *observation) attachInstances(ctx context.Context, t *table) (err error) {
	t.instances = o.instances[t.Listing.ID]
	for _, i := range t.instances {
		if i.attributes, err = o.readAttributes(ctx, i.id, i.sql()); err != nil {
			return err
		}
		if !i.start.isZero() {
			t.current = i
		}
		if i.allowsSwitch && !o.block.IgnoreSwitches {
			t.maySwitch = true
		}
	}
	return nil
}

// description has all columns for snapshots. For a stream, it has those that CDC captures, and those that are
// excluded by name.
func (t *table) description() catalog.Description {
	primary, _ := catalog.Find(t.now.unique, func(u uniqueIndex) bool { return u.primary })
	d := catalog.Description{
		Replaced:   t.was != nil && t.was.Object != t.Listing.ID,
		DefaultKey: primary.columns,
		Positions:  lsnScheme,
	}
	if t.Streams() && t.current.key != nil {
		d.DefaultKey = t.current.key
	}
	for _, a := range t.now.attributes {
		isExcluded := slices.Contains(t.Block.ExcludeColumns, hclspec.ColumnName(a.name))
		isUncaptured := t.Streams() && (a.computed || t.current.columns[a.id] == "")
		if isUncaptured && !isExcluded {
			continue
		}
		d.Columns = append(d.Columns, a.column())
		if a.nullable {
			d.Nullable = append(d.Nullable, a.name)
		}
	}
	return d
}

// estimate counts the table's rows and pending changes.
func (o *observation) estimate(ctx context.Context, t *table) (catalog.Estimate, error) {
	e := catalog.Estimate{Clock: o.server.clock}
	if t.now != nil {
		e.Rows = t.now.rows
	}
	for _, w := range t.windows(o.job.head.LSN) {
		count, first, err := o.countChanges(ctx, w)
		if err != nil {
			return e, err
		}
		if e.Changes == 0 && count > 0 {
			e.First = clock{zone: o.job.zone, now: o.server.clock, reached: o.last.Clock}.resolve(first)
		}
		e.Changes += count
	}
	return e, nil
}
