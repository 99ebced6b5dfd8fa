package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/hashicorp/hcl/v2"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Plan is a plan with what is shown beside it.
type Plan struct {
	*planner.Plan
	Warehouse string
	Problems  hcl.Diagnostics
	// SQL holds the statements to show for each table.
	SQL map[hclspec.Address][]string
	// Impact is nil unless it was worked out.
	Impact executor.Impact
	// Expanded shows each table on its own, however many there are.
	Expanded bool
}

// files lists the files that the plan captures for a staging table.
func (p Plan) files(address hclspec.Address) []string {
	for _, capture := range p.Sources {
		for _, log := range capture.Logs {
			if log.Address == address {
				return log.Files
			}
		}
	}
	return nil
}

// verbs holds each action that does something, in the order of summaries, with its past participle.
var verbs = []struct {
	action planner.Action
	done   string
}{
	{planner.Create, "created"},
	{planner.Refresh, "refreshed"},
	{planner.Alter, "altered"},
	{planner.Move, "moved"},
	{planner.Rebuild, "rebuilt"},
	{planner.Destroy, "destroyed"},
}

// participle returns the past participle of a step's action. The only step that is not in verbs is a capture.
func participle(action planner.Action) string {
	for _, verb := range verbs {
		if verb.action == action {
			return verb.done
		}
	}
	return "captured"
}

func (s stream) mark(action planner.Action) string {
	switch action {
	case planner.Create:
		return s.good.Render("  +")
	case planner.Rebuild:
		return s.bad.Render("-") + "/" + s.good.Render("+")
	case planner.Destroy:
		return s.bad.Render("  -")
	}
	return s.changed.Render("  ~")
}

const offlineNote = "No source was contacted, so new data and changes of the sources' columns do not show."

// Plan prints a plan as Text, Markdown or JSON.
func (v *View) Plan(p Plan, format Format) error {
	switch {
	case v.events:
		v.out.emit(event{Type: "plan", Plan: new(planJSON(p))})
		return nil
	case format == Markdown:
		return v.write(planMarkdown(p))
	case format == JSON:
		return writeJSON(v, planJSON(p))
	}
	var out strings.Builder
	if p.HasWork() {
		fmt.Fprintf(&out, "Chronoform will perform these actions in %s:\n\n", escape(p.Warehouse))
	}
	for _, capture := range p.Sources {
		out.WriteString(v.out.capture(capture))
	}
	folds := p.folds(p.affected())
	for _, f := range folds {
		out.WriteString(v.out.foldedChanges(p, f))
	}
	for _, c := range p.Marts {
		out.WriteString(v.out.mart(p, c))
	}
	if summary, idle := p.summary(); idle {
		fmt.Fprintf(&out, "%s %s\n", v.out.good.Render("No changes."), summary)
	} else {
		fmt.Fprintf(&out, "%s %s\n", v.out.bold.Render("Plan:"), summary)
	}
	if total := p.impactTotal(); total != "" {
		fmt.Fprintf(&out, "%s %s\n", v.out.bold.Render("Impact:"), total)
	}
	if isFolded(folds) {
		out.WriteString(foldedNote + "\n")
	}
	if p.Request.Offline {
		out.WriteString(offlineNote + "\n")
	}
	return v.write(out.String())
}

// summary counts the actions. Idle means that there is none, and that no table is held up.
func (p Plan) summary() (sentence string, idle bool) {
	counts := map[planner.Action]int{}
	held := 0
	for _, c := range p.Tables {
		if c.Held() {
			held++
		} else {
			counts[c.Action]++
		}
	}
	if !p.HasWork() && held == 0 {
		all := diag.Count(len(p.Tables), "table")
		if len(p.Marts) > 0 {
			all += " and " + diag.Count(len(p.Marts), "mart")
		}
		return all + " up to date.", true
	}
	var parts []string
	for _, verb := range verbs {
		listsZero := verb.action != planner.Alter && verb.action != planner.Move
		if n := counts[verb.action]; n > 0 || listsZero {
			parts = append(parts, fmt.Sprintf("%d to %s", n, verb.action))
		}
	}
	if n := counts[planner.None]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", n))
	}
	if held > 0 {
		parts = append(parts, fmt.Sprintf("%d held up", held))
	}
	return strings.Join(parts, ", ") + "." + p.martSummary(), false
}

