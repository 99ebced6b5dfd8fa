package state

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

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
	moved := s.Clone()
	moved.Tables = rekeyed(s.Tables, m)
	moved.Logs = rekeyed(s.Logs, m)
	moved.Files = rekeyed(s.Files, m)
	moved.FileSummaries = rekeyed(s.FileSummaries, m)
	moved.Stamps = rekeyed(s.Stamps, m)
	moved.Definitions = rekeyed(s.Definitions, m)
	for address, table := range moved.Tables {
		if address != m.To && !table.names(m.From) {
			continue
		}
		table.Consumed = rekeyed(table.Consumed, m)
		table.Unindexed = true
		if table.Owner == m.From {
			table.Owner = m.To
		}
		moved.Tables[address] = table
	}
	for address, definition := range moved.Definitions {
		definition.Text = hclspec.RenameTable(definition.Text, m.From, m.To)
		moved.Definitions[address] = definition
	}
	for address, mart := range moved.Marts {
		moved.Marts[address] = mart.moved(m)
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
	return moved
}

// names reports whether the record has another table's address: as one that it reads, or as its owner.
func (t Table) names(address hclspec.Address) bool {
	_, reads := t.Consumed[address]
	return reads || t.Owner == address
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
	if json.Unmarshal(c.Position, &position) != nil || json.Unmarshal(position["tables"], &tables) != nil {
		return c
	}
	if tables[m.From] != nil {
		position["tables"] = NewCheckpoint(rekeyed(tables, m)).Position
		c.Position = NewCheckpoint(position).Position
	}
	return c
}

// SaveMove writes all that differs between the states before and after a move. The history of runs keeps the old
// address.
func (s Store) SaveMove(ctx context.Context, m Move, before, after *State) error {
	var statements []string
	for _, table := range tableRecords {
		rename := fmt.Sprintf("UPDATE %s SET address = %s WHERE address = %s",
			s.name(table), s.address(m.To), s.address(m.From))
		statements = append(statements, s.deletion(table, m.To), rename)
	}
	err := s.exec(ctx, "move "+m.From.String(), statements...)
	for address, table := range after.Tables {
		if err == nil && (address == m.To || table.names(m.To)) {
			err = s.SaveTable(ctx, address, table)
		}
	}
	for address, definition := range after.Definitions {
		if err == nil && definition.Text != before.Definitions[address].Text {
			err = s.SaveDefinition(ctx, address, definition)
		}
	}
	for address, mart := range after.Marts {
		if err == nil && slices.Contains(mart.Definition.Tables(), m.To) {
			err = s.SaveMart(ctx, address, &mart)
		}
	}
	for address, checkpoint := range after.Checkpoints {
		if err == nil && string(checkpoint.Position) != string(before.Checkpoints[address].Position) {
			err = s.SaveCheckpoint(ctx, address, checkpoint)
		}
	}
	return err
}
