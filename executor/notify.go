package executor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/executor/internal/conn"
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
	return send(ctx, config, message.Facts.Events, message)
}

func send(
	ctx context.Context, config *hclspec.Config, events []hclspec.Event, message notify.Message,
) (warnings hcl.Diagnostics) {
	hasHappened := func(e hclspec.Event) bool { return slices.Contains(events, e) }
	for _, block := range config.Notify {
		if block.Unset != nil { // This is said at each apply, and not only when a failure would go untold.
			warnings = append(warnings, diag.Warningf(*block.Unset[0].Subject, block.String()+" is off",
				"It needs a variable that has no value. %s", block.Unset[0].Detail))
			continue
		}
		if block.Invalid || block.URL.Reveal() == "" || !slices.ContainsFunc(block.On, hasHappened) {
			continue
		}
		if err := notify.Send(context.WithoutCancel(ctx), block, message); err != nil {
			warnings = append(warnings, diag.Warningf(block.DeclRange, block.String()+" was not sent",
				"%s What was applied stands.", config.Redact(diag.Sentence(err))))
		}
	}
	return warnings
}

func (r Report) message(config *hclspec.Config) notify.Message {
	facts := notify.Facts{
		Warehouse: config.Settings.SchemaPrefix + config.Warehouse.Name,
		Run:       int64(r.Run),
		Status:    string(r.Status),
		Events:    []hclspec.Event{hclspec.OnFailure},
	}
	if r.Err != nil || r.Run == 0 {
		facts.Status = string(state.Failed)
	} else if r.Status == state.Succeeded {
		facts.Events = []hclspec.Event{hclspec.OnSuccess}
	}
	var skipped, created []string
	for _, step := range r.Steps {
		switch {
		case step.Status == state.Failed:
			facts.Failed = append(facts.Failed, step.Address)
		case step.Status != state.Succeeded:
			skipped = append(skipped, step.Address.String())
		case step.Action == string(planner.Create):
			created = append(created, step.Address.String())
			facts.Created = append(facts.Created, step.Address)
		}
	}

	subject := "Chronoform apply " + facts.Status + " in " + facts.Warehouse
	if created != nil {
		facts.Events = append(facts.Events, hclspec.OnNewTable)
		subject += ", with " + diag.Count(len(created), "new table")
	}
	warnings := r.warnings()
	if warnings != nil {
		facts.Events = append(facts.Events, hclspec.OnWarning)
		subject += ", with " + diag.Count(len(warnings), "warning")
	}
	body := "No run was started.\n"
	if r.Run != 0 {
		body = fmt.Sprintf("Run %d by %s had %s.\n", r.Run, conn.Actor(), diag.Count(len(r.Steps), "step"))
	}
	body += section(config, "Failed", r.failures())
	body += section(config, "Not brought up to date", skipped)
	body += section(config, "New tables", created)
	body += section(config, "Warnings", warnings)
	return notify.Message{Subject: subject, Body: body, Facts: facts}
}

func (r Report) failures() (failures []string) {
	for _, step := range r.Steps {
		if step.Status == state.Failed {
			failures = append(failures, step.Address.String()+": "+step.Error)
		}
	}
	for _, d := range r.Problems {
		if d.Severity != hcl.DiagWarning && r.Run == 0 { // In a run it has failed its source's step.
			failures = append(failures, d.Summary+": "+d.Detail)
		}
	}
	if r.Err != nil {
		failures = append(failures, r.Err.Error())
	}
	return failures
}

func (r Report) warnings() (warnings []string) {
	for _, d := range r.Problems {
		if d.Severity == hcl.DiagWarning {
			warnings = append(warnings, d.Summary+": "+d.Detail)
		}
	}
	warnings = append(warnings, r.Warnings...)
	for _, v := range r.Violations {
		if v.Severity == hclspec.Warn {
			warnings = append(warnings, v.Table.String()+": "+v.Summary())
		}
	}
	return warnings
}

// section lists items under a title, each on one line and without secrets. It is empty if there are none.
func section(config *hclspec.Config, title string, items []string) string {
	if items == nil {
		return ""
	}
	const longest = 600 // Ten in each section stay within the 40,000 characters of a Slack message.
	lines := make([]string, len(items))
	for i, item := range items {
		item = strings.Join(strings.Fields(config.Redact(item)), " ")
		if len(item) > longest {
			item = strings.ToValidUTF8(item[:longest], "") + "..."
		}
		lines[i] = "- " + strings.Map(printable, item)
	}
	return "\n" + title + ":\n" + brief.List(lines, "\n") + "\n"
}

func printable(r rune) rune {
	if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
		return unicode.ReplacementChar
	}
	return r
}
