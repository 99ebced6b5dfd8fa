package executor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// In these tests something is wrong with the table t. The table calm, of the same source, must not notice.

const calmTable = "CREATE TABLE calm (id int PRIMARY KEY, n int); INSERT INTO calm VALUES (1, 0);"

// setsAside checks that an apply fails for staging.t alone, with these words, and that the warehouse says so afterwards.
func (p *project) setsAside(wanted ...string) (message string) {
	p.t.Helper()
	o := p.try(context.Background(), planner.Request{})
	p.must(o.err)
	for _, step := range o.Steps {
		if (step.Status == state.Failed) != (step.Address.String() == "staging.t") {
			p.t.Fatalf("%s has %s: %s", step.Address, step.Status, step.Error)
		}
	}
	if o.Status != state.Failed {
		p.t.Fatalf("the apply has %s, want %q", o.Status, wanted)
	}
	contains(p.t, o.step("staging.t").Error, wanted...)
	contains(p.t, p.whySetAside(), wanted...)
	return o.step("staging.t").Error
}

// whySetAside returns the reasons that status gives.
func (p *project) whySetAside() (reasons string) {
	p.open(warehouse.Read, func(opened *executor.Project) {
		status, err := opened.Status(context.Background(), nil, false)
		p.must(err)
		reasons = messages(status.Problems)
	})
	return reasons
}

// recovers checks that an apply succeeds, and takes the mark off.
func (p *project) recovers(request planner.Request) {
	p.t.Helper()
	p.applyWith(request)
	if reasons := p.whySetAside(); reasons != "" {
		p.t.Fatalf("a table is still set aside: %s", reasons)
	}
}

var errFull = errors.New("the log of t is full")

// refusingLogOfT makes the warehouse fail each statement that would record new entries of t.
func refusingLogOfT() *spy {
	return &spy{before: func(statement string) (string, error) {
		if strings.Contains(statement, `"logs"`) && strings.Contains(statement, "'staging.t'") {
			return "", errFull
		}
		return statement, nil
	}}
}

func TestPostgresChangesWaitWhileATableIsSetAside(t *testing.T) {
	for name, c := range map[string]struct {
		script, message string
		remedy          func(s *shop, message string)
	}{
		"by its source": {
			"ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (true)",
			"Row-level security", (*shop).mend,
		},
		"by its types": {
			"UPDATE t SET v = 'many' WHERE id = 2; UPDATE t SET v = '2' WHERE id = 2", "does not fit",
			func(s *shop, _ string) { s.define(staged("calm"), staged("t")) },
		},
		"by the warehouse": {"SELECT", errFull.Error(), func(s *shop, _ string) { s.spy = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, calmTable+"CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, '0'), (2, '2')",
				staged("calm"), staged("t", `types = { v = "bigint" }`))
			s.apply()
			s.db.Exec(c.script)
			if c.message == errFull.Error() {
				s.spy = refusingLogOfT()
			}
			var message string
			for range 2 {
				s.db.Exec("UPDATE calm SET n = n + 1; UPDATE t SET v = v::int + 1 WHERE id = 1")
				message = s.setsAside(c.message)
				s.expectMirror("calm")
			}
			c.remedy(s, message)
			s.recovers(planner.Request{})
			s.expectVersions("staging.calm", "1,0,1-2", "1,1,2-3", "1,2,3-")
			s.expectVersions("staging.t", "1,0,1-2", "1,1,2-3", "1,2,3-", "2,2,1-")
			s.expect("SELECT active_from FROM staging.t EXCEPT SELECT active_from FROM staging.calm")
			s.expectBlind()
		})
	}
}

func TestPostgresSlotGivesUpAWaitingTableBeforeItIsLost(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start(t, "max_slot_wal_keep_size=6MB"), calmTable+oneTable, staged("calm"), staged("t"))
	s.apply()
	s.db.Exec("ALTER TABLE t REPLICA IDENTITY NOTHING; INSERT INTO t VALUES (3, 'c')")
	var warnings []string
	for range 10 {
		s.db.AsSuperuser("UPDATE calm SET n = n + 1", "SELECT pg_switch_wal()", "CHECKPOINT")
		warnings = append(warnings, s.try(t.Context(), planner.Request{}).Warnings...)
	}
	contains(t, fmt.Sprint(warnings), "The changes of staging.t wait in the slot", "can no longer keep the changes of staging.t")
	s.mend(s.setsAside("Replica identity lacks the key"))
	s.recovers(planner.Request{})
	s.expectMirror("calm", "t")
	s.expect("SELECT count(*) FROM staging.calm", "11")
	s.expectBlind("staging.t,1,it was not captured for a time")
}

