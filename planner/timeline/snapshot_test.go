package timeline_test

import (
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestBuildOverOneSnapshotNeedsNoWindow(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("a", `"id"`), harness.Staging("b", `"id"`),
			harness.Serving("aggregate", "sums", "from = staging.b", "group_by = [g]",
				"columns = { total = sum(v), least = min(v), n = count() }"),
			harness.Serving("join", "x", "from = staging.a",
				harness.Join("left", "serving.sums", "a.id == sums.g && a.v < sums.total"),
				"columns = { v = a.v, total = sums.total }"))
		p.File("a-1.csv", "_op,_time,id,v", "I,2024-01-01,1,5", "I,2024-01-01,2,5", "I,2024-01-01,3,5")
		p.File("b-1.csv", "_op,_time,id,g,v",
			"I,2024-01-01,1,1,4", "I,2024-01-01,2,1,6", "I,2024-01-01,3,2,1", "I,2024-01-01,4,,")
		p.Apply("staging.a", "staging.b")
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			isForView := strings.Contains(statement, w.Cased("_changes"))
			if strings.Contains(statement, " OVER (") && !isForView {
				t.Errorf("a window in: %s", statement)
			}
			return statement, nil
		}}
		p.Apply()
		p.Spy = nil
		const since = ",2024-01-01 00:00:00"
		p.Expect("SELECT g, total, least, n, active_from FROM serving.sums",
			"1,10,4,2"+since, "2,1,1,1"+since, ",,,1"+since)
		p.Expect("SELECT id, total, active_from FROM serving.x", "1,10"+since, "2,"+since, "3,"+since)

		// No row has ended, but one starts later.
		p.File("b-2.csv", "_op,_time,id,g,v", "I,2024-01-02,5,3,9")
		p.Apply()
		p.ExpectFresh("serving.sums", "serving.x")
		p.Expect("SELECT total, active_from FROM serving.x WHERE id = 3", since, "9,2024-01-02 00:00:00")
	})
}
