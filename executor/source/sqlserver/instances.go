package sqlserver

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/hclspec"
)

// instance is a capture instance: one change table of a table, which can have two.
type instance struct {
	id, table objectID
	name      string
	// start is the first LSN from which the instance has all changes. The cleanup job raises it. It can lie ahead of
	// the head, or be zero while the instance is new.
	start   lsn
	created time.Time

	// These are the options that the instance was made with.
	role, index, filegroup   sql.NullString
	netChanges, allowsSwitch bool

	// attributes are those of the change table. The capture job converts them, some time after the table's.
	attributes []attribute
	// columns has the names of the captured columns, by their ids in the table.
	columns map[int]string
	// key names the columns of the index that the instance identifies rows by. It is nil if there is none.
	key []string
}

// sql returns the quoted name of the change table.
func (i *instance) sql() string { return "cdc." + ident(i.name+"_CT") }

// covers reports whether the instance has every change after an LSN.
func (i *instance) covers(after lsn) bool {
	return !i.start.isZero() && !after.before(i.start.previous())
}

// findInstances reads the CDC catalog, if any table may need it.
func (o *observation) findInstances(ctx context.Context) error {
	discovers := o.block.Discover != nil
	if !o.server.hasCDC {
		if discovers {
			o.Errorf("CDC is off",
				"discover stages the tables with CDC, and the database %q has it off. "+
					"Have a sysadmin run this, then enable it for tables:%s",
				o.Database, catalog.SQLBlock(o.enableDatabase()))
		}
		return nil
	}
	needsCDC := func(t source.Table) bool {
		return t.Block.Capture != hclspec.Snapshots || o.last.Tables[t.Block.Address()].Streamed
	}
	if !discovers && !slices.ContainsFunc(o.Request.Tables, needsCDC) {
		return nil
	}
	list, err := o.readInstances(ctx)
	if err == nil {
		err = o.readInstanceColumns(ctx, list)
	}
	switch {
	case hasNumber(err, denied):
		o.Errorf("CDC cannot be read", "The user %s lacks rights on the CDC tables. Have the database's owner run:%s",
			o.server.user, o.grant(selectOnCDC))
		return nil
	case err != nil:
		return fmt.Errorf("read the CDC catalog: %w", err)
	}
	o.instances = map[objectID][]*instance{}
	for _, i := range list {
		o.instances[i.table] = append(o.instances[i.table], &i)
		o.markPublished(&i)
	}
	return nil
}

// markPublished notes in the listings that an instance's table has a change stream.
func (o *observation) markPublished(i *instance) {
	if at := slices.IndexFunc(o.Listings, func(l catalog.Listing) bool { return l.ID == i.table }); at >= 0 {
		o.Listings[at].Published = true
		return
	}
	if d := o.block.Discover; d != nil && d.Include == nil && d.Exclude == nil {
		o.Warnf("Table is not staged",
			"The capture instance %s belongs to a table that the user %s cannot see. "+
				"GRANT SELECT on it, or narrow discover with include or exclude.",
			i.name, o.server.user)
	}
}

const instancesQuery = `SELECT object_id, source_object_id, capture_instance, start_lsn, create_date,
  role_name, index_name, filegroup_name, supports_net_changes, partition_switch
FROM cdc.change_tables ORDER BY create_date, start_lsn`

// readInstances returns all instances, the older first, without their columns.
func (s *Source) readInstances(ctx context.Context) ([]instance, error) {
	return collect(ctx, s.db, instancesQuery, func(i *instance) []any {
		return []any{
			&i.id, &i.table, &i.name, &i.start, &i.created,
			&i.role, &i.index, &i.filegroup, &i.netChanges, &i.allowsSwitch,
		}
	})
}

const (
	capturedColumnsQuery = "SELECT object_id, column_id, column_name FROM cdc.captured_columns"
	// keyColumnsQuery leaves out the columns that an index only includes.
	keyColumnsQuery = "SELECT object_id, column_id, column_name FROM cdc.index_columns " +
		"WHERE index_ordinal > 0 ORDER BY object_id, index_ordinal"
)

// readInstanceColumns fills in the columns and the keys of the instances.
func (s *Source) readInstanceColumns(ctx context.Context, list []instance) error {
	type column struct {
		instance objectID
		id       int
		name     string
	}
	fields := func(c *column) []any { return []any{&c.instance, &c.id, &c.name} }
	captured, err := collect(ctx, s.db, capturedColumnsQuery, fields)
	if err != nil {
		return err
	}
	inKeys, err := collect(ctx, s.db, keyColumnsQuery, fields)
	if err != nil {
		return err
	}
	byID := map[objectID]*instance{}
	for n := range list {
		list[n].columns = map[int]string{}
		byID[list[n].id] = &list[n]
	}
	for _, c := range captured {
		if i := byID[c.instance]; i != nil {
			i.columns[c.id] = c.name
		}
	}
	for _, c := range inKeys {
		if i := byID[c.instance]; i != nil {
			i.key = append(i.key, c.name)
		}
	}
	return nil
}
