package planner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

func sqlBlock(name, query string, more ...string) string {
	return harness.Serving("sql", name, append([]string{"query = <<-SQL\n" + query + "\nSQL"}, more...)...)
}

// newSQLProject has staging.t with the key id, and the columns g and n.
func newSQLProject(t *testing.T, w harness.Warehouse, blocks ...string) *harness.Project {
	p := harness.NewProject(t, w, append(blocks, harness.Staging("t", `"id"`))...)
	p.File("t-1.csv", "_op,_time,id,g,n", "I,2024-01-01,1,7,10", "I,2024-01-01,2,7,10", "I,2024-01-02,3,8,30")
	return p
}

func redefine(p *harness.Project, blocks ...string) {
	p.Define(append(blocks, harness.Staging("t", `"id"`))...)
}

// In each query, the error is at the mark §.
func TestErrorsInSQL(t *testing.T) {
	t.Parallel()
	for query, want := range map[string]string{
		"select id\nform §orders x":                                `Invalid SQL`,
		"select 1; select §2":                                      "More than one statement",
		"§delete from orders":                                      "Not a SELECT",
		"§-- nothing":                                              "Empty query",
		"select * from §order_":                                    `Did you mean "orders"?`,
		"select * from §serving.orders":                            "staging.orders",
		"select * from §'orders.csv'":                              "A file has no history",
		"select * from §read_csv('orders.csv')":                    "A file has no history",
		"select §* from orders using sample 10":                    "Sampling has no history",
		"select §current_timestamp":                                "history could not be recomputed",
		"select §now()":                                            "history",
		"select §random()":                                         "history",
		"select §lowr(status) from orders":                         `"lower"`,
		"select 'é', §staus from orders":                           `Did you mean "status"?`,
		"select §o.id from orders":                                 `No table called "o"`,
		"select §net from orders, lines":                           "Write orders.net or lines.net",
		"select 1 from orders, §orders":                            "Table name used twice",
		"select §active_from from orders":                          "Period column",
		"select 1 as x, §2 as active_to":                           "Reserved column name",
		"select §net from orders group by status":                  "Add it to GROUP BY",
		"select 1 from orders where §sum(net) > 1":                 "Filter groups with HAVING",
		"select sum(§sum(net)) from orders":                        "Aggregate not allowed here",
		"select 1 from orders where §rank() over () = 1":           "QUALIFY",
		"select §rank() from orders":                               "without OVER",
		"select sum(§status) from orders":                          "needs a number, but this is text",
		"select §interval 1 day as x":                              "interval",
		"select id from orders group by §3":                        "No such position",
		"select id from orders limit §id":                          "Constant required",
		"select distinct status from orders order by §net limit 1": "Order of distinct rows is open",
		"select 1 union select §1, 2":                              "Different numbers of columns",
		"select §(select id, net from lines)":                      "Wrong number of columns",
		"select (select §max(orders.net)) from orders":             "aggregate of an outer query",
		"select §$vat":                                             "Unknown parameter",
		"select §list(id) from orders":                             "Not supported",
		"select * from §unnest([1, 2])":                            "UNNEST",
		"select * from §range(1000000000)":                         "Series too long",

		"select 1 from orders, lines at (timestamp => §orders.net)":                          "AT needs a date",
		"select 1 from orders full join §lines at (timestamp => day) on true":                "inner or a left join",
		"with o as (from orders) from §o at (timestamp => '2024-01-01')":                     "a CTE with AT",
		"from §orders at (version => 3)":                                                     "AT (TIMESTAMP",
		"from range(date '2024-01-01', §current_date, interval (-1) day)":                    "can end at current_date",
		"from range(date '2024-01-01', current_date, §interval 1 minute)":                    "an hour or more",
		"select abs(id) as id from orders group by all having §id > 0":                       "and an alias",
		"§select listagg(status) within group (order by id) from orders":                     "does not tell where",
		"select id as n, (select rank() over () as n qualify §n = 1) from orders":            "Choose another alias",
		"with recursive r as (select 1 as n union all select n + 1 from §r) select * from r": "recursive",
	} {
		t.Run(query, func(t *testing.T) {
			before, after, _ := strings.Cut(query, "§")
			config, diags := load(t, sqlBlock("x", before+after))
			if !diags.HasErrors() {
				_, diags = planConfig(t, config)
			}
			if len(diags) != 1 {
				t.Fatalf("want one error, got %v", diags)
			}
			harness.Contains(t, harness.Messages(diags), want)
			at := diags[0].Subject
			if marked := string(config.Files[at.Filename][at.Start.Byte:]); !strings.HasPrefix(marked, after) {
				t.Errorf("the error is at %q", marked)
			}
			if line := 3 + strings.Count(before, "\n"); at.Filename != "main.hcl" || at.Start.Line != line {
				t.Errorf("the error is in %s, want line %d", hclspec.Place(*at), line)
			}
		})
	}
}

