package state_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// releaseDir holds what the binary of release 0.1.0 wrote. Its README tells what each file is.
const releaseDir = "testdata/formats/release"

// restoredProject returns a fixture's project with the warehouse that the release made of it.
func restoredProject(t *testing.T, w harness.Warehouse, fixture string) *harness.Project {
	p := harness.NewEmptyProject(t, w)
	p.Must(os.CopyFS(p.Dir, os.DirFS(filepath.Join(fixture, "project"))))
	if w == harness.Postgres {
		p.Loading.Warehouse = "w"
		p.ByHand(string(p.ReadFile(fixture, "recorded/postgres.sql.gz")))
	} else {
		p.Write("warehouse.duckdb", string(p.ReadFile(fixture, "recorded/duckdb.gz")))
	}
	return p
}

func receive(p *harness.Project, batches ...string) {
	p.T.Helper()
	for _, batch := range batches {
		p.Must(os.CopyFS(filepath.Join(p.Dir, "data"), os.DirFS(filepath.Join(releaseDir, "files", batch))))
	}
}

// pinnedTable is a line of tables.jsonl.
type pinnedTable struct {
	Address    hclspec.Address
	Key        []string
	Columns    []expr.Column
	Lineage    state.Lineage
	Definition []state.Setting
	Text       string
}

