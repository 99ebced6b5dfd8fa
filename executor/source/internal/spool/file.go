package spool

import (
	"bufio"
	"errors"
	"os"
)

// file is one spooled file. Its first row creates it.
type file struct {
	dir    Dir
	handle *os.File
	// out is nil before the first row and after close.
	out  *bufio.Writer
	rows int64
	// longest is the length in bytes of the longest row.
	longest int
}

// add writes one whole row.
func (f *file) add(row []byte) error {
	if f.handle == nil {
		handle, err := os.CreateTemp(string(f.dir), "*.tsv")
		if err != nil {
			return err
		}
		f.handle = handle
		f.out = bufio.NewWriterSize(handle, 1<<16)
	}
	f.rows++
	f.longest = max(f.longest, len(row))
	_, err := f.out.Write(row)
	return err
}

// close is safe to repeat.
func (f *file) close() error {
	if f.out == nil {
		return nil
	}
	out := f.out
	f.out = nil
	return errors.Join(out.Flush(), f.handle.Close())
}

// escapes has the letter that follows the backslash, for each byte that needs one.
var escapes = [256]byte{'\\': '\\', '\n': 'n', '\t': 't', '\r': 'r', 0: '0'}

// appendValues ends a row with the values, each after a tab. A nil value is NULL.
func appendValues(row []byte, values ...[]byte) []byte {
	for _, value := range values {
		row = append(row, '\t')
		row = appendEscaped(row, value)
	}
	return append(row, '\n')
}

func appendEscaped(row, value []byte) []byte {
	if value == nil {
		return append(row, `\N`...)
	}
	copied := 0
	for i, b := range value {
		if escapes[b] != 0 {
			row = append(row, value[copied:i]...)
			row = append(row, '\\', escapes[b])
			copied = i + 1
		}
	}
	return append(row, value[copied:]...)
}
