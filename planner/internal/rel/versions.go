package rel

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

var timestamp = datatype.Of(datatype.Timestamp)

// The columns that a type-2 dimension has after its input's.
var (
	VersionID = expr.Column{Name: "version_id", Type: datatype.Of(datatype.Text)}
	ValidFrom = expr.Column{Name: "valid_from", Type: timestamp}
	ValidTo   = expr.Column{Name: "valid_to", Type: timestamp}
)

// Versions gives a row for each version of its one input's rows that has begun by the instant. It is the only operator
// that reads its input's past.
type Versions struct {
	// Dimension means that users see the rows. Only a change in Tracked then opens a version, and ID is the hash of the
	// key and the start. Otherwise the input is a Scan, its stored versions are taken as they are, and ID is the start.
	Dimension bool    `json:"dimension,omitempty"`
	Tracked   Columns `json:"tracked,omitempty"`
	// Backdate lets From be the beginning of time in each key's first version.
	Backdate bool `json:"backdate,omitempty"`
	// To is the end of time until the version has ended.
	ID   Column `json:"id"`
	From Column `json:"from"`
	To   Column `json:"to"`
}

// Name implements Operator.
func (*Versions) Name() string { return "versions" }

// Conditions implements Operator.
func (v *Versions) Conditions() []*expr.Node { return v.Tracked.Refs() }

// Definitions implements Operator.
func (*Versions) Definitions() []Definition { return nil }

func (v *Versions) derive(inputs []*Node) Properties {
	input := inputs[0]
	return Properties{
		Columns:        slices.Concat(input.Columns, Columns{v.ID, v.From, v.To}),
		Key:            slices.Concat(input.Key, Columns{v.ID}),
		IncrementalKey: input.Key,
	}
}

func (v *Versions) details() []string {
	if !v.Dimension {
		return nil
	}
	return []string{fmt.Sprintf("tracked: %s, backdate: %t", v.Tracked, v.Backdate)}
}

// AsOf asks for a table's rows as they were at a time.
type AsOf struct {
	// Time is a date or a timestamp. It is rounded up to a tick of Granularity, as commit times are.
	Time        *expr.Node          `json:"time"`
	Granularity hclspec.Granularity `json:"granularity"`
	// OfDimension means that the table holds versions already, with VersionID, ValidFrom and ValidTo.
	OfDimension bool `json:"of_dimension,omitempty"`
}

// Read returns the versions of a scanned table, and the condition that picks those of the time. A time that is still
// to come picks the open ones, so no instant shows its own future.
func (a AsOf) Read(scan *Node, ids *IDs) (versions *Node, isValid *expr.Node) {
	validAt := func(id, from, to Column) *expr.Node {
		return expr.Apply(expr.OpValidAt, datatype.Of(datatype.Boolean), a.tick(), from.Ref(), to.Ref(), id.Ref())
	}
	if a.OfDimension {
		stored := func(c expr.Column) Column { return scan.Columns[slices.Index(scan.Columns.Names(), c.Name)] }
		return scan, validAt(stored(VersionID), stored(ValidFrom), stored(ValidTo))
	}
	operator := &Versions{
		ID:   ids.Column("", expr.Column{Name: "version", Type: timestamp}),
		From: ids.Column("", ValidFrom),
		To:   ids.Column("", ValidTo),
	}
	return New(operator, scan), validAt(operator.ID, operator.From, operator.To)
}

// tick rounds the time up, and keeps it before the end of time, where the open versions end.
func (a AsOf) tick() *expr.Node {
	at := a.Time
	if at.Type != timestamp {
		at = expr.Apply(expr.OpCast, timestamp, at)
	}
	lastDay := expr.Literal(timestamp, "9999-12-30 00:00:00")
	at = expr.If(expr.Compare(expr.OpGreater, at, lastDay), lastDay, at)
	if a.Time.Type.Kind == datatype.Date || a.Granularity == hclspec.Microsecond {
		return at
	}
	almostTick := expr.Int(a.Granularity.Tick().Microseconds() - 1)
	at = expr.Apply(expr.OpDateAdd, timestamp, expr.Text("microsecond"), almostTick, at)
	return expr.Apply(expr.OpDateTrunc, timestamp, expr.Text(string(a.Granularity)), at)
}

// picksOne reports whether a condition lets one value of a version's id through, given the rest of the version's key.
func picksOne(condition *expr.Node, id Column, versions Columns) bool {
	return condition.Op == expr.OpValidAt && reads(condition.Args[3], id) && !versions.Set().ReadBy(condition.Args[0])
}
