package notation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/state"
)

// Doubt tells why some values of a column cannot be read for certain.
type Doubt struct {
	Column string
	// Class is that of their notation.
	Class   string
	Summary string
	// Detail follows a value, and ends in a remedy.
	Detail string
	// Advisory means that they are read in the likelier way. Otherwise they cannot be read.
	Advisory bool
}

// InLog words the doubt for values that a table has captured already.
func (d Doubt) InLog(table hclspec.Address) string {
	return fmt.Sprintf("The log of %s has a value in column %q that %s", table, d.Column, d.Detail)
}

// Settle chooses the format of each notation in a log, and gives the columns the profiles of their values as read.
// The choice depends only on the block and on what the shape says of the values.
func Settle(shape state.Shape, block *hclspec.Staging) (state.Shape, []Doubt) {
	table := evidence{}
	for _, format := range shape.TimeFormats {
		table[convention(format)] = true
	}
	columns := make([]column, len(shape.Columns))
	for i, logged := range shape.Columns {
		columns[i] = newColumn(logged, block, table)
		if !columns[i].isText() {
			table.add(logged.Notations)
			table[plainDecimals] = table[plainDecimals] || logged.Points
		}
	}
	var doubts []Doubt
	shape.Columns = make([]state.LogColumn, len(columns))
	for i := range columns {
		doubts = append(doubts, columns[i].settle()...)
		shape.Columns[i] = columns[i].LogColumn
	}
	return shape, doubts
}

// SettleClock returns the formats of a file's commit times, by what that file alone shows. It adds what they show to
// the file's shape, for the sake of its other columns.
func SettleClock(file *state.Shape, clock state.LogColumn, block *hclspec.Staging) ([]string, []Doubt) {
	timed := *block
	timed.Types = map[string]datatype.Type{clockName: datatype.Of(datatype.Timestamp)}
	maps.Copy(timed.Types, block.Types)
	clock.Name = clockName
	settled, doubts := Settle(state.Shape{Columns: append([]state.LogColumn{clock}, file.Columns...)}, &timed)
	for _, n := range clock.Notations {
		if len(n.Formats) == 1 && !IsNumber(n.Formats[0]) {
			file.TimeFormats = append(file.TimeFormats, n.Formats[0])
		}
	}
	return Chosen(settled.Columns[0]), slices.DeleteFunc(doubts, func(d Doubt) bool { return d.Column != clockName })
}

// clockName is that of no column of a log.
const clockName = ""

// Contradiction finds a column of one file in which 1.234 would have thousands, though it stands beside 0.5.
func Contradiction(c state.LogColumn, block *hclspec.Staging) (Doubt, bool) {
	i := slices.IndexFunc(c.Notations, func(n datatype.Notation) bool { return n.Delimiter != "" })
	isText := block.Types[c.Name].Kind == datatype.Text
	if i < 0 || !c.Points || block.Format.DecimalSeparator != Comma || isText {
		return Doubt{}, false
	}
	return Doubt{Column: c.Name, Class: c.Notations[i].Class(), Summary: "Ambiguous number",
		Detail: "has thousands by decimal_separator, but others have a decimal point. Correct that, or the file."}, true
}

// Chosen lists the formats to Read a settled column in. A value that several take belongs to the first.
func Chosen(c state.LogColumn) []string {
	var formats []string
	for _, twoWays := range []bool{true, false} {
		for _, n := range c.Notations {
			isRead := n.Chosen != "" && n.Chosen != datatype.AsWritten
			if isRead && n.TwoWays == twoWays && !slices.Contains(formats, n.Chosen) {
				formats = append(formats, n.Chosen)
			}
		}
	}
	return formats
}

// evidence holds the conventions that some value shows, by being readable in one format only.
type evidence map[string]bool

// plainDecimals is in the evidence of a table that has a value like 0.5. It settles nothing for other columns, since
// digits around a lone point may be a version or a day.
const plainDecimals = "plain decimals"

func (e evidence) add(notations []datatype.Notation) {
	for _, n := range notations {
		if len(n.Formats) == 1 && !n.Weak {
			e[convention(n.Formats[0])] = true
		}
	}
}

// shown returns those of the formats whose convention it holds.
func (e evidence) shown(formats []string) []string {
	return only(formats, func(format string) bool { return convention(format) != "" && e[convention(format)] })
}

func only(formats []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(formats), func(format string) bool { return !keep(format) })
}

// column is a log's column while it is settled.
type column struct {
	state.LogColumn
	block *hclspec.Staging
	// declared is its type by the block or by a fixture's schema, or else unknown.
	declared   datatype.Type
	own, table evidence
}

