package planner_test

import (
	"strings"
	"testing"

	"github.com/chronoform/chronoform/planner"
)

func TestColumnsAndKeys(t *testing.T) {
	const byOrder = "orders.id == lines.order_id"
	for name, c := range map[string]struct{ block, columns, key, incremental string }{
		"select keeps everything": {
			block:       serving("select", "from = staging.lines"),
			columns:     "order_id id net",
			key:         "order_id id",
			incremental: "order_id id",
		},
		"unlisted key columns come first": {
			block:       serving("select", "from = staging.lines; columns = { z = net, Line = id }"),
			columns:     "order_id z line",
			key:         "order_id line",
			incremental: "order_id line",
		},
		"a key listed twice keeps its name": {
			block:       selecting("columns = { copy = id, id = id }"),
			columns:     "copy id",
			key:         "id",
			incremental: "id",
		},
		"a renamed key frees its name": {
			block:       selecting("columns = { n = id, id = id + 1 }"),
			columns:     "n id",
			key:         "n",
			incremental: "n",
		},
		"group_by as a list": {
			block:       summing(`group_by = [orders.day, "Status"]; columns = { n = count(), state = status }`),
			columns:     "day n state",
			key:         "day state",
			incremental: "day state",
		},
		"group_by as a map": {
			block:       summing("group_by = { y = year(day) }; columns = { next = y + 1 }"),
			columns:     "y next",
			key:         "y",
			incremental: "y",
		},
		"no group_by": {
			block:       summing("columns = { n = count() }"),
			columns:     "n",
			key:         "",
			incremental: "",
		},
		"a taken joined key gets its alias": {
			block:       joinLines(byOrder, ""),
			columns:     "id lines_id",
			key:         "id lines_id",
			incremental: "id",
		},
		"a constant fixes a key column": {
			block:       joinLines(byOrder+" && 1 == lines.id", ""),
			columns:     "id",
			key:         "id",
			incremental: "id",
		},
		"a decimal fixes a bigint": {
			block:       joinLines(byOrder+" && lines.id == orders.net", ""),
			columns:     "id",
			key:         "id",
			incremental: "id",
		},
		"a double fixes none": {
			block:       joinLines(byOrder+" && lines.id == orders.rate", ""),
			columns:     "id lines_id",
			key:         "id lines_id",
			incremental: "id",
		},
		"nor does an alternative": {
			block:       joinLines(byOrder+" || lines.id == 1", ""),
			columns:     "id order_id lines_id",
			key:         "id order_id lines_id",
			incremental: "id",
		},
		"nor a function of the column": {
			block:       joinLines("orders.id == abs(lines.order_id) && lines.id == lines.net", ""),
			columns:     "id order_id lines_id",
			key:         "id order_id lines_id",
			incremental: "id",
		},
		"a full join keeps both keys": {
			block:       strings.Replace(joinLines(byOrder, ""), "left", "full", 1),
			columns:     "id order_id lines_id side",
			key:         "id order_id lines_id side",
			incremental: "id order_id lines_id",
		},
		"its side can be named": {
			block:       strings.Replace(joinLines(byOrder, "columns = { found = side }"), "left", "full", 1),
			columns:     "id order_id lines_id found",
			key:         "id order_id lines_id found",
			incremental: "id order_id lines_id",
		},
		"a semi join adds none": {
			block:       strings.Replace(joinLines(byOrder, "columns = [net]"), "left", "semi", 1),
			columns:     "id net",
			key:         "id",
			incremental: "id",
		},
		"top has all columns": {
			block:       serving("top", "from = staging.lines; group_by = [order_id]; order_by = [desc(net), asc(id)]"),
			columns:     "order_id id net",
			key:         "order_id",
			incremental: "order_id",
		},
		"a union adds its origin": {
			block:       serving("union", "from = [staging.lines]"),
			columns:     "origin order_id id net",
			key:         "origin order_id id",
			incremental: "origin order_id id",
		},
		"key narrows by either name": {
			block:       joinLines("true", `key = [orders.id, "line"]; columns = { line = lines.id }`),
			columns:     "id line",
			key:         "id line",
			incremental: "id",
		},
	} {
		t.Run(name, func(t *testing.T) {
			made, diags := plan(t, c.block)
			if len(diags) > 0 {
				t.Fatal(diags.Errs())
			}
			x := made.Tables[len(made.Tables)-1]
			got := [3]string{
				strings.Join(x.Table.Names(), " "),
				strings.Join(x.Key, " "),
				strings.Join(x.IncrementalKey, " "),
			}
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
		made, diags := plan(t, "locals { n = 3 }\n"+selecting("columns = { v = "+written+" }"))
		if len(diags) > 0 {
			t.Fatal(diags.Errs())
		}
		if got := made.Tables[2].Table.Values[1].String(); got != want {
			t.Errorf("%s reads %s, want %s", written, got, want)
		}
	}
}
