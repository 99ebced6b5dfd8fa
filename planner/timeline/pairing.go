package timeline

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// pairing is one step of a join: the rows so far on the left, a table on the right.
// Both sides carry the values that must be equal as _cf_e0, _cf_e1 and so on.
type pairing struct {
	*builder
	step                      JoinStep
	leftColumns, rightColumns []*expr.Node
	equal                     fields
	leftEqual, rightEqual     fields
	// keyless means that the condition has no equality, so all rows have the value 1.
	keyless bool
	// sought is rightEqual for rows that pass the filter anyway, in a form that an index can have.
	sought fields
	// filter reads the right table alone; residual is the rest of the condition beyond equality.
	filter, residual fields
}

func (b *builder) newPairing(step JoinStep, leftColumns, rightColumns []*expr.Node) *pairing {
	p := &pairing{builder: b, step: step, leftColumns: leftColumns, rightColumns: rightColumns}
	var leftFilter fields
	fallible := false
	for _, condition := range step.On.Conjuncts() {
		switch own, other, isEquality := condition.Equates(step.Table.Alias); {
		case condition.ReadsOnly(step.Table.Alias):
			p.filter = p.filter.plus(b.compile(condition)...)
		case !condition.Reads(step.Table.Alias):
			leftFilter = leftFilter.plus(b.compileJoined(condition)...)
		case isEquality:
			fallible = fallible || !indexable(own)
			p.leftEqual, p.rightEqual = p.leftEqual.plus(b.compileJoined(other)...), p.rightEqual.plus(b.compile(own)...)
		default:
			p.residual = p.residual.plus(b.compileJoined(condition)...)
		}
	}
	if p.keyless = len(p.leftEqual) == 0; p.keyless {
		p.leftEqual, p.rightEqual = fields{"1"}, fields{"1"}
	}
	p.leftEqual, p.rightEqual, p.sought = onlyIf(leftFilter, p.leftEqual), onlyIf(p.filter, p.rightEqual), p.rightEqual
	if fallible {
		p.sought = p.rightEqual
	}
	p.equal = numberedNames("_cf_e", len(p.leftEqual))
	return p
}

// onlyIf makes values NULL, so that they match nothing and are not computed, unless the conditions hold.
func onlyIf(conditions, values fields) fields {
	if len(conditions) == 0 {
		return values
	}
	return each(values, func(_ int, value string) string { return "CASE WHEN " + all(conditions...) + " THEN " + value + " END" })
}

func equalities(left, right fields) fields {
	return each(left, func(i int, sql string) string { return sql + " = " + right[i] })
}

// join returns the step's rows, given the rows so far and their key.
func (p *pairing) join(rows string, key []*expr.Node) string {
	left := fmt.Sprintf("(SELECT %s FROM %s r)", p.joinNames(p.leftColumns).plus(p.leftEqual.as(p.equal)...).plus(period), rows)
	wanted := narrowing{
		relation: fmt.Sprintf("(SELECT %[1]s, MIN(%[2]s) AS _cf_cut FROM %[3]s r GROUP BY %[1]s)", p.equal, from, left),
		matches:  equalities(p.sought, p.equal.of("s")),
	}
	filter := p.filter
	if p.step.Type == hclspec.FullJoin { // It keeps the rows that cannot match.
		filter, wanted = nil, narrowing{}
	}
	right := p.read(p.step.Table, p.compile(p.rightColumns...).as(p.joinNames(p.rightColumns)).plus(p.rightEqual.as(p.equal)...), filter, wanted)
	if fence := p.Dialect.Fence(); p.keyless && fence != "" { // Seen through, 1 = 1 would leave nothing to hash on.
		left, right = "(SELECT * FROM "+left+" r"+fence+")", "(SELECT * FROM "+right+" r"+fence+")"
	}
	if p.step.Type.Filters() && len(p.residual) == 0 { // Many rows of one value count as one match.
		right = p.union(right, p.equal, p.equal)
	}
	busy := p.busyKeys(left, right)
	switch {
	case p.step.Side != nil:
		return p.sided(left, right, p.pairs(left, "JOIN", right, busy), key)
	case p.step.Type == hclspec.InnerJoin, p.step.Type == hclspec.SemiJoin && len(p.residual) == 0:
		return p.pairs(left, "JOIN", right, busy)
	case p.step.Type == hclspec.SemiJoin:
		return p.union(p.pairs(left, "JOIN", right, busy), p.joinNames(key).plus("_cf_since"), p.joinNames(p.leftColumns).plus("_cf_since"))
	case p.step.Type == hclspec.AntiJoin:
		return p.unmatched(left, p.pairs(left, "JOIN", right, busy), p.joinNames(p.leftColumns), key, "_cf_since")
	case len(p.residual) == 0:
		return p.pairs(left, "LEFT JOIN", p.withGaps(right), busy)
	}
	return p.withUnmatched(left, p.pairs(left, "JOIN", right, busy), key)
}

