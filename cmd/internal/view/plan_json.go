package view

import (
	"cmp"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// planFormatVersion rises only when a field of the JSON plan goes or changes its meaning.
const planFormatVersion = 1

type jsonPlan struct {
	FormatVersion int              `json:"format_version"`
	HasWork       bool             `json:"has_work"`
	Sources       []jsonSource     `json:"sources"`
	Tables        []jsonTable      `json:"tables"`
	Marts         []jsonMart       `json:"marts,omitempty"`
	Diagnostics   []jsonDiagnostic `json:"diagnostics"`
}

type jsonSource struct {
	Address    hclspec.Address `json:"address"`
	Statements []string        `json:"statements"`
	Edits      []jsonEdit      `json:"edits,omitempty"`
}

type jsonTable struct {
	Address         hclspec.Address     `json:"address"`
	Action          planner.Action      `json:"action"`
	Reason          string              `json:"reason"`
	MovedFrom       hclspec.Address     `json:"moved_from,omitzero"`
	KnownAfterApply bool                `json:"known_after_apply,omitempty"`
	DependsOn       []hclspec.Address   `json:"depends_on"`
	Key             []string            `json:"key"`
	IncrementalKey  []string            `json:"incremental_key"`
	Incremental     hclspec.Incremental `json:"incremental,omitempty"`
	Window          *state.Span         `json:"window"`
	PendingChanges  int64               `json:"pending_changes"`
	Capture         state.Origin        `json:"capture,omitempty"`
	Files           []string            `json:"files,omitempty"`
	RestatesHistory bool                `json:"restates_history"`
	Destroys        string              `json:"destroys,omitempty"`
	Columns         []jsonColumn        `json:"columns,omitempty"`
	Stages          []jsonStage         `json:"stages,omitempty"`
	Edits           []jsonEdit          `json:"edits,omitempty"`
	Notes           []string            `json:"notes,omitempty"`
	SQL             []string            `json:"sql,omitempty"`
	// A table has at most one of these.
	Impact        *executor.TableImpact `json:"impact,omitempty"`
	ImpactUnknown string                `json:"impact_unknown,omitempty"`
}

type jsonColumn struct {
	Name   string        `json:"name"`
	Type   datatype.Type `json:"type"`
	Hidden bool          `json:"hidden,omitempty"`
}

type jsonStage struct {
	Address        hclspec.Address `json:"address"`
	Operator       string          `json:"operator"`
	Action         planner.Action  `json:"action"`
	Key            []string        `json:"key"`
	IncrementalKey []string        `json:"incremental_key"`
}

type jsonEdit struct {
	Name string `json:"name"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
}

type jsonDiagnostic struct {
	Severity string `json:"severity"`
	Summary  string `json:"summary"`
	Detail   string `json:"detail"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

func severity(d *hcl.Diagnostic) string {
	if d.Severity == hcl.DiagWarning {
		return "warning"
	}
	return "error"
}

func diagnosticJSON(d *hcl.Diagnostic) jsonDiagnostic {
	at := cmp.Or(d.Subject, &hcl.Range{})
	return jsonDiagnostic{
		Severity: severity(d),
		Summary:  d.Summary,
		Detail:   d.Detail,
		File:     at.Filename,
		Line:     at.Start.Line,
	}
}

func editsJSON(edits []planner.Edit) (list []jsonEdit) {
	for _, edit := range edits {
		list = append(list, jsonEdit{Name: edit.Name, Old: edit.Old, New: edit.New})
	}
	return list
}

func planJSON(p Plan) jsonPlan {
	out := jsonPlan{
		FormatVersion: planFormatVersion,
		HasWork:       p.HasWork(),
		Sources:       []jsonSource{},
		Tables:        []jsonTable{},
		Marts:         martsJSON(p),
		Diagnostics:   []jsonDiagnostic{},
	}
	for _, capture := range p.Sources {
		out.Sources = append(out.Sources, jsonSource{
			Address:    capture.Address,
			Statements: orEmpty(capture.Statements),
			Edits:      editsJSON(capture.Edits),
		})
	}
	for _, c := range p.Tables {
		out.Tables = append(out.Tables, tableJSON(p, c))
	}
	for _, d := range p.Problems {
		out.Diagnostics = append(out.Diagnostics, diagnosticJSON(d))
	}
	return out
}

func tableJSON(p Plan, c *planner.Change) jsonTable {
	t := jsonTable{
		Address:         c.Address,
		Action:          c.Action,
		Reason:          c.Reason,
		MovedFrom:       c.MovedFrom,
		KnownAfterApply: c.Unknown,
		DependsOn:       orEmpty(c.DependsOn),
		Key:             orEmpty(c.Key),
		IncrementalKey:  orEmpty(c.IncrementalKey),
		PendingChanges:  c.Pending,
		Capture:         c.Intake.Method,
		Files:           p.files(c.Address),
		RestatesHistory: c.Restates,
		Destroys:        c.Loss,
		Edits:           editsJSON(c.Edits),
		Notes:           c.Notes,
		SQL:             p.SQL[c.Address],
	}
	if impact := p.Impact[c.Address]; impact != nil && impact.Unknown != "" {
		t.ImpactUnknown = impact.Unknown
	} else if impact != nil {
		t.Impact = new(*impact)
		t.Impact.Columns = orEmpty(impact.Columns)
	}
	if !c.Window.Empty() {
		t.Window = &c.Window
	}
	if c.Table != nil {
		t.Incremental = c.Table.Incremental
		for _, column := range c.Table.Columns {
			t.Columns = append(t.Columns, jsonColumn{Name: column.Name, Type: column.Type, Hidden: column.Hidden})
		}
	}
	for _, stage := range c.AllStages() {
		t.Stages = append(t.Stages, jsonStage{
			Address:        stage.Address,
			Operator:       stage.Operator,
			Action:         stage.Action,
			Key:            orEmpty(stage.Key),
			IncrementalKey: orEmpty(stage.IncrementalKey),
		})
	}
	return t
}
