package importer

import (
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec/diag"
)

// layout is a way to keep history in a table with two period columns.
type layout struct {
	name     string
	from, to string
	// early is how long before the next version's start a version's end is written.
	early time.Duration
	// flags lists the columns that can mark a row as standing for a delete.
	flags []string
}

// These columns mark the rows that stand for a delete.
const (
	dbtIsDeleted = "dbt_is_deleted"
	// softDeleted is in the snapshots of a table that Fivetran keeps without history.
	softDeleted = "_fivetran_deleted"
	mergeAction = "_action"
)

// What those columns can say, in lower case.
var (
	trueWords     = []string{"true", "t", "1", "yes", "y"}
	falseWords    = []string{"false", "f", "0", "no", "n", ""}
	deleteActions = []string{"d", "delete", "deleted"}
)

var layouts = []layout{
	{name: "a dbt snapshot", from: "dbt_valid_from", to: "dbt_valid_to", flags: []string{dbtIsDeleted, softDeleted}},
	{name: "a Fivetran history table", from: "_fivetran_start", to: "_fivetran_end", early: time.Millisecond},
	{name: "a history table kept by MERGE", from: "_eff_from", to: "_eff_to", flags: []string{mergeAction}},
}

// The columns of dbt and Fivetran are no data in any layout, since one tool's table may be made of the other's.
var dbtColumns = []string{"dbt_valid_from", "dbt_valid_to", "dbt_scd_id", "dbt_updated_at", dbtIsDeleted}

// layoutsOf returns those whose period is among the columns.
func layoutsOf(columns []string) []layout {
	return slices.DeleteFunc(slices.Clone(layouts), func(l layout) bool {
		return !slices.Contains(columns, l.from) || !slices.Contains(columns, l.to)
	})
}

// owns reports whether a column describes the version, and is no data.
func (l *layout) owns(column string) bool {
	return column == l.from || column == l.to || slices.Contains(l.flags, column) ||
		slices.Contains(dbtColumns, column) || strings.HasPrefix(column, "_fivetran_")
}

// layoutColumns lists all that some layout may read.
func (i *importing) layoutColumns() []string {
	columns := []string{i.spec.ValidFrom, i.spec.ValidTo}
	for _, l := range layouts {
		columns = append(append(columns, l.from, l.to), l.flags...)
	}
	return columns
}

// findLayout goes by the block's period, or else by the columns.
func (i *importing) findLayout() error {
	columns := i.shape.Names()
	if i.spec.ValidFrom != "" {
		return i.takeNamedPeriod(columns)
	}
	found := layoutsOf(columns)
	switch len(found) {
	case 0:
		return i.errorf("No period", "%s has the columns %s, which are neither those of a dbt snapshot, a Fivetran "+
			"history table or a MERGE's _EFF_FROM and _EFF_TO, nor those of change files. "+
			`Name the period with valid_from = "..." and valid_to = "...".`, i.spec.Subject(), diag.Quoted(columns))
	case 1:
		i.layout = &found[0]
		return nil
	}
	return i.errorf("Several periods", "%s could be %s or %s. Name its period with valid_from and valid_to.",
		i.spec.Subject(), found[0].name, found[1].name)
}

func (i *importing) takeNamedPeriod(columns []string) error {
	period := []string{i.spec.ValidFrom, i.spec.ValidTo}
	for _, name := range period {
		if !slices.Contains(columns, name) {
			return i.errorf("Unknown column", "%s has no column %q for its period.%s",
				i.spec.Subject(), name, diag.Suggest(name, columns))
		}
	}
	i.layout = &layout{name: "a table with periods", from: period[0], to: period[1], flags: []string{dbtIsDeleted}}
	if known := layoutsOf(period); len(known) > 0 && known[0].from == period[0] {
		i.layout = &known[0]
	}
	return nil
}
