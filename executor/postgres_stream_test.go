package executor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/state"
)

const oneTable = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');"

func expectIntake(t *testing.T, o outcome, address string, want state.Origin) {
	t.Helper()
	if got := change(o.plan, address).Intake; got.Method != want {
		t.Fatalf("%s is planned by %+v, want %q", address, got, want)
	}
}

func TestPostgresLoadsThenStreams(t *testing.T) {
	s := newShop(t, oneTable, staged("t"), `serving "aggregate" "n" {
  from = staging.t
  columns = { n = count() }
}`)
	plan, _ := s.plan()
	contains(t, strings.Join(plan.Sources[1].Statements, "\n"), `CREATE PUBLICATION "chronoform_shop" FOR TABLE ONLY public.t`, "CREATE_REPLICATION_SLOT chronoform_shop_")
	if made := s.db.Exec("SELECT pubname FROM pg_publication"); len(made)+len(s.slots("slot_name")) > 0 {
		t.Fatal("the plan has changed the source")
	}
	expectIntake(t, s.apply(), "staging.t", state.FromLoad)

	s.db.Exec("UPDATE t SET v = 'A' WHERE id = 1", "DELETE FROM t WHERE id = 2", "INSERT INTO t VALUES (3, ''), (4, NULL)", "BEGIN; DELETE FROM t; ROLLBACK")
	position := s.slots("confirmed_flush_lsn")
	if plan, _ := s.plan(); change(plan, "staging.t").Pending != 4 || !slices.Equal(s.slots("confirmed_flush_lsn"), position) {
		t.Fatalf("the plan has moved the slot, or miscounted: %+v", change(plan, "staging.t"))
	}
	expectIntake(t, s.apply(), "staging.t", state.FromStream)
	s.expectVersions("staging.t", "1,a,1-2", "1,A,2-", "2,b,1-3", `3,"",4-`, "4,,4-")
	s.expectVersions("serving.n", "0,1-2", "2,2-3", "1,3-4", "3,4-")
	s.expect("SELECT _origin, count(*) FROM changes.t GROUP BY ALL", "load,2", "stream,4")
	s.expectBlind()
}

func TestPostgresQuietTableAdvancesItsCheckpoint(t *testing.T) {
	s := newShop(t, oneTable+"CREATE TABLE other (n int)", staged("t"))
	s.apply()
	written := s.db.Exec("INSERT INTO other SELECT generate_series(1, 1000)", "SELECT pg_current_wal_lsn()")[0]
	now := s.db.Exec("SELECT now()::timestamp")[0]
	if plan, diags := s.plan(); plan.HasWork() || len(diags) > 0 {
		t.Fatalf("a quiet table has work or warnings: %s", messages(diags))
	}
	s.apply()
	if got := s.slots("confirmed_flush_lsn >= '" + written + "'"); !slices.Equal(got, []string{"t"}) {
		t.Error("the slot still holds the WAL")
	}
	s.expect("SELECT complete_through >= '"+now+"' FROM _chronoform.tables", "true")
}

func TestPostgresTimesAreUTCAndNeverGoBack(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	clock := func() string { return s.db.Exec("SELECT clock_timestamp()::timestamp")[0] }
	start := clock()
	s.apply()
	loaded := clock()
	s.db.Exec("UPDATE t SET v = 'second' WHERE id = 1")
	updated := clock()
	// A replication origin lets a transaction state its commit time.
	s.db.AsSuperuser(fmt.Sprintf("SELECT pg_replication_origin_create('%s'), pg_replication_origin_session_setup('%[1]s')", s.db.Name),
		"SELECT pg_replication_origin_xact_setup('0/1', '"+loaded+"'::timestamptz - interval '3 ms'); UPDATE t SET v = 'third' WHERE id = 1")
	s.apply()
	s.expectVersions("staging.t", "1,a,1-2", "1,second,2-3", "1,third,3-", "2,b,1-")
	s.expect(fmt.Sprintf("SELECT v FROM staging.t WHERE active_from BETWEEN '%s' AND '%s'", start, loaded), "a", "b")
	s.expect(fmt.Sprintf("SELECT v FROM staging.t WHERE active_from BETWEEN '%s' AND '%s' AND active_to = active_from + INTERVAL 1 MICROSECOND", loaded, updated), "second")
}