// capture tells what becomes of a source besides being read, if anything.
func (s stream) capture(c planner.Capture) string {
	if len(c.Statements)+len(c.Edits) == 0 {
		return ""
	}
	what := "will be read in another way"
	if len(c.Statements) > 0 {
		what = "will be changed at its server"
	}
	text := fmt.Sprintf("%s %s %s\n", s.mark(planner.Alter), s.bold.Render(c.Address.String()), what)
	text += s.edits(c.Edits)
	for _, statement := range c.Statements {
		text += "      " + escape(statement) + "\n"
	}
	return text + "\n"
}

func (s stream) edits(edits []planner.Edit) (text string) {
	for _, edit := range edits {
		var line string
		switch {
		case strings.Contains(edit.Old+edit.New, "\n"):
			text += s.lineEdit(edit)
			continue
		case edit.Old == "":
			line = s.good.Render("+") + " " + escape(edit.Name+" = "+edit.New)
		case edit.New == "":
			line = s.bad.Render("-") + " " + escape(edit.Name+" = "+edit.Old)
		default:
			line = s.changed.Render("~") + " " + escape(edit.Name+" = "+edit.Old+" -> "+edit.New)
		}
		text += "      " + line + "\n"
	}
	return text
}

// lineEdit writes the edit of a text of several lines, such as a query, as a unified diff.
func (s stream) lineEdit(edit planner.Edit) string {
	whole := func(text string) []byte { return []byte(strings.TrimRight(text, "\n") + "\n") }
	const headerLines = 3
	lines := slices.Collect(strings.Lines(string(diff.Diff("old", whole(edit.Old), "new", whole(edit.New)))))
	text := "      " + s.changed.Render("~") + " " + escape(edit.Name) + "\n"
	for _, line := range lines[min(headerLines, len(lines)):] {
		sign, rest := line[:1], escape(strings.ReplaceAll(strings.TrimSuffix(line[1:], "\n"), "\t", "  "))
		switch sign {
		case "+":
			sign = s.good.Render(sign)
		case "-":
			sign = s.bad.Render(sign)
		case "@":
			sign = " "
			rest = s.faint.Render("@" + rest)
		}
		text += strings.TrimRight("        "+sign+" "+rest, " ") + "\n"
	}
	return text
}

// change tells what becomes of an affected table.
func (s stream) change(p Plan, c *planner.Change) string {
	address := s.bold.Render(c.Address.String())
	if c.Held() {
		return fmt.Sprintf("%s %s is left as it is: %s\n\n", s.bad.Render("  !"), address, escape(c.Reason))
	}
	text := fmt.Sprintf("%s %s will be %s", s.mark(c.Action), address, participle(c.Action))
	if c.Action != planner.Create {
		text += ": " + escape(c.Reason)
	}
	text += "\n" + s.edits(c.Edits) + s.facts(p, c) + s.restatement(c)
	if c.Loss != "" {
		text += field(s.bad, "destroys", c.Loss)
	}
	text += s.impact(c, p.Impact[c.Address])
	for _, statement := range p.SQL[c.Address] {
		text += "\n" + paragraph(statement, "        ") + ";\n"
	}
	return text + "\n"
}

// restatement warns of a change to history that was complete.
func (s stream) restatement(c *planner.Change) string {
	switch {
	case !c.Restates:
		return ""
	case c.Action.Builds():
		return field(s.changed, "history", "all of it is computed again")
	}
	return field(s.changed, "history", "late or repeated changes reach into time that was complete, and may restate it")
}

