package temporal

import (
	stdsql "database/sql"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// join is a chain of joins: the rows of a first table, and steps that each add one more table to the rows so far. Its
// incremental key is that of the first table.
type join struct {
	first input
	steps []joinStep
	out   output
	names names
}

// joinStep joins one more table.
type joinStep struct {
	kind  hclspec.JoinType
	right input
	on    *expr.Node
	// addedKey is as in rel.Join.
	addedKey rel.Columns
	// side has one column for a full join, or for a share of one, and else none.
	side rel.Columns
}

func newJoin(node *rel.Node, out output) join {
	j := join{out: out}
	for {
		operator, isJoin := node.Operator.(*rel.Join)
		if !isJoin {
			break
		}
		right := node.Inputs[1]
		step := joinStep{
			kind:     operator.Type,
			right:    newInput(right),
			on:       hashable(operator.On),
			addedKey: operator.AddedKey(right),
		}
		if operator.Type == hclspec.FullJoin {
			step.side = rel.Columns{operator.Side}
		}
		j.steps = slices.Insert(j.steps, 0, step)
		node = node.Inputs[0]
	}
	j.first = newInput(node)

	columns := slices.Clone(j.first.columns)
	for _, step := range j.steps {
		columns = slices.Concat(columns, step.right.columns, step.side)
	}
	j.names = namesOf(columns)
	return j
}

// zeroForms holds a text form for each kind of value whose zero is not written 0.
var zeroForms = map[datatype.Kind]string{
	datatype.Boolean:     "false",
	datatype.Binary:      "",
	datatype.Date:        "2000-01-01",
	datatype.Time:        "00:00:00",
	datatype.Timestamp:   "2000-01-01 00:00:00",
	datatype.TimestampTZ: "2000-01-01 00:00:00",
	datatype.UUID:        "00000000-0000-0000-0000-000000000000",
}

// hashable writes each comparison of a condition in which NULL equals NULL as two plain equalities, which a join can
// hash: both values are NULL or neither is, and they are equal once a NULL is replaced.
func hashable(on *expr.Node) *expr.Node {
	var conditions []*expr.Node
	for _, condition := range on.Conjuncts() {
		if condition.Op != expr.OpSame {
			conditions = append(conditions, condition)
			continue
		}
		a, b := condition.Args[0], condition.Args[1]
		if !a.Nullable || !b.Nullable {
			conditions = append(conditions, expr.Compare(expr.OpEqual, a, b))
			continue
		}
		form, isSpecial := zeroForms[a.Type.Kind]
		if !isSpecial {
			form = "0"
		}
		zero := expr.Literal(a.Type, form)
		conditions = append(conditions,
			expr.Compare(expr.OpEqual, expr.IsNull(a), expr.IsNull(b)),
			expr.Compare(expr.OpEqual, expr.Coalesce(a, zero), expr.Coalesce(b, zero)))
	}
	return expr.And(conditions...)
}

func (j join) inputs() []input {
	inputs := []input{j.first}
	for _, step := range j.steps {
		inputs = append(inputs, step.right)
	}
	return inputs
}

// key returns the incremental key's values, which read the first table.
func (j join) key() []*expr.Node { return j.out.valuesOf(j.out.incrementalKey) }

// split divides a full join in two, if it is the first step and the only full one: a left join, by the first table's
// key; and the other table's rows without a match, by its own key.
func (j join) split() []*Stage {
	isFull := func(step joinStep) bool { return step.kind == hclspec.FullJoin }
	full := j.steps[0]
	if !isFull(full) || slices.ContainsFunc(j.steps[1:], isFull) {
		return nil
	}
	side := sql.Ident(j.keyNames(full.side)[0]).Of(sql.Row)
	share := func(first, other input, kind hclspec.JoinType, owns sql.Condition) *Stage {
		step := joinStep{
			kind:     kind,
			right:    other,
			on:       full.on,
			addedKey: slices.Concat(other.key, full.side),
			side:     full.side,
		}
		out := j.out
		out.incrementalKey = j.keyNames(first.key)
		operator := join{first: first, steps: slices.Concat([]joinStep{step}, j.steps[1:]), out: out, names: j.names}
		return &Stage{operator: operator, out: out, owns: owns}
	}
	return []*Stage{
		share(j.first, full.right, hclspec.LeftJoin, sql.Ne(side, sql.Text(rel.RightSide))),
		share(full.right, j.first, hclspec.AntiJoin, sql.Eq(side, sql.Text(rel.RightSide))),
	}
}

// keyPosition returns the place of a column in the table's key, or -1.
func (j join) keyPosition(column rel.Column) int {
	return slices.IndexFunc(j.out.valuesOf(j.out.Key), func(value *expr.Node) bool { return value.ID == column.ID })
}

// keyNames returns the names under which columns of the key are stored.
func (j join) keyNames(columns rel.Columns) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = j.out.Key[j.keyPosition(column)]
	}
	return names
}

