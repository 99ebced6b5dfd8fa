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
	// Signature is empty for a file that had only just been written.
	Signature string
	SHA256    string
	// Captured means that the log has a file of this name and content. It is not stored with the stamp.
	Captured bool
}

// FileSummary sums up the files that a log has captured.
type FileSummary struct {
	Count int
	// LastName is the greatest name among the files of LastRun, and GreatestName that among all.
	LastRun                RunID
	LastName, GreatestName string
	// stored is the address that the records have in the warehouse. A planned move leaves it as it is.
	stored hclspec.Address
}

// FileFilter picks the files that meet any of its conditions. A zero field is no condition.
type FileFilter struct {
	All bool
	// Contents lists values of SHA256.
	Contents  []string
	NameAfter string
	// TimeFrom and PositionFrom pick the files that reach so far. Of two positions the shorter comes first.
	TimeFrom     time.Time
	PositionFrom string
	// PositionPart is within the first or the last position. It has none of the wildcards of LIKE.
	PositionPart string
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
	if err := s.exec(ctx, "record file stamps of "+address.String(), s.deletion(stampsTable, address)); err != nil {
		return err
	}
	return s.addStamps(ctx, address, slices.Sorted(maps.Keys(stamps)), stamps)
}

// UpdateStamps is SaveStamps that writes only what differs from the stamps as they were loaded.
func (s Store) UpdateStamps(ctx context.Context, address hclspec.Address, loaded, stamps map[string]Stamp) error {
	var added, outdated []string
	for name, stamp := range stamps {
		if last := loaded[name]; last.Signature != stamp.Signature || last.SHA256 != stamp.SHA256 {
			added = append(added, name)
		}
	}
	for name := range loaded {
		if _, kept := stamps[name]; !kept {
			outdated = append(outdated, name)
		}
	}
	if len(added) == len(stamps) {
		return s.SaveStamps(ctx, address, stamps)
	}
	slices.Sort(added)
	slices.Sort(outdated)
	for names := range slices.Chunk(slices.Concat(added, outdated), longestList) {
		deletion := s.deletion(stampsTable, address) + " AND name IN " + s.textList(names)
		if err := s.exec(ctx, "record file stamps of "+address.String(), deletion); err != nil {
			return err
		}
	}
	return s.addStamps(ctx, address, added, stamps)
}

func (s Store) addStamps(ctx context.Context, address hclspec.Address, names []string, stamps map[string]Stamp) error {
	rows := make([][]string, len(names))
	for i, name := range names {
		stamp := stamps[name]
		rows[i] = []string{s.address(address), s.text(name), s.text(stamp.Signature), s.text(stamp.SHA256)}
	}
	return s.exec(ctx, "record file stamps of "+address.String(), s.inserts(stampsTable, rows)...)
}

// longestList is a number of values after IN that every warehouse takes.
const longestList = 1000

func (s Store) addressList(addresses []hclspec.Address) string {
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = address.String()
	}
	return s.textList(texts)
}

func (s Store) textList(values []string) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = s.text(value)
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

// FindFiles returns at least those of the summed-up files that a filter picks, in order of arrival.
func (s Store) FindFiles(ctx context.Context, among FileSummary, filter FileFilter) ([]File, error) {
	condition := fmt.Sprintf("address = %s AND run <= %d AND (%s)",
		s.address(among.stored), among.LastRun, s.picks(filter))
	found := map[hclspec.Address][]File{}
	if err := s.readFiles(ctx, condition, found); err != nil {
		return nil, fmt.Errorf("look up the files of %s: %w", among.stored, err)
	}
	return found[among.stored], nil
}

