package main

import (
	"database/sql"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"chronoform": main}) }

// TestScripts runs the command as users do.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		// [postgres] holds if the server is installed, which it must be under CI=true.
		Condition: func(string) (bool, error) {
			err := exec.Command(filepath.Join(examples, "postgres", "server.sh"), "where").Run()
			if os.Getenv("CI") == "true" {
				return true, err
			}
			return err == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"receivers":  receivers,
			"received":   received,
			"transcript": transcript,
			// escapes FILE writes a change whose value would clear a terminal.
			"escapes": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte("_op,_time,id,note\nI,2024-01-09,4,z\x1b[2J\u009b\n"), 0o600))
			},
			// by-hand SQL changes the warehouse behind Chronoform's back.
			"by-hand": func(ts *testscript.TestScript, _ bool, args []string) {
				db, err := sql.Open("duckdb", ts.MkAbs("warehouse.duckdb"))
				ts.Check(err)
				_, err = db.ExecContext(t.Context(), args[0])
				ts.Check(errors.Join(err, db.Close()))
			},
			// example NAME copies an example, without what running it in place has left there.
			"example": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS(filepath.Join(examples, args[0]))))
				leftovers, _ := filepath.Glob(ts.MkAbs("*.duckdb*"))
				leftovers = append(leftovers, ts.MkAbs(".server"))
				tried, _ := filepath.Glob(ts.MkAbs("next/*"))
				for _, path := range tried {
					leftovers = append(leftovers, ts.MkAbs(filepath.Join("data", filepath.Base(path))))
				}
				for _, path := range leftovers {
					ts.Check(os.RemoveAll(path))
				}
			},
			// status CODE ARGS... runs chronoform and requires that exit code.
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec("chronoform", args[1:]...); err != nil {
					got = err.Error()
				}
				if got != "exit status "+args[0] {
					ts.Fatalf("%s, want %s", got, args[0])
				}
			},
			// lock holds the warehouse from this process; ! lock releases it.
			"lock": func(ts *testscript.TestScript, release bool, _ []string) {
				held, _ := ts.Value(lockKey{}).(**duckdb.Warehouse)
				if release {
					ts.Check((*held).Close())
					return
				}
				opened, err := duckdb.Open(t.Context(), duckdb.Options{Path: ts.MkAbs("warehouse.duckdb")}, warehouse.Write)
				*held = opened
				ts.Check(err)
			},
		},
		Setup: func(env *testscript.Env) error {
			env.Values[inboxKey{}] = &inbox{}
			env.Values[lockKey{}] = new(*duckdb.Warehouse)
			env.Setenv("SF_TEMPORARY_CREDENTIAL_CACHE_DIR", env.Getenv("TMPDIR")) // Else the Snowflake driver makes one in HOME.
			return nil
		},
	})
}

type lockKey struct{}
