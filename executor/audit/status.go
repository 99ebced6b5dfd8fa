package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// TableStatus tells how fresh and how large a table is.
type TableStatus struct {
	Address hclspec.Address
	// CompleteThrough is zero if no instant is complete.
	CompleteThrough time.Time
	Rows, Versions  int64
	Blind           []state.BlindInterval
	// Released means that it is no longer updated. Damage, if not empty, tells why it could not be counted.
	Released bool
	Damage   string
	// SetAside, if not empty, tells why the last apply captured its source without it.
	SetAside string
}

// Status looks at tables, and counts their rows.
func (a *Auditor) Status(ctx context.Context, tables []Table) ([]TableStatus, error) {
	list, err := a.Freshness(ctx, tables)
	if err != nil {
		return nil, err
	}
	counts := sql.List{sql.CountIf(timeline.ActiveAt(now)), sql.CountAll}
	for i, t := range tables {
		if s := &list[i]; s.Damage == "" {
			query := sql.Select{Columns: counts, From: a.timeline(t)}
			if err := a.numbers(ctx, query, &s.Rows, &s.Versions); err != nil {
				return nil, fmt.Errorf("%s: %w", t.Address, err)
			}
		}
	}
	return list, nil
}

// Freshness is Status without the counts, so it reads no table's rows.
func (a *Auditor) Freshness(ctx context.Context, tables []Table) (list []TableStatus, err error) {
	for _, t := range tables {
		log := a.State.Logs[t.Address]
		source := hclspec.Address{Layer: hclspec.LayerSource, Name: log.Source}
		s := TableStatus{
			Address:         t.Address,
			CompleteThrough: a.State.Tables[t.Address].CompleteThrough,
			Released:        log.Released,
			Damage:          timeline.Drift(a.Layout, a.State, t.Address, t.Columns),
			SetAside:        a.State.Checkpoints[source].SetAside[t.Address],
		}
		if s.Blind, err = a.blindIntervals(ctx, t.Address); err != nil {
			return nil, fmt.Errorf("%s: %w", t.Address, err)
		}
		list = append(list, s)
	}
	return list, nil
}
