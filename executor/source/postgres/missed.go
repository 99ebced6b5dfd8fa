package postgres

import (
	"slices"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/state"
)

// This file finds out whether a table's rows may have changed without a message in the stream, as they do when
// a partition is attached or the table is rewritten.

// catalogState is the part of a table's catalog entries that changes whenever that can happen. Checkpoints store it.
// A field without a comment is as in relation.
type catalogState struct {
	OID        oid    `json:"oid,omitempty"`
	Membership string `json:"membership,omitempty"`
	// Storage has the table itself, then all its partitions.
	Storage  []storage `json:"storage,omitempty"`
	Ancestry string    `json:"ancestry,omitempty"`
	// Labels is what release 0.1.0 recorded in place of all fields that follow.
	Labels []string `json:"labels,omitempty"`
	Types  string   `json:"types,omitempty"`
	Width  int      `json:"width,omitempty"`
	// Revisions has the state of each column, by its number.
	Revisions map[int]revision `json:"revisions,omitempty"`
	// Unique has the ids of the unique indexes.
	Unique []oid `json:"unique,omitempty"`
}

// storage tells where the rows of a table or a partition are.
type storage struct {
	OID oid `json:"oid"`
	// Filenode changes when the rows are rewritten or truncated. It is 0 for a partitioned table.
	Filenode oid `json:"filenode,omitempty"`
	// Attached is the transaction that attached a partition.
	Attached string `json:"attached,omitempty"`
}

func (r *relation) storage() []storage {
	var list []storage
	for _, p := range r.Parts {
		list = append(list, p.storage)
	}
	return list
}

func (r *relation) catalogState() catalogState {
	s := catalogState{
		OID:        r.OID,
		Membership: r.Membership,
		Storage:    r.storage(),
		Ancestry:   r.Ancestry,
		Types:      r.Types,
		Width:      r.Width,
		Revisions:  map[int]revision{},
	}
	for _, a := range r.Columns {
		s.Revisions[a.Number] = a.revision
	}
	for _, index := range r.Unique {
		s.Unique = append(s.Unique, index.ID)
	}
	return s
}

// isFromFirstRelease reports whether release 0.1.0 has recorded the state, which then lacks some fields.
func (s catalogState) isFromFirstRelease() bool { return s.Revisions == nil }

// keptUnique reports whether one index has kept these columns unique all the time from this state until now.
func (s catalogState) keptUnique(now *relation, key []string) bool {
	return slices.ContainsFunc(now.Unique, func(index uniqueIndex) bool {
		return !index.Deferrable && slices.Contains(s.Unique, index.ID) && catalog.ContainsAll(key, index.Columns)
	})
}

// keptTextForms reports whether the table's types give their values the same text forms now as in this state.
func (s catalogState) keptTextForms(now *relation) bool {
	if s.isFromFirstRelease() {
		return catalog.ContainsAll(s.Labels, now.Labels) && catalog.ContainsAll(now.Labels, s.Labels)
	}
	return s.Types == now.Types
}

// compare tells why the stream may have missed changes between this state and now, or returns nil.
func (s catalogState) compare(now *relation) *state.Blind {
	suspected := func(reason string) *state.Blind { return &state.Blind{Reason: reason, Suspected: true} }
	newParts := catalog.Filter(now.Parts, func(p part) bool {
		return !p.Unwritten && !slices.Contains(s.Storage, p.storage)
	})
	partLeft := !catalog.ContainsAll(now.storage(), s.Storage)
	partCameWithRows := slices.ContainsFunc(newParts, func(p part) bool { return !p.CreatedAttached })
	switch {
	case s.OID != now.OID:
		return &state.Blind{Reason: "another table has taken its name"}
	case s.Membership != now.Membership:
		return &state.Blind{Reason: "it was out of the publication"}
	case now.Kind == plainTable && !slices.Equal(s.Storage, now.storage()):
		return suspected("it was rewritten or truncated")
	case partLeft || partCameWithRows: // Rows can have left and come back, which no comparison would show.
		return &state.Blind{Reason: "its partitions have changed"}
	case len(newParts) > 0:
		return suspected("its partitions have changed")
	case s.Ancestry != now.Ancestry:
		return suspected("it was attached or detached as a partition")
	case !s.keptTextForms(now):
		return suspected("one of its types may spell its values differently")
	}
	return nil
}

// findMissed tells why the stream may have missed changes of a table between the last apply and a later state of it,
// or returns nil. The span is left to the caller.
func (o *observation) findMissed(t *table, later *relation, seen partitionTracker) *state.Blind {
	switch {
	case o.slot.gap != "":
		return &state.Blind{Reason: o.slot.gap}
	case !t.Listing.Published:
		return &state.Blind{Reason: "it is out of the publication"}
	case o.server.Publication.Version != o.startOf(t).PublicationVersion:
		return &state.Blind{Reason: "the publication was altered"}
	}
	was := t.was.catalogState
	was.Storage = slices.Concat(was.Storage, seen.cameAndWent(was, later))
	if blind := was.compare(later); blind != nil {
		return blind
	}
	if key := t.keyIn(later); !later.identifiedBy(key) && !was.keptUnique(later, key) {
		return &state.Blind{Reason: catalog.KeyUnproven, Suspected: true}
	}
	return nil
}

// keyIn returns the names that the last apply's key columns have in a later state of the table.
func (t *table) keyIn(later *relation) []string {
	var names []string
	for _, logName := range t.Log.Key {
		was, _ := schema.ByLogName(t.was.Columns, logName)
		names = append(names, later.columnNumbered(was.ID).Name)
	}
	return names
}
