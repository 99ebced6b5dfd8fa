package state

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/chronoform/chronoform/hclspec"
)

// CheckOutcome is how a check stands after a run.
type CheckOutcome string

// The outcomes.
const (
	CheckPassed CheckOutcome = "passed"
	// CheckFailed means that stored rows fail it.
	CheckFailed CheckOutcome = "failed"
	// CheckRejected means that it has kept its table from committing.
	CheckRejected CheckOutcome = "rejected"
)

// CheckResult is how one check stands after one run. It holds no value of any row, so an erasure need not touch it.
type CheckResult struct {
	Run      RunID
	Table    hclspec.Address
	Check    string
	Severity hclspec.Severity
	Outcome  CheckOutcome
	// Rows counts the failing versions: all that are stored, or those that were rejected.
	Rows int64
	// Since is the run from which the check has had this outcome without a break. It is 0 for one that passes.
	Since RunID
}

// Tally is what a table's record keeps of a check's last result, so that a refresh need not count again. A program that
// does not know it drops it when it saves the record, so it is never out of date unnoticed.
type Tally struct {
	// Run is the last that is known to have left this count. A later change of the rows makes it void.
	Run      RunID            `json:"run"`
	Severity hclspec.Severity `json:"severity"`
	// Rows and Since are as in CheckResult.
	Rows  int64 `json:"rows,omitempty"`
	Since RunID `json:"since,omitempty"`
}

// Tally returns that of a check, and whether it counts the rows as they are stored.
func (t Table) Tally(check string) (tally Tally, isCurrent bool) {
	tally, exists := t.Tallies[check]
	return tally, exists && tally.Run >= t.Changed
}

// Result returns the tally as the result of its run.
func (t Tally) Result(table hclspec.Address, check string) CheckResult {
	outcome := CheckPassed
	if t.Rows > 0 {
		outcome = CheckFailed
	}
	return CheckResult{
		Run:      t.Run,
		Table:    table,
		Check:    check,
		Severity: t.Severity,
		Outcome:  outcome,
		Rows:     t.Rows,
		Since:    t.Since,
	}
}

// AddCheckResults adds to the history of results.
func (s Store) AddCheckResults(ctx context.Context, results []CheckResult) error {
	return s.exec(ctx, "record the results of checks", s.inserts(checkResultsTable, s.checkRows(results))...)
}

// SaveRejections replaces the results that hold a table back. Without any, it is no longer held back.
func (s Store) SaveRejections(ctx context.Context, address hclspec.Address, rejections []CheckResult) error {
	statements := append(
		[]string{s.deletion(rejectionsTable, address)}, s.inserts(rejectionsTable, s.checkRows(rejections))...)
	return s.exec(ctx, "record the checks that hold back "+address.String(), statements...)
}

func (s Store) checkRows(results []CheckResult) (rows [][]string) {
	for _, r := range results {
		since := "NULL"
		if r.Since > 0 {
			since = number(r.Since)
		}
		rows = append(rows, []string{
			number(r.Run), s.address(r.Table), s.text(r.Check), s.text(string(r.Severity)), s.text(string(r.Outcome)),
			number(r.Rows), since,
		})
	}
	return rows
}

// Rejections has the results that hold a table back now. They are kept apart from the history of results, which grows
// with each run, and from the tables' records, which a table that was never built lacks.
func (l Layout) Rejections() Relation { return l.record(rejectionsTable.name) }

// Rejections returns those of each table. Load leaves them out: a role that only plans may have been granted the
// state's tables one by one, before this one existed.
func (s Store) Rejections(ctx context.Context) (map[hclspec.Address][]CheckResult, error) {
	query := "SELECT " + checkResultColumns + " FROM " + s.name(rejectionsTable) + " ORDER BY check_name"
	results, err := s.checkResults(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.Layout.Rejections(), err)
	}
	rejections := map[hclspec.Address][]CheckResult{}
	for _, r := range results {
		rejections[r.Table] = append(rejections[r.Table], r)
	}
	return rejections, nil
}

// LastCheckResults returns up to so many results of each check, or of the one with a name, the oldest first. A
// warehouse that only 0.1.0 has written has none.
func (s Store) LastCheckResults(ctx context.Context, st *State, name string, limit int) ([]CheckResult, error) {
	if !st.Has(s.Layout.record(checkResultsTable.name)) {
		return nil, nil
	}
	isWanted := "TRUE"
	if name != "" {
		isWanted = "check_name = " + s.text(name)
	}
	results, err := s.checkResults(ctx, fmt.Sprintf(`SELECT %s
FROM (SELECT r.*, ROW_NUMBER() OVER (PARTITION BY check_name ORDER BY run DESC) AS age FROM %s r WHERE %s) r
WHERE age <= %d ORDER BY run`, checkResultColumns, s.name(checkResultsTable), isWanted, limit))
	if err != nil {
		return nil, fmt.Errorf("read the results of checks: %w", err)
	}
	return results, nil
}

const checkResultColumns = "run, address, check_name, severity, outcome, failing_rows, COALESCE(since_run, 0)"

func (s Store) checkResults(ctx context.Context, query string) (results []CheckResult, err error) {
	err = s.Conn.Query(ctx, query, func(rows *sql.Rows) error {
		var address addressColumn
		var r CheckResult
		err := rows.Scan(&r.Run, &address, &r.Check, &r.Severity, &r.Outcome, &r.Rows, &r.Since)
		r.Table = address.Address
		results = append(results, r)
		return err
	})
	return results, err
}
