package harness

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
)

// Warehouse is the kind of warehouse that a project under test uses.
type Warehouse string

const (
	// DuckDB is a file in the project's directory.
	DuckDB Warehouse = "duckdb"
	// Postgres is a new database in the cluster that the package's tests share.
	Postgres Warehouse = "postgres"
	// Snowflake is a new loopback server, or a new database in the account that CHRONOFORM_TEST_SNOWFLAKE names.
	Snowflake Warehouse = "snowflake"
)

// On runs a test on each of these warehouses, in a subtest that has the warehouse's name. It marks the test and its
// subtests as parallel.
func On(t *testing.T, warehouses []Warehouse, test func(*testing.T, Warehouse)) {
	t.Parallel()
	for _, w := range warehouses {
		t.Run(string(w), func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

// OnEachWarehouse is On for a conformance test, which every warehouse must pass alike. The Makefile finds the
// conformance tests by their calls of this function and of OnEachWarehouseInSoak.
func OnEachWarehouse(t *testing.T, test func(*testing.T, Warehouse)) {
	On(t, []Warehouse{DuckDB, Postgres, Snowflake}, test)
}

// OnEachWarehouseInSoak is On for a conformance test that make test has time to run only on DuckDB.
func OnEachWarehouseInSoak(t *testing.T, test func(*testing.T, Warehouse)) {
	if Soaking() {
		OnEachWarehouse(t, test)
		return
	}
	On(t, []Warehouse{DuckDB}, test)
}

// OnEachServer is On for the warehouses that several processes can use at once.
func OnEachServer(t *testing.T, test func(*testing.T, Warehouse)) {
	On(t, []Warehouse{Postgres, Snowflake}, test)
}

// Cased returns a text with its names in the letter case in which the warehouse stores them.
func (w Warehouse) Cased(names string) string {
	if w == Snowflake {
		return strings.ToUpper(names)
	}
	return names
}

// StoredTypes returns a text with each type replaced by the one in which the warehouse stores it.
func (w Warehouse) StoredTypes(types string) string {
	switch w {
	case Postgres:
		return strings.ReplaceAll(types, "json", "text")
	case Snowflake:
		return strings.NewReplacer("json", "text", "uuid", "text").Replace(types)
	default:
		return types
	}
}

// createWarehouse gives the project an empty database on a server. DuckDB's file is left for the first apply to create.
func (p *Project) createWarehouse() {
	p.T.Helper()
	switch p.Warehouse {
	case Postgres:
		// This collation does not order text by its bytes, which no result may depend on.
		p.Postgres = pgtest.Shared(p.T).NewDatabase(p.T, "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'")
		p.UsePostgresAt(p.Postgres.URL())
	case Snowflake:
		p.snowflakeDSN, p.Snowflake = snowtest.Open(p.T)
		p.Write("warehouse.hcl", fmt.Sprintf(`warehouse "snowflake" "w" { dsn = %q }`, p.snowflakeDSN))
	}
}

// UsePostgresAt writes the block of a PostgreSQL warehouse with this URL.
func (p *Project) UsePostgresAt(url string) {
	p.T.Helper()
	p.Write("warehouse.hcl", fmt.Sprintf(`warehouse "postgres" "w" { url = %q }`, url))
}

// ByHand changes the warehouse behind Chronoform's back.
func (p *Project) ByHand(statement string) {
	p.T.Helper()
	switch p.Warehouse {
	case Postgres:
		p.Postgres.Exec(statement)
	case Snowflake:
		snowtest.Exec(p.T, p.snowflakeDSN, statement)
	default:
		p.Must(ExecDuckDB(filepath.Join(p.Dir, "warehouse.duckdb"), statement))
	}
}

// ExecDuckDB runs a script in the DuckDB file at a path, or in memory if the path is empty.
func ExecDuckDB(path, script string) error {
	return withDuckDB(path, func(s warehouse.Session) error {
		_, err := s.Exec(context.Background(), script)
		return err
	})
}

func withDuckDB(path string, use func(warehouse.Session) error) (err error) {
	ctx := context.Background()
	w, err := duckdb.Open(ctx, duckdb.Options{Path: path}, Either(path == "", warehouse.Read, warehouse.Write))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	s, err := w.Session(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	return use(s)
}
