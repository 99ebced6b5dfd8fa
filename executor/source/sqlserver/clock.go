package sqlserver

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/source/internal/servertime"
)

// datetimeTick covers the rounding of a commit time to 1/300 second.
const datetimeTick = 4 * time.Millisecond

// clock turns the server's local commit times, given in the order of their LSNs, into UTC that never goes back.
type clock struct {
	zone *time.Location
	// now is the server's time after all these commits.
	now time.Time
	// reached is the last time handed out.
	reached time.Time
	// rules give each commit's time again, in any order. There is one for each change of offset or step of the clock.
	rules  []rule
	faults servertime.Faults
	// idle is the last entry if that is an idle one, and else zero.
	idle commit
}

// rule holds from an LSN on, until the next rule.
type rule struct {
	from   lsn
	offset time.Duration
	floor  time.Time
}

func (r rule) apply(local time.Time) time.Time {
	return servertime.Latest(local.Add(-r.offset), r.floor)
}

// resolve returns the instant of a local time. In the hour that is repeated, that is the first pass
// unless the clock has been beyond it.
func (c clock) resolve(local time.Time) time.Time {
	const day = 24 * time.Hour
	first := local.Add(-offsetAt(local.Add(-day), c.zone))
	second := local.Add(-offsetAt(local.Add(day), c.zone))
	showsLocal := func(instant time.Time) bool { return instant.Add(offsetAt(instant, c.zone)).Equal(local) }
	firstIsOver := first.Before(c.reached.Add(-servertime.LargestStep))
	secondHasCome := !second.After(c.now.Add(datetimeTick))
	if showsLocal(second) && (!showsLocal(first) || firstIsOver && secondHasCome) {
		return second
	}
	return first
}

// advance takes in the next commit. One from just ahead, by a clock that was then corrected, counts as now. One from
// further in the future takes the time of the commit before it, so that those after it keep their own.
//
// An idle entry vouches only for the start of the scan that wrote it, which is after the entry before it was written.
func (c *clock) advance(next commit) {
	previous := c.idle
	c.idle = commit{}
	if next.Idle {
		c.idle = next
		if !previous.Idle {
			return
		}
		next.Local = previous.Local
	}
	stamped := c.resolve(next.Local)
	instant := stamped
	switch {
	case stamped.After(c.now.Add(servertime.LargestStep)):
		instant = c.reached
	case stamped.After(c.now.Add(datetimeTick)):
		instant = c.now
	}
	c.reached = servertime.Latest(c.reached, instant)
	if !next.Idle || stamped.After(c.reached) { // A backdated entry can lie before a load.
		c.faults.Note(stamped, c.reached)
	}
	if c.rules == nil || !c.rules[len(c.rules)-1].apply(next.Local).Equal(c.reached) {
		c.rules = append(c.rules, rule{from: next.LSN, offset: next.Local.Sub(instant), floor: c.reached})
	}
}

// timeOf returns the time that advance gave a commit.
func (c *clock) timeOf(past commit) time.Time {
	i, exact := slices.BinarySearchFunc(c.rules, past.LSN, func(r rule, l lsn) int { return r.from.compare(l) })
	if !exact {
		i--
	}
	return c.rules[i].apply(past.Local)
}

// readTimes advances a clock over all commits of a window, whichever tables they changed.
func (s *Source) readTimes(ctx context.Context, c *clock, after, through lsn) error {
	const query = "SELECT " + commitColumns + " FROM cdc.lsn_time_mapping " +
		"WHERE start_lsn > @p1 AND start_lsn <= @p2 ORDER BY start_lsn"
	var next commit
	err := each(ctx, s.db, query, func(rows *sql.Rows) error {
		if err := rows.Scan(next.fields()...); err != nil {
			return err
		}
		c.advance(next)
		return nil
	}, after[:], through[:])
	if err != nil {
		return fmt.Errorf("read the commit times: %w", err)
	}
	return nil
}
