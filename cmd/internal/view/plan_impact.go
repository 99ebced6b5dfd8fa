package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
)

// impact writes the fields that tell what an edit does to a table's rows. It is empty if that was not worked out.
func (s stream) impact(c *planner.Change, t *executor.TableImpact) string {
	if t == nil {
		return ""
	}
	text := field(s.changed, "impact", impactSummary(t))
	for _, line := range columnImpacts(c, t) {
		text += field(s.faint, "", line)
	}
	name := "samples"
	for _, sample := range t.Samples {
		text += field(s.faint, name, sampleLine(c, t, sample))
		name = ""
	}
	return text
}

func impactSummary(t *executor.TableImpact) string {
	switch {
	case t.Unknown != "":
		return "unknown: " + t.Unknown
	case t.From == nil && isReshaped(t):
		return "no row changes at any instant, in the columns that stay"
	case t.From == nil:
		return "no row changes at any instant"
	case t.Added+t.Changed+t.Deleted == 0:
		return "no open row changes, but history does from " + datatype.FormatTime(*t.From)
	}
	summary := fmt.Sprintf("%s added, %s changed, %s deleted; differs from %s", diag.Count(t.Added, "open row"),
		diag.Number(t.Changed), diag.Number(t.Deleted), datatype.FormatTime(*t.From))
	if t.Rekeyed {
		summary += " (with another key, a changed row counts as deleted and added)"
	}
	return summary
}

// isReshaped reports whether a table gains or loses columns, in which its rows are not compared.
func isReshaped(t *executor.TableImpact) bool {
	isInOneOnly := func(c executor.ColumnImpact) bool { return c.New || c.Dropped }
	return len(t.Uncaptured) > 0 || slices.ContainsFunc(t.Columns, isInOneOnly)
}

// columnImpacts has a line for each column of which there is something to tell.
func columnImpacts(c *planner.Change, t *executor.TableImpact) (lines []string) {
	for _, column := range t.Columns {
		if line := columnImpact(c, column); line != "" {
			lines = append(lines, column.Name+": "+line)
		}
	}
	for _, name := range t.Uncaptured {
		lines = append(lines, name+": new, and not captured yet")
	}
	return lines
}

func columnImpact(c *planner.Change, column executor.ColumnImpact) string {
	var parts []string
	switch {
	case c.Action != planner.Rebuild:
	case column.New:
		parts = append(parts, "new")
	case column.Dropped:
		parts = append(parts, "dropped")
	case column.Changed > 0:
		parts = append(parts, diag.Count(column.Changed, "value")+" changed")
	}
	isKey := slices.Contains(c.Key, column.Name) // Its sum means nothing.
	if sums := sumChange(column); sums != "" && !isKey {
		parts = append(parts, sums)
	}
	return strings.Join(parts, ", ")
}

// sumChange is empty if the sum stays, or there is none.
func sumChange(column executor.ColumnImpact) string {
	before, after := column.OldSum, column.NewSum
	if withoutZeros(before) == withoutZeros(after) {
		return ""
	}
	if column.New || column.Dropped {
		return "sum " + string(cmp.Or(before, after))
	}
	text := fmt.Sprintf("sum %s -> %s", cmp.Or(before, "none"), cmp.Or(after, "none"))
	old, _ := before.Float64() // A sum is a finite number, or empty.
	now, _ := after.Float64()
	switch percent := 100 * (now - old) / old; {
	case old <= 0 || after == "" || now == old:
		return text
	case math.Abs(percent) >= 100:
		return text + fmt.Sprintf(" (%+.0f%%)", percent)
	default:
		return text + fmt.Sprintf(" (%+.3g%%)", percent)
	}
}

// withoutZeros drops those at the end of a fraction, which a wider type adds.
func withoutZeros(sum json.Number) string {
	if !strings.Contains(string(sum), ".") || strings.Contains(string(sum), "e") {
		return string(sum)
	}
	return strings.TrimSuffix(strings.TrimRight(string(sum), "0"), ".")
}

