package impact_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

func tryImpact(p *harness.Project, samples int) (report executor.Impact, problems hcl.Diagnostics) {
	p.T.Helper()
	p.Open(warehouse.Read, func(opened *executor.Project) {
		plan, diags := opened.Plan(p.T.Context(), planner.Request{})
		if plan == nil {
			p.T.Fatalf("plan: %v", diags.Errs())
		}
		report, problems = opened.Impact(p.T.Context(), plan, samples)
	})
	return report, problems
}

func impactOf(p *harness.Project, samples int) executor.Impact {
	p.T.Helper()
	report, problems := tryImpact(p, samples)
	if problems != nil {
		p.T.Fatalf("impact: %s", harness.Messages(problems))
	}
	return report
}

func expectImpact(t *testing.T, report executor.Impact, address, want string) *executor.TableImpact {
	t.Helper()
	table := report[harness.Addresses(address)[0]]
	if table == nil {
		t.Fatalf("%s has no impact", address)
	}
	if got := describe(table); got != want {
		t.Errorf("%s:\n got %s\nwant %s", address, got, want)
	}
	return table
}

var orders = harness.Staging("orders", `"id"`)

func query(name, text string, more ...string) string {
	return harness.Serving("sql", name, append(more, `query = "`+text+`"`)...)
}

// newShop has applied the blocks to three orders, of which the first has changed and the third is gone.
func newShop(t *testing.T, w harness.Warehouse, blocks ...string) *harness.Project {
	p := harness.NewProject(t, w, append(blocks, orders)...)
	p.File("orders-1.csv", "_op,_time,id,city,net",
		"I,2024-01-01,1,Oslo,10", "I,2024-01-02,2,Oslo,20", "I,2024-01-03,3,Rome,5",
		"U,2024-01-04,1,Oslo,30", "D,2024-01-05,3,Rome,5")
	p.Apply()
	return p
}

func TestImpactOfEachKindOfEdit(t *testing.T) {
	const plain = "select id, city, net from orders"
	cases := []struct{ name, before, after, want string }{
		{"refactored", plain, "select id, city, net + 0 as net from orders where id = id", "+0 ~0 -0"},
		{"history", plain, plain + " where city <> 'Rome'", "+0 ~0 -0 from 2024-01-03"},
		{"filtered", plain, plain + " where net < 25", "+0 ~0 -1 from 2024-01-04; id ~0 3>2; net ~0 50>20"},
		{"doubled", plain, "select id, city, net * 2 as net from orders", "+0 ~2 -0 from 2024-01-01; net ~2 50>100"},
		{"widened", "select id, city from orders", plain, "+0 ~0 -0"},
		{"retyped", plain, "select id, city, net::decimal(9,2) as net from orders", "+0 ~0 -0"},
		{"as_text", plain, "select id, city, net::varchar as net from orders", "+0 ~0 -0; net ~0 50>0"},
		{"rekeyed", "select city from orders", "select distinct city from orders", "+0 ~0 -1 from 2024-01-02"},
		{"single", "select sum(net) as n from orders", "select max(net) as n from orders",
			"+0 ~1 -0 from 2024-01-02; n ~1 50>30"},
		{"swapped", "select net from orders union all select id from orders",
			"select id as net from orders union all select net from orders", "+0 ~0 -0"},
		{"staged", "select count(*) as n from (select city from orders group by city)",
			"select count(*) as n from (select net from orders group by net)", "+0 ~1 -0 from 2024-01-02; n ~1 1>2"},
		{"renamed", "select id as a from orders", "select city as b from orders group by city",
			"+0 ~0 -1 from 2024-01-02"},
	}
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		var before, after []string
		for _, c := range cases {
			before = append(before, query(c.name, c.before))
			after = append(after, query(c.name, c.after))
		}
		readers := query("total", "select sum(net) as n from doubled") + query("cities", "select id, city from doubled")
		p := newShop(t, w, append(before, readers, query("gone", plain), query("kept", plain))...)
		p.File("orders-2.csv", "_op,_time,id,city,net", "I,2024-02-01,9,Bern,1000")
		p.Define(append(after, orders, readers, query("fresh", plain), query("kept", plain),
			harness.Staging("more", `"id"`), query("waiting", "select id from more"))...)
		p.File("more-1.csv", "_op,_time,id", "I,2024-02-01,1")
		const relations = "SELECT lower(table_name) FROM information_schema.tables"
		stored := p.Rows(relations)

		report := impactOf(p, 1)
		for _, c := range cases {
			expectImpact(t, report, "serving."+c.name, c.want)
		}
		expectImpact(t, report, "serving.total", "+0 ~1 -0 from 2024-01-01; n ~1 50>100")
		expectImpact(t, report, "serving.cities", "+0 ~0 -0")
		expectImpact(t, report, "serving.gone", "+0 ~0 -2 from 2024-01-01")
		expectImpact(t, report, "serving.fresh", "+2 ~0 -0 from 2024-01-01")
		expectImpact(t, report, "serving.waiting", "unknown: nothing of staging.more is captured yet")
		if report[harness.Addresses("serving.kept")[0]] != nil {
			t.Error("a table that only gets new data has an impact")
		}
		for address, want := range map[string]string{
			"serving.total":   `[{"old":{"n":"50"},"new":{"n":"100"}}]`,
			"serving.rekeyed": `[{"old":{"city":"Oslo"}}]`,
			"serving.fresh":   `[{"new":{"city":"Oslo","id":"1","net":"30"}}]`,
		} {
			if got, _ := json.Marshal(report[harness.Addresses(address)[0]].Samples); string(got) != want {
				t.Errorf("the samples of %s are %s, want %s", address, got, want)
			}
		}
		p.Expect(relations, stored...)
	})
}

