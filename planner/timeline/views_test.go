package timeline_test

import (
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

func TestViewsOfChanges(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`), harness.Staging("u", `"id"`), harness.Counted)
		p.File("t-1.csv",
			harness.CounterHeader,
			"I,2024-01-01,1,1",
			"U,2024-01-02,1,2",
			"D,2024-01-03,1,",
			"I,2024-01-04,1,2",
			"I,2024-01-04,,2")
		p.File("u-1.csv", "_op,_time,id,_action", "I,2024-01-01,1,x")
		p.Apply()
		p.Expect("SELECT _action, day(_changed_at), id, g FROM staging.t_changes",
			"added,1,1,1", "changed,2,1,2", "deleted,3,1,2", "undeleted,4,1,2", "added,4,,2")
		p.Expect("SELECT _action, day(_changed_at), g FROM serving.s_changes",
			"added,1,1", "deleted,2,1", "added,2,2", "deleted,3,2", "undeleted,4,2")
		p.Expect("SELECT _action, _action_ FROM staging.u_changes", "added,x")
		const ids = "SELECT _version_id FROM staging.t_changes"
		const summary = "SELECT address, sum(added), sum(changed), sum(deleted), sum(undeleted), count(*) " +
			"FROM _chronoform.staging_changes GROUP BY 1"
		p.Expect("SELECT count(DISTINCT _version_id), min(left(_version_id, 8)) FROM staging.t_changes", "4,14f3f60f")
		p.Expect(summary, "staging.t,2,1,1,1,4", "staging.u,1,0,0,0,1")

		before := p.Rows(ids)
		p.Define(
			harness.Staging("t", `"id"`, `rename = { g = "h" }`),
			strings.Replace(harness.Staging("v", `"id"`), "v-*", "u-*", 1),
			harness.Moved("staging.u", "staging.v"))
		p.Apply()
		p.Expect(ids, before...)
		p.Expect(summary, "staging.t,2,1,1,1,4", "staging.v,1,0,0,0,1")
		p.ApplyWith(planner.Request{Destroy: true})
		p.Expect(summary)
	})
}
