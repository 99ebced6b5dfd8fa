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
	Status   audit.TableStatus
	Badge    Badge
	Concerns []Concern
	Blind    []state.BlindInterval
	Columns  []describedColumn
	Key      []string
	Inputs   []hclspec.Address
	Readers  []hclspec.Address
	Checks   []appliedCheck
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
	err := v.withTable(ctx, &p.Frame, func(a *audit.Auditor, t audit.Table) error {
		record := a.State.Tables[t.Address]
		for _, column := range columnsOf(t) {
			p.Columns = append(p.Columns, describedColumn{column, record.Attributes.ColumnDescriptions[column.Name]})
		}
		for _, column := range keyColumnsOf(t) {
			p.Key = append(p.Key, column.Name)
		}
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
		if err == nil {
			p.Status = counted[0]
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s, err := v.standing(ctx, p.Table.String())
	if err != nil {
		return nil, err
	}
	p.Badge = s.badge(p.Table)
	p.Concerns = s.concernsOf(p.Table)
	p.Blind = v.blindIntervals(p.Status.Blind)
	return p, nil
}
