package temporal

import (
	"math"

	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// limit keeps the first rows of each slice. Slicing all rows would be quadratic, so it first finds the few versions
// that can ever be among those, through blocks.
type limit struct {
	partitioning
	// written is the order without the key that breaks its ties.
	written rel.Order
	count   sql.Value
}

func newLimit(operator *rel.Limit, in input, out output) limit {
	return limit{
		partitioning: newPartitioning(in, operator.Groups, out, operator.Order.Values()),
		written:      operator.Order,
		count:        sql.Int(operator.Count),
	}
}

// standing is a row's place among those of a block or of a slice.
var standing = sql.Plain("_cf_standing")

func (l limit) history(p pass) sql.Source {
	order := l.written.Total(l.in.key)
	byOrder := sql.Window{OrderBy: sql.List{l.orderBy(order, From), From.Of(sql.Row)}}
	ranked := sql.Named("ranked", sql.Select{
		Columns: sql.List{sql.All, sql.As(byOrder.RowNumber(), rank)},
		From:    l.rows(p),
	})
	candidates := sql.Named("candidates", sql.Rows(ranked, sql.In(rank.Of(sql.Row), l.candidateRanks(ranked))))
	placed := sql.Named("placed", sql.Select{
		Columns: sql.List{sql.All, sql.As(l.inSlice(order).RowNumber(), standing)},
		From:    l.sliced(candidates),
	})
	leaf := l.names.in(sql.Row)
	return sql.Named("leaders", sql.Select{
		Columns: sql.List{l.out.list(leaf), Period},
		From:    placed,
		Where:   l.out.where(leaf, sql.Le(standing, l.count)),
	})
}

// candidateRanks finds the versions that may be among the first at some instant. A block that has enough versions by
// itself bounds the ranks that count at its instants. A version is a candidate if it is among the first of one of its
// blocks, and within the bound of an instant in that block.
func (l limit) candidateRanks(ranked sql.Source) sql.Query {
	bound := sql.Plain("_cf_bound")
	instants, periods := l.numberedRanges(sql.Select{Columns: sql.List{l.groupNames(), rank, Period}, From: ranked})
	sizes := blockSizes(periods)
	inBlock := sql.Window{PartitionBy: block, OrderBy: rank}
	standings := sql.Named("standings", sql.Select{
		Columns: sql.List{block, rank, sql.As(inBlock.RowNumber(), standing)},
		From:    tiles(periods, low, sizes),
	})
	unbounded := sql.Int(int64(math.MaxInt64))
	instantBounds := sql.Named("instant_bounds", sql.Select{
		Columns: sql.List{instantNumber.Of(sql.Row), sql.As(sql.Coalesce(sql.Min(rank.Of("x")), unbounded), bound)},
		From:    enclosing(instants, instantNumber, sizes),
		Joins: []sql.Join{{
			Left:  true,
			Table: sql.Rows(standings, sql.Eq(standing, l.count)),
			Alias: "x",
			On:    sameBlock(sql.Row, "x"),
		}},
		GroupBy: instantNumber.Of(sql.Row),
	})
	blockBounds := sql.Named("block_bounds", sql.Select{
		Columns: sql.List{block, sql.As(sql.Max(bound), bound)},
		From:    enclosing(instantBounds, instantNumber, sizes),
		GroupBy: block,
	})
	return sql.Select{
		Columns: rank.Of(sql.Row),
		From:    standings,
		Joins:   []sql.Join{{Table: blockBounds, Alias: "x", On: sameBlock(sql.Row, "x")}},
		Where:   sql.And{sql.Le(standing, l.count), sql.Le(rank.Of(sql.Row), bound.Of("x"))},
	}
}

func (l limit) lookups(key Row, find Finder) ([]Lookup, error) { return l.ownRowAndGroup(key, find) }

func (l limit) orders() (input, []rel.Definition, []rel.Order) {
	return l.in, l.groups, []rel.Order{l.written}
}