// History.

func (j join) history(p pass) sql.Source {
	used := slices.Concat(j.first.key.Refs(), j.out.expressions())
	for _, step := range j.steps {
		used = slices.Concat(used, step.addedKey.Refs(), []*expr.Node{step.on})
	}

	columns, key := j.first.columns.ReadBy(used...), j.first.key
	leaf := j.first.leaf()
	narrowing := p.scope.Narrow(leaf.Values(j.key()))
	rows := p.read(j.first, leaf.Values(columns.Refs()).As(j.names.of(columns)), nil, narrowing)
	for i, step := range j.steps {
		if p.scope != nil && i > 0 { // Reading the next table depends on them.
			rows = p.Store(Scratch, "joined", sql.Rows(rows))
		}
		added := step.right.columns.ReadBy(used...)
		rows = j.joined(p, j.newSide(rows, columns, key), step, added)
		key = slices.Concat(key, step.addedKey)
		if step.side != nil || !step.kind.Filters() {
			columns = slices.Concat(columns, added, step.side)
		}
	}
	joined := j.names.in("")
	return sql.Named("rows", sql.Select{
		Columns: sql.List{j.out.list(joined), Period},
		From:    rows,
		Where:   joined.All(j.out.conditions...),
	})
}

func (j join) newSide(rows sql.Source, columns, key rel.Columns) side {
	s := side{rows: rows, columns: j.names.of(columns), key: j.names.of(key)}
	for _, column := range columns {
		s.nulls = append(s.nulls, sql.NullOf(column.Type))
	}
	return s
}

// joined returns the rows after a step, given the rows so far and the columns that are read of its table.
func (j join) joined(p pass, left side, step joinStep, added rel.Columns) sql.Source {
	on := j.analyze(step)
	equal := sql.Numbered("_cf_e", len(on.left))
	left.rows = sql.Select{Columns: sql.List{left.columns, on.left.As(equal), Period}, From: left.rows}

	filter := on.filter
	wanted := Narrowing{
		To:      sql.Select{Columns: sql.List{equal, sql.As(sql.Min(From), Cut)}, From: left.rows, GroupBy: equal},
		Matches: sql.AllEqual(on.sought, equal.Of(ScopeAlias)),
	}
	if step.kind == hclspec.FullJoin { // It keeps the rows that cannot match.
		filter = nil
		wanted = Narrowing{}
	}
	values := sql.List{step.right.leaf().Values(added.Refs()).As(j.names.of(added)), on.right.As(equal)}
	right := j.newSide(p.read(step.right, values, filter, wanted), added, step.right.key)

	if on.keyless { // A warehouse that saw through to 1 = 1 would have nothing left to hash on.
		left.rows = sql.Select{Columns: sql.All, From: left.rows, Fenced: true}
		right.rows = sql.Select{Columns: sql.All, From: right.rows, Fenced: true}
	}
	pairs := pairing{
		left:        left,
		right:       right,
		equal:       equal,
		residual:    on.residual,
		busyKeyRows: p.Layout.Dialect.BusyKeyRows(),
	}
	if p.probes {
		pairs.script = p.Script
	}
	switch {
	case p.onePeriod:
		return pairs.ofOnePeriod(step.kind)
	case step.side != nil:
		return pairs.sided(step.kind, j.names.of(step.side)[0])
	case step.kind == hclspec.InnerJoin:
		return pairs.inner()
	case step.kind == hclspec.SemiJoin:
		return pairs.semi()
	case step.kind == hclspec.AntiJoin:
		return pairs.anti()
	}
	return pairs.leftOuter()
}

