package rel

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Scan reads a stored table. It has no input.
type Scan struct {
	Table hclspec.Address `json:"table"`
	// Columns holds all of the table's, by the names under which they are stored.
	Columns Columns  `json:"columns"`
	Key     []string `json:"key"`
}

// Name implements Operator.
func (*Scan) Name() string { return "scan" }

// Conditions implements Operator.
func (*Scan) Conditions() []*expr.Node { return nil }

// Definitions implements Operator.
func (*Scan) Definitions() []Definition { return nil }

// KeyColumns returns the columns of the table's key.
func (s *Scan) KeyColumns() Columns {
	names := s.Columns.Names()
	var key Columns
	for _, name := range s.Key {
		if i := slices.Index(names, name); i >= 0 { // A table with an error may lack one.
			key = append(key, s.Columns[i])
		}
	}
	return key
}

func (s *Scan) derive([]*Node) Properties {
	key := s.KeyColumns()
	return Properties{Columns: s.Columns, Key: key, IncrementalKey: key}
}

func (s *Scan) details() []string { return []string{"table: " + s.Table.String()} }
