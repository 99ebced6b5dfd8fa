package hclspec

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Extent is the part of a timeline that a check covers.
type Extent string

// The extents.
const (
	Current Extent = "current"
	History Extent = "history"
)

// Severity tells what a failed check does.
type Severity string

// The severities.
const (
	// Error keeps the table as it was.
	Error Severity = "error"
	Warn  Severity = "warn"
)

// Check is a check block. A valid one has exactly one of Assert, Unique and References.
type Check struct {
	Block
	Table      Input
	Assert     *expr.Source
	Unique     []Entry
	References *JoinStep
	Over       Extent
	// Since is zero for all history.
	Since    time.Time
	Severity Severity
}

// Tables returns the checked table, then the one that it references.
func (c *Check) Tables() []Input {
	if c.References == nil {
		return []Input{c.Table}
	}
	return []Input{c.Table, c.References.Table}
}

func (d *decoder) decodeCheck(block *hcl.Block) {
	b := d.open(block, []string{"table!", "as", "assert", "unique", "over", "since", "severity"}, hcl.BlockHeaderSchema{Type: "references"})
	c := &Check{Table: b.input("table"), Assert: b.rowExpression("assert"), Unique: b.entries("unique"),
		Over: choice(b, "over", Current, History), Severity: choice(b, "severity", Error, Warn)}
	if nested := d.single(b.blocks); nested != nil {
		inner := d.open(nested, []string{"table!", "on!", "as"})
		c.References = &JoinStep{Type: AntiJoin, Table: inner.input("table"), On: inner.rowExpression("on")}
		if alias := c.Table.Alias; alias != "" && alias == c.References.Table.Alias {
			d.errorf(c.References.Table.Range, "Table name used twice", `This check already reads a table as %q. Give one of them another name with as = "...".`, alias)
		}
	}
	if since := b.text("since"); since != "" {
		var err error
		if c.Since, err = datatype.ParseTime(since); err != nil {
			d.errorf(b.rangeOf("since"), "Invalid since", "%s", diag.Sentence(err))
		} else if c.Over != History {
			d.errorf(b.rangeOf("since"), "since without history", `since limits a check of the past. Add over = "history", or remove since.`)
		}
	}
	switch rules := slices.DeleteFunc([]bool{b.has("assert"), b.has("unique"), c.References != nil}, func(given bool) bool { return !given }); {
	case b.failed():
	case len(rules) != 1:
		d.errorf(block.DefRange, "One rule required", "Give exactly one of assert = ..., unique = [...] and a references block. For more rules, write more checks.")
	case b.has("unique") && len(c.Unique) == 0:
		d.errorf(b.rangeOf("unique"), "Empty unique", "List the columns whose values no two rows may share.")
	}
	c.Block = b.close()
	if i := slices.IndexFunc(d.config.Checks, func(other *Check) bool { return other.Name == c.Name }); i >= 0 {
		d.errorf(block.DefRange, "Duplicate check", "A check called %q is already declared at %s. Rename one.", c.Name, Place(d.config.Checks[i].DeclRange))
		return
	}
	c.frozen, d.config.Checks = b.freeze(), append(d.config.Checks, c)
}
