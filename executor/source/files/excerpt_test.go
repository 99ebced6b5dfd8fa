package files_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

const placeholder = `"__debezium_unavailable_value"`

func rowWithDoc(id, n int, doc string) string {
	return fmt.Sprintf(`{"id": %d, "n": %d, "doc": %s}`, id, n, doc)
}

func TestLateValueReachesTheKeyThatInheritedIt(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.File("t-1.jsonl", envelope("c", 1, 100, "null", rowWithDoc(1, 1, `"old"`)))
	p.File("t-3.jsonl",
		envelope("d", 3, 300, `{"id": 1}`, "null"),
		envelope("c", 3, 300, "null", rowWithDoc(2, 1, placeholder)))
	p.Apply()
	p.File("t-2.jsonl", envelope("u", 2, 200, "null", rowWithDoc(1, 1, `"new"`)))
	p.Apply()
	p.ExpectTimeline("staging.t", "1,1,old,01-01,01-02", "1,1,new,01-02,01-03", "2,1,new,01-03,open")
}

// randomEvents returns the envelopes of each day, for a table whose rows also change their keys.
func randomEvents(dice *rand.Rand, days int) [][]string {
	const keys = 4
	exists := map[int]bool{}
	events := make([][]string, days)
	for i := range events {
		day, id, other := i+1, dice.IntN(keys), dice.IntN(keys)
		add := func(op, before, after string) {
			events[i] = append(events[i], envelope(op, day, 100*day, before, after))
		}
		key, doc := fmt.Sprintf(`{"id": %d}`, id), fmt.Sprintf(`"doc %d"`, day)
		switch kind := dice.IntN(12); {
		case !exists[id]:
			add("c", "null", rowWithDoc(id, day, doc))
			exists[id] = true
		case kind == 0:
			add("t", "null", "null")
			clear(exists)
		case kind == 1:
			add("d", key, "null")
			exists[id] = false
		case kind < 6 && !exists[other]:
			add("d", key, "null")
			add("c", "null", rowWithDoc(other, day, placeholder))
			exists[id] = false
			exists[other] = true
		default:
			add("u", "null", rowWithDoc(id, day, harness.Either(kind < 10, placeholder, doc)))
		}
	}
	return events
}

func TestRandomDebeziumRunByRunEqualsAFreshBuild(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		const days = 14
		for _, seed := range harness.Seeds(w, 5) {
			dice := rand.New(rand.NewPCG(uint64(seed), 0))
			events := randomEvents(dice, days)
			p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
			write := func(i int) { p.File(fmt.Sprintf("t-%02d.jsonl", i), events[i]...) }
			late := 1 + dice.IntN(days-1)
			for i := range days {
				if i != late {
					write(i)
				}
				if i >= days/2 {
					p.TryApply() // A placeholder may still wait for its value.
				}
			}
			write(late)
			p.Apply()
			p.ExpectFresh("staging.t")
		}
	})
}
