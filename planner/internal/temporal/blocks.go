package temporal

import (
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// Asking which periods contain which instants takes a range join, which is quadratic within a key. This file turns it
// into an equi-join of O(n log n) rows. The instants are numbered, key after key, so a period is a range of numbers.
// A range splits into O(log n) aligned blocks whose sizes are powers of two, and an instant lies in exactly one block
// of each size.

// blockLevels allows a period to span 2^41 instants.
const blockLevels = 41

var (
	// instant is one at which a row starts or ends, and instantNumber its place among all those.
	instant       = sql.Plain("_cf_at")
	instantNumber = sql.Plain("_cf_index")
	// low and high are the numbers of a row's start and of its end.
	low  = sql.Plain("_cf_low")
	high = sql.Plain("_cf_high")
	// blockSize and blockNumber identify a block.
	blockSize   = sql.Plain("_cf_size")
	blockNumber = sql.Plain("_cf_block")
	block       = sql.Columns{blockSize, blockNumber}
)

// boundaries returns each key's distinct instants at which a row of one of the sources starts or ends.
func boundaries(key sql.Columns, sources ...sql.Source) sql.Source {
	var instants sql.Union
	for _, rows := range sources {
		instants = append(instants,
			sql.Select{Columns: sql.List{key, sql.As(From, instant)}, From: rows},
			sql.Select{Columns: sql.List{key, To}, From: rows})
	}
	return sql.Named("instants", instants)
}

// numbered adds instantNumber to rows that are distinct in key and instant.
func numbered(instants sql.Source, key sql.Columns) sql.Source {
	number := sql.Window{OrderBy: sql.List{key, instant}}.RowNumber()
	return sql.Named("numbered", sql.Select{Columns: sql.List{sql.All, sql.As(number, instantNumber)}, From: instants})
}

// ranges adds low and high to each row. Both sources have the key's columns by these names.
func ranges(rows, instants sql.Source, key []expr.Column, names sql.Columns) sql.Source {
	at := func(alias string, boundary sql.Column) sql.Join {
		sameKey := sql.Same(key, names.Of(sql.Row), names.Of(alias))
		return sql.Join{
			Table: instants,
			Alias: alias,
			On:    sql.And{sameKey, sql.Eq(instant.Of(alias), boundary.Of(sql.Row))},
		}
	}
	return sql.Named("ranges", sql.Select{
		Columns: sql.List{sql.All, sql.As(instantNumber.Of("a"), low), sql.As(instantNumber.Of("z"), high)},
		From:    rows,
		Joins:   []sql.Join{at("a", From), at("z", To)},
	})
}

// blockSizes returns those that the ranges need.
func blockSizes(ranges sql.Source) sql.Source {
	powers := sql.Constants{Columns: sql.Columns{blockSize}}
	for level := range blockLevels {
		powers.Rows = append(powers.Rows, sql.Values{sql.Int(int64(1) << level)})
	}
	longest := sql.Scalar(sql.Select{Columns: sql.Max(sql.Subtract(high, low)), From: ranges})
	return sql.Named("sizes", sql.Select{Columns: blockSize, From: powers, Where: sql.Le(blockSize, longest)})
}

// tiles repeats each row for the blocks that tile its range, from a number up to high.
func tiles(ranges sql.Source, start sql.Value, sizes sql.Source) sql.Source {
	first, end, side := sql.Plain("_cf_first"), sql.Plain("_cf_end"), sql.Plain("_cf_side")
	one := sql.Int(1)
	levels := sql.Named("levels", sql.Select{
		Columns: sql.List{
			sql.All, blockSize,
			sql.As(sql.WholeQuotient(sql.Subtract(sql.Add(start, blockSize), one), blockSize), first),
			sql.As(sql.WholeQuotient(high, blockSize), end),
		},
		From:  ranges,
		Joins: []sql.Join{{Table: sizes, Alias: "s", On: sql.Le(blockSize, sql.Subtract(high, start))}},
	})
	// Blocks in the middle pair up into larger ones. Only an odd one at either end is left over.
	bothEnds := sql.Constants{Columns: sql.Columns{side}, Rows: []sql.Values{{sql.Int(0)}, {one}}}
	isFront := sql.Eq(side, sql.Int(0))
	isOdd := sql.Eq(sql.Remainder(sql.If(isFront, first, end), sql.Int(2)), one)
	return sql.Named("blocks", sql.Select{
		Columns: sql.List{sql.All, sql.As(sql.If(isFront, first, sql.Subtract(end, one)), blockNumber)},
		From:    levels,
		Joins:   []sql.Join{{Table: bothEnds, Alias: "e"}},
		Where:   sql.And{sql.Lt(first, end), isOdd},
		Fenced:  true,
	})
}

// enclosing repeats each row for the blocks that contain the instant with a number.
func enclosing(rows sql.Source, number sql.Value, sizes sql.Source) sql.Source {
	return sql.Named("points", sql.Select{
		Columns: sql.List{sql.All, blockSize, sql.As(sql.WholeQuotient(number, blockSize), blockNumber)},
		From:    rows,
		Joins:   []sql.Join{{Table: sizes, Alias: "s"}},
		Fenced:  true,
	})
}

func sameBlock(a, b string) sql.Condition { return sql.AllEqual(block.Of(a), block.Of(b)) }

// coveringBlocks selects each numbered instant once for each of the blocks that contain it and that some range has.
// perBlock aggregates the ranges of one block, which the caller finds under the alias x. The caller adds the columns.
func coveringBlocks(ranges, instants sql.Source, perBlock sql.Item) sql.Select {
	sizes := blockSizes(ranges)
	blocks := sql.Named("per_block", sql.Select{
		Columns: sql.List{block, perBlock},
		From:    tiles(ranges, low, sizes),
		GroupBy: block,
	})
	return sql.Select{
		From:    enclosing(instants, instantNumber, sizes),
		Joins:   []sql.Join{{Table: blocks, Alias: "x", On: sameBlock(sql.Row, "x")}},
		GroupBy: instantNumber.Of(sql.Row),
	}
}
