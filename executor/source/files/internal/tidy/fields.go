package tidy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// LongestRow is the most bytes in a row.
	LongestRow = 32 << 20
	// ByteOrderMark may start a text.
	ByteOrderMark = "\ufeff"
)

// lines reads lines that end in LF, CRLF or CR.
type lines struct {
	*bufio.Scanner
	number int
}

func newLines(text io.Reader) *lines {
	l := &lines{Scanner: bufio.NewScanner(text)}
	l.Buffer(make([]byte, 1<<16), LongestRow)
	l.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n')
		searched := data
		if end >= 0 {
			searched = data[:max(end-1, 0)]
		} else if !atEOF && len(data) > 0 { // An LF may yet follow the last byte.
			searched = data[:len(data)-1]
		}
		if alone := bytes.IndexByte(searched, '\r'); alone >= 0 {
			end = alone
		}
		if end < 0 && atEOF {
			end = len(data) - 1
		}
		if end < 0 {
			return 0, nil, nil
		}
		l.number++
		return end + 1, data[:end+1], nil
	})
	return l
}

// content returns the line without its ending. It is valid until the next Scan.
func (l *lines) content() []byte {
	line := bytes.TrimRight(l.Bytes(), "\r\n")
	if l.number == 1 {
		return bytes.TrimPrefix(line, []byte(ByteOrderMark))
	}
	return line
}

func (l *lines) ending() string {
	for _, ending := range []string{"\r\n", "\n", "\r"} {
		if bytes.HasSuffix(l.Bytes(), []byte(ending)) {
			return ending
		}
	}
	return ""
}

func (l *lines) err() error {
	if errors.Is(l.Err(), bufio.ErrTooLong) {
		return LineTooLong(l.number + 1)
	}
	return l.Err()
}

// LineTooLong is the error for a line of more than LongestRow bytes.
func LineTooLong(line int) error {
	return fmt.Errorf("line %d is longer than %d MB. Export such values as Parquet", line, LongestRow>>20)
}

// field keeps what encoding/csv drops: whether it was quoted, which tells the empty string from NULL.
type field struct {
	text   string
	quoted bool
}

func texts(fields []field) []string {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = f.text
	}
	return list
}

// split cuts a row into fields, and reports whether it ends within quotes.
func split(row []byte, delimiter byte, unquoted bool) (fields []field, open bool) {
	return splitAfter(string(row), delimiter, unquoted, "")
}

// splitPadded is split for fields with spaces around them, or around their quotes.
func splitPadded(row []byte, delimiter byte) (fields []field, open bool) {
	return splitAfter(string(row), delimiter, false, " ")
}

func splitAfter(row string, delimiter byte, unquoted bool, padding string) (fields []field, open bool) {
	for more := true; more; {
		var f field
		row = strings.TrimLeft(row, padding)
		if !unquoted && strings.HasPrefix(row, `"`) {
			end := closingQuote(row)
			if end < 0 {
				return append(fields, field{text: row[1:], quoted: true}), true
			}
			f = field{text: strings.ReplaceAll(row[1:end], `""`, `"`), quoted: true}
			row = row[end+1:]
		}
		var rest string
		rest, row, more = strings.Cut(row, string(delimiter))
		f.text += strings.TrimRight(rest, padding)
		fields = append(fields, f)
	}
	return fields, false
}

// closingQuote returns the index of the quote that ends the row's first value, or -1. A doubled quote is text.
func closingQuote(row string) int {
	for at := 1; at < len(row); at++ {
		if row[at] != '"' {
			continue
		}
		if at+1 == len(row) || row[at+1] != '"' {
			return at
		}
		at++
	}
	return -1
}

// join writes a row. A NUL on its own is how bcp writes the empty string.
func join(fields []field, delimiter byte) (row []byte) {
	for i, f := range fields {
		if i > 0 {
			row = append(row, delimiter)
		}
		if f.text == "\x00" && !f.quoted {
			f = field{quoted: true}
		}
		if f.quoted || strings.ContainsAny(f.text, "\"\r\n"+string(delimiter)) {
			row = AppendQuoted(row, f.text)
		} else {
			row = append(row, f.text...)
		}
	}
	return row
}

// AppendQuoted appends a value of CSV.
func AppendQuoted(row []byte, text string) []byte {
	row = append(row, '"')
	row = append(row, strings.ReplaceAll(text, `"`, `""`)...)
	return append(row, '"')
}
