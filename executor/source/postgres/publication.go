package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/transient"
)

// unpublished lists the tables that are to be streamed and that the publication lacks.
func (o *observation) unpublished() []*table {
	return catalog.Filter(o.tables, func(t *table) bool { return t.Streams() && !t.Listing.Published })
}

// checkPublishing sets aside the tables that the publication lacks and cannot get.
func (o *observation) checkPublishing() {
	mayPublish := o.server.MayPublish
	if pub := o.server.Publication; pub != nil {
		mayPublish = pub.Owned
	}
	var denied []*table
	for _, t := range o.unpublished() {
		o.checkPartitioning(t)
		if !t.Problems.HasErrors() && (!mayPublish || !t.now.Owned) {
			denied = append(denied, t)
		}
	}
	for _, t := range denied {
		t.Errorf(t.Block.DeclRange, "Tables are not published",
			"The role %s may not publish %s: that takes the owner of the table and of the publication. "+
				"Have that role run:%s",
			o.server.Role, t.Listing, catalog.SQLBlock(o.publishSQL(denied)))
	}
	o.keep(func(t *table) bool { return o.Review(t.Table) })
}

// publishSQL adds tables to the publication, and creates it if need be.
func (o *observation) publishSQL(tables []*table) string {
	var members []string
	for _, t := range tables {
		if member := "ONLY " + t.now.SQL; !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	if o.server.Publication == nil {
		return o.createPublicationSQL(members...)
	}
	return o.alterPublicationSQL("ADD TABLE " + strings.Join(members, ", "))
}

func (o *observation) createPublicationSQL(members ...string) string {
	return fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (publish_via_partition_root = true)",
		ident(o.block.Publication), strings.Join(members, ", "))
}

func (o *observation) alterPublicationSQL(action string) string {
	return "ALTER PUBLICATION " + ident(o.block.Publication) + " " + action
}

// planPublication checks the publication, and writes the SQL that gives it the declared tables.
func (o *observation) planPublication() {
	pub := o.server.Publication
	name := ident(o.block.Publication)
	missing := o.unpublished()
	if pub == nil && o.block.Discover != nil && len(missing) == 0 {
		o.Errorf("No publication",
			"discover stages what the publication %s has, and there is none. "+
				"Create it, from tables with a primary key:%sOr name another with publication.",
			name, catalog.SQLBlock(o.createPublicationSQL("public.example")))
	}
	if o.slot.kept && pub != nil && !pub.Complete {
		o.Errorf("Publication lacks operations",
			"The publication %s leaves out inserts, updates, deletes or truncates. Name another with publication; "+
				"or make sure that each of its tables has a replica identity, and have its owner run:%s",
			name, catalog.SQLBlock(o.alterPublicationSQL("SET (publish = 'insert, update, delete, truncate')")))
	}
	if len(missing) > 0 {
		o.publishing = []string{o.publishSQL(missing)}
	}
}

// checkPartitioning refuses a table whose changes would come under another name.
func (o *observation) checkPartitioning(t *table) {
	sendsPartitionNames := o.server.Publication != nil && !o.server.Publication.ViaRoot
	willBePublished := func(id oid) bool {
		isStreamed := func(other *table) bool { return other.Streams() && other.now.OID == id }
		return o.server.publishes(id) || slices.ContainsFunc(o.tables, isStreamed)
	}
	isPublished := func(p part) bool { return o.server.publishes(p.OID) }
	switch {
	case t.now.Kind == partitionedTable && sendsPartitionNames:
		t.Errorf(t.Block.DeclRange, "Partitions are published apart",
			"The publication would send the changes of %s under its partitions' names. "+
				"Name another with publication; or, if its other readers allow, have its owner run:%s",
			t.Listing, catalog.SQLBlock(o.alterPublicationSQL("SET (publish_via_partition_root = true)")))
	case !sendsPartitionNames && slices.ContainsFunc(t.now.Ancestors, willBePublished):
		t.Errorf(t.Block.DeclRange, "Partition of a published table",
			"The changes of %s come under the name of its partitioned table. "+
				"Stage that, and filter it in a serving table.",
			t.Listing)
	case slices.ContainsFunc(t.now.Parts[1:], isPublished):
		t.Errorf(t.Block.DeclRange, "Partition is published",
			"Publishing %s would take the changes away from its partition, which the publication has already. "+
				"Drop the partition from the publication first.",
			t.Listing)
	}
}

// publish runs the planned statements. If that fails, the tables that they were for are set aside.
func (c *capture) publish(ctx context.Context) error {
	if len(c.publishing) == 0 {
		return nil
	}
	err := c.transactAs(ctx, pgx.ReadWrite, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, strings.Join(c.publishing, ";\n")); err != nil {
			return fmt.Errorf("publish the table: %w", err)
		}
		return c.recheckPublished(ctx, tx)
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	c.fail(c.explainWait(ctx, err), c.unpublished()...)
	return nil
}

// recheckPublished checks the newly published tables once more, while the transaction's locks keep them from changing.
func (c *capture) recheckPublished(ctx context.Context, tx pgx.Tx) error {
	relations, err := c.readRelations(ctx, tx)
	if err != nil {
		return err
	}
	for _, t := range c.unpublished() {
		locked := relations[t.now.OID]
		if t.altered(locked) {
			return t.alteredError()
		}
		again := table{Table: new(*t.Table), now: locked} // The copy keeps any problem out of the planned table.
		again.checkStreamable(c.server)
		if again.Problems.HasErrors() {
			return fmt.Errorf("%s has changed since the plan: %s", t.Listing, again.FirstError())
		}
	}
	return nil
}

// checkPublication reads the publication, which must be as the plan found it or as this apply made it.
func (c *capture) checkPublication(ctx context.Context) error {
	if !c.slot.kept {
		return nil
	}
	now, err := transient.Read(ctx, isTransient, c.readServer)
	if err != nil {
		return c.explainWait(ctx, err)
	}
	if now.Publication != nil {
		c.publication = *now.Publication
	}
	wasAltered := c.server.Publication != nil && *c.server.Publication != c.publication
	isMissing := func(t *table) bool { return t.Streams() && !now.publishes(t.now.OID) }
	if wasAltered || slices.ContainsFunc(c.tables, isMissing) {
		return errors.New("the publication has changed since the plan; apply again")
	}
	return nil
}
