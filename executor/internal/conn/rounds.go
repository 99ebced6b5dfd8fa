package conn

import (
	"context"
	"errors"
	"os"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
)

// OpenInRounds is Open for a writer that lets go of the lock between its rounds. It never waits for the lock.
func OpenInRounds(ctx context.Context, config *hclspec.Config) (*Conn, error) {
	return (&Conn{config: config, lockTimeout: -1, wanted: warehouse.Write, inRounds: true}).start(ctx)
}

// Yield lets go of the lock, and of a DuckDB file. The state stays as it was last read.
func (c *Conn) Yield() error {
	if c.yielder != nil {
		return c.yielder.Yield()
	}
	err := c.Close()
	c.file, _ = os.Stat(c.path()) // Without one, MayHaveChanged is true.
	return err
}

// Resume takes the lock again, and reports whether the state is still the warehouse's. After warehouse.ErrLocked it may
// be called again.
func (c *Conn) Resume(ctx context.Context) (isCurrent bool, err error) {
	if c.yielder == nil {
		if err := c.attach(ctx, warehouse.Options{Access: warehouse.Write}); err != nil {
			return false, errors.Join(err, c.Close())
		}
		return c.isCurrent(ctx)
	}
	if err := c.yielder.Resume(ctx); err != nil {
		return false, err
	}
	if err := os.MkdirAll(c.uploads(), 0o700); err != nil { // A cleaner of temporary files may have removed it.
		return false, err
	}
	return c.isCurrent(ctx)
}

// removeUploads removes the directories that Resume has made, unless they hold anything.
func (c *Conn) removeUploads() {
	if c.inRounds && c.yielder != nil && c.state != nil {
		_ = os.Remove(c.uploads())
		_ = os.Remove(c.Spool(""))
	}
}

func (c *Conn) isCurrent(ctx context.Context) (isCurrent bool, err error) {
	err = c.WithRetries(ctx, func(ctx context.Context, s Session) error {
		isCurrent, err = s.Store.IsCurrent(ctx, c.state)
		return err
	})
	return isCurrent, err
}

// MayHaveChanged guesses, without the lock, whether another process has written the warehouse since Yield. It does not
// ask Snowflake, where a query would keep a virtual warehouse running.
func (c *Conn) MayHaveChanged(ctx context.Context) bool {
	switch c.Type() {
	case hclspec.DuckDB:
		now, err := os.Stat(c.path())
		return err != nil || c.file == nil || !now.ModTime().Equal(c.file.ModTime()) || now.Size() != c.file.Size()
	case hclspec.PostgresWarehouse:
		isCurrent, err := c.isCurrent(ctx)
		return err != nil || !isCurrent
	}
	return false
}

// ReloadRecords is Reload after a run that has created and dropped nothing, so that the catalog stands.
func (c *Conn) ReloadRecords(ctx context.Context) error {
	return c.WithRetries(ctx, func(ctx context.Context, s Session) error {
		loaded, err := s.Store.LoadWithoutChangeFiles(ctx, c.state.Relations)
		if err != nil {
			return err
		}
		return c.adopt(ctx, s, loaded)
	})
}

// PauseWatch keeps apply -watch from writing until resume is called, for a reader whose work a write spoils. Where it
// cannot, it does nothing, so the reader must still look for writes.
func (c *Conn) PauseWatch(ctx context.Context) (resume func()) {
	if c.pauser != nil && c.IsShared() {
		if resume, err := c.pauser.Pause(ctx); err == nil {
			return resume
		}
	}
	return func() {}
}
