package sqlserver

import (
	"context"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/executor/internal/retry"
)

// This file waits until the capture job has passed a moment.

// logScan is a finished pass of the capture job over the log. Empty ones in a row can share a session.
type logScan struct {
	session, empties int
	ended            time.Time
	transactions     int64
}

// readLastScan returns the zero value if the job has finished no scan.
func (s *Source) readLastScan(ctx context.Context) (last logScan, err error) {
	const query = `SELECT TOP (1) session_id, empty_scan_count, end_time, tran_count FROM sys.dm_cdc_log_scan_sessions
WHERE session_id > 0 AND scan_phase = 'Done' AND end_time IS NOT NULL AND error_count = 0 ORDER BY session_id DESC`
	err = scanRow(ctx, s.db, query, []any{&last.session, &last.empties, &last.ended, &last.transactions})
	return last, err
}

// countRecordsRead counts the log's records that the scan under way has read. One huge transaction holds the head
// still, but not this count.
func (s *Source) countRecordsRead(ctx context.Context) (count int64, err error) {
	const query = `SELECT TOP (1) log_record_count FROM sys.dm_cdc_log_scan_sessions
WHERE session_id > 0 AND scan_phase <> 'Done' ORDER BY session_id DESC`
	err = scanRow(ctx, s.db, query, []any{&count})
	return count, err
}

// jobProgress is where the capture job stands at one time.
type jobProgress struct {
	// lastScan and records are zero unless the job is visible.
	lastScan logScan
	records  int64
	head     commit
	now      time.Time
}

func (o *observation) readProgress(ctx context.Context) (p jobProgress, err error) {
	err = withRetries(ctx, func() (err error) {
		if o.job.visible {
			if p.lastScan, err = o.readLastScan(ctx); err != nil {
				return err
			}
			if p.records, err = o.countRecordsRead(ctx); err != nil {
				return err
			}
		}
		if p.head, err = o.readHead(ctx); err != nil {
			return err
		}
		p.now, err = o.now(ctx)
		return err
	})
	return p, err
}

// awaitJob returns a head that has all commits up to a moment just past. Any of three things proves that:
//
//   - The head is a later commit.
//   - The head follows a later idle entry.
//   - A whole scan since has found nothing. That is the second scan to end, as the first may have begun before.
func (o *observation) awaitJob(ctx context.Context, moment time.Time) (commit, error) {
	previous, err := o.readProgress(ctx)
	if err != nil {
		return commit{}, err
	}
	firstHead := previous.head
	lastMoved := previous.now
	scansEnded := 0
	previousWasLater := false
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := retry.Sleep(ctx, pause); err != nil {
			return commit{}, err
		}
		p, err := o.readProgress(ctx)
		if err != nil {
			return commit{}, err
		}
		hasScanned := p.lastScan.session > 0
		if hasScanned && p.lastScan != previous.lastScan {
			scansEnded++
		}
		if p.head != previous.head || p.records != previous.records {
			lastMoved = p.now
		}
		headTime := clock{zone: o.job.zone, now: p.now, reached: moment}.resolve(p.head.Local)
		isLater := p.head != firstHead && headTime.After(moment.Add(datetimeTick))
		followsLater := previousWasLater && p.head != previous.head
		foundNothing := scansEnded >= 2 && hasScanned && p.lastScan.transactions == 0
		if foundNothing || isLater && (!p.head.Idle || followsLater) {
			return p.head, nil
		}
		if p.now.Sub(lastMoved) > staleAfter {
			return commit{}, fmt.Errorf("the capture job has read nothing for %s, and this apply must wait for it. %s",
				formatDuration(staleAfter), o.howToStartJob())
		}
		previous = p
		previousWasLater = isLater
	}
}
