// Package catalog is what all database sources do alike: it matches staging tables with a database's catalog,
// discovers more, and settles each table's key and whether it needs a snapshot.
//
// It talks to no database. It may import the source interface, the other internal packages of sources, the planner,
// state and hclspec.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
)

// OrSnapshots is the way out of most problems with a stream.
const OrSnapshots = `Or use capture = "snapshots".`

// SQLBlock sets statements off from the text of a message, for the user to copy and run.
func SQLBlock(statements ...string) string {
	return "\n\n  " + strings.Join(statements, ";\n  ") + ";\n\n"
}

// Listing is a table or a view in a database's catalog.
type Listing struct {
	// ID is never 0.
	ID           uint32
	Schema, Name string
	// Published means that the table has a change stream.
	Published bool
}

func (l Listing) String() string { return l.Schema + "." + l.Name }

// Observation collects what a source finds out for a plan. Report turns it into a planner.Observation.
// The source fills in Database, Listings and Clock before it calls Tables.
type Observation struct {
	Block   *hclspec.Source
	Request source.Request
	// Database is the database's name.
	Database string
	Listings []Listing
	// Clock is the server's time, in UTC.
	Clock time.Time
	// Problems holds all warnings, and the errors that stop the whole source.
	Problems hcl.Diagnostics
	// tableErrors holds the problems of each table that is set aside.
	tableErrors map[hclspec.Address]hcl.Diagnostics
	// admitted counts the tables, those that are set aside included.
	admitted int
}

// IsDryRun reports whether the capture is for a source.Audit.
func (o *Observation) IsDryRun() bool {
	return len(o.Request.Tables) > 0 && o.Request.Tables[0].Audit != ""
}

// Errorf notes a problem that stops the whole source.
func (o *Observation) Errorf(summary, detail string, args ...any) {
	o.Problems = append(o.Problems, diag.Errorf(o.Block.DeclRange, summary, detail, args...))
}

// Warnf notes a problem of the source that stops nothing.
func (o *Observation) Warnf(summary, detail string, args ...any) {
	o.Problems = append(o.Problems, diag.Warningf(o.Block.DeclRange, summary, detail, args...))
}

// Stopped reports whether nothing can be captured: the source has an error, or each of its tables has.
func (o *Observation) Stopped() bool {
	allSetAside := len(o.tableErrors) > 0 && len(o.tableErrors) == o.admitted
	return o.Problems.HasErrors() || allSetAside
}

// Report completes a result with all problems, and with the error that cut the observation short, if any.
func (o *Observation) Report(result planner.Observation, err error) planner.Observation {
	if err != nil {
		o.Errorf("Cannot read "+o.Block.Address().String(), "%s", diag.Sentence(err))
	}
	result.Problems = o.Problems
	result.SetAside = o.tableErrors
	if o.Stopped() { // No table goes on, so the errors of each are the source's.
		result.Problems = result.Diagnostics()
		result.SetAside = nil
	}
	return result
}

// Tables returns the staging tables of the request, then those that discover finds.
func (o *Observation) Tables() []*Table {
	var tables []*Table
	for _, known := range o.Request.Tables {
		tables = append(tables, &Table{Table: known})
	}
	for _, l := range slices.SortedFunc(slices.Values(o.Listings), discoveryOrder) {
		if o.wasDiscovered(l) || !o.discovers(l) {
			continue
		}
		found, reason := o.Request.Discovered(l.Schema, l.Name)
		switch {
		case found != nil:
			tables = append(tables, &Table{Table: *found, IsNew: true})
		case reason != "":
			o.passOver(l, diag.Sentence(errors.New(reason))+" Give it a staging block with another name.")
		}
	}
	return tables
}

// discoveryOrder sorts by name. Of two names that differ only in case, the one in lower case comes first, and so gets
// the staging table's name.
func discoveryOrder(a, b Listing) int {
	return cmp.Or(
		cmp.Compare(strings.ToLower(a.String()), strings.ToLower(b.String())),
		cmp.Compare(b.String(), a.String()),
	)
}

