package files

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/internal/notation"
	"github.com/chronoform/chronoform/state"
)

// recordNotations records the notations of a column of text. It decides nothing, since other files have a say.
func (f *file) recordNotations(ctx context.Context, conn state.Conn, block *hclspec.Staging, c *column) error {
	formats := notation.Formats(block.Format.Dates())
	var delimiter string
	if d, isText := f.format.(*delimited); isText {
		delimiter = string(d.delimiter)
	} else {
		formats = slices.DeleteFunc(formats, notation.IsNumber)
	}
	distinct := fmt.Sprintf("(SELECT _file, %s AS v, min(_row) AS _row FROM %s WHERE %s GROUP BY ALL)",
		c.value, f.operations(numberedRows), counted(block, c))
	values := fmt.Sprintf("(SELECT *, %s = %d AS is_text FROM %s)", kindBit("v"), textBit, distinct)
	census := notation.Census{Formats: formats, Delimiter: delimiter, AllDates: c.hasNamedDates(block)}
	var q aggregateQuery
	takesSome := make([]bool, len(formats))
	for i, format := range formats {
		q.add(&takesSome[i], "COALESCE(bool_or("+notation.Takes(duck, "v", format)+"), false)")
	}
	if err := f.aggregate(ctx, conn, q, distinct+" WHERE v <> ''"); err != nil {
		return err
	}
	census.Narrow(takesSome)
	c.logged.Profile = datatype.Profile{}
	c.firstRows = map[string]int64{}
	return f.tallyValues(ctx, conn, census.Query(values), func(group string, found tally) {
		c.logged.Profile = c.logged.Profile.Merge(found.Profile)
		class := census.Add(&c.logged, group, found.Profile)
		if class != "" {
			c.firstRows[class] = found.firstRow
		}
	})
}

// hasNamedDates reports whether even values like 20240131 may be dates.
func (c *column) hasNamedDates(block *hclspec.Staging) bool {
	return block.Format.DateFormat != "" && (c.isClock || block.Types[c.name].Dated())
}

// normalizeClock gives the commit times their plain form. They order the log, so their own file must settle how.
func (f *file) normalizeClock(ctx context.Context, conn state.Conn, block *hclspec.Staging) hcl.Diagnostics {
	clock := f.layout.clock
	if clock == nil || len(clock.logged.Notations) == 0 {
		return nil
	}
	formats, doubts := notation.SettleClock(&f.shape, clock.logged, block)
	clock.value = notation.Read(duck, clock.value, formats)
	if len(doubts) == 0 {
		return nil
	}
	return f.locateDoubt(ctx, conn, clock, doubts[0])
}

func (f *file) locateDoubt(ctx context.Context, conn state.Conn, c *column, doubt notation.Doubt) hcl.Diagnostics {
	return f.alone().locateIn(ctx, conn, f.operations(numberedRows), check{
		condition: fmt.Sprint("_row = ", c.firstRows[doubt.Class]),
		column:    c,
		summary:   doubt.Summary,
		detail:    doubt.Detail,
		advisory:  doubt.Advisory,
	})
}

// reportDoubt names the first new file with a value that is in doubt. Others may have made a logged value so.
func (s *Source) reportDoubt(ctx context.Context, t *table, doubt notation.Doubt) hcl.Diagnostics {
	for _, f := range t.pending {
		if c := f.column(doubt.Column); c != nil && c.firstRows[doubt.Class] > 0 {
			return f.locateDoubt(ctx, s.conn, c, doubt)
		}
	}
	if doubt.Advisory {
		return nil
	}
	return hcl.Diagnostics{diag.Errorf(t.Block.DeclRange, doubt.Summary, "With the new files in %q: %s",
		s.block.Path, doubt.InLog(t.Block.Address()))}
}

// checkReading checks the new values of a column with notations, now that it is settled how they are read.
// It returns an example of that reading, if it changes any.
func (s *Source) checkReading(ctx context.Context, t *table, settled state.LogColumn) (string, hcl.Diagnostics) {
	var example string
	var problems hcl.Diagnostics
	for _, f := range t.pending {
		c := f.column(settled.Name)
		if c == nil || len(c.logged.Notations) == 0 {
			continue
		}
		read := notation.Read(duck, c.value, notation.Chosen(settled))
		if declared, ok := t.Block.Types[c.name]; ok {
			problems = append(problems, f.locate(ctx, s.conn, fits(t.Block, c, read, declared))...)
		}
		if doubt, found := notation.Contradiction(c.logged, t.Block); found {
			problems = append(problems, f.locateDoubt(ctx, s.conn, c, doubt)...)
		}
		if example != "" {
			continue
		}
		both := &column{value: c.value + " || ' as ' || " + read, stored: c.stored}
		row, text, err := f.firstRow(ctx, s.conn, f.changes(numberedRows), c.value+" <> "+read, both)
		if err == nil && row > 0 {
			example = fmt.Sprintf("Column %q of %s is respelled: %s.", c.name, f.shown, strings.Trim(text, `"`))
		}
	}
	return example, problems
}
