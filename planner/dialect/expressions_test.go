package dialect_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/state"
)

// oneRow returns a project whose staging.t has a row with a column of each type.
func oneRow(t *testing.T, w harness.Warehouse, blocks ...string) *harness.Project {
	t.Helper()
	const locals = `locals {
  rate  = 0.1 + 0.2
  codes = ["a", "Héllo"]
  rates = { EUR = 1.25 }
}`
	p := harness.NewProject(t, w, append(blocks, harness.Staging("t", `"id"`), locals)...)
	p.Parquet("t-1.parquet", `SELECT 'I' AS _op, DATE '2024-01-01' AS _time, 1 AS id,
  7 AS i, -7 AS neg, 9223372036854775807 AS big,
  12.50::DECIMAL(12,2) AS d, 9999999999999999.99::DECIMAL(18,2) AS wide, 0.5::DECIMAL(1,1) AS half,
  2.5::DOUBLE AS f, 'Héllo' AS s, true AS b,
  DATE '2024-01-31' AS day, TIMESTAMP '2024-03-31 23:30:15.5' AS ts,
  TIMESTAMPTZ '2024-12-31 23:30:00-02' AS tz, TIME '10:30:00' AS tm,
  '6f9619ff-8b86-d011-b42d-00c04fc964ff'::UUID AS u, '\x01\xFF'::BLOB AS bin,
  NULL::BIGINT AS ni, NULL::VARCHAR AS ns, NULL::BOOLEAN AS nb, NULL AS never, 3 AS "Net Amount"`)
	return p
}