// joinCondition is a step's condition, taken apart.
type joinCondition struct {
	// left and right hold the values that must be equal. They are NULL for a row that fails a condition on its own
	// side, so that it matches nothing, and they are not computed for it.
	left, right sql.Values
	// keyless means that the condition has no equality, so that all rows have the value 1.
	keyless bool
	// sought is right for the rows that pass the filter anyway, in a form that an index can have.
	sought sql.Values
	// filter reads the right table alone, and residual is the rest.
	filter, residual sql.And
}

func (j join) analyze(step joinStep) joinCondition {
	var c joinCondition
	var leftFilter sql.And
	right, own, joined := step.right.columns.Set(), step.right.leaf(), j.names.in("")
	allIndexable := true
	for _, condition := range step.on.Conjuncts() {
		value, other, isEquality := right.EquatedBy(condition)
		switch {
		case right.Covers(condition):
			c.filter = append(c.filter, own.All(condition))
		case !right.ReadBy(condition):
			leftFilter = append(leftFilter, joined.All(condition))
		case isEquality:
			c.left = append(c.left, joined.Value(other))
			c.sought = append(c.sought, own.Value(value))
			allIndexable = allIndexable && indexable(step.right.expand(value))
		default:
			c.residual = append(c.residual, joined.All(condition))
		}
	}
	c.keyless = len(c.left) == 0
	if c.keyless {
		c.left = sql.Values{sql.Int(1)}
		c.sought = sql.Values{sql.Int(1)}
	}
	c.left = onlyIf(leftFilter, c.left)
	c.right = onlyIf(c.filter, c.sought)
	if !allIndexable {
		c.sought = onlyIf(step.right.filter(), c.right)
	}
	return c
}

func onlyIf(condition sql.Condition, values sql.Values) sql.Values {
	guarded := make(sql.Values, len(values))
	for i, value := range values {
		guarded[i] = sql.OnlyIf(condition, value)
	}
	return guarded
}

// canonical holds if the output shows every version of every input, and whether a left join has found a match.
func (j join) canonical() bool {
	for _, step := range j.steps {
		showsMatch := slices.ContainsFunc(step.right.scan.Columns, func(stored rel.Column) bool {
			return !stored.Nullable && step.right.shows(j.out.values, stored)
		})
		keepsMatchesApart := step.kind == hclspec.InnerJoin || step.kind == hclspec.LeftJoin && showsMatch
		if !keepsMatchesApart || !step.right.showsVersions(j.out.values) {
			return false
		}
	}
	return j.first.showsVersions(j.out.values)
}

// Scope.

// frontierAlias is that of the rows that the way back from a joined table has reached.
const frontierAlias = "f"

func (j join) scope(s *Script, input int, changed changes) sql.Select {
	key := sql.Idents(j.out.incrementalKey)
	if input == 0 {
		return sql.Select{
			Columns: sql.List{j.first.leaf().Values(j.key()).As(key), Cut},
			From:    changed.edges(),
			Where:   j.first.filter(),
		}
	}
	return sql.Select{
		Columns: sql.List{j.names.in("").Values(j.key()).As(key), Cut},
		From:    j.mapBack(s, input, changed),
	}
}

