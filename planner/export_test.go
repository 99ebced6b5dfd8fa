package planner

import (
	"encoding/json"
	"regexp"
	"strconv"
	"sync"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

var nestedProjects sync.Map

// Nest makes each serving table of the project in a directory read staging tables only: the trees of the serving
// tables that it reads become part of its own. Its rows stay the same, so the oracle of blocks judges nested trees too.
func Nest(dir string) { nestedProjects.Store(dir, true) }

func init() {
	nest = func(p *planning, t *table) *rel.Node {
		if _, isNested := nestedProjects.Load(p.config.Dir); !isNested || t.Untyped || p.diags.HasErrors() {
			return nil
		}
		const idsPerBlock = 1000
		return inlined(p, withIDsFrom(t.Tree(), idsPerBlock*len(p.tables)))
	}
}

// inlined replaces each scan of a serving table by that table's tree. Two scans of one table then share their input.
func inlined(p *planning, node *rel.Node) *rel.Node {
	if scan, ok := node.Operator.(*rel.Scan); ok && scan.Table.Layer == hclspec.LayerServing {
		tree := p.tables[scan.Table].Nested
		outputs := make([]rel.Definition, len(scan.Columns))
		for i, column := range scan.Columns {
			outputs[i] = rel.Definition{Column: column, Value: tree.Columns[i].Ref()}
		}
		return tree.Select(outputs)
	}
	inputs := make([]*rel.Node, len(node.Inputs))
	for i, input := range node.Inputs {
		inputs[i] = inlined(p, input)
	}
	return rel.New(node.Operator, inputs...)
}

var idInJSON = regexp.MustCompile(`"id":(\d+)`)

// withIDsFrom returns a copy of a tree with a number added to each column's id.
func withIDsFrom(tree *rel.Node, offset int) *rel.Node {
	encoded, err := json.Marshal(tree)
	if err != nil {
		panic(err)
	}
	encoded = idInJSON.ReplaceAllFunc(encoded, func(field []byte) []byte {
		id, _ := strconv.Atoi(string(idInJSON.FindSubmatch(field)[1]))
		return []byte(`"id":` + strconv.Itoa(id+offset))
	})
	var moved rel.Node
	if err := json.Unmarshal(encoded, &moved); err != nil {
		panic(err)
	}
	return &moved
}