func TestPostgresTableThatOutgrowsTheMemory(t *testing.T) {
	s := newShop(t, calmTable+`CREATE TABLE t (id int PRIMARY KEY, n int, big text);
INSERT INTO t SELECT 1, 0, string_agg(md5(n::text), '') FROM generate_series(1, 32768) n`, staged("calm"), staged("t"))
	s.apply()
	s.write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "100MB" }`)
	s.db.Exec("DO $$ BEGIN FOR i IN 1..100 LOOP UPDATE t SET n = i; COMMIT; END LOOP; END $$", "UPDATE calm SET n = 1")
	s.setsAside("raise memory_limit")
	s.expectMirror("calm")
	s.write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "4GB" }`)
	s.recovers(planner.Request{})
	s.expect("SELECT count(*), min(length(big)) FROM staging.t", "101,1048576")
}

func TestPostgresByteThatIsNoCharacter(t *testing.T) {
	t.Parallel()
	s := &shop{&project{t: t, dir: t.TempDir()}, pgtest.Shared(t).NewDatabase(t, "ENCODING WIN1252 LOCALE 'C' TEMPLATE template0")}
	s.connect(s.db.URL())
	s.define(staged("calm"), staged("t"))
	s.db.Exec(calmTable + oneTable + `UPDATE t SET v = E'\x81' WHERE id = 2`)
	s.setsAside("id=2", `column "v" has the bytes 0x81`, "correct the value")
	s.db.Exec(`UPDATE t SET v = E'\x80' WHERE id = 2`)
	s.recovers(planner.Request{})

	s.db.Exec(`UPDATE t SET v = E'\x81' WHERE id = 1`, "UPDATE calm SET n = 1", `UPDATE t SET v = E'\xe9' WHERE id = 1`,
		"UPDATE calm SET n = 2")
	s.apply()
	s.expectVersions("staging.calm", "1,0,1-2", "1,1,2-3", "1,2,3-")
	s.expectVersions("staging.t", "1,a,1-2", "1,é,2-", "2,€,1-")
	s.expectBlind(`staging.t,0,a value of "v" had the bytes 0x81, which are no character in WIN1252`)
}

func TestPostgresLoadNamesThePreparedTransactionThatItWaitsFor(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start(t, "max_prepared_transactions=1"), calmTable+oneTable, staged("calm"))
	s.connect(s.db.URL() + "&lock_timeout=200ms")
	s.apply()
	s.db.Exec("BEGIN; INSERT INTO t VALUES (3, 'c'); PREPARE TRANSACTION 'forgotten'", "UPDATE calm SET n = 1")
	s.define(staged("calm"), staged("t"))
	s.setsAside("the prepared transaction 'forgotten'", "COMMIT PREPARED")
	s.expectMirror("calm")
	s.db.Exec("COMMIT PREPARED 'forgotten'")
	s.recovers(planner.Request{})
	s.expectMirror("t")
}

func TestPostgresDiscoverPassesOverATableThatIsTooWide(t *testing.T) {
	var columns []string
	for i := range 1000 {
		columns = append(columns, fmt.Sprintf("c%d int", i))
	}
	s := newShop(t, calmTable+"CREATE TABLE t (id int PRIMARY KEY, "+strings.Join(columns, ", ")+
		"); INSERT INTO t (id, c7) VALUES (1, 7); CREATE PUBLICATION chronoform_shop FOR TABLE calm, t")
	s.connect(s.db.URL(), "discover {}")
	contains(t, messages(s.apply().diags), "public.t is passed over", "lists the wanted ones in columns")
	s.expectMirror("calm")
	s.define(staged("t", `columns = ["c7"]`))
	s.apply()
	s.expect("FROM t", "1,7")
}

func TestPostgresAllPartitionsAreTruncated(t *testing.T) {
	s := newShop(t, `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
INSERT INTO t VALUES (1), (2)`, staged("t"))
	s.apply()
	s.db.Exec("TRUNCATE one, two")
	s.apply()
	s.expectVersions("staging.t", "1,1-2", "2,1-2")
	s.expectBlind("staging.t,2,its partitions have changed")
}

