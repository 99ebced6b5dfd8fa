package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// checkUnchanged makes sure that what a capture has read is what the plan saw. A change table that the cleanup job
// has emptied meanwhile reads as one without changes, and gives no error.
func (c *capture) checkUnchanged(ctx context.Context) error {
	instances, err := c.readInstances(ctx)
	if err != nil {
		return err
	}
	now, err := c.readPast(ctx, c.head)
	if err != nil {
		return err
	}
	planned := c.job.past
	if now.fork != planned.fork || now.hasDiverged() && !planned.hasDiverged() {
		return errors.New("the database was restored after the plan; apply again")
	}
	hasInstance := func(t *tableRead) bool { return t.Exists() && t.current != nil }
	return c.inParallel(ctx, hasInstance, func(ctx context.Context, t *tableRead) error {
		return withRetries(ctx, func() error { return c.checkTableUnchanged(ctx, t, instances) })
	})
}

func (c *capture) checkTableUnchanged(ctx context.Context, t *tableRead, instances []instance) (err error) {
	windows := t.windows(c.head.LSN)
	if t.loads() {
		windows = append(windows, c.repairWindow(t))
	}
	for _, w := range windows {
		stillHasWindow := func(i instance) bool {
			return i.id == w.id && i.created.Equal(w.created) && i.covers(w.after)
		}
		if !slices.ContainsFunc(instances, stillHasWindow) {
			return fmt.Errorf("the capture instance %s was cleaned up or dropped while it was read; apply again",
				w.name)
		}
	}
	retypes := t.retypes
	if t.continues() && !t.NeedsSnapshot() {
		if retypes, err = c.countRetypes(ctx, t.table, c.head.LSN); err != nil {
			return err
		}
	}
	now, err := c.readRelation(ctx, t.Listing)
	if err != nil {
		return err
	}
	t.switched = t.maySwitch && !slices.Equal(now.partitions, t.now.partitions)
	if !slices.Equal(now.attributes, t.now.attributes) || retypes != t.retypes {
		return fmt.Errorf("%s was altered after the plan; apply again", t.Listing)
	}
	return nil
}
