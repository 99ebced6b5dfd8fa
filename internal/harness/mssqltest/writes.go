package mssqltest

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/sqlc-dev/teesql/ast"
)

// change is a row's insert, delete or update in the transaction log.
type change struct {
	table         table
	before, after row
	// command and sequence count from 0 in each statement, and from 1 in a transaction.
	command, sequence int
}

func (s *session) target(reference ast.TableReference) table {
	return s.table(nameOf(reference.(*ast.NamedTableReference).SchemaObject))
}

func (s *session) assign(t table, r row, name string, expression ast.ScalarExpression, from row) {
	c, exists := t.column(name)
	if !exists {
		fail(207, "Invalid column name '%s'.", name)
	}
	delete(r, unwritten+c.name)
	r[c.name] = s.on(t).scalar(expression).as(c.sqlType).of(tuple{from})
}

func (s *session) insert(n *ast.InsertSpecification) {
	only(n, "InsertOption", "InsertSource", "Target", "Columns")
	t := s.target(n.Target)
	var changes []change
	for i, values := range n.InsertSource.(*ast.ValuesInsertSource).RowValues {
		r := row{}
		var names []string
		for _, c := range t.columns {
			if c.filler != nil {
				s.assign(t, r, c.name, c.filler, nil)
			}
			if n.Columns == nil && c.computed == nil {
				names = append(names, c.name)
			}
		}
		for _, c := range n.Columns {
			names = append(names, joined(c.MultiPartIdentifier.Identifiers, "."))
		}
		if len(names) != len(values.ColumnValues) {
			fail(213, "Column name or number of supplied values does not match table definition.")
		}
		for at, name := range names {
			s.assign(t, r, name, values.ColumnValues[at], nil)
		}
		t.rows = append(slices.Clip(t.rows), r)
		changes = append(changes, change{table: t, after: r, command: i, sequence: i})
	}
	s.finish(t, changes)
}

// modify updates rows, or without any clause deletes them.
func (s *session) modify(target ast.TableReference, where *ast.WhereClause, clauses []ast.SetClause) {
	t := s.target(target)
	var kept, moved []row
	var changes []change
	for _, before := range t.rows {
		if where != nil && !s.on(t).condition(where.SearchCondition)(tuple{before}) {
			kept = append(kept, before)
			continue
		}
		var after row
		if clauses != nil {
			after = maps.Clone(before)
		}
		for _, clause := range clauses {
			set := clause.(*ast.AssignmentSetClause)
			s.assign(t, after, joined(set.Column.MultiPartIdentifier.Identifiers, "."), set.NewValue, before)
		}
		n := len(changes)
		changes = append(changes, change{table: t, before: before, after: after, command: n, sequence: n})
		if after != nil && slices.ContainsFunc(t.unique, func(u uniqueIndex) bool { return !u.same(before, after) }) {
			moved = append(moved, after)
		} else if after != nil {
			kept = append(kept, after)
		}
	}
	t.rows = slices.Concat(kept, moved)
	if moved != nil {
		changes = deferred(changes)
	}
	s.finish(t, changes)
}

// deferred turns the updates of a unique column into deletes and then inserts. Each pair shares its
// sequence, which thus does not order them, and a single pair its command too.
func deferred(updates []change) (changes []change) {
	for _, u := range updates {
		changes = append(changes, change{table: u.table, before: u.before, command: u.command, sequence: u.sequence})
	}
	for _, u := range updates {
		inserted := change{table: u.table, after: u.after, command: u.command, sequence: u.sequence}
		if len(updates) > 1 {
			inserted.command += len(updates)
		}
		changes = append(changes, inserted)
	}
	return changes
}

func (u uniqueIndex) same(a, b row) bool {
	return !slices.ContainsFunc(u.columns, func(name string) bool { return compare(a[name], b[name]) != 0 })
}

// finish checks a statement's result, and commits it unless a transaction is open.
func (s *session) finish(t table, changes []change) {
	for _, made := range changes {
		if made.after == nil {
			continue
		}
		for _, c := range t.columns {
			if c.sqlType.name == "timestamp" {
				made.after[c.name] = binary.BigEndian.AppendUint64(nil, uint64(s.newID()))
			} else if c.required && c.computed == nil && made.after[c.name] == nil {
				fail(515, "Cannot insert the value NULL into column '%s'.", c.label)
			}
		}
		for _, u := range t.unique {
			if len(slices.DeleteFunc(slices.Clone(t.rows), func(r row) bool { return !u.same(r, made.after) })) > 1 {
				fail(2627, "Cannot insert duplicate key in object '%s'.", t.name)
			}
		}
	}
	s.store(t)
	if s.changes == nil {
		s.commit(numbered(changes, 0))
	} else {
		*s.changes = append(*s.changes, numbered(changes, len(*s.changes))...)
	}
}

func numbered(changes []change, earlier int) []change {
	for i := range changes {
		changes[i].command += earlier + 1
		changes[i].sequence += earlier + 1
	}
	return changes
}
