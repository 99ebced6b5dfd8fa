package ui

import (
	"context"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// aboutPage describes a table, and shows none of its rows.
type aboutPage struct {
	Frame
	Status  audit.TableStatus
	Badge   Badge
	Blind   []state.BlindInterval
	Columns []describedColumn
	Key     []Column
	Inputs  []hclspec.Address
	Readers []hclspec.Address
	Checks  []appliedCheck
	// Definition is the applied block. A discovered table has none, but has Settings.
	Definition string
	Settings   []state.Setting
}

type describedColumn struct {
	Column
	Description string
}

func (v *visit) about(ctx context.Context) (page, error) {
	p := &aboutPage{Frame: Frame{Kind: "about"}}
	return p, v.tablePage(ctx, &p.Frame, func(a *audit.Auditor, t audit.Table) error {
		record := a.State.Tables[t.Address]
		for _, column := range columnsOf(t) {
			p.Columns = append(p.Columns, describedColumn{column, record.Attributes.ColumnDescriptions[column.Name]})
		}
		p.Key = keyColumnsOf(t)
		p.Inputs = inputsOf(a.State, t.Address)
		for _, other := range a.State.VisibleTables() {
			if _, reads := a.State.Tables[other].Consumed[t.Address]; reads && other != t.Address {
				p.Readers = append(p.Readers, other)
			}
		}
		p.Checks = checksOf(a.State, t.Address)
		p.Definition = a.State.Definitions[t.Address].Text
		p.Settings = record.Definition
		counted, err := a.Status(ctx, []audit.Table{t})
		if err != nil {
			return err
		}
		p.Status = counted[0]
		p.Badge = v.status.badge(t.Address)
		p.Blind = v.blindIntervals(p.Status.Blind)
		return nil
	})
}
