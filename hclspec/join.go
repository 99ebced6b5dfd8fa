package hclspec

import "github.com/chronoform/chronoform/hclspec/expr"

// JoinType is the label of a join block.
type JoinType string

// The join types.
const (
	InnerJoin JoinType = "inner"
	LeftJoin  JoinType = "left"
	FullJoin  JoinType = "full"
	SemiJoin  JoinType = "semi"
	AntiJoin  JoinType = "anti"
)

// Filters reports whether the join only keeps or drops rows, and adds no column.
func (t JoinType) Filters() bool { return t == SemiJoin || t == AntiJoin }

// JoinStep is a join block within a serving block.
type JoinStep struct {
	Type  JoinType
	Table Input
	// On is nil only in an invalid block.
	On *expr.Source
	// At is nil unless the table is read as it was at a time.
	At *expr.Source
}

func (b body) decodeJoins(s *Serving) {
	if len(b.blocks) == 0 && !b.failed() {
		b.errorf(b.block.DefRange, "Nothing to join",
			`Add a block such as join "left", with table and on, or use serving "select".`)
	}
	for _, block := range b.blocks {
		inner := b.readBody(block, []string{"table!", "on!", "as", "at"})
		joinType, _ := typeLabel(b.decoder, block, "join type", InnerJoin, LeftJoin, FullJoin, SemiJoin, AntiJoin)
		step := JoinStep{Type: joinType, Table: inner.input("table"), On: inner.rowExpression("on")}
		step.At = inner.rowExpression("at")
		if step.At != nil && joinType == FullJoin {
			b.errorf(step.At.Range(), "Full join with at", "A row that only the joined table has would have no time "+
				`to be read at. Use join "left", or remove at.`)
		}
		if hasAlias(s.Inputs(), step.Table.Alias) {
			b.errorf(step.Table.Range, "Table name used twice",
				`This join already reads a table as %q. Give one of them another name with as = "...".`,
				step.Table.Alias)
		}
		s.Joins = append(s.Joins, step)
	}
}
