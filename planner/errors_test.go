package planner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

// expectError requires exactly one error, at the text between « and », that says what is wanted.
func expectError(t *testing.T, marked, want string) {
	t.Helper()
	text := strings.NewReplacer("«", "", "»", "").Replace(marked)
	_, place, _ := strings.Cut(marked, "«")
	place, _, _ = strings.Cut(place, "»")
	_, diags := plan(t, text)
	if len(diags) != 1 {
		t.Errorf("%s: want one error, got %v", marked, diags.Errs())
		return
	}
	if got := diags[0].Summary + ": " + diags[0].Detail; !strings.Contains(got, want) {
		t.Errorf("%s: got %s\nwant %s", marked, got, want)
	}
	at := diags[0].Subject
	if at == nil || at.Filename != "main.hcl" || string(at.SliceBytes([]byte(text))) != place {
		t.Errorf("%s: the error is at %v", marked, at)
	}
}

func TestExpressionErrors(t *testing.T) {
	for _, c := range []struct{ marked, want string }{
		{`«nte»`, `no column "nte" in orders. Did you mean "net"?`},
		{`«net-1»`, "to subtract, put spaces around it: net - 1."},
		{`«orders.net-orders.id»`, "put spaces around it: orders.net - orders.id."},
		{`«ordrs.net»`, `Did you mean "orders"?`},
		{`«staging.orders.net»`, "Leave out staging."},
		{`«first» + 1`, "write self.first"},
		{`«self.v»`, "self.v must name an earlier entry"},
		{`«active_from»`, "breaks time travel"},
		{`«var.rate» * net`, `No variable called "rate"`},
		{`«status» + 1`, "+ needs a number, but status is text"},
		{`«id» && true`, "&& needs a boolean"},
		{`«status == 1»`, "status is text, but 1 is bigint"},
		{`«coalesce(day, 0)»`, "day is date, but 0 is bigint"},
		{`«day < "31.01.2024"»`, `Write it like "2024-01-31"`},
		{`«doc» < "a"`, "needs a value with an order"},
		{`«lag»(net)`, "use a window function"},
		{`«row_number»()`, `use serving "top"`},
		{`«variance»(net)`, `Only a serving "sql" block`},
		{`«soundex»(net)`, "The functions are abs, acos"},
		{`«left(net)»`, "Call it as left(text, count)"},
		{`«regexp_matches("a", "(")»`, "regexp_matches() cannot run on DuckDB: error parsing regexp"},
		{`«usm»(net)`, `Did you mean "sum"?`},
		{`«SUM»(net)`, `Did you mean "sum"?`},
		{`«"net"» + 1`, "to read the column, write net."},
		{`sql(«"least(*COLUMNS('n.*'))"», "text")`, "Name each column"},
		{`sql(«"row(r.*)"», "text")`, "Name each column"},
		{`sql(«"1 + #2"», "text")`, "Name each column"},
		{`«uppr»(status)`, `Did you mean "upper"?`},
		{`«substr(status)»`, "Call it as substr(text, offset[, length])"},
		{`«title»(status)`, "works on variables and locals"},
		{`«now()»`, "another value at each run"},
		{`«timestamp()»`, "another value at each run"},
		{`«max(net)»`, "use greatest()"},
		{`round(net, «id»)`, "must be a literal"},
		{`divide(1, 2, «39»)`, "Give from 0 to 38"},
		{`cast(net, «"money"»)`, "the types are boolean, bigint"},
		{`«cast(day, "bigint")»`, "no conversion to bigint"},
		{`date(«"2024-02-30"»)`, "is not a date"},
		{`date_trunc(«"mounth"», day)`, `Did you mean "month"?`},
		{`hash(«rate»)`, "not double or json"},
		{`contains(«status», "a")`, "To search in text, use like"},
		{`«[id]»`, "Not a row expression"},
		{`«[1]»`, "Not a single value"},
		{`«0.1` + strings.Repeat("3", 40) + `»`, "Number too long"},
		{`«1e999999»`, "Number too long"},
		{`sql(«"random()"», "double")`, "another value at each run"},
		{`sql(«"(SELECT 1)"», "bigint")`, "reads other rows"},
		{`sql(«"unnest([1, 2])"», "bigint")`, "makes or reads other rows"},
		{`sql(«"1) + (2"», "bigint")`, "closes a parenthesis"},
		{`sql(«"1 -- x"», "bigint")`, "a comment"},
		{`sql(«"'${status}'"», "text")`, "inside quotes"},
		{`sql(«"active_to"», "timestamp")`, "period columns"},
		{`sql(«{ postgres = "1" }», "text")`, `Add an entry duckdb`},
		{`convert_timezone(«"Mars"», "UTC", timestamp(day))`, "not a time zone"},
	} {
		expectError(t, selecting("columns = { first = 1, v = "+c.marked+" }"), c.want)
	}
}

func TestExpressionThatDoublesItselfIsRefused(t *testing.T) {
	entries := "c0 = id"
	for i := 1; i < 60; i++ {
		entries += fmt.Sprintf(", c%d = self.c%d + self.c%d", i, i-1, i-1)
	}
	_, diags := plan(t, selecting("columns = { "+entries+" }"))
	if !strings.Contains(diags.Error(), "Expression too large") {
		t.Errorf("got %v", diags)
	}
}

