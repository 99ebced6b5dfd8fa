package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestTextColumnsAreTypedFromAllTheirValues(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		cases := []struct{ first, second, typ, wantFirst, wantSecond string }{
			{
				first:      "7",
				second:     "-8",
				typ:        "bigint",
				wantFirst:  "7",
				wantSecond: "-8",
			},
			{
				first:      "7",
				second:     "007",
				typ:        "text",
				wantFirst:  "7",
				wantSecond: "007",
			},
			{
				first:      "+48",
				second:     "48",
				typ:        "text",
				wantFirst:  "+48",
				wantSecond: "48",
			},
			{
				first:      "7",
				second:     "12.50",
				typ:        "decimal(18,2)",
				wantFirst:  "7.00",
				wantSecond: "12.50",
			},
			{
				first:      ".5",
				second:     "-0.25",
				typ:        "decimal(18,2)",
				wantFirst:  "0.50",
				wantSecond: "-0.25",
			},
			{
				first:      "1",
				second:     "9223372036854775808",
				typ:        "decimal(38,0)",
				wantFirst:  "1",
				wantSecond: "9223372036854775808",
			},
			{
				first:      "1",
				second:     strings.Repeat("9", 39),
				typ:        "text",
				wantFirst:  "1",
				wantSecond: strings.Repeat("9", 39),
			},
			{
				first:      "1.5",
				second:     "2.5e-7",
				typ:        "double",
				wantFirst:  "1.5",
				wantSecond: "2.5e-07",
			},
			{
				first:      "0.1234567890123456789",
				second:     "1e-3",
				typ:        "text",
				wantFirst:  "0.1234567890123456789",
				wantSecond: "1e-3",
			},
			{
				first:      "12E3",
				second:     "1",
				typ:        "text",
				wantFirst:  "12E3",
				wantSecond: "1",
			},
			{
				first:      "true",
				second:     "FALSE",
				typ:        "boolean",
				wantFirst:  "true",
				wantSecond: "false",
			},
			{
				first:      "2024-01-31",
				second:     "2024-02-01T10:00:00.5",
				typ:        "timestamp",
				wantFirst:  "2024-01-31 00:00:00",
				wantSecond: "2024-02-01 10:00:00.5",
			},
			{
				first:      "2024-01-31",
				second:     "2024-02-30",
				typ:        "text",
				wantFirst:  "2024-01-31",
				wantSecond: "2024-02-30",
			},
			{
				first:      "2024-01-31 10:00:00.1234560",
				second:     "2024-01-31 10:00:00.1234567",
				typ:        "text",
				wantFirst:  "2024-01-31 10:00:00.1234560",
				wantSecond: "2024-01-31 10:00:00.1234567",
			},
			{
				first:      "2024-01-31 10:00:00 +01:00",
				second:     "2024-01-31T10:00:00Z",
				typ:        "timestamptz",
				wantFirst:  "2024-01-31 09:00:00+00",
				wantSecond: "2024-01-31 10:00:00+00",
			},
			{
				first:      "2024-01-31 10:00:00",
				second:     "2024-01-31T10:00:00Z",
				typ:        "text",
				wantFirst:  "2024-01-31 10:00:00",
				wantSecond: "2024-01-31T10:00:00Z",
			},
			{
				first:      "10:00:00",
				second:     "23:59:59.5",
				typ:        "time",
				wantFirst:  "10:00:00",
				wantSecond: "23:59:59.5",
			},
			{
				first:      "6F9619FF-8B86-D011-B42D-00C04FC964FF",
				second:     "",
				typ:        "uuid",
				wantFirst:  "6f9619ff-8b86-d011-b42d-00c04fc964ff",
				wantSecond: "",
			},
			{
				first:      "",
				second:     "2024-01-31",
				typ:        "date",
				wantFirst:  "",
				wantSecond: "2024-01-31",
			},
			{
				first:      `""`,
				second:     "a",
				typ:        "text",
				wantFirst:  `""`,
				wantSecond: "a",
			},
			{
				first:      `""`,
				second:     "3",
				typ:        "bigint",
				wantFirst:  "",
				wantSecond: "3",
			},
			{
				first:      "",
				second:     "",
				typ:        "text",
				wantFirst:  "",
				wantSecond: "",
			},
		}
		header := "_op,_time,id"
		rows := [2]string{"I,2024-01-01,1", "I,2024-01-02,2"}
		want := [2]string{"1", "2"}
		var types []string
		for i, c := range cases {
			header += fmt.Sprintf(",c%d", i)
			rows[0] += "," + c.first
			rows[1] += "," + c.second
			want[0] += "," + c.wantFirst
			want[1] += "," + c.wantSecond
			types = append(types, c.typ)
		}
		arrivals := map[string][][]int{"at once": {{0, 1}}, "in order": {{0}, {1}}, "reversed": {{1}, {0}}}
		for name, runs := range arrivals {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
				for _, run := range runs {
					for _, i := range run {
						p.File(fmt.Sprintf("t-%d.csv", i), header, rows[i])
					}
					p.Apply()
				}
				if got, want := p.ColumnTypes(), w.StoredTypes(strings.Join(types, " ")); got != want {
					t.Errorf("types are\n%s, want\n%s", got, want)
				}
				p.Expect("SELECT * FROM t", want[:]...)
			})
		}
	})
}