func TestQueriesThatGrowBeyondTheLimitsAreRefused(t *testing.T) {
	t.Parallel()
	aliases, correlated := "select id as a0", "select 1"
	for i := range 30 {
		aliases += fmt.Sprintf(", a%d + a%d as a%d", i, i, i+1)
		correlated = fmt.Sprintf(
			"select count(*) from lines l%d where l%d.id < orders.id and l%d.id < l%d.id and id > (%s)",
			i, i, i, min(i+1, 29), correlated)
	}
	for query, want := range map[string]string{
		aliases + " from orders":                                                    "Expression too large",
		"select (" + correlated + ") from orders":                                   "Query too large",
		"select " + strings.Repeat("(1 + ", 5000) + "1" + strings.Repeat(")", 5000): "Query too deep",
		"select 1 --" + strings.Repeat("x", hclspec.LongestQuery):                   "Query too long",
	} {
		config, diags := load(t, sqlBlock("x", query))
		if !diags.HasErrors() {
			_, diags = planConfig(t, config)
		}
		harness.Contains(t, harness.Messages(diags), want)
	}
}

func TestSurrogateKeyOverHundredsOfColumns(t *testing.T) {
	t.Parallel()
	query := "select length(''" + strings.Repeat(" || coalesce(g::text, '') || '-'", 300) + ") as n from t where id = 1"
	p := newSQLProject(t, harness.DuckDB, sqlBlock("x", query))
	p.Apply()
	p.Expect("SELECT n FROM x", "600")
}

// Written out, the last column would have 2^40 parts.
func TestLongChainOfCTEsIsCutIntoStages(t *testing.T) {
	t.Parallel()
	query := "with c0 as (select id, n from t)"
	for i := range 40 {
		query += fmt.Sprintf(", c%d as (select id, n + n as n from c%d where cast(n::text as bigint) > 0)", i+1, i)
	}
	p := newSQLProject(t, harness.DuckDB, sqlBlock("x", query+" select n from c40 where id = 1"))
	p.Apply()
	p.Expect("SELECT n FROM x", fmt.Sprint(10<<40))
}

func TestKeyThatASelectLeavesOutIsHidden(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		readers := []string{
			sqlBlock("star", "select * from x"),
			harness.Serving("select", "block", "from = serving.x"),
		}
		p := newSQLProject(t, w, append(readers, sqlBlock("x", "select g, g, n + 1 from t"))...)
		p.Apply()
		for _, table := range []string{"x", "serving.x_current", "serving.star_current", "serving.block_current"} {
			result := p.Query("SELECT * FROM " + table)[0]
			harness.ExpectRows(t, result.Rows, "7,7,11", "7,7,11", "8,8,31")
		}
		p.Expect("SELECT g, g_2, column_3, id FROM serving.x", "7,7,11,1", "7,7,11,2", "8,8,31,3")

		t.Log("The stored columns stay the same when the query gets the key, but its view does not.")
		redefine(p, append(readers, sqlBlock("x", "select g, g, n + 1, id from t"))...)
		p.Apply()
		p.Expect("SELECT * FROM serving.star_current", "7,7,11,1", "7,7,11,2", "8,8,31,3")
	})
}

