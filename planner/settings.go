package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// settings is a definition as canonical text: formatting, comments and the order of blocks leave no trace in it, and
// variables are filled in. The state stores it, and a plan shows an edit as the difference.
type settings []state.Setting

// set adds a setting that can change rows. An empty value adds nothing.
func (s *settings) set(name, value string) {
	if value != "" {
		*s = append(*s, state.Setting{Name: name, Value: value})
	}
}

// setPassive is set for one that leaves the stored rows as they are.
func (s *settings) setPassive(name, value string) {
	if value != "" {
		*s = append(*s, state.Setting{Name: name, Value: value, Passive: true})
	}
}

func (s *settings) setExpression(name string, n *expr.Node) {
	if n != nil {
		s.set(name, n.String())
	}
}

// quoted is empty for empty text.
func quoted[S ~string](text S) string {
	if text == "" {
		return ""
	}
	return expr.Quote(string(text))
}

// list is empty for a nil list.
func list(items []string) string {
	if items == nil {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// flag is empty for false.
func flag(on bool) string {
	if on {
		return "true"
	}
	return ""
}

// attributes returns what later runs must know of a table's definition.
func (p *planning) attributes(t *table) state.Attributes {
	if t.block == nil {
		return state.Attributes{Description: t.Description}
	}
	return state.Attributes{
		Description:      t.Description,
		Granularity:      p.config.Settings.Granularity,
		Snapshots:        t.block.Capture == hclspec.Snapshots,
		Backdate:         t.block.Backdate,
		DecimalSeparator: t.block.Format.DecimalSeparator,
		DateFormats:      t.block.Format.Dates(),
	}
}

func (p *planning) stagingSettings(t *table) settings {
	var s settings
	block := t.block
	s.set("granularity", quoted(p.config.Settings.Granularity))
	s.set("key", list(block.Key))
	for _, column := range slices.Sorted(maps.Keys(block.Rename)) {
		s.set("rename."+column, quoted(block.Rename[column]))
	}
	for _, column := range slices.Sorted(maps.Keys(block.Types)) {
		s.setPassive("types."+column, quoted(block.Types[column].String()))
	}
	s.set("backdate", p.backdating(t))
	s.setImport(t.log.Import)
	// The rest only tell how the next changes are read.
	if block.Capture != hclspec.Changes {
		s.setPassive("capture", quoted(block.Capture))
	}
	s.setPassive("allow_empty", flag(block.AllowEmpty))
	s.setPassive("table", quoted(strings.ToLower(block.Table)))
	s.setPassive("query", quoted(strings.Join(strings.Fields(block.Query), " ")))
	s.setPassive("files", quoted(block.Files))
	s.setPassive("timezone", quoted(p.config.Source(block.Source.Address.Name).Timezone))
	s.setPassive("columns", list(block.Columns))
	s.setPassive("exclude_columns", list(block.ExcludeColumns))
	s.setFormat(block.Format)
	s.setPassive("description", quoted(block.Description))
	s.setChecks(t.Checks)
	return s
}

// backdating is empty for a table whose first load keeps its time.
func (p *planning) backdating(t *table) string {
	if t.block.Backdate && t.Fold != nil && p.readsFiles(t.block) { // A late file can become the first load.
		return "true, through " + datatype.FormatTime(p.config.Settings.Granularity.Ceil(t.Fold.Start))
	}
	return flag(t.block.Backdate)
}

// readsFiles reports whether a table's changes come from files, which may stand in for a database.
func (p *planning) readsFiles(s *hclspec.Staging) bool {
	return s.Files != "" || p.config.Source(s.Source.Address.Name).Fixtures != ""
}

func (s *settings) setFormat(format hclspec.Format) {
	s.setPassive("format.operation", quoted(format.Operation))
	s.setPassive("format.time", quoted(format.Time))
	s.setPassive("format.order", list(format.Order))
	s.setPassive("format.delimiter", quoted(format.Delimiter))
	s.setPassive("format.encoding", quoted(format.Encoding))
	s.setPassive("format.header", list(format.Header))
	s.setPassive("format.date_format", dateFormats(format))
	var words []string
	for _, word := range slices.Sorted(maps.Keys(format.Operations)) {
		words = append(words, fmt.Sprintf("%s: %s", expr.Quote(word), format.Operations[word]))
	}
	s.setPassive("format.operations", list(words))
	s.setPassive("format.default_operation", quoted(format.DefaultOperation))
	s.setPassive("format.time_unit", quoted(format.TimeUnit))
	s.setPassive("format.tables", list(format.Tables))
	s.setPassive("format.decimal_separator", quoted(format.DecimalSeparator))
	if format.Unquoted {
		s.setPassive("format.quoted", "false")
	}
	if format.Null != nil {
		s.setPassive("format.null", expr.Quote(*format.Null))
	}
}

func dateFormats(format hclspec.Format) string {
	if len(format.MoreDateFormats) == 0 {
		return quoted(format.DateFormat)
	}
	var formats []string
	for _, date := range format.Dates() {
		formats = append(formats, quoted(date))
	}
	return list(formats)
}

func sourceSettings(source hclspec.SourceDefinition) settings {
	var s settings
	s.setPassive("type", quoted(source.Type))
	s.setPassive("path", source.PathText)
	s.setPassive("timezone", quoted(source.Timezone))
	s.setPassive("publication", quoted(source.Publication))
	s.setPassive("slot", quoted(source.Slot))
	s.setPassive("time_precision", quoted(source.TimePrecision))
	s.setPassive("ignore_switches", flag(source.IgnoreSwitches))
	s.setPassive("failover", flag(source.Failover))
	discover := source.Discover
	if discover == nil {
		return s
	}
	sorted := func(texts []string) string { return list(slices.Sorted(slices.Values(texts))) }
	if discover.Include == nil {
		s.setPassive("discover.include", "all tables")
	} else {
		s.setPassive("discover.include", cmp.Or(sorted(discover.Include), "[]"))
	}
	s.setPassive("discover.exclude", sorted(discover.Exclude))
	s.setPassive("discover.prefix", quoted(discover.Prefix))
	s.setPassive("discover.backdate", flag(discover.Backdate))
	s.setPassive("discover passes over", sorted(texts(discover.Declined)))
	return s
}

func texts[T fmt.Stringer](items []T) (all []string) {
	for _, item := range items {
		all = append(all, item.String())
	}
	return all
}

func servingSettings(t *timeline.Table, block *hclspec.Serving) settings {
	if t.Operator == hclspec.SQL {
		return querySettings(t, block)
	}
	var s settings
	s.set("operator", quoted(t.Operator))
	if t.Operator == hclspec.Union {
		var tables []string
		for _, branch := range t.Branches {
			tables = append(tables, branch.Address.String())
		}
		s.set("from", list(tables))
	} else {
		s.set("from", describeInput(t.From))
	}
	for i, step := range t.Joins {
		text := fmt.Sprintf("%s %s on %s", step.Type, describeInput(step.Table), step.On)
		if step.AsOf != nil {
			text += " at " + step.AsOf.Time.String()
		}
		s.set(fmt.Sprintf("join[%d]", i), text)
	}
	s.setExpression("where", t.Where)
	for _, group := range t.GroupBy {
		s.setExpression("group_by."+group.Name, group.Value)
	}
	s.set("order_by", describeOrder(t.OrderBy))
	if t.Limit > 1 {
		s.set("limit", fmt.Sprint(t.Limit))
	}
	s.set("backdate", flag(t.Backdate))
	s.set("key", list(t.Key))
	if t.Operator != hclspec.Union {
		for i, column := range t.Columns {
			s.setExpression("columns."+column.Name, t.Values[i])
		}
	}
	if t.AllColumns {
		s.setPassive("columns", "all, also new ones")
	}
	s.setExpression("having", t.Having)
	s.setPassive("incremental", quoted(t.Incremental))
	s.setPassive("description", quoted(t.Description))
	s.setChecks(t.Checks)
	return s
}

func describeInput(in timeline.Input) string {
	if in.Alias == "" || in.Alias == in.Address.Name {
		return in.Address.String()
	}
	return in.Address.String() + " as " + in.Alias
}

func describeOrder(order []timeline.Ordering) string {
	var entries []string
	for _, ordering := range order {
		entry := ordering.Value.String()
		if ordering.Descending {
			entry = "desc(" + entry + ")"
		}
		entries = append(entries, entry)
	}
	return list(entries)
}

// CheckPrefix starts the name of a check's setting, and so of its Edit.
const CheckPrefix = "check."

func (s *settings) setChecks(checks []timeline.Check) {
	byName := func(a, b timeline.Check) int { return strings.Compare(a.Name, b.Name) }
	for _, c := range slices.SortedFunc(slices.Values(checks), byName) {
		s.setPassive(CheckPrefix+c.Name, DescribeCheck(c))
	}
}

// DescribeCheck writes a check in one line.
func DescribeCheck(c timeline.Check) (text string) {
	switch {
	case c.Assert != nil:
		text = "assert " + c.Assert.String()
	case c.References != nil:
		text = "references " + describeInput(c.References.Table) + " on " + c.References.On.String()
	default:
		text = "unique " + list(texts(c.Unique))
	}
	if c.Over == hclspec.History {
		text += ", over history"
	}
	if !c.Since.IsZero() {
		text += " since " + datatype.FormatTime(c.Since)
	}
	if c.Severity == hclspec.Warn {
		text += ", warning only"
	}
	return text
}