// busyKeys returns the equality values that have many rows on both sides.
func (p *pairing) busyKeys(left, right string) string {
	return p.with("busy", `SELECT %[1]s FROM %[2]s l
JOIN (SELECT %[3]s FROM %[4]s r GROUP BY %[3]s HAVING COUNT(*) > %[6]d) r ON %[5]s
GROUP BY %[1]s HAVING COUNT(*) > %[6]d`,
		p.equal.of("l"), left, p.equal, right, all(equalities(p.equal.of("l"), p.equal.of("r"))...), p.Dialect.BusyKeyRows())
}

// pairs returns the matching rows for the time that they overlap, with their own starts as _cf_since and _cf_right_since.
// Comparing all pairs of a key is fastest, but quadratic, so busy keys go through blocks.
func (p *pairing) pairs(left, join, right, busy string) string {
	isBusy := fmt.Sprintf("EXISTS (SELECT 1 FROM %s b WHERE %s)", busy, all(equalities(p.equal.of("b"), p.equal.of("r"))...))
	only := func(rows, condition string) string {
		return fmt.Sprintf("(SELECT * FROM %s r WHERE %s)", rows, condition)
	}
	pair := func(left, join, right string, on ...string) string {
		columns := p.joinNames(p.leftColumns).plus(later("l."+from, "r."+from)+" AS "+from, earlier("l."+to, "r."+to)+" AS "+to, "l."+from+" AS _cf_since")
		if !p.step.Type.Filters() {
			columns = columns.plus(p.joinNames(p.rightColumns)...)
		}
		if p.step.Type == hclspec.FullJoin {
			columns = columns.plus("r." + from + " AS _cf_right_since")
		}
		return fmt.Sprintf("SELECT %s\nFROM %s l\n%s %s r ON %s", columns, left, join, right, all(append(on, p.residual...)...))
	}
	calm := pair(only(left, "NOT "+isBusy), join, right,
		equalities(p.equal.of("l"), p.equal.of("r")).plus("l."+from+" < r."+to, "r."+from+" < l."+to)...)

	left, right = p.with("busy_left", "SELECT * FROM %s r WHERE %s", left, isBusy), p.with("busy_right", "SELECT * FROM %s r WHERE %s", right, isBusy)
	numbered := p.number(p.with("instants", `SELECT %[1]s, %[2]s AS _cf_at FROM %[4]s UNION SELECT %[1]s, %[3]s FROM %[4]s
UNION SELECT %[1]s, %[2]s FROM %[5]s UNION SELECT %[1]s, %[3]s FROM %[5]s`, p.equal, from, to, left, right), p.equal)
	neverNull := make([]expr.Column, len(p.equal))
	left, right = p.ranges(left, numbered, neverNull, p.equal), p.ranges(right, numbered, neverNull, p.equal)
	leftSizes, rightSizes := p.sizes(left), p.sizes(right)
	// Two periods overlap if the right starts within the left, or else the left within the right.
	rightStartsWithin := pair(p.blocks(left, "_cf_low", leftSizes), "JOIN", p.points(right, "_cf_low", leftSizes), sameBlock("l", "r"))
	leftStartsWithin := pair(p.points(left, "_cf_low", rightSizes), "JOIN", p.blocks(right, "_cf_low + 1", rightSizes), sameBlock("l", "r"))
	return p.with("pairs", "%s\nUNION ALL %s\nUNION ALL %s", calm, rightStartsWithin, leftStartsWithin)
}

