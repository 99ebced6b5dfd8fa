package snowflake_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/youmark/pkcs8"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
	"github.com/chronoform/chronoform/planner"
)

const examplesDir = "../../../examples"

func TestRoundTripsTagsAndBounds(t *testing.T) {
	t.Parallel()
	snowtest.SkipOnRealAccount(t)
	p := harness.NewProject(t, harness.Snowflake, harness.Orders...)
	requestsOfAnApply := func() []snowtest.Request {
		earlier := len(p.Snowflake.Requests())
		p.Apply()
		return p.Snowflake.Requests()[earlier:]
	}
	p.WriteOrders(0, 100, 50)
	p.Apply()
	p.WriteOrders(100, 5, 50)

	reads := regexp.MustCompile(`"(CHANGES|STAGING|SERVING)"\."\w+" (AS )?r\b`)
	bounds := regexp.MustCompile(`r\.(active_to >=? TIMESTAMP '|_time >=? \(?TIMESTAMP '|_position >= '|_run > \d)`)
	trips := map[string]int{}
	for _, r := range requestsOfAnApply() {
		if !strings.HasPrefix(r.SQL, "USE SCHEMA") { // That is sent once for a connection.
			trips[r.Tag]++
		}
		if len(reads.FindAllString(r.SQL, -1)) > len(bounds.FindAllString(r.SQL, -1)) {
			t.Errorf("no literal bounds: %s", r.SQL)
		}
		if strings.HasPrefix(r.SQL, `INSERT INTO "CHANGES"`) {
			t.Errorf("rows are not loaded in bulk: %s", r.SQL)
		}
	}
	documented := map[string]int{"staging.lines": 14, "staging.orders": 19, "serving.sums": 14, "serving.fct": 21}
	for table, want := range documented {
		if got := trips["chronoform run=2 table="+table]; got != want {
			t.Errorf("%s took %d round trips, want %d", table, got, want)
		}
	}

	idle := requestsOfAnApply()
	dataTable := regexp.MustCompile(`"(CHANGES|STAGING|SERVING)"\.|JOURNAL_`)
	if len(idle) > 32 || dataTable.MatchString(fmt.Sprint(idle)) {
		t.Errorf("an idle apply made %d requests: %v", len(idle), idle)
	}
}

// The client dies at each request that can change something, in an apply that adds, retypes and purges
// a log's columns, rebuilds, creates and destroys. DuckDB, which is never interrupted, shows what must result.
func TestDeathAmidDDLIsUndone(t *testing.T) {
	t.Parallel()
	snowtest.SkipOnRealAccount(t)
	changing := regexp.MustCompile(
		`^(CREATE OR REPLACE TABLE|DROP)|;\n(COMMIT|DROP|CREATE OR REPLACE TABLE|CREATE TABLE|ALTER)`)
	before := func(p *harness.Project) {
		p.Define(harness.Staging("t", `"id"`), harness.Staging("old", `"id"`), harness.Counted)
		p.Parquet("t-1.parquet",
			"SELECT 'I' AS _op, DATE '2024-01-01' AS _time, 1 AS id, 1 AS g, 7 AS v, 'x' AS secret")
		p.File("old-1.csv", "_op,_time,id", "I,2024-01-01,1")
		p.Apply()
		p.Define(
			harness.Staging("t", `"id"`, `exclude_columns = ["secret"]`),
			harness.Staging("new", `"id"`),
			harness.Counted,
			harness.Destroyed("staging.old"))
		p.Parquet("t-2.parquet",
			"SELECT 'I' AS _op, DATE '2024-01-02' AS _time, 2 AS id, 1 AS g, 'text' AS v, 5 AS more")
		p.File("new-1.csv", "_op,_time,id", "I,2024-01-01,1")
	}
	queries := []string{
		"SELECT id, g, v, more, _op, _time, _arrival FROM changes.t",
		"SELECT lower(column_name) FROM information_schema.columns WHERE lower(table_schema) = 'changes'",
		"FROM staging.t",
		"FROM staging.new",
		"FROM serving.s",
		"SELECT lower(table_schema || '.' || table_name) FROM information_schema.tables " +
			"WHERE lower(table_name) <> 'apply_lock' AND lower(table_name) NOT LIKE 'cf%'",
	}
	reference := harness.NewEmptyProject(t, harness.DuckDB)
	before(reference)
	reference.Apply()
	want := reference.Query(queries...)

	first, stride := harness.Sample(6)
	for limit, died := first+1, true; died; limit += stride {
		p := harness.NewProject(t, harness.Snowflake)
		before(p)
		server := p.Snowflake
		var changes atomic.Int64
		server.Before(func(r snowtest.Request) error {
			if changing.MatchString(r.SQL) {
				changes.Add(1)
			}
			if changes.Load() > int64(limit) {
				return errors.New("gone")
			}
			return nil
		})
		opened, err := p.TryOpen(warehouse.Write)
		p.Must(err)
		plan, _ := opened.Plan(context.Background(), planner.Request{})
		_, err = opened.Apply(context.Background(), plan, harness.OneAtATime)
		died = errors.Join(err, opened.Close()) != nil
		server.Before(nil)
		server.Pass(10 * time.Minute)
		p.Apply()
		for i, got := range p.Query(queries...) {
			if !slices.Equal(got.Rows, want[i].Rows) {
				t.Fatalf("after a death at change %d, %s gives %q, want %q", limit, queries[i], got.Rows, want[i].Rows)
			}
		}
		if !died && limit < 15 {
			t.Errorf("only %d changes were seen", limit)
		}
	}
}