func TestReleasedDefinitionsKeepTheirHashes(t *testing.T) {
	t.Parallel()
	p := restoredProject(t, harness.DuckDB, releaseDir)
	config, diags := hclspec.Load(p.Dir, p.Loading)
	if len(diags) > 0 {
		t.Fatalf("the released project has problems:\n%s", harness.Messages(diags))
	}
	want := map[hclspec.Address]pinnedTable{}
	for line := range bytes.Lines(p.ReadFile(releaseDir, "recorded/tables.jsonl")) {
		var table pinnedTable
		p.Must(json.Unmarshal(line, &table))
		if !config.Removes(table.Address) {
			want[table.Address] = table
		}
	}
	got := map[hclspec.Address]pinnedTable{}
	for _, c := range planWith(p, planner.Request{Offline: true}).Tables {
		text := config.Definitions().Tables[c.Address]
		got[c.Address] = pinnedTable{
			Address:    c.Address,
			Key:        c.Key,
			Columns:    c.Table.Columns,
			Lineage:    c.Lineage,
			Definition: c.Definition,
			Text:       text,
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("released warehouses would be rebuilt or altered (-release +now):\n%s", diff)
	}
}

func TestReleasedWarehouseGoesOn(t *testing.T) {
	harness.On(t, []harness.Warehouse{harness.DuckDB, harness.Postgres}, testReleasedWarehouseGoesOn)
}

func testReleasedWarehouseGoesOn(t *testing.T, w harness.Warehouse) {
	p := restoredProject(t, w, releaseDir)
	receive(p, "1", "2", "3")
	shop := pgtest.Shared(t).NewDatabase(t)
	for _, script := range []string{"1.sql", "2.sql", "blind.sql", "3.sql"} {
		shop.Exec(string(p.ReadFile(releaseDir, "source", script)))
	}
	p.Loading.Vars = []string{"shop_url=" + shop.URL()}
	rebaseCheckpoint(p, shop)
	const letGo = "scrap recomputed skipped"
	p.ExpectFindings("", letGo)

	// A schedule goes by the recorded definitions, and an apply by the project's. Only the lag is to be made up.
	for _, request := range []planner.Request{{DataOnly: true}, {}} {
		plan := planWith(p, request)
		expectOnlyData(t, plan)
		if action := harness.Change(plan, "serving.paid").Action; action != planner.Refresh {
			t.Errorf("the table that lags gets %s, want a refresh", action)
		}
		if pending := harness.Change(plan, "staging.rates").Pending; pending != 0 {
			t.Errorf("%d captured changes would be read again", pending)
		}
	}

	receive(p, "next")
	shop.Exec(string(p.ReadFile(releaseDir, "source/next.sql")))
	plan := p.Apply().Plan
	expectOnlyData(t, plan)
	for _, address := range []string{"staging.accounts", "staging.shop_visits"} {
		if intake := harness.Change(plan, address).Intake; intake.Method != state.FromStream {
			t.Errorf("%s does not go on from the checkpoint: %+v", address, intake)
		}
	}
	expectRecordedRows(p, releaseDir)
	p.Expect("SELECT DISTINCT _origin FROM r_changes.accounts WHERE _run > 4", "stream")
	p.Expect("SELECT DISTINCT _origin FROM r_changes.shop_visits WHERE _run > 4", "stream")
	p.Expect("SELECT address, run, differences FROM r__chronoform.blind_intervals",
		"staging.accounts,3,1", "staging.shop_visits,3,0")
	p.Expect("SELECT count(*) FROM r_changes.scrap", "3")
	p.ExpectFindings("", letGo)
}

func TestReleasedWarehouseGetsItsFailuresCounted(t *testing.T) {
	t.Parallel()
	p := restoredProject(t, harness.DuckDB, releaseDir)
	p.ByHand("UPDATE r_staging.customers SET name = 'same'") // The fixture has no failing row of its own.
	failing := p.Rows("SELECT count(*) FROM r_staging.customers_current")[0]
	harness.Contains(t, p.ExpectOpenFailures(), "counts the rows that fail the checks of", "does not exist yet")
	p.ExpectChecks("buyers passed 0", "names failed "+failing, "amounts passed 0")

	plan := p.ApplyWith(planner.Request{DataOnly: true, LogsOnly: true}).Plan
	expectOnlyData(t, plan)
	if warnings := p.ExpectOpenFailures("staging.customers names failed " + failing + " since 5"); warnings != "" {
		t.Error(warnings)
	}
	p.Expect("SELECT version FROM r__chronoform.format", "1")
}

func expectRecordedRows(p *harness.Project, fixture string) {
	p.T.Helper()
	var want map[string][]string
	p.Must(json.Unmarshal(p.ReadFile(fixture, "recorded/rows.json"), &want))
	queries := slices.Sorted(maps.Keys(want))
	got := map[string][]string{}
	for i, result := range p.Query(queries...) {
		got[queries[i]] = result.Rows
	}
	if diff := cmp.Diff(want, got); diff != "" {
		p.T.Fatalf("rows (-release +now):\n%s", diff)
	}
}

// expectOnlyData fails on any change of definition, at the warehouse or at a source.
func expectOnlyData(t *testing.T, plan *planner.Plan) {
	t.Helper()
	for _, c := range plan.Tables {
		if c.Redefines() || c.Blocked || c.Text != nil {
			t.Errorf("%s gets %s: %s %v", c.Address, c.Action, c.Reason, c.Edits)
		}
	}
	for _, capture := range plan.Sources {
		if capture.Error != "" || capture.Definition != nil || len(capture.Statements) > 0 {
			t.Errorf("%s does not go on as it was: %+v", capture.Address, capture)
		}
	}
}

// rebaseCheckpoint gives the shop the recorded slot, and puts this server's numbers in the place of those of the
// server that the release read. It adds no member, and uses none of the product's code.
func rebaseCheckpoint(p *harness.Project, shop *pgtest.Database) {
	p.T.Helper()
	stored := p.Query("SELECT record FROM r__chronoform.sources WHERE address = 'source.shop'",
		"SELECT id FROM r__chronoform.format")
	var checkpoint map[string]any
	p.Must(json.Unmarshal([]byte(stored[0].Rows[0]), &checkpoint))
	position := checkpoint["position"].(map[string]any)

	location, err := filepath.EvalSymlinks(p.Dir)
	p.Must(err)
	location = filepath.Join(location, "warehouse.duckdb")
	if p.Postgres != nil {
		location = "postgres://" + p.Postgres.Address() + "/" + p.Postgres.Name
	}
	position["owner"] = fmt.Sprintf("%.6x", sha256.Sum256([]byte(stored[1].Rows[0]+"\x00"+location)))

	shop.Exec(fmt.Sprintf("SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", position["slot"]))
	var numbers map[string]any
	selected := shop.AsSuperuser(string(p.ReadFile(releaseDir, "source/numbers.sql")))
	p.Must(json.Unmarshal([]byte(selected[0]), &numbers))
	replaceMembers(p, position, numbers)

	encoded, err := json.Marshal(checkpoint)
	p.Must(err)
	p.ByHand("UPDATE r__chronoform.sources SET record = '" + strings.ReplaceAll(string(encoded), "'", "''") +
		"' WHERE address = 'source.shop'")
}

func replaceMembers(p *harness.Project, object, replacements map[string]any) {
	p.T.Helper()
	for name, replacement := range replacements {
		switch recorded := object[name].(type) {
		case nil:
			p.T.Fatalf("the recorded checkpoint has no member %q", name)
		case map[string]any:
			replaceMembers(p, recorded, replacement.(map[string]any))
		default:
			object[name] = replacement
		}
	}
}

// planWith returns the plan for a request that must raise no error.
func planWith(p *harness.Project, request planner.Request) *planner.Plan {
	p.T.Helper()
	plan, diags := p.TryPlan(request)
	if diags.HasErrors() {
		p.T.Fatalf("plan:\n%s", harness.Messages(diags))
	}
	return plan
}
