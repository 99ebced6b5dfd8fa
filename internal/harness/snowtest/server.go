// Package snowtest gives tests a Snowflake database: a real one if CHRONOFORM_TEST_SNOWFLAKE holds a DSN,
// and else a loopback server that speaks Snowflake's HTTP protocol and executes on DuckDB.
//
// README.md lists the rules of Snowflake that the server enforces.
//
// Only tests and the harness may import it. Of the project it may import only planner/dialect.
package snowtest

import (
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2" // The engine.
	"github.com/snowflakedb/gosnowflake"
)

// Password is that of the user in DSN.
const Password = "pw-0f-the-test"

// Request is one round trip with SQL.
type Request struct {
	SQL string
	// Tag is the request's QUERY_TAG.
	Tag string
}

// Login is what a client sends to open a session.
type Login struct {
	Authenticator, Password, Token string
	Parameters                     map[string]any `json:"SESSION_PARAMETERS"`
}

// Server is a loopback Snowflake with one database.
type Server struct {
	t    testing.TB
	http *httptest.Server
	db   *sql.DB
	// writing is held by each transaction, and by each write outside one. Snowflake locks by table.
	writing chan struct{}

	mu       sync.Mutex
	sessions map[string]*session
	requests []Request
	logins   []Login
	roles    []string
	// grants holds the roles that may use each schema, and read each table or view.
	grants map[string][]string
	// lockOrder holds the pairs of tables that some transaction has locked in that order.
	lockOrder map[[2]string]bool
	// skew is how far Pass has put the clock ahead.
	skew         time.Duration
	before       func(Request) error
	loginFailure *Failure
}

// accountVariable holds the DSN of a real account, if the tests are to use one.
const accountVariable = "CHRONOFORM_TEST_SNOWFLAKE"

// SkipOnRealAccount skips a test that needs the loopback server, if Open would not start one.
func SkipOnRealAccount(t testing.TB) {
	t.Helper()
	if os.Getenv(accountVariable) != "" {
		t.Skip("it needs the loopback server")
	}
}

// Open returns the DSN of a new database, and its server unless that is the real one.
func Open(t testing.TB) (string, *Server) {
	t.Helper()
	disablePlatformDetection(t)
	dsn := os.Getenv(accountVariable)
	if dsn == "" {
		s := Start(t)
		return s.DSN(), s
	}
	config, err := gosnowflake.ParseDSN(dsn)
	if err != nil {
		t.Fatal(accountVariable + " is not a DSN")
	}
	name := "CHRONOFORM_TEST_" + rand.Text()
	Exec(t, dsn, "CREATE DATABASE "+name)
	t.Cleanup(func() { Exec(t, dsn, "DROP DATABASE "+name) })
	config.Database = name
	own, err := gosnowflake.DSN(config)
	if err != nil {
		t.Fatal(err)
	}
	return own, nil
}

// Exec runs a statement as a user would.
func Exec(t testing.TB, dsn, statement string) {
	t.Helper()
	db, err := sql.Open("snowflake", dsn)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close() //nolint:errcheck // The statement has committed by then.
	if _, err := db.Exec(statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

// disablePlatformDetection keeps the driver from asking the clouds' metadata services where it runs.
func disablePlatformDetection(t testing.TB) {
	t.Helper()
	if err := os.Setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true"); err != nil {
		t.Fatal(err)
	}
}

// Start runs a loopback server until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	disablePlatformDetection(t)
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false&threads=1")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := db.Exec("SET GLOBAL TimeZone = 'UTC';" + macros); err != nil {
		t.Fatal(err)
	}
	db.SetMaxIdleConns(0)
	s := &Server{
		t:         t,
		db:        db,
		writing:   make(chan struct{}, 1),
		sessions:  map[string]*session{},
		grants:    map[string][]string{},
		lockOrder: map[[2]string]bool{},
	}
	s.http = httptest.NewServer(s)
	t.Cleanup(s.close)
	return s
}

func (s *Server) close() {
	s.Pass(0)
	s.http.Close()
	for _, open := range s.sessions {
		open.close()
	}
	_ = s.db.Close() // It is in memory.
	// The statements are kept for an independent parser.
	if dir := os.Getenv("CHRONOFORM_TEST_SNOWFLAKE_SQL"); dir != "" {
		encoded, _ := json.Marshal(s.requests)
		if err := os.WriteFile(filepath.Join(dir, rand.Text()+".json"), encoded, 0o600); err != nil {
			s.t.Error(err)
		}
	}
}

// Redirect points the driver at this server.
func (s *Server) Redirect(config *gosnowflake.Config) {
	config.Protocol = "http"
	config.Host = "127.0.0.1"
	config.Port = s.http.Listener.Addr().(*net.TCPAddr).Port
	config.DisableOCSPChecks = true
}

