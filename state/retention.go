package state

import (
	"context"
	"fmt"
)

// WatchCommand is the Command of a round of apply -watch. No other run's record is ever removed.
const WatchCommand = "apply -watch"

// PruneRuns removes the records of the routine rounds of apply -watch before a run: those that have succeeded, have
// only captured and refreshed, and have found no blind interval and no newly failing check. The logs keep the runs'
// numbers.
func (s Store) PruneRuns(ctx context.Context, before RunID) error {
	runs := s.name(runsTable)
	notable := fmt.Sprintf(`SELECT run FROM %[2]s
    WHERE run < %[1]d AND status <> 'skipped' AND action NOT IN ('capture', 'refresh')
  UNION ALL SELECT run FROM %[3]s
  UNION ALL SELECT run FROM %[4]s WHERE run = since_run`,
		before, s.name(stepsTable), s.name(blindTable), s.name(checkResultsTable))
	routine := fmt.Sprintf(`SELECT run FROM %s
WHERE run < %d AND command = %s AND status = %s AND run NOT IN (%s)`,
		runs, before, s.text(WatchCommand), s.text(string(Succeeded)), notable)
	var statements []string
	for _, table := range []recordTable{checkResultsTable, stepsTable, runsTable} {
		statements = append(statements, fmt.Sprintf("DELETE FROM %s WHERE run IN (%s)", s.name(table), routine))
	}
	return s.exec(ctx, "remove the records of old rounds", statements...)
}

// KeepBackedUp spares a run from PruneRuns, since the next backup recognises the warehouse by it.
func (s Store) KeepBackedUp(ctx context.Context, id RunID) error {
	update := fmt.Sprintf("UPDATE %s SET command = %s WHERE run = %d AND command = %s",
		s.name(runsTable), s.text(WatchCommand+" (backed up)"), id, s.text(WatchCommand))
	return s.exec(ctx, "keep the record of the last run", update)
}

// RewrittenByRuns lists the state's tables in which nearly every run replaces rows.
func (l Layout) RewrittenByRuns() []Relation {
	return []Relation{l.record(tablesTable.name), l.record(logsTable.name), l.record(sourcesTable.name)}
}
