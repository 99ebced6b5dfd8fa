package harness

import (
	"bytes"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

// PostgresSource is a project whose source.shop is a real PostgreSQL database.
type PostgresSource struct {
	*Project
	// DB is the source's database.
	DB *pgtest.Database
}

// NewPostgresSource returns a project with these blocks. Its source is a new database in the shared cluster, which a
// script has set up.
func NewPostgresSource(t testing.TB, w Warehouse, script string, blocks ...string) *PostgresSource {
	t.Helper()
	return NewPostgresSourceOn(t, w, pgtest.Shared(t), script, blocks...)
}

// NewPostgresSourceOn is NewPostgresSource for a test that needs a cluster of its own.
func NewPostgresSourceOn(
	t testing.TB, w Warehouse, cluster *pgtest.Cluster, script string, blocks ...string,
) *PostgresSource {
	t.Helper()
	s := &PostgresSource{Project: NewProject(t, w, blocks...), DB: cluster.NewDatabase(t)}
	s.DB.Exec(script)
	s.Connect(s.DB.URL())
	return s
}

// Connect writes the source's block, with a URL and more lines.
func (s *PostgresSource) Connect(url string, more ...string) {
	s.declareSource("postgres", url, more...)
}

// RunRemedy runs the SQL that a message offers as its remedy.
func (s *PostgresSource) RunRemedy(message string) {
	s.T.Helper()
	s.DB.AsSuperuser(s.OfferedSQL(message)...)
}

// ExpectMirror checks that the current rows of these tables are those at the source.
func (s *PostgresSource) ExpectMirror(tables ...string) {
	s.T.Helper()
	for _, name := range tables {
		query := "SELECT * FROM " + name
		s.Expect(query, s.DB.Exec(query)...)
	}
}

// Slots returns these columns of the database's permanent replication slots.
func (s *PostgresSource) Slots(columns string) []string {
	s.T.Helper()
	const slots = "pg_replication_slots WHERE database = current_database() AND NOT temporary"
	return s.DB.Exec("SELECT " + columns + " FROM " + slots)
}

// Pgbench writes to the source until stop is called, by a script or else by pgbench's built-in one. It returns once
// the writes are under way.
func (s *PostgresSource) Pgbench(script string) (stop func()) {
	s.T.Helper()
	args := []string{"--no-vacuum", "--client=4", "--rate=200", "--time=900"}
	if script != "" {
		args = append(args, "--file=-")
	}
	var complaints bytes.Buffer
	cmd := s.DB.Command("pgbench", append(args, s.DB.URL())...)
	cmd.Stdin = strings.NewReader(script)
	cmd.Stderr = &complaints
	s.Must(cmd.Start())
	const clients = `SELECT 1 FROM pg_stat_activity
WHERE application_name = 'pgbench' AND query <> '' AND backend_start < now() - interval '0.2 s'`
	s.DB.Await(clients)
	return func() {
		s.Must(cmd.Process.Kill())
		_ = cmd.Wait() // It was killed, so only its output can tell of a failure.
		if complaints.Len() > 0 {
			s.T.Fatalf("pgbench: %s", &complaints)
		}
		s.DB.Await("SELECT 1 WHERE NOT EXISTS (" + clients + ")")
	}
}
