package mssqltest

import (
	"reflect"
	"slices"
	"time"
)

const (
	commitTakes   = 10 * time.Millisecond
	dummyInterval = 305 * time.Second
	// mostPerScan is maxtrans, made small so that a scan often stops short of the log's end.
	mostPerScan = 3
	mostScans   = 10
)

// commit is a transaction in the log. A dummy has no changes.
type commit struct {
	lsn     uint64
	local   time.Time
	changes []change
	// follow, if not nil, is what the job does to a change table when it reads this DDL.
	follow func()
}

// job is the capture job's memory, which a restart clears.
type job struct {
	sinceScan, sinceEntry time.Duration
	scans                 []scan
}

type scan struct {
	id, transactions, empties int
	started, ended            time.Time
}

func (s *Simulator) commit(changes []change) {
	if changes = slices.DeleteFunc(changes, func(c change) bool { return s.instancesOf(c.table) == nil }); len(changes) > 0 {
		s.unread = append(slices.Clip(s.unread), commit{lsn: s.newLSN(), local: s.local(), changes: changes})
	}
	s.now = s.now.Add(commitTakes)
}

func (s *Simulator) scanInterval() time.Duration {
	if s.settings.Edition == azure {
		return 20 * time.Second
	}
	return 5 * time.Second
}

// SlowIdleScan has the job read to the log's end, take some time in which others commit, and only then write its idle entry.
func (s *Simulator) SlowIdleScan(meanwhile func()) {
	var reached uint64
	s.Set(func(settings *Settings) { settings.Stopped, reached = true, s.newLSN() })
	meanwhile()
	s.Set(func(*Settings) {
		times := s.table(mapping)
		times.add(spell(reached), s.local(), s.local(), []byte{0})
		s.store(times)
	})
}

func (s *Simulator) advance(d time.Duration) {
	scanInterval := s.scanInterval()
	for d >= scanInterval-s.sinceScan {
		step := scanInterval - s.sinceScan
		s.now, d, s.sinceScan, s.sinceEntry = s.now.Add(step), d-step, 0, s.sinceEntry+scanInterval
		for n := 0; n < mostScans && s.instances != nil && !s.settings.Stopped && s.scan() == mostPerScan; n++ {
			continue
		}
	}
	s.now, s.sinceScan = s.now.Add(d), s.sinceScan+max(d, 0)
}

// scan moves some commits into the change tables, all at once, and returns their number.
func (s *Simulator) scan() int {
	if len(s.unread) == 0 && (s.sinceEntry >= dummyInterval || s.table(mapping).rows == nil) {
		s.unread = []commit{{lsn: s.newLSN(), local: s.local()}}
	}
	count := min(len(s.unread), mostPerScan)
	if s.settings.HeldBack {
		count = 0
	}
	times := s.table(mapping)
	for _, c := range s.unread[:count] {
		times.add(spell(c.lsn), c.local, c.local, []byte{byte(truth(c.changes != nil || c.follow != nil))})
		if c.follow != nil {
			c.follow()
		}
		for _, made := range c.changes {
			for _, i := range s.instancesOf(made.table) {
				s.record(i, c.lsn, made)
			}
		}
		s.sinceEntry = 0
	}
	s.store(times)
	s.unread = s.unread[count:]
	if last := len(s.scans) - 1; count == 0 && last >= 0 && s.scans[last].transactions == 0 {
		s.scans[last].ended, s.scans[last].empties = s.local(), s.scans[last].empties+1
	} else {
		s.scans = append(s.scans, scan{len(s.scans) + 1, count, int(truth(count == 0)), s.local(), s.local()})
	}
	return count
}

// record writes a change's rows, with NULL wherever SQL Server has or may have one.
func (s *Simulator) record(i instance, lsn uint64, made change) {
	const deleted, inserted, before, after = 1, 2, 3, 4
	captured := slices.DeleteFunc(slices.Clone(i.columns), func(c column) bool {
		now, exists := made.table.column(c.name)
		return !exists || now.id != c.id || c.computed != nil
	})
	changed := func(c column) bool { return !reflect.DeepEqual(made.before[c.name], made.after[c.name]) }
	operations := []int{before, after}
	switch {
	case made.before == nil:
		operations = []int{inserted}
	case made.after == nil:
		operations = []int{deleted}
	case !slices.ContainsFunc(captured, changed):
		return
	}
	if lsn < i.start {
		return
	}
	t := s.table(i.table())
	for _, operation := range operations {
		r := row{"__$start_lsn": spell(lsn), "__$seqval": spell(uint64(made.sequence)), "__$operation": int64(operation), "__$command_id": int64(made.command)}
		for _, c := range captured {
			stored, _ := t.column(c.name)
			switch {
			case made.after[unwritten+c.name] != nil:
			case operation == inserted || operation == after:
				r[c.name] = convert(made.after[c.name], stored.sqlType)
			case c.family().framing == byPointer:
			case operation == before && c.length < 0 && !changed(c):
			case operation == deleted && c.sqlType.name == "bit" && !slices.Contains(i.key, c.name):
			default:
				r[c.name] = convert(made.before[c.name], stored.sqlType)
			}
		}
		t.rows = append(slices.Clip(t.rows), r)
	}
	s.store(t)
}
