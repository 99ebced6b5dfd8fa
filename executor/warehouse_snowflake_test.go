package executor_test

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
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
	"github.com/chronoform/chronoform/planner"
)

// onLoopbackSnowflake is for what only the loopback server can show.
func onLoopbackSnowflake(t *testing.T, test func(*testing.T)) {
	if t.Parallel(); os.Getenv("CHRONOFORM_TEST_SNOWFLAKE") != "" {
		t.Skip("it needs the loopback server")
	}
	onServer(t, hclspec.Snowflake, test)
}

func TestRoundTripsTagsAndBounds(t *testing.T) {
	onLoopbackSnowflake(t, func(t *testing.T) {
		p := newProject(t, shopHistory...)
		p.writeShopHistory(0, 100, 50)
		p.apply()
		server := p.backend().snowflake
		p.writeShopHistory(100, 5, 50)
		seen := len(server.Requests())
		p.apply()
		trips := map[string]int{}
		bounded := regexp.MustCompile(`r\.(active_to >=? TIMESTAMP '|_time >=? TIMESTAMP '|_position >= '|_run > \d)`)
		for _, r := range server.Requests()[seen:] {
			if !strings.HasPrefix(r.SQL, "USE SCHEMA") { // That is once for a connection.
				trips[r.Tag]++
			}
			if reads := len(regexp.MustCompile(`"(CHANGES|STAGING|SERVING)"\."\w+" (AS )?r\b`).FindAllString(r.SQL, -1)); reads > len(bounded.FindAllString(r.SQL, -1)) {
				t.Errorf("no literal bounds: %s", r.SQL)
			}
			if strings.HasPrefix(r.SQL, `INSERT INTO "CHANGES"`) {
				t.Errorf("rows are not loaded in bulk: %s", r.SQL)
			}
		}
		for table, want := range map[string]int{"staging.lines": 14, "staging.orders": 19, "serving.sums": 14, "serving.fct": 19} { // As in the docs.
			if got := trips["chronoform run=2 table="+table]; got != want {
				t.Errorf("%s took %d round trips, want %d", table, got, want)
			}
		}
		seen = len(server.Requests())
		p.apply()
		if idle := server.Requests()[seen:]; len(idle) > 32 || regexp.MustCompile(`"(CHANGES|STAGING|SERVING)"\.|JOURNAL_`).MatchString(fmt.Sprint(idle)) {
			t.Errorf("an idle apply made %d requests: %v", len(idle), idle)
		}
	})
}

