package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// findEntries gives each staging row of the trace the logged changes that it comes from. It reads each log once.
func (tr *tracer) findEntries(ctx context.Context) error {
	for address, nodes := range tr.staged {
		if err := tr.readLog(ctx, address, nodes); err != nil {
			return fmt.Errorf("read the log of %s: %w", address, err)
		}
		for _, n := range nodes {
			if n.Entries == nil {
				n.Note = "its log has no change at this instant; run verify"
			}
		}
	}
	return nil
}

func (tr *tracer) readLog(ctx context.Context, address hclspec.Address, nodes []*Node) error {
	const few = 5
	var ticks []timeline.Tick
	nodesOfTick := map[int][]*Node{}
	for _, n := range nodes {
		tick := tr.tickOf(n)
		isSame := func(other timeline.Tick) bool { return other.At.Equal(tick.At) && slices.Equal(other.Key, tick.Key) }
		i := slices.IndexFunc(ticks, isSame)
		if i < 0 {
			i = len(ticks)
			ticks = append(ticks, tick)
		}
		nodesOfTick[i] = append(nodesOfTick[i], n)
	}
	typed, _ := Typed(tr.plan, address)
	consumed := tr.State.Tables[address].Consumed[address]
	query := tr.generator().Provenance(typed, tr.State.Logs[address].Shape, consumed, ticks, few)
	return tr.Rows(ctx, query, func(row Row) error {
		entry := Entry{
			Op:        state.Op(row[1].String),
			Committed: instantOf(row[2]),
			Position:  row[3].String,
			Run:       state.RunID(number(row[4])),
			Origin:    state.Origin(row[5].String),
			File:      row[6].String,
			FileRow:   number(row[7]),
		}
		for _, n := range nodesOfTick[int(number(row[0]))] {
			// A before-image counts only if no update follows it.
			n.Entries = slices.DeleteFunc(n.Entries, func(e Entry) bool { return e.Op == state.Before })
			n.Entries = append(n.Entries, entry)
		}
		return nil
	})
}

func (tr *tracer) tickOf(n *Node) timeline.Tick {
	columns := n.Table.Pick(n.Table.Key)
	tick := timeline.Tick{Key: make([]string, len(columns))}
	if n.Version != nil {
		tick.At = n.Version.From
	} else {
		tick.At = n.Before.To
	}
	for i, value := range n.Table.KeyOf(n.Difference().Row()) {
		if value.Valid {
			tick.Key[i] = sql.RenderItem(tr.Layout.Dialect, sql.Parse(value, columns[i].Type))
		}
	}
	return tick
}