func newColumn(logged state.LogColumn, block *hclspec.Staging, table evidence) column {
	c := column{LogColumn: logged, block: block, own: evidence{Point: logged.Points}, table: table}
	c.own.add(logged.Notations)
	if !logged.Rest.Inferred && len(logged.Rest.Kinds) > 0 {
		c.declared = logged.Rest.Type()
	}
	if declared, ok := block.Types[logged.Name]; ok {
		c.declared = declared
	}
	return c
}

// widest is its profile if all notations are read.
func (c *column) widest() datatype.Profile {
	profile := c.Plain()
	for _, n := range c.Notations {
		profile = profile.Merge(n.Profiles[0])
	}
	return profile
}

// isText reports whether no choice of formats would make it a column of numbers or dates.
func (c *column) isText() bool {
	t := c.declared
	if t.Kind == datatype.Unknown {
		t = c.widest().Type()
	}
	return !t.Numeric() && !t.Dated()
}

// continues reports whether values in the format may have to equal normalized entries. They are then read even if
// the column is text.
func (c *column) continues(format string) bool {
	isOpen := c.declared.Kind == datatype.Unknown || slices.Contains(c.block.Key, c.Name)
	return isOpen && slices.ContainsFunc(c.Normalized, func(kind datatype.Kind) bool {
		if IsNumber(format) {
			return datatype.Of(kind).Numeric() && (kind != datatype.Bigint || c.WhollyNormalized())
		}
		return datatype.Of(kind).Dated()
	})
}

// settle chooses a format for each notation. If any values turn out to be text, the whole column is.
func (c *column) settle() (doubts []Doubt) {
	if len(c.Notations) == 0 {
		return nil
	}
	isText := c.isText()
	chosen := make([]string, len(c.Notations))
	for i, n := range c.Notations {
		format, doubt := c.choose(n)
		chosen[i] = format
		if format == datatype.AsWritten && doubt == nil && c.declared.Kind == datatype.Unknown {
			isText = true
		}
		if doubt != nil {
			doubts = append(doubts, *doubt)
		}
	}
	if isText {
		doubts = slices.DeleteFunc(doubts, func(d Doubt) bool { return !c.mattersAsText(d) })
		for i, n := range c.Notations {
			if !c.continues(n.Formats[0]) {
				chosen[i] = datatype.AsWritten
			}
		}
	}
	c.adopt(chosen, isText)
	return doubts
}

// mattersAsText reports whether a doubt keeps a value of a text column from being matched with normalized entries.
func (c *column) mattersAsText(doubt Doubt) bool {
	n := c.Notations[slices.IndexFunc(c.Notations, func(n datatype.Notation) bool { return n.Class() == doubt.Class })]
	return n.TwoWays && c.continues(n.Formats[0]) && c.WhollyNormalized() && c.declared.Kind == datatype.Unknown
}

// adopt records the formats, with the profile that they give.
func (c *column) adopt(chosen []string, isText bool) {
	c.Profile = c.Rest
	c.Notations = slices.Clone(c.Notations)
	isReread := false
	for i, n := range c.Notations {
		if n.Chosen != "" && n.Chosen != chosen[i] {
			isReread = isReread || n.TwoWays || n.Chosen == datatype.AsWritten || chosen[i] == datatype.AsWritten
		}
		c.Notations[i].Chosen = chosen[i]
		c.Profile = c.Profile.Merge(n.Profiles[max(slices.Index(n.Formats, chosen[i]), 0)])
	}
	if isReread {
		c.Rereads++
	}
	c.OnlyKnown = isText && len(c.Normalized) > 0
	if isText {
		c.Profile = c.Profile.Merge(datatype.ProfileOf(datatype.Of(datatype.Text)))
	}
	if !c.Rest.Inferred && len(c.Rest.Kinds) > 0 {
		c.Profile = c.Rest
	}
}

// choose returns datatype.AsWritten for values that are text, and for those that a doubt keeps from being read.
func (c *column) choose(n datatype.Notation) (string, *Doubt) {
	switch isNumber := IsNumber(n.Formats[0]); {
	case isNumber && !c.declared.Dated():
		return c.chooseSeparator(n)
	case !isNumber && !c.declared.Numeric():
		return c.chooseDateFormat(n)
	}
	return datatype.AsWritten, nil
}

