package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestRelease runs today's command on what the binary of release 0.1.0 wrote.
func TestRelease(t *testing.T) {
	t.Parallel()
	release, err := filepath.Abs("../../state/testdata/formats/release")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/release",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"extends": extends},
		Setup: func(env *testscript.Env) error {
			env.Setenv("RECORDED", filepath.Join(release, "recorded"))
			env.Setenv("RELEASE", release)
			redirectSnowflakeCache(env)
			return restore(release, env.WorkDir)
		},
	})
}

// restore puts the released project into a directory, with its warehouse and all its files.
func restore(release, dir string) error {
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(release, "project"))); err != nil {
		return err
	}
	for _, batch := range []string{"1", "2", "3", "next"} {
		if err := os.CopyFS(filepath.Join(dir, "data"), os.DirFS(filepath.Join(release, "files", batch))); err != nil {
			return err
		}
	}
	packed, err := os.ReadFile(filepath.Join(release, "recorded", "duckdb.gz"))
	if err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	stored, err := io.ReadAll(unzipped)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "warehouse.duckdb"), stored, 0o600)
}

// extends FILE requires that the JSON values on standard output have all that those in the file have.
func extends(ts *testscript.TestScript, _ bool, args []string) {
	values := func(name string) (list []any) {
		decoder := json.NewDecoder(strings.NewReader(ts.ReadFile(name)))
		for decoder.More() {
			var value any
			ts.Check(decoder.Decode(&value))
			list = append(list, value)
		}
		return list
	}
	if loss := lost("", values(args[0]), values("stdout")); loss != "" {
		ts.Fatalf("the output has changed since the release: %s", loss)
	}
}

// Of these members only the type is pinned: they hold prose, SQL, the time or the cost of a run.
var freeMembers = []string{"reason", "notes", "summary", "detail", "error", "destroys", "sql", "time", "duration_ms",
	"rows_read", "keys_in_scope"}

// lost tells what a recorded JSON value has and today's lacks; it is empty if nothing. Objects may gain members, and
// the lists of events and of diagnostics may gain entries.
func lost(path string, recorded, now any) string {
	if reflect.TypeOf(recorded) != reflect.TypeOf(now) {
		return fmt.Sprintf("%s was %v, and is %v", path, recorded, now)
	}
	member := path[strings.LastIndex(path, ".")+1:]
	if slices.Contains(freeMembers, member) {
		return ""
	}
	if strings.HasSuffix(path, ".step.window.from") && now.(string) >= recorded.(string) {
		return "" // A refresh passes over changes of columns that it does not read.
	}
	switch recorded := recorded.(type) {
	case map[string]any:
		for name, value := range recorded {
			present, ok := now.(map[string]any)[name]
			if !ok {
				return path + "." + name + " is gone"
			}
			if loss := lost(path+"."+name, value, present); loss != "" {
				return loss
			}
		}
	case []any:
		isEvents := member == "" && len(recorded) > 1
		if isEvents || member == "diagnostics" {
			return lostEntry(path, recorded, now.([]any))
		}
		if len(recorded) != len(now.([]any)) {
			return fmt.Sprintf("%s was %v, and is %v", path, recorded, now)
		}
		for i, value := range recorded {
			if loss := lost(fmt.Sprintf("%s[%d]", path, i), value, now.([]any)[i]); loss != "" {
				return loss
			}
		}
	default:
		if recorded != now {
			return fmt.Sprintf("%s was %v, and is %v", path, recorded, now)
		}
	}
	return ""
}

// lostEntry is lost for a list whose order is not pinned.
func lostEntry(path string, recorded, now []any) string {
	for i, value := range recorded {
		var losses []string
		for _, candidate := range now {
			losses = append(losses, lost(fmt.Sprintf("%s[%d]", path, i), value, candidate))
		}
		if !slices.Contains(losses, "") {
			return fmt.Sprintf("no entry has all of %v:\n%.200q", value, losses)
		}
	}
	return ""
}
