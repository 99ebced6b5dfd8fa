package ui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
)

// traceNode is a row in one of a trace's trees.
type traceNode struct {
	Table hclspec.Address
	Key   []Cell
	// Link leads to the row's own page. It is empty for a hidden stage.
	Link string
	// Action is empty unless the tree is that of the causes.
	Action timeline.Transition
	// Cells holds the values that have changed; of a row that has come or gone, all.
	Cells   []Cell
	Entries []traceEntry
	Note    string
	Inputs  []traceShare
}

type traceEntry struct {
	audit.Entry
	Event, Place string
}

type traceShare struct {
	Nodes []traceNode
	// Rest tells of the rows that are left out.
	Rest string
}

func newTraceNode(n *audit.Node, isCause bool) traceNode {
	d := n.Difference()
	node := traceNode{
		Table: n.Table.Address,
		Key:   cellsOf(keyColumnsOf(n.Table), d, longestInList),
		Note:  n.Note,
		Cells: slices.DeleteFunc(cellsOf(columnsOf(n.Table), d, longestInList), func(c Cell) bool {
			return c.Column.IsKey || d.Action() == timeline.Changed && c.Old == nil
		}),
	}
	if isCause {
		node.Action = d.Action()
	}
	if node.Table.Layer != hclspec.LayerStage {
		node.Link = rowLink(n.Table, d.Row(), &cmp.Or(n.Version, n.Before).From).String()
	}
	for _, e := range n.Entries {
		node.Entries = append(node.Entries, traceEntry{e, view.EntryEvent(e), strings.Join(view.EntryPlaces(e), ", ")})
	}
	for _, share := range n.Inputs {
		own := traceShare{Rest: view.RestOf(share)}
		for _, input := range share.Nodes {
			own.Nodes = append(own.Nodes, newTraceNode(input, isCause))
		}
		node.Inputs = append(node.Inputs, own)
	}
	return node
}
