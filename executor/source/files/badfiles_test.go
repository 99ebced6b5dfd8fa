package files_test

import (
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/state"
)

func TestBadFileIsNamedAndStoresNothingOfItsTable(t *testing.T) {
	t.Parallel()
	const header = "_op,_time,id,n\n"
	future := time.Now().UTC().Add(25 * time.Hour).Format(time.DateTime)
	for name, c := range map[string]struct{ file, content, want string }{
		"no key column": {
			file:    "t-2.csv",
			content: "_op,_time,idd,n\nI,2024-01-02,1,1\n",
			want: `data/t-2.csv, line 1: there is no column "id". ` +
				`It is part of the key of staging.t: export it, or correct key. Did you mean "idd"?`,
		},
		"no operation": {
			file:    "t-2.csv",
			content: "id,n\n1,1\n",
			want:    `data/t-2.csv, line 1: there is no column "_op"`,
		},
		"no commit time": {
			file:    "t-2.csv",
			content: "__$operation,id,n\n2,1,1\n",
			want:    `there is no column "tran_end_time". Export it by joining cdc.lsn_time_mapping`,
		},
		"duplicate column": {
			file:    "t-2.csv",
			content: "_op,_time,id,N,n\n",
			want:    `line 1: columns 4 and 5 are both called "n"`,
		},
		"unknown operation": {
			file:    "t-2.csv",
			content: "_op,_time,id,note\nI,2024-01-02,1,\"two\nlines\"\n\nX,2024-01-02,1,\n",
			want:    `data/t-2.csv, line 5, column "_op": "X" is not an operation`,
		},
		"net changes": {
			file:    "t-2.csv",
			content: "__$operation,tran_end_time,id,n\n5,2024-01-02,1,1\n",
			want:    `line 2, column "__$operation": "5" is not an operation`,
		},
		"unreadable time": {
			file:    "t-2.csv",
			content: header + "I,01/02/2024,1,1\n",
			want:    `line 2, column "_time": "01/02/2024" may have the day or the month first`,
		},
		"impossible date": {
			file:    "t-2.csv",
			content: header + "I,2024-02-30,1,1\n",
			want:    `"2024-02-30" is not a time`,
		},
		"no time": {
			file:    "t-2.csv",
			content: header + "I,,1,1\n",
			want:    `column "_time": an empty value is not a time`,
		},
		"time in the future": {
			file:    "t-2.csv",
			content: header + "I," + future + ",1,1\n",
			want:    "is more than a day ahead",
		},
		"value is cut": {
			file:    "t-2.csv",
			content: header + "I,2024-01-02,1,1\nI,2024-01-02,2,12.34\n",
			want:    `line 3, column "n": "12.34" is not a decimal(4,0)`,
		},
		"value overflows": {
			file:    "t-2.csv",
			content: header + "I,2024-01-02,1,12345\n",
			want:    `line 2, column "n": "12345" is not a decimal(4,0)`,
		},
		"no position": {
			file:    "t-2.csv",
			content: "_op,_time,_seq,id,n\nI,2024-01-02,,1,1\n",
			want:    `line 2, column "_seq": an empty value is not a position`,
		},
		"mangled LSN": {
			file:    "t-2.csv",
			content: sqlServerHeader + "\n4.2E+15,0x01,2,2024-01-02,1,1\n",
			want:    `column "__$start_lsn": "4.2E+15" is not a position`,
		},
		"other positions": {
			file:    "t-2.csv",
			content: sqlServerHeader + "\n0x01,0x01,2,2024-01-02,1,1\n",
			want:    "ordered by __$start_lsn, and those of earlier files by _seq",
		},
		"short row": {
			file:    "t-2.csv",
			content: "Title\n\n" + header + "I,2024-01-02,1,1\nTotal\n",
			want:    "line 5 has 1 fields, but the header has 4",
		},
		"long row": {
			file:    "t-2.csv",
			content: header + "I,2024-01-02,1,1,5\n",
			want:    "line 2 has 5 fields, but the header has 4",
		},
		"open quote": {
			file:    "t-2.csv",
			content: header + "I,2024-01-02,1,1\nI,2024-01-02,2,\"1\nI,2024-01-02,3,1\n",
			want:    "line 3: a quoted value is not closed",
		},
		"not UTF-8": {
			file:    "t-2.csv",
			content: "_op,_time,id,name\nI,2024-01-02,1,Caf\xe9\n",
			want:    `Line 2, column "name" is not UTF-8`,
		},
		"ambiguous NULL": {
			file:    "t-2.csv",
			content: "_op,_time,id,name\nI,2024-01-02,1,\"NULL\"\nI,2024-01-02,2,NULL\n",
			want:    `line 3, column "name": "NULL" may be a missing value or text`,
		},
		"unnamed column": {
			file:    "t-2.csv",
			content: "_op,_time,id,\nI,2024-01-02,1,x\n",
			want:    `line 2, column 4: "x" stands in a column that the header does not name`,
		},
		"row above header": {
			file:    "t-2.csv",
			content: "I,2024-01-02,1,1\n" + header,
			want:    "Line 1 looks like a row, but the header is in line 2",
		},
		"rows are missing": {
			file:    "t-2.csv",
			content: header + "I,2024-01-02,1,1\n\n(2 rows affected)\n",
			want:    "Line 4 says (2 rows affected), but there are 1",
		},
		"no header": {
			file:    "t-2.csv",
			content: "I,2024-01-02,1,1\n",
			want:    "format { header = [...] }",
		},
		"too many columns": {
			file:    "t-2.csv",
			content: "_op,_time,id" + strings.Repeat(",", 1000),
			want:    "it has 1003, and the most is 1000",
		},
		"line too long": {
			file:    "t-2.csv.gz",
			content: harness.Gzip(header + strings.Repeat("x", 33<<20)),
			want:    "Line 2 is longer than 32 MB",
		},
		"JSON array": {
			file:    "t-2.json",
			content: "[\n{}]",
			want:    "Line 1 is not one JSON object",
		},
		"JSON cut short": {
			file:    "t-2.jsonl",
			content: `{"id": 1}` + "\n" + `{"id": 2`,
			want:    "Line 2 is not one JSON object",
		},
		"JSON value": {
			file:    "t-2.jsonl",
			content: "\n" + `{"_op": "I", "_time": "2024-01-02", "id": 1, "n": 1.5}`,
			want:    `line 2, column "n": "1.5" is not a decimal(4,0)`,
		},
		"cut gzip": {
			file:    "t-2.csv.gz",
			content: harness.Gzip(header + "I,2024-01-02,1,1\n")[:40],
			want:    "data/t-2.csv.gz: it is cut short",
		},
		"not Parquet": {
			file:    "t-2.parquet",
			content: header,
			want:    "data/t-2.parquet: It is not a whole Parquet file",
		},
		"unknown format": {
			file:    "t-2.xlsx",
			content: header,
			want:    "Unknown file format: data/t-2.xlsx",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, harness.DuckDB,
				harness.Staging("t", `"id"`, `types = { n = "decimal(4,0)" }`),
				harness.Staging("good", `"id"`))
			p.File("t-1.csv", "_op,_time,_seq,id,n", "I,2024-01-01,1,1,1")
			p.File("good-1.csv", "_op,_time,id", "I,2024-01-01,1")
			p.Write("data/"+c.file, c.content)
			o := p.TryApply()
			harness.Contains(t, harness.Messages(o.Diags), c.want)
			if o.Status != state.Failed || o.Step("staging.good").Status != state.Succeeded {
				t.Errorf("steps: %+v", o.Steps)
			}
			p.Expect("SELECT table_name FROM information_schema.tables WHERE table_name = 't' UNION ALL SELECT name "+
				"FROM _chronoform.files",
				"good-1.csv")
		})
	}
}

func TestBadParquetRowIsNamed(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, `types = { n = "bigint" }`))
	p.Parquet("t-1.parquet",
		"SELECT 'I' AS _op, DATE '2024-01-01' AS _time, id, n FROM (VALUES (1, 1.0), (2, 2.5)) v (id, n)")
	_, diags := p.Plan()
	harness.Contains(t, harness.Messages(diags), `data/t-1.parquet, row 2, column "n": "2.5" is not a bigint`)
}