// DSN logs in with Password.
func (s *Server) DSN() string {
	return fmt.Sprintf("tester:%s@%s/warehouse?account=test&protocol=http&disableOCSPChecks=true&disableTelemetry=true",
		Password, s.http.Listener.Addr())
}

func (s *Server) locked(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

// Requests returns all requests so far.
func (s *Server) Requests() (list []Request) {
	s.locked(func() { list = slices.Clone(s.requests) })
	return list
}

// Logins returns all logins so far.
func (s *Server) Logins() (list []Login) {
	s.locked(func() { list = slices.Clone(s.logins) })
	return list
}

// Granted reports whether a table or view, written SCHEMA.NAME, has grants.
func (s *Server) Granted(name string) bool { return len(s.Grantees(name)) > 0 }

// Before sets what sees each request first. An error fails the request.
func (s *Server) Before(see func(Request) error) { s.locked(func() { s.before = see }) }

// Failure is an error with Snowflake's number. Before can return one, and so can Fail.
type Failure struct{ Code, Message string }

func (f Failure) Error() string { return f.Message }

// Fail gives a failure for each request that has this text.
func (s *Server) Fail(text string, failure Failure) {
	s.Before(func(r Request) error {
		if strings.Contains(r.SQL, text) {
			return failure
		}
		return nil
	})
}

// FailTransiently gives an internal error for each request that has this text.
func (s *Server) FailTransiently(text string) {
	s.Fail(text, Failure{Code: "000603", Message: "SQL execution internal error"})
}

// EndSessions makes all open sessions fail each request from now on, as sessions do whose tokens have expired.
func (s *Server) EndSessions() {
	s.Pass(0)
	s.locked(func() {
		for _, open := range s.sessions {
			open.ended = true
		}
	})
}

// RefuseLogins gives each login a failure, or lets logins in again if that is nil.
func (s *Server) RefuseLogins(failure *Failure) { s.locked(func() { s.loginFailure = failure }) }

// Pass lets time pass, in which Snowflake aborts the transactions that are open.
func (s *Server) Pass(d time.Duration) {
	var sessions []*session
	s.locked(func() {
		s.skew += d
		sessions = slices.Collect(maps.Values(s.sessions))
	})
	var group sync.WaitGroup
	for _, open := range sessions { // One may be waiting for another's transaction.
		group.Go(open.abort)
	}
	group.Wait()
}

// reply is the body of every answer.
type reply struct {
	Success bool    `json:"success"`
	Code    string  `json:"code,omitempty"`
	Message string  `json:"message,omitempty"`
	Data    *result `json:"data"`
}

func refusal(code, message string) reply {
	return reply{Code: code, Message: message, Data: &result{SQLState: "42000"}}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Data       Login
		SQLText    string
		Parameters struct {
			Count int    `json:"MULTI_STATEMENT_COUNT"`
			Tag   string `json:"QUERY_TAG"`
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&body) // Some requests have none.
	_, id, _ := strings.Cut(strings.TrimSuffix(r.Header.Get("Authorization"), `"`), `"`)
	var open *session
	s.locked(func() { open = s.sessions[id] })
	answer := reply{Success: true}
	switch r.URL.Path {
	case "/session/v1/login-request":
		answer = s.logIn(body.Data)
	case "/queries/v1/query-request":
		answer = open.request(Request{SQL: body.SQLText, Tag: body.Parameters.Tag}, body.Parameters.Count)
	case "/session":
		open.close()
	case "/queries/v1/abort-request":
		// The statement runs to its end, as one may that is cancelled too late.
	default:
		s.t.Errorf("the driver has asked for %s", r.URL.Path)
	}
	if answer.Data != nil {
		answer.Data.QueryID = "query-" + rand.Text()
	}
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

func (s *Server) logIn(login Login) reply {
	var refused *Failure
	s.locked(func() {
		s.logins = append(s.logins, login)
		refused = s.loginFailure
	})
	if login.Token == "" && login.Password != Password {
		return refusal("390100", "Incorrect username or password was specified.")
	}
	if refused != nil {
		return refusal(refused.Code, refused.Message)
	}
	parameters := map[string]string{
		"TIMEZONE":               "America/Los_Angeles",
		"MULTI_STATEMENT_COUNT":  "1",
		"GO_QUERY_RESULT_FORMAT": "arrow",
	}
	for name, value := range login.Parameters {
		parameters[strings.ToUpper(name)] = fmt.Sprint(value)
	}
	conn, err := s.db.Conn(background)
	if err != nil {
		return refusal("390100", err.Error())
	}
	open := &session{Server: s, conn: conn, parameters: parameters}
	if err := open.exec("SET SESSION TimeZone = '" + parameters["TIMEZONE"] + "'"); err != nil {
		return refusal("390100", err.Error())
	}
	id := rand.Text()
	s.locked(func() { s.sessions[id] = open })
	return reply{Success: true, Data: &result{Token: id, MasterToken: id, SessionID: 1}}
}