// find returns the tables that a name may mean: the one with exactly that name, or else all that differ only in case.
func (o *Observation) find(name string) []Listing {
	for _, l := range o.Listings {
		if strings.HasSuffix(name, l.Name) && l.String() == name { // The first test spares most the concatenation.
			return []Listing{l}
		}
	}
	return Filter(o.Listings, func(l Listing) bool { return strings.EqualFold(l.String(), name) })
}

// wasDiscovered reports whether an earlier apply has discovered the table.
func (o *Observation) wasDiscovered(l Listing) bool {
	return slices.ContainsFunc(o.Request.Tables, func(t source.Table) bool {
		return t.Block.Discovered && t.Block.Table == l.String()
	})
}

// isDeclared reports whether a staging block reads the table.
func (o *Observation) isDeclared(l Listing) bool {
	return slices.ContainsFunc(o.Request.Tables, func(t source.Table) bool {
		return !t.Block.Discovered && t.Block.SameOrigin(l.String()) && slices.Contains(o.find(t.Block.Table), l)
	})
}

// discovers reports whether the table is within the reach of the source's discover block.
func (o *Observation) discovers(l Listing) bool {
	return l.Published && o.Block.Discover != nil && o.Block.Discover.Takes(l.String()) && !o.isDeclared(l)
}

func (o *Observation) passOver(l Listing, reason string) {
	o.Problems = append(o.Problems, diag.Warningf(o.Block.Discover.DeclRange, "Table is not staged",
		"%s is passed over; exclude it in discover to be rid of this warning. %s", l, reason))
}

// HasOwnLog reports whether the table has a log that this source has filled. Only then does the table's record in
// the checkpoint apply to it.
func (o *Observation) HasOwnLog(t *Table) bool { return t.Logged() && t.Log.Source == o.Block.Name }

// Locate fills in a table's Listing. It reports false for a declared table that the catalog lacks.
func (o *Observation) Locate(t *Table) bool {
	if t.Block.Query != "" {
		return true
	}
	at := t.Block.Range("table")
	found := o.find(t.Block.Table)
	existsAsNamed := len(found) == 1 && found[0].String() == t.Block.Table
	switch {
	case t.Block.Discovered && (!existsAsNamed || !o.discovers(found[0])):
		t.Warnf(at, "Table is no longer discovered",
			"%s has lost its change stream, or left the reach of discover. %s keeps its history and is no longer "+
				"updated. Bring the table back, or let go of it with removed { from = %s, destroy = false }.",
			t.Block.Table, t.Block.Address(), t.Block.Address())
	case len(found) == 1:
		t.Listing = found[0]
	case len(found) > 1:
		t.Errorf(at, "Ambiguous table", "Both %q and %q exist. Write the name in its exact case.", found[0], found[1])
	default:
		return false
	}
	return true
}

// NotFound reports a table that Locate has not found. Hint ends the message, and can name another cause.
func (o *Observation) NotFound(t *Table, hint string) {
	names := make([]string, len(o.Listings))
	for i, l := range o.Listings {
		names[i] = l.String()
	}
	remedy := diag.Suggest(t.Block.Table, names)
	if t.Logged() {
		remedy = fmt.Sprintf(" If it was renamed, correct table and apply with -resync %s; "+
			"else let go of it with a removed block.", t.Block.Address())
	}
	t.Errorf(t.Block.Range("table"), "Table not found",
		"The database %q has no %s.%s%s", o.Database, t.Block.Table, remedy, hint)
}

// Admit takes in a table's problems. It reports false for a table that cannot be captured: a newly discovered one is
// then passed over, and any other is set aside.
func (o *Observation) Admit(t *Table) bool {
	o.checkLogDates(t)
	o.admitted++
	return o.Review(t)
}

// Review is Admit for the problems that an admitted table has got since.
func (o *Observation) Review(t *Table) bool {
	canCapture := !t.Problems.HasErrors()
	switch {
	case canCapture:
		o.Problems = append(o.Problems, t.Problems...)
	case t.IsNew:
		o.admitted--
		o.passOver(t.Listing, t.FirstError())
	default:
		if o.tableErrors == nil {
			o.tableErrors = map[hclspec.Address]hcl.Diagnostics{}
		}
		o.tableErrors[t.Block.Address()] = t.Problems
	}
	t.Problems = nil
	return canCapture
}
