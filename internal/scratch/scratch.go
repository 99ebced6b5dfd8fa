// Package scratch names the temporary directories that may hold users' rows, so that those of a killed process can be
// found again.
//
// It imports nothing of the project.
package scratch

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

func prefix() string { return fmt.Sprintf("chronoform-scratch-%d-", os.Getuid()) }

// Name returns the path for a new directory of this process.
func Name() string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("%s%d-%s", prefix(), os.Getpid(), rand.Text()))
}

// Create makes a new directory that only this user can read.
func Create() (string, error) {
	dir := Name()
	return dir, os.Mkdir(dir, 0o700)
}

// Sweep removes this user's directories whose process has ended.
func Sweep() error {
	entries, err := os.ReadDir(os.TempDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		var pid int
		if _, unnamed := fmt.Sscanf(entry.Name(), prefix()+"%d-", &pid); unnamed == nil && !isRunning(pid) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(os.TempDir(), entry.Name())))
		}
	}
	return err
}

func isRunning(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // It only frees a handle.
	err = process.Signal(syscall.Signal(0))
	// A process that this user may not signal is another one, which has got the same number.
	return !errors.Is(err, os.ErrProcessDone) && !errors.Is(err, fs.ErrPermission)
}
