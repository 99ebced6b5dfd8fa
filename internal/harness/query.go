package harness

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/inspect"
)

// Table collects the result of a query.
type Table struct {
	// Columns holds the result's names and types.
	Columns []expr.Column
	// Rows holds the RowText of each row.
	Rows []string
}

// Header implements warehouse.Result.
func (t *Table) Header(columns []expr.Column) error {
	t.Columns = columns
	return nil
}

// Row implements warehouse.Result.
func (t *Table) Row(values []sql.NullString) error {
	t.Rows = append(t.Rows, RowText(values))
	return nil
}

// RowText joins a row's values by commas, with nothing for NULL and "" for the empty string.
func RowText(values []sql.NullString) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.String
		if value.Valid && value.String == "" {
			texts[i] = `""`
		}
	}
	return strings.Join(texts, ",")
}

// Rows returns the rows of one query, as Query does.
func (p *Project) Rows(query string) []string {
	p.T.Helper()
	return p.Query(query)[0].Rows
}

// Query returns the result of each query, with its rows sorted. A table's bare name stands for its current rows.
//
// The queries are in DuckDB's dialect on every warehouse. On a server they run on copies of the tables that they name,
// and only a query of information_schema runs in the warehouse itself.
func (p *Project) Query(queries ...string) (results []Table) {
	p.T.Helper()
	unwatched := *p
	unwatched.Spy = nil
	unwatched.Open(warehouse.Read, func(opened *executor.Project) {
		if p.Warehouse != DuckDB {
			results = p.queryCopies(opened, queries)
			return
		}
		for _, text := range queries {
			var result Table
			p.Must(browse(opened, text, &result))
			results = append(results, result)
		}
	})
	for _, result := range results {
		slices.Sort(result.Rows)
	}
	return results
}

func browse(opened *executor.Project, text string, result warehouse.Result) error {
	query, err := opened.NewQuery(context.Background(), text, inspect.Moment{})
	if err != nil {
		return err
	}
	return opened.Browse(context.Background(), query, result)
}

func (p *Project) queryCopies(opened *executor.Project, queries []string) []Table {
	p.T.Helper()
	results := make([]Table, len(queries))
	p.Must(withDuckDB("", func(local warehouse.Session) error {
		m := &mirror{warehouse: p.Warehouse, remote: opened, local: local, copied: map[string]bool{}}
		for i, text := range queries {
			if err := m.query(text, &results[i]); err != nil {
				return err
			}
		}
		return nil
	}))
	return results
}

// mirror is a DuckDB in memory that copies a server's tables as queries name them.
type mirror struct {
	warehouse Warehouse
	remote    *executor.Project
	local     warehouse.Session
	copied    map[string]bool
}

// qualifiedName matches a table in one of a project's schemas. Its group is the schema.
var qualifiedName = regexp.MustCompile(`\b(\w*(?:changes|staging|serving|_chronoform))\.(?:\w+|"[^"]+")`)

func (m *mirror) query(text string, result *Table) error {
	if strings.Contains(text, "information_schema") {
		return browse(m.remote, text, result)
	}
	ctx := context.Background()
	query, err := m.remote.NewQuery(ctx, text, inspect.Moment{})
	if err != nil {
		return err
	}
	for _, match := range qualifiedName.FindAllStringSubmatch(text, -1) {
		if _, err := m.local.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+match[1]); err != nil {
			return err
		}
		if err := m.copy(match[0]); err != nil {
			return err
		}
	}
	for _, view := range query.Views {
		if err := m.copy(dialect.DuckDB{}.Ident(view.Name)); err != nil {
			return err
		}
	}
	return m.local.Browse(ctx, inspect.Query{SQL: text}, result)
}

func (m *mirror) copy(name string) error {
	if m.copied[name] {
		return nil
	}
	m.copied[name] = true
	var table tableCopy
	if err := browse(m.remote, "SELECT * FROM "+m.warehouse.Cased(name), &table); err != nil {
		return err
	}
	_, err := m.local.Exec(context.Background(), table.create(name))
	return err
}

// tableCopy collects a table's rows as DuckDB's literals.
type tableCopy struct {
	columns []expr.Column
	rows    []string
}

func (c *tableCopy) Header(columns []expr.Column) error {
	c.columns = columns
	// VALUES needs a row even for an empty table, so the first row is one of NULLs that create skips.
	return c.Row(make([]sql.NullString, len(columns)))
}

func (c *tableCopy) Row(values []sql.NullString) error {
	literals := make([]string, len(values))
	for i, value := range values {
		literals[i] = Either(value.Valid, dialect.DuckDB{}.Text(value.String), "NULL")
	}
	c.rows = append(c.rows, "("+strings.Join(literals, ", ")+")")
	return nil
}

// create returns the statement that makes the copy under a name.
func (c *tableCopy) create(name string) string {
	var d dialect.DuckDB
	var aliases, typed []string
	for i, column := range c.columns {
		alias := fmt.Sprintf("c%d", i)
		aliases = append(aliases, alias)
		typed = append(typed, d.FromText(alias+"::VARCHAR", column.Type)+" AS "+d.Ident(column.Name))
	}
	return fmt.Sprintf("CREATE TABLE %s AS SELECT %s FROM (VALUES %s) v (%s) OFFSET 1",
		name, strings.Join(typed, ", "), strings.Join(c.rows, ", "), strings.Join(aliases, ", "))
}
