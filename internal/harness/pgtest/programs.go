package pgtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// The variables that name a directory of PostgreSQL's programs: for all tests, and for those that need version 18.
const (
	chosenVariable    = "CHRONOFORM_TEST_POSTGRES"
	version18Variable = "CHRONOFORM_TEST_POSTGRES_18"
)

// programs finds the server's programs: the chosen ones, else those beside the initdb on the PATH, else Debian's
// newest.
func programs(t testing.TB) string {
	t.Helper()
	if chosen := os.Getenv(chosenVariable); chosen != "" {
		dir, err := filepath.EvalSymlinks(chosen)
		if err != nil {
			t.Fatalf("%s: %v", chosenVariable, err)
		}
		return dir
	}
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if onPath, err := exec.LookPath("initdb"); err == nil {
		onPath, _ = filepath.EvalSymlinks(onPath)
		candidates = append(candidates, onPath)
	}
	for _, initdb := range slices.Backward(candidates) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(initdb), "postgres")); err == nil {
			return filepath.Dir(initdb)
		}
	}
	lack(t, "PostgreSQL is not installed: install the postgresql package, or put its initdb on the PATH")
	return ""
}

func programs18(t testing.TB) string {
	t.Helper()
	named := os.Getenv(version18Variable)
	dir, err := filepath.EvalSymlinks(named)
	if named == "" || err != nil {
		lack(t,
			"PostgreSQL 18 is not installed: run make test, or name the directory of its programs in "+
				version18Variable)
	}
	return dir
}

// lack skips a test for want of a program, or fails it under CI=true.
func lack(t testing.TB, message string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(message)
	}
	t.Skip(message)
}