func TestPostgresKeys(t *testing.T) {
	for _, identity := range []string{"DEFAULT", "FULL", "USING INDEX t_pkey"} {
		t.Run(identity, func(t *testing.T) {
			s := newShop(t, "CREATE TABLE t (a int, b int, v text, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 23, 'x'), (2, 0, 'y'); ALTER TABLE t REPLICA IDENTITY "+identity, staged("t"))
			s.apply()
			s.db.Exec("INSERT INTO t VALUES (12, 3, 'x')", "UPDATE t SET a = 20 WHERE a = 2", "DELETE FROM t WHERE a = 1", "INSERT INTO t VALUES (1, 23, 'x')")
			s.apply()
			s.expectVersions("staging.t", "1,23,x,1-4", "1,23,x,5-", "12,3,x,2-", "2,0,y,1-3", "20,0,y,3-")
		})
	}
}

const largeValues = `CREATE TABLE t (id int PRIMARY KEY, n int, big text, other text);
ALTER TABLE t ALTER big SET STORAGE EXTERNAL, ALTER other SET STORAGE EXTERNAL;
INSERT INTO t VALUES (1, 0, repeat('a', 9000), repeat('z', 9000));`

func TestPostgresFillsUnchangedLargeValues(t *testing.T) {
	for _, identity := range []string{"DEFAULT", "FULL"} {
		t.Run(identity, func(t *testing.T) {
			s := newShop(t, largeValues+"ALTER TABLE t REPLICA IDENTITY "+identity, staged("t"), `serving "select" "short" {
  from = staging.t
  columns = { n = n, big = substr(big, 0, 1), other = substr(other, 0, 1) }
}`)
			s.apply()
			s.db.Exec("UPDATE t SET n = 1",
				"INSERT INTO t VALUES (2, 0, repeat('b', 9000), NULL); UPDATE t SET n = 2 WHERE id = 2",
				"UPDATE t SET id = 10 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2; UPDATE t SET id = 2, other = NULL WHERE id = 10")
			s.apply()
			s.db.Exec("UPDATE t SET big = repeat('c', 9000) WHERE id = 1; UPDATE t SET n = n + 10")
			s.apply()
			s.expectVersions("serving.short", "1,0,a,z,1-2", "1,1,a,z,2-4", "2,2,b,,3-4", "1,2,b,,4-5", "2,1,a,,4-5", "1,12,c,,5-", "2,11,a,,5-")
			s.expectMirror("t")
		})
	}
}

func TestPostgresLongValueIsCopiedOncePerTick(t *testing.T) {
	const short = `serving "select" "short" {
  from    = staging.t
  columns = { n = n, big = length(cast(big, "text")) }
}`
	s := newShop(t, `CREATE TABLE t (id int PRIMARY KEY, n int, big json); ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
INSERT INTO t VALUES (1, 0, to_json(repeat('a', 19998)))`, staged("t"), short)
	project := string(s.readFixture(s.dir, "source.hcl"))
	s.write("source.hcl", strings.Replace(project, "microsecond", "day", 1))
	s.apply()
	for _, script := range []string{"UPDATE t SET n = 1", "UPDATE t SET n = 2, id = 2", "UPDATE t SET n = 3", "UPDATE t SET n = 4"} {
		if s.db.Exec(script); strings.HasSuffix(script, "3") {
			s.apply()
		}
	}
	s.apply()
	s.expect("SELECT n FROM changes.t WHERE length(big) = 20000", "0", "3", "4")
	s.expect("SELECT id, n, big FROM serving.short_current", "2,4,20000")
	s.expect("SELECT version FROM _chronoform.format", "2")

	s.write("source.hcl", project)
	s.apply()
	s.expectVersions("serving.short", "1,0,20000,1-2", "1,1,20000,2-3", "2,2,20000,3-4", "2,3,20000,4-5", "2,4,20000,5-")
	s.expectFindings(source.AuditValues)
}

