package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/state"
)

func TestPostgresAddedColumn(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'A' WHERE id = 1; ALTER TABLE t ADD plain int; UPDATE t SET plain = 5 WHERE id = 2")
	o := s.Apply()
	harness.Contains(t, fmt.Sprint(harness.Change(o.Plan, "staging.t").Edits), "plain")

	s.DB.Exec("ALTER TABLE t ADD filled text DEFAULT 'new'")
	harness.Contains(t, s.Apply().Notes("staging.t"), `column "filled" is new`)
	s.ExpectVersions("staging.t", "1,a,,,1-2", "1,A,,,2-3", "1,A,,new,3-", "2,b,,,1-2", "2,b,5,,2-3", "2,b,5,new,3-")
	s.ExpectBlind(`staging.t,2,column "filled" is new`)

	s.DB.Exec("ALTER TABLE t ADD volatile uuid DEFAULT gen_random_uuid()")
	s.Apply()
	s.ExpectMirror("t")
	s.DB.Exec("ALTER TABLE t ADD emial text; UPDATE t SET emial = 'x'; ALTER TABLE t RENAME emial TO email",
		"ALTER TABLE t ADD x int; UPDATE t SET x = 6; ALTER TABLE t DROP x; ALTER TABLE t ADD x int")
	s.Apply()
	s.ExpectMirror("t")
}

func TestPostgresDroppedColumnKeepsItsPast(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'last' WHERE id = 1", "ALTER TABLE t DROP v", "INSERT INTO t VALUES (3)")
	harness.Contains(t, harness.Messages(s.Apply().Diags), "Column dropped at the source")
	s.ExpectVersions("staging.t", "1,a,1-2", "1,last,2-4", "1,,4-", "2,b,1-4", "2,,4-", "3,,3-")
	if o := s.Apply(); len(o.Diags) > 0 || o.Plan.HasWork() {
		t.Errorf("the drop is reported again: %s", harness.Messages(o.Diags))
	}
}

func TestPostgresChangesThatTheStreamKeepsQuietAbout(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, blind string }{
		"column replaced": {
			script: "ALTER TABLE t DROP v; ALTER TABLE t ADD v text",
			blind:  `staging.t,2,column "v" was replaced`,
		},
		"values rewritten": {
			script: "ALTER TABLE t ALTER v TYPE text USING upper(v)",
			blind:  "staging.t,2,it was rewritten or truncated",
		},
		"only vacuumed": {
			script: "VACUUM FULL t",
			blind:  "",
		},
		"label renamed": {
			script: "ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'",
			blind:  "staging.t,2,one of its types may spell its values differently",
		},
		"new label renamed": {
			script: "ALTER TYPE mood ADD VALUE 'sda'|UPDATE t " +
				"SET m = 'sda'|ALTER TYPE mood RENAME VALUE 'sda' TO 'sad'",
			blind: "staging.t,2,one of its types may spell its values differently",
		},
		"field added": {
			script: "ALTER TYPE pair ADD ATTRIBUTE b int",
			blind:  "staging.t,2,one of its types may spell its values differently",
		},
		"table swapped": {
			script: "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (9); ALTER TABLE t RENAME TO old; " +
				"ALTER TABLE u RENAME TO t",
			blind: "staging.t,3,it is out of the publication",
		},
		"table republished": {
			script: "ALTER PUBLICATION chronoform_shop DROP TABLE t; DELETE FROM t WHERE id = 1; " +
				"ALTER PUBLICATION chronoform_shop ADD TABLE t",
			blind: "staging.t,1,it was out of the publication",
		},
		"publish narrowed": {
			script: "ALTER PUBLICATION chronoform_shop SET (publish = 'insert'); DELETE FROM t WHERE id = 1; " +
				"ALTER PUBLICATION chronoform_shop SET (publish = 'insert, update, delete, truncate')",
			blind: "staging.t,1,the publication was altered",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.NewPostgresSource(t, harness.DuckDB,
				"CREATE TYPE mood AS ENUM ('glad'); CREATE TYPE pair AS (a int); "+
					"CREATE TABLE t (id int PRIMARY KEY, m mood DEFAULT 'glad', p pair DEFAULT '(1)', v text); "+
					"INSERT INTO t (id, v) VALUES (1, 'a'), (2, 'b')", harness.Staged("t"))
			s.Apply()
			s.DB.Exec(strings.Split(c.script, "|")...)
			harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromReload)
			s.ExpectMirror("t")
			if c.blind == "" {
				s.ExpectBlind()
			} else {
				s.ExpectBlind(c.blind)
			}
			s.DB.Exec("UPDATE t SET v = 'later'")
			harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromStream)
			s.ExpectMirror("t")
		})
	}
}

