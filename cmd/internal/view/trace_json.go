package view

import (
	"encoding/json"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

type jsonTrace struct {
	Cause  jsonNode `json:"cause"`
	MadeOf jsonNode `json:"made_of"`
}

type jsonNode struct {
	Table   hclspec.Address     `json:"table"`
	Key     json.RawMessage     `json:"key"`
	Action  timeline.Transition `json:"action,omitempty"`
	Before  *jsonVersion        `json:"before,omitempty"`
	Version *jsonVersion        `json:"version,omitempty"`
	Inputs  []jsonShare         `json:"inputs,omitempty"`
	Entries []jsonEntry         `json:"changes,omitempty"`
	Note    string              `json:"note,omitempty"`
}

type jsonVersion struct {
	Values json.RawMessage `json:"values"`
	From   string          `json:"active_from"`
	To     string          `json:"active_to"`
}

type jsonShare struct {
	Table hclspec.Address `json:"table"`
	Total int64           `json:"total"`
	Rows  []jsonNode      `json:"rows"`
}

type jsonEntry struct {
	Op        state.Op     `json:"op"`
	Committed string       `json:"commit_time"`
	Position  string       `json:"position,omitempty"`
	Run       state.RunID  `json:"run"`
	Origin    state.Origin `json:"origin"`
	File      string       `json:"file,omitempty"`
	FileRow   int64        `json:"file_row,omitempty"`
}

func nodeJSON(n *audit.Node, part tracePart) jsonNode {
	out := jsonNode{
		Table:   n.Table.Address,
		Key:     json.RawMessage(jsonKey(n.Table, n.Difference().Row())),
		Before:  versionJSON(n.Table, n.Before),
		Version: versionJSON(n.Table, n.Version),
		Note:    n.Note,
	}
	if part == causePart {
		out.Action = n.Difference().Action()
	}
	for _, e := range n.Entries {
		out.Entries = append(out.Entries, jsonEntry{
			Op:        e.Op,
			Committed: datatype.FormatTime(e.Committed),
			Position:  e.Position,
			Run:       e.Run,
			Origin:    e.Origin,
			File:      e.File,
			FileRow:   e.FileRow,
		})
	}
	for _, share := range n.Inputs {
		rows := []jsonNode{}
		for _, input := range share.Nodes {
			rows = append(rows, nodeJSON(input, part))
		}
		out.Inputs = append(out.Inputs, jsonShare{Table: share.Table, Total: share.Total, Rows: rows})
	}
	return out
}

func versionJSON(t audit.Table, v *audit.Version) *jsonVersion {
	if v == nil {
		return nil
	}
	return &jsonVersion{
		Values: json.RawMessage(jsonObject(t.Columns, v.Row)),
		From:   datatype.FormatTime(v.From),
		To:     datatype.FormatTime(v.To),
	}
}