// The client dies at each request that can change something, in an apply that adds, retypes and purges
// a log's columns, rebuilds, creates and destroys. DuckDB, which is never interrupted, shows what must result.
func TestDeathAmidDDLIsUndone(t *testing.T) {
	onLoopbackSnowflake(t, func(t *testing.T) {
		changing := regexp.MustCompile(`^(CREATE OR REPLACE TABLE|DROP)|;\n(COMMIT|DROP|CREATE OR REPLACE TABLE|CREATE TABLE|ALTER)`)
		before := func(p *project) {
			p.define(staging("t", `"id"`), staging("old", `"id"`), counted)
			p.parquet("t-1.parquet", "SELECT 'I' AS _op, DATE '2024-01-01' AS _time, 1 AS id, 1 AS g, 7 AS v, 'x' AS secret")
			p.file("old-1.csv", "_op,_time,id", "I,2024-01-01,1")
			p.apply()
			p.define(staging("t", `"id"`, `exclude_columns = ["secret"]`), staging("new", `"id"`), counted, "removed {\n from = staging.old\n destroy = true\n}")
			p.parquet("t-2.parquet", "SELECT 'I' AS _op, DATE '2024-01-02' AS _time, 2 AS id, 1 AS g, 'text' AS v, 5 AS more")
			p.file("new-1.csv", "_op,_time,id", "I,2024-01-01,1")
		}
		queries := []string{"SELECT id, g, v, more, _op, _time, _arrival FROM changes.t",
			"SELECT lower(column_name) FROM information_schema.columns WHERE lower(table_schema) = 'changes'", "FROM staging.t", "FROM staging.new", "FROM serving.s",
			"SELECT lower(table_schema || '.' || table_name) FROM information_schema.tables WHERE lower(table_name) <> 'apply_lock' AND lower(table_name) NOT LIKE 'cf%'"}
		reference := &project{t: onDuckDB{t}, dir: t.TempDir()}
		before(reference)
		reference.apply()
		want := reference.query(queries...)

		first, stride := sample(t, 6)
		for limit, died := first+1, true; died; limit += stride {
			p := newProject(t)
			before(p)
			server := p.backend().snowflake
			var changes atomic.Int64
			server.Before(func(r snowtest.Request) error {
				if changing.MatchString(r.SQL) {
					changes.Add(1)
				}
				return either(changes.Load() > int64(limit), errors.New("gone"), nil)
			})
			opened, err := p.tryOpen(warehouse.Write)
			p.must(err)
			plan, _ := opened.Plan(context.Background(), planner.Request{})
			_, err = opened.Apply(context.Background(), plan, oneAtATime)
			died = errors.Join(err, opened.Close()) != nil
			server.Before(nil)
			server.Pass(10 * time.Minute)
			p.apply()
			for i, got := range p.query(queries...) {
				if !slices.Equal(got.rows, want[i].rows) {
					t.Fatalf("after a death at change %d, %s gives %q, want %q", limit, queries[i], got.rows, want[i].rows)
				}
			}
			if !died && limit < 15 {
				t.Errorf("only %d changes were seen", limit)
			}
		}
	})
}

// onDuckDB takes a test's project off the server.
type onDuckDB struct{ reporter }

func (onDuckDB) Name() string { return "" }

func TestTransactionAbortedAsIdleCommitsNothing(t *testing.T) {
	onLoopbackSnowflake(t, func(t *testing.T) {
		p := newCounter(t)
		p.spy = &spy{before: func(statement string) (string, error) {
			if strings.HasPrefix(statement, `INSERT INTO "SERVING"`) {
				p.backend().snowflake.Pass(0)
			}
			return statement, nil
		}}
		p.fails("lost the warehouse's lock or its transaction")
		p.expectTimeline("serving.s", "1,2,01-01,open")
		p.spy = nil
		p.apply()
		p.expectCounted()
	})
}

func TestTransactionAbortedJustBeforeItsCommitIsNoSuccess(t *testing.T) {
	onLoopbackSnowflake(t, func(t *testing.T) {
		p := newCounter(t)
		server := p.backend().snowflake
		server.Before(func(r snowtest.Request) error {
			if strings.HasSuffix(r.SQL, "COMMIT") && strings.HasSuffix(r.Tag, "source.erp") {
				server.Pass(0)
			}
			return nil
		})
		p.fails("lost the warehouse's lock or its transaction")
		server.Before(nil)
		p.apply()
		p.expectCounted()
	})
}

// The loopback server multiplies exactly, so only the SQL can show this.
func TestProductKeepsItsScale(t *testing.T) {
	onLoopbackSnowflake(t, func(t *testing.T) {
		p := newProject(t, staging("t", `"id"`, `types = { rate = "decimal(10,8)" }`), "serving \"select\" \"s\" {\n from = staging.t\n columns = { v = rate * rate }\n}")
		p.file("t-1.csv", "_op,_time,id,rate", "I,2024-01-01,1,0.00000001")
		p.apply()
		contains(t, fmt.Sprint(p.backend().snowflake.Requests()), ",16)) * ")
		p.expect("SELECT v FROM s", "0.0000000000000001")
	})
}

func TestRebuildCopiesGrants(t *testing.T) {
	onLoopbackSnowflake(t, func(t *testing.T) {
		p := newCounter(t)
		names := []string{"CHANGES.T", "STAGING.T", "STAGING.T_CURRENT"}
		for _, name := range names {
			p.byHand("GRANT SELECT ON TABLE " + name + " TO ROLE analyst")
		}
		p.define(staging("t", `"id"`, `exclude_columns = ["g"]`))
		expectActions(t, p.apply().plan, "rebuild t, destroy s")
		for _, name := range names {
			if !p.backend().snowflake.Granted(name) {
				t.Errorf("%s has lost its grants", name)
			}
		}
	})
}

