// Package harness is what the tests of all packages share: a project in a temporary directory, on the warehouse that
// the test names, with ways to plan, apply and check it.
//
// A test on one warehouse passes a constant:
//
//	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
//	p.File("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
//	p.Apply()
//	p.ExpectTimeline("staging.t", "1,01-01,open")
//
// A test that every warehouse must pass alike is given each in turn:
//
//	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
//		p := harness.NewProject(t, w, ...)
//	})
//
// A package that uses the harness must call Main from its TestMain.
//
// The harness may import any package of the project but cmd. Only external test packages may import it.
package harness