func (s Store) picks(filter FileFilter) string {
	if filter.All || len(filter.Contents) > longestList {
		return "TRUE"
	}
	conditions := []string{"FALSE"}
	if len(filter.Contents) > 0 {
		conditions = append(conditions, "sha256 IN "+s.textList(filter.Contents))
	}
	if filter.NameAfter != "" {
		conditions = append(conditions, "name > "+s.text(filter.NameAfter))
	}
	if !filter.TimeFrom.IsZero() {
		conditions = append(conditions, "last_time >= "+instant(filter.TimeFrom))
	}
	if from := filter.PositionFrom; from != "" {
		conditions = append(conditions,
			fmt.Sprintf("LENGTH(last_position) > %d", len(from)),
			fmt.Sprintf("LENGTH(last_position) = %d AND last_position >= %s", len(from), s.text(from)))
	}
	if filter.PositionPart != "" {
		pattern := s.text("%" + filter.PositionPart + "%")
		conditions = append(conditions, "first_position LIKE "+pattern, "last_position LIKE "+pattern)
	}
	return strings.Join(conditions, " OR ")
}

func (s Store) readFiles(ctx context.Context, condition string, into map[hclspec.Address][]File) error {
	query := "SELECT address, name, sha256, run, changes, first_time, last_time, " +
		"COALESCE(first_position, ''), COALESCE(last_position, '') FROM " + s.name(filesTable) +
		" WHERE " + condition + " ORDER BY run, name"
	return s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var address addressColumn
		var f File
		var from, to sql.NullTime
		err := r.Scan(&address, &f.Name, &f.SHA256, &f.Run, &f.Changes, &from, &to, &f.FirstPosition, &f.LastPosition)
		f.Span = Span{from.Time, to.Time}
		into[address.Address] = append(into[address.Address], f)
		return err
	})
}

func (s Store) loadAllFiles(ctx context.Context, st *State) error {
	return s.readFiles(ctx, "TRUE", st.Files)
}

// loadDumps reads the files of the logs that capture dumps. Those are few, and each plan needs them all.
func (s Store) loadDumps(ctx context.Context, st *State) error {
	var addresses []hclspec.Address
	for address := range st.FileSummaries {
		if st.Logs[address].Timed {
			addresses = append(addresses, address)
		}
	}
	slices.SortFunc(addresses, hclspec.Address.Compare)
	for some := range slices.Chunk(addresses, longestList) {
		if err := s.readFiles(ctx, "address IN "+s.addressList(some), st.Files); err != nil {
			return err
		}
	}
	return nil
}

func (s Store) loadFileSummaries(ctx context.Context, st *State) error {
	query := fmt.Sprintf(`SELECT t.address, t.file_count, t.last_run, t.greatest_name, MAX(f.name)
FROM (SELECT address, COUNT(*) AS file_count, MAX(run) AS last_run, MAX(name) AS greatest_name
  FROM %[1]s GROUP BY address) t
JOIN %[1]s f ON f.address = t.address AND f.run = t.last_run
GROUP BY t.address, t.file_count, t.last_run, t.greatest_name`, s.name(filesTable))
	return s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var address addressColumn
		var summary FileSummary
		err := r.Scan(&address, &summary.Count, &summary.LastRun, &summary.GreatestName, &summary.LastName)
		summary.stored = address.Address
		st.FileSummaries[address.Address] = summary
		return err
	})
}

func (s Store) loadStamps(ctx context.Context, st *State) error {
	// A dump that was corrected and restored has two records, and its stamp comes twice.
	query := fmt.Sprintf(`SELECT s.address, s.name, s.signature, s.sha256, f.name IS NOT NULL
FROM %s s LEFT JOIN %s f ON f.address = s.address AND f.name = s.name AND f.sha256 = s.sha256`,
		s.name(stampsTable), s.name(filesTable))
	return s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var address addressColumn
		var name string
		var stamp Stamp
		err := r.Scan(&address, &name, &stamp.Signature, &stamp.SHA256, &stamp.Captured)
		if st.Stamps[address.Address] == nil {
			st.Stamps[address.Address] = map[string]Stamp{}
		}
		st.Stamps[address.Address][name] = stamp
		return err
	})
}
