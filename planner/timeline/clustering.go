package timeline

import (
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/internal/temporal"
)

// SkipsBlocks reports whether a warehouse finds recent rows by the order in which they are stored, and not by an index.
func SkipsBlocks(d dialect.Dialect) bool { return dialect.WarehouseOf(d) != hclspec.PostgresWarehouse }

// CountOpen writes the query that counts a table's open rows.
func (g Generator) CountOpen(address hclspec.Address) string {
	return g.render(temporal.CountOpen(g.timeline(address)))
}

// LatestClosed writes the query for the number and the earliest end of so many closed rows that end last; with 0, of
// all.
func (g Generator) LatestClosed(address hclspec.Address, limit int) string {
	return g.render(temporal.LatestClosed(g.timeline(address), limit))
}

// Reclustering stores some of a table's rows again, in the order of their ends, and changes none. After Steps, the
// other statements run in one transaction.
type Reclustering struct {
	Steps          []Step
	Delete, Insert string
}

// Recluster writes the SQL for the rows that end at an instant or later.
func (g Generator) Recluster(address hclspec.Address, from time.Time) Reclustering {
	script := temporal.NewScript(g.Layout)
	remove, restore := temporal.Recluster(script, g.timeline(address), from)
	return Reclustering{Steps: g.steps(script), Delete: g.render(remove), Insert: g.render(restore)}
}
