package sqlserver

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/state"
)

// lsnScheme is a commit's LSN in hex.
const lsnScheme state.PositionScheme = "lsn"

// lsn is a place in the transaction log. Zero is none.
type lsn [10]byte

func (l lsn) compare(other lsn) int { return bytes.Compare(l[:], other[:]) }
func (l lsn) before(other lsn) bool { return l.compare(other) < 0 }
func (l lsn) isZero() bool          { return l == lsn{} }
func (l lsn) String() string        { return fmt.Sprintf("%X", l[:]) }

// previous returns the LSN just before one that is not zero.
func (l lsn) previous() lsn {
	for i := len(l) - 1; i >= 0; i-- {
		borrows := l[i] == 0
		l[i]--
		if !borrows {
			break
		}
	}
	return l
}

func earlier(a, b lsn) lsn {
	if a.before(b) {
		return a
	}
	return b
}

func later(a, b lsn) lsn {
	if a.before(b) {
		return b
	}
	return a
}

// Scan implements sql.Scanner. NULL is zero.
func (l *lsn) Scan(value any) error {
	*l = lsn{}
	raw, _ := value.([]byte)
	if value != nil && len(raw) != len(l) {
		return fmt.Errorf("%v is not an LSN", value)
	}
	copy(l[:], raw)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (l lsn) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *lsn) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(string(text))
	if err != nil {
		return err
	}
	return l.Scan(raw)
}

// commit is a row of cdc.lsn_time_mapping.
type commit struct {
	LSN lsn `json:"lsn"`
	// Local is the server's wall clock, labelled as UTC.
	Local time.Time `json:"local"`
	// Idle means that the capture job has written the row for want of any commit. Its time is that of the writing,
	// and commits with later LSNs can be older.
	Idle bool `json:"idle,omitempty"`
}

// commitColumns are what fields scans.
const commitColumns = "start_lsn, tran_end_time, tran_id"

func (c *commit) fields() []any { return []any{&c.LSN, &c.Local, (*idleMark)(&c.Idle)} }

// idleMark scans a transaction's id, which is zero in an idle entry.
type idleMark bool

// Scan implements sql.Scanner.
func (m *idleMark) Scan(value any) error {
	id, _ := value.([]byte)
	*m = len(bytes.Trim(id, "\x00")) == 0
	return nil
}
