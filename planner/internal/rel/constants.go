package rel

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Constants gives rows that are written out, for all time. It has no input.
type Constants struct {
	// Number counts the rows from 0, and so tells equal ones apart.
	Number  Column  `json:"number"`
	Columns Columns `json:"columns"`
	// Rows has at least one. Their values read no column.
	Rows [][]*expr.Node `json:"rows"`
}

// Name implements Operator.
func (*Constants) Name() string { return "values" }

// Conditions implements Operator.
func (*Constants) Conditions() []*expr.Node { return nil }

// Definitions implements Operator.
func (*Constants) Definitions() []Definition { return nil }

func (c *Constants) derive([]*Node) Properties {
	key := numberedBy(c.Number, int64(len(c.Rows)))
	return Properties{Columns: slices.Concat(Columns{c.Number}, c.Columns), Key: key, IncrementalKey: key}
}

func (c *Constants) details() []string {
	lines := make([]string, len(c.Rows))
	for i, row := range c.Rows {
		lines[i] = fmt.Sprint(row)
	}
	return lines
}

// numberedBy returns the key of so many numbered rows.
func numberedBy(number Column, count int64) Columns {
	if count <= 1 {
		return nil
	}
	return Columns{number}
}

// Series gives the numbers from 0 up to a count, for all time. It has no input. A SELECT without FROM reads a series
// of one.
type Series struct {
	Number Column `json:"number"`
	Count  int64  `json:"count"`
}

// Name implements Operator.
func (*Series) Name() string { return "series" }

// Conditions implements Operator.
func (*Series) Conditions() []*expr.Node { return nil }

// Definitions implements Operator.
func (*Series) Definitions() []Definition { return nil }

func (s *Series) derive([]*Node) Properties {
	key := numberedBy(s.Number, s.Count)
	return Properties{Columns: Columns{s.Number}, Key: key, IncrementalKey: key}
}

func (s *Series) details() []string { return []string{fmt.Sprint("count: ", s.Count)} }