func TestPromisedKeyOfAQueryIsChecked(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := newSQLProject(t, w, sqlBlock("x", "select g, n from t where id > 1", "key = [g]"))
		p.Apply()
		p.ExpectTimeline("serving.x", "7,10,01-01,open", "8,30,01-02,open")
		p.File("t-2.csv", "_op,_time,id,g,n", "I,2024-01-03,4,8,40")
		p.Fails("the key is not unique", "g=8")
	})
}

func TestSecondRowOfAScalarSubqueryFails(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		const query = "select id, (select n from t o where o.g = t.g) as n from t where g = 8"
		p := newSQLProject(t, w, sqlBlock("x", query))
		p.Apply()
		p.Expect("SELECT * FROM x", "3,30")
		p.File("t-2.csv", "_op,_time,id,g,n", "I,2024-01-03,4,8,40")
		p.Fails("more than one row")
	})
}

func TestParametersEnterAsValues(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := newSQLProject(t, w, sqlBlock("x", "select $Word as word, n * $rate as n from t where id in $ids and $yes",
			`parameters = { word = "'); drop table t; --\\", rate = 0.1 + 0.2, ids = [1, 3], yes = true, `+
				`unused = null }`))
		p.Apply()
		p.Expect("SELECT * FROM x", `'); drop table t; --\,3.0`, `'); drop table t; --\,9.0`)
		if w == harness.DuckDB {
			p.ExpectFindings("")
		}
	})
}

func TestVerifyNamesARowThatTheQueryDoesNotGive(t *testing.T) {
	t.Parallel()
	p := newSQLProject(t, harness.DuckDB, sqlBlock("x", "select g, sum(n) as n from t group by g"))
	p.Apply()
	p.ByHand("UPDATE serving.x SET n = n + 1 WHERE g = 8")
	harness.Contains(t, queryFinding(p).Detail, "the table lacks a row with g=8 n=30")
}

func TestEditsOfAQuery(t *testing.T) {
	t.Parallel()
	blocks := []string{
		sqlBlock("x", "select id, n * 2 as a, (select max(n) from t o where o.g = t.g) as b,\n"+
			"rank() over (partition by g order by n) as c from t where id > 0"),
		sqlBlock("a", "select sum(a) as v from x"),
		sqlBlock("b", "select sum(b) as v from x"),
		harness.Serving("select", "c", "from = serving.x", "columns = [c]"),
	}
	p := newSQLProject(t, harness.DuckDB, blocks...)
	p.Apply()
	for _, c := range []struct{ old, new, actions string }{
		{"select id,", "-- A comment.\nSELECT\n  id ,", ""},
		{"t o where o.g", "t other where other.g", "alter x"},
		{"n * 2", "n * 3", "rebuild x, rebuild a"},
		{"max(n)", "min(n) + 1", "rebuild x, rebuild b"},
		{"order by n", "order by id", "rebuild x, rebuild c"},
		{"id > 0", "id > 1", "rebuild x, rebuild a, rebuild b, rebuild c"},
	} {
		blocks = []string{edited(blocks, c.old, c.new)}
		redefine(p, blocks...)
		harness.ExpectActions(t, p.Apply().Plan, c.actions)
		p.ExpectFresh("serving.a", "serving.b", "serving.c")
	}
}

func TestQueryFollowsItsMovedInputUntilItIsEdited(t *testing.T) {
	t.Parallel()
	inner := func(name string) string { return sqlBlock(name, "select g, sum(n) as n from t group by g") }
	outer := func(name string) string { return sqlBlock("x", "select max("+name+".n) as n from serving."+name) }
	p := newSQLProject(t, harness.DuckDB, inner("sums"), outer("sums"))
	p.Apply()

	redefine(p, inner("totals"), outer("totals"), harness.Moved("serving.sums", "serving.totals"))
	p.Apply("serving.totals")
	p.File("t-2.csv", "_op,_time,id,g,n", "I,2024-01-03,4,8,40")
	p.ApplyWith(harness.DataOnly)
	p.Expect("SELECT * FROM x", "70")
	p.ExpectFindings("")
	harness.ExpectActions(t, p.Apply().Plan, "alter x")
}

