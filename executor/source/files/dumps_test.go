package files_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestDumpsCarryTheirOwnDates(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`, harness.BySnapshots))
		p.File("t-2024-01-01.csv", "id,v", "1,a", "2,b")
		p.File("t-2024-01-02.csv", "id,v", "1,A")
		p.Apply()
		p.ExpectTimeline("staging.t", "1,a,01-01,01-02", "1,A,01-02,open", "2,b,01-01,01-02")

		p.File("t-2024-01-03T1830.csv", "id,v", "1,a", "2,b")
		p.Apply()
		p.ExpectTimeline("staging.t",
			"1,a,01-01,01-02",
			"1,A,01-02,01-03 18:30:00",
			"1,a,01-03 18:30:00,open",
			"2,b,01-01,01-02",
			"2,b,01-03 18:30:00,open")
		harness.ExpectActions(t, p.Apply().Plan, "")
	})
}

func TestDumpsInAnyOrderGiveOneTimeline(t *testing.T) {
	t.Parallel()
	const days = 5
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := harness.NewProject(t, harness.DuckDB,
			harness.Staging("t", `"id"`, harness.BySnapshots, `types = { v = "text" }`))
		dumps, want := randomDumps(random, days)
		for i, day := range random.Perm(days) {
			p.File(fmt.Sprintf("t-2024-01-0%d.csv", day+1), append([]string{"id,v"}, dumps[day]...)...)
			if i == days-1 || random.IntN(3) > 0 {
				p.Apply()
			}
		}
		p.ExpectTimeline("staging.t", want...)
	}
}

// randomDumps returns the rows of each day's dump, and the versions that they make.
func randomDumps(random *rand.Rand, days int) (dumps [][]string, versions []string) {
	const keys, absent = 12, ""
	dumps = make([][]string, days)
	for id := range keys {
		var value, since string
		become := func(next, at string) {
			if next == value {
				return
			}
			if value != absent {
				versions = append(versions, fmt.Sprintf("%d,%s,%s,%s", id, value, since, at))
			}
			value = next
			since = at
		}
		for day := range days {
			become([]string{absent, "a", "b"}[random.IntN(3)], fmt.Sprintf("01-0%d", day+1))
			if value != absent {
				dumps[day] = append(dumps[day], fmt.Sprintf("%d,%s", id, value))
			}
		}
		become(absent, "open")
	}
	return dumps, versions
}

func TestCorrectedDumpReplacesItsInstant(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`, harness.BySnapshots))
		p.File("t-2024-01-01.csv", "id,v", "1,wrong", "2,b")
		p.File("t-2024-01-02.csv", "id,v", "1,wrong", "2,b")
		p.Apply()
		p.File("t-2024-01-01.csv", "id,v", "1,a")
		p.Apply()
		p.ExpectTimeline("staging.t", "1,a,01-01,01-02", "1,wrong,01-02,open", "2,b,01-02,open")
		p.File("t-2024-01-01.csv", "id,v", "1,wrong", "2,b")
		p.Apply()
		p.ExpectTimeline("staging.t", "1,wrong,01-01,open", "2,b,01-01,open")
	})
}

func TestUndatedDumpCountsWhenItChanges(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		"settings {\n granularity = \"microsecond\"\n}",
		harness.Staging("t", `"id"`, harness.BySnapshots))
	for _, v := range []string{"a", "a", "b", "a"} {
		p.File("t-latest.csv", "id,v", "1,"+v)
		p.Apply()
	}
	p.ExpectVersions("staging.t", "1,a,1-2", "1,b,2-3", "1,a,3-")
}

func TestBadDumpsWriteNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, harness.BySnapshots))
	p.File("t-2024-01-01.csv", "id,v", "1,a")
	p.Apply()
	for _, c := range []struct{ name, rows, want string }{
		{
			name: "t-2024-01-02.csv",
			rows: "\n2,a\n2,b",
			want: `repeats the key "id"`,
		},
		{
			name: "t-2024-01-02.csv",
			rows: "\n2,5\nGrand Total,5",
			want: `line 3, column "id": "Grand Total" is the key of what may be a row of totals`,
		},
		{
			name: "t-2024-01-02.csv",
			rows: "\n,EUR\n2,5",
			want: `line 2, column "id": an empty value is the key`,
		},
		{
			name: "t-2024-01-02.csv",
			rows: "",
			want: "t-2024-01-02.csv is empty, and the table's row count is 1",
		},
		{
			name: "t-2024-01-01-copy.csv",
			rows: "\n2,a",
			want: "each would be the whole table",
		},
		{
			name: "t-2024-13-01.csv",
			rows: "\n2,a",
			want: "is not a date or time",
		},
		{
			name: "t-2024-01-02_0001.csv",
			rows: "\n2,a",
			want: "the number of a part",
		},
		{
			name: "t-2024_01_02.csv",
			rows: "\n2,a",
			want: "is not an ISO date",
		},
		{
			name: "t-01-02-2024.csv",
			rows: "\n2,a",
			want: "is not an ISO date",
		},
		{
			name: "t-2999-01-01.csv",
			rows: "\n2,a",
			want: "ahead of this machine's clock",
		},
	} {
		p.File(c.name, "id,v"+c.rows)
		p.Fails(c.want)
		p.Must(os.Remove(filepath.Join(p.Dir, "data", c.name)))
	}
	p.Expect("SELECT id FROM changes.t", "1")
	p.Define(harness.Staging("t", `"id"`))
	p.Refused("Capture cannot change")
}

func TestDeclaredKeyMayLookLikeATotal(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`, harness.BySnapshots, `types = { id = "text" }`))
	p.File("t-2024-01-01.csv", "id,v", "Total,1", ",2")
	p.Apply()
	p.Expect("FROM t", "Total,1", ",2")
}

func TestNetChangesOfFiles(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, `capture = "net_changes"`))
	p.File("t-1.csv", "_op,_time,id,v", "I,2024-01-01,1,a", "I,2024-01-01,2,b", "U,2024-01-02,1,A")
	p.File("t-2.csv", "_op,_time,id,v", "I,2024-01-03,3,c", "D,2024-01-03,2,", "D,2024-01-04,3,")
	p.Apply()
	p.ExpectTimeline("staging.t", "1,A,01-02,open", "2,b,01-02,01-04")
}
