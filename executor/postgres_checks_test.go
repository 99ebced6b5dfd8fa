package executor_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
)

func TestPostgresPrintsTheSQLThatMends(t *testing.T) {
	const keyed, published = "CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL); ", "CREATE PUBLICATION chronoform_shop FOR TABLE t"
	const partitioned = "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY HASH (id); CREATE TABLE p PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0); "
	for name, c := range map[string]struct{ asOwner, asSuperuser, block, summary string }{
		"role may not replicate": {keyed, "ALTER ROLE $role NOREPLICATION", "", "No replication connection"},
		"table of another":       {keyed + published, "ALTER TABLE t OWNER TO postgres", "", "Table cannot be read"},
		"may not publish":        {keyed, "ALTER TABLE t OWNER TO postgres; GRANT SELECT ON t TO $role", "", "Tables are not published"},
		"policy":                 {keyed + "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "", "", "Row-level security hides rows"},
		"no identity":            {keyed + "ALTER TABLE t REPLICA IDENTITY NOTHING", "", "", "Replica identity lacks the key"},
		"identity by other key":  {keyed + "CREATE UNIQUE INDEX i ON t (v); ALTER TABLE t REPLICA IDENTITY USING INDEX i", "", "", "Replica identity lacks the key"},
		"only a unique index":    {"CREATE TABLE t (id int NOT NULL UNIQUE, v text)", "", `key = ["id"]`, "Replica identity lacks the key"},
		"leaf without identity":  {partitioned + "ALTER TABLE t REPLICA IDENTITY FULL; ALTER TABLE p REPLICA IDENTITY NOTHING", "", "", "Replica identity lacks the key"},
		"key not unique":         {"CREATE TABLE t (id int, v text)", "", `key = ["id"]`, "Key is not enforced"},
		"unlogged":               {keyed + "ALTER TABLE t SET UNLOGGED", "", "", "Table is not logged"},
		"inserts only":           {keyed + published + " WITH (publish = 'insert')", "", "", "Publication lacks operations"},
		"published by leaves":    {partitioned + published, "", "", "Partitions are published apart"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, c.asOwner, staged("t", c.block))
			s.db.AsSuperuser("INSERT INTO t VALUES (1, 'a');" + strings.ReplaceAll(c.asSuperuser, "$role", s.db.Name))
			message := s.refused(c.summary)
			s.fails()
			s.db.AsSuperuser("UPDATE t SET v = 'the application still writes'")
			s.mend(message)
			s.apply()
			s.db.AsSuperuser("UPDATE t SET id = 2")
			s.apply()
			s.expect("SELECT id FROM t", "2")
		})
	}
}

func TestPostgresRefusesByName(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Shared(t), `CREATE TABLE keyless (id int);
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); ALTER TABLE deferred REPLICA IDENTITY FULL;
CREATE TABLE generated (n int, id int GENERATED ALWAYS AS (n + 1) STORED PRIMARY KEY);
CREATE TABLE filtered (id int PRIMARY KEY); CREATE TABLE listed (id int PRIMARY KEY, v text);
CREATE TABLE orders (id int PRIMARY KEY);
CREATE VIEW seen AS SELECT 1 AS id;
CREATE PUBLICATION chronoform_shop FOR TABLE filtered WHERE (id > 0), listed (id)`)
	for block, want := range map[string]string{
		staged("keyless"):                            "No key",
		staged("deferred"):                           "Deferrable key",
		staged("generated"):                          "Key is not in the stream",
		staged("filtered"):                           "Row filter or column list",
		staged("listed"):                             "Row filter or column list",
		staged("seen", `key = ["id"]`):               "No change stream",
		staged("order"):                              `Did you mean "public.orders"`,
		staged("orders", `key = ["di"]`):             "Unknown key column",
		staged("orders", `columns = ["nope"]`):       "Unknown column",
		staged("orders", `exclude_columns = ["id"]`): "Key column excluded",
		queried("SELECT nope FROM orders"):           "Invalid query",
		queried("DELETE FROM orders"):                "Invalid query",
	} {
		s.define(block)
		s.refused(want)
	}
}

func TestPostgresServerSettings(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start(t, "wal_level=replica", "max_replication_slots=1"), oneTable, staged("t"))
	s.refused("Logical replication is off", "ALTER SYSTEM SET wal_level = logical;")
	s.define(staged("t", bySnapshots))
	s.apply()

	s.must(s.db.Restart(pgtest.Shutdown, "wal_level=logical"))
	s.define(staged("t"))
	s.refused("Too few replication slots", "ALTER SYSTEM SET max_replication_slots = 2;")
	s.must(s.db.Restart(pgtest.Shutdown, "max_replication_slots=2"))
	s.apply()
	s.expectVersions("staging.t", "1,a,1-", "2,b,1-")
}

func TestPostgresPasswordAppearsNowhere(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	output := fmt.Sprintf("%+v", *s.apply().plan)
	for _, url := range []string{
		strings.Replace(s.db.URL(), s.db.Name+":", "nobody:", 1),
		strings.Replace(s.db.URL(), "disable", "nonsense", 1),
		strings.Replace(s.db.URL(), "@", "%zz@", 1),
		s.db.URL() + "&password=" + pgtest.Password + "&" + pgtest.Password + "=",
		"host=127.0.0.1 port=" + strings.Split(s.db.Address(), ":")[1] + " user= password=" + pgtest.Password,
		"host=127.0.0.1 port=none password=" + pgtest.Password,
	} {
		s.connect(url)
		output += s.refused("Cannot read source.shop") + fmt.Sprintf("%+v", s.try(context.Background(), planner.Request{}).Steps)
	}
	s.expectNoSecret(pgtest.Password, output)
}
