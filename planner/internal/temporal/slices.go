package temporal

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// A slice is a group between two instants at which one of its rows starts or ends. Nothing changes within it, so the
// warehouse can evaluate any ordinary function on its rows. The price is a copy of each row for each slice that it
// lasts through, which is quadratic in the size of a group.

// bySlice partitions the rows of slices.
var bySlice = sql.Window{PartitionBy: instantNumber}

// partitioning is a grouping that carries some columns of its input along.
type partitioning struct {
	grouping
	groups []rel.Definition
	// carried holds the groups and the columns that are read, and names what they are called in SQL.
	carried rel.Columns
	names   names
}

// newPartitioning takes the expressions that the operator evaluates besides its output's.
func newPartitioning(in input, groups []rel.Definition, out output, evaluated []*expr.Node) partitioning {
	read := in.columns.ReadBy(slices.Concat(in.key.Refs(), evaluated, out.expressions())...)
	carried := slices.Concat(rel.Defined(groups), read.Without(rel.Defined(groups)))
	return partitioning{
		grouping: newGrouping(in, groups, out),
		groups:   groups,
		carried:  carried,
		names:    namesOf(carried),
	}
}

func (g partitioning) groupNames() sql.Columns { return g.names.of(rel.Defined(g.groups)) }

// rows returns the carried columns of the input's rows in scope.
func (g partitioning) rows(p pass) sql.Source {
	values := mapping{definitions: g.groups}.expandAll(g.carried.Refs())
	return sql.Named("carried", sql.Rows(g.read(p, g.in.leaf().Values(values).As(g.names.of(g.carried)))))
}

// numberedRanges returns the groups' numbered instants, and the rows with the numbers of their periods.
func (g partitioning) numberedRanges(rows sql.Source) (instants, periods sql.Source) {
	key := g.groupNames()
	instants = numbered(boundaries(key, rows), key)
	return instants, ranges(rows, instants, rel.Defined(g.groups).Plain(), key)
}

// sliced repeats each row for its slices, with the period and the instantNumber of each.
func (g partitioning) sliced(rows sql.Source) sql.Source {
	instants, periods := g.numberedRanges(rows)
	end := sql.Window{PartitionBy: g.groupNames(), OrderBy: instant}.Lead(instant)
	spans := sql.Named("spans", sql.Select{
		Columns: sql.List{instantNumber, sql.As(instant, From), sql.As(end, To)},
		From:    instants,
	})
	sizes := blockSizes(periods)
	return sql.Named("slices", sql.Select{
		Columns: sql.List{g.names.of(g.carried).Of("x"), instantNumber.Of(sql.Row), Period.Of(sql.Row)},
		From:    enclosing(spans, instantNumber, sizes),
		Joins:   []sql.Join{{Table: tiles(periods, low, sizes), Alias: "x", On: sameBlock(sql.Row, "x")}},
	})
}

// orderBy sorts the rows of a statement's first table. Some warehouses want an order even where there is none.
func (g partitioning) orderBy(order rel.Order, otherwise sql.Column) sql.Item {
	if len(order) == 0 {
		return otherwise.Of(sql.Row)
	}
	return sorted(order, sortValues(g.names.in(sql.Row), order))
}

// inSlice returns the window of a slice's rows in an order.
func (g partitioning) inSlice(order rel.Order) sql.Window {
	return sql.Window{PartitionBy: instantNumber.Of(sql.Row), OrderBy: g.orderBy(order, instantNumber)}
}

func (partitioning) canonical() bool { return false }

// ownRowAndGroup is the lookups of an operator that keeps its input's key: the row itself, and the rest of its group.
func (g partitioning) ownRowAndGroup(key Row, find Finder) ([]Lookup, error) {
	values := g.out.valuesOf(g.out.Key)
	if len(g.in.columns.ReadBy(values...)) < len(expr.Columns(values...)) {
		// Only a key that a user has promised can read what the operator computes, and that has the groups too.
		return []Lookup{{Where: g.belongsTo(key)}}, nil
	}
	own := Lookup{Where: g.in.having(g.in.expandAll(values), key)}
	rows, err := find.Find(0, own.Where, 1)
	if err != nil || len(rows) == 0 {
		return []Lookup{own}, err
	}
	found := g.in.literals(rows[0])
	inGroup := sql.And{g.in.lenientFilter()}
	for _, value := range g.key {
		inGroup = append(inGroup, sql.NotDistinct(g.in.stored().Value(value.Lenient()), found.Value(value.Lenient())))
	}
	isOwn := sql.Coalesce(sql.Truth(g.in.hasKeyOf(rows[0])), sql.False)
	return []Lookup{own, {Where: sql.And{inGroup, sql.Not(sql.Holds(isOwn))}}}, nil
}
