package executor_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/inspect"
)

// The loopback server fails any test that breaks one of its rules. These tests reach each of the rules on purpose.

func onSnowflake(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	onServer(t, hclspec.Snowflake, test)
}

// browse runs a query in the warehouse itself.
func (p *project) browse(text string) (rows []string, err error) {
	p.open(warehouse.Read, func(opened *executor.Project) {
		query, failure := opened.NewQuery(context.Background(), text, inspect.Moment{})
		p.must(failure)
		var result table
		err = opened.Browse(context.Background(), query, &result)
		rows = result.rows
	})
	return rows, err
}

func TestSnowflakeFirstApplyCreatesTheSchemas(t *testing.T) {
	onSnowflake(t, func(t *testing.T) {
		p := newCounter(t)
		p.apply()
		p.expectCounted()
	})
}

func TestSnowflakeQueryCannotChainAWrite(t *testing.T) {
	onSnowflake(t, func(t *testing.T) {
		p := newCounter(t)
		p.apply()
		p.write("warehouse.hcl", strings.Replace(string(p.readFixture(p.dir, "warehouse.hcl")), "?", "?MULTI_STATEMENT_COUNT=0&", 1))
		for _, write := range []string{"SELECT 1 ->> DROP TABLE serving.s", "SELECT 1; DROP TABLE serving.s",
			"SELECT '\\'' -- '\n->> DROP TABLE serving.s"} {
			if _, err := p.browse(write); err == nil {
				t.Errorf("%s was run", write)
			}
		}
		rows, err := p.browse("SELECT '->>' -- ->>")
		p.must(err)
		expectRows(t, rows, "->>")
		p.expectCounted()
	})
}

func TestSnowflakeBeforeImagesWithoutPositions(t *testing.T) {
	onSnowflake(t, func(t *testing.T) {
		p := newProject(t, staging("t", `"id"`))
		p.file("t-1.csv", "_op,_time,id,v", "I,2024-01-01,1,a", "update_postimage,2024-01-02,1,b", "update_preimage,2024-01-02,1,a",
			"update_preimage,2024-01-03,1,b", "update_postimage,2024-01-03,2,b")
		p.apply()
		p.expectTimeline("staging.t", "1,a,01-01,01-02", "1,b,01-02,01-03", "2,b,01-03,open")
	})
}

func TestSnowflakeTextHasNoCollationAndItsFullLength(t *testing.T) {
	onSnowflake(t, func(t *testing.T) {
		p := newProject(t, staging("t", `"id"`, bySnapshots, `types = { id = "text", raw = "binary" }`))
		if server := p.backend().snowflake; server == nil {
			name, err := p.browse("SELECT CURRENT_DATABASE()")
			p.must(err)
			p.byHand("ALTER DATABASE " + name[0] + " SET DEFAULT_DDL_COLLATION = 'en-ci'")
		}
		p.file("t-2024-01-01.csv", "id,v,raw", "a,x,0x01", "A,x,0x02", ",x,")
		p.apply()
		p.file("t-2024-01-02.csv", "id,v,raw,added", "a,X,0x01,", "A,x,0x02,")
		p.apply()
		p.expect("SELECT id, v FROM staging.t", "a,x", "a,X", "A,x", ",x")
	})
}

func TestSnowflakeStepsLockTheStateInOneOrder(t *testing.T) {
	onSnowflake(t, func(t *testing.T) {
		p := newCounter(t)
		p.apply()
		p.define(staging("t", `"id"`), strings.Replace(counted, `"s"`, `"other"`, 1))
		expectActions(t, p.apply().plan, "create other, destroy s")
	})
}

