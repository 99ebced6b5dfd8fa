package state

import (
	"context"
	"database/sql"
	"time"
)

// Dates is what today() is computed from. A date is written as its midnight in UTC. All is zero until an apply has
// recorded it.
type Dates struct {
	// Zone is the calendar_timezone of the last apply.
	Zone     string    `json:"zone"`
	FirstRun time.Time `json:"first_run"`
	// Today is the latest date on which an apply has read the sources.
	Today time.Time `json:"today"`
}

// Equal reports whether both record the same.
func (d Dates) Equal(other Dates) bool {
	return d.Zone == other.Zone && d.FirstRun.Equal(other.FirstRun) && d.Today.Equal(other.Today)
}

// SaveDates replaces the recorded dates.
func (s Store) SaveDates(ctx context.Context, d Dates) error {
	row := []string{s.text(d.Zone), instant(d.FirstRun), instant(d.Today)}
	return s.exec(ctx, "record the date", "DELETE FROM "+s.name(datesTable), s.insert(datesTable, row))
}

// loadDatesInUse leaves the dates zero unless a table reads today(). A role that only plans may have been granted the
// state's tables one by one, before this one existed.
func (s Store) loadDatesInUse(ctx context.Context, st *State) error {
	for _, table := range st.Tables {
		if table.Attributes.CalendarTimezone != "" {
			return s.LoadDates(ctx, st)
		}
	}
	return nil
}

// LoadDates completes a state that Load has read. A writer needs that, so that the date never steps back.
func (s Store) LoadDates(ctx context.Context, st *State) error {
	isMissing := !st.Has(s.Layout.record(datesTable.name)) // The next apply creates and fills it.
	if isMissing || !st.Dates.Today.IsZero() {
		return nil
	}
	return s.Conn.Query(ctx, "SELECT timezone, first_run, today FROM "+s.name(datesTable), func(r *sql.Rows) error {
		err := r.Scan(&st.Dates.Zone, &st.Dates.FirstRun, &st.Dates.Today)
		st.Dates.FirstRun = st.Dates.FirstRun.UTC()
		st.Dates.Today = st.Dates.Today.UTC()
		return err
	})
}