func TestTransactionAbortedAsIdleCommitsNothing(t *testing.T) {
	t.Parallel()
	snowtest.SkipOnRealAccount(t)
	p := harness.NewCounter(t, harness.Snowflake)
	p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
		if strings.HasPrefix(statement, `INSERT INTO "SERVING"`) {
			p.Snowflake.Pass(0)
		}
		return statement, nil
	}}
	p.Fails("lost the warehouse's lock or its transaction")
	p.ExpectTimeline("serving.s", "1,2,01-01,open")
	p.Spy = nil
	p.Apply()
	p.ExpectCounted()
}

func TestTransactionAbortedJustBeforeItsCommitIsNoSuccess(t *testing.T) {
	t.Parallel()
	snowtest.SkipOnRealAccount(t)
	p := harness.NewCounter(t, harness.Snowflake)
	server := p.Snowflake
	server.Before(func(r snowtest.Request) error {
		if strings.HasSuffix(r.SQL, "COMMIT") && strings.HasSuffix(r.Tag, "source.erp") {
			server.Pass(0)
		}
		return nil
	})
	p.Fails("lost the warehouse's lock or its transaction")
	server.Before(nil)
	p.Apply()
	p.ExpectCounted()
}

// The loopback server multiplies exactly, so only the SQL can show this.
func TestProductKeepsItsScale(t *testing.T) {
	t.Parallel()
	snowtest.SkipOnRealAccount(t)
	p := harness.NewProject(t, harness.Snowflake,
		harness.Staging("t", `"id"`, `types = { rate = "decimal(10,8)" }`),
		harness.Serving("select", "s", "from = staging.t", "columns = { v = rate * rate }"))
	p.File("t-1.csv", "_op,_time,id,rate", "I,2024-01-01,1,0.00000001")
	p.Apply()
	harness.Contains(t, fmt.Sprint(p.Snowflake.Requests()), ",16)) * ")
	p.Expect("SELECT v FROM s", "0.0000000000000001")
}

func TestRebuildCopiesGrants(t *testing.T) {
	t.Parallel()
	snowtest.SkipOnRealAccount(t)
	p := harness.NewCounter(t, harness.Snowflake)
	names := []string{"CHANGES.T", "STAGING.T", "STAGING.T_CURRENT"}
	p.ByHand("CREATE ROLE analyst")
	for _, name := range names {
		p.ByHand("GRANT SELECT ON TABLE " + name + " TO ROLE analyst")
	}
	p.Define(harness.Staging("t", `"id"`, `exclude_columns = ["g"]`))
	harness.ExpectActions(t, p.Apply().Plan, "rebuild t, destroy s")
	for _, name := range names {
		if !p.Snowflake.Granted(name) {
			t.Errorf("%s has lost its grants", name)
		}
	}
}

