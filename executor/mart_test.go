package executor_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/inspect"
)

func mart(name string, lines ...string) string {
	return fmt.Sprintf("mart %q {\n%s\n}", name, strings.Join(lines, "\n"))
}

func selection(name, columns string, more ...string) string {
	return harness.Serving("select", name, append(more, "from = staging.t", "columns = "+columns)...)
}

func martProject(t *testing.T, w harness.Warehouse) *harness.Project {
	p := harness.NewProject(t, w)
	p.File("t-1.csv", "_op,_time,id,a,b", "I,2024-01-01,1,x,10", "U,2024-01-02,1,y,20", "I,2024-01-05,2,z,30")
	return p
}

var stagedT = harness.Staging("t", `"id"`)

// expectInWarehouse checks a query that the warehouse itself runs, so that its views are the real ones.
func expectInWarehouse(p *harness.Project, text string, want ...string) {
	p.T.Helper()
	var result harness.Table
	p.Open(warehouse.Read, func(opened *executor.Project) {
		query, err := opened.NewQuery(context.Background(), text+" ORDER BY 1, 2", inspect.Moment{})
		p.Must(err)
		p.Must(opened.Browse(context.Background(), query, &result))
	})
	harness.ExpectRows(p.T, result.Rows, want...)
}

func expectComments(p *harness.Project, want ...string) {
	p.T.Helper()
	comment := map[harness.Warehouse]string{
		harness.DuckDB:    "column_comment",
		harness.Postgres:  "col_description(format('%I.%I', table_schema, table_name)::regclass, ordinal_position)",
		harness.Snowflake: "comment",
	}[p.Warehouse]
	expectInWarehouse(p, "SELECT LOWER(table_name) AS t, LOWER(column_name) AS c, "+comment+" AS d "+
		"FROM information_schema.columns WHERE LOWER(table_schema) IN ('serving', 'fin') AND "+comment+" <> ''",
		want...)
}

func expectNoWork(p *harness.Project) {
	p.T.Helper()
	plan, diags := p.Plan()
	if plan == nil || len(diags) > 0 {
		p.T.Fatalf("plan: %s", harness.Messages(diags))
	}
	if plan.HasWork() {
		p.T.Fatalf("the plan has work; that of the first mart is %+v", plan.Marts[0])
	}
}

func TestMartFollowsItsTables(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := martProject(t, w)
		const text = `it's a \ "b"`
		described := fmt.Sprintf("column_descriptions = { B = %q }", text)
		fin := mart("fin", "tables = { v = serving.s }")
		p.Define(stagedT, selection("s", "[id, a, b]", described), fin)
		p.Apply()
		expectInWarehouse(p, "SELECT * FROM fin.v", "1,y,20", "2,z,30")
		expectComments(p, "s,b,"+text, "s_changes,b,"+text, "s_current,b,"+text, "v,b,"+text)

		// The view loses a column with its table, although the mart's own step is left out.
		p.Define(stagedT, selection("s", `{ id = id, b = "n${b}" }`, described), fin)
		if o := p.Apply("serving.s"); len(o.Plan.Marts) > 0 {
			t.Errorf("-target has covered %s", o.Plan.Marts[0].Address)
		}
		expectInWarehouse(p, "SELECT * FROM fin.v", "1,n20", "2,n30")

		fin = mart("fin", "tables = { v = serving.m }")
		moved := harness.Moved("serving.s", "serving.m")
		p.Define(stagedT, selection("m", `{ id = id, b = "n${b}" }`, described), fin, moved)
		p.Apply("serving.m")
		expectInWarehouse(p, "SELECT * FROM fin.v", "1,n20", "2,n30")
		expectComments(p, "m,b,"+text, "m_changes,b,"+text, "m_current,b,"+text, "v,b,"+text)
		p.Apply()

		p.File("t-2.csv", "_op,_time,id,a,b", "D,2024-01-06,2,,")
		p.Define(stagedT, selection("m", `{ id = id, b = "n${b}" }`, `column_descriptions = { id = "Key" }`), fin)
		harness.ExpectActions(t, p.Apply().Plan, "refresh t, refresh m")
		expectComments(p, "m,id,Key", "m_changes,id,Key", "m_current,id,Key", "v,id,Key")
		expectNoWork(p)

		p.ByHand("CREATE OR REPLACE VIEW fin.v AS SELECT id, b FROM serving.m")
		p.ApplyWith(planner.Request{DataOnly: true})
		expectInWarehouse(p, "SELECT * FROM fin.v", "1,n20")

		p.ByHand("CREATE VIEW fin.mine AS SELECT 1 AS a, 2 AS b")
		p.Define(stagedT, mart("fin", "tables = { mine = staging.t }"))
		p.Refused("fin.mine exists, and Chronoform did not make it")
		p.Define(stagedT)
		p.Apply()
		expectInWarehouse(p, "SELECT LOWER(table_name) AS t, 1 AS n FROM information_schema.tables "+
			"WHERE LOWER(table_schema) IN ('fin', 'serving')", "mine,1")
	})
}

