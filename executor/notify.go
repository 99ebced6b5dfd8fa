package executor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/notify"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Report is what there is to tell of an apply. Result is zero if no run was started.
type Report struct {
	Result
	// Problems holds the plan's diagnostics, and Err what else has kept the run from starting or ending.
	Problems hcl.Diagnostics
	Err      error
}

// Notify sends the report to each notify block that asks for one of its events, also after an interrupt.
// It returns a warning for each that could not be told.
func Notify(ctx context.Context, config *hclspec.Config, report Report) (warnings hcl.Diagnostics) {
	message := report.message(config)
	for _, block := range config.Notify {
		wanted := slices.ContainsFunc(block.On, func(e hclspec.Event) bool { return slices.Contains(message.Facts.Events, e) })
		switch {
		case block.Unset != nil: // Said at each apply, and not only when a failure would go untold.
			warnings = append(warnings, diag.Warningf(*block.Unset[0].Subject, block.String()+" is off", "It needs a variable that has no value. %s", block.Unset[0].Detail))
		case wanted && !block.Invalid && block.URL.Reveal() != "":
			if err := notify.Send(context.WithoutCancel(ctx), block, message); err != nil {
				warnings = append(warnings, diag.Warningf(block.DeclRange, block.String()+" was not sent", "%s What was applied stands.", config.Redact(diag.Sentence(err))))
			}
		}
	}
	return warnings
}

func (r Report) message(config *hclspec.Config) notify.Message {
	facts := notify.Facts{Warehouse: config.Settings.SchemaPrefix + config.Warehouse.Name, Run: int64(r.Run), Status: string(r.Status)}
	if r.Err != nil || r.Run == 0 {
		facts.Status = string(state.Failed)
	}
	var failures, skipped, created, warnings []string
	for _, step := range r.Steps {
		switch {
		case step.Status == state.Failed:
			failures, facts.Failed = append(failures, step.Address.String()+": "+step.Error), append(facts.Failed, step.Address)
		case step.Status != state.Succeeded:
			skipped = append(skipped, step.Address.String())
		case step.Action == string(planner.Create):
			created, facts.Created = append(created, step.Address.String()), append(facts.Created, step.Address)
		}
	}
	for _, d := range r.Problems {
		if d.Severity == hcl.DiagWarning {
			warnings = append(warnings, d.Summary+": "+d.Detail)
		} else if r.Run == 0 { // Else it has failed its source's step.
			failures = append(failures, d.Summary+": "+d.Detail)
		}
	}
	if r.Err != nil {
		failures = append(failures, r.Err.Error())
	}
	warnings = append(warnings, r.Warnings...)
	for _, v := range r.Violations {
		if v.Severity == hclspec.Warn {
			warnings = append(warnings, v.Table.String()+": "+v.Summary())
		}
	}

	subject, body := "Chronoform apply "+facts.Status+" in "+facts.Warehouse, "No run was started.\n"
	if facts.Events = []hclspec.Event{hclspec.OnFailure}; facts.Status == string(state.Succeeded) {
		facts.Events[0] = hclspec.OnSuccess
	}
	if created != nil {
		facts.Events, subject = append(facts.Events, hclspec.OnNewTable), subject+", with "+diag.Count(len(created), "new table")
	}
	if warnings != nil {
		facts.Events, subject = append(facts.Events, hclspec.OnWarning), subject+", with "+diag.Count(len(warnings), "warning")
	}
	if r.Run != 0 {
		body = fmt.Sprintf("Run %d by %s had %s.\n", r.Run, actor(), diag.Count(len(r.Steps), "step"))
	}
	section := func(title string, items []string) {
		const longest = 600 // Ten in each section stay within the 40,000 characters of a Slack message.
		for i, item := range items {
			if item = strings.Join(strings.Fields(config.Redact(item)), " "); len(item) > longest {
				item = strings.ToValidUTF8(item[:longest], "") + "..."
			}
			items[i] = "- " + strings.Map(printable, item)
		}
		if items != nil {
			body += "\n" + title + ":\n" + firstFew(items, "\n") + "\n"
		}
	}
	section("Failed", failures)
	section("Not brought up to date", skipped)
	section("New tables", created)
	section("Warnings", warnings)
	return notify.Message{Subject: subject, Body: body, Facts: facts}
}

func printable(r rune) rune {
	if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
		return unicode.ReplacementChar
	}
	return r
}
