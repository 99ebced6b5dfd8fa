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
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

const ownMountsVariable = "CHRONOFORM_TEST_OWN_MOUNTS"

// The disk is a small tmpfs, in a mount namespace that only a child process has.
func TestFullDiskLosesNothing(t *testing.T) {
	if !soaking {
		t.Skip("make soak runs it")
	} else if os.Getenv(ownMountsVariable) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestFullDiskLosesNothing$", "-test.v")
		cmd.Env = append(os.Environ(), ownMountsVariable+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}}
		output, err := cmd.CombinedOutput()
		if t.Logf("%s", output); err != nil {
			t.Fatalf("%v; this test needs unprivileged user namespaces", err)
		}
		return
	}
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64m"); err != nil {
		t.Fatal(err)
	}
	defer syscall.Unmount(dir, 0) //nolint:errcheck // It ends with the process.
	failures, ballast := 0, filepath.Join(dir, "ballast")
	for _, isFirst := range []bool{true, false} {
		var f *feed
		for free := int64(0); free < 16<<20; free += free/3 + 4096 {
			if f == nil || isFirst {
				f = newFeed(t, filepath.Join(dir, "project"), int(free))
				f.must(os.RemoveAll(f.dir))
				f.define(f.definition())
			}
			f.arrive()
			var disk syscall.Statfs_t
			f.must(syscall.Statfs(dir, &disk))
			f.must(os.WriteFile(ballast, make([]byte, max(int64(disk.Bavail)*disk.Bsize-free, 0)), 0o600))
			if err := f.applyAsFarAsItGoes(); err != nil {
				failures++
				contains(t, err.Error(), "No space left on device")
			}
			f.must(os.Remove(ballast))
			f.recovers(fmt.Sprintf("an apply with %d bytes free", free))
			f.expect("SELECT count(*) FROM changes.t", fmt.Sprint(3*len(f.files)))
		}
	}
	if t.Log(failures, "applies ran out of space"); failures < 5 {
		t.Error("the disk was never full")
	}
}

func (p *project) applyAsFarAsItGoes() error {
	opened, err := p.tryOpen(warehouse.Write)
	if err != nil {
		return err
	}
	plan, diags := opened.Plan(context.Background(), planner.Request{})
	if plan == nil {
		return errors.Join(diags, opened.Close())
	}
	result, err := opened.Apply(context.Background(), plan, oneAtATime)
	if result.Status == state.Failed {
		err = errors.Join(err, fmt.Errorf("%+v", result.Steps))
	}
	return errors.Join(err, opened.Close())
}
