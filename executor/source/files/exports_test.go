package files_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestTextFormsOfOneFile(t *testing.T) {
	t.Parallel()
	const clean = "_op,_time,id,name,net\nI,2024-01-01 00:00:00,1,Café,1.50\nU,2024-01-02 00:00:00,1,Café,\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, c := range map[string]struct{ file, content, format string }{
		"byte-order mark and CRLF": {
			file:    "t-1.csv",
			content: "\ufeff" + replace("\n", "\r\n"),
			format:  "",
		},
		"UTF-16": {
			file:    "t-1.CSV",
			content: utf16,
			format:  "",
		},
		"Windows-1252": {
			file:    "t-1.csv",
			content: replace("é", "\xe9"),
			format:  `encoding = "windows-1252"`,
		},
		"semicolons": {
			file:    "t-1.csv",
			content: replace(",", ";"),
			format:  "",
		},
		"tabs, gzipped": {
			file:    "t-1.tsv.gz",
			content: harness.Gzip(replace(",", "\t")),
			format:  "",
		},
		"named delimiter": {
			file:    "t-1.csv",
			content: replace(",", "~"),
			format:  `delimiter = "~"`,
		},
		"header case and spaces": {
			file:    "t-1.csv",
			content: replace("_op,_time,id,name", "_OP, _Time ,ID,Name"),
			format:  "",
		},
		"operation words": {
			file:    "t-1.csv",
			content: replace("I,", "Insert,", "U,", "UPDATE,"),
			format:  "",
		},
		"blank rows": {
			file:    "t-1.csv",
			content: replace("\nU", "\n\n,,,,\nU") + "\n\n",
			format:  "",
		},
		"no last line break": {
			file:    "t-1.csv",
			content: strings.TrimSpace(clean),
			format:  "",
		},
		"trailing delimiter": {
			file:    "t-1.csv",
			content: replace("\n", ",\n"),
			format:  "",
		},
		"every field quoted": {
			file:    "t-1.csv",
			content: strings.TrimSuffix(`"`+replace(",", `","`, "\n", "\"\n\""), `"`),
			format:  "",
		},
		"the word NULL": {
			file:    "t-1.csv",
			content: replace("é,\n", "é,NULL\n"),
			format:  `null = "NULL"`,
		},
		"other column names": {
			file:    "t-1.csv",
			content: replace("_op", "action", "_time", "at"),
			format:  "operation = \"Action\"\ntime = \"at\"",
		},
		"title and footer": {
			file: "t-1.csv",
			content: "Changes of t,,,,\nExported,2024-02-01,,,\n\n" + clean +
				"\n(2 rows affected)\n\nCompletion time: 2024-02-01T10:00:00.1+01:00\n",
			format: "",
		},
		"delimiter hint": {
			file:    "t-1.csv",
			content: "sep=~\n" + replace(",", "~"),
			format:  "",
		},
		"header repeated": {
			file:    "t-1.csv",
			content: replace("\nU", "\n_op,_time,id,name,net\nU"),
			format:  "",
		},
		"all line ends": {
			file:    "t-1.csv",
			content: replace("net\n", "net\r", "1.50\n", "1.50\r\n"),
			format:  "",
		},
		"spaces after commas": {
			file:    "t-1.csv",
			content: replace(",Café", `, "Café"`, ",", ", "),
			format:  "",
		},
		"decimal commas": {
			file:    "t-1.csv",
			content: replace(",", ";", "1.50", "1,50"),
			format:  "",
		},
		"named decimal comma": {
			file:    "t-1.csv",
			content: replace("1.50", `"1,50"`),
			format:  `decimal_separator = ","`,
		},
		"dates with dots": {
			file:    "t-1.csv",
			content: replace("2024-01-01 00:00:00", "01.01.2024 0:00", "2024-01-02 00:00:00", "2.1.2024"),
			format:  "",
		},
		"dates with names": {
			file:    "t-1.csv",
			content: replace("2024-01-01 00:00:00", "Jan  1 2024 12:00:00:000AM", "2024-01-02 00:00:00", "02-JAN-2024"),
			format:  "",
		},
		"named date format": {
			file:    "t-1.csv",
			content: replace("2024-01-01 00:00:00", "1/1/24 12:00 AM", "2024-01-02 00:00:00", "1/2/24"),
			format:  `date_format = "MM/DD/YY hh:mm"`,
		},
		"sqlcmd": {
			file: "t-1.txt",
			content: "_op,_time     ,id ,name  ,net \n---,----------,---,------,----\nI  ,2024-01-01, " +
				" 1,Café  ,1.50\nU  ,2024-01-02,  1,Café  ,NULL\n\n(2 rows affected)\n",
			format: "",
		},
		"SSMS report": {
			file: "t-1.rpt",
			content: "_op _time      id name  net\n--- ---------- -- ----- ----\nI   2024-01-01 1  Café  1.50\nU   " +
				"2024-01-02 1  Café  NULL\n",
			format: "",
		},
		"bcp": {
			file:    "t-1.bcp",
			content: replace("_op,_time,id,name,net\n", "", ",", "\t", "\n", "\r\n"),
			format:  "header = [\"_op\", \"_time\", \"id\", \"name\", \"net\"]\nquoted = false",
		},
		"JSON Lines, gzipped": {
			file: "t-1.jsonl.gz",
			content: harness.Gzip(`{"_op": "I", "_time": "2024-01-01", "id": 1, "name": "Caf\u00e9", "net": 1.50}` +
				"\n\n" + `{"id": 1, "Name": "Café", "_op": "U", "_time": "2024-01-02"}`),
			format: "",
		},
		"glob characters in name": {
			file:    "t-[1]*'?.csv",
			content: clean,
			format:  "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, "format {", c.format, "}"))
			p.Write("data/"+c.file, c.content)
			p.Apply()
			p.ExpectTimeline("staging.t", "1,Café,1.50,01-01,01-02", "1,Café,,01-02,open")
		})
	}
}

