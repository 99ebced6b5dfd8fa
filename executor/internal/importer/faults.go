package importer

import (
	"context"
	stdsql "database/sql"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// mostRowsShown bounds the report on one kind of fault.
const mostRowsShown = 5

// fault describes imported rows that must not exist.
type fault struct {
	summary string
	rows    sql.Source
	where   sql.Condition
	// what tells what is wrong with a row. It follows the row's place and key.
	what   sql.Value
	remedy string
}

// shown is a value's text form for a message.
func shown(value sql.Value, t datatype.Type) sql.Value {
	const longest = 60
	return sql.Coalesce(sql.Call("left", sql.ToText(value, t), sql.Int(longest)), sql.Text("NULL"))
}

func shownTime(value sql.Value) sql.Value { return shown(value, datatype.Of(datatype.Timestamp)) }

// place names a row of a file. It is NULL for a row of a database.
var place = sql.Concat(file, sql.Text(", data row "), sql.ToText(fileRow, datatype.Of(datatype.Bigint)))

// find returns the error that names the first rows with a fault, or nil if there are none.
func (i *importing) find(ctx context.Context, f fault) (*hcl.Diagnostic, error) {
	line := sql.Values{sql.Coalesce(sql.Concat(place, sql.Text(", with")), sql.Text("the row with"))}
	for _, c := range i.columns {
		if c.isKey {
			line = append(line, sql.Text(" "+c.name+"="), shown(c.value(), c.Type))
		}
	}
	text := sql.Concat(append(line, sql.Text(": "), f.what)...)
	query := sql.Select{
		Columns: sql.List{sql.Window{}.Whole(sql.CountAll), text},
		From:    f.rows,
		Where:   f.where,
		OrderBy: sql.List{file, fileRow, text},
		Limit:   mostRowsShown,
	}
	var count int64
	var lines []string
	err := i.Query(ctx, sql.Render(duck, query), func(r *stdsql.Rows) error {
		var line string
		err := r.Scan(&count, &line)
		lines = append(lines, line)
		return err
	})
	if err != nil || count == 0 {
		return nil, err
	}
	if count > mostRowsShown {
		lines = append(lines, fmt.Sprintf("and %s more", diag.Number(count-mostRowsShown)))
	}
	return i.errorf(f.summary, "In %s:\n\n  %s\n\n%s", i.spec.Subject(), strings.Join(lines, "\n  "), f.remedy), nil
}

// refuse returns an error for each fault that some row has, or nil.
func (i *importing) refuse(ctx context.Context, faults ...fault) error {
	var problems hcl.Diagnostics
	for _, f := range faults {
		problem, err := i.find(ctx, f)
		if err != nil {
			return err
		}
		if problem != nil {
			problems = append(problems, problem)
		}
	}
	if problems == nil {
		return nil
	}
	return problems
}
