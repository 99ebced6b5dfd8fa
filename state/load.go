package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/chronoform/chronoform/hclspec"
)

// Load reads the state, given the relations that exist. It writes nothing.
func (s Store) Load(ctx context.Context, relations Catalog) (*State, error) {
	return s.load(ctx, relations, s.loadAllFiles)
}

// LoadWithoutChangeFiles is Load that leaves the records of change files to FindFiles, since they grow without bound.
func (s Store) LoadWithoutChangeFiles(ctx context.Context, relations Catalog) (*State, error) {
	return s.load(ctx, relations, s.loadDumps)
}

func (s Store) load(
	ctx context.Context, relations Catalog, loadFiles func(context.Context, *State) error,
) (*State, error) {
	st := Empty()
	st.dialect = s.Layout.Dialect
	st.Relations = relations
	for r := range relations {
		st.Interrupted = st.Interrupted || s.Layout.IsDraft(r)
	}
	if !st.Has(s.Layout.record(formatTable.name)) {
		return st, nil
	}
	if err := s.loadFormat(ctx, st); err != nil {
		return nil, err
	}
	loaders := []func(context.Context, *State) error{
		s.loadAllRecords, s.loadFileSummaries, loadFiles, s.loadStamps, s.loadRuns, s.loadDatesInUse,
	}
	for _, load := range loaders {
		if err := load(ctx, st); err != nil {
			return nil, fmt.Errorf("read the state: %w", err)
		}
	}
	return st, nil
}

func (s Store) loadFormat(ctx context.Context, st *State) error {
	query := "SELECT version, id FROM " + s.name(formatTable)
	err := s.Conn.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(&st.Format, &st.ID) })
	switch {
	case err != nil:
		return fmt.Errorf("read the state's format: %w", err)
	case st.Format > NewestFormat:
		return fmt.Errorf("the warehouse has state format %d, and this Chronoform reads up to %d; upgrade Chronoform",
			st.Format, NewestFormat)
	case st.Format < 1:
		return fmt.Errorf("%s holds no format version; restore the warehouse from a backup",
			s.Layout.record(formatTable.name))
	}
	return nil
}

func (s Store) loadAllRecords(ctx context.Context, st *State) error {
	if err := loadRecords(ctx, s, tablesTable, st.Tables); err != nil {
		return err
	}
	for address, table := range st.Tables {
		st.Tables[address] = table.withAttributes()
	}
	if err := loadRecords(ctx, s, logsTable, st.Logs); err != nil {
		return err
	}
	if err := loadRecords(ctx, s, sourcesTable, st.Checkpoints); err != nil {
		return err
	}
	if !st.Has(s.Layout.record(definitionsTable.name)) { // The next apply creates and fills it.
		return nil
	}
	err := loadRecords(ctx, s, definitionsTable, st.Definitions)
	st.separateMarts()
	return err
}

func (s Store) loadRuns(ctx context.Context, st *State) error {
	query := "SELECT last_run, newest_plan, first_started, running, (SELECT COUNT(*) FROM " + s.name(intentsTable) + `)
FROM (SELECT COALESCE(MAX(run), 0) AS last_run, MAX(plan_saved_at) AS newest_plan,
    MIN(started_at) AS first_started, COUNT(CASE WHEN status = 'running' THEN 1 END) AS running
  FROM ` + s.name(runsTable) + ") r"
	var newestPlan, firstStarted sql.NullTime
	var running, intents int
	scan := func(r *sql.Rows) error { return r.Scan(&st.LastRun, &newestPlan, &firstStarted, &running, &intents) }
	err := s.Conn.Query(ctx, query, scan)
	st.NewestPlan = newestPlan.Time
	st.FirstStarted = firstStarted.Time
	st.Unfinished = running > 0
	st.Interrupted = st.Interrupted || intents > 0
	return err
}

// addressColumn scans an address.
type addressColumn struct{ hclspec.Address }

func (a *addressColumn) Scan(value any) error {
	text, _ := value.(string)
	return a.UnmarshalText([]byte(text))
}

func loadRecords[R record](ctx context.Context, s Store, table recordTable, into map[hclspec.Address]R) error {
	return s.Conn.Query(ctx, "SELECT address, record FROM "+s.name(table), func(r *sql.Rows) error {
		var address addressColumn
		var encoded []byte
		if err := r.Scan(&address, &encoded); err != nil {
			return err
		}
		var record R
		if err := json.Unmarshal(encoded, &record); err != nil {
			return fmt.Errorf("the record of %s: %w", address.Address, err)
		}
		into[address.Address] = record
		return nil
	})
}

// Schemas lists those of the warehouse that this role can see, in lower case.
func (s Store) Schemas(ctx context.Context) (schemas []string, err error) {
	err = s.Conn.Query(ctx, "SELECT LOWER(schema_name) FROM information_schema.schemata", func(r *sql.Rows) error {
		var name string
		err := r.Scan(&name)
		schemas = append(schemas, name)
		return err
	})
	return schemas, err
}

// Checkpoints reads those of all sources.
func (s Store) Checkpoints(ctx context.Context) (map[hclspec.Address]Checkpoint, error) {
	checkpoints := map[hclspec.Address]Checkpoint{}
	return checkpoints, loadRecords(ctx, s, sourcesTable, checkpoints)
}

// IsCurrent reports whether the warehouse still has the records of a state that was loaded earlier. Whatever changes
// one either records a run or stores a checkpoint.
func (s Store) IsCurrent(ctx context.Context, st *State) (bool, error) {
	now := Empty()
	if err := s.loadFormat(ctx, now); err != nil {
		return false, err
	}
	if err := errors.Join(s.loadRuns(ctx, now), loadRecords(ctx, s, sourcesTable, now.Checkpoints)); err != nil {
		return false, fmt.Errorf("read the state: %w", err)
	}
	hasSameRuns := now.ID == st.ID && now.LastRun == st.LastRun && now.Unfinished == st.Unfinished
	return hasSameRuns && !now.Interrupted && reflect.DeepEqual(now.Checkpoints, st.Checkpoints), nil
}
