package postgres_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// TestRandomPostgresDDL alters a table at random between writes. Each apply must end with the source's rows, or with a
// refusal whose remedy leads to them. Outside blind intervals the history must be the source's, the excluded column
// must never be stored, and the other table must not suffer.
func TestRandomPostgresDDL(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	took := map[string]int{}
	t.Cleanup(func() {
		t.Log(took)
		for _, a := range alterations {
			if took[a.kind] == 0 && harness.MustCoverAll() && !t.Failed() {
				t.Errorf("no case has %q", a.kind)
			}
		}
	})
	for _, seed := range harness.Seeds(harness.DuckDB, 1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			e := &engineer{
				PostgresSource: harness.NewPostgresSource(t, harness.DuckDB, "SELECT"),
				sourceTable:    "t",
				excluded:       []string{"secret"},
			}
			e.app = &application{
				db:     e.DB,
				random: rand.New(rand.NewPCG(uint64(seed), 0)),
				took:   map[string]int{},
				wrote:  e.observe,
				settle: e.settle,
			}
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(e.app.script, ";\n"))
				}
			}()
			e.app.create()
			e.settle()
			if seed%5 == 0 {
				e.watch = e.Watch(executor.WatchOptions{Interval: time.Nanosecond})
			}
			for range 5 {
				for range 1 + e.app.random.IntN(3) {
					e.app.alter(0)
				}
				e.settle()
			}
			e.checkHistory()
			mu.Lock()
			defer mu.Unlock()
			for kind, n := range e.app.took {
				took[kind] += n
			}
		})
	}
}

// engineer keeps the warehouse of an application, and does what its refusals say.
type engineer struct {
	*harness.PostgresSource
	app *application
	// sourceTable is the staging block's table.
	sourceTable string
	// excluded is the staging block's exclude_columns.
	excluded []string
	// types is the staging block's line of types, if any.
	types string
	// observations holds what the source had after each write.
	observations []observation
	// watch, if not nil, makes a round after each write.
	watch *harness.Watch
}

// observation is a table's keys and the values of its column a, at an instant.
type observation struct {
	table, instant string
	rows           []string
}

func (e *engineer) observe() {
	now := e.DB.Exec("SELECT clock_timestamp()::timestamp")[0]
	e.observations = append(e.observations, observation{table: "calm", instant: now, rows: e.DB.Exec("TABLE calm")})
	if !e.app.swapped {
		rows := e.DB.Exec(fmt.Sprintf("SELECT %s, %s FROM %s", e.app.nameOf("id"), e.app.nameOf("a"), e.app.table))
		e.observations = append(e.observations, observation{table: "t", instant: now, rows: rows})
	}
	if e.watch != nil {
		round := e.watch.Try()
		e.Must(round.Err)
		e.app.script = append(e.app.script, fmt.Sprintf("-- round: %s %v", round.Outcome, round.Failures))
	}
}

// settle applies, and carries out each refusal's remedy, until an apply succeeds.
func (e *engineer) settle() {
	var request planner.Request
	for range 8 {
		exclusion := `exclude_columns = ["` + strings.Join(e.excluded, `", "`) + `"]`
		e.Define(harness.Staged("calm"), harness.StagedAs("t", e.sourceTable, exclusion, e.types))
		o := e.Try(e.T.Context(), request)
		e.Must(o.Err)
		e.app.script = append(e.app.script,
			fmt.Sprintf("-- apply %v: %s %s", request.Resync, o.Status, harness.Messages(o.Diags)))
		e.checkSecret()
		if o.Step("source.shop").Status != state.Failed {
			e.ExpectMirror("calm")
		}
		if o.Status == state.Succeeded {
			e.checkRows()
			return
		}
		if resync := e.remedy(harness.Messages(o.Diags) + fmt.Sprintf("%+v", o.Steps)); resync != nil {
			request.Resync = resync
		}
	}
	e.T.Fatalf("the remedies lead nowhere")
}

var (
	offersResync    = regexp.MustCompile(`-resync (source\.shop|staging\.t)`)
	offersTypes     = regexp.MustCompile(`types = \{[^}]*\}`)
	offersExclusion = regexp.MustCompile(`is now "(\w+)". Add that to exclude_columns`)
)

