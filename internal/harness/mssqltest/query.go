package mssqltest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/teesql/ast"
)

// row goes by its columns' names.
type row map[string]value

type relation struct {
	columns []column
	rows    []row
}

type column struct {
	sqlType
	// name is the column's key in a row.
	name string
	// label is the name that clients see.
	label            string
	id               int64
	required, masked bool
	collation        string
	// computed is the formula of a computed column, or nil.
	computed ast.ScalarExpression
	// filler is the column's default, or nil.
	filler ast.ScalarExpression
}

func (r relation) column(name string) (column, bool) {
	i := slices.IndexFunc(r.columns, func(c column) bool { return strings.EqualFold(c.label, name) })
	if i < 0 {
		return column{}, false
	}
	return r.columns[i], true
}

// scope is what a query's expressions can name. A tuple has a row of each input.
type scope struct {
	*session
	parameters map[string]constant
	aliases    []string
	inputs     []relation
	// group holds all tuples.
	group []tuple
	// aggregated tells that an expression has used the whole group.
	aggregated bool
}

type tuple []row

func (s *scope) query(expression ast.QueryExpression) (result relation) {
	q := expression.(*ast.QuerySpecification)
	only(q, "TopRowFilter", "SelectElements", "FromClause", "WhereClause", "OrderByClause")
	// It cannot name an outer query's columns.
	s = &scope{session: s.session, parameters: s.parameters, group: []tuple{nil}}
	limit := -1
	if q.TopRowFilter != nil {
		only(q.TopRowFilter, "Expression")
		limit = int(s.scalar(q.TopRowFilter.Expression).of(nil).(int64))
	}
	if q.FromClause != nil {
		for _, reference := range q.FromClause.TableReferences {
			s.join(reference, nil, false)
		}
	}
	if q.WhereClause != nil {
		condition := s.condition(q.WhereClause.SearchCondition)
		s.group = slices.DeleteFunc(s.group, func(t tuple) bool { return !condition(t) })
	}
	slices.Reverse(s.group) // No order is promised.
	if q.OrderByClause != nil {
		for _, by := range slices.Backward(q.OrderByClause.OrderByElements) {
			key := s.scalar(by.Expression)
			sign := 1
			if by.SortOrder == "Descending" {
				sign = -1
			}
			slices.SortStableFunc(s.group, func(a, b tuple) int { return sign * compare(key.of(a), key.of(b)) })
		}
	}
	var outputs []scalar
	add := func(label string, output scalar) {
		outputs = append(outputs, output)
		result.columns = append(result.columns,
			column{sqlType: output.sqlType, name: strconv.Itoa(len(outputs)), label: label})
	}
	for _, element := range q.SelectElements {
		if e, ok := element.(*ast.SelectScalarExpression); ok {
			output := s.scalar(e.Expression)
			if e.ColumnName != nil {
				output.label = e.ColumnName.Value
			}
			add(output.label, output)
			continue
		}
		only(element.(*ast.SelectStarExpression))
		for i, input := range s.inputs {
			for _, c := range input.columns {
				add(c.label, s.reference(i, c))
			}
		}
	}
	tuples := s.group
	if s.aggregated {
		tuples = []tuple{nil}
	}
	for _, t := range tuples {
		values := row{}
		for i, output := range outputs {
			values[result.columns[i].name] = output.of(t)
		}
		if len(result.rows) != limit {
			result.rows = append(result.rows, values)
		}
	}
	return result
}

