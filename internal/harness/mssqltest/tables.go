package mssqltest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"
)

// table is a table, or a view.
type table struct {
	relation
	id, partition, lastColumn int64
	schema, name              string
	unique                    []uniqueIndex
	view                      ast.QueryExpression
}

type uniqueIndex struct {
	name              string
	primary           bool
	columns, included []string
	// partition is where it is stored, unless it is the primary key, which holds the rows.
	partition int64
}

func (s *Simulator) newID() int64 {
	s.lastID++
	return s.lastID
}

func (s *Simulator) table(name string) table {
	t, exists := s.tables[name]
	if !exists {
		fail(208, "Invalid object name '%s'.", name)
	}
	return t
}

func (s *Simulator) store(t table) { s.tables[strings.ToLower(t.schema+"."+t.name)] = t }

func (s *Simulator) newTable(schema, name string, r relation) table {
	return table{relation: r, id: s.newID(), partition: s.newID(), schema: schema, name: name}
}

func (s *session) create(name *ast.SchemaObjectName) table {
	schema, _, _ := strings.Cut(nameOf(name), ".")
	return s.newTable(schema, name.BaseIdentifier.Value, relation{})
}

// define runs DDL.
func (s *session) define(statement ast.Statement) {
	var t table
	switch n := statement.(type) {
	case *ast.CreateTableStatement:
		t = s.create(n.SchemaObjectName)
		s.extend(&t, n.Definition)
	case *ast.CreateViewStatement:
		t = s.create(n.SchemaObjectName)
		t.view = n.SelectStatement.QueryExpression
		t.columns = (&scope{session: s}).query(t.view).columns
		for i := range t.columns {
			t.columns[i].id = int64(i + 1)
		}
	case *ast.CreateIndexStatement:
		only(n, "Name", "OnName", "Unique", "Columns", "IncludeColumns")
		t = s.table(nameOf(n.OnName))
		var included []string
		for _, c := range n.IncludeColumns {
			included = append(included, joined(c.MultiPartIdentifier.Identifiers, "."))
		}
		index := uniqueIndex{
			name:      n.Name.Value,
			columns:   columnNames(n.Columns),
			included:  included,
			partition: s.newID(),
		}
		t.unique = append(slices.Clip(t.unique), index)
	case *ast.DropIndexStatement:
		dropped := n.DropIndexClauses[0]
		t = s.table(nameOf(dropped.Object))
		t.unique = slices.DeleteFunc(slices.Clone(t.unique), func(u uniqueIndex) bool {
			return u.name == dropped.Index.Value
		})
	case *ast.AlterTableAddTableElementStatement:
		t = s.table(nameOf(n.SchemaObjectName))
		s.extend(&t, n.Definition)
	case *ast.AlterTableDropTableElementStatement:
		t = s.table(nameOf(n.SchemaObjectName))
		name := strings.ToLower(n.AlterTableDropTableElements[0].Name.Value)
		t.columns = slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return c.name == name })
		t.rewrite(func(r row) { delete(r, name) })
	case *ast.AlterTableAlterColumnStatement:
		t = s.table(nameOf(n.SchemaObjectName))
		t.retype(strings.ToLower(n.ColumnIdentifier.Value), typeOf(n.DataType))
		for _, i := range s.instancesOf(t) {
			altered := s.newLSN()
			s.unread = append(slices.Clip(s.unread), commit{lsn: altered, local: s.local(), follow: func() {
				if changes, exists := s.tables[i.table()]; exists {
					changes.retype(strings.ToLower(n.ColumnIdentifier.Value), typeOf(n.DataType))
					s.store(changes)
					history := s.table("cdc.ddl_history")
					history.add(i.id, true, lsnBytes(altered))
					s.store(history)
				}
			}})
		}
	case *ast.AlterTableRebuildStatement:
		t = s.table(nameOf(n.SchemaObjectName))
		t.partition = s.newID()
		t.rewrite(func(r row) {
			maps.DeleteFunc(r, func(name string, _ value) bool { return strings.HasPrefix(name, unwritten) })
		})
	case *ast.AlterTableSwitchStatement:
		from := s.table(nameOf(n.SchemaObjectName))
		t = s.table(nameOf(n.TargetTable))
		t.rows, from.rows = from.rows, t.rows
		t.partition, from.partition = from.partition, t.partition
		s.store(from)
	case *ast.TruncateTableStatement:
		t = s.table(nameOf(n.TableName))
		if s.instancesOf(t) != nil {
			fail(4711,
				"Cannot truncate table '%s' because it is published for replication or enabled for Change "+
					"Data Capture.",
				t.name)
		}
		t.rows = nil
	case *ast.DropTableStatement:
		s.disable(s.table(nameOf(n.Objects[0])), "all")
		delete(s.tables, nameOf(n.Objects[0]))
		return
	default:
		unknown(fmt.Sprintf("%T", statement))
	}
	s.store(t)
}

func columnNames(columns []*ast.ColumnWithSortOrder) (names []string) {
	for _, c := range columns {
		names = append(names, joined(c.Column.MultiPartIdentifier.Identifiers, "."))
	}
	return names
}

// unwritten starts the key that marks a row's value as a default which only the catalog holds.
const unwritten = "unwritten "

func (s *session) extend(t *table, elements *ast.TableDefinition) {
	t.columns = slices.Clone(t.columns)
	t.unique = slices.Clone(t.unique)
	for _, d := range elements.ColumnDefinitions {
		t.lastColumn++
		c := column{
			name:     strings.ToLower(d.ColumnIdentifier.Value),
			label:    d.ColumnIdentifier.Value,
			id:       t.lastColumn,
			masked:   d.IsMasked,
			computed: d.ComputedColumnExpression,
		}
		if c.computed != nil {
			c.sqlType = s.on(*t).scalar(c.computed).sqlType
		} else {
			c.sqlType = typeOf(d.DataType)
		}
		if d.Collation != nil {
			c.collation = d.Collation.Value
		}
		for _, constraint := range d.Constraints {
			if u, ok := constraint.(*ast.UniqueConstraintDefinition); ok {
				index := uniqueIndex{primary: u.IsPrimaryKey, columns: []string{c.name}, partition: s.newID()}
				t.unique = append(t.unique, index)
				c.required = c.required || u.IsPrimaryKey
			} else if nullable, ok := constraint.(*ast.NullableConstraintDefinition); ok {
				c.required = !nullable.Nullable
			}
		}
		if d.DefaultConstraint != nil {
			c.filler = d.DefaultConstraint.Expression
			if c.required {
				t.rewrite(func(r row) {
					r[c.name] = s.on(*t).scalar(c.filler).as(c.sqlType).of(nil)
					r[unwritten+c.name] = true
				})
			}
		}
		t.columns = append(t.columns, c)
	}
	for _, constraint := range elements.TableConstraints {
		u := constraint.(*ast.UniqueConstraintDefinition)
		index := uniqueIndex{primary: u.IsPrimaryKey, columns: columnNames(u.Columns), partition: s.newID()}
		t.unique = append(t.unique, index)
	}
}

func (t *table) rewrite(change func(row)) {
	t.rows = slices.Clone(t.rows)
	for i := range t.rows {
		t.rows[i] = maps.Clone(t.rows[i])
		change(t.rows[i])
	}
}

func (t *table) retype(name string, to sqlType) {
	t.columns = slices.Clone(t.columns)
	for i := range t.columns {
		if t.columns[i].name == name {
			t.columns[i].sqlType = to
			t.rewrite(func(r row) { r[name] = convert(r[name], to) })
		}
	}
}