// mapBack returns the first table's keys, each with its Cut, that the changes of a joined table can affect. It walks
// back from that input through the tables that the conditions name. The tables' present rows are enough: where they
// differ from those of the last refresh, their own changes are in scope already. Leaving a condition out only widens
// the scope.
func (j join) mapBack(s *Script, start int, changed changes) sql.Source {
	inputs := j.inputs()
	earliest := changed.earliest(s)
	reached := inputs[start].columns
	ready, pending := splitReady(j.harmlessConditions(start), reached)
	carried := reached.ReadBy(pending...)
	leaf := inputs[start].lenient()
	frontier := j.frontier(carried, sql.Named("changed", sql.Select{
		Columns: sql.List{leaf.Values(carried.Refs()).As(j.names.of(carried)), Cut},
		From:    changed.edges(),
		Where:   sql.And{inputs[start].harmlessFilter(), leaf.All(ready...)},
	}))

	for i := start - 1; i >= 0; i-- {
		in := inputs[i]
		own := in.columns.Set()
		if i > 0 {
			mustMatch := j.steps[i-1].kind == hclspec.InnerJoin || slices.ContainsFunc(pending, own.RequiredBy)
			if !mustMatch || !slices.ContainsFunc(pending, own.ReadBy) { // A row of NULLs could meet the conditions.
				pending = slices.DeleteFunc(pending, own.ReadBy)
				continue
			}
			pending = append(pending, j.harmlessConditions(i)...)
		}
		known := reached
		reached = slices.Concat(reached, in.columns)
		ready, pending = splitReady(pending, reached)
		carried = reached.ReadBy(pending...)
		if i == 0 {
			carried = in.columns.ReadBy(j.key()...)
		}
		h := hop{join: j, script: s, to: in, known: known, earliest: earliest, carried: carried}
		frontier = j.frontier(carried, h.from(frontier, ready))
	}
	return frontier
}

// harmlessConditions returns those of an input's step in a form that cannot fail, and leaves out the ones that have
// none. The way back meets rows that other conditions keep from the join itself.
func (j join) harmlessConditions(input int) []*expr.Node {
	var all mapping
	for _, in := range j.inputs() {
		all.definitions = append(all.definitions, in.definitions...)
	}
	step := j.steps[input-1]
	written := step.on.Conjuncts()
	meetsAllPairs := input == 1 && len(written) == 1 && len(j.first.conditions)+len(step.right.conditions) == 0
	return slices.DeleteFunc(lenient(written), func(condition *expr.Node) bool {
		return all.expand(condition).Lenient().Partial() && !meetsAllPairs
	})
}

// harmlessFilter is filter without the conditions that can fail.
func (in input) harmlessFilter() sql.And {
	return in.stored().All(slices.DeleteFunc(lenient(in.conditions), (*expr.Node).Partial)...)
}

// splitReady tells the conditions that read only the reached columns from the others.
func splitReady(conditions []*expr.Node, reached rel.Columns) (ready, pending []*expr.Node) {
	for _, condition := range conditions {
		if reached.Set().Covers(condition) {
			ready = append(ready, condition)
		} else {
			pending = append(pending, condition)
		}
	}
	return ready, pending
}

// frontier keeps one row, with the earliest cut, for each combination of the columns.
func (j join) frontier(columns rel.Columns, rows sql.Source) sql.Source {
	return sql.Named("frontier", sql.Select{
		Columns: sql.List{j.names.of(columns), sql.As(sql.Min(Cut), Cut)},
		From:    rows,
		GroupBy: j.names.of(columns),
	})
}

// hop is one move on the way back: from a frontier to the rows of a table that it matches after its cuts.
type hop struct {
	join   join
	script *Script
	to     input
	// known holds the columns of the tables that the frontier has passed, and carried those that go on.
	known, carried rel.Columns
	// earliest is the least cut.
	earliest sql.Value
}

