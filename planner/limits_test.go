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
	value := func(e string) string { return selecting("columns = { v = " + e + " }") }
	for name, c := range map[string]struct{ text, want string }{
		"brackets": {
			text: value(strings.Repeat("(", 1_000_000)),
			want: "more than 2000 brackets and operators",
		},
		"negations": {
			text: value(strings.Repeat("!", 1_000_000) + "true"),
			want: "more than 2000 brackets and operators",
		},
		"directives": {
			text: value(`"` + strings.Repeat("%{if true}", 100_000) + `"`),
			want: "more than 2000 brackets and operators",
		},
		"operations": {
			text: value("id" + strings.Repeat(" + 1", 201)),
			want: "more than 200 operations",
		},
		"deepest": {
			text: value("id" + strings.Repeat(" + 1", 200)),
			want: "",
		},
		"long list": {
			text: value("contains([" + numbered(5000, "-%d, ") + "], id)"),
			want: "",
		},
		"long template": {
			text: value(`"` + strings.Repeat("%{if true}a%{endif}", 1500) + `"`),
			want: "",
		},
		"columns": {
			text: selecting("columns = {; " + numbered(1001, "c%d = net; ") + "}"),
			want: "A table can have 1000",
		},
		"with its key": {
			text: selecting("columns = {; " + numbered(1000, "c%d = net; ") + "}"),
			want: "would have more than 1000",
		},
		"most columns": {
			text: selecting("columns = {; " + numbered(999, "c%d = -net + 1; ") + "}"),
			want: "",
		},
		"tables": {
			text: numbered(9999, "serving \"select\" \"t%d\" { from = staging.orders }\n"),
			want: "A project can have 10000",
		},
		"file": {
			text: "# " + strings.Repeat("x", 16<<20),
			want: "more than 16 MB",
		},
	} {
		_, diags := plan(t, c.text)
		isAsWanted := len(diags) == 0
		if c.want != "" {
			isAsWanted = len(diags) == 1 && strings.Contains(diags[0].Detail, c.want)
		}
		if !isAsWanted {
			t.Errorf("%s: got %.300v, want %q", name, diags.Error(), c.want)
		}
	}
}
