package files_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

// envelope writes a PostgreSQL connector's event on a day of January 2024.
func envelope(op string, day, lsn int, before, after string) string {
	const source = `{"connector": "postgresql", "ts_ms": %d, "schema": "public", "table": "t", "lsn": %d}`
	return fmt.Sprintf(`{"before": %s, "after": %s, "source": %s, "op": %q, "ts_ms": 1}`,
		before, after, fmt.Sprintf(source, harness.Day(day).UnixMilli(), lsn), op)
}

func TestDebeziumInAnyOrderOfArrival(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		const unchanged = `"__debezium_unavailable_value"`
		files := [][]string{
			{
				envelope("r", 1, 100, "null", `{"id": 1, "n": 1, "doc": "big"}`),
				envelope("r", 1, 100, "null", `{"id": 2, "n": 1, "doc": null}`),
				// This change was written before the snapshot, and committed after it.
				envelope("u", 2, 90, "null", `{"id": 2, "n": 2, "doc": `+unchanged+`}`),
			},
			{
				envelope("u", 3, 200, "null", `{"id": 1, "n": 2, "doc": "bigger"}`),
				envelope("c", 3, 210, "null", `{"id": 3, "n": 1, "doc": "x"}`),
			},
			{
				envelope("u", 4, 300, "null", `{"id": 1, "n": 3, "doc": `+unchanged+`}`),
				envelope("d", 4, 310, `{"id": 2, "n": 0, "doc": ""}`, "null"),
				"null",
				`{"schema": null, "payload": null}`,
			},
			{`{"payload": ` + envelope("t", 5, 400, "null", "null") + "}"},
			{
				envelope("c", 6, 500, "null", `{"id": 1, "n": 4, "doc": "new"}`),
				envelope("u", 7, 600, `{"id": 1, "n": 4, "doc": "new"}`, `{"id": 5, "n": 4, "doc": `+unchanged+`}`),
			},
		}
		// Each word lists the files of one run.
		for _, runs := range []string{"01234", "0 1 2 3 4", "0 4 3 2 1"} {
			p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
			for run := range strings.FieldsSeq(runs) {
				for _, i := range run {
					p.File(fmt.Sprintf("t-%c.jsonl", i), files[i-'0']...)
				}
				p.Apply()
			}
			p.ExpectTimeline("staging.t",
				"1,1,big,01-01,01-03",
				"1,2,bigger,01-03,01-04",
				"1,3,bigger,01-04,01-05",
				"1,4,new,01-06,01-07",
				"2,1,,01-01,01-02",
				"2,2,,01-02,01-04",
				"3,1,x,01-03,01-05",
				"5,4,new,01-07,open")
			p.ExpectFindings("")
		}
	})
}

func TestDebeziumValueThatWasNeverSeenWaitsForItsFile(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, `types = { doc = "bigint" }`))
	p.File("t-2.jsonl", envelope("u", 2, 200, "null", `{"id": 1, "n": 2, "doc": "__debezium_unavailable_value"}`))
	p.Fails(`t-2.jsonl, data row 1 says that "doc" has not changed`)
	p.File("t-1.jsonl", envelope("c", 1, 100, "null", `{"id": 1, "n": 1, "doc": 7}`))
	p.Apply()
	p.ExpectTimeline("staging.t", "1,1,7,01-01,01-02", "1,2,7,01-02,open")
}

func TestDebeziumChangeAmidTheSnapshotInAFileOfItsOwn(t *testing.T) {
	t.Parallel()
	snapshot := envelope("r", 1, 100, "null", `{"id": 1, "v": "a"}`)
	change := envelope("u", 2, 90, "null", `{"id": 1, "v": "b"}`)
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.File("t-1.jsonl", snapshot)
	p.File("t-2.jsonl", change)
	p.File("t-3.jsonl",
		envelope("r", 3, 0, "null", `{"id": 2, "v": "incremental"}`),
		envelope("u", 4, 200, "null", `{"id": 2, "v": "c"}`))
	p.Apply()
	p.ExpectTimeline("staging.t", "1,a,01-01,01-02", "1,b,01-02,open", "2,incremental,01-03,01-04", "2,c,01-04,open")
	p.File("t-4.jsonl", strings.Replace(envelope("t", 5, 300, "null", "null"), `"table": "t"`, `"table": "other"`, 1))
	p.Refused(`it has those of "public.other"`, "format { tables")
	p.Define(harness.Staging("t", `"id"`, `format { tables = ["public.t", "public.other"] }`))
	p.Apply()
	p.Expect("FROM t")

	late := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	late.File("t-2.jsonl", change)
	late.Apply()
	late.File("t-1.jsonl", snapshot)
	late.Apply()
	late.ExpectTimeline("staging.t", "1,a,01-01,01-02", "1,b,01-02,open")
}

