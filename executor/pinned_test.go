package executor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

var dataOnly = planner.Request{DataOnly: true}

// save plans, and returns the saved plan as JSON.
func (p *project) save(request planner.Request) (encoded []byte) {
	p.t.Helper()
	p.open(warehouse.Read, func(opened *executor.Project) {
		plan, diags := opened.Plan(context.Background(), request)
		if diags.HasErrors() {
			p.t.Fatalf("%s", messages(diags))
		}
		var err error
		encoded, err = json.Marshal(opened.Save(plan))
		p.must(err)
	})
	return encoded
}

// applySaved returns why a saved plan is refused; it is empty if that was applied.
func (p *project) applySaved(encoded []byte) (refusal string) {
	p.t.Helper()
	var saved executor.SavedPlan
	p.must(json.Unmarshal(encoded, &saved))
	p.open(warehouse.Write, func(opened *executor.Project) {
		plan, diags := opened.Replan(context.Background(), saved)
		if plan == nil {
			refusal = messages(diags)
			return
		}
		result, err := opened.Apply(context.Background(), plan, executor.ApplyOptions{})
		if p.must(err); result.Status != state.Succeeded {
			p.t.Fatalf("%+v", result.Steps)
		}
	})
	return refusal
}

func TestAppliedDefinitionsNeedNoVariableOrFile(t *testing.T) {
	t.Parallel()
	var columns []string
	for i, c := range expressions {
		columns = append(columns, fmt.Sprintf("e%d = %s", i, c[0]))
	}
	p := oneRow(t, "serving \"select\" \"x\" {\n from = staging.t\n columns = {\n"+strings.Join(columns, "\n")+"\n}\n}", `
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
  where       = contains(toset(var.set), s) || contains([for v in var.set : upper(v)], s) || length(file("note.txt")) > -local.rate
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
	p.write("note.txt", "two\n\"lines\"")
	p.apply()
	p.expectNoSecret("hunter2", "")
	p.expectNoSecret("swordfish", "")
	p.must(os.Remove(filepath.Join(p.dir, "note.txt")))
	p.define()
	plan := p.applyWith(dataOnly).plan
	if expectActions(t, plan, ""); len(plan.Tables) != 3 {
		t.Errorf("the plan has %d tables", len(plan.Tables))
	}
}

func TestDataOnlyDeploysNoEdit(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.define(staging("t", `"id"`, `exclude_columns = ["g"]`), staging("new", `"id"`), `settings { granularity = "day" }`, check("staging.t", "assert = false"))
	p.file("new-1.csv", "_op,_time,id", "I,2024-01-01,1")
	expectActions(t, p.applyWith(dataOnly).plan, "refresh t, refresh s")
	p.expectCounted()

	// What the data asks for is no edit.
	p.file("t-3.csv", counterHeader, "U,2024-01-03,2,2.5")
	expectActions(t, p.applyWith(dataOnly).plan, "rebuild t, rebuild s")
	p.expect("SELECT g, n FROM s", "1.0,1", "2.5,1")
}

func TestDataOnlyGoesOnAroundAHalfAppliedEdit(t *testing.T) {
	t.Parallel()
	const other = `serving "select" "other" { from = staging.t }`
	p := newCounter(t)
	p.define(staging("t", `"id"`, `rename = { g = "h" }`), strings.Replace(counted, "[g]", "[h]", 1), other)
	p.apply("serving.other")
	p.file("t-3.csv", counterHeader, "I,2024-01-03,3,3")
	o := p.try(context.Background(), dataOnly)
	contains(t, o.step("serving.s").Error, `There is no column "g"`, "Apply without -data-only")
	p.expect("SELECT id, h FROM other", "1,1", "2,2", "3,3")
}

func TestEditThatFailedIsNotApplied(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.define(staging("t", `"id"`, `types = { g = "bigint" }`), strings.Replace(counted, "count()", `count() + cast("x${g}", "bigint")`, 1))
	p.fails("serving.s")
	p.applyWith(dataOnly)
	p.expectCounted()
}

func TestDataOnlyDiscoversByTheAppliedRules(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE x (id int PRIMARY KEY); CREATE PUBLICATION chronoform_shop FOR TABLE t, x")
	s.connect(s.db.URL(), `discover { exclude = ["public.x"] }`)
	s.define(check("staging.t", "assert = id > 0"))
	s.apply()
	saved := s.save(planner.Request{})
	s.connect(s.db.URL(), `discover { prefix = "p_" }`)
	s.define()
	s.db.Exec("CREATE TABLE u (id int PRIMARY KEY); ALTER PUBLICATION chronoform_shop ADD TABLE u")
	if refusal := s.applySaved(saved); refusal != "" {
		t.Fatal(refusal)
	}
	expectActions(t, s.applyWith(dataOnly).plan, "create u")
	s.db.Exec("INSERT INTO t VALUES (0)")
	contains(t, s.try(context.Background(), dataOnly).step("staging.t").Error, `check "c" fails`)
	plan, _ := s.plan()
	contains(t, fmt.Sprint(plan.Sources[1].Edits), `{discover.prefix  "p_" true}`, "{discover.exclude [public.x]  true}")
}

func TestSavedPlanOutlastsScheduledRuns(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.define(staging("t", `"id"`), strings.Replace(counted, "count()", "count() * 10", 1))
	saved := p.save(planner.Request{})
	p.define(staging("t", `"id"`), strings.Replace(counted, "count()", "count() * 666", 1))
	p.applyWith(dataOnly)
	p.file("t-3.csv", counterHeader, "I,2024-01-03,3,2")
	if refusal := p.applySaved(saved); refusal != "" {
		t.Fatal(refusal)
	}
	p.expect("SELECT g, n FROM s", "1,10", "2,20")
	contains(t, p.applySaved(saved), "an apply has changed the definition of serving.s")
}

func TestSavedPlanIsRefusedAfterAChangeAtTheSource(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY)", staged("t"))
	s.apply()
	s.define(staged("t"), staged("u"))
	seen, unseen := s.save(planner.Request{}), s.save(planner.Request{Offline: true})
	s.db.Exec("ALTER TABLE other ADD x int; ALTER TABLE u ADD x int; ALTER TABLE t ALTER v TYPE text")
	contains(t, s.applySaved(seen), "staging.u has other columns at its source now: column x is new", "staging.t has other columns at its source now: column v is text, not bigint")
	contains(t, s.applySaved(unseen), "staging.t has other columns")
	s.applyWith(dataOnly)
	if refusal := s.applySaved(unseen); refusal != "" {
		t.Fatal(refusal)
	}
	s.expect("SELECT count(x) FROM u", "0")
}

func TestPlanWithoutSourcesNeedsOnlyToReadTheState(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		p := newCounter(t)
		db := p.backend().postgres
		role := db.Name + "_planner"
		db.AsSuperuser("CREATE ROLE " + role + " LOGIN PASSWORD 'planner-password'; ALTER ROLE " + role + " SET default_transaction_read_only = on")
		db.Exec("GRANT USAGE ON SCHEMA _chronoform TO " + role)
		for _, table := range strings.Fields("format tables definitions logs sources files file_stamps runs intents") {
			db.Exec("GRANT SELECT ON _chronoform." + table + " TO " + role)
		}
		address, err := url.Parse(db.URL())
		p.must(err)
		address.User, address.RawQuery = url.UserPassword(role, "planner-password"), regexp.MustCompile(`(user|password)=[^&]*`).ReplaceAllString(address.RawQuery, "")
		p.write("warehouse.hcl", fmt.Sprintf("warehouse \"postgres\" \"w\" { url = %q }", address))
		p.must(os.RemoveAll(filepath.Join(p.dir, "data")))
		p.write("more.hcl", `serving "select" "x" { from = serving.s }`)
		var saved executor.SavedPlan
		p.must(json.Unmarshal(p.save(planner.Request{Offline: true}), &saved))
		expectActions(t, saved.Plan, "create x")
	})
}

func TestDestroyReleasesTheSlot(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2); CREATE PUBLICATION chronoform_shop FOR TABLE t", `serving "select" "x" { from = staging.t }`)
	s.connect(s.db.URL(), "discover {}")
	s.apply()
	plan := s.applyWith(planner.Request{Destroy: true}).plan
	expectActions(t, plan, "destroy t, destroy x")
	contains(t, change(plan, "staging.t").Loss, "with 2 changes from ")
	expectRows(t, s.slots("slot_name"))
	s.expect("SELECT table_name FROM information_schema.tables WHERE table_schema IN ('changes', 'staging', 'serving')")
	expectActions(t, s.apply().plan, "create t, create x")
}

func TestListingTheColumnsKeepsNewOnesOut(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.define(staging("t", `"id"`), `serving "select" "x" { from = staging.t }`)
	p.apply()
	p.define(staging("t", `"id"`), "serving \"select\" \"x\" {\n from = staging.t\n columns = [id, g]\n}")
	expectActions(t, p.apply().plan, "alter x")
	p.file("t-3.csv", counterHeader+",salary", "I,2024-01-03,3,3,900")
	p.applyWith(dataOnly)
	p.expect("SELECT * FROM x", "1,1", "2,2", "3,3")
}

func TestSavedPlanIsRefusedAfterANewerOne(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.apply()
	p.define(staging("t", `"id"`, `exclude_columns = ["g"]`))
	reverted := p.save(planner.Request{})
	p.define(staging("t", `"id"`), counted)
	if refusal := p.applySaved(p.save(planner.Request{})); refusal != "" {
		t.Fatal(refusal)
	}
	contains(t, p.applySaved(reverted), "A newer plan")
}

func TestDataOnlyPassesOverEditsOfOtherBlocks(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.write("main.hcl", strings.Replace(filesSource, `"data"`, `"elsewhere"`, 1)+staging("t", `"id"`)+counted)
	p.write("elsewhere/t-9.csv", counterHeader+"\nI,2024-01-09,9,9\n")
	plan, _ := p.plan()
	contains(t, fmt.Sprint(plan.Sources[0].Edits), `{path "data" "elsewhere" true}`)
	p.write("more.hcl", `locals { unused = var.missing }
settings { granularity = "week" }
source "files" "new" {}
notify "webhook" "n" { url = "ftp://x" }`)
	p.loading = hclspec.Options{WithoutTables: true, DataOnly: true}
	p.applyWith(dataOnly)
	p.expectCounted()

	p.write("main.hcl", strings.Replace(filesSource, `"data"`, `local.unused`, 1))
	contains(t, p.try(context.Background(), dataOnly).step("source.erp").Error, "Source has an error")
}

func TestFailedEditOfALogLeavesNothingStale(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.define(staging("t", `"id"`))
	p.apply()
	p.define(staging("t", `"id"`, `exclude_columns = ["g"]`), check("staging.t", "assert = false"))
	p.fails("staging.t")
	plan, _ := p.plan()
	expectActions(t, plan, "rebuild t")
	p.define(staging("t", `"id"`))
	p.apply()
	p.expect("SELECT count(g) FROM staging.t", "0")

	p.define(staging("t", `"id"`, `exclude_columns = ["g"]`), check("staging.t", "assert = false"))
	p.fails("staging.t")
	p.applyWith(dataOnly) // The check was never applied.
	p.expect("SELECT * FROM t", "1", "2")
}

func TestTableStaysUntilItsReaderHasMovedOff(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.file("u-1.csv", counterHeader, "I,2024-01-01,1,1")
	p.define(staging("u", `"id"`), strings.Replace(counted, "staging.t", "staging.u", 1), check("serving.s", "assert = false"),
		"removed {\n from = staging.t\n destroy = true\n}")
	if o := p.try(context.Background(), planner.Request{}); o.step("staging.t").Status != state.Skipped {
		t.Fatalf("%+v", o.Steps)
	}
	p.applyWith(dataOnly)
	p.expectCounted()
}

func TestFailedDestroyKeepsTheSlot(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY)", staged("t"))
		s.apply()
		s.byHand("CREATE VIEW serving.report AS SELECT * FROM staging.t")
		s.db.Exec("INSERT INTO t VALUES (1); DELETE FROM t")
		if o := s.try(context.Background(), planner.Request{Destroy: true}); o.step("source.shop").Status != state.Skipped {
			t.Fatalf("%+v", o.Steps)
		}
		s.apply()
		s.expect("SELECT _op FROM changes.t", "I", "D")
	})
}

func TestLogThatLostEntriesIsNotBuiltFrom(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.apply()
	p.byHand("DELETE FROM changes.t WHERE id = '2'")
	o := p.try(context.Background(), planner.Request{Rebuild: addresses("staging.t")})
	contains(t, o.step("staging.t").Error, "has 1 row, but 3 were captured", "-adopt staging.t")
	p.expect("SELECT count(*) FROM staging.t", "3")
	contains(t, change(p.applyWith(planner.Request{Adopt: addresses("staging.t")}).plan, "staging.t").Loss, "deleted from its log")
	p.applyWith(planner.Request{Rebuild: addresses("staging.t")})
	p.expectTimeline("serving.s", "1,1,01-01,open")
}