func TestPostgresMoneyAsADecimal(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY, v money); INSERT INTO t VALUES (1, 5), (2, -1234567.89), (3, NULL)", staged("t"))
	s.apply()
	s.define(staged("t", `types = { v = "decimal(19,2)" }`))
	s.apply()
	s.db.Exec("UPDATE t SET v = 0.07 WHERE id = 3")
	s.apply()
	s.expect("FROM t", "1,5.00", "2,-1234567.89", "3,0.07")
	s.expectFindings(source.AuditValues)
}

func TestPostgresLargeKey(t *testing.T) {
	s := newShop(t, `CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL; INSERT INTO t VALUES (repeat('k', 2500), 0)`, staged("t"))
	s.apply()
	s.db.Exec("UPDATE t SET n = 1")
	s.apply()
	s.expectMirror("t")
}

func TestPostgresTruncate(t *testing.T) {
	s := newShop(t, oneTable+"CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (7)", staged("t"), staged("u"))
	s.apply()
	s.db.Exec("INSERT INTO t VALUES (3, 'c')", "TRUNCATE t, u", "INSERT INTO t VALUES (1, 'a'), (4, 'd')", "TRUNCATE t; INSERT INTO t VALUES (4, 'd'), (5, 'e')")
	s.apply()
	s.db.Exec("DELETE FROM t WHERE id = 5")
	s.apply()
	s.expectVersions("staging.t", "1,a,1-3", "2,b,1-3", "3,c,2-3", "1,a,4-5", "4,d,4-", "5,e,5-6")
	s.expectVersions("staging.u", "7,1-2")
	s.expectBlind()
}

func TestPostgresPartitions(t *testing.T) {
	s := newShop(t, `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
CREATE TABLE high (v text, id int PRIMARY KEY);
ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
INSERT INTO t VALUES (1, 'a'), (11, 'b')`, staged("t"))
	s.apply()
	s.db.Exec("UPDATE t SET id = 12 WHERE id = 1", "INSERT INTO low VALUES (2, 'c')", "CREATE TABLE later PARTITION OF t FOR VALUES FROM (20) TO (30)")
	expectIntake(t, s.apply(), "staging.t", state.FromStream)
	s.expectVersions("staging.t", "1,a,1-2", "12,a,2-", "11,b,1-", "2,c,3-")
	for _, silent := range []string{
		"TRUNCATE low",
		"ALTER TABLE t DETACH PARTITION high",
		"UPDATE high SET v = 'apart'; ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
		"ALTER TABLE t DETACH PARTITION high; UPDATE high SET v = 'again'; ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
		"DROP TABLE high",
		"CREATE TABLE brief PARTITION OF t FOR VALUES FROM (40) TO (50); INSERT INTO t VALUES (40, 'x'); DROP TABLE brief",
	} {
		s.db.Exec(silent, "INSERT INTO t SELECT 20 + count(*), 'n' FROM later")
		expectIntake(t, s.apply(), "staging.t", state.FromReload)
		s.expectMirror("t")
	}
	s.expect("SELECT reason, count(*) FROM _chronoform.blind_intervals GROUP BY ALL", "its partitions have changed,6")

	// The plan does not look this far into the slot, so it is the apply that finds out.
	s.db.Exec("CREATE TABLE bulk PARTITION OF t FOR VALUES FROM (100) TO (MAXVALUE)")
	s.apply()
	s.db.Exec("INSERT INTO t SELECT generate_series(100, 20100)",
		"CREATE TABLE brief PARTITION OF t FOR VALUES FROM (40) TO (50); INSERT INTO t VALUES (40, 'x'); DROP TABLE brief")
	expectIntake(t, s.apply(), "staging.t", state.FromStream)
	s.expectMirror("t")
	s.expect("SELECT count(*) FROM _chronoform.blind_intervals WHERE blind_from < (SELECT max(_time) FROM changes.t WHERE id = 100)", "7")
}