// sampleLine writes a whole row that is added or deleted, and of a changed one its key and what changes.
func sampleLine(c *planner.Change, t *executor.TableImpact, sample executor.ImpactSample) string {
	sign := "~"
	if sample.Old == nil {
		sign = "+"
	} else if sample.New == nil {
		sign = "-"
	}
	var parts []string
	for _, column := range t.Columns {
		before, isOld := sample.Old[column.Name]
		after, isNew := sample.New[column.Name]
		value := sampleValue(cmp.Or(after, before))
		switch {
		case isOld && isNew && sampleValue(before) != sampleValue(after):
			value = sampleValue(before) + " -> " + sampleValue(after)
		case !isOld && !isNew, sign == "~" && !slices.Contains(c.Key, column.Name):
			continue
		}
		parts = append(parts, column.Name+" = "+value)
	}
	return sign + " " + strings.Join(parts, ", ")
}

// sampleValue quotes a text that could be taken for NULL, or for more than one value.
func sampleValue(value *string) string {
	switch {
	case value == nil:
		return "NULL"
	case *value == "" || *value == "NULL" || strings.ContainsAny(*value, `,=>"`):
		return strconv.Quote(*value)
	}
	return *value
}

// impactOverview writes the impact as a table of a pull request's comment. The tables whose rows stay take one line.
func impactOverview(p Plan) section {
	s := section{
		head: "| Impact on | Added | Changed | Deleted | Differs from (UTC) | Columns |\n|---|--:|--:|--:|---|---|\n",
		noun: "the impact on more tables",
	}
	var unknown, same []string
	for _, c := range p.Tables {
		t := p.Impact[c.Address]
		if t == nil {
			continue
		}
		columns := columnImpacts(c, t)
		table, from := cell(c.Address.String(), nameWidth), "no instant"
		if t.From != nil {
			from = datatype.FormatTime(*t.From)
		}
		switch {
		case t.Unknown != "":
			unknown = append(unknown, fmt.Sprintf("|%s||||unknown|%s|\n", table, cell(t.Unknown, textWidth)))
		case t.From == nil && columns == nil:
			same = append(same, c.Address.String())
		default:
			s.items = append(s.items, fmt.Sprintf("|%s|%s|%s|%s|%s|%s|\n", table, diag.Number(t.Added),
				diag.Number(t.Changed), diag.Number(t.Deleted), from, cell(strings.Join(columns, "; "), textWidth)))
		}
	}
	s.items = append(s.items, unknown[:min(len(unknown), mostUnfolded)]...)
	if rest := len(unknown) - mostUnfolded; rest > 0 {
		s.items = append(s.items, fmt.Sprintf("|%s||||unknown||\n", diag.Count(rest, "other table")))
	}
	if same != nil {
		s.items = append(s.items, fmt.Sprintf("|%s|0|0|0|no instant|No row changes in %s.|\n",
			cell(strings.Join(same, ", "), textWidth), diag.Count(len(same), "table")))
	}
	return s
}

// impactTotal sums up the impact in a sentence. It is empty if none was worked out.
func (p Plan) impactTotal() string {
	var differing, unknown, reshaped int
	for _, t := range p.Impact {
		switch {
		case t.Unknown != "":
			unknown++
		case t.From != nil:
			differing++
		case isReshaped(t):
			reshaped++
		}
	}
	affected := diag.Count(len(p.Impact), "affected table")
	switch {
	case p.Impact == nil:
		return ""
	case len(p.Impact) == 0:
		return "No table is edited."
	case differing+unknown+reshaped == 0:
		return "No row changes, on the data captured so far."
	case differing+unknown == 0:
		return "Columns are new or dropped. No row changes in those that stay, on the data captured so far."
	case differing == 0:
		return fmt.Sprintf("Unknown for %d of %s.", unknown, affected)
	}
	text := fmt.Sprintf("Rows change in %d of %s, on the data captured so far.", differing, affected)
	if unknown > 0 {
		text += fmt.Sprintf(" For %d it is unknown.", unknown)
	}
	return text
}