// expressions holds formulas over oneRow, each with its value and its type. An empty value is NULL.
var expressions = []struct{ hcl, want, typ string }{
	{`i + 1`, "8", "bigint"},
	{`i - neg * 2`, "21", "bigint"},
	{`-i`, "-7", "bigint"},
	{`- -1`, "1", "bigint"},
	{`t["Net Amount"] + T.I`, "10", "bigint"},
	{`d + 0.005`, "12.505", "decimal(14,3)"},
	{`d * 1.2`, "15.000", "decimal(14,3)"},
	{`d * i`, "87.50", "decimal(31,2)"},
	{`wide * wide`, "99999999999999999800000000000000.0001", "decimal(36,4)"},
	{`wide + wide`, "19999999999999999.98", "decimal(19,2)"},
	{`0.1 + 0.2`, "0.3", "decimal(3,1)"},
	{`local.rate`, "0.3", "decimal(2,1)"},
	{`local.rates["EUR"] * 2`, "2.50", "decimal(4,2)"},
	{`d + f`, "15.0", "double"},
	{`1e300`, "1e+300", "double"},
	{`f * 0 * -1`, "0.0", "double"},
	{`i / 2`, "3.5", "double"},
	{`i / 0`, "", "double"},
	{`neg % 3`, "-1", "bigint"},
	{`i % 0`, "", "bigint"},
	{`d % 5`, "2.50", "decimal(12,2)"},
	{`divide(2, 3, 4)`, "0.6667", "decimal(38,4)"},
	{`divide(1, 8, 2)`, "0.13", "decimal(38,2)"},
	{`divide(-1, 8, 2)`, "-0.13", "decimal(38,2)"},
	{`divide(1, -8, 2)`, "-0.13", "decimal(38,2)"},
	{`divide(d, 5, 0)`, "3", "decimal(38,0)"},
	{`divide(d, 0, 2)`, "", "decimal(38,2)"},
	{`divide(wide, 3, 10)`, "3333333333333333.3300000000", "decimal(38,10)"},
	{`divide(half, -0.03, 1)`, "-16.7", "decimal(38,1)"},
	{`divide(f, 2, 1)`, "1.3", "decimal(38,1)"},
	{`divide(ni, 2, 1)`, "", "decimal(38,1)"},
	{`round(d)`, "13", "decimal(11,0)"},
	{`round(-d)`, "-13", "decimal(11,0)"},
	{`round(f)`, "3.0", "double"},
	{`round(-f)`, "-3.0", "double"},
	{`round(9.95, 1)`, "10.0", "decimal(3,1)"},
	{`round(d, 4)`, "12.50", "decimal(12,2)"},
	{`round(-95, -1)`, "-100", "bigint"},
	{`round(half)`, "1", "decimal(1,0)"},
	{`floor(-d)`, "-13", "decimal(11,0)"},
	{`ceil(d)`, "13", "decimal(11,0)"},
	{`floor(big)`, "9223372036854775807", "bigint"},
	{`ceil(f)`, "3.0", "double"},
	{`abs(neg)`, "7", "bigint"},
	{`abs(-d)`, "12.50", "decimal(12,2)"},

	{`i > 6.5 && d <= 12.5`, "true", "boolean"},
	{`ni == 1`, "", "boolean"},
	{`ni != 1`, "", "boolean"},
	{`ni == null`, "true", "boolean"},
	{`null != i`, "true", "boolean"},
	{`nb && false`, "false", "boolean"},
	{`nb || b`, "true", "boolean"},
	{`!nb`, "", "boolean"},
	{`"Z" < "a" && "z" < "é" && "a" != "a "`, "true", "boolean"},
	{`day < "2024-02-01" && ts > "2024-03-31" && tz == "2025-01-01 01:30"`, "true", "boolean"},
	{`tm == "10:30" && u == "6F9619FF-8B86-D011-B42D-00C04FC964FF"`, "true", "boolean"},
	{`day < ts`, "true", "boolean"},
	{`nb ? 1 : 2`, "2", "bigint"},
	{`b ? d : null`, "12.50", "decimal(12,2)"},
	{`b ? 0 : d`, "0.00", "decimal(12,2)"},
	{`coalesce(ni, d, 0)`, "12.50", "decimal(21,2)"},
	{`nullif(i, 7)`, "", "bigint"},
	{`greatest(ni, i, 3)`, "7", "bigint"},
	{`least(ni, null)`, "", "bigint"},
	{`least(s, "Z", ns)`, "Héllo", "text"},
	{`never + 1`, "", "bigint"},
	{`coalesce(never, day)`, "2024-01-31", "date"},
	{`year(never)`, "", "bigint"},
	{`contains(local.codes, s)`, "true", "boolean"},
	{`contains([1, i], 7.0)`, "true", "boolean"},
	{`contains([], i)`, "false", "boolean"},
	{`contains([1], ni)`, "", "boolean"},

	{`"${i}-${d}-${day}-${b}-${half}"`, "7-12.50-2024-01-31-true-0.5", "text"},
	{`"${s}${ns}"`, "", "text"},
	{`format("%03d", 7)`, "007", "text"},
	{`lower(s)`, "héllo", "text"},
	{`upper(s)`, "HÉLLO", "text"},
	{`trim("  a b ")`, "a b", "text"},
	{`trim(s, "Ho")`, "éll", "text"},
	{`length(s)`, "5", "bigint"},
	{`substr(s, 1, 3)`, "éll", "text"},
	{`substr(s, -2)`, "lo", "text"},
	{`substr(s, 2, -1)`, "llo", "text"},
	{`substr(s, -9, 2)`, "Hé", "text"},
	{`substr(s, 9, 2)`, `""`, "text"},
	{`substr(s, ni, 1)`, "", "text"},
	{`replace(s, "l", "L")`, "HéLLo", "text"},
	{`like(s, "H_l%")`, "true", "boolean"},
	{`like(s, "h%")`, "false", "boolean"},
	{`like("50%", "50\\%") && !like("500", "50\\%")`, "true", "boolean"},

	{`cast(f * 4e13, "decimal(38,12)")`, "100000000000000.000000000000", "decimal(38,12)"},
	{`cast(f / 1e9, "decimal(9,9)")`, "0.000000003", "decimal(9,9)"},
	{`cast(f / 1e30, "decimal(9,2)")`, "0.00", "decimal(9,2)"},
	{`cast(f / 50000, "decimal(9,2)")`, "0.00", "decimal(9,2)"},
	{`cast("-0.30000000000000004", "double")`, "-0.30000000000000004", "double"},
	{`cast("9007199254740992", "double") + cast("0e0", "double")`, "9007199254740992.0", "double"},
	{`cast(f, "bigint")`, "3", "bigint"},
	{`cast(-d, "bigint")`, "-13", "bigint"},
	{`cast(" 42 ", "bigint")`, "42", "bigint"},
	{`cast(ns, "date")`, "", "date"},
	{`cast("1.5", "decimal(4,2)")`, "1.50", "decimal(4,2)"},
	{`cast(b, "bigint")`, "1", "bigint"},
	{`cast(i, "boolean")`, "true", "boolean"},
	{`cast(tz, "date")`, "2025-01-01", "date"},
	{`cast(ts, "time")`, "23:30:15.5", "time"},
	{`cast(day, "timestamptz")`, "2024-01-31 00:00:00+00", "timestamptz"},
	{`cast(bin, "text")`, "0x01FF", "text"},
	{`cast("0x01ff", "binary") == bin`, "true", "boolean"},
	{`cast("[1]", "json")`, "[1]", "json"},
	{`b ? 1 : cast(s, "bigint")`, "1", "bigint"},

	{`date("2024-02-29")`, "2024-02-29", "date"},
	{`date(ts)`, "2024-03-31", "date"},
	{`timestamp("2024-01-31T10:00:00+01:00")`, "2024-01-31 09:00:00", "timestamp"},
	{`year(tz) * 10000 + month(tz) * 100 + day(tz)`, "20250101", "bigint"},
	{`date_trunc("month", day)`, "2024-01-01", "date"},
	{`date_trunc("week", ts)`, "2024-03-25 00:00:00", "timestamp"},
	{`date_trunc("quarter", tz)`, "2025-01-01 00:00:00+00", "timestamptz"},
	{`date_add("month", 1, day)`, "2024-02-29", "date"},
	{`date_add("day", neg, day)`, "2024-01-24", "date"},
	{`date_add("hour", 1, day)`, "2024-01-31 01:00:00", "timestamp"},
	{`date_add("quarter", 1, ts)`, "2024-06-30 23:30:15.5", "timestamp"},
	{`date_add("week", ni, day)`, "", "date"},
	{`date_add("microsecond", 5000000000, day)`, "2024-01-31 01:23:20", "timestamp"},
	{`date_diff("day", day, ts)`, "60", "bigint"},
	{`date_diff("month", day, "2024-02-01")`, "1", "bigint"},
	{`date_diff("year", ts, tz)`, "1", "bigint"},
	{`date_diff("week", ts, "2024-04-01")`, "1", "bigint"},
	{`date_diff("hour", "1969-12-31 23:59", "1970-01-01 00:01")`, "1", "bigint"},
	{`convert_timezone("UTC", "Europe/Warsaw", ts)`, "2024-04-01 01:30:15.5", "timestamp"},

	// printf '1:75:Héllo-' | sha256sum
	{`hash(i, s, ns)`, "e9c8bfa372eda18ffbd58cb8b6d516b725906b1243c94c32dd4aa0f5c12afd8f", "text"},
	{`hash("1", "23") != hash("12", "3") && hash(ns) != hash("") && hash(ns) != hash("-")`, "true", "boolean"},
	{
		hcl: `hash(100, day) == hash(cast(100, "decimal(9,2)"), cast(day, ` +
			`"timestamp")) && hash(0) == hash(d * 0) && hash(d) == hash(12.5)`,
		want: "true",
		typ:  "boolean",
	},
	{`sql("reverse(${s}) || ${"'); --"}", "text")`, "olléH'); --", "text"},
	{
		hcl:  `sql({ duckdb = "pow(${i}, 2)", postgres = "power(${i}, 2)", snowflake = "power(${i}, 2)" }, "bigint")`,
		want: "49",
		typ:  "bigint",
	},
	{`upper("straße") == "STRAẞE" && lower("ΟΔΟΣ") == "οδοσ"`, "true", "boolean"},
	{`f % 2`, "0.5", "double"},
	{`round(f / 8, 2)`, "0.31", "double"},
	{`round(f * 100, -2)`, "300.0", "double"},
	{`substr(s, big)`, `""`, "text"},
	{`substr(s, 1, big)`, "éllo", "text"},
	{`substr(s, 1, ni)`, "", "text"},
	{
		hcl:  `"${f}|${f * 2}|${ts}|${tz}|${tm}|${u}"`,
		want: "2.5|5.0|2024-03-31 23:30:15.5|2025-01-01 01:30:00+00|10:30:00|6f9619ff-8b86-d011-b42d-00c04fc964ff",
		typ:  "text",
	},
	{`cast(cast(f / 7, "text"), "double") == f / 7`, "true", "boolean"},
	{`cast(ni, "boolean")`, "", "boolean"},
	{`cast(nb, "bigint")`, "", "bigint"},
	{`cast("${i}.00", "bigint")`, "7", "bigint"},
	{`cast("Yes", "boolean")`, "true", "boolean"},
	{`cast("${day} 10:00:00 +02", "timestamptz")`, "2024-01-31 08:00:00+00", "timestamptz"},
	{
		hcl:  `cast("6F9619FF-8B86-D011-B42D-00C04FC964FF${substr(s, 9)}", "uuid")`,
		want: "6f9619ff-8b86-d011-b42d-00c04fc964ff",
		typ:  "uuid",
	},
	{`greatest(ns, null)`, "", "text"},
	{`greatest(day, ts)`, "2024-03-31 23:30:15.5", "timestamp"},
	{`lower(ns)`, "", "text"},
	{`length(ns)`, "", "bigint"},
	{`replace(s, "", "x")`, "Héllo", "text"},
	{`like(ns, "%")`, "", "boolean"},
	{`round(ni)`, "", "bigint"},
	{`date_diff("microsecond", day, ts)`, "5268615500000", "bigint"},
	{`date_diff("quarter", tz, day)`, "-4", "bigint"},
	{`date_diff("second", ts, "2024-03-31 23:30:16")`, "1", "bigint"},
	{
		hcl:  `hash(b, d, day, ts, tz, tm, u, bin)`,
		want: "fd0140b851f55b5fa78456021e5f6498a1a679a4f3cf38f512d28f4f8e00b124",
		typ:  "text",
	},
	{`(f + 3) % cast("1.1", "double")`, "1.0999999999999996", "double"},
	{`-f % 2`, "-0.5", "double"},
	{`f % 0`, "", "double"},
	{`convert_timezone("UTC", "CET", ts)`, "2024-04-01 01:30:15.5", "timestamp"},
	{`cast(half / 5e7, "decimal(9,8)") * 0.00000001`, "0.0000000000000001", "decimal(18,16)"},

	{`substring(s, 2, 3)`, "éll", "text"},
	{`"${left(s, 2)}${right(s, -4)}${lpad(s, i, "*")}${rtrim("a  ")}"`, "Héo**Hélloa", "text"},
	{`concat(s, ns, i)`, "Héllo7", "text"},
	{`concat_ws("-", s, ns, day)`, "Héllo-2024-01-31", "text"},
	{`reverse(s)`, "olléH", "text"},
	{`ilike(s, "hÉ%")`, "true", "boolean"},
	{`regexp_replace(s, "l+", "L")`, "HéLo", "text"},
	{`trunc(-d)`, "-12", "decimal(11,0)"},
	{`sqrt(i + 2) + power(2, 3) + pow(2, 3)`, "19.0", "double"},
	{`hour(tz) + quarter("2024-12-01")`, "5", "bigint"},
	{`strftime(day, "%d %b")`, "31 Jan", "text"},
	{`last_day(never)`, "", "date"},
	{`json_extract_string("{\"a\": \"${s}\"}", "$.a")`, "Héllo", "text"},
	{`contains(concat(local.codes, reverse(["x"])), s)`, "true", "boolean"},
	{`self.e0 * 2`, "16", "bigint"},
}

