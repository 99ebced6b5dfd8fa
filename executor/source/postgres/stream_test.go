package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/state"
)

const oneTable = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');"

func TestPostgresLoadsThenStreams(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"), `serving "aggregate" "n" {
  from = staging.t
  columns = { n = count() }
}`)
	plan, _ := s.Plan()
	harness.Contains(t, strings.Join(plan.Sources[1].Statements, "\n"),
		`CREATE PUBLICATION "chronoform_shop" FOR TABLE ONLY public.t`,
		"CREATE_REPLICATION_SLOT chronoform_shop_")
	if made := s.DB.Exec("SELECT pubname FROM pg_publication"); len(made)+len(s.Slots("slot_name")) > 0 {
		t.Fatal("the plan has changed the source")
	}
	harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromLoad)

	s.DB.Exec(
		"UPDATE t SET v = 'A' WHERE id = 1",
		"DELETE FROM t WHERE id = 2",
		"INSERT INTO t VALUES (3, ''), (4, NULL)",
		"BEGIN; DELETE FROM t; ROLLBACK")
	position := s.Slots("confirmed_flush_lsn")
	plan, _ = s.Plan()
	if harness.Change(plan, "staging.t").Pending != 4 || !slices.Equal(s.Slots("confirmed_flush_lsn"), position) {
		t.Fatalf("the plan has moved the slot, or miscounted: %+v", harness.Change(plan, "staging.t"))
	}
	harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromStream)
	s.ExpectVersions("staging.t", "1,a,1-2", "1,A,2-", "2,b,1-3", `3,"",4-`, "4,,4-")
	s.ExpectVersions("serving.n", "0,1-2", "2,2-3", "1,3-4", "3,4-")
	s.Expect("SELECT _origin, count(*) FROM changes.t GROUP BY ALL", "load,2", "stream,4")
	s.ExpectBlind()
}

func TestPostgresQuietTableAdvancesItsCheckpoint(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable+"CREATE TABLE other (n int)", harness.Staged("t"))
	s.Apply()
	written := s.DB.Exec("INSERT INTO other SELECT generate_series(1, 1000)", "SELECT pg_current_wal_lsn()")[0]
	now := s.DB.Exec("SELECT now()::timestamp")[0]
	if plan, diags := s.Plan(); plan.HasWork() || len(diags) > 0 {
		t.Fatalf("a quiet table has work or warnings: %s", harness.Messages(diags))
	}
	s.Apply()
	if got := s.Slots("confirmed_flush_lsn >= '" + written + "'"); !slices.Equal(got, []string{"t"}) {
		t.Error("the slot still holds the WAL")
	}
	s.Expect("SELECT complete_through >= '"+now+"' FROM _chronoform.tables", "true")
}

func TestPostgresTimesAreUTCAndNeverGoBack(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	clock := func() string { return s.DB.Exec("SELECT clock_timestamp()::timestamp")[0] }
	start := clock()
	s.Apply()
	loaded := clock()
	s.DB.Exec("UPDATE t SET v = 'second' WHERE id = 1")
	updated := clock()
	// A replication origin lets a transaction state its commit time.
	s.DB.AsSuperuser(fmt.Sprintf("SELECT pg_replication_origin_create('%s')", s.DB.Name),
		fmt.Sprintf("SELECT pg_replication_origin_session_setup('%s')", s.DB.Name),
		"SELECT pg_replication_origin_xact_setup('0/1', '"+loaded+
			"'::timestamptz - interval '3 ms'); UPDATE t SET v = 'third' WHERE id = 1")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-2", "1,second,2-3", "1,third,3-", "2,b,1-")
	s.Expect(fmt.Sprintf("SELECT v FROM staging.t WHERE active_from BETWEEN '%s' AND '%s'", start, loaded), "a", "b")
	s.Expect(fmt.Sprintf("SELECT v FROM staging.t "+
		"WHERE active_from BETWEEN '%s' AND '%s' AND active_to = active_from + INTERVAL 1 MICROSECOND",
		loaded, updated),
		"second")
}

func TestPostgresKeys(t *testing.T) {
	t.Parallel()
	for _, identity := range []string{"DEFAULT", "FULL", "USING INDEX t_pkey"} {
		t.Run(identity, func(t *testing.T) {
			t.Parallel()
			s := harness.NewPostgresSource(t, harness.DuckDB,
				"CREATE TABLE t (a int, b int, v text, PRIMARY KEY (a, b)); "+
					"INSERT INTO t VALUES (1, 23, 'x'), (2, 0, 'y'); ALTER TABLE t REPLICA IDENTITY "+identity,
				harness.Staged("t"))
			s.Apply()
			s.DB.Exec(
				"INSERT INTO t VALUES (12, 3, 'x')",
				"UPDATE t SET a = 20 WHERE a = 2",
				"DELETE FROM t WHERE a = 1",
				"INSERT INTO t VALUES (1, 23, 'x')")
			s.Apply()
			s.ExpectVersions("staging.t", "1,23,x,1-4", "1,23,x,5-", "12,3,x,2-", "2,0,y,1-3", "20,0,y,3-")
		})
	}
}

const largeValues = `CREATE TABLE t (id int PRIMARY KEY, n int, big text, other text);
ALTER TABLE t ALTER big SET STORAGE EXTERNAL, ALTER other SET STORAGE EXTERNAL;
INSERT INTO t VALUES (1, 0, repeat('a', 9000), repeat('z', 9000));`

func TestPostgresFillsUnchangedLargeValues(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		for _, identity := range []string{"DEFAULT", "FULL"} {
			t.Run(identity, func(t *testing.T) {
				t.Parallel()
				s := harness.NewPostgresSource(t, w, largeValues+"ALTER TABLE t REPLICA IDENTITY "+identity,
					harness.Staged("t"),
					`serving "select" "short" {
  from = staging.t
  columns = { n = n, big = substr(big, 0, 1), other = substr(other, 0, 1) }
}`)
				s.Apply()
				s.DB.Exec("UPDATE t SET n = 1",
					"INSERT INTO t VALUES (2, 0, repeat('b', 9000), NULL); UPDATE t SET n = 2 WHERE id = 2",
					"UPDATE t SET id = 10 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2; "+
						"UPDATE t SET id = 2, other = NULL WHERE id = 10")
				s.Apply()
				s.DB.Exec("UPDATE t SET big = repeat('c', 9000) WHERE id = 1; UPDATE t SET n = n + 10")
				s.Apply()
				s.ExpectVersions("serving.short",
					"1,0,a,z,1-2", "1,1,a,z,2-4", "2,2,b,,3-4", "1,2,b,,4-5", "2,1,a,,4-5", "1,12,c,,5-", "2,11,a,,5-")
				s.ExpectMirror("t")
			})
		}
	})
}

func TestPostgresLongValueIsCopiedOncePerTick(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		const short = `serving "select" "short" {
  from    = staging.t
  columns = { n = n, big = length(cast(big, "text")) }
}`
		s := harness.NewPostgresSource(t, w,
			`CREATE TABLE t (id int PRIMARY KEY, n int, big json); ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