func TestPostgresRenamedColumnKeepsItsName(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable+"ALTER TABLE t ADD secret text",
		harness.Staged("t", `exclude_columns = ["secret"]`))
	s.Apply()
	s.DB.Exec(
		"UPDATE t SET v = 'before' WHERE id = 1",
		"ALTER TABLE t RENAME v TO meanwhile",
		"UPDATE t SET meanwhile = 'between' WHERE id = 1",
		"ALTER TABLE t RENAME meanwhile TO w; ALTER TABLE t RENAME secret TO hidden",
		"UPDATE t SET w = 'after', hidden = 'x' WHERE id = 1")
	harness.Contains(t, s.Apply().Notes("staging.t"), `Column "v" is now "w" at the source`)
	s.ExpectVersions("staging.t", "1,a,1-2", "1,before,2-3", "1,between,3-4", "1,after,4-", "2,b,1-")
}

func TestPostgresExcludedColumnStaysOutUnderAnotherName(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t", `exclude_columns = ["v"]`))
	s.Apply()
	s.DB.Exec("ALTER TABLE t RENAME v TO old_v; ALTER TABLE t ADD v text")
	s.Refused(`excluded as "v" is now "old_v"`)
	s.Define(harness.Staged("t", `exclude_columns = ["v", "old_v"]`))
	s.Apply()
	s.Expect("SELECT * FROM t", "1", "2")
}

func TestPostgresChangedPrimaryKey(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v, id)")
	s.Refused("Key is not enforced", "under a new name")
	s.DB.Exec("CREATE UNIQUE INDEX ON t (id)", "UPDATE t SET v = 'x' WHERE id = 1")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-2", "1,x,2-", "2,b,1-")
}

func TestPostgresTypeCannotMergeKeys(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('1')",
		harness.Staged("t", `types = { id = "bigint" }`))
	s.Apply()
	s.DB.Exec("INSERT INTO t VALUES ('01')", "DELETE FROM t WHERE id = '01'")
	s.Fails(`key column "id" has both 01 and 1`, "take it out of types")
	s.Define(harness.Staged("t"))
	s.Apply()
	s.ExpectVersions("staging.t", "1,1-", "01,2-3")
}

func TestPostgresTypeWidensOrStopsTheTable(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, n numeric(5,2)); INSERT INTO t VALUES (1, 12.34)", harness.Staged("t"))
	s.Apply()
	s.DB.Exec(
		"ALTER TABLE t ALTER id TYPE bigint, ALTER n TYPE numeric(9,3)",
		"INSERT INTO t VALUES (5000000000, 123456.789)")
	s.Apply()
	s.ExpectVersions("staging.t", "1,12.340,1-", "5000000000,123456.789,2-")

	s.DB.Exec("ALTER TABLE t ALTER n TYPE numeric(9,0)")
	s.Refused("Type does not hold the column's past", `types = { "n" = "decimal(12,3)" }`)
	s.Define(harness.Staged("t", `types = { "n" = "decimal(12,3)" }`))
	s.Apply()
	s.Expect("SELECT n FROM staging.t WHERE id = 1", "12.340", "12.000")

	s.DB.Exec("ALTER TABLE t ALTER id TYPE numeric(20,2)")
	s.Refused("Key changed its type")
}

func TestPostgresGeneratedColumnIsLeftOut(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED, v text); "+
			"INSERT INTO t (id, v) VALUES (1, 'a')",
		harness.Staged("t"))
	harness.Contains(t, s.Apply().Notes("staging.t"), `The stream lacks the generated "twice"`)
	s.DB.Exec("UPDATE t SET v = 'b'")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-2", "1,b,2-")
}