func TestBlockErrors(t *testing.T) {
	const byOrder, orders = "orders.id == lines.order_id", "from = staging.orders; "
	staging := func(rest string) string {
		return "staging \"s\" {\n" + strings.ReplaceAll("source = source.erp; "+rest, "; ", "\n") + "\n}"
	}
	for _, c := range []struct{ marked, want string }{
		{selecting("where = «net»"), "A condition needs a boolean"},
		{selecting("columns = { «id» = net }"), "Column shadows a key"},
		{selecting("columns = { a = 1, «A» = 2 }"), `columns has "a" twice`},
		{selecting("columns = { «active_to» = day }"), "Reserved column name"},
		{selecting("columns = { «_cf_cut» = day }"), "names that start with _cf_"},
		{selecting(`incremental = «"keys"»`), `Did you mean "key"?`},
		{serving("select", `from = «"staging.orders"»`), "without quotes"},
		{serving("select", `from = «serving.orders»`), `Did you mean "staging.orders"?`},
		{serving("select", `from = «serving.x»`), "serving.x -> serving.x"},
		{summing("group_by = [day]; columns = { n = «net» }"), "Add it to group_by, or use an aggregate"},
		{summing("group_by = [«year(day)»]"), "write a map"},
		{summing("group_by = [«dya»]; columns = { n = count() }"), `Did you mean "day"?`},
		{summing("columns = { n = sum(«count()») }"), "not inside another aggregate"},
		{summing("where = «count()» > 1; columns = { n = 1 }"), "Aggregate not allowed here"},
		{summing("columns = { total = 1 }; having = «totl» > 1"), `Did you mean "total"?`},
		{`«serving "aggregate" "x"» { from = staging.orders }`, "Table without columns"},
		{`«serving "join" "x"» { from = staging.orders }`, "Nothing to join"},
		{joinLines("orders.id == «lines.order»", "columns = { id = orders.id }"), `Did you mean "order_id"?`},
		{joinLines(byOrder, "columns = { n = «net» }"), "Write orders.net or lines.net"},
		{joinLines(byOrder, "columns = { «id» = lines.id }"), "Column shadows a key"},
		{joinLines(byOrder, "key = «[lines.id]»"), "must keep the whole key of the from table"},
		{joinLines(byOrder, "key = [id, «status»]"), "can only leave out parts of the derived key"},
		{joinLines(byOrder, `join "inner" {; table = «staging.lines»; on = true; }`), `another name with as`},
		{
			marked: serving("join",
				orders+`join "semi" {; table = staging.lines; on = `+byOrder+"; }; columns = { n = «lines.net» }"),
			want: "can be read only in its own on",
		},
		{
			marked: serving("join",
				orders+`join "full" {; table = staging.lines; on = `+byOrder+"; }; key = «[orders.id]»"),
			want: "needs the keys of both sides",
		},
		{serving("top", orders+`order_by = [desc(«"net"»)]`), "without quotes"},
		{serving("top", orders+"order_by = [«doc»]"), "needs a value with an order"},
		{serving("top", orders+"order_by = «net»"), "Write a list of expressions"},
		{serving("union", "from = «staging.orders»"), "reads a list of tables"},
		{serving("union", "from = [staging.orders, «staging.orders»]"), "already reads orders"},
		{
			marked: serving("union", "from = [staging.orders, «staging.lines»]"),
			want:   "is [id], but that of staging.lines is [order_id, id]",
		},
		{serving("union", `from = [staging.orders]; origin_column = «"Status"»`), "Name the one that the union adds"},
		{
			marked: serving("union", "from = [staging.orders, «serving.y»]") +
				harness.Serving("select", "y", "from = staging.orders", "columns = { net = status }"),
			want: "is decimal(12,2) in staging.orders, but text in serving.y",
		},
		{`serving «"agregate"» "x" {}`, `Did you mean "aggregate"?`},
		{`«serving "select" "Orders"» { from = staging.lines }`, "Duplicate table name"},
		{`«serving "select" "orders_current"» { from = staging.lines }`, "reserved for a view"},
		{`serving "select" «"a b"» { from = staging.lines }`, "Invalid name"},
		{staging(`files = «"../x.csv"»; key = ["id"]`), "Invalid files pattern"},
		{staging(`files = "x"; key = «[]»`), "Empty key"},
		{staging(`files = "x"; key = [«id»]`), `If this is text, quote it: "id"`},
		{staging(`files = "x"; key = ["id"]; exclude_columns = «["ID"]»`), "Key column excluded"},
		{staging(`files = "x"; key = ["id"]; types = «{ n = "decimal(40,2)" }»`), "precision from 1 to 38"},
		{staging(`files = "x"; key = ["id"]; format { encoding = «"ebcdic"» }`), "Unknown encoding"},
		{`settings { granularity = «"seconds"» }`, `Did you mean "second"?`},
		{"settings {}\n«settings» {}", "Duplicate block"},
		{"locals {\na = local.b\nb = «local.a»\n}", "local.a -> local.b -> local.a"},
		{`warehouse "duckdb" "w" { memory_limit = «"lots"» }`, `such as "4GB"`},
		{"«warehouse \"duckdb\" \"a\"» {}\nwarehouse \"duckdb\" \"b\" {}", "No warehouse chosen"},
		{"removed {\nfrom = «staging.orders»\ndestroy = true\n}", "Removed table still declared"},
		{"source \"files\" \"b\" {\npath = \"d\"\ntimezone = «\"CET+1\"»\n}", "not a time zone"},
		{"«variable \"v\"» {\ntype = number\ndefault = \"many\"\n}", "The default is not a number"},
		{`«stagging» "s" {}`, `Did you mean "staging"?`},
	} {
		expectError(t, c.marked, c.want)
	}
}
