package executor_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// ownMountsVariable is set in the child process, which may mount a file system.
const ownMountsVariable = "CHRONOFORM_TEST_OWN_MOUNTS"

// The disk is a small tmpfs, in a mount namespace that only a child process has.
func TestFullDiskLosesNothing(t *testing.T) {
	if !harness.Soaking() {
		t.Skip("make soak runs it")
	}
	if os.Getenv(ownMountsVariable) == "" {
		rerunWithOwnMounts(t)
		return
	}
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=64m"); err != nil {
		t.Fatal(err)
	}
	defer syscall.Unmount(disk, 0) //nolint:errcheck // It ends with the process.
	failures := 0
	for _, isFirstApply := range []bool{true, false} {
		var f *feed
		for free := int64(0); free < 16<<20; free += free/3 + 4096 {
			if f == nil || isFirstApply {
				p := harness.NewEmptyProject(t, harness.DuckDB)
				p.Dir = filepath.Join(disk, "project")
				p.Must(os.RemoveAll(p.Dir))
				f = newFeed(p, int(free))
			}
			f.deliver()
			ballast := fillDisk(f.Project, disk, free)
			if err := applyAsFarAsItGoes(f.Project); err != nil {
				failures++
				harness.Contains(t, err.Error(), "No space left on device")
			}
			f.Must(os.Remove(ballast))
			f.expectRecovery(fmt.Sprintf("an apply with %d bytes free", free))
			f.expectEachChangeOnce()
		}
	}
	t.Log(failures, "applies ran out of space")
	if failures < 5 {
		t.Error("the disk was never full")
	}
}

func rerunWithOwnMounts(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), ownMountsVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER,
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatalf("%v; this test needs unprivileged user namespaces", err)
	}
}

// fillDisk writes a file that leaves so many bytes free, and returns its path.
func fillDisk(p *harness.Project, disk string, free int64) string {
	var space syscall.Statfs_t
	p.Must(syscall.Statfs(disk, &space))
	excess := max(int64(space.Bavail)*space.Bsize-free, 0)
	path := filepath.Join(disk, "ballast")
	p.Must(os.WriteFile(path, make([]byte, excess), 0o600))
	return path
}

func applyAsFarAsItGoes(p *harness.Project) error {
	opened, err := p.TryOpen(warehouse.Write)
	if err != nil {
		return err
	}
	plan, diags := opened.Plan(context.Background(), planner.Request{})
	if plan == nil {
		return errors.Join(diags, opened.Close())
	}
	result, err := opened.Apply(context.Background(), plan, harness.OneAtATime)
	if result.Status == state.Failed {
		err = errors.Join(err, fmt.Errorf("%+v", result.Steps))
	}
	return errors.Join(err, opened.Close())
}