// loggingIn returns a project that reaches a loopback server with these attributes in its warehouse block.
func loggingIn(t *testing.T, server *snowtest.Server, attributes string) *harness.Project {
	p := harness.NewProject(t, harness.DuckDB, `warehouse "snowflake" "w" {
  account  = "org-test"
  user     = "loader"
  database = "warehouse"
`+attributes+"\n}")
	p.Hooks.AdjustSnowflake = server.Redirect
	return p
}

func TestSnowflakeLogins(t *testing.T) {
	t.Parallel()
	server := snowtest.Start(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	keyAttribute := func(kind string, passphrase []byte) string {
		der, err := pkcs8.MarshalPrivateKey(key, passphrase, nil)
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("private_key = %q\n", pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	encrypted := keyAttribute("ENCRYPTED PRIVATE KEY", []byte("a-passphrase"))
	for attributes, authenticator := range map[string]string{
		keyAttribute("PRIVATE KEY", nil):                      "SNOWFLAKE_JWT",
		encrypted + `private_key_passphrase = "a-passphrase"`: "SNOWFLAKE_JWT",
		"token = \"a-token\"\n password = null":               "PROGRAMMATIC_ACCESS_TOKEN",
		`password = "` + snowtest.Password + `"`:              "",
	} {
		loggingIn(t, server, attributes).Open(warehouse.Read, func(*executor.Project) {})
		logins := server.Logins()
		login := logins[len(logins)-1]
		if login.Authenticator != authenticator || login.Parameters["TIMEZONE"] != "UTC" {
			t.Errorf("the login is %+v, want %s", login, authenticator)
		}
		if authenticator != "SNOWFLAKE_JWT" {
			continue
		}
		if _, err := jwt.Parse(login.Token, func(*jwt.Token) (any, error) { return &key.PublicKey, nil }); err != nil {
			t.Error(err)
		}
	}
	for attributes, want := range map[string]string{
		encrypted + `private_key_passphrase = "a-secret"`: "with the right private_key_passphrase",
		`private_key = "a-secret"`:                        "not in PEM form",
		`password = "a-secret"`:                           "Incorrect username or password",
	} {
		_, err := loggingIn(t, server, attributes).TryOpen(warehouse.Read)
		harness.Contains(t, fmt.Sprint(err), want)
		if strings.Contains(fmt.Sprint(err), "a-secret") {
			t.Errorf("the secret is in: %v", err)
		}
	}
}

func TestSnowflakeExample(t *testing.T) {
	t.Parallel()
	db := mssqltest.Simulate(t)
	server := snowtest.Start(t)
	dev := harness.NewEmptyProject(t, harness.DuckDB)
	dev.Must(os.CopyFS(dev.Dir, os.DirFS(filepath.Join(examplesDir, "snowflake"))))
	dev.Must(os.RemoveAll(filepath.Join(dev.Dir, "dev.duckdb")))
	billing := "billing_url=" + harness.ExampleReaderURL(db)
	dev.Loading.Vars = []string{billing}

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	dev.Must(err)
	der, err := pkcs8.MarshalPrivateKey(key, nil, nil)
	dev.Must(err)
	encoded := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	production := dev.Twin()
	production.Hooks.AdjustSnowflake = server.Redirect
	production.Loading.Warehouse = "production"
	production.Loading.Vars = []string{"snowflake_account=org-test", "snowflake_key=" + string(encoded), billing}

	for _, step := range []struct {
		script string
		want   []string
	}{
		{"setup.sql", []string{"101,280.0000", "102,300.0000"}},
		{"changes.sql", []string{"101,250.0000", "102,0.0000"}},
	} {
		dev.RunExampleScript(db, filepath.Join(examplesDir, "sqlserver", step.script))
		for _, p := range []*harness.Project{dev, production} {
			p.Apply()
			p.Expect("SELECT invoiceid, outstanding FROM fct_invoice", step.want...)
		}
	}
	if !strings.Contains(fmt.Sprint(server.Requests()), "COPY INTO") {
		t.Error("production was not on Snowflake")
	}
}
