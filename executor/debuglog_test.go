package executor_test

import (
	"bytes"
	"regexp"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
)

func TestDebugLogOfEachServer(t *testing.T) {
	written := harness.DebugLog(t)
	e := harness.NewSimulatedSource(t, harness.Snowflake,
		"CREATE TABLE t (id int PRIMARY KEY, v nvarchar(20)); INSERT INTO t VALUES (1, 'Lovelace');",
		harness.Staged("t"))
	e.Apply()
	s := harness.NewPostgresSource(t, harness.Postgres,
		"CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'Lovelace')", harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = v || '!'")
	s.Define(harness.Staged("t", `types = { v = "bigint" }`))
	s.Fails("Lovelace")

	for _, pattern := range []string{
		`target="source sqlserver" duration=\S+ sql="SELECT TOP`,
		`target="warehouse snowflake" duration=\S+ id=\S+ sql="COPY INTO`,
		`target="source postgres" duration=\S+ id=\d+ sql="COPY \(SELECT`,
		`target="source postgres" duration=\S+ id=\d+ sql="START_REPLICATION`,
		`target="warehouse postgres" duration=\S+ id=\d+ sql="COPY`,
	} {
		if !regexp.MustCompile(pattern).Match(written.Bytes()) {
			t.Errorf("the log lacks %s", pattern)
		}
	}
	for _, hidden := range []string{"Lovelace", mssqltest.Password, snowtest.Password} {
		if bytes.Contains(written.Bytes(), []byte(hidden)) {
			t.Errorf("the log has %q", hidden)
		}
	}
}
