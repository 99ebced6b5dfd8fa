package executor_test

import (
	"context"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner/inspect"
)

func TestQueryRunsInTheWarehouse(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.Apply()
		p.Open(warehouse.Read, func(opened *executor.Project) {
			run := func(text, at string) (string, error) {
				var moment inspect.Moment
				if at != "" {
					var err error
					moment, err = inspect.ParseMoment(at)
					p.Must(err)
				}
				query, err := opened.NewQuery(context.Background(), text, moment)
				p.Must(err)
				var result harness.Table
				if err := opened.Browse(context.Background(), query, &result); err != nil {
					return "", err
				}
				return result.Columns[0].Name + " " + strings.Join(result.Rows, " "), nil
			}
			for _, c := range []struct{ query, at, want string }{
				{
					query: "SELECT g, n FROM s ORDER BY g DESC;",
					at:    "",
					want:  "g 2,1 1,1",
				},
				{
					query: "-- then\nWITH x AS (SELECT g, n FROM s) SELECT * FROM x",
					at:    "2024-01-01",
					want:  "g 1,2",
				},
				{
					query: "SELECT g FROM s WHERE n > 9",
					at:    "",
					want:  "g ",
				},
				{
					query: "SELECT active_to, g = 1, CAST(n AS FLOAT8) FROM serving.s WHERE n = 2",
					at:    "",
					want:  "active_to 2024-01-02 00:00:00,true,2.0",
				},
			} {
				if got, err := run(c.query, c.at); got != c.want {
					t.Errorf("%s gives %q, %v", c.query, got, err)
				}
			}
			for _, write := range []string{
				"DELETE FROM serving.s",
				"SELECT 1; DELETE FROM serving.s",
				"SELECT 1) AS q; COMMIT; DELETE FROM serving.s; SELECT * FROM (SELECT 1",
				"SELECT * FROM nothing",
			} {
				if _, err := run(write, ""); err == nil {
					t.Errorf("%s was run", write)
				}
			}
		})
		p.ExpectCounted()
	})
}
