package audit

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
)

// lookup picks the rows of one input that decide a key's row, or that it has none.
type lookup struct {
	input int
	where []string
	// order is nil unless only the first row counts.
	order []string
	// filtersIn means that it is a semi or an anti join's, and has a match.
	filtersIn bool
}

// binding holds, by alias, the rows of a join that are known. Their values enter conditions as literals, and all others as NULL.
type binding map[string]map[string]sql.NullString

// compile writes an expression over the input with this alias. It meets rows that the table itself never does, so no text fails a cast.
func (tr *tracer) compile(n *expr.Node, alias string, known binding) string {
	return dialect.Compile(tr.Layout.Dialect, n.Lenient(), func(column *expr.Node) string {
		if column.Table == alias {
			return tr.column(column.Text)
		}
		return tr.literal(known[column.Table][column.Text], column.Type)
	})
}

func (tr *tracer) match(values []*expr.Node, alias string, key Row) (conditions []string) {
	for i, value := range values {
		conditions = append(conditions, tr.equals(tr.compile(value, alias, nil), value.Type, key[i]))
	}
	return conditions
}

// lookups tells how to find what decides a key's row at an instant.
func (tr *tracer) lookups(ctx context.Context, t *timeline.Table, key Row, at time.Time) ([]lookup, error) {
	switch t.Operator {
	case hclspec.Join:
		return (&joinWalk{tracer: tr, Table: t, key: key, at: at}).start(ctx)
	case hclspec.Union:
		i := slices.IndexFunc(t.Branches, func(b timeline.Branch) bool { return b.Values[0].Text == key[0].String })
		if i < 0 {
			return nil, nil
		}
		values, _ := t.ScopeOf(i)
		return []lookup{{input: i, where: tr.match(values[1:], t.Branches[i].Alias, key[1:])}}, nil
	}
	values, filter := t.ScopeOf(0)
	l := lookup{where: tr.match(values, "", key)}
	if filter != nil {
		if slices.ContainsFunc(values, (*expr.Node).Partial) {
			l.where = []string{"CASE WHEN " + tr.compile(filter, "", nil) + " THEN " + all(l.where...) + " END"}
		}
		l.where = append(l.where, tr.compile(filter, "", nil))
	}
	if t.Operator == hclspec.Top {
		for _, o := range t.TotalOrder() {
			l.order = append(l.order, o.Sort(tr.Layout.Dialect.Cast(tr.compile(o.Value, "", nil), o.Value.Type)))
		}
	}
	return []lookup{l}, nil
}

// joinWalk goes through a join's steps for one key.
type joinWalk struct {
	*tracer
	*timeline.Table
	key Row
	at  time.Time
}

// valuesOf returns the key's values of those columns that are part of it.
func (w *joinWalk) valuesOf(columns []*expr.Node) (kept []*expr.Node, values Row) {
	for _, column := range columns {
		isIt := func(name string) bool { return w.Values[slices.Index(w.Names(), name)].String() == column.String() }
		if i := slices.IndexFunc(w.Key, isIt); i >= 0 {
			kept, values = append(kept, column), append(values, w.key[i])
		}
	}
	return kept, values
}

func (w *joinWalk) side(step timeline.JoinStep) string {
	if step.Side == nil {
		return ""
	}
	_, values := w.valuesOf([]*expr.Node{step.Side})
	return values[0].String
}

// start begins with the from table, or with the last full join that has found its right side only.
func (w *joinWalk) start(ctx context.Context) ([]lookup, error) {
	first, inputs := 0, w.Inputs()
	for i, step := range w.Joins {
		if w.side(step) == timeline.RightSide {
			first = i + 1
		}
	}
	in := inputs[first]
	columns, values := w.valuesOf(in.Refs(in.Key))
	found := []lookup{{input: first, where: w.match(columns, in.Alias, values)}}
	rows, err := w.bind(ctx, found[0], binding{}, 1)
	if err != nil || rows == nil {
		return found, err
	}
	for i, earlier := range inputs[:first] { // What would have matched it.
		on := w.Joins[first-1].On
		if on.Reads(earlier.Alias) && !slices.ContainsFunc(expr.Columns(on), func(c *expr.Node) bool { return c.Table != earlier.Alias && c.Table != in.Alias }) || first == 1 {
			found = append(found, lookup{input: i, where: []string{w.compile(on, earlier.Alias, rows[0])}})
		}
	}
	rest, _, err := w.step(ctx, first, rows[0])
	return append(found, rest...), err
}

// bind returns the known rows with each of the first that a lookup finds.
func (w *joinWalk) bind(ctx context.Context, l lookup, known binding, limit int) (bindings []binding, err error) {
	in := w.Inputs()[l.input]
	rows, _, err := w.collect(ctx, Table{in.Schema}, selection{where: append(slices.Clone(l.where), activeAt(w.at)), limit: limit})
	for _, row := range rows {
		b := maps.Clone(known)
		b[in.Alias] = map[string]sql.NullString{}
		for i, name := range in.Names() {
			b[in.Alias][name] = row.Row[i]
		}
		bindings = append(bindings, b)
	}
	return bindings, err
}

// step returns the lookups from one step on, and whether the known rows get through to the table. Only with a narrowed
// key can a step have several matches, of which one does.
func (w *joinWalk) step(ctx context.Context, i int, known binding) (found []lookup, through bool, err error) {
	const mostCandidates = 1000
	for _, step := range w.Joins[:i] {
		if side := w.side(step); side != "" {
			known[step.Side.Table] = map[string]sql.NullString{step.Side.Text: {String: side, Valid: true}}
		}
	}
	if i == len(w.Joins) {
		if through = true; w.Narrowed && w.Where != nil {
			err = w.Conn.Query(ctx, "SELECT COALESCE("+w.compile(w.Where, "", known)+", FALSE)", func(r *sql.Rows) error { return r.Scan(&through) })
		}
		return nil, through, err
	}
	step := w.Joins[i]
	l := lookup{input: i + 1, where: []string{w.compile(step.On, step.Table.Alias, known)}}
	columns, values := w.valuesOf(slices.DeleteFunc(step.AddedKey(), func(c *expr.Node) bool { return c == step.Side }))
	own := lookup{input: l.input, where: append(w.match(columns, step.Table.Alias, values), l.where...)}
	candidates, err := w.bind(ctx, own, known, mostCandidates)
	if err != nil {
		return nil, false, err
	}
	if step.Type.Filters() || candidates == nil || w.side(step) == timeline.LeftSide {
		if slices.ContainsFunc(values, func(v sql.NullString) bool { return v.Valid }) { // The key asks for one match, and is not kept out by others.
			l = own
		}
		l.filtersIn = step.Type.Filters() && candidates != nil
		rest, through, err := w.step(ctx, i+1, known)
		needsMatch := step.Type == hclspec.InnerJoin || step.Type == hclspec.SemiJoin
		return append([]lookup{l}, rest...), through && needsMatch == (candidates != nil), err
	}
	for _, candidate := range candidates {
		if found, through, err = w.step(ctx, i+1, candidate); err != nil {
			return nil, false, err
		} else if through && len(candidates) > 1 {
			var key Row
			for _, name := range step.Table.Key {
				key = append(key, candidate[step.Table.Alias][name])
			}
			own.where = w.hasKey(Table{step.Table.Schema}, key)
			break
		}
	}
	return append([]lookup{own}, found...), through, nil
}