func TestSnowflakeVersionIDIsTheSameInEachZone(t *testing.T) {
	onSnowflake(t, func(t *testing.T) {
		p := newProject(t, staging("t", `"at"`))
		p.file("t-1.csv", "_op,_time,at", "I,2024-01-01,2024-01-01T10:00:00+0530")
		p.apply()
		p.byHand("CREATE TABLE staging.seen AS SELECT _version_id FROM staging.t_changes") // In the account's zone.
		rows, err := p.browse("SELECT t.\"AT\" FROM staging.t_changes t JOIN staging.seen s ON s._version_id = t._version_id")
		p.must(err)
		expectRows(t, rows, "2024-01-01 04:30:00+00")
	})
}

func TestSnowflakeQueryShowsExactValues(t *testing.T) {
	onSnowflake(t, func(t *testing.T) {
		const values = "0.30000000000000004,1969-12-31 23:59:59.25,99999999999999999999999999999999.999999,-0.05,10:00:00.5,1900-01-02"
		p := newProject(t, staging("t", `"id"`, `types = { a = "double" }`))
		p.file("t-1.csv", "_op,_time,id,a,b,c,d,e,f", "I,2024-01-01,1,"+values)
		p.apply()
		rows, err := p.browse("SELECT a, b, c, d, e, f FROM t")
		p.must(err)
		expectRows(t, rows, values)
	})
}

func TestErrorWithinABatch(t *testing.T) {
	onLoopbackSnowflake(t, func(t *testing.T) {
		p := newCounter(t)
		server := p.backend().snowflake
		var once sync.Once
		server.Before(func(r snowtest.Request) (err error) {
			if strings.Contains(r.SQL, `CREATE OR REPLACE TABLE "SERVING"."S" CLONE`) {
				once.Do(func() {
					err = snowtest.Failure{Code: "000625", Message: "Statement 'x' has locked table 'S' in transaction 1"}
				})
			}
			return err
		})
		p.apply()
		p.expectCounted()

		server.Fail("CLONE", snowtest.Failure{Code: "003001", Message: "Insufficient privileges to operate on schema 'SERVING'"})
		p.define(staging("t", `"id"`), strings.Replace(counted, "n = count()", "n = count(), top = max(id)", 1))
		failure := p.try(t.Context(), planner.Request{}).step("serving.s").Error
		if contains(t, failure, "Insufficient privileges", "GRANT USAGE, CREATE TABLE"); strings.Contains(failure, "JavaScript") {
			t.Errorf("the trace is shown: %s", failure)
		}
		server.Before(nil)
		p.apply()
	})
}

func TestSessionThatHasEndedIsReplaced(t *testing.T) {
	onLoopbackSnowflake(t, func(t *testing.T) {
		p := newCounter(t)
		server := p.backend().snowflake
		var ended atomic.Bool
		p.spy = &spy{before: func(statement string) (string, error) {
			if strings.Contains(statement, `"SERVING"`) && !ended.Swap(true) {
				server.EndSessions()
			}
			return statement, nil
		}}
		if p.apply(); !ended.Load() {
			t.Error("no session has ended")
		}
		p.expectCounted()
		p.apply() // The lock was released.
	})
}

func TestSuspendedWarehouseAndWrongKey(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	server := snowtest.Start(t)
	p := loggingIn(t, server, "role = \"loading\"\nwarehouse = \"small\"\nprivate_key = file(\"key.pem\")")
	p.must(err)
	p.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	p.must(err)

	server.RefuseLogins(&snowtest.Failure{Code: "390144", Message: "JWT token is invalid."})
	_, err = p.tryOpen(warehouse.Write)
	contains(t, fmt.Sprint(err), "ALTER USER loader SET RSA_PUBLIC_KEY_2 = '"+base64.StdEncoding.EncodeToString(public)+"';")

	server.RefuseLogins(nil)
	server.Fail("information_schema", snowtest.Failure{Code: "000606", Message: "No active warehouse selected in the current session."})
	_, err = p.tryOpen(warehouse.Write)
	contains(t, fmt.Sprint(err), "GRANT USAGE ON WAREHOUSE small TO ROLE loading;", "ALTER WAREHOUSE small RESUME IF SUSPENDED;")

	server.Before(nil)
	p.open(warehouse.Write, func(*executor.Project) {})
}