// facts writes the fields of a change that are no warnings: the key, the window, the pending changes and the like.
func (s stream) facts(p Plan, c *planner.Change) (text string) {
	add := func(name string, values ...string) { text += field(s.faint, name, values...) }
	if c.Action != planner.Move && c.MovedFrom.Name != "" {
		add("moved from", c.MovedFrom.String())
	}
	key := strings.Join(c.Key, ", ")
	if c.Unknown {
		add("key", cmp.Or(key, planner.KnownAfterApply))
		add("columns", planner.KnownAfterApply)
	} else if c.Action.Builds() || c.Action == planner.Refresh || !c.Window.Empty() {
		add("key", cmp.Or(key, "none: one row at each instant"))
		add("incremental", incremental(c.Table.Incremental, c.IncrementalKey))
		if c.Action.Builds() {
			text += s.stages(c)
		}
		if !c.Window.Empty() {
			add("window", window(c.Window))
		}
	}
	if pending := p.pending(c); pending != "" {
		add("pending", pending)
	}
	if c.Action == planner.Create && c.Table != nil {
		var columns []string
		for _, column := range expr.Visible(c.Table.Columns) {
			columns = append(columns, column.Name+" "+typeName(column.Type))
		}
		add("columns", columns...)
		for _, check := range c.Table.Checks {
			add("check", check.Name+": "+planner.DescribeCheck(check))
		}
	}
	for _, note := range c.Notes {
		add("note", note)
	}
	return text
}

// pending describes the changes that wait for a table. It is empty if there are none.
func (p Plan) pending(c *planner.Change) string {
	files := p.files(c.Address)
	switch {
	case c.Intake.Summary != "":
		return c.Intake.Summary
	case c.Intake.Method == state.FromSnapshot:
		return diag.Count(c.Pending, "row") + " to compare in " + fileList(files)
	case len(files) > 0:
		return diag.Count(c.Pending, "change") + " in " + fileList(files)
	case c.Pending > 0:
		return diag.Count(c.Pending, "change") + " in its log"
	}
	return ""
}

// field writes a name with its values. If they take several lines, only the first has the name.
func field(style lipgloss.Style, name string, values ...string) (text string) {
	for _, line := range wrapList(values) {
		text += fmt.Sprintf("      %s %s\n", style.Render(fmt.Sprintf("%-11s", name)), escape(line))
		name = ""
	}
	return text
}

func typeName(t datatype.Type) string {
	if t.Kind == datatype.Null {
		return "(no value yet)"
	}
	return t.String()
}

// wrapList joins values with commas, in lines that fit 80 columns beside a field's name.
func wrapList(values []string) (lines []string) {
	const room = 61
	for _, value := range values {
		last := len(lines) - 1
		if last >= 0 && len(lines[last])+len(value)+2 <= room {
			lines[last] += ", " + value
			continue
		}
		if last >= 0 {
			lines[last] += ","
		}
		lines = append(lines, value)
	}
	return lines
}

// stages writes a line for each of a table's stages, if it has hidden ones.
func (s stream) stages(c *planner.Change) (text string) {
	stages := c.AllStages()
	if len(stages) < 2 {
		return ""
	}
	for i, stage := range stages {
		line := stage.Operator + ", " + incremental(c.Table.Incremental, stage.IncrementalKey)
		if stage.Constant {
			line = stage.Operator + ", which never change"
		} else if stage.Calendar != "" {
			line = stage.Operator + ": " + stage.Calendar
		}
		if !stage.Action.Builds() {
			line += " (kept)"
		}
		text += field(s.faint, fmt.Sprint("stage ", i+1), line)
	}
	return text
}

func incremental(mode hclspec.Incremental, key []string) string {
	var dimensions []string
	if mode.UsesKey() && len(key) > 0 {
		dimensions = append(dimensions, "by "+strings.Join(key, ", "))
	}
	if mode.UsesTime() {
		dimensions = append(dimensions, "by time")
	}
	return cmp.Or(strings.Join(dimensions, " and "), "no: all keys, all time")
}

func fileList(names []string) string {
	if len(names) <= 2 {
		return strings.Join(names, " and ")
	}
	return fmt.Sprintf("%s, %s to %s", diag.Count(len(names), "file"), names[0], names[len(names)-1])
}
