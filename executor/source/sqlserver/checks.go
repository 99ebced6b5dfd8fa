package sqlserver

import (
	"context"
	"slices"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// This file checks that a table can be captured.

// checkHasInstance reports whether the table has a change table to read.
func (o *observation) checkHasInstance(t *table) bool {
	at := t.Block.Range("table")
	switch {
	case o.server.views[t.Listing.ID]:
		t.Errorf(at, "No change stream", `%s is a view. Use capture = "snapshots", with a key.`, t.Listing)
	case !o.server.hasCDC:
		t.Errorf(at, "CDC is off", "The database %q has CDC off. Have a sysadmin run:%s%s",
			o.Database, catalog.SQLBlock(o.enableDatabase(), t.enableTable()), catalog.OrSnapshots)
	case t.instances == nil:
		t.Errorf(at, "CDC is off", "%s has no capture instance. Have the database's owner run:%s%s",
			t.Listing, catalog.SQLBlock(t.enableTable()), catalog.OrSnapshots)
	case t.current == nil:
		t.Errorf(at, "Capture has not started", "The capture job has yet to start on %s. %s",
			t.Listing, o.howToStartJob())
	}
	return t.current != nil
}

// checkReadable refuses the stored columns whose true values this user cannot get.
func (o *observation) checkReadable(t *table) {
	var masked, variants []string
	readable := true
	for _, c := range t.StoredColumns() {
		a := t.now.attribute(c.Name)
		readable = readable && a.readable
		switch {
		case a.masked && !o.server.mayUnmask:
			masked = append(masked, c.Name)
		case a.base == "sql_variant":
			variants = append(variants, c.Name)
		}
	}
	at := t.Block.DeclRange
	if !readable {
		t.Errorf(at, "Table cannot be read",
			"The user %s lacks rights on %s. Have its owner run:%sOr leave out the columns that it may not read.",
			o.server.user, t.Listing, o.grant("SELECT ON "+t.now.sql))
	}
	if masked != nil {
		t.Errorf(at, "Columns are masked",
			"A snapshot of %s would have masks in place of %s. Have the database's owner run:%s"+
				"Or leave them out with exclude_columns.",
			t.Listing, diag.Quoted(masked), o.grant("UNMASK"))
	}
	if variants != nil {
		t.Errorf(at, "sql_variant cannot be read exactly",
			"The values of %s in %s come without their types. "+
				"Leave them out with exclude_columns, or convert them in a query.",
			diag.Quoted(variants), t.Block.Origin())
	}
}

// checkKey refuses a key that changes may lack, or that no index keeps unique.
func (t *table) checkKey() {
	at := t.Block.Range("key")
	key := t.KeyAtSource()
	for _, name := range key {
		if t.now.attribute(name).isLarge() {
			t.Errorf(at, "Large column in the key",
				"CDC leaves %q out of the image before a change, so it cannot identify rows. Take it out of key.", name)
		}
	}
	switch {
	case t.now.unique == nil:
		t.Errorf(at, "Key is not enforced",
			"Nothing keeps two rows of %s from sharing %s, and one would hide the other. Have its owner run:%s%s",
			t.Listing, diag.Quoted(key), catalog.SQLBlock(t.createKeyIndex()), catalog.OrSnapshots)
	case !slices.ContainsFunc(t.now.unique, t.enforcesKey):
		t.RefuseKey(t.now.unique[0].columns)
	}
}

// enforcesKey reports whether the index keeps the table's key unique.
func (t *table) enforcesKey(index uniqueIndex) bool {
	return catalog.ContainsAll(t.KeyAtSource(), index.columns)
}

// checkColumns tells what CDC leaves out, limits or may garble.
func (o *observation) checkColumns(t *table) {
	var computed, large, otherCodePage []string
	for _, a := range t.now.attributes {
		isCaptured := t.current.columns[a.id] != "" && !a.computed
		if isCaptured && a.isLarge() { // The limit holds whether or not the column is staged.
			large = append(large, a.name)
		}
		if !t.includes(a.name) {
			continue
		}
		switch {
		case a.computed:
			computed = append(computed, a.name)
		case !isCaptured:
			t.uncaptured = append(t.uncaptured, a.name)
		case a.usesCodePage() && a.codePage != o.server.codePage:
			otherCodePage = append(otherCodePage, a.name)
		}
	}
	wasTold := t.was != nil && catalog.ContainsAll(t.was.Uncaptured, t.uncaptured)
	if t.uncaptured != nil && !wasTold {
		t.Warnf(t.Block.DeclRange, "Columns are not captured",
			"The capture instance %s lacks %s of %s. To stage that too, have the database's owner add a new instance "+
				"after this apply:%sAfter the next apply, the old one can be disabled.",
			t.current.name, diag.Quoted(t.uncaptured), t.Listing, catalog.SQLBlock(t.addInstance()...))
	}
	if otherCodePage != nil {
		t.Warnf(t.Block.DeclRange, "CDC may garble text",
			"In %s, the code page of %s is not the database's, and CDC can corrupt characters beyond ASCII there. "+
				"Make it nvarchar, or give it the database's collation. %s",
			t.Listing, diag.Quoted(otherCodePage), catalog.OrSnapshots)
	}
	if computed != nil && !t.Logged() {
		t.Remarkf("CDC lacks the computed %s. Compute it in a serving table.", diag.Quoted(computed))
	}
	if large != nil && o.server.largestValue >= 0 && !t.Logged() {
		t.Remarkf("With CDC, the server refuses writes of over %d bytes to %s. "+
			"sp_configure 'max text repl size', -1 lifts that.", o.server.largestValue, diag.Quoted(large))
	}
}

// checkChangeTable refuses a change table that this user cannot read, or not in order.
func (o *observation) checkChangeTable(ctx context.Context, t *table) error {
	err := scanRow(ctx, o.db, "SELECT TOP (0) [__$command_id] FROM "+t.current.sql(), nil)
	switch {
	case hasNumber(err, denied):
		t.Errorf(t.Block.DeclRange, "CDC cannot be read",
			"The user %s lacks rights on %s. Have the database's owner run:%s",
			o.server.user, t.current.sql(), o.grant(selectOnCDC))
	case hasNumber(err, unknownColumn):
		t.Errorf(t.Block.DeclRange, "Changes cannot be ordered",
			"%s lacks __$command_id, without which a transaction's changes come out of order. "+
				"Install the server's latest cumulative update, and have a sysadmin run:%s",
			t.current.sql(), catalog.SQLBlock("EXEC sys.sp_cdc_vupgrade"))
	default:
		return err
	}
	return nil
}
