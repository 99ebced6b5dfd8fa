package timeline

import (
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// Behind holds, for each input with unread changes, the last run that was read.
type Behind map[hclspec.Address]state.RunID

// Backlog is what a table has yet to take in. A staging table's input is its log, under the table's own address.
type Backlog struct {
	// Behind has the inputs that a refresh must read.
	Behind Behind
	// Unread holds the unread changes of each table that it Reads and that has any.
	Unread map[hclspec.Address]state.Cuts
	// Unjournaled means that some changes of an input are not in its journal, so that only their time is known.
	Unjournaled bool
	// InputBuilt means that an input has been built anew since it was last read.
	InputBuilt bool
	// Consumed and CompleteThrough are what the table's record will have once it has caught up.
	Consumed        map[hclspec.Address]state.RunID
	CompleteThrough time.Time
}

// Reads lists each table that a serving table depends on, once: those upstream of its hidden stages, and its inputs.
func (t *Table) Reads() []hclspec.Address {
	addresses := slices.Clone(t.Upstream)
	for _, in := range t.Inputs() {
		if !slices.Contains(addresses, in.Address) {
			addresses = append(addresses, in.Address)
		}
	}
	return addresses
}

// Backlog compares the table's record with those of what it reads. A plan asks before the capture, and an apply asks
// again once those have been brought up to date.
func (t *Table) Backlog(st *state.State, granularity hclspec.Granularity) Backlog {
	record := st.Tables[t.Address]
	b := Backlog{
		Behind:   Behind{},
		Unread:   map[hclspec.Address]state.Cuts{},
		Consumed: map[hclspec.Address]state.RunID{},
	}
	if t.Fold != nil {
		log := st.Logs[t.Address]
		b.Consumed[t.Address] = log.Changed
		b.CompleteThrough = granularity.Floor(log.CompleteThrough)
		if consumed := record.Consumed[t.Address]; log.Changed > consumed {
			b.Behind[t.Address] = consumed
		}
		return b
	}
	if t.Calendar != nil {
		return t.Calendar.backlog(b, t.Address, st, granularity)
	}
	b.CompleteThrough = Forever // A table of constants is complete for all time.
	for _, address := range t.Reads() {
		other, isStored := st.Tables[address]
		if !isStored && address.Layer == hclspec.LayerStage { // It will be built from the others.
			continue
		}
		b.Consumed[address] = other.Changed
		if other.CompleteThrough.Before(b.CompleteThrough) {
			b.CompleteThrough = other.CompleteThrough
		}
		if unread := other.Unread(record.Consumed[address]); len(unread) > 0 {
			b.Unread[address] = unread
		}
	}
	for _, in := range t.Inputs() {
		input, consumed := st.Tables[in.Address], record.Consumed[in.Address]
		if b.Unread[in.Address] != nil {
			b.Behind[in.Address] = consumed
		}
		b.Unjournaled = b.Unjournaled || len(input.Unjournaled.After(consumed)) > 0
		b.InputBuilt = b.InputBuilt || input.Built > consumed
	}
	return b
}

// Earliest returns the first instant that an unread change of another table affects, or Forever.
func (b Backlog) Earliest() time.Time {
	cuts := state.Cuts{{From: Forever}}
	for _, unread := range b.Unread {
		cuts = append(cuts, unread...)
	}
	return cuts.Earliest()
}
