// Package changelog writes the statements on a staging table's change log: those that complete the entries of a
// capture (Writer), and those that fold the log into a timeline (Fold).
//
// The package runs nothing. It may import temporal and what that imports, and internal/notation.
package changelog

import (
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// The columns that a log has besides its source's.
var (
	op        = sql.Plain(state.LogOp)
	committed = sql.Plain(state.LogTime)
	position  = sql.Plain(state.LogPosition)
	arrival   = sql.Plain(state.LogArrival)
	run       = sql.Plain(state.LogRun)
	origin    = sql.Plain(state.LogOrigin)
	file      = sql.Plain(state.LogFile)
	fileRow   = sql.Plain(state.LogRow)
	// notationScope is only in a log that is state.Shape.Regional.
	notationScope = sql.Plain(state.LogNotation)

	// facts lists what an entry keeps when its operation and its run are worked out anew.
	facts = sql.Columns{committed, position, arrival, origin, file, fileRow}
)

var (
	textType      = datatype.Of(datatype.Text)
	bigintType    = datatype.Of(datatype.Bigint)
	timestampType = datatype.Of(datatype.Timestamp)
)

// hasValues holds for the entries after which their key exists.
var hasValues = sql.OneOf(op.Of(sql.Row), sql.Text(state.Insert), sql.Text(state.Update))

// is holds where a column has one of the words of package state.
func is[W ~string](column sql.Column, word W) sql.Condition { return sql.Eq(column, sql.Text(word)) }

func isNot[W ~string](column sql.Column, word W) sql.Condition { return sql.Ne(column, sql.Text(word)) }

// stored returns the log's column for one of its source's.
func stored(name string) sql.Column { return sql.Ident(state.LogColumnName(name)) }

func allStored(names []string) sql.Columns {
	columns := make(sql.Columns, len(names))
	for i, name := range names {
		columns[i] = stored(name)
	}
	return columns
}

// Columns lists the columns of a log's table: the source's, then the log's own.
func Columns(shape state.Shape) []expr.Column {
	var columns []expr.Column
	for _, c := range shape.Columns {
		columns = append(columns, expr.Column{Name: state.LogColumnName(c.Name), Type: c.Stored})
	}
	columns = append(columns,
		expr.Column{Name: state.LogOp, Type: textType},
		expr.Column{Name: state.LogTime, Type: timestampType},
		expr.Column{Name: state.LogPosition, Type: shape.Positions.Type()},
		expr.Column{Name: state.LogArrival, Type: bigintType},
		expr.Column{Name: state.LogRun, Type: bigintType},
		expr.Column{Name: state.LogOrigin, Type: textType},
		expr.Column{Name: state.LogFile, Type: textType},
		expr.Column{Name: state.LogRow, Type: bigintType})
	if shape.Regional {
		columns = append(columns, expr.Column{Name: state.LogNotation, Type: textType})
	}
	return columns
}

// Indexes lists those of a log's table.
func Indexes(shape state.Shape) []dialect.Index {
	indexes := []dialect.Index{{{SQL: state.LogRun}}, {{SQL: state.LogTime}}}
	if !shape.Timed {
		indexes = append(indexes, dialect.Index{{SQL: state.LogPosition}})
	}
	return indexes
}
