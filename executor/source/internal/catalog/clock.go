package catalog

import (
	"time"

	"github.com/chronoform/chronoform/executor/source/internal/servertime"
)

// RefuseClock reports that the server's clock cannot date changes, since it is too far from another time.
// Other words that time for the message, as in "this machine's".
func (o *Observation) RefuseClock(other string, at time.Time) {
	o.Errorf("Wrong clock",
		"The server's clock shows %s UTC, and %s %s UTC. Changes would be dated wrongly for good. "+
			"Set the clock that is wrong, and apply again; the changes wait at the server.",
		o.Clock.Format(time.DateTime), other, at.UTC().Format(time.DateTime))
}

// CheckClock refuses a server whose clock is in the future, or has fallen behind the last apply, which ended at last.
// It returns the time from which to go on: the present, if a wrong clock has put last in the future.
func (o *Observation) CheckClock(last time.Time) time.Time {
	switch now := time.Now(); {
	case o.Clock.After(now.Add(servertime.LargestSkew)):
		o.RefuseClock("this machine's", now)
	case o.inFuture(last):
		return o.Clock
	case last.After(o.Clock.Add(servertime.LargestSkew)):
		o.RefuseClock("the last apply has read up to", last)
	}
	return last
}

// inFuture is true only if the server's clock and this machine's agree on it, since history may be moved as a result.
func (o *Observation) inFuture(instant time.Time) bool {
	return instant.After(servertime.Latest(o.Clock, time.Now()).Add(servertime.LargestSkew))
}

// checkLogDates refuses a table whose log has reached the future, where all new changes would fall into one instant.
// A resync brings the log back to the present.
func (o *Observation) checkLogDates(t *Table) {
	if !t.Logged() || !o.inFuture(t.Log.CompleteThrough) {
		return
	}
	if !t.Resync {
		t.Errorf(t.Block.DeclRange, "History is dated in the future",
			"A wrong clock has taken the log of %s to %s. Apply with -resync %s: that moves its future entries to "+
				"the present, in their order, rebuilds the table, and records the time that they span as a "+
				"blind interval.",
			t.Block.Address(), t.Log.CompleteThrough.Format(time.DateTime), o.Block.Address())
		return
	}
	t.misdated = o.Clock
	t.Log.CompleteThrough = o.Clock
	if t.Last != nil {
		t.Last.ReliableThrough = o.Clock
	}
}
