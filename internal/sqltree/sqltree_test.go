package sqltree_test

import (
	"strings"
	"testing"

	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
)

var (
	orders = sql.Table{Schema: "staging", Name: "orders"}
	id     = sql.Plain("id")
	one    = sql.Int(1)
)

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestRender(t *testing.T) {
	t.Parallel()
	ids := sql.Named("ids", sql.Select{Columns: id, From: orders})
	counter := &sql.With{Name: "counter", Columns: sql.Columns{id}}
	counter.Query = sql.UnionAll{sql.Select{Columns: one}, sql.Select{Columns: sql.Add(id, one), From: counter}}

	for name, test := range map[string]struct {
		statement sql.Statement
		want      string
	}{
		"empty parts leave no trace": {
			sql.Select{Columns: sql.List{nil, sql.Columns{}, id}, From: orders, Where: sql.And{nil, sql.And{}}},
			`SELECT id FROM "staging"."orders" r`,
		},
		"no alternative never holds": {
			sql.Select{Columns: one, Where: sql.Or{}},
			`SELECT 1 WHERE FALSE`,
		},
		"operands keep their grouping": {
			sql.Select{
				Columns: sql.Multiply(sql.Subtract(id, sql.Negate(sql.Int(-1))), id),
				Where:   sql.And{sql.Or{sql.IsNull(id), sql.Eq(id, one)}, sql.Not(sql.Between(id, one, one))},
			},
			`SELECT ((id - (- -1)) * id) WHERE (id IS NULL OR id = 1) AND NOT (id >= 1 AND id <= 1)`,
		},
		"users' names and texts stay what they are": {
			sql.Select{Columns: sql.As(sql.Text("it's WITH"), sql.Ident(`a"b`))},
			`SELECT 'it''s WITH' AS "a""b"`,
		},
		"a named subquery is defined once, in the one WITH": {
			sql.Rows(sql.Named("ids", sql.Rows(ids)), sql.In(id, sql.Select{Columns: id, From: ids})),
			`WITH q_ids_2 AS ( SELECT id FROM "staging"."orders" r), q_ids AS ( SELECT r.* FROM q_ids_2 r) ` +
				`SELECT r.* FROM q_ids r WHERE id IN (SELECT id FROM q_ids_2 r)`,
		},
		"a subquery that reads itself is recursive": {
			sql.Rows(counter),
			`WITH RECURSIVE q_counter (id) AS ( SELECT 1 UNION ALL SELECT (id + 1) FROM q_counter r) ` +
				`SELECT r.* FROM q_counter r`,
		},
		"the WITH of an insert follows its columns": {
			sql.Insert{Table: sql.Temporary("cf_ids"), Columns: id, Rows: sql.Rows(ids)},
			`INSERT INTO cf_ids (id) WITH q_ids AS ( SELECT id FROM "staging"."orders" r) SELECT r.* FROM q_ids r`,
		},
		"frames and the place of NULL are written out": {
			sql.Select{Columns: sql.Window{OrderBy: sql.Descending(id)}.SoFar(sql.CountAll)},
			`SELECT COUNT(*) OVER (ORDER BY id DESC NULLS LAST ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := oneLine(sql.Render(dialect.DuckDB{}, test.statement)); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestAnArgumentReplacesOnlyItsOwnParameter(t *testing.T) {
	t.Parallel()
	least := sql.Select{Columns: sql.Min(id), From: orders}
	bound, unbound := &sql.Param{Query: least}, &sql.Param{Query: least}
	statement := sql.Select{Columns: sql.List{bound, unbound}}

	got := oneLine(sql.RenderWith(dialect.DuckDB{}, statement, sql.Arguments{bound: sql.Int(7)}))
	if want := `SELECT 7, (SELECT MIN(id) FROM "staging"."orders" r)`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
