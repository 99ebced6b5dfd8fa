package duckdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chronoform/chronoform/internal/engine"
)

// Rewrite puts a copy of the file in its place. A deleted row stays in the blocks of the old file, and the copy has
// only what a query can see. A kill leaves one of the two whole. Afterwards the warehouse can only be closed.
func (w *Warehouse) Rewrite(ctx context.Context) error {
	path := w.Location()
	draft := path + ".rewritten"
	removeDraft := func() error { return errors.Join(os.RemoveAll(draft), os.RemoveAll(draft+".wal")) }
	if err := removeDraft(); err != nil {
		return err
	}
	err := w.copyTo(ctx, draft)
	if err == nil {
		err = replace(path, draft)
	}
	// Both files stay locked until the old one is closed, which removes the write-ahead log of that name.
	detach := "DETACH DATABASE IF EXISTS rewritten"
	if err == nil {
		detach = "DETACH " + engine.Catalog + "; " + detach
		err = os.RemoveAll(w.path + ".tmp")
	}
	_, detachErr := w.db.ExecContext(context.WithoutCancel(ctx), detach)
	if err != nil {
		return fmt.Errorf("rewrite %s: %w", path, errors.Join(errorOf(ctx, err), removeDraft()))
	}
	return detachErr
}

func (w *Warehouse) copyTo(ctx context.Context, draft string) error {
	attach := fmt.Sprintf("CHECKPOINT %s; ATTACH %s AS rewritten (TYPE duckdb, STORAGE_VERSION '%s')",
		engine.Catalog, sqlDialect.Text(draft), storageVersion)
	if _, err := w.db.ExecContext(ctx, attach); err != nil {
		return err
	}
	old, err := os.Stat(w.path)
	if err != nil {
		return err
	}
	if err := os.Chmod(draft, old.Mode().Perm()); err != nil { // No row is in it yet.
		return err
	}
	_, err = w.db.ExecContext(ctx, "COPY FROM DATABASE "+engine.Catalog+" TO rewritten; CHECKPOINT rewritten")
	return err
}

// replace renames a file that DuckDB has written and synced. It does not open that: closing it would end its lock.
func replace(path, draft string) error {
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil { // Not every system can sync a directory.
		_ = errors.Join(dir.Sync(), dir.Close())
	}
	return nil
}