func TestRegionalTextForms(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		for name, c := range map[string]struct{ delimiter, values, setting, want string }{
			"thousands": {
				delimiter: ";",
				values:    "1.234,50 | -7",
				setting:   "",
				want:      "-7.00 1234.50",
			},
			"thousands and points": {
				delimiter: ";",
				values:    "1,234.50 | 1'000",
				setting:   "",
				want:      "1000.00 1234.50",
			},
			"quoted thousands": {
				delimiter: ",",
				values:    `"1,062.90" | 5`,
				setting:   "",
				want:      "1062.90 5.00",
			},
			"plain decimals": {
				delimiter: ";",
				values:    "1.234 | 0.5",
				setting:   "",
				want:      "0.500 1.234",
			},
			"thousands or decimals": {
				delimiter: ";",
				values:    "1.234 | 5",
				setting:   "",
				want: `line 2, column "v": "1.234" can be read in more than one way. ` +
					`Settle it with format { decimal_separator`,
			},
			"settled as thousands": {
				delimiter: ";",
				values:    "1.234 | 5",
				setting:   `format { decimal_separator = "," }`,
				want:      "1234 5",
			},
			"settled as decimals": {
				delimiter: ";",
				values:    "1.234 | 5",
				setting:   `format { decimal_separator = "." }`,
				want:      "1.234 5.000",
			},
			"a list or a number": {
				delimiter: ",",
				values:    `"1,2" | "3,4"`,
				setting:   "",
				want:      `If it is text, set types = { "v" = "text" }`,
			},
			"settled as text": {
				delimiter: ";",
				values:    "1,2 | 3,4",
				setting:   `types = { v = "text" }`,
				want:      "1,2 3,4",
			},
			"telephone numbers": {
				delimiter: ";",
				values:    "600 100 200 | 1 234",
				setting:   "",
				want:      "1 234 600 100 200",
			},
			"addresses and versions": {
				delimiter: ";",
				values:    "10.0.0.1 | 1.2.3",
				setting:   "",
				want:      "1.2.3 10.0.0.1",
			},
			"an address or thousands": {
				delimiter: ";",
				values:    "192.168.100.200 | 5",
				setting:   "",
				want:      `"192.168.100.200" may be a number. If so, set format { decimal_separator = "," }`,
			},
			"decimal commas amid tabs": {
				delimiter: "\t",
				values:    "1.012,50 | 5",
				setting:   `types = { v = "decimal(18,2)" }`,
				want:      "1012.50 5.00",
			},
			"the separator is contradicted": {
				delimiter: ",",
				values:    "1.125 | 2.5",
				setting:   `format { decimal_separator = "," }`,
				want:      `"1.125" has thousands by decimal_separator`,
			},
			"plain beside the setting": {
				delimiter: ",",
				values:    "1.25 | 2.5",
				setting:   `format { decimal_separator = "," }`,
				want:      "1.25 2.50",
			},
			"dots against the setting": {
				delimiter: ",",
				values:    "01.02.2024 | 13.02.2024",
				setting:   `format { date_format = "MM.DD.YYYY" }`,
				want:      `"13.02.2024" does not fit date_format`,
			},
			"a day tells the order": {
				delimiter: ",",
				values:    "01/02/2024 | 13/02/2024",
				setting:   "",
				want:      "2024-02-01 2024-02-13",
			},
			"so does a month": {
				delimiter: ",",
				values:    "1/2/2024 1:05 PM | 1/13/2024 12:00:01.5 AM",
				setting:   "",
				want:      "2024-01-02 13:05:00 2024-01-13 00:00:01.5",
			},
			"nothing tells the order": {
				delimiter: ",",
				values:    "01/01/2024 | 01/02/2024",
				setting:   "",
				want: `line 3, column "v": "01/02/2024" may have the day or the month first. ` +
					`Settle it with format { date_format`,
			},
			"settled order": {
				delimiter: ",",
				values:    "01/01/2024 | 01/02/2024",
				setting:   `format { date_format = "%d/%m/%Y" }`,
				want:      "2024-01-01 2024-02-01",
			},
			"the setting is contradicted": {
				delimiter: ",",
				values:    "01/01/2024 | 01/13/2024",
				setting:   `format { date_format = "DD/MM/YYYY" }`,
				want:      `"01/13/2024" does not fit date_format`,
			},
			"short years": {
				delimiter: ",",
				values:    "31-Jan-24 | 1-Feb-24",
				setting:   "",
				want:      "does not tell day, month and century",
			},
			"compact dates": {
				delimiter: ",",
				values:    "20240131 | 20240201",
				setting:   "types = { v = \"date\" }\nformat { date_format = \"YYYYMMDD\" }",
				want:      "2024-01-31 2024-02-01",
			},
			"no such hour": {
				delimiter: ",",
				values:    "31.01.2024 25:00 | 01.02.2024",
				setting:   "",
				want:      "01.02.2024 31.01.2024 25:00",
			},
			"bcp's empty string": {
				delimiter: "\t",
				values:    "\x00 | \"a",
				setting:   "format { quoted = false }",
				want:      `"" "a`,
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p := harness.NewProject(t, w, harness.Staging("t", `"id"`, c.setting))
				lines := []string{strings.ReplaceAll("_op,_time,id,v", ",", c.delimiter)}
				for i, value := range strings.Split(c.values, " | ") {
					lines = append(lines, strings.Join([]string{"I", "2024-01-01", fmt.Sprint(i), value}, c.delimiter))
				}
				p.File("t-1.csv", lines...)
				if o := p.TryApply(); o.Diags.HasErrors() {
					harness.Contains(t, harness.Messages(o.Diags), c.want)
				} else if got := strings.Join(p.Rows("SELECT v FROM t"), " "); got != c.want {
					t.Errorf("got %s, want %s", got, c.want)
				}
			})
		}
	})
}