func TestPostgresTableAddedLaterJoinsWithoutGapOrDuplicate(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start(t), oneTable+"CREATE TABLE u (id serial PRIMARY KEY)", staged("t"))
	s.apply()
	stop := s.pgbench("INSERT INTO u DEFAULT VALUES;")
	s.define(staged("t"), staged("u"))
	s.db.Exec("UPDATE t SET v = 'x'")
	o := s.apply()
	expectIntake(t, o, "staging.t", state.FromStream)
	expectIntake(t, o, "staging.u", state.FromLoad)
	s.apply()
	stop()
	s.apply()
	s.expectMirror("t", "u")
	s.expect("SELECT count(*) = count(DISTINCT id), count(DISTINCT _origin) FROM changes.u", "true,2")
}

func TestPostgresTransactionOpenAcrossAnApply(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start(t), oneTable, staged("t"))
	s.apply()
	end := s.db.Begin("UPDATE t SET v = 'begun first' WHERE id = 1")
	s.db.Exec("UPDATE t SET v = 'committed first' WHERE id = 2")
	s.apply()
	end("COMMIT")
	s.apply()
	s.expectVersions("staging.t", "1,a,1-3", "1,begun first,3-", "2,b,1-2", "2,committed first,2-")
}

func TestPostgresNetChanges(t *testing.T) {
	s := newShop(t, largeValues, staged("t", `capture = "net_changes"`, `exclude_columns = ["other"]`), `serving "select" "short" {
  from = staging.t
  columns = { n = n, big = length(big) }
}`)
	s.apply()
	s.db.Exec("UPDATE t SET n = 1", "INSERT INTO t VALUES (2, 0), (3, 0)", "UPDATE t SET n = 2", "DELETE FROM t WHERE id = 2")
	s.apply()
	s.expectVersions("serving.short", "1,0,9000,1-2", "1,2,9000,2-", "3,2,,2-")
	s.expect("SELECT id, _op FROM changes.t WHERE _run = 2", "1,U", "2,D", "3,U")
}

