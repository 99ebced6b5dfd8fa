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
	// sinceScan is the time since the job has last woken.
	sinceScan time.Duration
	// sinceEntry is the time since it has last written a commit time.
	sinceEntry time.Duration
	scans      []scan
}

type scan struct {
	id, transactions, empties int
	started, ended            time.Time
}

func (s *Simulator) commit(changes []change) {
	changes = slices.DeleteFunc(changes, func(c change) bool { return s.instancesOf(c.table) == nil })
	if len(changes) > 0 {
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

// SlowIdleScan has the job read to the log's end, take some time in which others commit, and only then write its idle
// entry.
func (s *Simulator) SlowIdleScan(meanwhile func()) {
	var reached uint64
	s.Set(func(settings *Settings) {
		settings.Stopped = true
		reached = s.newLSN()
	})
	meanwhile()
	s.Set(func(*Settings) {
		times := s.table(mapping)
		times.add(lsnBytes(reached), s.local(), s.local(), []byte{0})
		s.store(times)
	})
}

func (s *Simulator) advance(d time.Duration) {
	interval := s.scanInterval()
	for d >= interval-s.sinceScan {
		step := interval - s.sinceScan
		s.now = s.now.Add(step)
		d -= step
		s.sinceScan = 0
		s.sinceEntry += interval
		s.runJob()
	}
	s.now = s.now.Add(d)
	s.sinceScan += max(d, 0)
}

// runJob scans until a scan reaches the log's end, but at most mostScans times.
func (s *Simulator) runJob() {
	if s.instances == nil || s.settings.Stopped {
		return
	}
	for range mostScans {
		if s.scan() < mostPerScan {
			return
		}
	}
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
		times.add(lsnBytes(c.lsn), c.local, c.local, []byte{byte(truth(c.changes != nil || c.follow != nil))})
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
		s.scans[last].ended = s.local()
		s.scans[last].empties++
	} else {
		s.scans = append(s.scans,
			scan{
				id:           len(s.scans) + 1,
				transactions: count,
				empties:      int(truth(count == 0)),
				started:      s.local(),
				ended:        s.local(),
			})
	}
	return count
}

// These are the values of __$operation.
const (
	opDelete = 1
	opInsert = 2
	opBefore = 3
	opAfter  = 4
)

func (made change) changes(c column) bool {
	return !reflect.DeepEqual(made.before[c.name], made.after[c.name])
}

// isRecordedAsNull reports whether a row of the change table may lack a column's value. README.md gives the rules.
func (made change) isRecordedAsNull(i instance, c column, operation int) bool {
	if made.after[unwritten+c.name] != nil {
		return true
	}
	isOldLargeType := c.family().framing == byPointer
	switch operation {
	case opBefore:
		return isOldLargeType || c.length < 0 && !made.changes(c)
	case opDelete:
		return isOldLargeType || c.sqlType.name == "bit" && !slices.Contains(i.key, c.name)
	default:
		return false
	}
}

// record writes a change's rows, with NULL wherever SQL Server has or may have one.
func (s *Simulator) record(i instance, lsn uint64, made change) {
	captured := slices.DeleteFunc(slices.Clone(i.columns), func(c column) bool {
		now, exists := made.table.column(c.name)
		return !exists || now.id != c.id || c.computed != nil
	})
	operations := []int{opBefore, opAfter}
	switch {
	case made.before == nil:
		operations = []int{opInsert}
	case made.after == nil:
		operations = []int{opDelete}
	case !slices.ContainsFunc(captured, made.changes):
		return
	}
	if lsn < i.start {
		return
	}
	t := s.table(i.table())
	for _, operation := range operations {
		r := row{
			"__$start_lsn":  lsnBytes(lsn),
			"__$seqval":     lsnBytes(uint64(made.sequence)),
			"__$operation":  int64(operation),
			"__$command_id": int64(made.command),
		}
		for _, c := range captured {
			if made.isRecordedAsNull(i, c, operation) {
				continue
			}
			image := made.before
			if operation == opInsert || operation == opAfter {
				image = made.after
			}
			stored, _ := t.column(c.name)
			r[c.name] = convert(image[c.name], stored.sqlType)
		}
		t.rows = append(slices.Clip(t.rows), r)
	}
	s.store(t)
}