func TestExpressions(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := oneRow(t, w, selectAllExpressions("s"))
		p.Apply()
		var queries []string
		for i := range expressions {
			queries = append(queries, fmt.Sprintf("SELECT e%d FROM s", i))
		}
		for i, result := range p.Query(queries...) {
			e := expressions[i]
			gotType := result.Columns[0].Type.String()
			wantType := w.StoredTypes(e.typ)
			if got := result.Rows[0]; got != e.want || gotType != wantType {
				t.Errorf("%s is %q of type %s, want %q of type %s", e.hcl, got, gotType, e.want, wantType)
			}
		}
	})
}

// selectAllExpressions returns the block of a table with the expressions as its columns e0, e1 and so on.
func selectAllExpressions(name string) string {
	var columns strings.Builder
	for i, e := range expressions {
		fmt.Fprintf(&columns, "e%d = %s\n", i, e.hcl)
	}
	return harness.Serving("select", name, "from = staging.t", "columns = {", columns.String(), "}")
}

func TestNothingIsCutSilently(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		const overflow = "(?i)overflow|out of range|(could not|failed to) (cast|convert)|not recognized"
		nines := strings.Repeat("9", 38)
		type failure struct{ operator, hcl, pattern string }
		failing := []failure{
			{"select", `big + big`, overflow},
			{"select", nines + ` + i`, overflow},
			{"select", `wide * wide * wide`, overflow},
			{"select", `cast(d, "decimal(2,1)")`, overflow},
			{"select", `cast("1e${id}999", "double")`, "is not a double"},
			{"select", `cast("1e-${id}999", "double")`, "is not a double"},
			{"select", `cast("2024-02-3${id}", "date")`, "is not a date"},
			{"select", `cast("2024-01-0${id} 10:00:60", "timestamp")`, "is not a timestamp"},
			{"select", `cast("${big}${id}", "bigint")`, "is not a bigint"},
			{"select", `cast("{${id}", "json")`, "is not a json"},
			{"select", `cast("${id}00.5", "decimal(3,1)")`, "is not a decimal"},
			{"select", `cast("9007199254740993", "double")`, "is not a double"},
			{"select", `cast("0.1234567890123456789", "double")`, "is not a double"},
			{"select", `cast("1.5", "bigint")`, `"1.5" is not a bigint`},
			{"select", `cast("2024-01-31 10:00", "date")`, "is not a date"},
			{"select", `divide(` + nines + `, 0.1, 0)`, overflow},
			{"aggregate", `sum(big)`, overflow},
			{"aggregate", `sum(6` + strings.Repeat("0", 37) + `)`, overflow},
			{"aggregate", `sum(f * 1e300)`, overflow},
			{"aggregate", `sum(cast("nan", "double") + f)`, "(?i)nan"},
		}
		if w != harness.Snowflake { // There a bigint has nineteen whole digits.
			failing = append(failing, failure{operator: "select", hcl: `big + 1`, pattern: overflow})
		}
		var blocks []string
		for i, f := range failing {
			columns := "columns = { v = " + f.hcl + " }"
			blocks = append(blocks, harness.Serving(f.operator, fmt.Sprint("s", i), "from = staging.t", columns))
		}
		p := oneRow(t, w, blocks...)
		p.Parquet("t-2.parquet", "SELECT 'I' AS _op, DATE '2024-01-02' AS _time, 2 AS id, 9223372036854775807 AS big")
		o := p.TryApply()
		for i, f := range failing {
			step := o.Step(fmt.Sprintf("serving.s%d", i))
			if step.Status != state.Failed || !regexp.MustCompile(f.pattern).MatchString(step.Error) {
				t.Errorf("%s: %s %s", f.hcl, step.Status, step.Error)
			}
		}
	})
}

