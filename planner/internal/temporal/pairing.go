package temporal

import (
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// This file has the algorithm that joins two sets of periods. join.go applies it to each step of a chain.

var (
	// leftSince and rightSince are the starts of the rows that a pair is made of. With its key, that identifies a row.
	leftSince  = sql.Plain("_cf_since")
	rightSince = sql.Plain("_cf_right_since")
)

// leftAlias is that of a pair's left row. The right one is sql.Row.
const leftAlias = "l"

// side is one of the two sets of rows. Each row has the columns, the values that must be equal, and its period.
type side struct {
	rows    sql.Source
	columns sql.Columns
	// nulls holds a typed NULL for each column.
	nulls sql.Values
	// key lists the columns that tell the rows of one instant apart.
	key sql.Columns
}

// pairing joins two sides.
type pairing struct {
	left, right side
	// equal names the values that must be equal, and residual is the rest of the condition.
	equal    sql.Columns
	residual sql.And
	// busyKeyRows is as in dialect.Dialect.
	busyKeyRows int
	// script is nil unless a step may look whether there is any busy key.
	script *Script
}

func (p pairing) inner() sql.Source { return p.pairs(p.right.columns) }

func (p pairing) leftOuter() sql.Source {
	if len(p.residual) == 0 {
		return p.pairsOf(sql.Join{Left: true, Table: p.rightWithGaps()}, p.right.columns)
	}
	pairs := p.inner()
	return sql.Named("with_unmatched", sql.UnionAll{
		sql.Select{Columns: sql.List{p.left.columns, p.right.columns, Period}, From: pairs},
		sql.Select{Columns: sql.List{p.left.columns, p.right.nulls, Period}, From: p.left.unmatched(pairs, leftSince)},
	})
}

func (p pairing) semi() sql.Source {
	if len(p.residual) == 0 {
		return p.matches()
	}
	return mergePeriods(p.matches(), sql.List{p.left.key, leftSince}, sql.List{p.left.columns, leftSince})
}

func (p pairing) anti() sql.Source { return p.left.unmatched(p.matches(), leftSince) }

// matches returns the left rows for the time that they match. Without a residual, each has one row at an instant.
func (p pairing) matches() sql.Source {
	if len(p.residual) == 0 {
		p.right.rows = mergePeriods(p.right.rows, p.equal, p.equal)
	}
	return p.pairs(nil)
}

// sided returns the rows of a full join with the column that tells their side. As a left join it leaves out the right
// rows without a match. As an anti join it gives only those, for a pairing whose sides are swapped.
func (p pairing) sided(as hclspec.JoinType, name sql.Column) sql.Source {
	share := func(rows sql.Source, left, right sql.Values, side string) sql.Select {
		return sql.Select{
			Columns: sql.List{
				left.As(p.left.columns),
				right.As(p.right.columns),
				sql.As(ByName.Value(expr.Text(side)), name),
				Period,
			},
			From: rows,
		}
	}
	left, right := p.left.columns.Values(), p.right.columns.Values()
	if as == hclspec.AntiJoin {
		return sql.Named("sided", share(p.anti(), left, p.right.nulls, rel.RightSide))
	}
	ofRight := sql.List{p.right.columns}
	if as == hclspec.FullJoin {
		ofRight = append(ofRight, sql.As(From.Of(sql.Row), rightSince))
	}
	pairs := p.pairs(ofRight)
	shares := sql.UnionAll{
		share(pairs, left, right, rel.BothSides),
		share(p.left.unmatched(pairs, leftSince), left, p.right.nulls, rel.LeftSide),
	}
	if as == hclspec.FullJoin {
		shares = append(shares, share(p.right.unmatched(pairs, rightSince), p.left.nulls, right, rel.RightSide))
	}
	return sql.Named("sided", shares)
}

// pairs returns the matching rows for the time that they overlap: the left columns, leftSince, and these of the right.
func (p pairing) pairs(ofRight sql.Item) sql.Source {
	return p.pairsOf(sql.Join{Table: p.right.rows}, ofRight)
}

// pairsOf is pairs for a join to the right rows, or to more than those. Comparing all pairs of a key is fastest, but
// quadratic, so the keys with many rows on both sides go through blocks.
func (p pairing) pairsOf(right sql.Join, ofRight sql.Item) sql.Source {
	pair := func(left sql.Source, right sql.Join, on ...sql.Condition) sql.Select {
		right.Alias = sql.Row
		right.On = sql.And{sql.And(on), p.residual}
		return sql.Select{
			Columns: sql.List{
				p.left.columns,
				sql.As(Later(From.Of(leftAlias), From.Of(sql.Row)), From),
				sql.As(Earlier(To.Of(leftAlias), To.Of(sql.Row)), To),
				sql.As(From.Of(leftAlias), leftSince),
				ofRight,
			},
			From:  left,
			Alias: leftAlias,
			Joins: []sql.Join{right},
		}
	}
	isBusy := sql.Exists(p.busyKeys(), "b", sql.AllEqual(p.equal.Of("b"), p.equal.Of(sql.Row)))
	overlap := sql.And{
		sql.AllEqual(p.equal.Of(leftAlias), p.equal.Of(sql.Row)),
		sql.Lt(From.Of(leftAlias), To.Of(sql.Row)),
		sql.Lt(From.Of(sql.Row), To.Of(leftAlias)),
	}
	calm := pair(sql.Rows(p.left.rows, sql.Not(isBusy)), right, overlap)

	busyLeft := sql.Named("busy_left", sql.Rows(p.left.rows, isBusy))
	busyRight := sql.Named("busy_right", sql.Rows(right.Table, isBusy))
	instants := numbered(boundaries(p.equal, busyLeft, busyRight), p.equal)
	neverNull := make([]expr.Column, len(p.equal))
	leftRanges := ranges(busyLeft, instants, neverNull, p.equal)
	rightRanges := ranges(busyRight, instants, neverNull, p.equal)
	leftSizes, rightSizes := blockSizes(leftRanges), blockSizes(rightRanges)

	// Two periods overlap if the right one starts within the left one, or else the left one within the right one.
	rightStartsWithin := pair(
		tiles(leftRanges, low, leftSizes),
		sql.Join{Table: enclosing(rightRanges, low, leftSizes)},
		sameBlock(leftAlias, sql.Row))
	leftStartsWithin := pair(
		enclosing(leftRanges, low, rightSizes),
		sql.Join{Table: tiles(rightRanges, sql.Add(low, sql.Int(1)), rightSizes)},
		sameBlock(leftAlias, sql.Row))
	all := sql.Named("pairs", sql.UnionAll{calm, rightStartsWithin, leftStartsWithin})
	if p.script == nil {
		return all
	}
	// Most joins have no busy key, and the blocks take longer to plan than a small refresh takes to run.
	allCalm := sql.Named("pairs", pair(p.left.rows, right, overlap))
	return p.script.Shortcut(p.busyOnRight(), allCalm, func() sql.Source { return all })
}

func (p pairing) hasMany() sql.Condition { return sql.Gt(sql.CountAll, sql.Int(p.busyKeyRows)) }

// busyOnRight returns the equal values that have many rows on the right side.
func (p pairing) busyOnRight() sql.Select {
	return sql.Select{Columns: p.equal, From: p.right.rows, GroupBy: p.equal, Having: p.hasMany()}
}

// busyKeys returns the equal values that have many rows on both sides.
func (p pairing) busyKeys() sql.Source {
	key := p.equal.Of(leftAlias)
	return sql.Named("busy", sql.Select{
		Columns: key,
		From:    p.left.rows,
		Alias:   leftAlias,
		Joins:   []sql.Join{{Table: p.busyOnRight(), Alias: sql.Row, On: sql.AllEqual(key, p.equal.Of(sql.Row))}},
		GroupBy: key,
		Having:  p.hasMany(),
	})
}

// rightWithGaps adds a row of NULLs wherever an equal value has no row, so that an unmatched part of a left row is
// just another match.
func (p pairing) rightWithGaps() sql.Source {
	covered := sql.Named("covered", sql.UnionAll{
		sql.Select{Columns: sql.List{p.equal, Period}, From: p.right.rows},
		sql.Select{Columns: sql.List{p.equal, Forever, Forever}, From: p.right.rows, GroupBy: p.equal},
	})
	return sql.Named("with_gaps", sql.UnionAll{
		sql.Select{Columns: sql.List{p.right.columns, p.equal, Period}, From: p.right.rows},
		sql.Select{Columns: sql.List{p.right.nulls, p.equal, Period}, From: gaps(covered, p.equal, p.equal, Beginning)},
	})
}

// unmatched returns the parts of the side's rows that none of their pairs covers. The pairs have each row's start in
// the column since.
func (s side) unmatched(pairs sql.Source, since sql.Column) sql.Source {
	covered := sql.Named("covered", sql.UnionAll{
		sql.Select{Columns: sql.List{s.columns, since, Period}, From: pairs},
		sql.Select{Columns: sql.List{s.columns, From, To, To}, From: s.rows},
	})
	return gaps(covered, sql.List{s.key, since}, s.columns, since)
}
