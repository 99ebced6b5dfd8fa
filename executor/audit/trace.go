package audit

import (
	"context"
	stdsql "database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Trace explains one version twice: by the changes that opened it, and by the rows that it is made of at an instant.
type Trace struct{ Cause, Makeup *Node }

// Node is a key of a table. In a cause it has its versions before and after the change, of which one may be nil.
// In a makeup it has Version alone.
type Node struct {
	Table           Table
	Before, Version *Version
	Inputs          []Share
	// Entries holds the last logged changes that took effect at a staging row's start, or in a cause at its end.
	Entries []Entry
	// Note tells why the trace ends here, if that is not a staging table.
	Note string
}

// Difference returns the node's rows.
func (n *Node) Difference() (d Difference) {
	if n.Before != nil {
		d.Old = n.Before.Row
	}
	if n.Version != nil {
		d.New = n.Version.Row
	}
	return d
}

// Share is what one input adds to a node: Total keys, of which Nodes are the first.
type Share struct {
	Table hclspec.Address
	Total int64
	Nodes []*Node
	// Ranked means that only the first counts, and that the others are its runners-up.
	Ranked bool
}

// Entry is a logged change.
type Entry struct {
	Op        state.Op
	Committed time.Time
	Position  string
	Run       state.RunID
	Origin    state.Origin
	// File is empty and FileRow 0 where there is none.
	File    string
	FileRow int64
}

// mostFollowed bounds the serving rows that each half of a trace follows, per row of its limit.
const mostFollowed = 20

type tracer struct {
	*Auditor
	plan *planner.Plan
	// limit is the most keys of one share.
	limit int
	// budget counts the rows that may still be followed.
	budget int
	// followed holds the keys that this half of the trace has reached. Several stages of one query
	// often read the same rows.
	followed map[string]bool
	// staged holds the nodes that await their entries.
	staged map[hclspec.Address][]*Node
}

// Trace follows the one row that matches a filter at an instant; without any, the open row.
func (a *Auditor) Trace(ctx context.Context, t Table, f Filter, at *time.Time, limit int) (trace Trace, err error) {
	instant, when := now, "now"
	if at != nil {
		instant = *at
		when = "at " + datatype.FormatTime(*at)
		if err := a.Caveats(ctx, []hclspec.Address{t.Address}, instant); err != nil {
			return trace, err
		}
	}
	version, err := a.onlyMatch(ctx, t, f, instant, when)
	if err != nil {
		return trace, err
	}
	tr, err := a.newTracer(limit)
	if err != nil {
		return trace, err
	}

	tr.startHalf()
	trace.Cause, err = tr.cause(ctx, t, nil, t.KeyOf(version.Row), version.From)
	if err != nil {
		return trace, err
	}
	tr.startHalf()
	trace.Makeup, err = tr.makeup(ctx, t, nil, version, instant)
	if err != nil {
		return trace, err
	}
	return trace, tr.findEntries(ctx)
}

// TraceEnd returns the changes that have ended a version, which must not be open.
func (a *Auditor) TraceEnd(ctx context.Context, t Table, version Version, limit int) (*Node, error) {
	tr, err := a.newTracer(limit)
	if err != nil {
		return nil, err
	}
	tr.startHalf()
	cause, err := tr.cause(ctx, t, nil, t.KeyOf(version.Row), version.To)
	if err != nil {
		return nil, err
	}
	return cause, tr.findEntries(ctx)
}

func (a *Auditor) newTracer(limit int) (*tracer, error) {
	plan, err := a.Applied()
	return &tracer{Auditor: a, plan: plan, limit: limit, staged: map[hclspec.Address][]*Node{}}, err
}

// onlyMatch returns the one version that matches a filter at an instant, or else tells how to name one.
func (a *Auditor) onlyMatch(ctx context.Context, t Table, f Filter, at time.Time, when string) (Version, error) {
	matching := selection{where: sql.And{f.conditions, timeline.ActiveAt(at)}, order: t.byKey(), limit: 2}
	found, total, err := a.collect(ctx, t, matching)
	switch {
	case err != nil:
		return Version{}, err
	case total == 0:
		return Version{}, a.absence(ctx, t, f, when)
	case total == 1:
		return found[0], nil
	case t.sameKey(found[0].Row, found[1].Row):
		return Version{}, fmt.Errorf("%s has two rows of one key %s, so it was changed by hand; run verify",
			t.Address, when)
	}
	example := strings.Join(Pairs(t.Key, t.KeyOf(found[0].Row)), " ")
	return Version{}, fmt.Errorf("%s of %s match %s; name one by its key, as in %s",
		diag.Count(total, "row"), t.Address, when, example)
}

func (tr *tracer) startHalf() {
	tr.budget = tr.limit * mostFollowed
	tr.followed = map[string]bool{}
}

func (tr *tracer) generator() timeline.Generator {
	return timeline.Generator{Layout: tr.Layout, Granularity: tr.plan.Granularity}
}

// follow returns the definition by which the trace goes on from a node, or nil. The reader is the table that the trace
// has come from, or nil.
func (tr *tracer) follow(n *Node, reader *timeline.Table, at time.Time) *timeline.Table {
	typed, reason := Typed(tr.plan, n.Table.Address)
	key := fmt.Sprint(n.Table.Address, Pairs(n.Table.Key, n.Table.KeyOf(n.Difference().Row())))
	key += datatype.FormatTime(at) // A join with at can reach one key at several instants.
	isRepeated := reader != nil && reader.Root != nil && tr.followed[key]
	tr.followed[key] = true
	switch {
	case typed == nil:
		n.Note = "not followed: " + reason
		return nil
	case typed.Fold != nil:
		tr.staged[typed.Address] = append(tr.staged[typed.Address], n)
		return nil
	case typed.Calendar != nil:
		n.Note = "the calendar of today(), in " + typed.Calendar.Zone
		return nil
	case isRepeated:
		n.Note = "followed above"
		return nil
	case tr.budget == 0 && n.Table.Address.Layer == hclspec.LayerStage:
		n.Note = "not followed, to keep this short: raise -limit"
		return nil
	case tr.budget == 0:
		n.Note = "not followed, to keep this short: trace it on its own"
		return nil
	}
	if before := typed.Backlog(tr.State, tr.plan.Granularity).Earliest(); !at.Before(before) {
		tr.warn("%s has yet to take in changes from %s on, so its inputs' rows may not add up to it.",
			typed.Address, datatype.FormatTime(before))
	}
	tr.budget--
	return typed
}

// lookups asks the table's operator how to find what decides a key's row at an instant.
func (tr *tracer) lookups(
	ctx context.Context, t *timeline.Table, key Row, at time.Time,
) ([]timeline.InputLookup, error) {
	return tr.generator().Lookups(t, key, finder{Auditor: tr.Auditor, ctx: ctx, inputs: t.Inputs(), at: at})
}

// finder implements timeline.Finder for the length of one call of Lookups.
type finder struct {
	*Auditor
	ctx    context.Context
	inputs []timeline.Input
	at     time.Time
}

func (f finder) Find(input int, where sql.Condition, limit int) (rows [][]stdsql.NullString, err error) {
	active := selection{where: sql.And{where, timeline.ActiveAt(f.at)}, limit: limit}
	_, err = f.versions(f.ctx, Table{f.inputs[input].Schema}, active, func(v Version) error {
		rows = append(rows, v.Row)
		return nil
	})
	return rows, err
}

func (f finder) Holds(condition sql.Condition) (bool, error) { return f.holds(f.ctx, condition, nil) }

// makeup returns a version with the rows that it is made of at an instant, the newest first.
func (tr *tracer) makeup(
	ctx context.Context, t Table, reader *timeline.Table, version Version, at time.Time,
) (*Node, error) {
	n := &Node{Table: t, Version: &version}
	typed := tr.follow(n, reader, at)
	if typed == nil {
		return n, nil
	}
	lookups, err := tr.lookups(ctx, typed, t.KeyOf(version.Row), at)
	if err != nil {
		return nil, err
	}
	for i, lookup := range lookups {
		in := Table{typed.Inputs()[lookup.Input].Schema}
		wanted := selection{
			where: sql.And{lookup.Where, timeline.ActiveAt(at)},
			order: sql.List{sql.Descending(activeFrom), in.byKey()},
			limit: tr.limit,
		}
		if lookup.Opening != nil {
			wanted.where = sql.And{lookup.Where, lookup.Opening}
		}
		if lookup.Order != nil {
			wanted.order = lookup.Order
			wanted.limit = 1
		}
		rows, total, err := tr.collect(ctx, in, wanted)
		if err != nil {
			return nil, err
		}
		if total == 0 && i > 0 && lookups[i-1].Input == lookup.Input { // A row is alone in its partition.
			continue
		}
		share := Share{Table: in.Address, Total: total, Ranked: lookup.Order != nil}
		for _, row := range rows {
			instant := at
			if lookup.Opening != nil {
				instant = row.From
			}
			part, err := tr.makeup(ctx, in, typed, row, instant)
			if err != nil {
				return nil, err
			}
			share.Nodes = append(share.Nodes, part)
		}
		n.Inputs = append(n.Inputs, share)
	}
	return n, nil
}
