// Package duckdb is the embedded warehouse: one file, locked by the process that writes it.
//
// It may import the warehouse interface, the planner's dialect and inspect, state, hclspec and the module's internal
// packages. It knows no source and no other warehouse.
package duckdb

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/internal/scratch"
	"github.com/chronoform/chronoform/planner/dialect"
)

// storageVersion keeps the file readable by the 1.x clients in users' notebooks and BI tools.
const storageVersion = "v1.4.0"

var sqlDialect dialect.DuckDB

// Options configure the warehouse. MemoryLimit and Threads are zero for DuckDB's defaults.
type Options struct {
	Path        string
	MemoryLimit string
	Threads     int
	// InMemory makes it an empty one that can be written, and never has a file.
	InMemory bool
}

// Warehouse implements warehouse.Warehouse.
type Warehouse struct {
	db   *sql.DB
	path string
	// spill is the directory for work that outgrows memory, if it is ours to remove.
	spill string
}

// Exists reports whether there may be a warehouse at the path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Open opens the warehouse. Without a path it is an empty one in memory, for reading local files.
func Open(ctx context.Context, options Options, access warehouse.Access) (*Warehouse, error) {
	// An absolute path cannot be taken for a URL or a connection string.
	path, err := filepath.Abs(options.Path)
	if err != nil {
		return nil, err
	}
	w := &Warehouse{path: path}
	if options.InMemory {
		options.Path = ""
		access = warehouse.Read
	}
	if access == warehouse.Read {
		w.spill = scratch.Name()
	}
	if w.db, err = engine.Supply.Start(ctx, cmp.Or(w.spill, path+".tmp")); err != nil {
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	if err := w.attach(ctx, options, access); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// attach applies the options and attaches the file. A missing file is created for writing, and looks empty for reading.
func (w *Warehouse) attach(ctx context.Context, options Options, access warehouse.Access) error {
	isMissing := options.Path == "" || !Exists(w.path)
	if isMissing && access != warehouse.Read {
		if err := w.create(ctx, w.path); err != nil {
			return fmt.Errorf("create the warehouse %s: %w", options.Path, err)
		}
	}
	var attach string
	switch path := sqlDialect.Text(w.path); {
	case access != warehouse.Read:
		attach = "ATTACH " + path + " AS " + engine.Catalog + " (TYPE duckdb)"
	case isMissing:
		attach = "ATTACH ':memory:' AS " + engine.Catalog
	default:
		attach = "ATTACH " + path + " AS " + engine.Catalog + " (TYPE duckdb, READ_ONLY)"
	}
	var statements []string
	if options.MemoryLimit != "" {
		statements = append(statements, "SET memory_limit = "+sqlDialect.Text(options.MemoryLimit))
	}
	if options.Threads > 0 {
		statements = append(statements, fmt.Sprintf("SET threads = %d", options.Threads))
	}
	before, _ := os.Stat(w.path) // There may be no file.
	if _, err := w.db.ExecContext(ctx, strings.Join(append(statements, attach), ";\n")); err != nil {
		return openError(options.Path, err)
	}
	if after, err := os.Stat(w.path); err == nil && !isMissing && !os.SameFile(before, after) {
		// The lock may be that of the file which Rewrite has just replaced.
		return warehouse.Transient(fmt.Errorf("%s was replaced while it was opened", options.Path))
	}
	return nil
}

// create makes an empty warehouse under another name first, so that a kill leaves no half-written file.
func (w *Warehouse) create(ctx context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	draft := path + ".new-" + rand.Text()
	defer os.Remove(draft) //nolint:errcheck // It is empty, or gone already.
	statement := fmt.Sprintf("ATTACH %s AS draft (STORAGE_VERSION '%s'); DETACH draft",
		sqlDialect.Text(draft), storageVersion)
	if _, err := w.db.ExecContext(ctx, statement); err != nil {
		return plain(err)
	}
	// A link never replaces a warehouse that another process has just created.
	err := os.Link(draft, path)
	if err == nil || Exists(path) {
		return nil
	}
	return os.Rename(draft, path) // The file system has no links.
}

var lockHolder = regexp.MustCompile(`Conflicting lock is held in (.*?\(PID \d+\))`)

func openError(path string, err error) error {
	message := err.Error()
	if !strings.Contains(message, "Could not set lock") && !strings.Contains(message, "used by another process") {
		return fmt.Errorf("open the warehouse %s: %w", path, plain(err))
	}
	holder := "another process"
	if match := lockHolder.FindStringSubmatch(message); match != nil {
		holder = match[1]
	}
	return &warehouse.LockedError{Cause: fmt.Sprintf("%s is open in %s. DuckDB allows one writer or many readers; "+
		"close that program, or wait for it with -lock-timeout", path, holder)}
}

// Dialect implements warehouse.Warehouse.
func (*Warehouse) Dialect() dialect.Dialect { return sqlDialect }

// Location implements warehouse.Warehouse.
func (w *Warehouse) Location() string {
	if resolved, err := filepath.EvalSymlinks(w.path); err == nil {
		return resolved
	}
	return w.path
}

// ForceUnlock implements warehouse.Warehouse.
func (*Warehouse) ForceUnlock(context.Context, string) error {
	return errors.New("a DuckDB file's lock ends with its process, and none holds this one")
}

// Session implements warehouse.Warehouse.
func (w *Warehouse) Session(ctx context.Context) (warehouse.Session, error) {
	conn, err := w.db.Conn(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to DuckDB: %w", err)
	}
	s := &session{conn}
	if _, err := s.Exec(ctx, "USE "+engine.Catalog); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close implements warehouse.Warehouse.
func (w *Warehouse) Close() error {
	err := engine.Supply.Stop(w.db)
	if w.spill != "" {
		err = errors.Join(err, os.RemoveAll(w.spill))
	}
	return err
}