func TestMartShowsTime(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := martProject(t, w)
		p.File("u-1.csv", "_op,_time,id,seen", "I,2024-01-01,1,2024-07-01 12:00:00+00", "I,2024-01-01 12:00:00,2,",
			"I,2024-01-01,8,0001-01-01 00:00:00+00", "I,2024-01-01,9,9999-12-31 23:59:59+00")
		blocks := func(u string, more ...string) []string {
			both := "tables = { amounts = serving.q, u = staging." + u + " }"
			return append(more, stagedT,
				strings.Replace(harness.Staging("u", `"id"`, `types = { seen = "timestamptz" }`), `"u"`,
					strconv.Quote(u), 1),
				harness.Serving("sql", "q", `query = "SELECT a, b FROM t"`),
				mart("past", both, "history = true", `timezone = "Europe/Berlin"`),
				mart("agreed", both, "consistent = true"),
				mart("agreed_past", both, "consistent = true", "history = true"))
		}
		p.Define(blocks("u")...)
		p.Apply()
		const forever = "9999-12-31 00:00:00"
		expectInWarehouse(p, "SELECT * FROM past.amounts", "x,10,2024-01-01 01:00:00,2024-01-02 01:00:00",
			"y,20,2024-01-02 01:00:00,"+forever, "z,30,2024-01-05 01:00:00,"+forever)
		expectInWarehouse(p, "SELECT id, seen FROM past.u", "1,2024-07-01 14:00:00", "2,",
			"8,0001-01-01 00:00:00", "9,9999-12-31 23:59:59")
		expectInWarehouse(p, "SELECT * FROM agreed.amounts", "x,10")
		expectInWarehouse(p, "SELECT * FROM agreed_past.amounts", "x,10,2024-01-01 00:00:00,"+forever)

		p.File("u-2.csv", "_op,_time,id,seen", "I,2024-01-03,3,")
		p.Define(blocks("renamed", harness.Moved("staging.u", "staging.renamed"))...)
		p.Apply("staging.renamed")
		expectInWarehouse(p, "SELECT * FROM agreed.amounts", "y,20")
	})
}

