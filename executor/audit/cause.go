package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/timeline"
)

// cause returns a key's versions that end and start at an instant, with the changes of its inputs at that instant: the
// rows that it was made of and that ended then, and those that it is made of and that started then.
func (tr *tracer) cause(ctx context.Context, t Table, reader *timeline.Table, key Row, at time.Time) (*Node, error) {
	n, err := tr.change(ctx, t, key, at)
	if err != nil {
		return nil, err
	}
	typed := tr.follow(n, reader, at)
	if typed == nil {
		return n, nil
	}
	inputs := make([]inputChanges, len(typed.Inputs()))
	if before := at.Add(-time.Microsecond); !before.Before(timeline.Beginning) {
		if err := tr.addSide(ctx, inputs, typed, key, before, sql.Eq(activeTo, sql.Instant(at))); err != nil {
			return nil, err
		}
	}
	if err := tr.addSide(ctx, inputs, typed, key, at, sql.Eq(activeFrom, sql.Instant(at))); err != nil {
		return nil, err
	}
	for i, input := range inputs {
		if filtersAlike := input.matchingSides == 2; input.rows == nil || filtersAlike {
			continue
		}
		share, err := tr.changedKeys(ctx, typed, i, input.rows, at)
		if err != nil {
			return nil, err
		}
		if share.Total > 0 {
			n.Inputs = append(n.Inputs, share)
		}
	}
	if n.Inputs == nil {
		n.Note = "no change of an input was found at this instant"
	}
	return n, nil
}

// change returns a key's versions that end and start at an instant.
func (tr *tracer) change(ctx context.Context, t Table, key Row, at time.Time) (*Node, error) {
	n := &Node{Table: t}
	touching := selection{where: sql.And{t.hasKey(key), sql.Between(sql.Instant(at), activeFrom, activeTo)}}
	_, err := tr.versions(ctx, t, touching, func(v Version) error {
		if v.To.Equal(at) {
			n.Before = &v
		} else {
			n.Version = &v
		}
		return nil
	})
	if err == nil && n.Difference().Row() == nil {
		err = fmt.Errorf("%s has changed while it was read; try again", t.Address)
	}
	return n, err
}

// inputChanges describes the rows of one input that may have caused a change.
type inputChanges struct {
	rows sql.Or
	// matchingSides counts the sides of the change on which a semi or an anti join has a match in this input.
	matchingSides int
}

// addSide adds the rows that decide a key's row on one side of a change, and whose period has its edge at the change.
func (tr *tracer) addSide(
	ctx context.Context, inputs []inputChanges, t *timeline.Table, key Row, side time.Time, hasEdge sql.Condition,
) error {
	lookups, err := tr.lookups(ctx, t, key, side)
	if err != nil {
		return err
	}
	for _, lookup := range lookups {
		input, where := &inputs[lookup.Input], lookup.Where
		if lookup.FilterMatches {
			input.matchingSides++
		}
		if lookup.Order != nil {
			in := Table{t.Inputs()[lookup.Input].Schema}
			best := selection{where: sql.And{where, timeline.ActiveAt(side)}, order: lookup.Order, limit: 1}
			first, _, err := tr.collect(ctx, in, best)
			if err != nil {
				return err
			}
			if first != nil {
				where = in.hasKey(in.KeyOf(first[0].Row))
			}
		}
		input.rows = append(input.rows, sql.And{where, hasEdge})
	}
	return nil
}

// changedKeys explains the first keys of an input that meet a condition. It leaves out those that changed only in
// columns that the reader does not use.
func (tr *tracer) changedKeys(
	ctx context.Context, reader *timeline.Table, input int, condition sql.Condition, at time.Time,
) (Share, error) {
	t := Table{reader.Inputs()[input].Schema}
	if read := reader.ColumnsRead(input); len(read) < len(t.Columns) {
		condition = sql.And{condition, sql.Not(tr.continues(t, read, at))}
	}
	one := sql.Plain("cf_one") // A table may have no key columns.
	query := sql.Select{
		Columns: sql.List{sql.Window{}.Whole(sql.CountAll), texts(t.Pick(t.Key))},
		From: sql.Select{
			Distinct: true,
			Columns:  sql.List{sql.As(sql.Int(1), one), sql.Idents(t.Key).Of(sql.Row)},
			From:     tr.timeline(t),
			Where:    condition,
		},
		OrderBy: sql.List{t.byKey(), one},
		Limit:   tr.limit,
	}
	share := Share{Table: t.Address}
	var keys []Row
	err := tr.Rows(ctx, tr.render(query), func(row Row) error {
		share.Total = number(row[0])
		keys = append(keys, row[1:])
		return nil
	})
	if err != nil {
		return share, fmt.Errorf("read %s: %w", t.Address, err)
	}
	for _, key := range keys {
		n, err := tr.cause(ctx, t, reader, key, at)
		if err != nil {
			return share, err
		}
		share.Nodes = append(share.Nodes, n)
	}
	return share, nil
}

// continues holds for a version that starts at an instant where one with the same values in these columns ends, and
// the other way round.
func (tr *tracer) continues(t Table, names []string, at time.Time) sql.Condition {
	instant, columns := sql.Instant(at), sql.Idents(names)
	starts, otherEnds := sql.Eq(activeFrom, instant), sql.Eq(activeTo.Of("o"), instant)
	return sql.Among{
		Key:   append([]expr.Column{{Type: datatype.Of(datatype.Boolean)}}, t.Pick(names)...),
		Outer: append(sql.Values{sql.Truth(starts)}, columns.Of(sql.Row).Values()...),
		Inner: append(sql.Values{sql.Truth(otherEnds)}, columns.Of("o").Values()...),
		Table: sql.Rows(tr.timeline(t), sql.Or{starts, sql.Eq(activeTo, instant)}),
		Alias: "o",
	}
}