// remedy does what a refusal says, and returns what that wants resynchronized.
func (e *engineer) remedy(message string) (resync []hclspec.Address) {
	app := e.app
	app.deduplicate()
	switch {
	case offersExclusion.MatchString(message):
		e.excluded = append(e.excluded, offersExclusion.FindStringSubmatch(message)[1])
	case offersTypes.MatchString(message):
		e.types = offersTypes.FindString(message)
	case strings.Contains(message, "Create the constraint anew as NOT DEFERRABLE"):
		app.run(app.dropKey() + ", ADD PRIMARY KEY (" + app.nameOf("id") + ")")
	case strings.Contains(message, "Add a primary key"):
		app.run("ALTER TABLE $t ADD PRIMARY KEY (" + app.nameOf("id") + ")")
	case strings.Contains(message, "Publish it whole"):
		app.run(alterPublication + "DROP TABLE $t; " + alterPublication + "ADD TABLE $t")
	case strings.Contains(message, "Drop the partition from the publication"):
		app.run(alterPublication + "SET TABLE calm")
	case harness.OffersSQL(message):
		statements := slices.Compact(e.OfferedSQL(message))
		if !app.run(strings.Join(statements, "\n")) {
			e.T.Fatalf("the server refuses the SQL of: %s", message)
		}
	case strings.Contains(message, "If it was renamed, correct table"):
		e.sourceTable = app.table
		fallthrough
	case offersResync.MatchString(message):
		resync = harness.Addresses(offersResync.FindStringSubmatch(message)[1])
	default:
		e.T.Fatalf("no remedy is known for: %s", message)
	}
	return resync
}

func (e *engineer) checkSecret() {
	e.Expect("SELECT count(*) FROM changes.t entry WHERE regexp_matches(entry::VARCHAR, 'secret[0-9]')", "0")
}

// checkRows compares the current rows column by column. Names are left aside, since a renamed column keeps its old one.
func (e *engineer) checkRows() {
	series := func(key, column, table string) string {
		const query = "SELECT coalesce(string_agg(%s || '=' || %s::text, ' ' ORDER BY %s), 'none') FROM %s"
		return fmt.Sprintf(query, key, column, key, table)
	}
	want := map[string]bool{}
	got := map[string]bool{}
	optional := map[string]bool{"none": true}
	for _, c := range e.app.columns(e.app.table) {
		values := e.DB.Exec(series(e.app.nameOf("id"), c.name, e.app.table))[0]
		want[values] = true
		// Once names were swapped, the excluded names may also cover other columns.
		mayBeCovered := e.app.swapped && len(e.excluded) > 1 && (c.role == "a" || c.role == "b")
		if c.role == "secret" || mayBeCovered {
			optional[values] = true
		}
	}
	var queries []string
	for _, c := range e.Query("FROM t")[0].Columns {
		queries = append(queries, series("id", c.Name, "t"))
	}
	for _, result := range e.Query(queries...) {
		got[result.Rows[0]] = true
	}
	for values := range optional {
		delete(want, values)
		delete(got, values)
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))); diff != "" {
		log := e.Rows("SELECT _run, _arrival, _time, _origin, _op, id FROM changes.t")
		e.T.Fatalf("the columns of t (-source +warehouse):\n%s\nits log:\n%s", diff, strings.Join(log, "\n"))
	}
}

// checkHistory compares each observation that is in no blind interval with the warehouse's rows at its instant.
func (e *engineer) checkHistory() {
	e.Expect(`SELECT reason FROM _chronoform.blind_intervals
WHERE address = 'staging.calm' AND reason <> 'the publication was altered'`)
	if slices.Contains(e.excluded, "a") {
		e.observations = slices.DeleteFunc(e.observations, func(o observation) bool { return o.table == "t" })
	}
	var queries []string
	for _, o := range e.observations {
		const rows = "SELECT id, a FROM staging.%s WHERE active_from <= '%s' AND '%s' < active_to"
		const blind = "FROM _chronoform.blind_intervals WHERE address = 'staging.%s' AND '%s' BETWEEN blind_from " +
			"AND blind_to"
		queries = append(queries, fmt.Sprintf(rows, o.table, o.instant, o.instant),
			fmt.Sprintf(blind, o.table, o.instant))
	}
	results := e.Query(queries...)
	for i, o := range e.observations {
		isBlind := results[2*i+1].Rows != nil
		if diff := cmp.Diff(o.rows, results[2*i].Rows); diff != "" && !isBlind {
			e.T.Fatalf("%s at %s, outside all blind intervals (-source +warehouse):\n%s", o.table, o.instant, diff)
		}
	}
}
