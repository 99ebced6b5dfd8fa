package view

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// Status prints the status of the tables, the sources and the lock as Table, CSV or JSON.
func (v *View) Status(status executor.Status, now time.Time, format Format) error {
	switch format {
	case JSON:
		return writeJSON(v, statusJSON(status, now))
	case CSV:
		columns := heading("address complete_through lag_seconds# rows# versions# blind_intervals " +
			"position retains note")
		return v.report(CSV, columns, statusCSV(status, now))
	}
	var rows []audit.Row
	for _, t := range status.Tables {
		rows = append(rows, statusRow(t, now))
	}
	if err := v.report(Table, heading("table complete_through lag# rows# versions# blind#"), rows); err != nil {
		return err
	}
	return v.write("\n" + paragraph(strings.Join(statusNotes(status), "\n"), "") + "\n")
}

func statusRow(t audit.TableStatus, now time.Time) audit.Row {
	var behind, rows, versions sql.NullString
	if seconds := lag(t, now); seconds != nil {
		behind = textCell(Age(*seconds))
	}
	if t.Damage == "" {
		rows = numberCell(t.Rows)
		versions = numberCell(t.Versions)
	}
	return audit.Row{
		textCell(t.Address.String()), timeCell(t.CompleteThrough), behind, rows, versions, numberCell(len(t.Blind)),
	}
}

