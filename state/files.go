package state

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
)

// File is a file that a log has captured.
type File struct {
	// Name is the path below the source's directory, with forward slashes.
	Name   string
	SHA256 string
	Run    RunID
	// Changes counts the rows other than before-images.
	Changes int64
	Span    Span
	// FirstPosition and LastPosition are the least and the greatest, as text; empty without positions.
	FirstPosition string
	LastPosition  string
}

// Stamp spares reading a file again: while its Signature is the same, so is its content.
type Stamp struct {
	Signature string
	SHA256    string
}

// AddFiles records files as captured.
func (s Store) AddFiles(ctx context.Context, address hclspec.Address, files []File) error {
	rows := make([][]string, len(files))
	for i, f := range files {
		from, to := bounds(f.Span)
		rows[i] = []string{s.address(address), s.text(f.Name), s.text(f.SHA256), number(f.Run), number(f.Changes),
			from, to, s.optionalText(f.FirstPosition), s.optionalText(f.LastPosition)}
	}
	return s.exec(ctx, "record files of "+address.String(), s.inserts(filesTable, rows)...)
}

// SaveStamps replaces the stamps of a log's files.
func (s Store) SaveStamps(ctx context.Context, address hclspec.Address, stamps map[string]Stamp) error {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(stamps)) {
		stamp := stamps[name]
		rows = append(rows, []string{s.address(address), s.text(name), s.text(stamp.Signature), s.text(stamp.SHA256)})
	}
	return s.exec(ctx, "record file stamps of "+address.String(),
		append([]string{s.deletion(stampsTable, address)}, s.inserts(stampsTable, rows)...)...)
}

func (s Store) loadFiles(ctx context.Context, st *State) error {
	query := "SELECT address, name, sha256, run, changes, first_time, last_time, " +
		"COALESCE(first_position, ''), COALESCE(last_position, '') FROM " + s.name(filesTable) + " ORDER BY run, name"
	return s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var address addressColumn
		var f File
		var from, to sql.NullTime
		err := r.Scan(&address, &f.Name, &f.SHA256, &f.Run, &f.Changes, &from, &to, &f.FirstPosition, &f.LastPosition)
		f.Span = Span{from.Time, to.Time}
		st.Files[address.Address] = append(st.Files[address.Address], f)
		return err
	})
}

func (s Store) loadStamps(ctx context.Context, st *State) error {
	query := "SELECT address, name, signature, sha256 FROM " + s.name(stampsTable)
	return s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var address addressColumn
		var name string
		var stamp Stamp
		err := r.Scan(&address, &name, &stamp.Signature, &stamp.SHA256)
		if st.Stamps[address.Address] == nil {
			st.Stamps[address.Address] = map[string]Stamp{}
		}
		st.Stamps[address.Address][name] = stamp
		return err
	})
}
