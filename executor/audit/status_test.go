package audit_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
)

func TestStatusNamesTheLock(t *testing.T) {
	harness.OnEachServer(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.Open(warehouse.Write, func(*executor.Project) {
			p.Twin().Open(warehouse.Read, func(opened *executor.Project) {
				status, err := opened.Status(context.Background(), nil, false)
				p.Must(err)
				if status.Lock == nil || status.Lock.ID != p.HeldLock() || status.Tables[0].Rows != 2 {
					t.Errorf("%+v", status)
				}
			})
		})
		withAuditor(p, func(ctx context.Context, a *audit.Auditor) error {
			runs, err := a.Runs(ctx, 9, 9)
			p.Must(err)
			steps, err := a.Steps(ctx, 1)
			got := fmt.Sprint(len(runs), runs[0].Tables, runs[0].Captured, runs[0].Inserted, len(steps))
			if got != "1 2 2 3 3" {
				t.Errorf("%s: %+v", got, runs)
			}
			return err
		})
	})
}