func TestPostgresTypes(t *testing.T) {
	cases := []typeCase{
		{"boolean", "true", "BOOLEAN", "true"},
		{"smallint", "-32768", "BIGINT", "-32768"},
		{"bigint", "9223372036854775807", "BIGINT", "9223372036854775807"},
		{"numeric(12,2)", "12.34", "DECIMAL(12,2)", "12.34"},
		{"numeric(38,10)", "-1234567890123456789012345678.0123456789", "DECIMAL(38,10)", "-1234567890123456789012345678.0123456789"},
		{"numeric(3,-2)", "12300", "DECIMAL(5,0)", "12300"},
		{"numeric(2,4)", "0.0012", "DECIMAL(4,4)", ".0012"},
		{"numeric", "1e40 + 0.5", "VARCHAR", "10000000000000000000000000000000000000000.5"},
		{"price", "1.5", "DECIMAL(6,2)", "1.50"},
		{"float8", "0.1::float8 + 0.2", "DOUBLE", "0.30000000000000004"},
		{"float8", "'-Infinity'", "DOUBLE", "-inf"},
		{"float8", "'NaN'", "DOUBLE", "nan"},
		{"real", "0.1", "DOUBLE", "0.1"},
		{"money", "1.5", "VARCHAR", "$1.50"},
		{"text", `E' tab\t line\n cr\r \\N \\\\n "q" \b\f\x0b\x01 é😀 '`, "VARCHAR", " tab\t line\n cr\r \\N \\\\n \"q\" \b\f\v\x01 é😀 "},
		{"text", `E'\\N'`, "VARCHAR", `\N`},
		{"text", "''", "VARCHAR", `""`},
		{"char(5)", "'ab'", "VARCHAR", "ab"},
		{"varchar(5)", "'ab '", "VARCHAR", "ab "},
		{"bytea", `'\x005c41ff'`, "BLOB", `\x00\x5CA\xFF`},
		{"bytea", "''", "BLOB", `""`},
		{"uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "UUID", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"json", `'{"b":  1, "a": "\n"}'`, "JSON", `{"b":  1, "a": "\n"}`},
		{"jsonb", `'{"b": 1.10, "a": null}'`, "JSON", `{"a": null, "b": 1.10}`},
		{"date", "'2024-03-04'", "DATE", "2024-03-04"},
		{"date", "'infinity'", "DATE", "infinity"},
		{"date", "'0044-03-15 BC'", "DATE", "0044-03-15 (BC)"},
		{"date", "'12345-01-01'", "DATE", "12345-01-01"},
		{"time", "'24:00:00'", "TIME", "24:00:00"},
		{"timestamp", "'2024-03-04 05:06:07.000008'", "TIMESTAMP", "2024-03-04 05:06:07.000008"},
		{"timestamp", "'-infinity'", "TIMESTAMP", "-infinity"},
		{"timestamp", "'0044-03-15 12:00 BC'", "TIMESTAMP", "0044-03-15 (BC) 12:00:00"},
		{"timestamptz", "'1900-01-01 12:00+02'", "TIMESTAMP WITH TIME ZONE", "1900-01-01 10:00:00+00"},
		{"timestamptz", "'0044-03-15 12:00+02 BC'", "TIMESTAMP WITH TIME ZONE", "0044-03-15 (BC) 10:00:00+00"},
		{"timetz", "'12:00+02'", "VARCHAR", "12:00:00+02"},
		{"interval", "'1 month -2 days 3 seconds'", "VARCHAR", "1 mon -2 days +00:00:03"},
		{"int[]", "'{1,NULL}'", "VARCHAR", "{1,NULL}"},
		{"inet", "'10.0.0.0/8'", "VARCHAR", "10.0.0.0/8"},
		{"mood", "'glad'", "VARCHAR", "glad"},
	}
	columns, insert := typeScripts(cases)
	s := newShop(t, "CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(6,2); CREATE TABLE t (id int PRIMARY KEY, "+columns+");"+insert(1), staged("t"))
	contains(t, notes(s.apply()), `Column "c7" is kept as text: no type holds every numeric exactly`)
	s.db.Exec(insert(2))
	s.apply()
	expectTypes(t, s.project, cases)
}

func TestPostgresValueThatDoesNotFitIsNeverRounded(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY, a numeric, b numeric(10,2)); INSERT INTO t VALUES (1, 12, 1)", staged("t", `types = { a = "decimal(10,0)" }`))
	s.apply()
	s.db.Exec("UPDATE t SET a = 12.34", "UPDATE t SET b = 'NaN'")
	s.fails(`id=1, column "a": "12.34" does not fit decimal(10,0)`)
	s.define(staged("t", `types = { a = "decimal(10,2)" }`))
	s.fails(`column "b": "NaN" does not fit decimal(10,2)`, `types = { "b" = "text" }`)
	s.define(staged("t", `types = { a = "decimal(10,2)", b = "text" }`))
	s.apply()
	s.expectVersions("staging.t", "1,12.00,1.00,1-2", "1,12.34,1.00,2-3", "1,12.34,NaN,3-")
}

func TestPostgresAwkwardNames(t *testing.T) {
	s := newShop(t, `CREATE SCHEMA "Sales Dept"; CREATE TABLE "Sales Dept"."Or""d'ers" ("ID" int PRIMARY KEY, "select" text, "_op" text, "a'b""c" int);
INSERT INTO "Sales Dept"."Or""d'ers" VALUES (1, 'a', 'b', 2)`, `staging "t" {
  source = source.shop
  table = "sales dept.or\"d'ers"
}`)
	s.connect(s.db.URL(), `publication = "It's \"Mine\""`)
	s.apply()
	s.db.Exec(`UPDATE "Sales Dept"."Or""d'ers" SET "a'b""c" = 3`)
	s.apply()
	s.expect(`SELECT id, "select", _op, "a'b""c" FROM t`, "1,a,b,3")
}
