package executor_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/planner"
)

// journal is what two tables of id and v should hold, after each commit.
type journal struct {
	random  *rand.Rand
	tables  map[string]map[int]int
	commits []time.Time
	states  map[string][][]row
}

// statement draws a write that succeeds, and notes its effect.
func (j *journal) statement() string {
	name := []string{"t", "u"}[j.random.IntN(2)]
	rows, id, other, v := j.tables[name], j.random.IntN(6), j.random.IntN(6), j.random.IntN(3)
	_, exists := rows[id]
	_, taken := rows[other]
	switch kind := j.random.IntN(8); {
	case !exists:
		rows[id] = v
		return fmt.Sprintf("INSERT INTO %s VALUES (%d, %d)", name, id, v)
	case kind == 0:
		j.tables[name] = map[int]int{}
		for id, v := range rows {
			j.tables[name][id+1] = v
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

func (j *journal) commit(db *mssqltest.Database) {
	batch := "BEGIN TRANSACTION; "
	for range 1 + j.random.IntN(4) {
		batch += j.statement() + "; "
	}
	j.commits = append(j.commits, db.Now())
	for name, rows := range j.tables {
		var state []row
		for id, v := range rows {
			state = append(state, row{"id": number(id), "v": number(v)})
		}
		j.states[name] = append(j.states[name], state)
	}
	db.Exec(batch + "COMMIT")
}

// The histories cross the hour that is repeated, with a capture job that is sometimes behind.
func TestSimulatedRandomHistoriesOverCutConnections(t *testing.T) {
	for seed := range either[uint64](soaking, 20, 2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			db, random := mssqltest.Simulate(t), rand.New(rand.NewPCG(seed, 0))
			db.SetClock(time.Date(2024, 10, 26, 23, 45, 0, 0, time.UTC))
			e := newERPOn(t, db, "CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY, v int);"+enableCDC("u"), staged("t"), staged("u"))
			e.moveTo("Europe/Warsaw", "Central European Standard Time")
			if seed%2 == 0 {
				db.Exec(allowSnapshots)
			}
			wire := newWire(t, db.Address())
			e.connect(strings.Replace(db.URL(), db.Address(), wire.address(), 1))
			j := &journal{random: random, tables: map[string]map[int]int{"t": {}, "u": {}}, states: map[string][][]row{}}
			for range 5 {
				j.commit(db)
			}
			const plenty = 1 << 30
			e.applyOver(wire, plenty)
			loaded, cost, cuts := e.completeThrough(), plenty-wire.budget.Load(), 0
			for round := range 12 {
				for range 1 + random.IntN(6) {
					db.Advance(time.Duration(random.IntN(2)*random.IntN(500)) * time.Second)
					j.commit(db)
				}
				if round == 6 {
					db.Exec(enableCDC("t", ", @capture_instance = 'next'"))
				}
				if e.applyOver(wire, cost/3+random.Int64N(cost*2/3)) {
					cuts++
				}
			}
			if db.CatchUp(); e.applyOver(wire, plenty) || cuts < 2 {
				t.Errorf("%d applies were cut", cuts)
			}
			first := slices.IndexFunc(j.commits, loaded.Before) - 1
			for name, states := range j.states {
				e.expect("FROM staging."+name, canonicalTimeline(append([]time.Time{loaded}, j.commits[first+1:]...), states[first:], []string{"id", "v"})...)
			}
			e.expectBlind()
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
	e := newSimulatedERP(t, oneCapturedTable+manyRows(1000), staged("t"))
	wire := newWire(t, e.db.Address())
	e.connect(strings.Replace(e.db.URL(), e.db.Address(), wire.address(), 1))
	for budget := int64(500); e.applyOver(wire, budget); budget += 1500 {
		continue
	}
	e.expect("SELECT id, v FROM changes.t", e.db.Exec("SELECT * FROM t")...)
}

func TestSimulatedOrderlyCloseIsNotTheEndOfAResult(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable+manyRows(1000), staged("t"))
	for _, from := range []int{2000, 3000} { // The load, then the stream.
		e.db.Set(func(s *mssqltest.Settings) { s.HangUpAfter = 2 })
		e.apply()
		e.expectMirror()
		e.expect("SELECT count(*) = count(DISTINCT id) FROM changes.t", "true")
		e.db.Set(func(s *mssqltest.Settings) {
			if s.HangUpAfter != 0 {
				t.Error("no reply was cut short")
			}
		})
		e.exec(manyRows(from))
	}
}

func TestSimulatedChangesWhileReading(t *testing.T) {
	for want, interfere := range map[string]func(*erp){
		"was cleaned up or dropped while it was read": func(e *erp) {
			e.db.Set(func(s *mssqltest.Settings) { s.Retention = 0 })
			e.db.CleanUp()
		},
		"was altered after the plan": func(e *erp) { e.db.Exec("ALTER TABLE t ALTER COLUMN v nvarchar(30)") },
	} {
		t.Run(want, func(t *testing.T) {
			e := newSimulatedERP(t, oneCapturedTable, staged("t"))
			e.apply()
			e.exec("DELETE FROM t WHERE id = 1", "DELETE FROM t WHERE id = 2")
			var once sync.Once
			e.db.Set(func(s *mssqltest.Settings) {
				s.Before = func(batch string) {
					if strings.Contains(batch, "[__$seqval]") {
						once.Do(func() { interfere(e) })
					}
				}
			})
			e.fails(want)
			e.expect("SELECT DISTINCT _origin FROM changes.t", "load")
		})
	}
}

func TestSimulatedDamagedChangeRows(t *testing.T) {
	for want, damage := range map[string]string{
		`came without its key column "id"`: "UPDATE cdc.dbo_t_CT SET id = NULL WHERE [__$operation] = 1",
		"are not in a pair":                "DELETE FROM cdc.dbo_t_CT WHERE [__$operation] = 3",
		"lacks the time of the commit":     "DELETE FROM cdc.lsn_time_mapping WHERE tran_id = 0x01",
	} {
		t.Run(want, func(t *testing.T) {
			e := newSimulatedERP(t, oneCapturedTable, staged("t"))
			e.apply()
			e.exec("DELETE FROM t WHERE id = 1", "UPDATE t SET v = 'x'")
			e.db.Advance(6 * time.Minute)
			e.db.Exec(damage)
			e.fails(want, "-resync")
			e.resync("staging.t")
			e.expectMirror()
			e.expect("SELECT contains(reason, '"+want+"') FROM _chronoform.blind_intervals", "true")
		})
	}
}

func TestSimulatedChangeTableWithoutCommandID(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	e.db.Exec("ALTER TABLE cdc.dbo_t_CT DROP COLUMN [__$command_id]")
	e.refused("Changes cannot be ordered")
}

func TestSimulatedLoginsAndEncryption(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	address, _ := url.Parse(e.db.URL())
	keywords := fmt.Sprintf("server=127.0.0.1;port=%s;database=shop;user id=shop;password=%s", address.Port(), mssqltest.Password)
	certified := keywords + ";certificate=" + address.Query().Get("certificate")
	e.db.Set(func(s *mssqltest.Settings) { s.Token = "an-entra-token" })
	entra := *address
	entra.User, entra.RawQuery = url.UserPassword("", "an-entra-token"), entra.RawQuery+"&fedauth=ActiveDirectoryServicePrincipalAccessToken"
	for _, text := range []string{certified + ";", "odbc:" + certified, keywords + ";TrustServerCertificate=true", entra.String()} {
		e.connect(text)
		e.apply()
	}
	e.connect(keywords)
	e.refused("certificate signed by unknown authority", "certificate=FILE.pem")
	e.db.Set(func(s *mssqltest.Settings) { s.Plaintext = true })
	e.refused("does not support encryption", "encrypt=disable")
	e.connect(keywords + ";encrypt=disable")
	e.apply()
}

func TestSimulatedPasswordAppearsNowhere(t *testing.T) {
	e := newSimulatedERP(t, oneCapturedTable, staged("t"))
	output, good := fmt.Sprintf("%+v", *e.apply().plan), e.db.URL()
	host, port, _ := strings.Cut(e.db.Address(), ":")
	for text, want := range map[string]string{
		strings.Replace(good, "shop:", "nobody:", 1):                                                      "Login failed for user 'nobody'",
		strings.Replace(good, "@", "%zz@", 1):                                                             "not a SQL Server connection string",
		strings.Replace(good, "shop:", e.db.Address()+"/", 1):                                             "not a SQL Server connection string",
		strings.Replace(good, "shop:", e.db.Address()+"?", 1):                                             "not a SQL Server connection string",
		strings.Replace(good, "sqlserver:", "postgres:", 1):                                               "not a SQL Server connection string",
		good + "&encrypt=" + mssqltest.Password:                                                           "not a SQL Server connection string",
		good + "&fedauth=" + mssqltest.Password:                                                           "Entra settings",
		"server=" + host + ";port=" + port + ";database=shop;uid=shop pwd = " + mssqltest.Password:        "not a SQL Server connection string",
		"server=" + host + ";port=" + port + ";database=shop;uid=shop;pwd=\"" + mssqltest.Password:        "unclosed quote",
		good + "&timezone=UTC":                                                                            "would change values",
		"server=" + host + ";port=" + port + ";database=shop;user id=shop password=" + mssqltest.Password: "not a SQL Server connection string",
	} {
		e.connect(text)
		output += e.refused(want) + fmt.Sprintf("%+v", e.try(context.Background(), planner.Request{}).Steps)
	}
	e.expectNoSecret(mssqltest.Password, output)
}
