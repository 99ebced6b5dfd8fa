package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

func TestPostgresPrintsTheSQLThatMends(t *testing.T) {
	t.Parallel()
	const keyed = "CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL); "
	const published = "CREATE PUBLICATION chronoform_shop FOR TABLE t"
	const partitioned = "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY HASH (id); " +
		"CREATE TABLE p PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0); "
	for name, c := range map[string]struct{ asOwner, asSuperuser, block, summary string }{
		"role may not replicate": {
			asOwner:     keyed,
			asSuperuser: "ALTER ROLE $role NOREPLICATION",
			block:       "",
			summary:     "No replication connection",
		},
		"table of another": {
			asOwner:     keyed + published,
			asSuperuser: "ALTER TABLE t OWNER TO postgres",
			block:       "",
			summary:     "Table cannot be read",
		},
		"may not publish": {
			asOwner:     keyed,
			asSuperuser: "ALTER TABLE t OWNER TO postgres; GRANT SELECT ON t TO $role",
			block:       "",
			summary:     "Tables are not published",
		},
		"policy": {
			asOwner:     keyed + "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
			asSuperuser: "",
			block:       "",
			summary:     "Row-level security hides rows",
		},
		"no identity": {
			asOwner:     keyed + "ALTER TABLE t REPLICA IDENTITY NOTHING",
			asSuperuser: "",
			block:       "",
			summary:     "Replica identity lacks the key",
		},
		"identity by other key": {
			asOwner:     keyed + "CREATE UNIQUE INDEX i ON t (v); ALTER TABLE t REPLICA IDENTITY USING INDEX i",
			asSuperuser: "",
			block:       "",
			summary:     "Replica identity lacks the key",
		},
		"only a unique index": {
			asOwner:     "CREATE TABLE t (id int NOT NULL UNIQUE, v text)",
			asSuperuser: "",
			block:       `key = ["id"]`,
			summary:     "Replica identity lacks the key",
		},
		"leaf without identity": {
			asOwner:     partitioned + "ALTER TABLE t REPLICA IDENTITY FULL; ALTER TABLE p REPLICA IDENTITY NOTHING",
			asSuperuser: "",
			block:       "",
			summary:     "Replica identity lacks the key",
		},
		"key not unique": {
			asOwner:     "CREATE TABLE t (id int, v text)",
			asSuperuser: "",
			block:       `key = ["id"]`,
			summary:     "Key is not enforced",
		},
		"unlogged": {
			asOwner:     keyed + "ALTER TABLE t SET UNLOGGED",
			asSuperuser: "",
			block:       "",
			summary:     "Table is not logged",
		},
		"inserts only": {
			asOwner:     keyed + published + " WITH (publish = 'insert')",
			asSuperuser: "",
			block:       "",
			summary:     "Publication lacks operations",
		},
		"published by leaves": {
			asOwner:     partitioned + published,
			asSuperuser: "",
			block:       "",
			summary:     "Partitions are published apart",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.NewPostgresSource(t, harness.DuckDB, c.asOwner, harness.Staged("t", c.block))
			s.DB.AsSuperuser("INSERT INTO t VALUES (1, 'a');" + strings.ReplaceAll(c.asSuperuser, "$role", s.DB.Name))
			message := s.Refused(c.summary)
			s.Fails()
			s.DB.AsSuperuser("UPDATE t SET v = 'the application still writes'")
			s.RunRemedy(message)
			s.Apply()
			s.DB.AsSuperuser("UPDATE t SET id = 2")
			s.Apply()
			s.Expect("SELECT id FROM t", "2")
		})
	}
}

func TestPostgresRefusesByName(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, `CREATE TABLE keyless (id int);
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); ALTER TABLE deferred REPLICA IDENTITY FULL;
CREATE TABLE generated (n int, id int GENERATED ALWAYS AS (n + 1) STORED PRIMARY KEY);
CREATE TABLE filtered (id int PRIMARY KEY); CREATE TABLE listed (id int PRIMARY KEY, v text);
CREATE TABLE orders (id int PRIMARY KEY);
CREATE VIEW seen AS SELECT 1 AS id;
CREATE PUBLICATION chronoform_shop FOR TABLE filtered WHERE (id > 0), listed (id)`)
	for block, want := range map[string]string{
		harness.Staged("keyless"):                            "No key",
		harness.Staged("deferred"):                           "Deferrable key",
		harness.Staged("generated"):                          "Key is not in the stream",
		harness.Staged("filtered"):                           "Row filter or column list",
		harness.Staged("listed"):                             "Row filter or column list",
		harness.Staged("seen", `key = ["id"]`):               "No change stream",
		harness.Staged("order"):                              `Did you mean "public.orders"`,
		harness.Staged("orders", `key = ["di"]`):             "Unknown key column",
		harness.Staged("orders", `columns = ["nope"]`):       "Unknown column",
		harness.Staged("orders", `exclude_columns = ["id"]`): "Key column excluded",
		harness.StagedQuery("SELECT nope FROM orders"):       "Invalid query",
		harness.StagedQuery("DELETE FROM orders"):            "Invalid query",
	} {
		s.Define(block)
		s.Refused(want)
	}
}

func TestPostgresServerSettings(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t, "wal_level=replica", "max_replication_slots=1"),
		oneTable, harness.Staged("t"))
	s.Refused("Logical replication is off", "ALTER SYSTEM SET wal_level = logical;")
	s.Define(harness.Staged("t", harness.BySnapshots))
	s.Apply()

	s.Must(s.DB.Restart(pgtest.Shutdown, "wal_level=logical"))
	s.Define(harness.Staged("t"))
	s.Refused("Too few replication slots", "ALTER SYSTEM SET max_replication_slots = 2;")
	s.Must(s.DB.Restart(pgtest.Shutdown, "max_replication_slots=2"))
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-", "2,b,1-")
}

func TestPostgresPasswordAppearsNowhere(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	output := fmt.Sprintf("%+v", *s.Apply().Plan)
	for _, url := range []string{
		strings.Replace(s.DB.URL(), s.DB.Name+":", "nobody:", 1),
		strings.Replace(s.DB.URL(), "disable", "nonsense", 1),
		strings.Replace(s.DB.URL(), "@", "%zz@", 1),
		s.DB.URL() + "&password=" + pgtest.Password + "&" + pgtest.Password + "=",
		"host=127.0.0.1 port=" + strings.Split(s.DB.Address(), ":")[1] + " user= password=" + pgtest.Password,
		"host=127.0.0.1 port=none password=" + pgtest.Password,
	} {
		s.Connect(url)
		output += s.Refused("Cannot read source.shop") + fmt.Sprintf("%+v", s.TryApply().Steps)
	}
	s.ExpectNoSecret(pgtest.Password, output)
}
