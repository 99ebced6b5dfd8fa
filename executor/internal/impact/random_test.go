package impact_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/scenario"
	"github.com/chronoform/chronoform/planner"
)

// Each edit is previewed while new files wait, and every other one while the serving tables lag behind the logs.
func TestImpactOfRandomEditsIsWhatTheApplyChanges(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		differing := 0
		for _, seed := range harness.Seeds(w, 4) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				differing += previewEdits(t, harness.NewEmptyProject(t, w), seed)
			})
		}
		if differing == 0 && harness.MustCoverAll() && w == harness.DuckDB {
			t.Error("no edit has changed a row")
		}
	})
}

// previewEdits returns how many times an edit has changed a table.
func previewEdits(t *testing.T, p *harness.Project, seed int) (differing int) {
	s := scenario.RandomEdited.Example(seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%#v", s)
		}
	})
	p.Define(s.DefinitionAt(0))
	s.Deliver(p, 0)
	p.Apply()
	for run := 1; run < len(s.Requests); run++ {
		s.Deliver(p, run)
		p.Define(s.DefinitionAt(run))
		report := impactOf(p, 0)

		before := timelines(p, p.ApplyWith(planner.Request{DataOnly: true, LogsOnly: true}).Plan)
		applied := p.ApplyWith(planner.Request{LogsOnly: true}).Plan
		after := timelines(p, applied)
		for _, c := range applied.Tables {
			if c.Held() {
				continue
			}
			want := difference(before[cmp.Or(c.MovedFrom, c.Address)], after[c.Address])
			got := cmp.Or(report[c.Address], &executor.TableImpact{})
			if got.Unknown != "" && !c.Action.Builds() { // It is rebuilt for the waiting files.
				got = &executor.TableImpact{}
			}
			if describe(got) != describe(want) {
				t.Fatalf("run %d, %s:\n got %s\nwant %s", run, c.Address, describe(got), describe(want))
			}
			if want.From != nil {
				differing++
			}
		}

		var capture planner.Request
		for _, c := range applied.Tables {
			if c.Address.Layer == hclspec.LayerStaging && run%2 == 1 {
				capture.Targets = append(capture.Targets, c.Address)
			}
		}
		p.ApplyWith(capture)
	}
	return differing
}

// timeline is a table as the test has read it.
type timeline struct {
	columns  []expr.Column
	key      []string
	versions []map[string]string
}

func timelines(p *harness.Project, plan *planner.Plan) map[hclspec.Address]timeline {
	built := slices.DeleteFunc(slices.Clone(plan.Tables), func(c *planner.Change) bool { return c.Table == nil })
	var queries []string
	for _, c := range built {
		queries = append(queries, "SELECT * FROM "+c.Address.String())
	}
	all := map[hclspec.Address]timeline{}
	for i, result := range p.Query(queries...) {
		table := timeline{columns: built[i].Table.Columns, key: built[i].Key}
		names := append(built[i].Table.Names(), expr.ActiveFrom, expr.ActiveTo)
		for _, row := range result.Rows {
			version := map[string]string{}
			for i, value := range strings.Split(row, ",") {
				version[names[i]] = value
			}
			table.versions = append(table.versions, version)
		}
		all[built[i].Address] = table
	}
	return all
}

func (t timeline) has(name string) bool {
	return slices.ContainsFunc(t.columns, func(c expr.Column) bool { return c.Name == name })
}

// at returns the rows of an instant by their keys.
func (t timeline) at(instant string) map[string]map[string]string {
	rows := map[string]map[string]string{}
	for _, version := range t.versions {
		if version[expr.ActiveFrom] <= instant && instant < version[expr.ActiveTo] {
			var key []string
			for _, name := range t.key {
				key = append(key, version[name])
			}
			rows[strings.Join(key, ",")] = version
		}
	}
	return rows
}

const lastDay = "9999-12-30"

// difference compares two timelines instant by instant, without SQL.
func difference(before, after timeline) *executor.TableImpact {
	impact := differenceAt(before, after, lastDay)
	var instants []string
	for _, version := range slices.Concat(before.versions, after.versions) {
		instants = append(instants, version[expr.ActiveFrom], version[expr.ActiveTo])
	}
	for _, instant := range slices.Compact(slices.Sorted(slices.Values(instants))) {
		if then := differenceAt(before, after, instant); then.Added+then.Changed+then.Deleted > 0 {
			from, _ := datatype.ParseTime(instant)
			impact.From = &from
			break
		}
	}
	return impact
}

func differenceAt(before, after timeline, instant string) *executor.TableImpact {
	oldRows, newRows := before.at(instant), after.at(instant)
	impact := &executor.TableImpact{Deleted: int64(len(oldRows))}
	changed := map[string]int64{}
	for key, row := range newRows {
		old, stays := oldRows[key]
		if !stays {
			impact.Added++
			continue
		}
		impact.Deleted--
		differs := false
		for _, column := range after.columns {
			if before.has(column.Name) && old[column.Name] != row[column.Name] {
				changed[column.Name]++
				differs = true
			}
		}
		if differs {
			impact.Changed++
		}
	}
	for _, column := range after.columns {
		if before.has(column.Name) {
			impact.Columns = append(impact.Columns, executor.ColumnImpact{
				Name:    column.Name,
				Changed: changed[column.Name],
				OldSum:  sumOf(oldRows, column),
				NewSum:  sumOf(newRows, column),
			})
		}
	}
	return impact
}

func sumOf(rows map[string]map[string]string, column expr.Column) json.Number {
	if !column.Type.Numeric() {
		return ""
	}
	sum := 0.0
	for _, row := range rows {
		value, _ := strconv.ParseFloat(row[column.Name], 64) // NULL adds nothing.
		sum += value
	}
	return json.Number(fmt.Sprint(sum))
}

// describe writes an impact with the columns that stay and in which something changes.
func describe(impact *executor.TableImpact) string {
	if impact.Unknown != "" {
		return "unknown: " + impact.Unknown
	}
	text := fmt.Sprintf("+%d ~%d -%d", impact.Added, impact.Changed, impact.Deleted)
	if impact.From != nil {
		text += " from " + strings.TrimSuffix(datatype.FormatTime(*impact.From), " 00:00:00")
	}
	rounded := func(sum json.Number) float64 {
		value, _ := sum.Float64() // Text has none.
		return math.Round(value*1e4)/1e4 + 0
	}
	for _, c := range impact.Columns {
		if !c.New && !c.Dropped && (c.Changed > 0 || rounded(c.OldSum) != rounded(c.NewSum)) {
			text += fmt.Sprintf("; %s ~%d %v>%v", c.Name, c.Changed, rounded(c.OldSum), rounded(c.NewSum))
		}
	}
	return text
}