func TestPostgresColumnsThatDifferOnlyInCase(t *testing.T) {
	for settled, want := range map[string][]string{
		``:                           {"id", "v", "v_2"},
		`rename = { v_2 = "upper" }`: {"id", "v", "upper"},
		`exclude_columns = ["v_2"]`:  {"id", "v"},
		`exclude_columns = ["v"]`:    {"id"},
	} {
		t.Run(settled, func(t *testing.T) {
			s := newShop(t, `CREATE TABLE t (id int PRIMARY KEY, v text, "V" text); INSERT INTO t VALUES (1, 'a', 'A')`,
				staged("t", settled))
			s.apply()
			s.db.Exec("INSERT INTO t VALUES (2, 'b', 'B')")
			s.apply()
			var got []string
			for _, column := range s.query("FROM t")[0].columns {
				got = append(got, column.Name)
			}
			if !slices.Equal(got, want) {
				t.Errorf("the columns are %v, want %v", got, want)
			}
			s.expect("FROM t", s.db.Exec("SELECT "+strings.Join([]string{"id", "v", `"V"`}[:len(want)], ", ")+" FROM t")...)
		})
	}
}

func TestEmptySnapshotStopsOnlyItsTable(t *testing.T) {
	s := newShop(t, calmTable+oneTable, staged("calm"), staged("t", bySnapshots))
	s.apply()
	s.db.Exec("DELETE FROM t; UPDATE calm SET n = 1")
	s.setsAside("allow_empty")
	s.expectMirror("calm")
	s.define(staged("calm"), staged("t", bySnapshots, "allow_empty = true"))
	s.recovers(planner.Request{})
	s.expectVersions("staging.t", "1,a,1-2", "2,b,1-2")
}

func TestSQLServerChangesWaitWhileATableIsSetAside(t *testing.T) {
	e := newERP(t, calmTable+enableCDC("calm")+"CREATE TABLE t (id int PRIMARY KEY, v nvarchar(9)); INSERT INTO t VALUES (1, '0')",
		staged("calm"), staged("t"))
	e.apply()
	e.spy = refusingLogOfT()
	for _, value := range []string{"many", "2"} {
		e.exec("BEGIN TRANSACTION; UPDATE calm SET n = n + 1; UPDATE t SET v = '" + value + "'; COMMIT")
		e.setsAside(errFull.Error())
		e.expect("FROM calm", e.db.Exec("SELECT * FROM calm")...)
	}
	e.spy = nil
	e.recovers(planner.Request{})
	e.expectVersions("staging.calm", "1,0,1-2", "1,1,2-3", "1,2,3-")
	e.expectVersions("staging.t", "1,0,1-2", "1,many,2-3", "1,2,3-")
	e.expectBlind()
}

func TestSQLServerGapStopsOnlyItsTable(t *testing.T) {
	e := newERP(t, calmTable+enableCDC("calm")+oneCapturedTable, staged("calm"), staged("t"))
	e.apply()
	e.exec(disableCDC("dbo_t"), "DELETE FROM t WHERE id = 1", enableCDC("t"), "UPDATE calm SET n = 1")
	e.setsAside("Changes may be missing", "-resync staging.t")
	e.expect("FROM calm", "1,1")
	e.recovers(planner.Request{Resync: addresses("staging.t")})
	e.expectMirror()
	e.expect("SELECT address, differences FROM _chronoform.blind_intervals", "staging.t,1")
}

func TestBadFileStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("calm", `"id"`), staging("t", `"id"`))
	for id := range 2 {
		p.file(fmt.Sprintf("calm-%d.csv", id), "_op,_time,id", fmt.Sprint("I,2024-01-01,", id))
		p.file(fmt.Sprintf("t-%d.csv", id), "_op,_time,id", fmt.Sprint("X,2024-01-01,", id))
		p.setsAside(`"X" is not an operation`)
		p.expect("SELECT count(*) FROM calm", fmt.Sprint(id+1))
		p.file(fmt.Sprintf("t-%d.csv", id), "_op,_time,id", fmt.Sprint("I,2024-01-01,", id))
		p.recovers(planner.Request{})
	}
	p.expect("FROM t", "0", "1")
}
