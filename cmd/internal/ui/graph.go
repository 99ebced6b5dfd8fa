package ui

import (
	"cmp"
	"context"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
)

// graphPage lists what reads what, the most urgent first. static/graph.js draws it from that list.
type graphPage struct {
	Frame
	Nodes []graphNode
}

type graphNode struct {
	Address hclspec.Address
	Badge   Badge
	Inputs  []hclspec.Address
}

func (v *visit) graph(ctx context.Context) (page, error) {
	s, err := v.standing(ctx)
	if err != nil {
		return nil, err
	}
	p := &graphPage{Frame: Frame{Kind: "graph", Title: "Graph"}}
	for _, source := range s.Sources {
		p.Nodes = append(p.Nodes, graphNode{Address: source.Address, Badge: s.badge(source.Address)})
	}
	for _, t := range s.Tables {
		p.Nodes = append(p.Nodes,
			graphNode{Address: t.Address, Badge: s.badge(t.Address), Inputs: inputsOf(s.state, t.Address)})
	}
	slices.SortStableFunc(p.Nodes, func(a, b graphNode) int { return cmp.Compare(a.Badge.Tone, b.Badge.Tone) })
	return p, nil
}
