package state

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/chronoform/chronoform/hclspec"
)

// Move gives a table another address.
type Move struct {
	From hclspec.Address `json:"from"`
	To   hclspec.Address `json:"to"`
}

// Relations lists what a table has in the warehouse, or would have.
func (l Layout) Relations(a hclspec.Address) []Relation {
	relations := []Relation{l.Timeline(a), l.Current(a), l.Changes(a), l.Journal(a)}
	if a.Layer == hclspec.LayerStaging {
		relations = append(relations, l.Log(a))
	}
	return relations
}

// Moved returns the state as it is after a move.
func (s *State) Moved(layout Layout, m Move) *State {
	moved := *s
	moved.Tables, moved.Logs, moved.Files, moved.Stamps = rekeyed(s.Tables, m), rekeyed(s.Logs, m), rekeyed(s.Files, m), rekeyed(s.Stamps, m)
	moved.Definitions, moved.Checkpoints, moved.Relations = rekeyed(s.Definitions, m), maps.Clone(s.Checkpoints), maps.Clone(s.Relations)
	for address, table := range moved.Tables {
		if _, reads := table.Consumed[m.From]; reads || address == m.To {
			table.Consumed, table.Unindexed = rekeyed(table.Consumed, m), true
			moved.Tables[address] = table
		}
	}
	for address, definition := range moved.Definitions {
		definition.Text = hclspec.RenameTable(definition.Text, m.From, m.To)
		moved.Definitions[address] = definition
	}
	for address, checkpoint := range moved.Checkpoints {
		moved.Checkpoints[address] = checkpoint.moved(m)
	}
	renamed := layout.Relations(m.To)
	for i, old := range layout.Relations(m.From) {
		if s.Has(old) {
			moved.Relations[s.stored(renamed[i])] = s.Relations[s.stored(old)]
			delete(moved.Relations, s.stored(old))
		}
	}
	return &moved
}

func rekeyed[V any](byAddress map[hclspec.Address]V, m Move) map[hclspec.Address]V {
	byAddress = maps.Clone(byAddress)
	if value, ok := byAddress[m.From]; ok {
		byAddress[m.To] = value
		delete(byAddress, m.From)
	}
	return byAddress
}

// moved leaves a damaged position for its source to report.
func (c Checkpoint) moved(m Move) Checkpoint {
	var position map[string]json.RawMessage
	var tables map[hclspec.Address]json.RawMessage
	if json.Unmarshal(c.Position, &position) == nil && json.Unmarshal(position["tables"], &tables) == nil && tables[m.From] != nil {
		position["tables"] = NewCheckpoint(rekeyed(tables, m)).Position
		c.Position = NewCheckpoint(position).Position
	}
	return c
}

// SaveMove writes all that differs between the states before and after a move. The history of runs keeps the old address.
func (s Store) SaveMove(ctx context.Context, m Move, before, after *State) error {
	var statements []string
	for _, table := range tableRecords {
		statements = append(statements, s.deletion(table, m.To),
			fmt.Sprintf("UPDATE %s SET address = %s WHERE address = %s", s.name(table), s.text(m.To.String()), s.text(m.From.String())))
	}
	err := s.exec(ctx, "move "+m.From.String(), statements...)
	for address, table := range after.Tables {
		if _, reads := table.Consumed[m.To]; err == nil && (reads || address == m.To) {
			err = s.SaveTable(ctx, address, table)
		}
	}
	for address, definition := range after.Definitions {
		if err == nil && definition.Text != before.Definitions[address].Text {
			err = s.SaveDefinition(ctx, address, definition)
		}
	}
	for address, checkpoint := range after.Checkpoints {
		if err == nil && string(checkpoint.Position) != string(before.Checkpoints[address].Position) {
			err = s.SaveCheckpoint(ctx, address, checkpoint)
		}
	}
	return err
}