func (s *scope) join(reference ast.TableReference, on ast.BooleanExpression, outer bool) {
	var input relation
	var alias *ast.Identifier
	switch r := reference.(type) {
	case *ast.QualifiedJoin:
		only(r, "FirstTableReference", "SecondTableReference", "SearchCondition", "QualifiedJoinType")
		if r.QualifiedJoinType != "Inner" && r.QualifiedJoinType != "LeftOuter" {
			unknown(r.QualifiedJoinType)
		}
		s.join(r.FirstTableReference, nil, false)
		s.join(r.SecondTableReference, r.SearchCondition, r.QualifiedJoinType == "LeftOuter")
		return
	case *ast.NamedTableReference:
		only(r, "SchemaObject", "Alias")
		input = s.open(nameOf(r.SchemaObject))
		alias = r.Alias
		if alias == nil {
			alias = r.SchemaObject.BaseIdentifier
		}
	case *ast.QueryDerivedTable:
		only(r, "QueryExpression", "Alias")
		input = s.query(r.QueryExpression)
		alias = r.Alias
		if slices.ContainsFunc(input.columns, func(c column) bool { return c.label == "" }) {
			fail(8155, "No column name was specified for a column of '%s'.", alias.Value)
		}
	default:
		fail(102, "Incorrect syntax in FROM.")
	}
	s.aliases = append(s.aliases, alias.Value)
	s.inputs = append(s.inputs, input)
	matches := func(tuple) bool { return true }
	if on != nil {
		matches = s.condition(on)
	}
	var tuples []tuple
	for _, left := range s.group {
		before := len(tuples)
		pair := append(slices.Clone(left), nil)
		for _, right := range input.rows {
			pair[len(left)] = right
			if matches(pair) {
				tuples = append(tuples, slices.Clone(pair))
			}
		}
		pair[len(left)] = nil
		if outer && len(tuples) == before {
			tuples = append(tuples, pair)
		}
	}
	s.group = tuples
}

// nameOf returns an object's full name in lower case.
func nameOf(name *ast.SchemaObjectName) string {
	if name.SchemaIdentifier == nil {
		return "dbo." + joined(name.Identifiers, ".")
	}
	return joined(name.Identifiers, ".")
}

// open reads a catalog view, a view or a table, as far as the user may.
func (s *scope) open(name string) relation {
	if name == mapping && s.user != admin {
		s.advance(s.settings.Pace)
	}
	if view, ok := s.catalogView(name); ok {
		return view
	}
	t := s.table(name)
	switch {
	case !s.may("select", name) && name != mapping:
		fail(229, "The SELECT permission was denied on the object '%s', database '%s', schema '%s'.", t.name,
			databaseName, t.schema)
	case s.isolated && !s.isolates:
		fail(3952,
			"Snapshot isolation transaction failed accessing database '%s' because snapshot isolation is not "+
				"allowed in this database.",
			databaseName)
	case s.isolated && name == s.settings.InMemory:
		fail(41332,
			"Memory optimized tables cannot be accessed or created when the session TRANSACTION ISOLATION LEVEL is "+
				"set to SNAPSHOT.")
	case t.view != nil:
		return s.query(t.view)
	case name == s.settings.Policed && s.user != admin:
		t.rows = t.rows[min(1, len(t.rows)):]
	}
	if during := s.settings.DuringScan; during != nil && s.user != admin && t.schema != "cdc" {
		s.settings.DuringScan = nil
		s.mu.Unlock()
		during()
		s.mu.Lock()
		if !s.isolated { // Rows that have moved are missed, or seen twice.
			half := len(t.rows) / 2
			later := s.table(name).rows
			t.rows = slices.Concat(t.rows[:half], later[min(half, len(later)):])
		}
	}
	t.rows = slices.Clone(t.rows)
	for i := range t.rows {
		for _, c := range t.columns {
			if c.computed != nil || c.masked && !s.may("unmask", "") {
				t.rows[i] = maps.Clone(t.rows[i])
				t.rows[i][c.name] = convert("0", c.sqlType)
				if c.computed != nil {
					t.rows[i][c.name] = s.on(t).scalar(c.computed).of(tuple{t.rows[i]})
				}
			}
		}
	}
	return t.relation
}

// on returns the scope of one table's rows.
func (s *session) on(t table) *scope {
	return &scope{session: s, aliases: []string{t.name}, inputs: []relation{t.relation}}
}
