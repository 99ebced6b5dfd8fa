package sqlserver

import (
	"context"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// checkScans tells what makes reading whole tables slow or inexact.
func (o *observation) checkScans(ctx context.Context) error {
	isIsolated := o.server.snapshotIsolation || o.server.readCommittedSnapshot
	if !isIsolated && slices.ContainsFunc(o.tables, (*table).needsPlainSnapshot) {
		o.Warnf("Snapshots are not isolated",
			"A row that is written while its table is read can be missed, and then counts as deleted until the "+
				"next snapshot. Unless nothing writes during an apply, have the database's owner run:%s",
			catalog.SQLBlock("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON"))
	}
	if scanned := catalog.Filter(o.tables, (*table).NeedsSnapshot); len(scanned) > 0 {
		if err := o.checkPolicies(ctx, scanned); err != nil {
			return err
		}
		if err := o.checkMasks(ctx, scanned); err != nil {
			return err
		}
	}
	return o.checkJobVisible(ctx)
}

// checkJobVisible finds out whether a wait for the capture job can watch the job's scans.
func (o *observation) checkJobVisible(ctx context.Context) error {
	if !slices.ContainsFunc(o.tables, (*table).awaitsJob) || o.server.replicated {
		return nil
	}
	_, err := o.readLastScan(ctx)
	if isRefusal(err) {
		o.Warnf("A load may wait ten minutes",
			"It ends once the capture job has passed it, which on an idle database shows only after that long. "+
				"To see it within seconds, have the database's owner run:%s",
			o.grant("VIEW DATABASE STATE"))
		return nil
	}
	o.job.visible = err == nil
	return err
}

// checkPolicies warns of filters that may keep rows from a scan. A user sees only the policies that it has a right on.
func (o *observation) checkPolicies(ctx context.Context, scanned []*table) error {
	const query = `SELECT p.target_object_id
FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
WHERE s.is_enabled = 1 AND p.predicate_type_desc = 'FILTER'`
	filtered, err := collect(ctx, o.db, query, func(id *objectID) []any { return []any{id} })
	if err != nil {
		return err
	}
	for _, t := range scanned {
		if slices.Contains(filtered, t.Listing.ID) {
			o.Warnf("Row-level security may hide rows",
				"%s has a filter, and the rows that it hides from %s count as deleted. "+
					"Make sure that it lets this user see all.",
				t.Listing, o.server.user)
		}
	}
	return nil
}

// checkMasks warns of masks that may come through a view or a query, whose own columns do not show them.
func (o *observation) checkMasks(ctx context.Context, scanned []*table) error {
	isIndirect := func(t *table) bool { return t.Block.Query != "" || o.server.views[t.Listing.ID] }
	if o.server.mayUnmask || !slices.ContainsFunc(scanned, isIndirect) {
		return nil
	}
	const query = "SELECT COUNT_BIG(*) FROM sys.columns WHERE is_masked = 1"
	var masks int
	if err := scanRow(ctx, o.db, query, []any{&masks}); err != nil {
		return err
	}
	if masks > 0 {
		o.Warnf("Columns may be masked",
			"If a view or a query reads one of the database's masked columns, masks are stored in place of its "+
				"values. To rule that out, have its owner run:%s",
			o.grant("UNMASK"))
	}
	return nil
}

// recounts is how often a table must seem short. The catalog's count of a busy table can be ahead at any one time.
const recounts = 5

// checkAllSeen notices a policy that the catalog hides from this user, by the rows that a scan has missed.
func (c *capture) checkAllSeen(ctx context.Context, t *tableRead, seen int64) (err error) {
	listed := t.now
	if c.server.seesPolicies || seen >= listed.rows {
		return nil
	}
	for range recounts {
		if err := scanRow(ctx, c.db, "SELECT COUNT_BIG(*) FROM "+t.now.sql, []any{&seen}); err != nil {
			return err
		}
		if listed, err = c.readRelation(ctx, t.Listing); err != nil || seen >= listed.rows {
			return err
		}
	}
	return fmt.Errorf("%s has about %s, but only %s could be read. Row-level security may hide the others. "+
		"To let the plan tell, have the database's owner run:%s",
		t.Listing, diag.Count(listed.rows, "row"), diag.Number(seen), c.grant("VIEW DEFINITION"))
}
