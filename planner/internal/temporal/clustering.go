package temporal

import (
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// A warehouse without indexes skips the blocks in which no row ends late enough. So a refresh reads no closed history
// as long as that is stored apart from the open rows.

// ByDayOfEnd is the order in which a build stores its rows. A date sorts faster than a timestamp.
var ByDayOfEnd sql.Item = sql.Cast(To.Of(sql.Row), datatype.Of(datatype.Date))

// CountOpen counts a table's open rows.
func CountOpen(table sql.Table) sql.Query {
	return sql.Select{Columns: sql.CountAll, From: table, Where: sql.Eq(To, Forever)}
}

// LatestClosed returns the number of a table's closed rows, up to a limit unless that is 0, and the earliest end among
// so many that end last.
func LatestClosed(table sql.Table, limit int) sql.Query {
	closed := sql.Select{Columns: To, From: table, Where: sql.Lt(To, Forever)}
	if limit > 0 {
		closed.OrderBy = sql.Descending(To)
		closed.Limit = limit
	}
	return sql.Select{Columns: sql.List{sql.CountAll, sql.Min(To)}, From: closed}
}

// Recluster adds the step that copies the rows which end at an instant or later. It returns the statements that delete
// them, and that write them again in the order of their ends.
func Recluster(s *Script, table sql.Table, from time.Time) (remove, restore sql.Statement) {
	isMoved := sql.Ge(To.Of(sql.Row), sql.Instant(from))
	moved := s.Store(Scratch, "moved", sql.Rows(table, isMoved))
	return sql.Delete{Table: table, Where: isMoved},
		sql.Insert{Table: table, Rows: sql.Select{Columns: sql.All, From: moved, OrderBy: To}}
}