func TestDebeziumUnchangedValueFollowsAChangeOfKey(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		move := func(on, from, to int) string {
			return envelope("d", on, 100*on, fmt.Sprintf(`{"id": %d}`, from), "null") + "\n" +
				envelope("c", on, 100*on, "null", fmt.Sprintf(`{"id": %d, "doc": "__debezium_unavailable_value"}`, to))
		}
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
		p.File("t-2.jsonl", move(2, 1, 2), move(3, 2, 3))
		p.Fails("Add the file that has one")
		p.File("t-1.jsonl", envelope("c", 1, 100, "null", `{"id": 1, "doc": "big"}`))
		p.Apply()
		p.File("t-3.jsonl", move(4, 3, 1))
		p.Apply()
		p.ExpectTimeline("staging.t", "1,big,01-01,01-02", "2,big,01-02,01-03", "3,big,01-03,01-04", "1,big,01-04,open")
		p.ExpectFindings("")
	})
}

func TestDebeziumMarkerOfEachType(t *testing.T) {
	t.Parallel()
	const marker = "__debezium_unavailable_value"
	asBytes, _ := json.Marshal([]byte(marker))
	asNumbers, _ := json.Marshal([]rune(marker))
	var before, after, want []string
	for i, c := range []struct{ value, unchanged string }{
		{`"text"`, `"` + marker + `"`},
		{`"AP8="`, string(asBytes)},
		{`["a"]`, `["` + marker + `"]`},
		{`["AP8="]`, "[" + string(asBytes) + "]"},
		{`[1]`, string(asNumbers)},
		{`["00000000-0000-0000-0000-000000000001"]`, `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`},
		{`{"a":"b"}`, `{"` + marker + `": "` + marker + `"}`},
	} {
		before = append(before, fmt.Sprintf(`"c%d": %s`, i, c.value))
		after = append(after, fmt.Sprintf(`"c%d": %s`, i, c.unchanged))
		want = append(want, strings.Trim(c.value, `"`))
	}
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.File("t-1.jsonl", envelope("c", 1, 100, "null", `{"id": 1, "n": 1, `+strings.Join(before, ", ")+"}"),
		envelope("u", 2, 200, "null", `{"id": 1, "n": 2, `+strings.Join(after, ", ")+"}"))
	p.Apply()
	p.Expect("FROM t", "1,2,"+strings.Join(want, ","))
}

func TestDebeziumDigitsThatMayBeBase64(t *testing.T) {
	t.Parallel()
	const types = `types = { v = "decimal(10,2)" }`
	event := func(id int, value string) string {
		return envelope("c", 1, id, "null", fmt.Sprintf(`{"id": %d, "v": %q}`, id, value))
	}
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, types))
	p.File("t-1.jsonl", event(1, "1234"))
	p.Refused("may be digits or Base64", "join the file with the next one")
	p.File("t-1.jsonl", event(1, "1234"), event(2, "AfQ="))
	p.Apply()
	p.Expect("FROM t", "1,-26588.24", "2,5.00")

	p = harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, types, `format { decimal_separator = "." }`))
	p.File("t-1.jsonl", event(1, "1234"))
	p.Apply()
	p.Expect("FROM t", "1,1234.00")
}