func (c *column) doubt(n datatype.Notation, summary, detail string) *Doubt {
	if c.Name != clockName {
		detail += fmt.Sprintf(` If it is text, set types = { %s = "text" }.`, expr.Quote(c.Name))
	}
	return &Doubt{Column: c.Name, Class: n.Class(), Summary: summary, Detail: detail}
}

// shown returns the formats that the column's own values speak for; failing that, those that other columns do.
func (c *column) shown(formats []string) []string {
	if own := c.own.shown(formats); len(own) > 0 {
		return own
	}
	return c.table.shown(formats)
}

// chooseSeparator finds the decimal separator of a notation of numbers.
func (c *column) chooseSeparator(n datatype.Notation) (string, *Doubt) {
	const summary = "Ambiguous number"
	first := n.Formats[0]
	named := c.block.Format.DecimalSeparator
	isKnownNumber := c.declared.Numeric() || c.WhollyNormalized() && c.continues(first)
	switch {
	case slices.Contains(n.Formats, named):
		return named, nil
	case named != "":
		return datatype.AsWritten, nil
	case n.TwoWays:
		return c.chooseOfTwoSeparators(n)
	case len(n.Formats) > 1: // 600 100 200 may be a telephone number.
		isPunctuated := func(other datatype.Notation) bool { return other.TwoWays || len(other.Formats) == 1 }
		if isKnownNumber || c.Points || slices.ContainsFunc(c.Notations, isPunctuated) {
			return first, nil
		}
		return datatype.AsWritten, nil
	case !n.Weak, c.declared.Numeric(), c.own[first], first == Point && (c.table[Point] || isKnownNumber):
		return first, nil
	}
	detail := fmt.Sprintf("may be a number. If so, set format { decimal_separator = %q }.", first)
	return datatype.AsWritten, c.doubt(n, summary, detail)
}

// chooseOfTwoSeparators reads values like 1.234 and 1,234.
func (c *column) chooseOfTwoSeparators(n datatype.Notation) (string, *Doubt) {
	const summary = "Ambiguous number"
	const remedy = `Settle it with format { decimal_separator = "," } or ".".`
	switch shown := c.shown(n.Formats); {
	case len(shown) == 1 && (shown[0] == Point || n.Delimiter != ","):
		return shown[0], nil
	case len(shown) > 0, n.Delimiter == "", n.Delimiter == ";":
		return datatype.AsWritten, c.doubt(n, summary, "can be read in more than one way. "+remedy)
	case c.table[plainDecimals]:
		return Point, nil
	}
	doubt := c.doubt(n, summary, "is read as a decimal, but its point may part thousands. "+remedy)
	doubt.Advisory = true
	return Point, doubt
}

func (c *column) chooseDateFormat(n datatype.Notation) (string, *Doubt) {
	const summary = "Ambiguous date"
	const remedy = `Settle it with format { date_format = "DD/MM/YYYY" }, or whichever form it has.`
	named := c.block.Format.Dates()
	allowed := only(n.Formats, func(format string) bool { return slices.Contains(named, format) })
	if len(allowed) == 0 {
		allowed = only(n.Formats, func(format string) bool { return isReadUnnamed(format, named) })
	}
	switch shown := c.shown(allowed); {
	case len(allowed) == 1, len(allowed) > 1 && !n.TwoWays:
		return allowed[0], nil
	case len(shown) == 1:
		return shown[0], nil
	case len(allowed) > 1:
		return datatype.AsWritten, c.doubt(n, summary, "may have the day or the month first. "+remedy)
	case !slices.ContainsFunc(n.Formats, func(format string) bool { return slices.Contains(Formats(nil), format) }):
		detail := fmt.Sprintf("was captured with the date_format %q, and can be read in no other. Name that again; "+
			"or, if it was wrong, stage the files under a new name.", n.Formats[0])
		return datatype.AsWritten, c.doubt(n, "Date in another format", detail)
	case len(named) > 0:
		detail := "does not fit date_format. Correct that, list each form that the files have, or correct the file."
		return datatype.AsWritten, c.doubt(n, "Date in another format", detail)
	case strings.Contains(n.Formats[0], "%y"):
		detail := "may be a date, but its form does not tell day, month and century. " + remedy
		return datatype.AsWritten, c.doubt(n, summary, detail)
	}
	return datatype.AsWritten, nil
}

// isReadUnnamed reports whether a date format holds without being one of those that the project names.
func isReadUnnamed(format string, named []string) bool {
	if !slices.Contains(sureDates, format) {
		return len(named) == 0 && convention(format) != ""
	}
	return !slices.ContainsFunc(named, func(other string) bool { return outline(other) == outline(format) })
}