// loggingIn returns a project that reaches a loopback server with these attributes.
func loggingIn(t *testing.T, server *snowtest.Server, attributes string) *project {
	p := newProject(t, "warehouse \"snowflake\" \"w\" {\n account = \"org-test\"\n user = \"loader\"\n database = \"warehouse\"\n"+attributes+"\n}")
	p.hooks.AdjustSnowflake = server.Redirect
	return p
}

func TestSnowflakeLogins(t *testing.T) {
	t.Parallel()
	server := snowtest.Start(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	spelled := func(kind string, passphrase []byte) string {
		der, err := pkcs8.MarshalPrivateKey(key, passphrase, nil)
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("private_key = %q\n", pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	encrypted := spelled("ENCRYPTED PRIVATE KEY", []byte("a-passphrase"))
	for attributes, authenticator := range map[string]string{
		spelled("PRIVATE KEY", nil):                           "SNOWFLAKE_JWT",
		encrypted + `private_key_passphrase = "a-passphrase"`: "SNOWFLAKE_JWT",
		"token = \"a-token\"\n password = null":               "PROGRAMMATIC_ACCESS_TOKEN",
		`password = "` + snowtest.Password + `"`:              "",
	} {
		loggingIn(t, server, attributes).open(warehouse.Read, func(*executor.Project) {})
		logins := server.Logins()
		login := logins[len(logins)-1]
		if login.Authenticator != authenticator || login.Parameters["TIMEZONE"] != "UTC" {
			t.Errorf("the login is %+v, want %s", login, authenticator)
		}
		if _, err := jwt.Parse(login.Token, func(*jwt.Token) (any, error) { return &key.PublicKey, nil }); err != nil && authenticator == "SNOWFLAKE_JWT" {
			t.Error(err)
		}
	}
	for attributes, want := range map[string]string{
		encrypted + `private_key_passphrase = "a-secret"`: "with the right private_key_passphrase",
		`private_key = "a-secret"`:                        "not in PEM form",
		`password = "a-secret"`:                           "Incorrect username or password",
	} {
		_, err := loggingIn(t, server, attributes).tryOpen(warehouse.Read)
		if contains(t, fmt.Sprint(err), want); strings.Contains(fmt.Sprint(err), "a-secret") {
			t.Errorf("the secret is in: %v", err)
		}
	}
}

func TestSnowflakeExample(t *testing.T) {
	t.Parallel()
	db, server, p := mssqltest.Simulate(t), snowtest.Start(t), &project{t: t, dir: t.TempDir()}
	p.must(os.CopyFS(p.dir, os.DirFS("../examples/snowflake")))
	p.must(os.RemoveAll(filepath.Join(p.dir, "dev.duckdb")))
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	p.must(err)
	der, err := pkcs8.MarshalPrivateKey(key, nil, nil)
	p.must(err)
	p.hooks.AdjustSnowflake = server.Redirect
	p.loading.Vars = []string{"billing_url=" + exampleReader(db)}
	for _, script := range []string{"setup.sql", "changes.sql"} {
		p.runExampleScript(db, script)
		p.apply()
		production := *p
		production.loading = hclspec.Options{Warehouse: "production", Vars: append([]string{"snowflake_account=org-test",
			"snowflake_key=" + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))}, p.loading.Vars...)}
		production.apply()
		for _, each := range []*project{p, &production} {
			each.expect("SELECT invoiceid, outstanding FROM fct_invoice", either(script == "setup.sql", []string{"101,280.0000", "102,300.0000"}, []string{"101,250.0000", "102,0.0000"})...)
		}
	}
	if !strings.Contains(fmt.Sprint(server.Requests()), "COPY INTO") {
		t.Error("production was not on Snowflake")
	}
}
