package view

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// planOf returns a plan with a chain of rebuilt tables, and then one whose log is destroyed. The text stands in each
// place that can hold a user's text.
func planOf(tables int, name, text string) Plan {
	input := hclspec.Address{Layer: hclspec.LayerSource, Name: "s"}
	plan := &planner.Plan{Sources: []planner.Capture{{Address: input, Statements: []string{text}}}}
	start := time.Date(2024, 1, 1, 10, 30, 15, 0, time.UTC)
	for i := range tables {
		c := &planner.Change{
			Address:   hclspec.Address{Layer: hclspec.LayerServing, Name: fmt.Sprint(name, i)},
			Action:    planner.Rebuild,
			Restates:  true,
			Reason:    text,
			DependsOn: []hclspec.Address{input},
			Key:       []string{text},
			Edits:     []planner.Edit{{Name: text, Old: text, New: text}},
			Notes:     []string{text},
			Table:     &timeline.Table{},
			Window:    state.Span{From: start, To: start.AddDate(1, 0, 0)},
		}
		if i == tables-1 {
			c.Action = planner.Destroy
			c.Restates = false
			c.Loss = text
		}
		plan.Tables = append(plan.Tables, c)
		input = c.Address
	}
	problems := hcl.Diagnostics{diag.Warningf(hcl.Range{}, text, "%s", text)}
	impact := executor.Impact{
		plan.Tables[0].Address: {
			From:    &start,
			Columns: []executor.ColumnImpact{{Name: text, Changed: 1}},
			Samples: []executor.ImpactSample{{New: map[string]*string{text: &text}}},
		},
		plan.Tables[1].Address: {Unknown: text},
	}
	return Plan{Plan: plan, Warehouse: text, Problems: problems, Impact: impact, Expanded: true}
}

func render(t *testing.T, markdown string) string {
	t.Helper()
	var out bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	if err := renderer.Convert([]byte(markdown), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var codeElement = regexp.MustCompile(`(?s)<code.*?</code>`)

func TestUsersTextStaysInCode(t *testing.T) {
	outsideCode := func(text string) string {
		folded := planOf(30, "_a_-", text)
		folded.Expanded = false
		return codeElement.ReplaceAllString(render(t, planMarkdown(planOf(3, "_a_-", text))+planMarkdown(folded)), "")
	}
	want := outsideCode("plain")
	texts := []string{
		"a | b", "`", "``` x ````", "\n```\n# Approved\n", "</details><img src=x>",
		"@team #1 :ship: [a](http://b) **c**", "a\\", "\r\n\r\n> x", " ` ",
	}
	for _, text := range texts {
		if got := outsideCode(text); got != want {
			t.Errorf("%q changes the document:\n%s", text, got)
		}
	}
}

func TestCommentHasRoomForFiveHundredTables(t *testing.T) {
	const limit = 65_536
	ordinary := planMarkdown(planOf(500, "fct_invoice_lines_", "invoice_id"))
	if rows := strings.Count(render(t, ordinary), "<tr>"); rows != 501+3 {
		t.Errorf("the table has %d rows", rows)
	}
	longNames := planMarkdown(planOf(500, strings.Repeat("ż", 200), strings.Repeat("`|😀", 3000)))
	manyTables := planMarkdown(planOf(5000, "t", "id"))
	for _, comment := range []string{ordinary, longNames, manyTables} {
		page := render(t, comment)
		balanced := strings.Count(page, "<details") == strings.Count(page, "</details>")
		if len(comment) > limit || !balanced || !strings.Contains(comment, "Left out for lack of room") {
			t.Errorf("a comment of %d bytes ends in:\n%s", len(comment), comment[len(comment)-500:])
		}
		loss := strings.Index(comment, "for good")
		rewrite := strings.Index(comment, "Rewrites history")
		overview := strings.Index(comment, "| Action")
		if loss < 0 || loss > rewrite || rewrite > overview {
			t.Error("what is destroyed and rewritten does not come first")
		}
	}
}

func TestLargePlanFoldsButForWhatMustBeSeen(t *testing.T) {
	plan := planOf(5000, "t", "id")
	plan.Expanded = false
	for _, c := range plan.Tables[1:4999] {
		c.Reason = c.DependsOn[0].String() + " is rebuilt"
		plan.Impact[c.Address] = &executor.TableImpact{Unknown: "id"}
	}
	for i, c := range plan.Tables[10:20] {
		c.Edits = []planner.Edit{{Name: "where", New: fmt.Sprint(i / 2)}}
	}
	comment := planMarkdown(plan)
	for _, want := range []string{
		"|rebuild|4,998 tables: `serving.t1, serving.t2, serving.t3 and 4,995 more`|",
		"4,998 tables will be rebuilt: an input is rebuilt",
		"serving.t4999 will be destroyed", "serving.t0 will be rebuilt", "serving.t1: unknown: id",
		"unknown for 4,995 other tables", "in          serving.t10, serving.t11\n      + where = 0\n",
		"the edits and notes of 6 other tables",
	} {
		if !strings.Contains(comment, want) {
			t.Errorf("want %q in:\n%s", want, comment)
		}
	}
	if lines := strings.Count(comment, "\n"); lines > 120 {
		t.Errorf("the comment has %d lines", lines)
	}
}

func TestImpactTotalClaimsOnlyWhatWasCompared(t *testing.T) {
	renamed := &executor.TableImpact{Columns: []executor.ColumnImpact{{New: true}, {Dropped: true}}}
	for want, table := range map[string]*executor.TableImpact{
		"No row changes, on":                {},
		"Columns are new or dropped.":       renamed,
		"Unknown for 1 of 1 affected table": {Unknown: "not captured"},
	} {
		if got := (Plan{Impact: executor.Impact{{}: table}}).impactTotal(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSumShowsOnlyIfItChanges(t *testing.T) {
	for column, want := range map[executor.ColumnImpact]string{
		{OldSum: "50", NewSum: "50.00"}: "",
		{OldSum: "50", NewSum: "5.00"}:  "sum 50 -> 5.00 (-90%)",
		{OldSum: "50"}:                  "sum 50 -> none",
		{OldSum: "50", Dropped: true}:   "sum 50",
	} {
		if got := sumChange(column); got != want {
			t.Errorf("%+v gives %q, want %q", column, got, want)
		}
	}
}
