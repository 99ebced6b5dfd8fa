package postgres

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// This file has the checks of one table. Each notes its problems in the table.

// checkReadable checks that a snapshot would have all rows and stored columns.
func (t *table) checkReadable(server *server) {
	var grants []string
	if !t.now.Reachable {
		grants = append(grants, fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s", t.now.Schema, server.Role))
	}
	isUnreadable := func(c schema.Column) bool { return !t.now.column(c.Name).Readable }
	if slices.ContainsFunc(t.StoredColumns(), isUnreadable) {
		grants = append(grants, fmt.Sprintf("GRANT SELECT ON %s TO %s", t.now.SQL, server.Role))
	}
	if len(grants) > 0 {
		t.Errorf(t.Block.DeclRange, "Table cannot be read",
			"The role %s lacks rights on %s. Have its owner run:%sOr leave out the columns that it may not read.",
			server.Role, t.Listing, catalog.SQLBlock(grants...))
	}
	if t.now.RowSecurity {
		t.Errorf(t.Block.DeclRange, "Row-level security hides rows",
			"A snapshot of %s would lack the rows that its policies hide. Have a superuser run:%s",
			t.Listing, catalog.SQLBlock("ALTER ROLE "+server.Role+" BYPASSRLS"))
	}
}

// checkStreamable checks that the stream tells all of the table, and that publishing it breaks no write.
func (t *table) checkStreamable(server *server) {
	if t.now.Narrowed {
		t.Errorf(t.Block.DeclRange, "Row filter or column list",
			"The publication has only a part of %s, which hides changes and can break the application's updates. "+
				"Publish it whole, and narrow it here with exclude_columns or a serving table. %s",
			t.Listing, catalog.OrSnapshots)
	}
	index := t.checkKey()
	if index == nil {
		return
	}
	t.checkValidated(index)
	t.checkParts(index)
	if !t.Listing.Published {
		t.checkPublishable(server)
	}
}

// keyIndex returns an index on NOT NULL columns that keeps the key unique, or nil. It prefers one that is not
// deferrable.
func (t *table) keyIndex() *uniqueIndex {
	key := t.KeyAtSource()
	isNullable := func(name string) bool { return !t.now.column(name).Required }
	var found *uniqueIndex
	for _, index := range t.now.Unique {
		if !catalog.ContainsAll(key, index.Columns) || slices.ContainsFunc(index.Columns, isNullable) {
			continue
		}
		found = &index
		if !index.Deferrable {
			break
		}
	}
	return found
}

// checkKey returns the index that keeps the key unique at all times. It returns nil after a problem.
func (t *table) checkKey() *uniqueIndex {
	key := t.KeyAtSource()
	index := t.keyIndex()
	switch primary := t.now.primaryKey(); {
	case index == nil && primary != nil:
		t.RefuseKey(primary.Columns)
	case index == nil:
		addKey := fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (%s)", t.now.SQL, identList(key))
		t.Errorf(t.Block.DeclRange, "Key is not enforced",
			"No primary key or unique index on NOT NULL columns keeps two rows of %s from sharing %s, "+
				"and one would hide the other. Add one, as in:%s%s",
			t.Listing, diag.Quoted(key), catalog.SQLBlock(addKey), catalog.OrSnapshots)
	case index.Deferrable:
		t.Errorf(t.Block.DeclRange, "Deferrable key",
			"The key of %s is deferrable, so two rows can share it within a statement, and the stream cannot "+
				"tell them apart. Create the constraint anew as NOT DEFERRABLE. %s",
			t.Listing, catalog.OrSnapshots)
	default:
		return index
	}
	return nil
}

// checkValidated checks that the NOT NULL of each column of the key's index holds for old rows too.
func (t *table) checkValidated(index *uniqueIndex) {
	for _, name := range index.Columns {
		if !t.now.column(name).Unvalidated {
			continue
		}
		validate := "ALTER TABLE " + t.now.SQL + " ALTER " + ident(name) + " SET NOT NULL"
		t.Errorf(t.Block.DeclRange, "Key may be NULL",
			"The NOT NULL constraint on %q of %s is not validated, so older rows can have NULL there, "+
				"and share their key. Have its owner run:%s%s",
			name, t.Listing, catalog.SQLBlock(validate), catalog.OrSnapshots)
	}
}

// checkParts checks that the changes of the table and of each partition reach the stream, with their keys.
func (t *table) checkParts(index *uniqueIndex) {
	key := t.KeyAtSource()
	var setIdentities []string
	for _, p := range t.now.Parts {
		// A partition that is partitioned itself has no file, and its identity is never used.
		identityMatters := p.Filenode != 0 || p.OID == t.now.OID
		identityHasKey := p.FullIdentity || catalog.ContainsAll(p.Identity, key)
		switch {
		case !p.Logged:
			t.Errorf(t.Block.DeclRange, "Table is not logged",
				"%s is unlogged or foreign, so its changes never reach the stream. Have its owner run:%s%s",
				p.SQL, catalog.SQLBlock("ALTER TABLE "+p.SQL+" SET LOGGED"), catalog.OrSnapshots)
		case identityMatters && !identityHasKey:
			setIdentities = append(setIdentities, "ALTER TABLE "+p.SQL+" REPLICA IDENTITY "+t.identityFor(p, index))
		}
	}
	if len(setIdentities) > 0 {
		t.Errorf(t.Block.DeclRange, "Replica identity lacks the key",
			"The stream would not tell which %s an update or a delete of %s concerns; without any identity, "+
				"publishing it would make the application's own updates fail. Have its owner run:%s%s",
			diag.Quoted(key), t.Listing, catalog.SQLBlock(setIdentities...), catalog.OrSnapshots)
	}
}

// identityFor returns the leanest replica identity for a part that has the key.
func (t *table) identityFor(p part, index *uniqueIndex) string {
	hasWholeKey := catalog.ContainsAll(index.Columns, t.KeyAtSource())
	switch {
	case hasWholeKey && index.Primary:
		return "DEFAULT"
	case hasWholeKey && p.OID == t.now.OID:
		return "USING INDEX " + index.SQL
	}
	return "FULL"
}

// checkPublishable refuses a table whose writes could fail once it is published.
func (t *table) checkPublishable(server *server) {
	primary := t.now.primaryKey()
	if t.now.Kind == partitionedTable && (primary == nil || primary.Deferrable) {
		t.Errorf(t.Block.DeclRange, "Partitioned table without a primary key",
			"A new partition of %s would have no replica identity, so once it is published "+
				"the application's updates would fail there. Add a primary key. %s",
			t.Listing, catalog.OrSnapshots)
	}
	if server.Version < generatedIdentityVersion {
		return
	}
	for _, p := range t.now.Parts {
		isGeneratedInIdentity := func(a attribute) bool {
			return a.Generated && (p.FullIdentity || slices.Contains(p.Identity, a.Name))
		}
		if slices.ContainsFunc(t.now.Columns, isGeneratedInIdentity) {
			t.Errorf(t.Block.DeclRange, "Generated column in the replica identity",
				"Once %s is published, PostgreSQL would refuse its updates. "+
					"Give it a replica identity without generated columns. %s",
				p.SQL, catalog.OrSnapshots)
		}
	}
}