func TestAmbiguousExportsAreRefused(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, harness.BySnapshots))
	for text, want := range map[string]string{
		"id;day;v\n1;24.12;1.500\n2;31.10;800":      `"1.500" can be read in more than one way`,
		"id,a,b\n1,x,y\nid,b,a\n2,y,x":              "Line 3 is the header again",
		"id       v\n-------- ---\n1        a\nb\n": "Line 4 does not line up",
		"Sorted by,id,up\nid,name,price\n1,a,5":     "line 1 and line 2 may be the header",
		"id,v\n1.23457E+15,a":                       "is how a spreadsheet rounds a long number",
		"i\x00d\x00\n\x00":                          `encoding = "utf-16le"`,
	} {
		p.Write("data/t-2024-01-01.csv", text)
		p.Fails(want)
	}
	p.Write("data/t-2024-01-01.csv",
		"id\n--\n1\n2\n\n(2 Zeilen betroffen)\n\nAbschlusszeit: 2024-01-01T10:00:00.1234567+01:00\n")
	p.Apply()
	p.Expect("FROM t", "1", "2")
}

func TestFilesOfOneTableMayDifferInTextForm(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, `format { encoding = "windows-1252" }`))
	p.File("t-1.csv", "_op;_time;id;name;v", "I;2024-01-01;1;Ren\xe9;1.062,90")
	p.File("t-2.csv", "_op,_time,id,name,v", "I,2024-01-01,2,René,2.50")
	harness.Contains(t, fmt.Sprint(harness.Change(p.Apply().Plan, "staging.t").Notes),
		`Column "v" of data/t-1.csv is respelled: 1.062,90 as 1062.90.`)
	p.Expect("FROM t", "1,René,1062.90", "2,René,2.50")
}

func TestDumpWithATitleAndOtherColumns(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, harness.BySnapshots))
	p.File("t-2024-01-01.csv", "id,net,due", "1,1200.50,2024-02-01")
	p.Apply()
	p.File("t-2024-01-02.csv",
		"Open items",
		"",
		"Due; NET ;Id;Note",
		"01.02.2024;1.200,50;1;",
		";;;",
		"(1 Zeile betroffen)")
	p.Apply()
	p.ExpectTimeline("staging.t", "1,1200.50,2024-02-01,,01-01,open")
}