func TestParquetTypes(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.Parquet("t-1.parquet", `SELECT 'I' AS _op, TIMESTAMP_NS '2024-01-01' AS _time, 1::TINYINT AS id,
		1.5::DECIMAL(5,2) AS money, 2::INTEGER AS grows, '007' AS code,
		TIMESTAMP_NS '2024-01-01 10:00:00.5' AS whole, TIMESTAMP_NS '2024-01-01 10:00:00.123456789' AS fine,
		[1, 2] AS list, '\x01'::BLOB AS bytes, '{"a": 1}'::JSON AS doc, NULL AS later, 9 AS file_row_number`)
	harness.Contains(t, strings.Join(harness.Change(p.Apply().Plan, "staging.t").Notes, "\n"),
		`Column "fine" is kept as text`,
		`Column "list" is kept as text`)
	p.Parquet("t-2.parquet",
		"SELECT 'I' AS _op, TIMESTAMP '2024-01-02' AS _time, 2 AS id, 1234567.25::DECIMAL(9,2) AS money, "+
			"0.5::DECIMAL(2,1) AS grows, true AS later")
	p.File("t-3.csv", "_op,_time,id,bytes", "D,2024-01-03,2,")
	p.Apply()
	const want = "decimal(9,2) decimal(20,1) text timestamp text text binary json boolean bigint"
	if got := p.ColumnTypes(); got != want {
		t.Errorf("types are %s, want %s", got, want)
	}
	p.ExpectTimeline("staging.t",
		`1,1.50,2.0,007,2024-01-01 10:00:00.5,2024-01-01 10:00:00.123456789,[1, 2],0x01,{"a": 1},,9,01-01,open`,
		"2,1234567.25,0.5,,,,,,,true,,01-02,01-03")
}

func TestTypeThatWidensToTextIsExplained(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`),
		harness.Serving("aggregate", "s", "from = staging.t", "columns = { total = sum(n) }"))
	p.File("t-1.csv", "_op,_time,id,n", "I,2024-01-01,1,1")
	p.Apply()
	p.File("t-2.csv", "_op,_time,id,n", "I,2024-01-02,2,2", "I,2024-01-02,3,1O")
	plan, diags := p.Plan()
	if !harness.Change(plan, "staging.t").Blocked {
		t.Error("the table is not blocked")
	}
	harness.Contains(t, harness.Messages(diags),
		`Column becomes text`,
		`sum() needs a number, but n is text. Column "n" is text, since data/t-2.csv, line 3 has "1O".`)
}

func TestInferredTypeNeverMergesKeys(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
		p.File("t-1.csv", "_op,_time,id", "I,2024-01-01,1.10")
		p.Apply()
		p.File("t-2.csv", "_op,_time,id", "I,2024-01-02,1.1")
		harness.Contains(t, p.TryApply().Step("staging.t").Error, `key column "id" has both 1.1 and 1.10; set its type`)
		p.Define(harness.Staging("t", `"id"`, `types = { id = "text" }`))
		p.Apply()
		p.ExpectTimeline("staging.t", "1.10,01-01,open", "1.1,01-02,open")
	})
}

func TestIntegersWrittenAsDoublesKeepTheirKeys(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
		p.Parquet("t-1.parquet", "SELECT 'I' AS _op, DATE '2024-01-01' AS _time, 1::BIGINT AS id, 5::BIGINT AS v")
		p.Apply()
		p.Parquet("t-2.parquet", "SELECT 'D' AS _op, DATE '2024-01-02' AS _time, 1::DOUBLE AS id, NULL::DOUBLE AS v")
		p.Apply()
		p.ExpectTimeline("staging.t", "1.0,5,01-01,01-02")
	})
}
