package executor_test

import (
	"bytes"
	"log"
	"log/slog"
	"regexp"
	"testing"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness/mssqltest"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
)

// debugLog collects the statements until the test ends. The default logger is the process's, so that test must run alone.
func debugLog(t *testing.T) *bytes.Buffer {
	var written bytes.Buffer
	output, logger := log.Writer(), slog.Default()
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(output)
	})
	slog.SetDefault(slog.New(slog.NewTextHandler(&written, &slog.HandlerOptions{Level: slog.LevelDebug})))
	return &written
}

func TestDebugLogOfEachServer(t *testing.T) {
	written := debugLog(t)
	e := newERPOn(t, mssqltest.Simulate(t), "CREATE TABLE t (id int PRIMARY KEY, v nvarchar(20)); INSERT INTO t VALUES (1, 'Lovelace');", staged("t"))
	e.attach(t, hclspec.Snowflake)
	e.apply()
	s := newShopOn(t, pgtest.Shared(t), "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'Lovelace')", staged("t"))
	s.attach(t, hclspec.PostgresWarehouse)
	s.apply()
	s.db.Exec("UPDATE t SET v = v || '!'")
	s.define(staged("t", `types = { v = "bigint" }`))
	s.fails("Lovelace")

	for _, pattern := range []string{
		`target="source sqlserver" duration=\S+ sql="SELECT TOP`, `target="warehouse snowflake" duration=\S+ id=\S+ sql="COPY INTO`,
		`target="source postgres" duration=\S+ id=\d+ sql="COPY \(SELECT`, `target="source postgres" duration=\S+ id=\d+ sql="START_REPLICATION`,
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
