package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/chronoform/chronoform/executor/source/internal/schema"
)

// transcoder puts a database's text into UTF-8. A server that is asked to do so stops at a byte that its encoding does
// not define, and its slot never gets past that change, for any table. So text is read as it is stored, and the server
// converts each distinct character once. It is safe for concurrent use.
type transcoder struct {
	encoding string
	// convert has the server convert one character.
	convert func(character []byte) ([]byte, error)

	mu sync.Mutex
	// known holds the characters seen so far, with nil for bytes that are no character.
	known map[string][]byte
}

func (o *observation) newTranscoder(ctx context.Context) *transcoder {
	const query = "SELECT convert($1::bytea, getdatabaseencoding(), 'UTF8')"
	convert := func(character []byte) (converted []byte, err error) {
		err = o.queryRow(ctx, query, character).Scan(&converted)
		if hasCode(err, invalidBytes, untranslatable) {
			return nil, nil
		}
		return converted, err
	}
	return &transcoder{encoding: o.server.Encoding, convert: convert, known: map[string][]byte{}}
}

// badText is the error for bytes that are no character in an encoding.
type badText struct{ bytes, encoding string }

func (b badText) Error() string {
	return fmt.Sprintf("the bytes 0x%X, which are no character in %s", b.bytes, b.encoding)
}

// width returns the length of the character that starts with a byte beyond ASCII. A database without an encoding is
// taken to hold UTF-8.
func (t *transcoder) width(text []byte) int {
	const secondSet, thirdSet = 0x8e, 0x8f
	switch t.encoding {
	case "SQL_ASCII":
		_, size := utf8.DecodeRune(text)
		return size
	case "EUC_CN", "EUC_JP", "EUC_JIS_2004", "EUC_KR", "EUC_TW":
		if text[0] == secondSet && t.encoding == "EUC_TW" {
			return 4
		}
		if text[0] == thirdSet {
			return 3
		}
		return 2
	}
	return 1
}

// utf8 converts a text. It returns the text itself if that needs no conversion, and a badText if it cannot convert it.
func (t *transcoder) utf8(text []byte) ([]byte, error) {
	if t.encoding == "UTF8" || !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return text, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	converted := make([]byte, 0, 2*len(text))
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf {
			converted = append(converted, text[0])
			text = text[1:]
			continue
		}
		size := min(t.width(text), len(text))
		character, err := t.character(text[:size])
		if err != nil {
			return nil, err
		}
		converted = append(converted, character...)
		text = text[size:]
	}
	return converted, nil
}

// character converts one character. The caller holds the mutex.
func (t *transcoder) character(stored []byte) (converted []byte, err error) {
	converted, seen := t.known[string(stored)]
	if !seen {
		if converted, err = t.convert(stored); err != nil {
			return nil, err
		}
		t.known[string(stored)] = converted
	}
	if converted == nil {
		return nil, badText{bytes: string(stored), encoding: t.encoding}
	}
	return converted, nil
}

// names converts names in place. A name that cannot be converted stays, and so equals none in the catalog.
func (t *transcoder) names(names []*string) error {
	for _, name := range names {
		converted, err := t.utf8([]byte(*name))
		if _, bad := errors.AsType[badText](err); bad {
			continue
		}
		if err != nil {
			return err
		}
		*name = string(converted)
	}
	return nil
}

// rows returns a writer that converts the rows of a table's COPY, one in each call.
func (t *transcoder) rows(of *table, to io.Writer) io.Writer {
	if t.encoding == "UTF8" {
		return to
	}
	return convertedRows{text: t, columns: of.StoredColumns(), key: of.Block.Key, to: to}
}

// convertedRows is the writer that transcoder.rows returns.
type convertedRows struct {
	text    *transcoder
	columns []schema.Column
	key     []string
	to      io.Writer
}

func (w convertedRows) Write(row []byte) (int, error) {
	converted, err := w.text.utf8(row)
	if bad, ok := errors.AsType[badText](err); ok {
		return 0, w.explain(row, bad)
	}
	if err != nil {
		return 0, err
	}
	_, err = w.to.Write(converted)
	return len(row), err
}

// explain names the row and the column of a value that cannot be converted.
func (w convertedRows) explain(row []byte, bad badText) error {
	var key, column string
	values := bytes.Split(bytes.TrimSuffix(row, []byte("\n")), []byte("\t"))[1:] // The first is the rank.
	for i, c := range w.columns {
		value, err := w.text.utf8(values[i])
		if err != nil {
			value = fmt.Appendf(nil, "%q", values[i])
			column = cmp.Or(column, c.LogName)
		}
		if slices.Contains(w.key, c.LogName) {
			key += fmt.Sprintf(" %s=%s", c.LogName, value)
		}
	}
	return fmt.Errorf("in the row with%s, column %q has %w; correct the value at the source and apply again, "+
		"or leave the column out with exclude_columns", key, column, bad)
}
