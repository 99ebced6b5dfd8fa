package planner_test

import (
	"strings"
	"testing"

	"github.com/chronoform/chronoform/planner"
)

func TestColumnsAndKeys(t *testing.T) {
	const byOrder = "orders.id == lines.order_id"
	for name, c := range map[string]struct{ block, columns, key, incremental string }{
		"select keeps everything":           {serving("select", "from = staging.lines"), "order_id id net", "order_id id", "order_id id"},
		"unlisted key columns come first":   {serving("select", "from = staging.lines; columns = { z = net, Line = id }"), "order_id z line", "order_id line", "order_id line"},
		"a key listed twice keeps its name": {serving("select", "from = staging.orders; columns = { copy = id, id = id }"), "copy id", "id", "id"},
		"a renamed key frees its name":      {serving("select", "from = staging.orders; columns = { n = id, id = id + 1 }"), "n id", "n", "n"},
		"group_by as a list":                {serving("aggregate", `from = staging.orders; group_by = [orders.day, "Status"]; columns = { n = count(), state = status }`), "day n state", "day state", "day state"},
		"group_by as a map":                 {serving("aggregate", "from = staging.orders; group_by = { y = year(day) }; columns = { next = y + 1 }"), "y next", "y", "y"},
		"no group_by":                       {serving("aggregate", "from = staging.orders; columns = { n = count() }"), "n", "", ""},
		"a taken joined key gets its alias": {joinLines(byOrder, ""), "id lines_id", "id lines_id", "id"},
		"a constant fixes a key column":     {joinLines(byOrder+" && 1 == lines.id", ""), "id", "id", "id"},
		"a decimal fixes a bigint":          {joinLines(byOrder+" && lines.id == orders.net", ""), "id", "id", "id"},
		"a double fixes none":               {joinLines(byOrder+" && lines.id == orders.rate", ""), "id lines_id", "id lines_id", "id"},
		"nor does an alternative":           {joinLines(byOrder+" || lines.id == 1", ""), "id order_id lines_id", "id order_id lines_id", "id"},
		"nor a function of the column":      {joinLines("orders.id == abs(lines.order_id) && lines.id == lines.net", ""), "id order_id lines_id", "id order_id lines_id", "id"},
		"a full join keeps both keys":       {strings.Replace(joinLines(byOrder, ""), "left", "full", 1), "id order_id lines_id side", "id order_id lines_id side", "id order_id lines_id"},
		"its side can be named":             {strings.Replace(joinLines(byOrder, "columns = { found = side }"), "left", "full", 1), "id order_id lines_id found", "id order_id lines_id found", "id order_id lines_id"},
		"a semi join adds none":             {strings.Replace(joinLines(byOrder, "columns = [net]"), "left", "semi", 1), "id net", "id", "id"},
		"top has all columns":               {serving("top", "from = staging.lines; group_by = [order_id]; order_by = [desc(net), asc(id)]"), "order_id id net", "order_id", "order_id"},
		"a union adds its origin":           {serving("union", "from = [staging.lines]"), "origin order_id id net", "origin order_id id", "origin order_id id"},
		"key narrows by either name":        {joinLines("true", `key = [orders.id, "line"]; columns = { line = lines.id }`), "id line", "id line", "id"},
	} {
		t.Run(name, func(t *testing.T) {
			made, diags := plan(t, c.block)
			if len(diags) > 0 {
				t.Fatal(diags.Errs())
			}
			x := made.Tables[len(made.Tables)-1]
			got := [3]string{strings.Join(x.Table.Names(), " "), strings.Join(x.Key, " "), strings.Join(x.IncrementalKey, " ")}
			if want := [3]string{c.columns, c.key, c.incremental}; got != want {
				t.Errorf("columns, key and incremental key are %q, want %q", got, want)
			}
			config, _ := load(t, c.block)
			if _, diags := planner.Validate(config); len(diags) > 0 {
				t.Errorf("validate refuses what plan takes: %v", diags)
			}
		})
	}
}

// Applied definitions are compared by this text, so a change to it rebuilds users' tables.
func TestCanonicalText(t *testing.T) {
	for written, want := range map[string]string{
		"((Net)) - (orders.id - 1.50)":               "net - (id - 1.5)",
		"(net - id) - -1 * (2 + local.n)":            "net - id - -1 * (2 + 3)",
		"!(id > 1 && null != status) || (id == 1)":   "!(id > 1 && status != null) || id == 1",
		`id > 1 ? "a${status}" : (id > 2 ? "" : "")`: `id > 1 ? "${"a"}${status}" : (id > 2 ? "" : "")`,
		`contains(["2024-01-31"], day)`:              `contains([date("2024-01-31")], day)`,
		`cast(round(net), "DECIMAL(9, 1)")`:          `cast(round(net, 0), "decimal(9,1)")`,
		`sql("f(${status}, '\"')", "text")`:          `sql("f(${status}, '\"')", "text")`,
	} {
		made, diags := plan(t, "locals { n = 3 }\n"+serving("select", "from = staging.orders; columns = { v = "+written+" }"))
		if len(diags) > 0 {
			t.Fatal(diags.Errs())
		}
		if got := made.Tables[2].Table.Values[1].String(); got != want {
			t.Errorf("%s reads %s, want %s", written, got, want)
		}
	}
}