INSERT INTO t VALUES (1, 0, to_json(repeat('a', 19998)))`,
			harness.Staged("t"),
			short)
		project := string(s.ReadFile(s.Dir, "source.hcl"))
		s.Write("source.hcl", strings.Replace(project, "microsecond", "day", 1))
		s.Apply()
		s.DB.Exec("UPDATE t SET n = 1", "UPDATE t SET n = 2, id = 2", "UPDATE t SET n = 3")
		s.Apply()
		s.DB.Exec("UPDATE t SET n = 4")
		s.Apply()
		s.Expect("SELECT n FROM changes.t WHERE length(big) = 20000", "0", "3", "4")
		s.Expect("SELECT id, n, big FROM serving.short_current", "2,4,20000")
		s.Expect("SELECT version FROM _chronoform.format", "2")

		s.Write("source.hcl", project)
		s.Apply()
		s.ExpectVersions("serving.short",
			"1,0,20000,1-2", "1,1,20000,2-3", "2,2,20000,3-4", "2,3,20000,4-5", "2,4,20000,5-")
		s.ExpectFindings(source.AuditValues)
	})
}

func TestPostgresMoneyAsADecimal(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		s := harness.NewPostgresSource(t, w,
			"CREATE TABLE t (id int PRIMARY KEY, v money); INSERT INTO t VALUES (1, 5), (2, -1234567.89), (3, NULL)",
			harness.Staged("t"))
		s.Apply()
		s.Define(harness.Staged("t", `types = { v = "decimal(19,2)" }`))
		s.Apply()
		s.DB.Exec("UPDATE t SET v = 0.07 WHERE id = 3")
		s.Apply()
		s.Expect("FROM t", "1,5.00", "2,-1234567.89", "3,0.07")
		s.ExpectFindings(source.AuditValues)
	})
}

func TestPostgresLargeKey(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		`CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL; `+
			`INSERT INTO t VALUES (repeat('k', 2500), 0)`,
		harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET n = 1")
	s.Apply()
	s.ExpectMirror("t")
}

func TestPostgresTruncate(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		s := harness.NewPostgresSource(t, w, oneTable+"CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (7)",
			harness.Staged("t"),
			harness.Staged("u"))
		s.Apply()
		s.DB.Exec(
			"INSERT INTO t VALUES (3, 'c')",
			"TRUNCATE t, u",
			"INSERT INTO t VALUES (1, 'a'), (4, 'd')",
			"TRUNCATE t; INSERT INTO t VALUES (4, 'd'), (5, 'e')")
		s.Apply()
		s.DB.Exec("DELETE FROM t WHERE id = 5")
		s.Apply()
		s.ExpectVersions("staging.t", "1,a,1-3", "2,b,1-3", "3,c,2-3", "1,a,4-5", "4,d,4-", "5,e,5-6")
		s.ExpectVersions("staging.u", "7,1-2")
		s.ExpectBlind()
	})
}

func TestPostgresPartitions(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		`CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
CREATE TABLE high (v text, id int PRIMARY KEY);
ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
INSERT INTO t VALUES (1, 'a'), (11, 'b')`, harness.Staged("t"))
	s.Apply()
	s.DB.Exec(
		"UPDATE t SET id = 12 WHERE id = 1",
		"INSERT INTO low VALUES (2, 'c')",
		"CREATE TABLE later PARTITION OF t FOR VALUES FROM (20) TO (30)")
	harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromStream)
	s.ExpectVersions("staging.t", "1,a,1-2", "12,a,2-", "11,b,1-", "2,c,3-")
	for _, silent := range []string{
		"TRUNCATE low",
		"ALTER TABLE t DETACH PARTITION high",
		"UPDATE high SET v = 'apart'; ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
		"ALTER TABLE t DETACH PARTITION high; UPDATE high SET v = 'again'; " +
			"ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
		"DROP TABLE high",
		"CREATE TABLE brief PARTITION OF t FOR VALUES FROM (40) TO (50); INSERT INTO t VALUES (40, 'x'); " +
			"DROP TABLE brief",
	} {
		s.DB.Exec(silent, "INSERT INTO t SELECT 20 + count(*), 'n' FROM later")
		harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromReload)
		s.ExpectMirror("t")
	}
	s.Expect("SELECT reason, count(*) FROM _chronoform.blind_intervals GROUP BY ALL", "its partitions have changed,6")

	// The plan does not look this far into the slot, so it is the apply that finds out.
	s.DB.Exec("CREATE TABLE bulk PARTITION OF t FOR VALUES FROM (100) TO (MAXVALUE)")
	s.Apply()
	s.DB.Exec("INSERT INTO t SELECT generate_series(100, 20100)",
		"CREATE TABLE brief PARTITION OF t FOR VALUES FROM (40) TO (50); INSERT INTO t VALUES (40, 'x'); "+
			"DROP TABLE brief")
	harness.ExpectOrigin(t, s.Apply(), "staging.t", state.FromStream)
	s.ExpectMirror("t")
	s.Expect("SELECT count(*) FROM _chronoform.blind_intervals WHERE blind_from < (SELECT max(_time) FROM changes.t "+
		"WHERE id = 100)",
		"7")
}

func TestPostgresTableAddedLaterJoinsWithoutGapOrDuplicate(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t),
		oneTable+"CREATE TABLE u (id serial PRIMARY KEY)", harness.Staged("t"))
	s.Apply()
	stop := s.Pgbench("INSERT INTO u DEFAULT VALUES;")
	s.Define(harness.Staged("t"), harness.Staged("u"))
	s.DB.Exec("UPDATE t SET v = 'x'")
	o := s.Apply()
	harness.ExpectOrigin(t, o, "staging.t", state.FromStream)
	harness.ExpectOrigin(t, o, "staging.u", state.FromLoad)
	s.Apply()
	stop()
	s.Apply()
	s.ExpectMirror("t", "u")
	s.Expect("SELECT count(*) = count(DISTINCT id), count(DISTINCT _origin) FROM changes.u", "true,2")
}

func TestPostgresTransactionOpenAcrossAnApply(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t), oneTable, harness.Staged("t"))
	s.Apply()
	end := s.DB.Begin("UPDATE t SET v = 'begun first' WHERE id = 1")
	s.DB.Exec("UPDATE t SET v = 'committed first' WHERE id = 2")
	s.Apply()
	end("COMMIT")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-3", "1,begun first,3-", "2,b,1-2", "2,committed first,2-")
}

func TestPostgresNetChanges(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		s := harness.NewPostgresSource(t, w, largeValues,
			harness.Staged("t", `capture = "net_changes"`, `exclude_columns = ["other"]`),
			`serving "select" "short" {
  from = staging.t
  columns = { n = n, big = length(big) }
}`)
		s.Apply()
		s.DB.Exec(
			"UPDATE t SET n = 1",
			"INSERT INTO t VALUES (2, 0), (3, 0)",
			"UPDATE t SET n = 2",
			"DELETE FROM t WHERE id = 2")
		s.Apply()
		s.ExpectVersions("serving.short", "1,0,9000,1-2", "1,2,9000,2-", "3,2,,2-")
		s.Expect("SELECT id, _op FROM changes.t WHERE _run = 2", "1,U", "2,D", "3,U")
	})
}

func TestPostgresTypes(t *testing.T) {
	t.Parallel()
	cases := harness.TypeCases{
		{Native: "boolean", Literal: "true", Type: "BOOLEAN", Want: "true"},
		{Native: "smallint", Literal: "-32768", Type: "BIGINT", Want: "-32768"},
		{Native: "bigint", Literal: "9223372036854775807", Type: "BIGINT", Want: "9223372036854775807"},
		{Native: "numeric(12,2)", Literal: "12.34", Type: "DECIMAL(12,2)", Want: "12.34"},
		{
			Native:  "numeric(38,10)",
			Literal: "-1234567890123456789012345678.0123456789",
			Type:    "DECIMAL(38,10)",
			Want:    "-1234567890123456789012345678.0123456789",
		},
		{Native: "numeric(3,-2)", Literal: "12300", Type: "DECIMAL(5,0)", Want: "12300"},
		{Native: "numeric(2,4)", Literal: "0.0012", Type: "DECIMAL(4,4)", Want: ".0012"},
		{
			Native:  "numeric",
			Literal: "1e40 + 0.5",
			Type:    "VARCHAR",
			Want:    "10000000000000000000000000000000000000000.5",
		},
		{Native: "price", Literal: "1.5", Type: "DECIMAL(6,2)", Want: "1.50"},
		{Native: "float8", Literal: "0.1::float8 + 0.2", Type: "DOUBLE", Want: "0.30000000000000004"},
		{Native: "float8", Literal: "'-Infinity'", Type: "DOUBLE", Want: "-inf"},
		{Native: "float8", Literal: "'NaN'", Type: "DOUBLE", Want: "nan"},
		{Native: "real", Literal: "0.1", Type: "DOUBLE", Want: "0.1"},
		{Native: "money", Literal: "1.5", Type: "VARCHAR", Want: "$1.50"},
		{
			Native:  "text",
			Literal: `E' tab\t line\n cr\r \\N \\\\n "q" \b\f\x0b\x01 é😀 '`,
			Type:    "VARCHAR",
			Want:    " tab\t line\n cr\r \\N \\\\n \"q\" \b\f\v\x01 é😀 ",
		},
		{Native: "text", Literal: `E'\\N'`, Type: "VARCHAR", Want: `\N`},
		{Native: "text", Literal: "''", Type: "VARCHAR", Want: `""`},
		{Native: "char(5)", Literal: "'ab'", Type: "VARCHAR", Want: "ab"},
		{Native: "varchar(5)", Literal: "'ab '", Type: "VARCHAR", Want: "ab "},
		{Native: "bytea", Literal: `'\x005c41ff'`, Type: "BLOB", Want: `\x00\x5CA\xFF`},
		{Native: "bytea", Literal: "''", Type: "BLOB", Want: `""`},
		{
			Native:  "uuid",
			Literal: "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'",
			Type:    "UUID",
			Want:    "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
		},
		{Native: "json", Literal: `'{"b":  1, "a": "\n"}'`, Type: "JSON", Want: `{"b":  1, "a": "\n"}`},
		{Native: "jsonb", Literal: `'{"b": 1.10, "a": null}'`, Type: "JSON", Want: `{"a": null, "b": 1.10}`},
		{Native: "date", Literal: "'2024-03-04'", Type: "DATE", Want: "2024-03-04"},
		{Native: "date", Literal: "'infinity'", Type: "DATE", Want: "infinity"},
		{Native: "date", Literal: "'0044-03-15 BC'", Type: "DATE", Want: "0044-03-15 (BC)"},
		{Native: "date", Literal: "'12345-01-01'", Type: "DATE", Want: "12345-01-01"},
		{Native: "time", Literal: "'24:00:00'", Type: "TIME", Want: "24:00:00"},
		{
			Native:  "timestamp",
			Literal: "'2024-03-04 05:06:07.000008'",
			Type:    "TIMESTAMP",
			Want:    "2024-03-04 05:06:07.000008",
		},
		{Native: "timestamp", Literal: "'-infinity'", Type: "TIMESTAMP", Want: "-infinity"},
		{Native: "timestamp", Literal: "'0044-03-15 12:00 BC'", Type: "TIMESTAMP", Want: "0044-03-15 (BC) 12:00:00"},
		{
			Native:  "timestamptz",
			Literal: "'1900-01-01 12:00+02'",
			Type:    "TIMESTAMP WITH TIME ZONE",
			Want:    "1900-01-01 10:00:00+00",
		},
		{
			Native:  "timestamptz",
			Literal: "'0044-03-15 12:00+02 BC'",
			Type:    "TIMESTAMP WITH TIME ZONE",
			Want:    "0044-03-15 (BC) 10:00:00+00",
		},
		{Native: "timetz", Literal: "'12:00+02'", Type: "VARCHAR", Want: "12:00:00+02"},
		{Native: "interval", Literal: "'1 month -2 days 3 seconds'", Type: "VARCHAR", Want: "1 mon -2 days +00:00:03"},
		{Native: "int[]", Literal: "'{1,NULL}'", Type: "VARCHAR", Want: "{1,NULL}"},
		{Native: "inet", Literal: "'10.0.0.0/8'", Type: "VARCHAR", Want: "10.0.0.0/8"},
		{Native: "mood", Literal: "'glad'", Type: "VARCHAR", Want: "glad"},
	}
	const types = "CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(6,2);"
	s := harness.NewPostgresSource(t, harness.DuckDB, types+cases.Create()+cases.Insert(1), harness.Staged("t"))
	harness.Contains(t, s.Apply().Notes("staging.t"),
		`Column "c7" is kept as text: no type holds every numeric exactly`)
	s.DB.Exec(cases.Insert(2))
	s.Apply()
	s.ExpectTypes(cases)
}

func TestPostgresValueThatDoesNotFitIsNeverRounded(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		s := harness.NewPostgresSource(t, w,
			"CREATE TABLE t (id int PRIMARY KEY, a numeric, b numeric(10,2)); INSERT INTO t VALUES (1, 12, 1)",
			harness.Staged("t", `types = { a = "decimal(10,0)" }`))
		s.Apply()
		s.DB.Exec("UPDATE t SET a = 12.34", "UPDATE t SET b = 'NaN'")
		s.Fails(`id=1, column "a": "12.34" does not fit decimal(10,0)`)
		s.Define(harness.Staged("t", `types = { a = "decimal(10,2)" }`))
		s.Fails(`column "b": "NaN" does not fit decimal(10,2)`, `types = { "b" = "text" }`)
		s.Define(harness.Staged("t", `types = { a = "decimal(10,2)", b = "text" }`))
		s.Apply()
		s.ExpectVersions("staging.t", "1,12.00,1.00,1-2", "1,12.34,1.00,2-3", "1,12.34,NaN,3-")
	})
}

func TestPostgresAwkwardNames(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		`CREATE SCHEMA "Sales Dept";
CREATE TABLE "Sales Dept"."Or""d'ers" ("ID" int PRIMARY KEY, "select" text, "_op" text, "a'b""c" int);
INSERT INTO "Sales Dept"."Or""d'ers" VALUES (1, 'a', 'b', 2)`, `staging "t" {
  source = source.shop
  table = "sales dept.or\"d'ers"
}`)
	s.Connect(s.DB.URL(), `publication = "It's \"Mine\""`)
	s.Apply()
	s.DB.Exec(`UPDATE "Sales Dept"."Or""d'ers" SET "a'b""c" = 3`)
	s.Apply()
	s.Expect(`SELECT id, "select", _op, "a'b""c" FROM t`, "1,a,b,3")
}
