package hclspec

import (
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
	// Error keeps the table as it was before the apply. Warn only reports the failure.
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
	// Since is where a check of history starts. It is zero for all history.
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
	b := d.readBody(block, []string{"table!", "as", "assert", "unique", "over", "since", "severity"},
		hcl.BlockHeaderSchema{Type: "references"})
	c := &Check{
		Table:    b.input("table"),
		Assert:   b.rowExpression("assert"),
		Unique:   b.entries("unique"),
		Over:     choice(b, "over", Current, History),
		Severity: choice(b, "severity", Error, Warn),
	}
	c.References = b.references(c.Table)
	c.Since = b.since(c.Over)
	if !b.failed() {
		b.checkRule(c)
	}
	c.Block = b.finish()
	if first := d.checks[c.Name]; first != nil && !isStandIn(c.Name) {
		d.errorf(block.DefRange, "Duplicate check", "A check called %q is already declared at %s. Rename one%s.",
			c.Name, first.place(), prefixHint(&first.Block, &c.Block))
		return
	}
	d.checks[c.Name] = c
	c.frozen = b.freeze()
	d.config.Checks = append(d.config.Checks, c)
}

// references reads a check's references block, or returns nil. The rows that fail the check are those without a match,
// so the block is an anti join.
func (b body) references(checked Input) *JoinStep {
	block := b.single(b.blocks)
	if block == nil {
		return nil
	}
	inner := b.readBody(block, []string{"table!", "on!", "as"})
	step := &JoinStep{Type: AntiJoin, Table: inner.input("table"), On: inner.rowExpression("on")}
	if checked.Alias != "" && checked.Alias == step.Table.Alias {
		b.errorf(step.Table.Range, "Table name used twice",
			`This check already reads a table as %q. Give one of them another name with as = "...".`, checked.Alias)
	}
	return step
}

func (b body) since(over Extent) time.Time {
	written := b.text("since")
	if written == "" {
		return time.Time{}
	}
	since, err := datatype.ParseTime(written)
	if err != nil {
		b.errorf(b.rangeOf("since"), "Invalid since", "%s", diag.Sentence(err))
	} else if over != History {
		b.errorf(b.rangeOf("since"), "since without history",
			`since limits a check of the past. Add over = "history", or remove since.`)
	}
	return since
}

// checkRule requires that a check has exactly one rule, and that the rule is not empty.
func (b body) checkRule(c *Check) {
	rules := len(b.present("assert", "unique"))
	if c.References != nil {
		rules++
	}
	switch {
	case rules != 1:
		b.errorf(b.block.DefRange, "One rule required",
			"Give exactly one of assert = ..., unique = [...] and a references block. "+
				"For more rules, write more checks.")
	case b.has("unique") && len(c.Unique) == 0:
		b.errorf(b.rangeOf("unique"), "Empty unique", "List the columns whose values no two rows may share.")
	}
}
