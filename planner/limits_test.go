package planner_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestLimitsAreStated(t *testing.T) {
	numbered := func(count int, format string) (text string) {
		for i := range count {
			text += fmt.Sprintf(format, i)
		}
		return text
	}
	value := func(e string) string { return serving("select", "from = staging.orders; columns = { v = "+e+" }") }
	for name, c := range map[string]struct{ text, want string }{
		"brackets":      {value(strings.Repeat("(", 1_000_000)), "more than 2000 brackets and operators"},
		"negations":     {value(strings.Repeat("!", 1_000_000) + "true"), "more than 2000 brackets and operators"},
		"directives":    {value(`"` + strings.Repeat("%{if true}", 100_000) + `"`), "more than 2000 brackets and operators"},
		"operations":    {value("id" + strings.Repeat(" + 1", 201)), "more than 200 operations"},
		"deepest":       {value("id" + strings.Repeat(" + 1", 200)), ""},
		"long list":     {value("contains([" + numbered(5000, "-%d, ") + "], id)"), ""},
		"long template": {value(`"` + strings.Repeat("%{if true}a%{endif}", 1500) + `"`), ""},
		"columns":       {serving("select", "from = staging.orders; columns = {; "+numbered(1001, "c%d = net; ")+"}"), "A table can have 1000"},
		"with its key":  {serving("select", "from = staging.orders; columns = {; "+numbered(1000, "c%d = net; ")+"}"), "would have more than 1000"},
		"most columns":  {serving("select", "from = staging.orders; columns = {; "+numbered(999, "c%d = -net + 1; ")+"}"), ""},
		"tables":        {numbered(9999, "serving \"select\" \"t%d\" { from = staging.orders }\n"), "A project can have 10000"},
		"file":          {"# " + strings.Repeat("x", 16<<20), "more than 16 MB"},
	} {
		if _, diags := plan(t, c.text); c.want == "" && len(diags) > 0 || c.want != "" && (len(diags) != 1 || !strings.Contains(diags[0].Detail, c.want)) {
			t.Errorf("%s: got %.300v, want %q", name, diags.Error(), c.want)
		}
	}
}