func TestPlanTellsOfStagesThatRecomputeEverything(t *testing.T) {
	t.Parallel()
	const query = "select sum(net) over (order by id) / (select sum(net) from lines) from orders"
	made, diags := plan(t, sqlBlock("x", query))
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	harness.Contains(t, strings.Join(harness.Change(made, "serving.x").Notes, "\n"),
		"(window) has no partition", "recomputes everything, from its instant on, in stage 1 (aggregate)")
}

func queryFinding(p *harness.Project) (found audit.Finding) {
	p.Open(warehouse.Read, func(project *executor.Project) {
		findings, err := project.Verify(p.T.Context(), executor.VerifyOptions{Tables: []string{"x"}, Limit: 1})
		p.Must(err)
		found = findings[len(findings)-1]
	})
	if found.Check != audit.QueryText {
		p.T.Fatalf("the last finding is %+v", found)
	}
	return found
}

func TestVerifyRunsTheUsersOwnText(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		query, byHand string
		want          audit.Verdict
	}{
		"a right table": {
			"select g, sum(n / 7) / 0 as z, avg(n / 7) as n from staging.t group by g;",
			"",
			audit.Agrees,
		},
		"a wrong value":   {"select g, sum(n) as n from t group by g", "n = n + 1", audit.Differs},
		"a wrong double":  {"select id, n / 7 as n from t", "n = n * 1.00000001", audit.Differs},
		"a last digit":    {"select id, n / 7 as n from t", "n = n * 1.00000000001", audit.Agrees},
		"the other tie":   {"select id as n from t order by g limit 1", "n = 2", audit.Skipped},
		"no tie to blame": {"select id as n from t order by id limit 1", "n = 2", audit.Differs},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newSQLProject(t, harness.DuckDB, sqlBlock("x", c.query))
			p.Apply()
			if c.byHand != "" {
				p.ByHand("UPDATE serving.x SET " + c.byHand)
			}
			if found := queryFinding(p); found.Verdict != c.want {
				t.Errorf("got %+v, want %s", found, c.want)
			}
		})
	}
}

func TestNewAggregatesAndAttributesOfBlocks(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := newSQLProject(t, w,
			harness.Serving("aggregate", "stats", "from = staging.t", "group_by = [g]", "having = median(n) > 0",
				`columns = { ids = string_agg(id, "+", desc(n)), m = median(n), s = stddev(n), `+
					"all = bool_and(n > 10), any = bool_or(n > 10) }"),
			harness.Serving("top", "two", "from = staging.t", "group_by = [g]", "order_by = [desc(n)]", "limit = 2"),
			harness.Serving("join", "wide", "from = staging.t", harness.Join("left", "serving.stats", "t.g == stats.g"),
				"include_columns = [t, stats]", "columns = { n = t.n + 1, more = 1 }"))
		p.Apply()
		p.File("t-2.csv", "_op,_time,id,g,n", "I,2024-01-03,4,7,40")
		p.Apply()
		p.Expect("SELECT g, ids, m, round(s, 6), \"all\", \"any\" FROM stats",
			"7,4+1+2,10.0,17.320508,false,true", "8,3,30.0,,true,true")
		p.ExpectTimeline("serving.two",
			"1,7,10,01-01,open", "2,7,10,01-01,01-03", "3,8,30,01-02,open", "4,7,40,01-03,open")
		p.Expect("SELECT * FROM wide WHERE id = 3", "3,8,31,3,30.0,,true,true,1")
		p.ExpectFindings("")
	})
}

func TestIncludedColumnsOfOneNameNeedAChoice(t *testing.T) {
	t.Parallel()
	const include = "include_columns = [orders, lines]"
	_, diags := plan(t, joinLines("lines.order_id == orders.id", include+"; columns = { id = orders.id }"))
	harness.Contains(t, harness.Messages(diags), `Two of the included tables have a column "net"`)
	made, diags := plan(t, joinLines("lines.order_id == orders.id", include+"; columns = { id = orders.id, net = 0 }"))
	if diags.HasErrors() || harness.Change(made, "serving.x").Action != planner.Create {
		t.Error(diags)
	}
}