func TestAggregatesOfEveryType(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`), `
serving "aggregate" "s" {
  from     = staging.t
  group_by = { month = date_trunc("month", day) }
  columns = {
    year   = year(date_trunc("month", day))
    exact  = sum(d)
    fixed  = sum(f)
    mean   = avg(d)
    share  = sum(ok ? d : 0) / count()
    names  = count_distinct(name)
    first  = min(name)
    latest = max(day)
    any    = max(ok)
    uuid   = min(cast("00000000-0000-0000-0000-00000000000${id}", "uuid"))
    bytes  = cast(max(cast("0x0${id}", "binary")), "text")
  }
  having = names > 0 && count() < 9
}`)
		const header = "_op,_time,id,day,d,f,name,ok"
		p.File("t-1.csv",
			header,
			"I,2024-01-01,1,2024-05-02,0.10,1e-1,b,true",
			"I,2024-01-01,2,2024-05-03,0.20,1e+14,B,false")
		harness.Contains(t, strings.Join(harness.Change(p.Apply().Plan, "serving.s").Notes, ""),
			"sum(f) adds its doubles at 12 decimal places")
		p.File("t-2.csv", header, "U,2024-01-02,2,2024-05-01,0.40,2e-1,b,false")
		p.Apply()
		const leastUUID = "00000000-0000-0000-0000-000000000001"
		p.ExpectTimeline("serving.s",
			"2024-05-01,2024,0.30,100000000000000.1,0.15,0.05,2,B,2024-05-03,true,"+leastUUID+",0x02,01-01,01-02",
			"2024-05-01,2024,0.50,0.3,0.25,0.05,1,b,2024-05-02,true,"+leastUUID+",0x02,01-02,open")
	})
}

func TestNoTypeLooksLikeDrift(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := oneRow(t, w,
			`serving "select" "x" { from = staging.t }`,
			harness.Serving("select", "y", "from = staging.t", `columns = { j = cast("1", "json") }`))
		p.Apply()
		plan, _ := p.Plan()
		harness.ExpectActions(t, plan, "")
	})
}

// Each expression must also survive being stored as applied HCL.
func TestAppliedDefinitionsNeedNoVariableOrFile(t *testing.T) {
	t.Parallel()
	p := oneRow(t, harness.DuckDB, selectAllExpressions("x"), `
variable "set" { default = ["b", "a$${x}"] }
variable "secret" {
  sensitive = true
  default   = "hunter2-hunter2"
}
locals { guarded = { secret = var.secret, note = "plain" } }
locals { mixed = { url = "postgres://u:swordfish@h", name = "Some %%{name}", third = 1 / 3 } }
serving "select" "y" {
  description = local.guarded.note
  from        = staging["t"]
  where       = (contains(toset(var.set), s) || contains([for v in var.set : upper(v)], s) ||
    length(file("note.txt")) > -local.rate)
  columns = {
    (local.mixed.name) = "%{for v in var.set}${v},%{endfor}${s}%{if local.rate > 0}+%{endif}"
    "${lower("N")}"    = max(1, local.rate) * floor(d) # A comment.
    doc                = <<-TEXT
      ${local.mixed.name}
        ${s}
    TEXT
    raw                = sql({ duckdb = "${local.rate} + ${i}" }, "double")
  }
}`)
	p.Write("note.txt", "two\n\"lines\"")
	p.Apply()
	p.ExpectNoSecret("hunter2", "")
	p.ExpectNoSecret("swordfish", "")
	p.Must(os.Remove(filepath.Join(p.Dir, "note.txt")))
	p.Define()
	plan := p.ApplyWith(harness.DataOnly).Plan
	harness.ExpectActions(t, plan, "")
	if len(plan.Tables) != 3 {
		t.Errorf("the plan has %d tables", len(plan.Tables))
	}
}
