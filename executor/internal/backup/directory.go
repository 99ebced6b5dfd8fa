// Package backup copies a warehouse's logs and state to Parquet files, and back into an empty warehouse of any type.
// Timelines are left out, since an apply computes them again.
//
// It may import conn, the warehouses, the planner and what those import, but no source.
package backup

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/chronoform/chronoform/state"
)

// A backup's directory has a manifest, and a folder with the files that the manifest lists. The next backup fills
// another folder, and then replaces the manifest by a rename. So at any moment one of the two is whole.

const (
	manifestName = "manifest.json"
	lockName     = ".lock"
	// layoutVersion is that of the directory and the manifest. What the files hold has the state's format.
	layoutVersion = 1
)

var folderName = regexp.MustCompile(`^tables-[A-Z2-7]{26}$`)

// systemNames are those that a system puts into a directory that its user sees as empty.
var systemNames = []string{"lost+found", ".DS_Store"}

// Manifest describes a backup.
type Manifest struct {
	Layout  int         `json:"chronoform_backup"`
	Made    time.Time   `json:"made"`
	LastRun state.RunID `json:"last_run"`
	// LastStarted is when that run started, which tells it from another warehouse's of the same number.
	LastStarted time.Time `json:"last_run_started"`
	Tables      []Table   `json:"tables"`
}

// Table is a log or a table of the state.
type Table struct {
	// Name has its schema, without any prefix.
	Name string `json:"name"`
	// File is the path below the backup's directory, with forward slashes.
	File   string `json:"file"`
	Rows   int64  `json:"rows"`
	SHA256 string `json:"sha256"`
}

type directory string

func (d directory) path(name string) string {
	return filepath.Join(string(d), filepath.FromSlash(name))
}

func (d directory) readManifest() (m Manifest, err error) {
	encoded, err := os.ReadFile(d.path(manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%s holds no finished backup, since it has no %s; give the directory of one",
			d, manifestName)
	} else if err != nil {
		return m, err
	}
	if err := json.Unmarshal(encoded, &m); err != nil || m.Layout < 1 {
		return m, fmt.Errorf("%s is damaged, or is not the manifest of a backup; use another directory",
			d.path(manifestName))
	}
	if m.Layout > layoutVersion {
		return m, fmt.Errorf("the backup in %s was made by a newer Chronoform; upgrade Chronoform", d)
	}
	return m, nil
}

// check compares each file with its checksum.
func (d directory) check(m Manifest) error {
	for _, table := range m.Tables {
		if !filepath.IsLocal(table.File) {
			return d.damaged("its manifest names a file outside of it")
		}
		sum, err := checksum(d.path(table.File))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return d.damaged(table.File + " is missing")
		case err != nil:
			return err
		case sum != table.SHA256:
			return d.damaged(table.File + " does not have its checksum")
		}
	}
	return nil
}

func (d directory) damaged(cause string) error {
	return fmt.Errorf("the backup in %s is damaged: %s. Nothing was written. Copy it again, or use another", d, cause)
}

func checksum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%x", sum.Sum(nil)), errors.Join(err, file.Close())
}

// lock keeps other backups out until it is unlocked. It refuses a directory that holds anything but backups.
func (d directory) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	allowed := append([]string{manifestName, lockName}, systemNames...)
	for _, entry := range entries {
		if name := entry.Name(); !folderName.MatchString(name) && !slices.Contains(allowed, name) {
			return nil, fmt.Errorf("%s holds %q, which is no part of a backup; name an empty directory", d, name)
		}
	}
	lock := flock.New(d.path(lockName))
	isLocked, err := lock.TryLock()
	if err == nil && !isLocked {
		err = fmt.Errorf("another backup is being written to %s; try again when it has ended", d)
	}
	return lock, err
}

// newFolder makes one for a backup's files.
func (d directory) newFolder() (string, error) {
	folder := "tables-" + rand.Text()
	return folder, os.Mkdir(d.path(folder), 0o700)
}

// publish makes a folder's files the directory's backup.
func (d directory) publish(folder string, m Manifest) error {
	encoded, _ := json.MarshalIndent(m, "", "  ") // Plain data cannot fail.
	draft := d.path(folder + "/" + manifestName)
	if err := os.WriteFile(draft, append(encoded, '\n'), 0o600); err != nil {
		return err
	}
	written := []string{draft, d.path(folder), string(d)}
	for _, table := range m.Tables {
		written = append(written, d.path(table.File))
	}
	if err := flush(written...); err != nil {
		return err
	}
	return os.Rename(draft, d.path(manifestName))
}

// keepOnly removes the other folders: those of earlier backups, and what killed ones have left.
func (d directory) keepOnly(folder string) error {
	if err := flush(string(d)); err != nil { // The new manifest must last before the old files go.
		return err
	}
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if entry.Name() != folder && folderName.MatchString(entry.Name()) {
			err = errors.Join(err, os.RemoveAll(d.path(entry.Name())))
		}
	}
	return err
}

// flush waits until files and directories are on their disk.
func flush(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
