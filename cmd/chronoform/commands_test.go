package main

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
)

// This file holds commands that the scripts can use, besides those of testscript.

// escapes FILE writes a change whose value would clear a terminal.
func escapes(ts *testscript.TestScript, _ bool, args []string) {
	const changes = "_op,_time,id,note\nI,2024-01-09,4,z\x1b[2J\u009b\n"
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(changes), 0o600))
}

// byHand SQL, which scripts call by-hand, changes the warehouse without Chronoform.
func byHand(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("duckdb", ts.MkAbs("warehouse.duckdb"))
	ts.Check(err)
	_, err = db.ExecContext(context.Background(), args[0])
	ts.Check(errors.Join(err, db.Close()))
}

// example NAME copies an example, without what running it in place has left there.
func example(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS(filepath.Join(examplesDir, args[0]))))
	leftovers, _ := filepath.Glob(ts.MkAbs("*.duckdb*"))
	leftovers = append(leftovers, ts.MkAbs(".server"))
	nextFiles, _ := filepath.Glob(ts.MkAbs("next/*"))
	for _, path := range nextFiles {
		leftovers = append(leftovers, ts.MkAbs(filepath.Join("data", filepath.Base(path))))
	}
	for _, path := range leftovers {
		ts.Check(os.RemoveAll(path))
	}
}

// status CODE ARGS... runs chronoform and requires that exit code.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec("chronoform", args[1:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("%s, want %s", got, args[0])
	}
}

// lockHolder has the warehouse that a script has opened with lock.
type lockHolder struct{ warehouse *duckdb.Warehouse }

type lockKey struct{}

// lock holds the warehouse from this process, and ! lock releases it.
func lock(ts *testscript.TestScript, release bool, _ []string) {
	holder := ts.Value(lockKey{}).(*lockHolder)
	if release {
		ts.Check(holder.warehouse.Close())
		return
	}
	options := duckdb.Options{Path: ts.MkAbs("warehouse.duckdb")}
	opened, err := duckdb.Open(context.Background(), options, warehouse.Write)
	ts.Check(err)
	holder.warehouse = opened
}
