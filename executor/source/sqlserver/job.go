package sqlserver

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// staleAfter is twice the time after which the capture job writes an entry for an idle database.
	staleAfter       = 10 * time.Minute
	defaultRetention = 72 * time.Hour
)

// job is what a plan has found out about the server's capture job.
type job struct {
	// head is the last commit that the job has read.
	head commit
	// zone is that of the commit times.
	zone *time.Location
	past past
	// retains tells people how long the cleanup job keeps changes.
	retains string
	// visible means that the job's scans of the log can be watched.
	visible bool
	// stale means that the head is older than a running job's is.
	stale bool
}

const oneCommitQuery = "SELECT TOP (1) " + commitColumns + " FROM cdc.lsn_time_mapping"

// readHead returns the newest commit in the change tables, or zero. They have all commits before it.
func (s *Source) readHead(ctx context.Context) (head commit, err error) {
	err = scanRow(ctx, s.db, oneCommitQuery+" ORDER BY start_lsn DESC", head.fields())
	return head, err
}

// checkJob finds out where the capture job stands, and whether the last apply's position is in its past.
func (o *observation) checkJob(ctx context.Context) (err error) {
	if !o.usesCDC() {
		return nil
	}
	if o.job.head, err = o.readHead(ctx); err != nil {
		return err
	}
	if o.job.head.LSN.isZero() {
		o.Errorf("Capture has not started", "The capture job has read nothing yet. %s", o.howToStartJob())
		return nil
	}
	if err := o.findZone(ctx); err != nil || o.job.zone == nil {
		return err
	}
	if o.job.past, err = o.readPast(ctx, o.job.head); err != nil {
		return err
	}
	o.checkStale()
	goesOn := func(t *table) bool { return t.WasStreamed() && t.Streams() && t.findGap() == "" }
	if o.job.past.hasDiverged() || !slices.ContainsFunc(o.tables, goesOn) {
		return nil
	}
	return o.checkRetention(ctx)
}

func (o *observation) checkStale() {
	// Of an ambiguous time, the reading nearest to now raises no false alarm.
	now := o.server.clock
	read := clock{zone: o.job.zone, now: now, reached: now}.resolve(o.job.head.Local)
	o.job.stale = now.Sub(read) > staleAfter
	if o.job.stale {
		o.Warnf("Capture job is stopped or behind",
			"It has read the log through %s only, %s ago, and no table is complete beyond that. "+
				"The changes wait in the server's log, which grows. %s",
			read.Format(time.DateTime), formatDuration(now.Sub(read)), o.howToStartJob())
	}
}

// checkRetention finds out how long the cleanup job keeps changes, and warns if unread ones are near that age.
func (o *observation) checkRetention(ctx context.Context) error {
	query := "SELECT retention FROM msdb.dbo.cdc_jobs WHERE job_type = 'cleanup' AND database_id = DB_ID()"
	if o.server.edition == azureDatabase {
		query = "SELECT retention FROM cdc.cdc_jobs WHERE job_type = 'cleanup'"
	}
	var minutes int64
	err := scanRow(ctx, o.db, query, []any{&minutes})
	retention := time.Duration(minutes) * time.Minute
	var caveat string
	switch {
	case isRefusal(err):
		retention = defaultRetention
		o.job.retains = "changes for " + formatDuration(retention) + ", if that is the default"
		caveat = " That is the default; to let the plan see the real retention, " +
			"GRANT SELECT ON dbo.cdc_jobs in msdb to this login's user there."
	case err != nil:
		return err
	case retention == 0:
		o.job.retains = "all changes: it has no cleanup job"
	default:
		o.job.retains = "changes for " + formatDuration(retention)
	}
	if age := o.server.clock.Sub(o.last.Clock); retention > 0 && age > retention/4*3 {
		o.Warnf("Changes will soon be removed",
			"The warehouse is %s behind, and the cleanup job keeps changes for %s.%s "+
				"Apply now and more often, or raise the retention:%s",
			formatDuration(age), formatDuration(retention), caveat, keepChangesFor(2*max(age, retention)))
	}
	return nil
}

func formatDuration(d time.Duration) string {
	if d < 2*time.Hour {
		return fmt.Sprintf("%.0f minutes", d.Minutes())
	}
	return fmt.Sprintf("%.0f hours", d.Hours())
}
