package snowflake_test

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
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
	"github.com/chronoform/chronoform/planner/inspect"
)

// The loopback server fails any test that breaks one of its rules. These tests reach each of the rules on purpose.

// browse runs a query in the warehouse itself.
func browse(p *harness.Project, text string) (rows []string, err error) {
	p.Open(warehouse.Read, func(opened *executor.Project) {
		query, failure := opened.NewQuery(context.Background(), text, inspect.Moment{})
		p.Must(failure)
		var result harness.Table
		err = opened.Browse(context.Background(), query, &result)
		rows = result.Rows
	})
	return rows, err
}

func TestSnowflakeFirstApplyCreatesTheSchemas(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Snowflake)
	p.Apply()
	p.ExpectCounted()
}

func TestSnowflakeQueryCannotChainAWrite(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Snowflake)
	p.Apply()
	p.Write("warehouse.hcl",
		strings.Replace(string(p.ReadFile(p.Dir, "warehouse.hcl")), "?", "?MULTI_STATEMENT_COUNT=0&", 1))
	for _, write := range []string{"SELECT 1 ->> DROP TABLE serving.s", "SELECT 1; DROP TABLE serving.s",
		"SELECT '\\'' -- '\n->> DROP TABLE serving.s"} {
		if _, err := browse(p, write); err == nil {
			t.Errorf("%s was run", write)
		}
	}
	rows, err := browse(p, "SELECT '->>' -- ->>")
	p.Must(err)
	harness.ExpectRows(t, rows, "->>")
	p.ExpectCounted()
}

func TestSnowflakeBeforeImagesWithoutPositions(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Snowflake, harness.Staging("t", `"id"`))
	p.File("t-1.csv",
		"_op,_time,id,v",
		"I,2024-01-01,1,a",
		"update_postimage,2024-01-02,1,b",
		"update_preimage,2024-01-02,1,a",
		"update_preimage,2024-01-03,1,b",
		"update_postimage,2024-01-03,2,b")
	p.Apply()
	p.ExpectTimeline("staging.t", "1,a,01-01,01-02", "1,b,01-02,01-03", "2,b,01-03,open")
}

func TestSnowflakeTextHasNoCollationAndItsFullLength(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Snowflake,
		harness.Staging("t", `"id"`, harness.BySnapshots, `types = { id = "text", raw = "binary" }`))
	if p.Snowflake == nil { // The loopback server checks the DDL instead.
		name, err := browse(p, "SELECT CURRENT_DATABASE()")
		p.Must(err)
		p.ByHand("ALTER DATABASE " + name[0] + " SET DEFAULT_DDL_COLLATION = 'en-ci'")
	}
	p.File("t-2024-01-01.csv", "id,v,raw", "a,x,0x01", "A,x,0x02", ",x,")
	p.Apply()
	p.File("t-2024-01-02.csv", "id,v,raw,added", "a,X,0x01,", "A,x,0x02,")
	p.Apply()
	p.Expect("SELECT id, v FROM staging.t", "a,x", "a,X", "A,x", ",x")
}

func TestSnowflakeStepsLockTheStateInOneOrder(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Snowflake)
	p.Apply()
	p.Define(harness.Staging("t", `"id"`), strings.Replace(harness.Counted, `"s"`, `"other"`, 1))
	harness.ExpectActions(t, p.Apply().Plan, "create other, destroy s")
}

func TestSnowflakeVersionIDIsTheSameInEachZone(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Snowflake, harness.Staging("t", `"at"`))
	p.File("t-1.csv", "_op,_time,at", "I,2024-01-01,2024-01-01T10:00:00+0530")
	p.Apply()
	p.ByHand("CREATE TABLE staging.seen AS SELECT _version_id FROM staging.t_changes") // In the account's zone.
	rows, err := browse(p,
		"SELECT t.\"AT\" FROM staging.t_changes t JOIN staging.seen s ON s._version_id = t._version_id")
	p.Must(err)
	harness.ExpectRows(t, rows, "2024-01-01 04:30:00+00")
}