func TestImpactLeavesTheFileAsItWas(t *testing.T) {
	p := newShop(t, harness.DuckDB, query("s", "select id, net from orders"))
	p.Define(harness.Staging("orders", `"id"`, `exclude_columns = ["city"]`, "backdate = true"),
		query("s", "select id, net from orders"))
	file := p.ReadFile(p.Dir, "warehouse.duckdb")
	report := impactOf(p, 0)
	expectImpact(t, report, "staging.orders", "+0 ~0 -0 from 0001-01-01")
	if samples := expectImpact(t, report, "serving.s", "+0 ~0 -0 from 0001-01-01").Samples; samples != nil {
		t.Errorf("nobody has asked for %v", samples)
	}
	if !bytes.Equal(file, p.ReadFile(p.Dir, "warehouse.duckdb")) {
		t.Error("the file has changed")
	}
}

func TestImpactOfWhatIsNotCapturedYet(t *testing.T) {
	p := newShop(t, harness.DuckDB, query("all", "select * from orders"), query("s", "select id, net from orders"))
	p.File("orders-2.csv", "_op,_time,id,city,net,vat", "I,2024-02-01,9,Bern,1000,7")
	p.Define(orders, query("all", "select * from orders where id > 1"), query("s", "select id, vat as net from orders"))
	report := impactOf(p, 0)
	expectImpact(t, report, "staging.orders", "unknown: it is rebuilt for what the next capture brings")
	expectImpact(t, report, "serving.s", "unknown: serving.s needs a column or a type that is not captured yet")
	all := expectImpact(t, report, "serving.all", "+0 ~0 -1 from 2024-01-01; id ~0 3>2; net ~0 50>20")
	harness.ExpectRows(t, all.Uncaptured, "vat")
}

func TestImpactOfIncludingAColumn(t *testing.T) {
	p := newShop(t, harness.DuckDB)
	p.Define(harness.Staging("orders", `"id"`, `columns = ["net"]`), query("s", "select id, net from orders"))
	p.Apply()
	for _, including := range []string{"", `columns = ["net", "city"]`} {
		p.Define(harness.Staging("orders", `"id"`, including), query("s", "select id, net + 1 as net from orders"),
			query("cities", "select id, city from orders"))
		report := impactOf(p, 0)
		expectImpact(t, report, "staging.orders", "unknown: it is rebuilt for what the next capture brings")
		expectImpact(t, report, "serving.s", "+0 ~2 -0 from 2024-01-01; net ~2 50>52")
		expectImpact(t, report, "serving.cities",
			"unknown: serving.cities needs a column or a type that is not captured yet")
	}
}

func TestFailingEditShowsNoValueUnlessAsked(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := newShop(t, w)
		p.Define(orders, query("s", "select city, net from orders", `key = ["city"]`),
			query("reader", "select city from s"), query("other", "select id from orders", `key = ["id"]`))
		report, problems := tryImpact(p, 0)
		expectImpact(t, report, "serving.reader", "unknown: serving.s cannot be built from the captured data")
		expectImpact(t, report, "serving.other", "+2 ~0 -0 from 2024-01-01")
		if message := harness.Messages(problems); len(problems) != 1 || strings.Contains(message, "Oslo") {
			t.Errorf("the errors are %s", message)
		}
		_, problems = tryImpact(p, 1)
		harness.Contains(t, harness.Messages(problems), "key is not unique", "city=Oslo")
	})
}

