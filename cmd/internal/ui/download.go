package ui

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"regexp"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// A download is held in memory, so it has at most so many rows and bytes.
const (
	mostDownloaded      = 100_000
	mostDownloadedBytes = 200 << 20
)

var errDownloadTooLarge = fmt.Errorf("a download has at most %s and %d MB. Filter the rows, "+
	`or use "chronoform query -format csv"`, diag.Count(mostDownloaded, "row"), mostDownloadedBytes>>20)

// byteOrderMark makes a spreadsheet read the file as UTF-8.
const byteOrderMark = "\uFEFF"

// download answers with all rows that a request asks for, or with none.
func (v *visit) download(ctx context.Context) (answer, error) {
	csv := bytes.NewBufferString(byteOrderMark)
	var name string
	err := v.withTable(ctx, func(a *audit.Auditor, t audit.Table) error {
		r, err := v.params.rowsRequest(ctx, a, t)
		if err != nil {
			return err
		}
		name = t.Address.String()
		if r.At != nil {
			name += r.At.Format(" at 2006-01-02 15.04.05 UTC")
		}
		columns := columnsOf(t)
		fields := make([]sql.NullString, len(columns))
		for i, column := range columns {
			fields[i] = sql.NullString{String: inert(column.Name), Valid: true}
		}
		csv.WriteString(view.CSVLine(fields) + "\n")

		rows := 0
		r.Limit = mostDownloaded + 1
		return a.ReadRows(ctx, t, r.RowsOptions, func(version audit.Version) error {
			if rows++; rows > mostDownloaded || csv.Len() > mostDownloadedBytes {
				return badRequest(errDownloadTooLarge)
			}
			for i, column := range columns {
				fields[i] = version.Row[column.index]
				if !column.Type.Numeric() {
					fields[i].String = inert(fields[i].String)
				}
			}
			csv.WriteString(view.CSVLine(fields) + "\n")
			return nil
		})
	})
	return answer{contentType: "text/csv; charset=utf-8", filename: name + ".csv", body: csv.Bytes()}, err
}

// formulaStart matches where a spreadsheet could see one. Where lists are separated by semicolons, it does not mind the
// quotes around a field, so a cell can also start after a separator or a line break within the text.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([\p{Z}"]*[-=+@＝＋－＠])`)

// inert puts an apostrophe before all that could start a formula.
func inert(text string) string { return formulaStart.ReplaceAllString(text, "$1'$2") }