func TestSnowflakeQueryShowsExactValues(t *testing.T) {
	t.Parallel()
	const values = "0.30000000000000004,1969-12-31 " +
		"23:59:59.25,99999999999999999999999999999999.999999,-0.05,10:00:00.5,1900-01-02"
	p := harness.NewProject(t, harness.Snowflake, harness.Staging("t", `"id"`, `types = { a = "double" }`))
	p.File("t-1.csv", "_op,_time,id,a,b,c,d,e,f", "I,2024-01-01,1,"+values)
	p.Apply()
	rows, err := browse(p, "SELECT a, b, c, d, e, f FROM t")
	p.Must(err)
	harness.ExpectRows(t, rows, values)
}

func TestErrorWithinABatch(t *testing.T) {
	t.Parallel()
	snowtest.SkipOnRealAccount(t)
	p := harness.NewCounter(t, harness.Snowflake)
	server := p.Snowflake
	var once sync.Once
	server.Before(func(r snowtest.Request) (err error) {
		if strings.Contains(r.SQL, `CREATE OR REPLACE TABLE "SERVING"."S" CLONE`) {
			once.Do(func() {
				err = snowtest.Failure{Code: "000625", Message: "Statement 'x' has locked table 'S' in transaction 1"}
			})
		}
		return err
	})
	p.Apply()
	p.ExpectCounted()

	server.Fail("CLONE",
		snowtest.Failure{Code: "003001", Message: "Insufficient privileges to operate on schema 'SERVING'"})
	p.Define(
		harness.Staging("t", `"id"`),
		strings.Replace(harness.Counted, "n = count()", "n = count(), top = max(id)", 1))
	failure := p.TryApply().Step("serving.s").Error
	harness.Contains(t, failure, "Insufficient privileges", "GRANT USAGE, CREATE TABLE")
	if strings.Contains(failure, "JavaScript") {
		t.Errorf("the trace is shown: %s", failure)
	}
	server.Before(nil)
	p.Apply()
}

func TestSessionThatHasEndedIsReplaced(t *testing.T) {
	t.Parallel()
	snowtest.SkipOnRealAccount(t)
	p := harness.NewCounter(t, harness.Snowflake)
	server := p.Snowflake
	var ended atomic.Bool
	p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
		if strings.Contains(statement, `"SERVING"`) && !ended.Swap(true) {
			server.EndSessions()
		}
		return statement, nil
	}}
	p.Apply()
	if !ended.Load() {
		t.Error("no session has ended")
	}
	p.ExpectCounted()
	p.Apply() // The lock was released.
}

func TestSuspendedWarehouseAndWrongKey(t *testing.T) {
	t.Parallel()
	server := snowtest.Start(t)
	p := loggingIn(t, server, "role = \"loading\"\nwarehouse = \"small\"\nprivate_key = file(\"key.pem\")")
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	p.Must(err)
	private := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}
	p.Write("key.pem", string(pem.EncodeToMemory(private)))
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	p.Must(err)

	server.RefuseLogins(&snowtest.Failure{Code: "390144", Message: "JWT token is invalid."})
	_, err = p.TryOpen(warehouse.Write)
	harness.Contains(t, fmt.Sprint(err),
		"ALTER USER loader SET RSA_PUBLIC_KEY_2 = '"+base64.StdEncoding.EncodeToString(public)+"';")

	server.RefuseLogins(nil)
	server.Fail("information_schema",
		snowtest.Failure{Code: "000606", Message: "No active warehouse selected in the current session."})
	_, err = p.TryOpen(warehouse.Write)
	harness.Contains(t, fmt.Sprint(err),
		"GRANT USAGE ON WAREHOUSE small TO ROLE loading;",
		"ALTER WAREHOUSE small RESUME IF SUSPENDED;")

	server.Before(nil)
	p.Open(warehouse.Write, func(*executor.Project) {})
}