func (b *builder) nulls(columns []*expr.Node) fields {
	return each(columns, func(_ int, column *expr.Node) string { return b.null(column.Type) })
}

// withGaps adds to the right table a row of NULLs wherever an equality value has no row, so that
// an unmatched part of a left row is just another match.
func (p *pairing) withGaps(right string) string {
	covered := p.with("covered", "SELECT %[1]s, %[2]s FROM %[3]s r\nUNION ALL SELECT %[1]s, %[4]s, %[4]s FROM %[3]s r GROUP BY %[1]s",
		p.equal, period, right, forever)
	gaps := p.gaps(covered, p.equal, p.equal, beginning)
	return p.with("with_gaps", "SELECT %s FROM %s r\nUNION ALL SELECT %s FROM %s r",
		p.joinNames(p.rightColumns).plus(p.equal...).plus(period), right, p.nulls(p.rightColumns).plus(p.equal...).plus(period), gaps)
}

// union merges the periods of each partition that overlap or touch.
func (b *builder) union(periods string, partition, carried fields) string {
	byStart := window(partition, from)
	reach := b.with("reach", `SELECT %[1]s, %[2]s, MAX(%[3]s) OVER (%[4]s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS _cf_reach,
  MAX(%[3]s) OVER (%[4]s`+wholePartition+`) AS _cf_last_to
FROM %[5]s r`, carried, from, to, byStart, periods)
	return b.with("merged", `SELECT %[1]s, %[2]s, COALESCE(LEAD(_cf_reach) OVER (%[3]s), _cf_last_to) AS %[4]s
FROM %[5]s r WHERE _cf_reach IS NULL OR _cf_reach < %[2]s`, carried, from, byStart, to, reach)
}

// unmatched returns the parts of one side's rows that none of their matches covers. The pairs have each one's start as since.
func (p *pairing) unmatched(rows, pairs string, columns fields, key []*expr.Node, since string) string {
	covered := p.with("covered", "SELECT %s FROM %s r\nUNION ALL SELECT %s FROM %s r", columns.plus(since, period), pairs, columns.plus(from, to, to), rows)
	return p.gaps(covered, p.joinNames(key).plus(since), columns, since)
}

// withUnmatched adds those parts to the pairs.
func (p *pairing) withUnmatched(left, pairs string, key []*expr.Node) string {
	columns := p.joinNames(p.leftColumns)
	return p.with("with_unmatched", "SELECT %s FROM %s r\nUNION ALL SELECT %s FROM %s r",
		columns.plus(p.joinNames(p.rightColumns)...).plus(period), pairs, columns.plus(p.nulls(p.rightColumns)...).plus(period), p.unmatched(left, pairs, columns, key, "_cf_since"))
}

// gaps returns the time from start on that no period of a partition covers. Each partition must
// hold an empty period at the instant where it ends.
func (b *builder) gaps(periods string, partition, carried fields, start string) string {
	reach := b.with("reach", `SELECT %s, %s AS _cf_until,
  COALESCE(MAX(%s) OVER (%s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), %s) AS _cf_reach
FROM %s r`, carried, from, to, window(partition, from), start, periods)
	return b.with("gaps", "SELECT %s, _cf_reach AS %s, _cf_until AS %s FROM %s r WHERE _cf_reach < _cf_until", carried, from, to, reach)
}
