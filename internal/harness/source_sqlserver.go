package harness

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness/mssqltest"
)

// SQLServerSource is a project whose source.shop is a SQL Server database.
type SQLServerSource struct {
	*Project
	// DB is the source's database.
	DB *mssqltest.Database
}

// OneCapturedTable creates a table t with two rows on SQL Server.
const OneCapturedTable = "CREATE TABLE t (id int PRIMARY KEY, v nvarchar(20)); INSERT INTO t VALUES (1, 'a'), (2, 'b');"

// ReaderRights grants the project's login all that it needs.
const ReaderRights = `GRANT SELECT ON SCHEMA::dbo TO $user;
GRANT SELECT ON SCHEMA::cdc TO $user;
GRANT VIEW DATABASE STATE TO $user`

// EnableCDC returns the statement that gives a table of dbo a capture instance. Each option starts with a comma.
func EnableCDC(table string, options ...string) string {
	const call = "EXEC sys.sp_cdc_enable_table @source_schema = 'dbo', @source_name = '%s', @role_name = NULL%s;"
	return fmt.Sprintf(call, table, strings.Join(options, ""))
}

// NewSQLServerSource returns a project with these blocks. Its source is a new database, in which a script has created
// a table t, for which CDC is then enabled. The server is a real one if CHRONOFORM_TEST_SQLSERVER names one.
func NewSQLServerSource(t testing.TB, w Warehouse, script string, blocks ...string) *SQLServerSource {
	t.Helper()
	return NewSQLServerSourceOn(t, w, mssqltest.Open(t), script, blocks...)
}

// NewSimulatedSource is NewSQLServerSource for a test that steers the simulator.
func NewSimulatedSource(t testing.TB, w Warehouse, script string, blocks ...string) *SQLServerSource {
	t.Helper()
	return NewSQLServerSourceOn(t, w, mssqltest.Simulate(t), script, blocks...)
}

// NewSQLServerSourceOn is NewSQLServerSource for a database that the test has opened.
func NewSQLServerSourceOn(
	t testing.TB, w Warehouse, db *mssqltest.Database, script string, blocks ...string,
) *SQLServerSource {
	t.Helper()
	s := &SQLServerSource{Project: NewProject(t, w, blocks...), DB: db}
	s.Exec("EXEC sys.sp_cdc_enable_db", script, EnableCDC("t"), ReaderRights)
	s.Connect(db.URL())
	return s
}

// Connect writes the source's block, with a URL and more lines.
func (s *SQLServerSource) Connect(url string, more ...string) {
	s.declareSource("sqlserver", url, more...)
}

// Exec runs batches at the source, and lets the capture job read them.
func (s *SQLServerSource) Exec(batches ...string) {
	s.T.Helper()
	s.DB.Exec(batches...)
	s.DB.CatchUp()
}

// RunRemedy runs the SQL that a message offers as its remedy.
func (s *SQLServerSource) RunRemedy(message string) {
	s.T.Helper()
	s.Exec(s.OfferedSQL(message)...)
}

// ExpectMirror checks that the current rows of t are those at the source.
func (s *SQLServerSource) ExpectMirror() {
	s.T.Helper()
	const query = "SELECT * FROM t"
	s.Expect(query, s.DB.Exec(query)...)
}

// ExampleReaderURL returns the URL of the login that RunExampleScript creates from examples/sqlserver/setup.sql.
func ExampleReaderURL(db *mssqltest.Database) string {
	return strings.Replace(db.URL(), "//", "//example_", 1)
}

// RunExampleScript runs a sqlcmd script of examples/sqlserver, and lets the capture job read it. Logins belong to the
// whole server, so the example's login gets a name that no other database has.
func (p *Project) RunExampleScript(db *mssqltest.Database, path string) {
	p.T.Helper()
	login := strings.NewReplacer("$(READER_PASSWORD)", mssqltest.Password, " chronoform", " example_$user")
	script := login.Replace(string(p.ReadFile(path)))
	const endOfBatch = "\nGO\n"
	db.Exec(strings.Split(strings.TrimSuffix(script, endOfBatch), endOfBatch)...)
	db.CatchUp()
}