func TestReaderOfAMartLogsIn(t *testing.T) {
	t.Parallel()
	p := martProject(t, harness.Postgres)
	db := p.Postgres
	reader, veteran := db.NewRole(` Odd"; 'name`), db.NewRole("_veteran")
	reads := func(role, query string, want ...string) {
		t.Helper()
		rows, err := db.As(role, query)
		p.Must(err)
		harness.ExpectRows(t, rows, want...)
	}
	denied := func(role, script string) {
		t.Helper()
		_, err := db.As(role, script)
		harness.Contains(t, fmt.Sprint(err), "permission denied")
	}
	fin := func(more string, readers ...string) string {
		list := strings.ReplaceAll(fmt.Sprintf("%q", readers), `" "`, `", "`)
		return mart("fin", "tables = [serving.s]", "readers = "+list, more)
	}

	p.Define(stagedT, selection("s", "[id, a, b]"), fin("", veteran+"s"))
	p.Refused("Unknown role", fmt.Sprintf("Did you mean %q", veteran))
	db.Exec("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO "+veteran,
		"CREATE SCHEMA fin; GRANT USAGE ON SCHEMA fin TO "+veteran)
	p.Define(stagedT, selection("s", "[id, a, b]"), fin("consistent = true", reader, veteran))
	p.Apply()
	reads(reader, "TABLE fin.s", "1,y,20")
	for _, other := range []string{"serving.s", "serving.s_current", "staging.t", "changes.t", "_chronoform.tables"} {
		denied(reader, "TABLE "+other)
	}
	denied(reader, "DELETE FROM fin.s")
	reads(reader, `CREATE FUNCTION pg_temp.sees(a text) RETURNS boolean LANGUAGE plpgsql COST 0.000001 AS
$$ BEGIN ASSERT a = 'y', 'it has seen a version that the view leaves out'; RETURN true; END $$;
SELECT id FROM fin.s WHERE pg_temp.sees(a)`, "1")

	planning := db.NewRole("_planner")
	db.Exec("GRANT USAGE ON SCHEMA _chronoform TO "+planning,
		"GRANT SELECT ON ALL TABLES IN SCHEMA _chronoform TO "+planning)
	p.UsePostgresAt(strings.Replace(db.URL(), db.Name, planning, 1))
	expectNoWork(p)
	p.UsePostgresAt(db.URL())

	// A rebuild drops a column, the mart changes its own, and a later table fails.
	failing := harness.Serving("select", "later", "from = serving.s")
	p.Define(stagedT, selection("s", "[id, b]"), failing, harness.Check("serving.later", "assert = b < 0"),
		mart("fin", "tables = [serving.s, serving.later]", fmt.Sprintf("readers = [%q, %q]", reader, veteran),
			"history = true"))
	p.Fails("cannot show serving.later")
	reads(reader, "SELECT id, b FROM fin.s WHERE active_to < '2025-01-01'", "1,10")

	p.Define(stagedT, selection("s", "[id, b]"), fin("", reader, veteran))
	p.Apply()
	reads(reader, "TABLE fin.s", "1,20", "2,30")
	expectNoWork(p)

	// A saved plan has not said that it would grant what is revoked after it.
	var saved executor.SavedPlan
	p.Open(warehouse.Read, func(opened *executor.Project) {
		plan, _ := opened.Plan(context.Background(), planner.Request{})
		saved = opened.Save(plan)
	})
	db.Exec(`REVOKE SELECT ON fin.s FROM "` + strings.ReplaceAll(reader, `"`, `""`) + `"`)
	p.Open(warehouse.Write, func(opened *executor.Project) {
		_, diags := opened.Replan(context.Background(), saved)
		harness.Contains(t, harness.Messages(diags), "Saved plan is stale", "mart.fin would grant SELECT on fin.s")
	})
	p.Apply()
	reads(reader, "TABLE fin.s", "1,20", "2,30")
	db.Exec("DROP VIEW fin.s")
	p.ApplyWith(planner.Request{DataOnly: true})
	reads(reader, "TABLE fin.s", "1,20", "2,30")

	p.Define(stagedT, selection("s", "[id, b]"), fin(""))
	notes := p.Apply().Plan.Marts[0].Notes
	harness.Contains(t, strings.Join(notes, "\n"), "keeps SELECT on s, which Chronoform did not grant")
	denied(reader, "TABLE fin.s")
	reads(veteran, "TABLE fin.s", "1,20", "2,30")
	expectNoWork(p)

	p.ApplyWith(planner.Request{Destroy: true})
	harness.ExpectRows(t, db.Exec("SELECT to_regnamespace('fin'), to_regclass('fin.s')"), "fin,")
}

