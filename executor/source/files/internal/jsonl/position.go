package jsonl

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chronoform/chronoform/state"
)

// PostgresScheme names the positions of PostgreSQL's connector.
const PostgresScheme state.PositionScheme = "source.lsn"

// SnapshotPart is within the position of each row of a snapshot.
const SnapshotPart = ".0."

// SnapshotIn returns the LSN of a PostgreSQL snapshot that a file starts or ends in, or 0.
func SnapshotIn(f state.File) (snapshot uint64) {
	for _, position := range []string{f.FirstPosition, f.LastPosition} {
		if lsn, rest, _ := strings.Cut(position, "."); rest == "0."+lsn {
			snapshot = lsnOf(position)
		}
	}
	return snapshot
}

func lsnOf(position string) uint64 {
	lsn, _, _ := strings.Cut(position, ".")
	n, _ := strconv.ParseUint(lsn, 16, 64) // Else the file has no position.
	return n
}

// placeSnapshot returns where a snapshot stands. One that arrives after the changes that followed it goes before
// them, since they were logged with LSNs that may be less than its own.
func (c *Converter) placeSnapshot(lsn uint64, at time.Time) uint64 {
	for f := range c.Files {
		if first := lsnOf(f.FirstPosition); f.Name > c.Name && first != 0 && !f.Span.From.Before(at) {
			lsn = min(lsn, first)
		}
	}
	return lsn
}

// checkTable refuses an event of another table than the file's.
func (c *Converter) checkTable(source object) error {
	table := strings.Trim(cmp.Or(source.text("schema"), source.text("db"))+"."+source.text("table"), ".")
	if listed := c.Block.Format.Tables; listed != nil {
		if !slices.Contains(listed, table) {
			return fmt.Errorf("is a change of %q, which tables in format does not list. "+
				"Add it, or move the file away", table)
		}
		table = "" // The listed tables count as one.
	}
	if c.Stream.Table != "" && table != c.Stream.Table {
		return fmt.Errorf("is a change of %q, and earlier ones are of %q. Export each table to files of its own",
			table, c.Stream.Table)
	}
	c.Stream.Table = table
	return nil
}

// setPosition gives an event a position that sorts as text. A row of an incremental snapshot has none of its own, and
// stands where it was sent.
func (c *Converter) setPosition(source object, isSnapshot bool, at time.Time) error {
	s := c.Stream
	var scheme state.PositionScheme
	switch {
	case source.get("commit_lsn") != nil:
		scheme = "source.commit_lsn"
		s.position = sqlServerPosition(source, isSnapshot)
	case source.number("lsn") != 0:
		scheme = PostgresScheme
		if lsn := source.number("lsn"); isSnapshot && lsn != s.snapshotLSN {
			s.snapshot = c.placeSnapshot(lsn, at)
			s.snapshotLSN = lsn
		}
		s.position = s.postgresPosition(source, isSnapshot)
	case source.text("file") != "":
		scheme = "source.file"
		s.position = binlogPosition(source, isSnapshot)
	}
	if scheme != "" && s.Scheme != "" && scheme != s.Scheme {
		return fmt.Errorf("is ordered by %s, and earlier ones by %s. Export each connector to files of its own",
			scheme, s.Scheme)
	}
	s.Scheme = cmp.Or(scheme, s.Scheme)
	s.Least = min(cmp.Or(s.Least, s.position), s.position)
	s.Greatest = max(s.Greatest, s.position)
	if c.firstPosition == "" && s.position != "" {
		c.firstPosition = s.position
		c.outdateWrittenRows()
	}
	return nil
}

// number returns 0 for a member that is missing, which therefore sorts first.
func (o object) number(name string) uint64 {
	n, _ := strconv.ParseUint(o.text(name), 10, 64)
	return n
}

// phase is the part of a position that puts a snapshot's rows before the changes at the same place.
func phase(isSnapshot bool) int {
	if isSnapshot {
		return 0
	}
	return 1
}

func sqlServerPosition(source object, isSnapshot bool) string {
	lsn := func(name string) string {
		return fmt.Sprintf("%020s", strings.ToUpper(strings.ReplaceAll(source.text(name), ":", "")))
	}
	return fmt.Sprintf("%s.%d.%s.%08X",
		lsn("commit_lsn"), phase(isSnapshot), lsn("change_lsn"), source.number("event_serial_no"))
}

func (s *Stream) postgresPosition(source object, isSnapshot bool) string {
	own := source.number("lsn")
	// A change that was written before a snapshot and committed after it has a lesser LSN, and must still follow it.
	place := max(own, cmp.Or(lastCommit(source), s.snapshot))
	if isSnapshot && s.snapshot < own {
		place = s.snapshot
		own = s.snapshot
	}
	return fmt.Sprintf("%016X.%d.%016X", place, phase(isSnapshot), own)
}

// binlogPosition is for MySQL, whose files are numbered as in mysql-bin.000003.
func binlogPosition(source object, isSnapshot bool) string {
	name := source.text("file")
	file, _ := strconv.ParseUint(name[strings.LastIndex(name, ".")+1:], 10, 64)
	return fmt.Sprintf("%08X.%016X.%d.%08X", file, source.number("pos"), phase(isSnapshot), source.number("row"))
}

// lastCommit returns the LSN of the commit before a PostgreSQL event's own, or 0.
func lastCommit(source object) uint64 {
	var sequence []string
	err := json.Unmarshal([]byte(source.text("sequence")), &sequence)
	if err != nil || len(sequence) == 0 {
		return 0
	}
	n, _ := strconv.ParseUint(sequence[0], 10, 64) // It may be null.
	return n
}