func (h hop) from(frontier sql.Source, conditions []*expr.Node) sql.Source {
	own := h.to.columns.Set()
	equalities := slices.DeleteFunc(slices.Clone(conditions), func(condition *expr.Node) bool {
		_, _, isEquality := own.EquatedBy(condition)
		return !isEquality && !own.Covers(condition)
	})
	if len(equalities) == len(conditions) {
		return sql.Named("hop", h.matches(frontier, conditions))
	}
	// Other conditions compare all pairs, so a large frontier goes without them.
	size := sql.Scalar(sql.Select{Columns: sql.CountAll, From: frontier})
	limit := sql.Int(h.script.Layout.Dialect.BusyKeyRows())
	stillRead := h.known.ReadBy(slices.Concat(equalities, h.carried.Refs())...)
	return sql.Named("hop", sql.UnionAll{
		h.matches(sql.Rows(frontier, sql.Le(size, limit)), conditions),
		h.matches(h.join.frontier(stillRead, sql.Rows(frontier, sql.Gt(size, limit))), equalities),
	})
}

func (h hop) matches(frontier sql.Source, conditions []*expr.Node) sql.Select {
	leaf := sql.Leaf(func(column *expr.Node) sql.Value {
		if h.to.columns.Has(column.ID) {
			return h.to.lenient()(column)
		}
		return h.join.names[column.ID].Of(frontierAlias)
	})
	cut, end := Cut.Of(frontierAlias), To.Of(sql.Row)
	return sql.Select{
		Columns: sql.List{
			leaf.Values(h.carried.Refs()).As(h.join.names.of(h.carried)),
			sql.As(Later(cut, From.Of(sql.Row)), Cut),
		},
		From:  frontier,
		Alias: frontierAlias,
		Joins: []sql.Join{{
			Table: h.script.Timeline(h.to.scan.Table),
			Alias: sql.Row,
			On:    sql.And{leaf.All(conditions...), h.to.harmlessFilter(), sql.Gt(end, cut), sql.Gt(end, h.earliest)},
		}},
	}
}

// Indexes.

func (j join) indexes(position int) []index {
	in := j.inputs()[position]
	var indexes []index
	if position == 0 {
		indexes = append(indexes, index{values: in.expandAll(j.key()), comparedAs: j.out.Pick(j.out.incrementalKey)})
	}
	for _, step := range j.steps { // Each side of an equality is looked up from the other.
		var equated index
		for _, condition := range step.on.Conjuncts() {
			if own, _, ok := in.columns.Set().EquatedBy(condition); ok {
				equated.values = append(equated.values, in.expand(own))
			}
		}
		if equated.values != nil {
			indexes = append(indexes, equated)
		}
	}
	return indexes
}

// Lookups.

// mostCandidates bounds the matches of one step that a trace tries.
const mostCandidates = 1000

// joinTrace goes through a join's steps for one key.
type joinTrace struct {
	join
	key  Row
	find Finder
}

// foundRows holds, by the position of the input, the stored rows that a trace has settled on.
type foundRows map[int]Row

func (f foundRows) with(input int, row Row) foundRows {
	found := maps.Clone(f)
	found[input] = row
	return found
}

// lookups begins with the first table, or with the last full join that has found its right side only.
func (j join) lookups(key Row, find Finder) ([]Lookup, error) {
	t := joinTrace{join: j, key: key, find: find}
	inputs, first := j.inputs(), 0
	for i, step := range j.steps {
		if t.sideOf(step) == rel.RightSide {
			first = i + 1
		}
	}
	in := inputs[first]
	lookups := []Lookup{{Input: first, Where: sql.And{t.hasKeyValues(in, in.key), in.lenientFilter()}}}
	rows, err := find.Find(first, lookups[0].Where, 1)
	if err != nil || len(rows) == 0 {
		return lookups, err
	}
	found := foundRows{first: rows[0]}
	for i, earlier := range inputs[:first] { // These are the rows that would have matched it.
		on := j.steps[first-1].on
		joinsJustThose := earlier.columns.Set().ReadBy(on) &&
			slices.Concat(earlier.columns, in.columns).Set().Covers(on)
		if first == 1 || joinsJustThose {
			lookups = append(lookups, Lookup{Input: i, Where: t.meets(on, i, found)})
		}
	}
	rest, _, err := t.follow(first, found)
	return append(lookups, rest...), err
}

