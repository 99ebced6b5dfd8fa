// Package spool keeps what a database sends in local files, so that memory does not grow with it,
// and writes the queries by which the warehouse loads them.
//
// The files have PostgreSQL's COPY text format: tabs between values, \N for NULL, backslash escapes. A row has some
// leading fields of the spool's own, and then the source's values.
//
// The package may import the source and warehouse interfaces, the planner's SQL writers and state.
package spool

import (
	"errors"
	"os"
	"path/filepath"
)

// Dir is a directory of spooled files.
type Dir string

// Create makes the directory anew, without what a killed apply has left there.
func Create(path string) (Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return Dir(path), errors.Join(os.RemoveAll(path), os.MkdirAll(path, 0o700))
}

// Remove deletes the directory, if there is one, and its parent once that is empty.
func (d Dir) Remove() error {
	if d == "" {
		return nil
	}
	err := os.RemoveAll(string(d))
	_ = os.Remove(filepath.Dir(string(d))) // This fails while another source still uses the parent.
	return err
}
