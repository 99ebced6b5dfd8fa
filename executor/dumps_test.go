package executor_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func TestDumpsCarryTheirOwnDates(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`, bySnapshots))
	p.file("t-2024-01-01.csv", "id,v", "1,a", "2,b")
	p.file("t-2024-01-02.csv", "id,v", "1,A")
	p.apply()
	p.expectTimeline("staging.t", "1,a,01-01,01-02", "1,A,01-02,open", "2,b,01-01,01-02")

	p.file("t-2024-01-03T1830.csv", "id,v", "1,a", "2,b")
	p.apply()
	p.expectTimeline("staging.t", "1,a,01-01,01-02", "1,A,01-02,01-03 18:30:00", "1,a,01-03 18:30:00,open", "2,b,01-01,01-02", "2,b,01-03 18:30:00,open")
	expectActions(t, p.apply().plan, "")
}

func TestDumpsInAnyOrderGiveOneTimeline(t *testing.T) {
	t.Parallel()
	const days, keys = 5, 12
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := newProject(t, staging("t", `"id"`, bySnapshots, `types = { v = "text" }`))
		dumps, want := make([][]string, days), []string(nil)
		for id := range keys {
			value, since := "", ""
			for day := range days + 1 {
				next, at := "", "open"
				if day < days {
					next, at = []string{"", "a", "b"}[random.IntN(3)], fmt.Sprintf("01-0%d", day+1)
				}
				if next != "" {
					dumps[day] = append(dumps[day], fmt.Sprintf("%d,%s", id, next))
				}
				if next != value && value != "" {
					want = append(want, fmt.Sprintf("%d,%s,%s,%s", id, value, since, at))
				}
				if next != value {
					value, since = next, at
				}
			}
		}
		for i, day := range random.Perm(days) {
			p.file(fmt.Sprintf("t-2024-01-0%d.csv", day+1), append([]string{"id,v"}, dumps[day]...)...)
			if i == days-1 || random.IntN(3) > 0 {
				p.apply()
			}
		}
		p.expectTimeline("staging.t", want...)
	}
}

func TestCorrectedDumpReplacesItsInstant(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`, bySnapshots))
	p.file("t-2024-01-01.csv", "id,v", "1,wrong", "2,b")
	p.file("t-2024-01-02.csv", "id,v", "1,wrong", "2,b")
	p.apply()
	p.file("t-2024-01-01.csv", "id,v", "1,a")
	p.apply()
	p.expectTimeline("staging.t", "1,a,01-01,01-02", "1,wrong,01-02,open", "2,b,01-02,open")
	p.file("t-2024-01-01.csv", "id,v", "1,wrong", "2,b")
	p.apply()
	p.expectTimeline("staging.t", "1,wrong,01-01,open", "2,b,01-01,open")
}

func TestUndatedDumpCountsWhenItChanges(t *testing.T) {
	t.Parallel()
	p := newProject(t, "settings {\n granularity = \"microsecond\"\n}", staging("t", `"id"`, bySnapshots))
	for _, v := range []string{"a", "a", "b", "a"} {
		p.file("t-latest.csv", "id,v", "1,"+v)
		p.apply()
	}
	p.expectVersions("staging.t", "1,a,1-2", "1,b,2-3", "1,a,3-")
}

func TestBadDumpsWriteNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`, bySnapshots))
	p.file("t-2024-01-01.csv", "id,v", "1,a")
	p.apply()
	for _, c := range []struct{ name, rows, want string }{
		{"t-2024-01-02.csv", "\n2,a\n2,b", `repeats the key "id"`},
		{"t-2024-01-02.csv", "\n2,5\nGrand Total,5", `line 3, column "id": "Grand Total" is the key of what may be a row of totals`},
		{"t-2024-01-02.csv", "\n,EUR\n2,5", `line 2, column "id": an empty value is the key`},
		{"t-2024-01-02.csv", "", "t-2024-01-02.csv is empty, and the table's row count is 1"},
		{"t-2024-01-01-copy.csv", "\n2,a", "each would be the whole table"},
		{"t-2024-13-01.csv", "\n2,a", "is not a date or time"},
		{"t-2024-01-02_0001.csv", "\n2,a", "the number of a part"},
		{"t-2024_01_02.csv", "\n2,a", "is not an ISO date"},
		{"t-01-02-2024.csv", "\n2,a", "is not an ISO date"},
		{"t-2999-01-01.csv", "\n2,a", "ahead of this machine's clock"},
	} {
		p.file(c.name, "id,v"+c.rows)
		p.fails(c.want)
		p.must(os.Remove(filepath.Join(p.dir, "data", c.name)))
	}
	p.expect("SELECT id FROM changes.t", "1")
	p.define(staging("t", `"id"`))
	p.refused("Capture cannot change")
}

func TestDeclaredKeyMayLookLikeATotal(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`, bySnapshots, `types = { id = "text" }`))
	p.file("t-2024-01-01.csv", "id,v", "Total,1", ",2")
	p.apply()
	p.expect("FROM t", "Total,1", ",2")
}

func TestNetChangesOfFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`, `capture = "net_changes"`))
	p.file("t-1.csv", "_op,_time,id,v", "I,2024-01-01,1,a", "I,2024-01-01,2,b", "U,2024-01-02,1,A")
	p.file("t-2.csv", "_op,_time,id,v", "I,2024-01-03,3,c", "D,2024-01-03,2,", "D,2024-01-04,3,")
	p.apply()
	p.expectTimeline("staging.t", "1,A,01-02,open", "2,b,01-02,01-04")
}
