package sqlserver_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/internal/harness/oracle"
)

// writer makes random commits to two tables of id and v, and notes what they should hold after each.
type writer struct {
	random *rand.Rand
	// tables holds the present v of each id, by table.
	tables map[string]map[int]int
	// commits holds the time of each commit.
	commits []time.Time
	// states holds the rows after each commit, by table.
	states map[string][][]oracle.Row
}

// statement draws a write that succeeds, and notes its effect.
func (w *writer) statement() string {
	name := []string{"t", "u"}[w.random.IntN(2)]
	rows := w.tables[name]
	id := w.random.IntN(6)
	other := w.random.IntN(6)
	v := w.random.IntN(3)
	_, exists := rows[id]
	_, taken := rows[other]
	switch kind := w.random.IntN(8); {
	case !exists:
		rows[id] = v
		return fmt.Sprintf("INSERT INTO %s VALUES (%d, %d)", name, id, v)
	case kind == 0:
		w.tables[name] = map[int]int{}
		for id, v := range rows {
			w.tables[name][id+1] = v
		}
		return "UPDATE " + name + " SET id = id + 1"
	case kind < 3 && !taken:
		rows[other] = rows[id]
		delete(rows, id)
		return fmt.Sprintf("UPDATE %s SET id = %d WHERE id = %d", name, other, id)
	case kind < 5:
		maps.DeleteFunc(rows, func(key, _ int) bool { return key == id || key > 7 })
		return fmt.Sprintf("DELETE FROM %s WHERE id = %d OR id > 7", name, id)
	}
	rows[id] = v
	return fmt.Sprintf("UPDATE %s SET v = %d WHERE id = %d", name, v, id)
}

func (w *writer) commit(db *mssqltest.Database) {
	batch := "BEGIN TRANSACTION; "
	for range 1 + w.random.IntN(4) {
		batch += w.statement() + "; "
	}
	w.commits = append(w.commits, db.Now())
	for name, rows := range w.tables {
		var state []oracle.Row
		for id, v := range rows {
			state = append(state, oracle.Row{"id": oracle.Number(id), "v": oracle.Number(v)})
		}
		w.states[name] = append(w.states[name], state)
	}
	db.Exec(batch + "COMMIT")
}

// The histories cross the hour that is repeated, with a capture job that is sometimes behind.
func TestSimulatedRandomHistoriesOverCutConnections(t *testing.T) {
	t.Parallel()
	for seed := range harness.Either[uint64](harness.Soaking(), 20, 2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			db := mssqltest.Simulate(t)
			random := rand.New(rand.NewPCG(seed, 0))
			db.SetClock(time.Date(2024, 10, 26, 23, 45, 0, 0, time.UTC))
			e := harness.NewSQLServerSourceOn(t, harness.DuckDB, db,
				"CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY, v int);"+
					harness.EnableCDC("u"),
				harness.Staged("t"),
				harness.Staged("u"))
			moveTo(e, "Europe/Warsaw", "Central European Standard Time")
			if seed%2 == 0 {
				db.Exec(allowSnapshots)
			}
			wire := harness.NewWire(t, db.Address())
			e.Connect(strings.Replace(db.URL(), db.Address(), wire.Address(), 1))
			w := &writer{
				random: random,
				tables: map[string]map[int]int{"t": {}, "u": {}},
				states: map[string][][]oracle.Row{},
			}
			for range 5 {
				w.commit(db)
			}
			const plenty = 1 << 30
			e.ApplyOver(wire, plenty)
			loaded := completeThrough(e)
			cost := plenty - wire.Budget()
			cuts := 0
			for round := range 12 {
				for range 1 + random.IntN(6) {
					db.Advance(time.Duration(random.IntN(2)*random.IntN(500)) * time.Second)
					w.commit(db)
				}
				if round == 6 {
					db.Exec(harness.EnableCDC("t", ", @capture_instance = 'next'"))
				}
				if e.ApplyOver(wire, cost/3+random.Int64N(cost*2/3)) {
					cuts++
				}
			}
			db.CatchUp()
			lastWasCut := e.ApplyOver(wire, plenty)
			if lastWasCut || cuts < 2 {
				t.Errorf("%d applies were cut", cuts)
			}
			first := slices.IndexFunc(w.commits, loaded.Before) - 1
			instants := append([]time.Time{loaded}, w.commits[first+1:]...)
			for name, states := range w.states {
				e.Expect("FROM staging."+name, oracle.Timeline(instants, states[first:], []string{"id", "v"})...)
			}
			e.ExpectBlind()
		})
	}
}

func manyRows(from int) string {
	rows := make([]string, 400)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, 'some text')", from+i)
	}
	return "INSERT INTO t VALUES " + strings.Join(rows, ", ")
}

func TestSimulatedLoadOverCutConnections(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable+manyRows(1000), harness.Staged("t"))
	wire := harness.NewWire(t, e.DB.Address())
	e.Connect(strings.Replace(e.DB.URL(), e.DB.Address(), wire.Address(), 1))
	budget := int64(500)
	for e.ApplyOver(wire, budget) {
		budget += 1500
	}
	e.Expect("SELECT id, v FROM changes.t", e.DB.Exec("SELECT * FROM t")...)
}