func TestPostgresEditedStagingBlock(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable+"ALTER TABLE t ADD card text DEFAULT '4111'",
		harness.Staged("t", `columns = ["v"]`, "backdate = true"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'A' WHERE id = 1")
	s.Apply()
	s.Expect("SELECT id, v FROM staging.t WHERE active_from = '0001-01-01'", "1,a", "2,b")
	s.Expect("SELECT table_name FROM information_schema.columns WHERE column_name = 'card'")

	s.Define(harness.Staged("t", `rename = { v = "name" }`, `types = { card = "bigint" }`))
	s.Apply()
	s.Expect("SELECT name, card + 1 FROM t", "A,4112", "b,4112")
	s.ExpectVersions("staging.t", "1,a,,1-2", "1,A,,2-3", "1,A,4111,3-", "2,b,,1-3", "2,b,4111,3-")
	s.Expect("SELECT id FROM staging.t WHERE active_from = '0001-01-01'")

	s.Define(harness.Staged("t", `exclude_columns = ["card"]`))
	harness.Contains(t, harness.Change(s.Apply().Plan, "staging.t").Loss, "card")
	s.Expect("SELECT table_name FROM information_schema.columns WHERE column_name = 'card'")
	s.ExpectVersions("staging.t", "1,a,1-2", "1,A,2-", "2,b,1-")

	s.Define(harness.Staged("t", `key = ["id", "v"]`))
	s.Refused()
}

func TestPostgresCaptureCanChange(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	for i, capture := range []string{"changes", "snapshots", "changes", "net_changes", "snapshots"} {
		s.Define(harness.Staged("t", fmt.Sprintf("capture = %q", capture)))
		s.DB.Exec(fmt.Sprintf("UPDATE t SET v = '%d' WHERE id = 1", i))
		s.Apply()
		if slots := s.Slots("slot_name"); (len(slots) == 0) != (capture == "snapshots") {
			t.Errorf("with %s the slots are %v", capture, slots)
		}
	}
	s.ExpectVersions("staging.t", "1,0,1-2", "1,1,2-3", "1,2,3-4", "1,3,4-5", "1,4,5-", "2,b,1-")
}

func TestPostgresRenamedTable(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec(
		"UPDATE t SET v = 'before' WHERE id = 1",
		"ALTER TABLE t RENAME TO u",
		"UPDATE u SET v = 'after' WHERE id = 1")
	s.Define(harness.StagedAs("t", "u"))
	s.Refused("Table or query cannot change", "-resync staging.t")
	s.Resync("staging.t")
	s.ExpectVersions("staging.t", "1,a,1-2", "1,before,2-3", "1,after,3-", "2,b,1-")
	s.ExpectBlind()
}

func TestPostgresDroppedTableGetsItsLastChanges(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'last' WHERE id = 1", "DROP TABLE t")
	harness.Contains(t, harness.Messages(s.Apply().Diags), "Table is gone from the source")
	s.ExpectVersions("staging.t", "1,a,1-2", "1,last,2-", "2,b,1-")
	s.Refused("Table not found", "removed block")
}

func TestPostgresDiscover(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		oneTable+`CREATE SCHEMA crm; CREATE TABLE crm.leads (id int PRIMARY KEY);
CREATE TABLE audit (id int PRIMARY KEY);
CREATE TABLE keyless (n int); CREATE TABLE own (id int PRIMARY KEY, v text)`, harness.Staged("own",
			`exclude_columns = ["v"]`))
	s.Connect(s.DB.URL(), "discover {\n prefix = \"raw_\"\n exclude = [\"public.aud*\"]\n}")
	s.DB.Exec("CREATE PUBLICATION chronoform_shop FOR TABLE t, audit, keyless, own")
	o := s.Apply()
	harness.ExpectActions(t, o.Plan, "create own, create raw_t")
	harness.Contains(t, harness.Messages(o.Diags), "public.keyless is passed over", "no primary key")

	s.DB.Exec("INSERT INTO crm.leads VALUES (1)", "ALTER PUBLICATION chronoform_shop ADD TABLE crm.leads")
	harness.ExpectActions(t, s.Apply().Plan, "create raw_crm_leads")
	s.Expect("SELECT id FROM raw_crm_leads", "1")

	s.DB.Exec(
		"UPDATE t SET v = 'seen' WHERE id = 1",
		"ALTER PUBLICATION chronoform_shop DROP TABLE t",
		"UPDATE t SET v = 'unseen' WHERE id = 1")
	for range 2 {
		harness.Contains(t, harness.Messages(s.Apply().Diags), "Table is no longer discovered")
		s.ExpectVersions("staging.raw_t", "1,a,1-2", "1,seen,2-", "2,b,1-")
	}
	s.DB.Exec("ALTER PUBLICATION chronoform_shop ADD TABLE t")
	s.Apply()
	s.ExpectVersions("staging.raw_t", "1,a,1-2", "1,seen,2-3", "1,unseen,3-", "2,b,1-")
	s.ExpectBlind("staging.raw_t,1,it was not captured for a time")

	s.Define(harness.Staged("own", `exclude_columns = ["v"]`), harness.Destroyed("staging.raw_t"))
	harness.ExpectActions(t, s.Apply().Plan, "destroy raw_t")
	harness.ExpectActions(t, s.Apply().Plan, "")
}

func TestServingTableReadsADiscoveredTable(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable+"CREATE PUBLICATION chronoform_shop FOR TABLE t",
		harness.Serving("select", "x", "from = staging.t"))
	s.Connect(s.DB.URL(), "discover {}")
	s.Apply("serving.x")
	s.Expect("SELECT id FROM x", "1", "2")
	s.Define(harness.Serving("select", "x", "from = staging.tt"))
	s.Refused("No block declares staging.tt, and no source discovers it")
}

func TestDiscoverCanBackdate(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable+"CREATE PUBLICATION chronoform_shop FOR TABLE t")
	s.Connect(s.DB.URL(), "discover {}")
	s.Apply()
	s.Connect(s.DB.URL(), "discover { backdate = true }")
	harness.ExpectActions(t, s.Apply().Plan, "rebuild t")
	s.Expect("SELECT DISTINCT year(active_from) FROM staging.t", "1")
}

func TestTargetTakesAllTablesOfItsDatabase(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		oneTable+"CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE w (id int PRIMARY KEY)",
		harness.Staged("t"),
		harness.Staged("u"))
	s.Apply()
	s.DB.Exec("INSERT INTO u VALUES (1); INSERT INTO w VALUES (1); DELETE FROM t")
	s.Define(harness.Staged("t"), harness.Staged("u"), harness.Staged("w"))
	s.Apply("staging.t")
	s.ExpectMirror("t", "u", "w")
}
