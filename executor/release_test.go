package executor_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// releaseDir holds what the binary of release 0.1.0 wrote. Its README tells what each file is.
const releaseDir = "testdata/formats/release"

func (p *project) readFixture(path ...string) []byte {
	p.t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	p.must(err)
	if filepath.Ext(path[len(path)-1]) != ".gz" {
		return content
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	p.must(err)
	content, err = io.ReadAll(unzipped)
	p.must(err)
	return content
}

// restoredProject returns a fixture's project with the warehouse that the release made of it.
func restoredProject(t *testing.T, fixture string) *project {
	p := &project{t: t, dir: t.TempDir()}
	p.must(os.CopyFS(p.dir, os.DirFS(filepath.Join(fixture, "project"))))
	if b := p.backend(); b != nil {
		p.loading.Warehouse = "w"
		b.exec(string(p.readFixture(fixture, "recorded/postgres.sql.gz")))
	} else {
		p.write("warehouse.duckdb", string(p.readFixture(fixture, "recorded/duckdb.gz")))
	}
	return p
}

func (p *project) receive(batches ...string) {
	p.t.Helper()
	for _, batch := range batches {
		p.must(os.CopyFS(filepath.Join(p.dir, "data"), os.DirFS(filepath.Join(releaseDir, "files", batch))))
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
	p := restoredProject(t, releaseDir)
	config, diags := hclspec.Load(p.dir, p.loading)
	if len(diags) > 0 {
		t.Fatalf("the released project has problems:\n%s", messages(diags))
	}
	want := map[hclspec.Address]pinnedTable{}
	for line := range bytes.Lines(p.readFixture(releaseDir, "recorded/tables.jsonl")) {
		var table pinnedTable
		p.must(json.Unmarshal(line, &table))
		if !config.Removes(table.Address) {
			want[table.Address] = table
		}
	}
	got := map[hclspec.Address]pinnedTable{}
	for _, c := range p.planWith(planner.Request{Offline: true}).Tables {
		text := config.Definitions().Tables[c.Address]
		got[c.Address] = pinnedTable{c.Address, c.Key, c.Table.Columns, c.Lineage, c.Definition, text}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("released warehouses would be rebuilt or altered (-release +now):\n%s", diff)
	}
}

func TestReleasedWarehouseGoesOn(t *testing.T) {
	t.Parallel()
	t.Run("duckdb", testReleasedWarehouseGoesOn)
	onServer(t, hclspec.PostgresWarehouse, testReleasedWarehouseGoesOn)
}

func testReleasedWarehouseGoesOn(t *testing.T) {
	t.Parallel()
	p := restoredProject(t, releaseDir)
	p.receive("1", "2", "3")
	shop := pgtest.Shared(t).NewDatabase(t)
	for _, script := range []string{"1.sql", "2.sql", "blind.sql", "3.sql"} {
		shop.Exec(string(p.readFixture(releaseDir, "source", script)))
	}
	p.loading.Vars = []string{"shop_url=" + shop.URL()}
	p.rebaseCheckpoint(shop)
	const letGo = "scrap recomputed skipped"
	p.expectFindings("", letGo)

	// A schedule goes by the recorded definitions, and an apply by the project's. Only the lag is to be made up.
	for _, request := range []planner.Request{{DataOnly: true}, {}} {
		plan := p.planWith(request)
		expectOnlyData(t, plan)
		if action := change(plan, "serving.paid").Action; action != planner.Refresh {
			t.Errorf("the table that lags gets %s, want a refresh", action)
		}
		if pending := change(plan, "staging.rates").Pending; pending != 0 {
			t.Errorf("%d captured changes would be read again", pending)
		}
	}

	p.receive("next")
	shop.Exec(string(p.readFixture(releaseDir, "source/next.sql")))
	plan := p.apply().plan
	expectOnlyData(t, plan)
	for _, address := range []string{"staging.accounts", "staging.shop_visits"} {
		if intake := change(plan, address).Intake; intake.Method != state.FromStream {
			t.Errorf("%s does not go on from the checkpoint: %+v", address, intake)
		}
	}
	p.expectRecordedRows(releaseDir)
	p.expect("SELECT DISTINCT _origin FROM r_changes.accounts WHERE _run > 4", "stream")
	p.expect("SELECT DISTINCT _origin FROM r_changes.shop_visits WHERE _run > 4", "stream")
	p.expect("SELECT address, run, differences FROM r__chronoform.blind_intervals",
		"staging.accounts,3,1", "staging.shop_visits,3,0")
	p.expect("SELECT count(*) FROM r_changes.scrap", "3")
	p.expectFindings("", letGo)
}

func (p *project) expectRecordedRows(fixture string) {
	p.t.Helper()
	var want map[string][]string
	p.must(json.Unmarshal(p.readFixture(fixture, "recorded/rows.json"), &want))
	queries := slices.Sorted(maps.Keys(want))
	got := map[string][]string{}
	for i, result := range p.query(queries...) {
		got[queries[i]] = result.rows
	}
	if diff := cmp.Diff(want, got); diff != "" {
		p.t.Fatalf("rows (-release +now):\n%s", diff)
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
func (p *project) rebaseCheckpoint(shop *pgtest.Database) {
	p.t.Helper()
	stored := p.query("SELECT record FROM r__chronoform.sources WHERE address = 'source.shop'",
		"SELECT id FROM r__chronoform.format")
	var checkpoint map[string]any
	p.must(json.Unmarshal([]byte(stored[0].rows[0]), &checkpoint))
	position := checkpoint["position"].(map[string]any)

	location, err := filepath.EvalSymlinks(p.dir)
	p.must(err)
	location = filepath.Join(location, "warehouse.duckdb")
	if b := p.backend(); b != nil {
		location = "postgres://" + b.postgres.Address() + "/" + b.postgres.Name
	}
	position["owner"] = fmt.Sprintf("%.6x", sha256.Sum256([]byte(stored[1].rows[0]+"\x00"+location)))

	shop.Exec(fmt.Sprintf("SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", position["slot"]))
	var numbers map[string]any
	p.must(json.Unmarshal([]byte(shop.AsSuperuser(string(p.readFixture(releaseDir, "source/numbers.sql")))[0]), &numbers))
	p.replaceMembers(position, numbers)

	encoded, err := json.Marshal(checkpoint)
	p.must(err)
	p.byHand("UPDATE r__chronoform.sources SET record = '" + strings.ReplaceAll(string(encoded), "'", "''") +
		"' WHERE address = 'source.shop'")
}

func (p *project) replaceMembers(object, replacements map[string]any) {
	p.t.Helper()
	for name, replacement := range replacements {
		switch recorded := object[name].(type) {
		case nil:
			p.t.Fatalf("the recorded checkpoint has no member %q", name)
		case map[string]any:
			p.replaceMembers(recorded, replacement.(map[string]any))
		default:
			object[name] = replacement
		}
	}
}

// planWith is plan for a request that must raise no error.
func (p *project) planWith(request planner.Request) (plan *planner.Plan) {
	p.t.Helper()
	p.open(warehouse.Read, func(opened *executor.Project) {
		var diags hcl.Diagnostics
		plan, diags = opened.Plan(context.Background(), request)
		if diags.HasErrors() {
			p.t.Fatalf("plan:\n%s", messages(diags))
		}
	})
	return plan
}