func TestDebeziumSchemaGivesValuesTheirTypes(t *testing.T) {
	t.Parallel()
	var fields, members, types, want []string
	for i, c := range []struct{ schema, value, typ, want string }{
		{
			schema: `"int32", "name": "io.debezium.time.Date"`,
			value:  "19753",
			typ:    "date",
			want:   "2024-01-31",
		},
		{
			schema: `"int64", "name": "io.debezium.time.MicroTimestamp"`,
			value:  "1529507596945104",
			typ:    "timestamp",
			want:   "2018-06-20 15:13:16.945104",
		},
		{
			schema: `"int64", "name": "io.debezium.time.MicroTimestamp"`,
			value:  "9223372036825200000",
			typ:    "timestamp",
			want:   "infinity",
		},
		{
			schema: `"int64", "name": "io.debezium.time.Timestamp"`,
			value:  "-1",
			typ:    "timestamp",
			want:   "1969-12-31 23:59:59.999",
		},
		{
			schema: `"int64", "name": "io.debezium.time.NanoTimestamp"`,
			value:  "1529507596945104100",
			typ:    "text",
			want:   "2018-06-20 15:13:16.9451041",
		},
		{
			schema: `"int64", "name": "io.debezium.time.MicroTime"`,
			value:  "36000500000",
			typ:    "time",
			want:   "10:00:00.5",
		},
		{
			schema: `"string", "name": "io.debezium.time.ZonedTimestamp"`,
			value:  `"2018-06-20T13:37:03Z"`,
			typ:    "timestamptz",
			want:   "2018-06-20 13:37:03+00",
		},
		{
			schema: `"bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}`,
			value:  `"Opg="`,
			typ:    "decimal(18,2)",
			want:   "150.00",
		},
		{
			schema: `"bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "3"}`,
			value:  `"/w=="`,
			typ:    "decimal(18,3)",
			want:   "-0.001",
		},
		{
			schema: `"struct", "name": "io.debezium.data.VariableScaleDecimal"`,
			value:  `{"scale": 1, "value": "AIA="}`,
			typ:    "decimal(18,1)",
			want:   "12.8",
		},
		{
			schema: `"bytes"`,
			value:  `"AP8="`,
			typ:    "binary",
			want:   "0x00FF",
		},
		{
			schema: `"string"`,
			value:  `"12345"`,
			typ:    "text",
			want:   "12345",
		},
		{
			schema: `"double"`,
			value:  "1.0E7",
			typ:    "double",
			want:   "10000000.0",
		},
		{
			schema: `"boolean"`,
			value:  "true",
			typ:    "boolean",
			want:   "true",
		},
		{
			schema: `"array"`,
			value:  "[1 ]",
			typ:    "json",
			want:   "[1]",
		},
		{
			schema: `"array", "items": {"type": "int32", "name": "io.debezium.time.Date"}`,
			value:  "[19753, null]",
			typ:    "json",
			want:   `["2024-01-31",null]`,
		},
	} {
		fields = append(fields, fmt.Sprintf(`{"field": "c%d", "type": %s}`, i, c.schema))
		members = append(members, fmt.Sprintf(`"c%d": %s`, i, c.value))
		types = append(types, c.typ)
		want = append(want, c.want)
	}
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	const schemaOf = `{"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [%s]}]}`
	schema := fmt.Sprintf(schemaOf, strings.Join(fields, ", "))
	payload := envelope("c", 1, 1, "null", `{"id": 1, `+strings.Join(members, ", ")+"}")
	p.File("t-1.json", `{"schema": `+schema+`, "payload": `+payload+"}")
	p.Apply()
	p.Expect("SELECT * EXCLUDE (id) FROM t", strings.Join(want, ","))
	if got := p.ColumnTypes(); got != strings.Join(types, " ") {
		t.Errorf("the types are %s, want %s", got, types)
	}
}

func TestDebeziumFilesThatAreRefused(t *testing.T) {
	t.Parallel()
	first := envelope("c", 1, 1, "null", `{"id": 1}`)
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	for second, want := range map[string]string{
		strings.Replace(first, `"t"`, `"u"`, 1):     `Line 2 is a change of "public.u"`,
		envelope("d", 2, 2, `{"other": 1}`, "null"): "REPLICA IDENTITY FULL",
		envelope("x", 2, 2, "null", "null"):         `has the op "x"`,
		strings.Replace(first, "ts_ms", "other", 1): "no commit time",
	} {
		p.File("t-1.jsonl", first, second)
		p.Refused(want)
	}
}
