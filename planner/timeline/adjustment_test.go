package timeline_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/state"
)

func aggregate(name string, lines ...string) string {
	return harness.Serving("aggregate", name, append([]string{"from = staging.t"}, lines...)...)
}

func TestSumIsAdjustedWithoutReadingItsGroup(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`, `types = { v = "decimal(30,2)" }`),
			aggregate("total", "columns = { v = sum(v) }"))
		const large = "1234567890123456789012345.67" // A double would round it.
		p.File("t-0.csv", "_op,_time,id,v", "I,2024-01-01,1,"+large, "I,2024-01-01,2,-"+large, "I,2024-01-01,3,0")
		p.Apply()
		for i, c := range []struct {
			change, total string
			reads         int64
		}{
			{"I,4,0", "0.00", 1}, // The sum had a value, and no row has gone.
			{"D,2,", large, 1},
			{"D,1,", "0.00", 1 + 2}, // Only the other rows tell 0 from NULL.
			{"U,3,", "0.00", 2 + 2},
			{"D,4,", "", 1 + 1},
			{"U,3,0", "0.00", 2},
		} {
			p.File(fmt.Sprintf("t-%d.csv", i+1), "_time,_op,id,v", fmt.Sprintf("2024-02-0%d,%s", i+1, c.change))
			reads := p.Apply().Step("serving.total").Read
			if reads != c.reads && w != harness.Snowflake { // That does not count them.
				t.Errorf("%s: read %d rows, want %d", c.change, reads, c.reads)
			}
			p.Expect("FROM total", c.total)
		}
	})
}

// Few keys and small values make groups vanish, and sums become zero or NULL. Changes come late, and a reader misses
// some runs.
func TestRandomAdjustmentsEqualAFreshBuild(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		var tables []string
		blocks := []string{harness.Staging("t", `"id"`, `types = { g = "bigint", v = "bigint", u = "bigint" }`)}
		for i, columns := range []string{
			"a = sum(v)",
			"a = sum(v), b = sum(u), n = count()",
			"a = sum(v), b = count(v), c = avg(v), d = sum(coalesce(u, 0))",
			"a = count(u)",
		} {
			whole, grouped := fmt.Sprint("whole", i), fmt.Sprint("grouped", i)
			tables = append(tables, "serving."+whole, "serving."+grouped)
			blocks = append(blocks,
				aggregate(whole, "where = g != 1", "columns = { "+columns+" }"),
				aggregate(grouped, "group_by = [g]", "columns = { "+columns+" }"))
		}
		for _, seed := range harness.Seeds(w, 5) {
			dice := rand.New(rand.NewPCG(uint64(seed), 0))
			pick := func(values ...string) string { return values[dice.IntN(len(values))] }
			p := harness.NewProject(t, w, blocks...)
			var counts state.Counts
			for run := range 10 {
				lines := []string{"_op,_time,id,g,v,u"}
				for range 1 + dice.IntN(3) {
					day := fmt.Sprintf("2024-01-%02d %02d:%02d:00", 1+run+dice.IntN(4), run, len(lines))
					lines = append(lines, strings.Join([]string{
						pick("U", "U", "D"), day, pick("1", "2", "3", "4"),
						pick("", "0", "0", "1"), pick("", "0", "1", "-1"), pick("", "2"),
					}, ","))
				}
				p.File(fmt.Sprintf("t-%d.csv", run), lines...)
				if run%4 == 2 {
					p.Apply("staging.t")
				} else {
					counts.Deleted += p.Apply().Step("serving.grouped0").Deleted
				}
			}
			p.ExpectFresh(tables...)
			if counts.Deleted == 0 {
				t.Errorf("seed %d replaced no row", seed)
			}
		}
	})
}