// formOf returns the value that the traced key has for a column, and whether that is part of the key.
func (t joinTrace) formOf(column rel.Column) (stdsql.NullString, bool) {
	if i := t.keyPosition(column); i >= 0 {
		return t.key[i], true
	}
	return stdsql.NullString{}, false
}

// sideOf returns the traced row's side in a full join, and nothing for another step.
func (t joinTrace) sideOf(step joinStep) string {
	if step.side == nil {
		return ""
	}
	form, _ := t.formOf(step.side[0])
	return form.String
}

// hasKeyValues holds where those of an input's columns that are part of the key have the traced values.
func (t joinTrace) hasKeyValues(in input, columns rel.Columns) sql.And {
	var all sql.And
	for _, column := range columns.Among(in.columns) {
		if form, inKey := t.formOf(column); inKey {
			all = append(all, sql.HasForm(in.lenient().Value(column.Ref()), column.Type, form))
		}
	}
	return all
}

// meets holds for the rows of an input that meet a condition together with the found rows.
func (t joinTrace) meets(condition *expr.Node, position int, found foundRows) sql.Condition {
	in := t.inputs()[position]
	leaf := sql.Leaf(func(column *expr.Node) sql.Value {
		if in.columns.Has(column.ID) {
			return in.lenient()(column)
		}
		return t.literals(found)(column)
	})
	return sql.And{leaf.All(condition.Lenient()), in.lenientFilter()}
}

// literals gives the values of the found rows and the traced sides. Any other column is NULL.
func (t joinTrace) literals(found foundRows) sql.Leaf {
	return func(column *expr.Node) sql.Value {
		for position, in := range t.inputs() {
			if !in.columns.Has(column.ID) {
				continue
			}
			row := found[position]
			if row == nil {
				return sql.NullOf(column.Type)
			}
			return in.literals(row).Value(in.expand(column).Lenient())
		}
		side, _ := t.formOf(rel.Column{ID: column.ID})
		return sql.Parse(side, column.Type)
	}
}

// follow returns the lookups from one step on, and whether the found rows get through to the table. Only with a
// promised key can a step have several matches, of which one gets through.
func (t joinTrace) follow(i int, found foundRows) (lookups []Lookup, through bool, err error) {
	if i == len(t.steps) {
		if !t.out.promisesKey || len(t.out.conditions) == 0 {
			return nil, true, nil
		}
		through, err = t.find.Holds(t.literals(found).All(lenient(t.out.conditions)...))
		return nil, through, err
	}
	step := t.steps[i]
	anyMatch := Lookup{Input: i + 1, Where: t.meets(step.on, i+1, found)}
	ownMatch := Lookup{Input: i + 1, Where: sql.And{t.hasKeyValues(step.right, step.addedKey), anyMatch.Where}}
	candidates, err := t.find.Find(ownMatch.Input, ownMatch.Where, mostCandidates)
	if err != nil {
		return nil, false, err
	}

	matched := len(candidates) > 0
	if step.kind.Filters() || !matched || t.sideOf(step) == rel.LeftSide {
		lookup := anyMatch
		if t.asksForMatch(step) { // Other matches do not keep the key out.
			lookup = ownMatch
		}
		lookup.FilterMatches = step.kind.Filters() && matched
		rest, through, err := t.follow(i+1, found)
		needsMatch := step.kind == hclspec.InnerJoin || step.kind == hclspec.SemiJoin
		return append([]Lookup{lookup}, rest...), through && needsMatch == matched, err
	}

	for _, candidate := range candidates {
		lookups, through, err = t.follow(i+1, found.with(i+1, candidate))
		if err != nil {
			return nil, false, err
		}
		if through && len(candidates) > 1 {
			ownMatch.Where = step.right.hasKeyOf(candidate)
			break
		}
	}
	return append([]Lookup{ownMatch}, lookups...), through, nil
}

// asksForMatch reports whether the traced key has a value of the step's table.
func (t joinTrace) asksForMatch(step joinStep) bool {
	return slices.ContainsFunc(step.addedKey.Among(step.right.columns), func(column rel.Column) bool {
		form, _ := t.formOf(column)
		return form.Valid
	})
}
