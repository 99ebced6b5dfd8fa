package view

import (
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// UseEvents makes all that an apply shows a line of JSON on standard output.
func (v *View) UseEvents() { v.events = true }

// event is one line of apply -json. Of its optional members, it has the one that Type names. With -watch, the type
// "recovery" has Failure too, and "watch" has Message.
type event struct {
	Time       time.Time       `json:"time"`
	Type       string          `json:"type"`
	Plan       *jsonPlan       `json:"plan,omitempty"`
	Diagnostic *jsonDiagnostic `json:"diagnostic,omitempty"`
	Step       *jsonStep       `json:"step,omitempty"`
	Check      *jsonCheck      `json:"check,omitempty"`
	Result     *jsonResult     `json:"result,omitempty"`
	Failure    *jsonFailure    `json:"failure,omitempty"`
	Message    string          `json:"message,omitempty"`
}

type jsonStep struct {
	Address    hclspec.Address `json:"address"`
	Action     string          `json:"action"`
	Status     state.Status    `json:"status"`
	DurationMS int64           `json:"duration_ms"`
	Window     state.Span      `json:"window,omitzero"`
	Keys       int64           `json:"keys_in_scope"`
	Read       int64           `json:"rows_read"`
	Inserted   int64           `json:"rows_inserted"`
	Deleted    int64           `json:"rows_deleted"`
	Error      string          `json:"error,omitempty"`
}

type jsonCheck struct {
	Name     string               `json:"name"`
	Table    hclspec.Address      `json:"table"`
	Severity hclspec.Severity     `json:"severity"`
	Rule     string               `json:"rule"`
	Rows     int64                `json:"rows"`
	At       time.Time            `json:"at,omitzero"`
	Samples  []map[string]*string `json:"samples"`
}

type jsonResult struct {
	Run        state.RunID  `json:"run"`
	Status     state.Status `json:"status"`
	DurationMS int64        `json:"duration_ms"`
}

func (s stream) emit(e event) {
	e.Time = time.Now().UTC()
	line, _ := marshal(e, "") // Plain data cannot fail.
	s.printf("%s\n", line)    // A reader that has gone must not stop the apply.
}

func (s stream) emitDiagnostic(d jsonDiagnostic) { s.emit(event{Type: "diagnostic", Diagnostic: &d}) }

func (s stream) emitStep(step state.Step) {
	s.emit(event{Type: "step", Step: &jsonStep{
		Address:    step.Address,
		Action:     step.Action,
		Status:     step.Status,
		DurationMS: step.Duration.Milliseconds(),
		Window:     step.Window,
		Keys:       step.Keys,
		Read:       step.Read,
		Inserted:   step.Inserted,
		Deleted:    step.Deleted,
		Error:      step.Error,
	}})
}

func (s stream) emitResult(result executor.Result) {
	for _, violation := range result.Violations {
		s.emit(event{Type: "check", Check: checkJSON(violation)})
	}
	for _, warning := range result.Warnings {
		s.emitDiagnostic(jsonDiagnostic{Severity: "warning", Summary: warning})
	}
	s.emit(event{Type: "result", Result: &jsonResult{
		Run:        result.Run,
		Status:     result.Status,
		DurationMS: result.Duration.Milliseconds(),
	}})
}

func checkJSON(v executor.Violation) *jsonCheck {
	check := &jsonCheck{Name: v.Check, Table: v.Table, Severity: v.Severity, Rule: v.Rule, Rows: v.Rows, At: v.At}
	for _, sample := range v.Samples {
		row := map[string]*string{}
		for i, value := range sample {
			var text *string // It stays nil for NULL.
			if value.Valid {
				text = &value.String
			}
			row[v.Columns[i].Name] = text
		}
		check.Samples = append(check.Samples, row)
	}
	return check
}
