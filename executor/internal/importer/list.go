package importer

import (
	"context"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// List is the rows of a file of values. Close removes its copy.
type List struct {
	// Columns holds the names in its header, and Rows a text for each.
	Columns []string
	Rows    warehouse.LocalRows
	dir     string
}

// Close removes the list's copy.
func (l *List) Close() error { return os.RemoveAll(l.dir) }

// ReadList reads a file whose header names some of a table's columns, as a source of files would. Each row must have
// all its values. After an error it returns nil.
func (r Reader) ReadList(ctx context.Context, path string, columns []expr.Column) (*List, hcl.Diagnostics) {
	from := hclspec.Source{Path: filepath.Dir(path)}
	from.Type = hclspec.Files
	from.Timezone = "UTC"
	block := &hclspec.Staging{
		Block:   hclspec.Block{Name: "list"},
		Source:  hclspec.Reference{Address: from.Address()},
		Files:   hclspec.QuotePattern(filepath.Base(path)),
		Capture: hclspec.Changes,
		Types:   map[string]datatype.Type{},
	}
	for _, c := range columns {
		block.Types[c.Name] = c.Type
		if c.Type.Kind == datatype.Null {
			block.Types[c.Name] = datatype.Of(datatype.Text)
		}
	}
	request := extraction{source: from, block: block, hasPlainRows: func([]string, bool) bool { return true }}
	list := &List{}
	var problems hcl.Diagnostics
	list.dir, problems = r.extract(ctx, request, func(e *extract) error {
		list.Columns = e.shape.Names()
		return e.writeTexts(ctx)
	})
	if problems.HasErrors() {
		return nil, problems
	}
	list.Rows = warehouse.LocalRows("FROM " + reader(list.dir))
	return list, problems
}

// writeTexts saves the rows with each value as text. An empty one would match every row that has none.
func (e *extract) writeTexts(ctx context.Context) error {
	rows, err := e.settle(ctx, nil)
	if err != nil {
		return err
	}
	var texts sql.List
	var lacksValue sql.Or
	for _, c := range e.table.Columns {
		text := sql.ToText(sql.Plain(c.Name), c.Type)
		texts = append(texts, sql.As(text, sql.Plain(c.Name)))
		lacksValue = append(lacksValue, sql.Eq(sql.Coalesce(text, sql.Text("")), sql.Text("")))
	}
	complaint := sql.Concat(place, sql.Text(" has an empty value; fill it in, or remove the row"))
	guard := sql.Select{Columns: complaint, From: rows, Where: lacksValue, OrderBy: fileRow, Limit: 1}
	if err := e.Guard(ctx, sql.Render(duck, guard)); err != nil {
		return err
	}
	return e.write(ctx, sql.Select{Distinct: true, Columns: texts, From: rows})
}