func TestFailuresLetNoReaderInAndKeepNoneIn(t *testing.T) {
	t.Parallel()
	p := martProject(t, harness.Postgres)
	db := p.Postgres
	first, second := db.NewRole("_first"), db.NewRole("_second")
	fin := func(table, reader string) string {
		return mart("fin", "tables = ["+table+"]", fmt.Sprintf("readers = [%q]", reader))
	}
	denied := func(role string) {
		t.Helper()
		_, err := db.As(role, "TABLE fin.s")
		harness.Contains(t, fmt.Sprint(err), "permission denied")
	}
	p.Define(stagedT, selection("s", "[id, a, b]"), fin("serving.s", first))
	p.Apply()

	// The second role is to join once a is gone, but the rebuild fails.
	narrow := selection("s", "[id, b]")
	p.Define(stagedT, narrow, harness.Check("serving.s", "assert = b < 0"), fin("serving.s", second))
	p.Fails("the grants wait too")
	p.ApplyWith(planner.Request{DataOnly: true})
	denied(first)
	denied(second)
	p.Define(stagedT, narrow, fin("serving.s", second))
	p.Apply()
	rows, err := db.As(second, "TABLE fin.s")
	p.Must(err)
	harness.ExpectRows(t, rows, "1,20", "2,30")

	db.Exec("GRANT USAGE ON SCHEMA fin TO " + first + "; GRANT SELECT ON fin.s TO " + first + " WITH GRANT OPTION")
	db.AsSuperuser("SET ROLE " + first + "; GRANT SELECT ON fin.s TO " + second + "; RESET ROLE")
	p.Define(stagedT, narrow, fin("serving.s", first))
	plan, _ := p.Plan()
	harness.Contains(t, strings.Join(plan.Marts[0].Notes, "\n"), second+`" keeps SELECT on s`)

	p.ByHand("CREATE VIEW fin.mine AS TABLE fin.s")
	p.Define(stagedT, narrow, fin("staging.t", first))
	p.Fails("fin.mine")
	denied(second)
}

func TestUsersViewOfAMartFollowsOnPostgres(t *testing.T) {
	t.Parallel()
	p := martProject(t, harness.Postgres)
	fin := mart("fin", "tables = [serving.s]", "history = true")
	p.Define(stagedT, selection("s", "[id, b]"), fin)
	p.Apply()
	p.ByHand("CREATE MATERIALIZED VIEW fin.frozen AS SELECT id, b FROM fin.s")
	p.Define(stagedT, selection("s", "[id, a, b]"), fin)
	p.Apply()
	harness.ExpectRows(t, p.Postgres.Exec("SELECT a FROM fin.s"), "x", "y", "z")
	expectNoWork(p)

	p.Define(stagedT, selection("s", "[id, a, b]"), mart("fin", "tables = [serving.s]"))
	p.Fails("nothing of yours is dropped", "fin.frozen")
}

func TestMartGrantsOnSnowflake(t *testing.T) {
	t.Parallel()
	snowtest.SkipOnRealAccount(t) // It would leave roles behind.
	p := martProject(t, harness.Snowflake)
	p.ByHand("CREATE ROLE analyst")
	p.ByHand(`CREATE ROLE "Odd ""one"""`)
	expectReaders := func(want ...string) {
		t.Helper()
		harness.ExpectRows(t, p.Snowflake.Grantees("FIN.S"), want...)
	}
	fin := mart("fin", "tables = [serving.s]", `readers = ["analyst", "Odd \"one\""]`)
	p.Define(stagedT, selection("s", "[id, a, b]"), fin)
	p.Apply()
	expectReaders("ANALYST", `Odd "one"`)
	harness.ExpectRows(t, p.Snowflake.Grantees("FIN"), "ANALYST", `Odd "one"`)

	p.Define(stagedT, selection("s", "[id, b]"), fin)
	p.Apply("serving.s")
	expectReaders("ANALYST", `Odd "one"`)
	p.ByHand("REVOKE SELECT ON VIEW fin.s FROM ROLE analyst")
	p.ApplyWith(planner.Request{Targets: []hclspec.Address{{Layer: hclspec.LayerMart, Name: "fin"}}})
	expectReaders("ANALYST", `Odd "one"`)

	p.ByHand("CREATE ROLE auditor")
	p.ByHand("GRANT SELECT ON VIEW fin.s TO ROLE auditor")
	p.Define(stagedT, selection("s", "[id, b]"), mart("fin", "tables = [serving.s]", `readers = ["analyst"]`))
	p.Apply()
	expectReaders("ANALYST", "AUDITOR")
	harness.ExpectRows(t, p.Snowflake.Grantees("FIN"), "ANALYST")
	expectNoWork(p)
}