func TestOnlyAFailureOfTheEditIsAnError(t *testing.T) {
	const huge = "select id, net::decimal(38,0) * 1000000000000000000 * 1000000000000000 as n from orders"
	p := newShop(t, harness.DuckDB, query("s", "select id, net from orders", `key = ["net"]`), query("huge", huge))
	p.File("orders-2.csv", "_op,_time,id,city,net", "I,2024-02-01,9,Bern,30")
	p.ApplyWith(planner.Request{Targets: harness.Addresses("staging.orders")})
	p.Define(orders, query("s", "select id, net from orders"),
		query("huge", "select id, net::decimal(38,10) as n from orders"))
	report, problems := tryImpact(p, 0)
	expectImpact(t, report, "serving.s",
		"unknown: serving.s fails on the captured data as it is applied, so there are no rows to compare with")
	expectImpact(t, report, "serving.huge", "unknown: its rows cannot be summed or compared")
	if message := harness.Messages(problems); problems.HasErrors() || strings.Contains(message, "000") {
		t.Errorf("the problems are %s", message)
	}
}

func TestFilesThatAnEditLetsInAreNotTakenForNoChange(t *testing.T) {
	reader := query("s", "select id from orders")
	p := newShop(t, harness.DuckDB, reader)
	p.Define(strings.Replace(orders, "orders-", "orders", 1), reader)
	expectImpact(t, impactOf(p, 0), "staging.orders", "+0 ~0 -0")
	p.File("orders_eu-1.csv", "_op,_time,id,city,net", "I,2024-01-01,9,Bern,30")
	expectImpact(t, impactOf(p, 0), "serving.s",
		"unknown: staging.orders reads other files, which are not captured yet")
}

func TestImpactStartsAgainAfterAnApplyBesideIt(t *testing.T) {
	p := newShop(t, harness.Postgres, query("s", "select id, net from orders"))
	p.Define(orders, query("s", "select id, net + 1 as net from orders"))
	p.File("orders-2.csv", "_op,_time,id,city,net", "I,2024-02-01,9,Bern,1000")
	hasApplied := false
	p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
		if strings.HasPrefix(statement, "ANALYZE") && !hasApplied { // The new rows have just been built.
			hasApplied = true
			p.Twin().ApplyWith(planner.Request{DataOnly: true})
		}
		return statement, nil
	}}
	expectImpact(t, impactOf(p, 0), "serving.s", "+0 ~3 -0 from 2024-01-01; net ~3 1050>1053")
}

// The grants are those of the docs.
func TestImpactNeedsOnlyToReadAndTemporaryTables(t *testing.T) {
	p := newShop(t, harness.Postgres, query("s", "select id, net from orders"))
	p.Define(harness.Staging("orders", `"id"`, `types = { net = "decimal(9,2)" }`),
		query("s", "select id, net + 1 as net from orders"))
	role := p.Postgres.Name + "_plan"
	p.Postgres.AsSuperuser("CREATE ROLE "+role+" LOGIN PASSWORD 'plan-only'",
		"REVOKE TEMPORARY ON DATABASE "+p.Postgres.Name+" FROM PUBLIC",
		"GRANT USAGE ON SCHEMA _chronoform TO "+role, "GRANT SELECT ON ALL TABLES IN SCHEMA _chronoform TO "+role)
	login, err := url.Parse(p.Postgres.URL())
	p.Must(err)
	login.User = url.UserPassword(role, "plan-only")
	p.UsePostgresAt(login.String())
	_, problems := tryImpact(p, 0)
	harness.Contains(t, harness.Messages(problems), "permission denied", "create temporary tables")

	p.Postgres.Exec("GRANT TEMPORARY ON DATABASE "+p.Postgres.Name+" TO "+role,
		"GRANT USAGE ON SCHEMA changes, staging, serving TO "+role,
		"GRANT SELECT ON ALL TABLES IN SCHEMA changes, staging, serving TO "+role)
	expectImpact(t, impactOf(p, 0), "serving.s", "+0 ~2 -0 from 2024-01-01; net ~2 50>52")
}