func TestSimulatedOrderlyCloseIsNotTheEndOfAResult(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable+manyRows(1000), harness.Staged("t"))
	for _, from := range []int{2000, 3000} { // The load, then the stream.
		e.DB.Set(func(s *mssqltest.Settings) { s.HangUpAfter = 2 })
		e.Apply()
		e.ExpectMirror()
		e.Expect("SELECT count(*) = count(DISTINCT id) FROM changes.t", "true")
		e.DB.Set(func(s *mssqltest.Settings) {
			if s.HangUpAfter != 0 {
				t.Error("no reply was cut short")
			}
		})
		e.Exec(manyRows(from))
	}
}

func TestSimulatedChangesWhileReading(t *testing.T) {
	t.Parallel()
	for want, interfere := range map[string]func(*harness.SQLServerSource){
		"was cleaned up or dropped while it was read": func(e *harness.SQLServerSource) {
			e.DB.Set(func(s *mssqltest.Settings) { s.Retention = 0 })
			e.DB.CleanUp()
		},
		"was altered after the plan": func(e *harness.SQLServerSource) {
			e.DB.Exec("ALTER TABLE t ALTER COLUMN v nvarchar(30)")
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
			e.Apply()
			e.Exec("DELETE FROM t WHERE id = 1", "DELETE FROM t WHERE id = 2")
			var once sync.Once
			e.DB.Set(func(s *mssqltest.Settings) {
				s.Before = func(batch string) {
					if strings.Contains(batch, "[__$seqval]") {
						once.Do(func() { interfere(e) })
					}
				}
			})
			e.Fails(want)
			e.Expect("SELECT DISTINCT _origin FROM changes.t", "load")
		})
	}
}

func TestSimulatedDamagedChangeRows(t *testing.T) {
	t.Parallel()
	for want, damage := range map[string]string{
		`came without its key column "id"`: "UPDATE cdc.dbo_t_CT SET id = NULL WHERE [__$operation] = 1",
		"are not in a pair":                "DELETE FROM cdc.dbo_t_CT WHERE [__$operation] = 3",
		"lacks the time of the commit":     "DELETE FROM cdc.lsn_time_mapping WHERE tran_id = 0x01",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
			e.Apply()
			e.Exec("DELETE FROM t WHERE id = 1", "UPDATE t SET v = 'x'")
			e.DB.Advance(6 * time.Minute)
			e.DB.Exec(damage)
			e.Fails(want, "-resync")
			e.Resync("staging.t")
			e.ExpectMirror()
			e.Expect("SELECT contains(reason, '"+want+"') FROM _chronoform.blind_intervals", "true")
		})
	}
}

func TestSimulatedChangeTableWithoutCommandID(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	e.DB.Exec("ALTER TABLE cdc.dbo_t_CT DROP COLUMN [__$command_id]")
	e.Refused("Changes cannot be ordered")
}

func TestSimulatedLoginsAndEncryption(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	address, _ := url.Parse(e.DB.URL())
	keywords := fmt.Sprintf("server=127.0.0.1;port=%s;database=shop;user id=shop;password=%s",
		address.Port(), mssqltest.Password)
	certified := keywords + ";certificate=" + address.Query().Get("certificate")
	e.DB.Set(func(s *mssqltest.Settings) { s.Token = "an-entra-token" })
	entra := *address
	entra.User = url.UserPassword("", "an-entra-token")
	entra.RawQuery += "&fedauth=ActiveDirectoryServicePrincipalAccessToken"
	for _, text := range []string{
		certified + ";",
		"odbc:" + certified,
		keywords + ";TrustServerCertificate=true",
		entra.String(),
	} {
		e.Connect(text)
		e.Apply()
	}
	e.Connect(keywords)
	e.Refused("certificate signed by unknown authority", "certificate=FILE.pem")
	e.DB.Set(func(s *mssqltest.Settings) { s.Plaintext = true })
	e.Refused("does not support encryption", "encrypt=disable")
	e.Connect(keywords + ";encrypt=disable")
	e.Apply()
}

func TestSimulatedPasswordAppearsNowhere(t *testing.T) {
	t.Parallel()
	e := harness.NewSimulatedSource(t, harness.DuckDB, harness.OneCapturedTable, harness.Staged("t"))
	output := fmt.Sprintf("%+v", *e.Apply().Plan)
	good := e.DB.URL()
	host, port, _ := strings.Cut(e.DB.Address(), ":")
	keywords := "server=" + host + ";port=" + port + ";database=shop;"
	const malformed = "not a SQL Server connection string"
	for _, c := range []struct{ text, want string }{
		{strings.Replace(good, "shop:", "nobody:", 1), "Login failed for user 'nobody'"},
		{strings.Replace(good, "@", "%zz@", 1), malformed},
		{strings.Replace(good, "shop:", e.DB.Address()+"/", 1), malformed},
		{strings.Replace(good, "shop:", e.DB.Address()+"?", 1), malformed},
		{strings.Replace(good, "sqlserver:", "postgres:", 1), malformed},
		{good + "&encrypt=" + mssqltest.Password, malformed},
		{good + "&fedauth=" + mssqltest.Password, "Entra settings"},
		{good + "&timezone=UTC", "would change values"},
		{keywords + "uid=shop pwd = " + mssqltest.Password, malformed},
		{keywords + `uid=shop;pwd="` + mssqltest.Password, "unclosed quote"},
		{keywords + "user id=shop password=" + mssqltest.Password, malformed},
	} {
		e.Connect(c.text)
		output += e.Refused(c.want) + fmt.Sprintf("%+v", e.TryApply().Steps)
	}
	e.ExpectNoSecret(mssqltest.Password, output)
}
