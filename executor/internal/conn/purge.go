package conn

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/executor/warehouse/postgres"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/scratch"
	"github.com/chronoform/chronoform/state"
)

// Purge removes what deleted rows have left in files: in the temporary ones of killed processes, and as far as the
// warehouse allows in those of these tables. The lock must be held, and no session be open.
func (c *Conn) Purge(ctx context.Context, tables []state.Relation) error {
	if err := errors.Join(removeFiles(c.Spool("")), scratch.Sweep()); err != nil {
		return err
	}
	if file, ok := c.Embedded.(*duckdb.Warehouse); ok {
		if !c.inRounds {
			c.turns.await() // No watch gets in before the new file is open.
		}
		err := errors.Join(file.Rewrite(ctx), file.Close())
		c.Warehouse = nil
		return errors.Join(err, c.connect(context.WithoutCancel(ctx), warehouse.Options{Access: warehouse.Write}))
	}
	if c.Type() != hclspec.PostgresWarehouse {
		return nil
	}
	return c.WithRetries(ctx, func(ctx context.Context, s Session) error {
		return postgres.Rewrite(ctx, s, c.Layout(), tables)
	})
}

// removeFiles removes the files below a directory. The directories stay, since this process may yet use them.
func removeFiles(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() {
			return err
		}
		return os.Remove(path)
	})
}
