package timeline_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestReclusteringChangesNoRowAndMayFail(t *testing.T) {
	harness.On(t, []harness.Warehouse{harness.DuckDB, harness.Snowflake}, func(t *testing.T, w harness.Warehouse) {
		const keys = 4
		p := harness.NewProject(t, w, harness.Staging("orders", `"id"`))
		p.Hooks.BlockRows = 5
		moves, refusal := 0, errors.New("no room")
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			if !strings.HasPrefix(statement, "INSERT") || !strings.Contains(statement, "cf_moved") {
				return statement, nil
			}
			moves++
			return statement, refusal
		}}
		p.WriteOrders(0, 30, keys)
		p.Apply()

		p.WriteOrders(30, 4, keys)
		harness.Contains(t, strings.Join(p.Apply().Warnings, "\n"), "staging.orders is up to date, but", "no room")
		p.ExpectFresh("staging.orders")

		refusal = nil
		p.WriteOrders(34, 1, keys)
		p.Apply()
		if moves != 1 {
			t.Errorf("the failed move was repeated at once")
		}
		p.WriteOrders(35, 4, keys)
		if o := p.Apply(); moves != 2 || len(o.Warnings) > 0 {
			t.Errorf("%d moves; warnings: %v", moves, o.Warnings)
		}
		p.Expect("SELECT count(*), count(DISTINCT net) FROM staging.orders", "39,39")
		p.ExpectFresh("staging.orders")
	})
}
