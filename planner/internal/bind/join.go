package bind

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

func (b servingBinder) joinSteps() {
	for _, written := range b.block.Joins {
		isInScope := func(in expr.Input) bool { return in.Alias == written.Table.Alias }
		if !slices.ContainsFunc(b.scope.Inputs, isInScope) { // Else that was reported when the block was decoded.
			b.joinStep(written)
		}
	}
}

func (b servingBinder) joinStep(written hclspec.JoinStep) {
	before := len(b.diags)
	step := timeline.JoinStep{Type: written.Type, AsOf: b.asOf(written)}
	step.Table = b.addInput(written.Table)
	last := len(b.scope.Inputs) - 1
	step.On = b.condition(written.On)
	switch step.Type {
	case hclspec.SemiJoin, hclspec.AntiJoin:
		b.scope.Inputs = b.scope.Inputs[:last]
		b.scope.Filters = append(b.scope.Filters, step.Table.Alias)
	case hclspec.LeftJoin:
		allowNull(b.scope.Inputs[last:])
	case hclspec.FullJoin:
		allowNull(b.scope.Inputs)
		step.Side = b.addSide(written.Table)
	}
	isRefused := step.AsOf != nil && step.Type == hclspec.FullJoin // That was reported when the block was decoded.
	if step.On == nil || isRefused || b.diags[before:].HasErrors() || step.On.Reads("") {
		// Which key columns the condition fixes is not known.
		b.table.Incomplete = true
		b.table.Untyped = true
		return
	}
	b.checkBareNames(step, append(b.table.Inputs(), step.Table))
	b.table.Joins = append(b.table.Joins, step)
}

func allowNull(inputs []expr.Input) {
	for _, in := range inputs {
		for i := range in.Columns {
			in.Columns[i].Nullable = true
		}
	}
}

// addSide brings a full join's side into scope.
func (b servingBinder) addSide(joined hclspec.Input) *expr.Node {
	side := timeline.Side(joined.Alias)
	if slices.ContainsFunc(b.block.Inputs(), func(in hclspec.Input) bool { return in.Alias == side.Table }) {
		b.errorf(joined.Range, "Table name used twice",
			`%q stands for this join itself. Give one of the tables another name with as = "...".`, side.Table)
	}
	column := expr.Column{Name: side.Text, Type: side.Type}
	b.scope.Inputs = append(b.scope.Inputs, expr.Input{Alias: side.Table, Columns: []expr.Column{column}})
	return side
}

// derivedKey returns the key of the from table's rows after the joins, if there are any.
func (b servingBinder) derivedKey() []keyPart {
	t := b.table
	// joined tells which step each table and each side belongs to.
	joined := map[string]string{}
	for _, step := range t.Joins {
		joined[step.Table.Alias] = step.Table.Alias
		if step.Side != nil {
			joined[step.Side.Table] = step.Table.Alias
		}
	}
	rows := t.JoinedRows()
	key := make([]keyPart, len(rows.Key))
	for i, column := range rows.Key {
		key[i] = keyPart{
			Named:       expr.Named{Name: column.Name, Value: column.Column.Ref(column.Table)},
			joined:      joined[column.Table],
			incremental: rows.IncrementalKey.Has(column.ID),
			hidden:      column.Hidden,
		}
	}
	isKeyed := len(rows.IncrementalKey) > 0 || len(rows.Key) == 1 // A side alone is the key of two single rows.
	if rows.Sided && !isKeyed && t.Incremental.UsesKey() && !t.Incomplete {
		t.Remarks = append(t.Remarks,
			"A refresh covers all keys. For one by key, make each full join the first join of a table.")
	}
	return key
}

// narrowKey keeps the key parts that the key attribute lists. That names them as the input or as this table does.
func (b servingBinder) narrowKey(derived []keyPart) []keyPart {
	if b.block.Key == nil || b.table.Incomplete {
		return derived
	}
	if slices.ContainsFunc(b.block.Joins, func(step hclspec.JoinStep) bool { return step.Type == hclspec.FullJoin }) {
		b.errorf(b.block.KeyRange, "Key cannot be narrowed",
			"A full join needs the keys of both sides, since either may be missing. Remove key.")
		return derived
	}
	var choices []string
	for _, part := range derived {
		choices = append(choices, part.Value.String())
	}
	listed := make([]bool, len(derived))
	for _, written := range b.block.Key {
		if i := b.findKeyPart(derived, written); i >= 0 {
			listed[i] = true
		} else {
			b.errorf(written.NameRange, "Not part of the key",
				"key can only leave out parts of the derived key, which is %s.", diag.Quoted(choices))
		}
	}
	var narrowed []keyPart
	for i, part := range derived {
		if !listed[i] && part.joined == "" {
			b.errorf(b.block.KeyRange, "Key too narrow",
				"key must keep the whole key of the from table. Add %s.", part.Value)
		}
		if listed[i] || part.joined == "" {
			narrowed = append(narrowed, part)
		}
	}
	b.table.Narrowed = len(narrowed) < len(derived)
	return narrowed
}

// findKeyPart returns the position of the part that an entry of key names, or -1.
func (b servingBinder) findKeyPart(derived []keyPart, written hclspec.Entry) int {
	indexOf := func(source expr.Source) int {
		value, _ := expr.Check(source, b.scope) // What is no key part gets the caller's error.
		return slices.IndexFunc(derived, func(part keyPart) bool { return part.Value.String() == value.String() })
	}
	traversals := written.Value.Syntax.Variables()
	if isBareName := len(traversals) == 1 && len(traversals[0]) == 1; !isBareName {
		return indexOf(written.Value)
	}
	for _, column := range b.block.Columns {
		if i := indexOf(column.Value); column.Name == written.Name && i >= 0 {
			return i
		}
	}
	return slices.IndexFunc(derived, func(part keyPart) bool {
		return part.Name == written.Name || part.joined != "" && part.joined+"_"+part.Name == written.Name
	})
}
