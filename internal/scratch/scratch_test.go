package scratch_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/scratch"
)

func TestSweepRemovesOnlyWhatEndedProcessesHaveLeft(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	ended := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	own, err := scratch.Create()
	left := strings.Replace(own, fmt.Sprintf("-%d-", os.Getpid()), fmt.Sprintf("-%d-", ended.Process.Pid), 1)
	if err := errors.Join(err, os.Mkdir(left, 0o700), scratch.Sweep()); err != nil {
		t.Fatal(err)
	}
	if entries, _ := os.ReadDir(os.TempDir()); len(entries) != 1 || entries[0].Name() != filepath.Base(own) {
		t.Errorf("%v are left, want only %s", entries, own)
	}
}
