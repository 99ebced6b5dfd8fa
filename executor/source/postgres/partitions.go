package postgres

import "slices"

// partitionTracker finds out which partitions a stream's changes came from. A change is sent under the name of the
// partitioned table. But a partition's first change follows a Relation message of that table, and then one of its own.
type partitionTracker struct {
	// previous and latest are the tables of the last two Relation messages since a change, or 0.
	previous, latest oid
	// changed lists the partitions that have had changes, by their partitioned table.
	changed map[oid][]oid
}

// describe takes in a Relation message of a table.
func (p *partitionTracker) describe(table oid) {
	p.previous = p.latest
	p.latest = table
}

// reset forgets the Relation messages, once the change that they were for has come.
func (p *partitionTracker) reset() {
	p.previous = 0
	p.latest = 0
}

// change takes in a change that is sent under a table's name. It returns the partition that the change was made in,
// if the stream has just told, and else 0. The partition is remembered only if some log lacks the change.
func (p *partitionTracker) change(table oid, isNew bool) (partition oid) {
	if p.previous == table && p.latest != table {
		partition = p.latest
	}
	p.reset()
	if partition != 0 && isNew {
		if p.changed == nil {
			p.changed = map[oid][]oid{}
		}
		p.changed[table] = append(p.changed[table], partition)
	}
	return partition
}

// cameAndWent returns the partitions that a table has had only between two of its states.
func (p *partitionTracker) cameAndWent(was catalogState, now *relation) []storage {
	known := slices.Concat(was.Storage, now.storage())
	var parts []storage
	for _, partition := range p.changed[was.OID] {
		if !slices.ContainsFunc(known, func(s storage) bool { return s.OID == partition }) {
			parts = append(parts, storage{OID: partition})
		}
	}
	return parts
}
