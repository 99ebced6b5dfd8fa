package executor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/internal/notify"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// onRecovery is the event of a failure's end. No block names it: those that ask for failures or successes get it.
const onRecovery hclspec.Event = "recovery"

// notifyOfRound tells of what is new in a round, if anything is.
func notifyOfRound(ctx context.Context, config *hclspec.Config, round Round) hcl.Diagnostics {
	facts := notify.Facts{
		Warehouse: config.Settings.SchemaPrefix + config.Warehouse.Name,
		Run:       int64(round.Result.Run),
		Status:    string(state.Succeeded),
	}
	if len(round.Failures) > 0 {
		facts.Status = string(state.Failed)
	}
	var began, ended, ongoing, created []string
	for _, f := range round.Failures {
		if !slices.Contains(round.Began, f) {
			ongoing = append(ongoing, f.Subject())
			continue
		}
		began = append(began, f.Subject()+": "+f.Cause)
		if f.Address != wholeWatch {
			facts.Failed = append(facts.Failed, f.Address)
		}
	}
	for _, f := range round.Ended {
		ended = append(ended, fmt.Sprintf("%s, after %s", f.Subject(), time.Since(f.Since).Round(time.Second)))
		if f.Address != wholeWatch {
			facts.Recovered = append(facts.Recovered, f.Address)
		}
	}
	for _, step := range round.Result.Steps {
		if step.Status == state.Succeeded && step.Action == string(planner.Create) {
			created = append(created, step.Address.String())
			facts.Created = append(facts.Created, step.Address)
		}
	}
	warnings := Report{Result: round.Result, Problems: round.Warnings}.warnings()

	var news []string
	body := fmt.Sprintf("From %s by %s.\n", state.WatchCommand, conn.Actor())
	add := func(event hclspec.Event, noun, title string, items []string) {
		if items != nil {
			facts.Events = append(facts.Events, event)
			news = append(news, diag.Count(len(items), noun))
			body += section(config, title, items)
		}
	}
	add(hclspec.OnFailure, "new failure", "Failed", began)
	add(onRecovery, "ended failure", "Working again", ended)
	add(hclspec.OnNewTable, "new table", "New tables", created)
	add(hclspec.OnWarning, "warning", "Warnings", warnings)
	asked := facts.Events
	if ended != nil {
		asked = append(slices.Clone(asked), hclspec.OnFailure, hclspec.OnSuccess)
	}
	return send(ctx, config, asked, notify.Message{
		Subject: "Chronoform has " + strings.Join(news, " and ") + " in " + facts.Warehouse,
		Body:    body + section(config, "Still failing", ongoing),
		Facts:   facts,
	})
}

// warned holds when a watch has last had each warning. Warnings that differ only in their numbers count as one.
type warned map[string]time.Time

// warningMemory is how long a warning must stay away to be new again.
const warningMemory = time.Hour

func (w warned) isKnown(text string) bool {
	// A number that follows a letter is part of a name.
	words := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return unicode.IsDigit(rune(word[0])) })
	key := strings.Join(words, " ")
	_, isKnown := w[key]
	w[key] = time.Now()
	return isKnown
}

func (w warned) newOf(warnings hcl.Diagnostics) hcl.Diagnostics {
	return slices.DeleteFunc(warnings, func(d *hcl.Diagnostic) bool { return w.isKnown(d.Summary + ": " + d.Detail) })
}

// leaveNew takes the known warnings out of a round, and the violations of failures that have begun earlier.
func (w warned) leaveNew(round *Round) {
	maps.DeleteFunc(w, func(_ string, last time.Time) bool { return time.Since(last) > warningMemory })
	round.Warnings = w.newOf(round.Warnings)
	round.Result.Warnings = slices.DeleteFunc(round.Result.Warnings, w.isKnown)
	round.Result.Violations = slices.DeleteFunc(round.Result.Violations, func(v Violation) bool {
		if v.Severity == hclspec.Error {
			return !slices.ContainsFunc(round.Began, func(f Failure) bool { return f.Address == v.Table })
		}
		return w.isKnown(v.Table.String() + "/" + v.Check)
	})
}