// statusNotes returns the lines below the table.
func statusNotes(status executor.Status) (notes []string) {
	for _, t := range status.Tables {
		if note := tableNote(t); note != "" {
			notes = append(notes, t.Address.String()+": "+note)
		}
		for _, b := range t.Blind {
			note := fmt.Sprintf("%s is blind from %s, since %s", b.Address, window(b.Span), b.Reason)
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	for _, f := range status.Checks {
		notes = append(notes, failureNote(f))
	}
	for _, s := range status.Sources {
		note := s.Address.String() + ": " + cmp.Or(s.Position, "no position")
		if s.Retains != "" {
			note += "; retains " + s.Retains
		}
		notes = append(notes, note)
	}
	return append(notes, "lock: "+lockNote(status.Lock))
}

func failureNote(f executor.OpenFailure) string {
	check := fmt.Sprintf("%s: check %q (%s)", f.Table, f.Check, f.Severity)
	rows := diag.Count(f.Rows, "row")
	if f.Outcome == state.CheckRejected {
		return fmt.Sprintf("%s rejects %s and holds the table back, since run %d", check, rows, f.Since)
	}
	if !f.Through.IsZero() {
		rows += " as of " + datatype.FormatTime(f.Through)
	}
	return fmt.Sprintf("%s fails for %s, since run %d", check, rows, f.Since)
}

// lag returns how many seconds a table is behind, or nil if it is not complete through any instant.
func lag(t audit.TableStatus, now time.Time) *int64 {
	if t.CompleteThrough.IsZero() {
		return nil
	}
	return new(max(now.Unix()-t.CompleteThrough.Unix(), 0))
}

// Age writes seconds in their two largest units.
func Age(seconds int64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch {
	case seconds >= day:
		return fmt.Sprintf("%dd%02dh", seconds/day, seconds%day/hour)
	case seconds >= hour:
		return fmt.Sprintf("%dh%02dm", seconds/hour, seconds%hour/minute)
	}
	return (time.Duration(seconds) * time.Second).String()
}

func tableNote(t audit.TableStatus) string {
	if t.Released {
		return "no longer updated"
	}
	if t.Damage == "" && t.SetAside != "" {
		return "set aside after an error, and not updated"
	}
	return t.Damage
}

func lockNote(lock *state.Lock) string {
	if lock == nil {
		return "free"
	}
	lease := "with a lease until"
	if lock.Expired {
		lease = "whose lease ran out at"
	}
	return fmt.Sprintf("%s, held since %s by %s, %s %s",
		lock.ID, toSecond(lock.Acquired), lock.Holder, lease, toSecond(lock.Expires))
}

// statusCSV has a row for each table and source, and one for the lock. Each fills the columns that apply to it.
func statusCSV(status executor.Status, now time.Time) (rows []audit.Row) {
	const address, position, retains, note = 0, 6, 7, 8
	for _, t := range status.Tables {
		var blind []string
		for _, b := range t.Blind {
			blind = append(blind, window(b.Span))
		}
		var behind sql.NullString
		if seconds := lag(t, now); seconds != nil {
			behind = numberCell(*seconds)
		}
		rows = append(rows, audit.Row{
			textCell(t.Address.String()), timeCell(t.CompleteThrough), behind,
			numberCell(t.Rows), numberCell(t.Versions), textCell(strings.Join(blind, "; ")),
			note: textCell(tableNote(t)),
		})
	}
	for _, s := range status.Sources {
		rows = append(rows, audit.Row{
			address:  textCell(s.Address.String()),
			position: textCell(s.Position),
			retains:  textCell(s.Retains),
			note:     {},
		})
	}
	return append(rows, audit.Row{address: textCell("lock"), note: textCell(lockNote(status.Lock))})
}

type jsonStatus struct {
	Tables  []jsonTableStatus  `json:"tables"`
	Sources []jsonSourceStatus `json:"sources"`
	Lock    *jsonLock          `json:"lock"`
	Checks  []jsonOpenFailure  `json:"failing_checks"`
}

type jsonOpenFailure struct {
	Name     string             `json:"name"`
	Table    hclspec.Address    `json:"table"`
	Severity hclspec.Severity   `json:"severity"`
	Outcome  state.CheckOutcome `json:"outcome"`
	Rows     int64              `json:"rows"`
	Since    state.RunID        `json:"since_run"`
	Through  time.Time          `json:"as_of,omitzero"`
}

type jsonTableStatus struct {
	Address         hclspec.Address       `json:"address"`
	CompleteThrough *time.Time            `json:"complete_through"`
	Lag             *int64                `json:"lag_seconds"`
	Rows            int64                 `json:"rows"`
	Versions        int64                 `json:"versions"`
	Blind           []state.BlindInterval `json:"blind_intervals"`
	Note            string                `json:"note,omitempty"`
}

type jsonSourceStatus struct {
	Address  hclspec.Address `json:"address"`
	Position string          `json:"position,omitempty"`
	Retains  string          `json:"retains,omitempty"`
}

type jsonLock struct {
	ID       string    `json:"id"`
	Holder   string    `json:"holder"`
	Acquired time.Time `json:"acquired_at"`
	Expires  time.Time `json:"expires_at"`
	Expired  bool      `json:"expired"`
}

func statusJSON(status executor.Status, now time.Time) jsonStatus {
	out := jsonStatus{Tables: []jsonTableStatus{}, Sources: []jsonSourceStatus{}, Lock: (*jsonLock)(status.Lock)}
	for _, t := range status.Tables {
		table := jsonTableStatus{
			Address:  t.Address,
			Lag:      lag(t, now),
			Rows:     t.Rows,
			Versions: t.Versions,
			Blind:    orEmpty(t.Blind),
			Note:     tableNote(t),
		}
		if table.Lag != nil {
			table.CompleteThrough = &t.CompleteThrough
		}
		out.Tables = append(out.Tables, table)
	}
	for _, s := range status.Sources {
		out.Sources = append(out.Sources, jsonSourceStatus(s))
	}
	out.Checks = []jsonOpenFailure{}
	for _, f := range status.Checks {
		out.Checks = append(out.Checks, jsonOpenFailure{
			Name:     f.Check,
			Table:    f.Table,
			Severity: f.Severity,
			Outcome:  f.Outcome,
			Rows:     f.Rows,
			Since:    f.Since,
			Through:  f.Through,
		})
	}
	return out
}