func TestRestoredMartClaimsNothingOfItsNewWarehouse(t *testing.T) {
	t.Parallel()
	p := martProject(t, harness.DuckDB)
	copied := martProject(t, harness.Postgres)
	reader := copied.Postgres.NewRole("_reader")
	blocks := []string{stagedT, mart("fin", "tables = [staging.t]", fmt.Sprintf("readers = [%q]", reader))}
	p.Define(blocks...)
	copied.Define(blocks...)
	p.Apply()
	dir := t.TempDir()
	p.Open(warehouse.Write, func(opened *executor.Project) {
		_, err := opened.Backup(context.Background(), dir)
		p.Must(err)
	})
	copied.Open(warehouse.Write, func(opened *executor.Project) {
		_, err := opened.Restore(context.Background(), dir, executor.RestoreOptions{})
		p.Must(err)
	})

	copied.ByHand("CREATE SCHEMA fin; CREATE VIEW fin.t AS SELECT 1 AS mine")
	copied.Refused("fin.t exists, and Chronoform did not make it")
	copied.ByHand("DROP VIEW fin.t")
	copied.ApplyWith(planner.Request{DataOnly: true})
	rows, err := copied.Postgres.As(reader, "TABLE fin.t")
	p.Must(err)
	harness.ExpectRows(t, rows, "1,y,20", "2,z,30")
}

// After a crash, the next apply goes on with the edit or takes it back, in turn.
func TestCrashDuringAnEditOfAMart(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := martProject(t, w)
		roles := []string{"first", "second"}
		if w == harness.Postgres {
			roles = []string{p.Postgres.NewRole("_first"), p.Postgres.NewRole("_second")}
		}
		define := func(side int) {
			readers := fmt.Sprintf("readers = [%q]", roles[side])
			tables := fmt.Sprintf("tables = { v = serving.s, %s = staging.t }", []string{"x", "y"}[side])
			p.Define(stagedT, selection("s", []string{"[id, a]", "[id, b]"}[side]),
				mart("fin", tables, harness.Either(w == harness.Postgres, readers, "")))
		}
		settle := func(side int) {
			define(side)
			p.Apply()
			expectNoWork(p)
			expectInWarehouse(p, "SELECT * FROM fin.v", [][]string{{"1,y", "2,z"}, {"1,20", "2,30"}}[side]...)
			expectInWarehouse(p, "SELECT LOWER(table_name) AS t, 1 AS n FROM information_schema.tables "+
				"WHERE LOWER(table_schema) = 'fin'", "v,1", []string{"x,1", "y,1"}[side])
			if w == harness.Postgres {
				_, err := p.Postgres.As(roles[side], "TABLE fin.v")
				p.Must(err)
				_, err = p.Postgres.As(roles[1-side], "TABLE fin.v")
				harness.Contains(t, fmt.Sprint(err), "permission denied")
			}
		}
		side := 0
		settle(side)
		statements, stride := harness.Sample(5)
		for died := true; died; statements += stride {
			define(1 - side)
			died = p.ApplyUntil(statements)
			if statements%2 == 0 {
				side = 1 - side
			}
			settle(side)
		}
	})
}
