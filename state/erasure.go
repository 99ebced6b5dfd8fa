package state

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

// Erased is what a log's record keeps of its erasures. The keys themselves are in Layout.ErasedKeys, as digests.
type Erased struct {
	// Salt is random, and goes into each digest.
	Salt string `json:"salt"`
	// KeyTypes holds the types of the key's columns, once for each way in which digests were made.
	KeyTypes [][]datatype.Type `json:"key_types"`
	// Columns lists those that were erased alone for some key.
	Columns []string `json:"columns,omitempty"`
	// Through is the latest commit time that some erasure covers.
	Through time.Time `json:"through"`
	// Unspliced is the last erasure that could not change the staging table. That must have been built since.
	Unspliced RunID `json:"unspliced,omitempty"`

	// Unfinished means that the tables downstream, or the warehouse's files, may still hold erased values.
	Unfinished bool `json:"unfinished,omitempty"`
	// Stalled means that some of those tables cannot be recomputed until an apply has succeeded.
	Stalled bool `json:"stalled,omitempty"`
	// UpToDate lists the tables that have nothing but the erasure to take in. No check of theirs may hold that up.
	UpToDate []hclspec.Address `json:"up_to_date,omitempty"`
}

// UnfinishedErasures lists the staging tables that have one.
func (s *State) UnfinishedErasures() []hclspec.Address {
	hasNone := func(a hclspec.Address) bool { return s.Logs[a].Erased == nil || !s.Logs[a].Erased.Unfinished }
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(s.Logs), hclspec.Address.Compare), hasNone)
}

// WithReaders lists these tables and all that were computed from them, hidden stages too.
func (s *State) WithReaders(tables ...hclspec.Address) []hclspec.Address {
	reached := slices.Clone(tables)
	for next := 0; next < len(reached); next++ {
		for address, record := range s.Tables {
			if _, reads := record.Consumed[reached[next]]; reads && !slices.Contains(reached, address) {
				reached = append(reached, address)
			}
		}
	}
	slices.SortFunc(reached, hclspec.Address.Compare)
	return reached
}

// Erasure is the record of one erase. It holds no value.
type Erasure struct {
	Run     RunID
	Address hclspec.Address
	Actor   string
	At      time.Time
	// Columns is nil if whole keys were erased.
	Columns []string
	// These count the keys, the log's entries and the staging table's versions.
	Keys, Entries, Versions int64
}

// AddErasure records one as unfinished.
func (s Store) AddErasure(ctx context.Context, e Erasure) error {
	row := []string{
		number(e.Run), s.address(e.Address), s.text(e.Actor), instant(e.At),
		s.optionalText(strings.Join(e.Columns, ",")), number(e.Keys), number(e.Entries), number(e.Versions), "NULL",
	}
	return s.exec(ctx, "record the erasure", s.insert(erasuresTable, row))
}

// FinishErasures records that all of them are finished.
func (s Store) FinishErasures(ctx context.Context, at time.Time) error {
	return s.exec(ctx, "record the end of the erasure",
		fmt.Sprintf("UPDATE %s SET finished_at = %s WHERE finished_at IS NULL", s.name(erasuresTable), instant(at)))
}

// Errors returns the error messages of each run and of its steps, as one text.
func (s Store) Errors(ctx context.Context) (map[RunID]string, error) {
	texts := map[RunID]string{}
	query := fmt.Sprintf("SELECT run, error FROM %s WHERE error IS NOT NULL UNION ALL "+
		"SELECT run, error FROM %s WHERE error IS NOT NULL", s.name(runsTable), s.name(stepsTable))
	err := s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var run RunID
		var text string
		err := r.Scan(&run, &text)
		texts[run] += text + "\n"
		return err
	})
	return texts, err
}

// ReplaceErrors puts one text in the place of the error messages of a run and of its steps.
func (s Store) ReplaceErrors(ctx context.Context, run RunID, text string) error {
	var statements []string
	for _, table := range []recordTable{runsTable, stepsTable} {
		statements = append(statements, fmt.Sprintf("UPDATE %s SET error = %s WHERE run = %d AND error IS NOT NULL",
			s.name(table), s.text(text), run))
	}
	return s.exec(ctx, "replace an error message", statements...)
}

// ErasedKeys has a row for each erased key, or for each of its erased columns.
func (l Layout) ErasedKeys() Relation { return l.record(erasedKeysTable.name) }

// WithErrors lists the state's tables that hold error messages, which can quote a value.
func (l Layout) WithErrors() []Relation {
	return []Relation{l.record(runsTable.name), l.record(stepsTable.name), l.record(sourcesTable.name)}
}
