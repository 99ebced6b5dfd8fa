package files_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/files"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// examination is all that a source makes of a table's new files.
type examination struct {
	Messages string
	Pending  planner.PendingChanges
	Files    []state.File
	Overlap  state.Span
	Entries  []string
}

// examine also returns the number of batches or dumps that the source delivers.
func examine(t *testing.T, p *harness.Project, prepare func(*files.Source)) (found examination, batches int) {
	t.Helper()
	config, diags := hclspec.Load(p.Dir, hclspec.Options{})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	engine, err := duckdb.Open(t.Context(), duckdb.Options{}, warehouse.Read)
	p.Must(err)
	defer func() { p.Must(engine.Close()) }()
	s := files.New(config.Sources[0], filepath.Join(p.Dir, "data"), time.Now(), engine)
	defer func() { p.Must(s.Close()) }()
	prepare(s)

	address := config.Staging[0].Address()
	observed := s.Observe(t.Context(), source.Request{Tables: []source.Table{{Block: config.Staging[0]}}})
	found.Messages = harness.Messages(observed.Diagnostics())
	found.Pending = observed.Tables[address]
	logs := map[hclspec.Address]state.Log{address: {Shape: found.Pending.Shape}}
	delivery, err := s.Capture(t.Context(), source.Run{ID: 1, Logs: logs})
	p.Must(err)
	entries := delivery.Entries[address]
	found.Files = entries.Files
	found.Overlap = entries.Overlap
	for _, dump := range entries.Images {
		entries.Batches = append(entries.Batches, dump.Rows)
	}
	session, err := engine.Session(t.Context())
	p.Must(err)
	defer func() { p.Must(session.Close()) }()
	for _, batch := range entries.Batches {
		query := "SELECT CAST(row(*COLUMNS(*)) AS VARCHAR) FROM (" + string(batch) + ")"
		p.Must(session.Query(t.Context(), query, func(r *sql.Rows) error {
			var entry string
			err := r.Scan(&entry)
			found.Entries = append(found.Entries, entry)
			return err
		}))
	}
	slices.Sort(found.Entries)
	return found, len(entries.Batches)
}

// postgresEvent is one of Debezium's for PostgreSQL, at an LSN.
func postgresEvent(op string, id, lsn int) string {
	const event = `{"op":%q,"after":{"id":%d},"source":{"ts_ms":%d,"lsn":%d,"table":"t"}}` + "\n"
	return fmt.Sprintf(event, op, id, 1_700_000_000_000+id, lsn)
}

func TestFilesExaminedTogetherReadAsAlone(t *testing.T) {
	t.Parallel()
	const header = "_op,_time,id,v\n"
	const row = "SELECT 'I' AS _op, TIMESTAMP '2024-01-01' AS _time, "
	for name, c := range map[string]struct {
		block string
		// files maps the end of each name to the content, or for Parquet to a query.
		files map[string]string
		// batches is how many the files take together, and messages holds some of what is said of them.
		batches  int
		messages []string
	}{
		"text": {
			files: map[string]string{
				"1.csv":    header + "I,2024-01-01,1,7\n\n,,,\nU,2024-01-02,1,8",
				"2[*].csv": "_op,_time,id,v\r\nI,2024-01-03,2,\"a\nb\"\r\nD,2024-01-04,2,\r\n",
				"3.csv":    header,
				"4.csv.gz": harness.Gzip("Orders\n\n" + header + "I,2024-01-02,3,\"\"\n"),
				"5.csv":    "_op;_time;id;v\nI;2024-01-05;4;a,b\n",
				"6.csv":    "_op,_time,v,id\nI,2024-01-06,5,6\n",
				"7.csv":    "\ufeff" + header + "I,2024-01-07,7,\"x\r\ny\"\nI,2024-01-07,8,\\N\n",
			},
			batches:  3,
			messages: []string{"t-7.csv, line 4"},
		},
		"notations": {
			files: map[string]string{
				"1.csv": header + "I,13/01/2024,1,0.5\n",
				"2.csv": header + "I,01/14/2024,2,\"1,234.50\"\n",
				"3.csv": header + "I,2024-01-15,3,1.234\n",
				"4.csv": header + "I,2024-01-16,4,2\n",
			},
			batches: 3,
		},
		"faults": {
			block: `types = { v = "bigint" }`,
			files: map[string]string{
				"1.csv": header + "I,2024-01-01,1,1\n",
				"2.csv": header + "I,2024-01-01,2,1\nX,2024-01-01,3,1\n",
				"3.csv": header + "I,2024-01-01,4\n",
				"4.csv": header + "I,2024-01-01,5,x\nY,2024-01-01,6,1\n",
				"5.csv": header + "I,01/02/2024,7,1\n",
			},
			messages: []string{"t-2.csv, line 3", "t-3.csv: line 2", "t-4.csv, line 2", "t-5.csv, line 2"},
		},
		"parquet": {
			files: map[string]string{
				"1.parquet": row + "n AS id, '2024-01-01'::TIMESTAMP_NS AS v FROM range(3) r(n)",
				"2.parquet": row + "4::BIGINT AS id, '2024-01-01 00:00:00.000000001'::TIMESTAMP_NS AS v",
				"3.parquet": row + "5::BIGINT AS id, NULL::TIMESTAMP_NS AS v WHERE false",
				"4.parquet": row + "6::BIGINT AS id, 1.25 AS v",
				"5.parquet": row + "7::BIGINT AS id, 1.125 AS v",
				"6.parquet": row + "8::BIGINT AS id, 1 AS v, 9 AS file_index",
				"7.parquet": row + "9::BIGINT AS id, 1 AS v, 9 AS file_index",
			},
			batches: 6,
		},
		"debezium": {
			files: map[string]string{
				"1.jsonl": postgresEvent("r", 1, 500),
				"2.jsonl": postgresEvent("c", 2, 400) + postgresEvent("c", 3, 600),
				"3.jsonl": "null\n",
			},
			batches: 2,
		},
		"streams": {
			files: map[string]string{
				"2024-01-01.csv": "METADATA$ACTION,id,v\nINSERT,1,a\nDELETE,2,b\n",
				"2024-01-02.csv": "METADATA$ACTION,id,v\nDELETE,1,a\nINSERT,3,c\nDELETE,3,b\n",
			},
			batches: 1,
		},
		"net changes": {
			block: `capture = "net_changes"`,
			files: map[string]string{
				"1.csv": header + "I,2024-01-01,1,a\nU,2024-01-02,1,b\n",
				"2.csv": header + "U,2024-01-03,1,c\nI,2024-01-04,2,d\n",
			},
			batches: 1,
		},
		"dumps": {
			block:   harness.BySnapshots,
			files:   map[string]string{"2024-01-01.csv": "id,v\n1,a\n2,b\n", "2024-01-02.csv": "id,v\n1,c\n"},
			batches: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, c.block))
			for ending, content := range c.files {
				if strings.HasSuffix(ending, ".parquet") {
					p.Parquet("t-"+ending, content)
				} else {
					p.Write("data/t-"+ending, content)
				}
			}
			alone, _ := examine(t, p, (*files.Source).ExamineAlone)
			together, batches := examine(t, p, func(*files.Source) {})
			if diff := cmp.Diff(alone, together); diff != "" {
				t.Errorf("(-alone +together):\n%s", diff)
			}
			if batches != c.batches {
				t.Errorf("%d batches, want %d\n%s", batches, c.batches, together.Messages)
			}
			harness.Contains(t, together.Messages, c.messages...)
		})
	}
}

func TestStatementsDoNotGrowWithTheNewFiles(t *testing.T) {
	t.Parallel()
	statements := func(count int) int64 {
		p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
		for i := range count {
			p.File(fmt.Sprintf("t-%02d.csv", i), "_op;_time;id;v", fmt.Sprintf("I;2024-01-%02d;%d;1,5", i+1, i))
		}
		var sent atomic.Int64
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			sent.Add(1)
			return statement, nil
		}}
		p.Apply()
		p.Expect("SELECT count(*), min(v) FROM t", fmt.Sprint(count, ",1.5"))
		return sent.Load()
	}
	if few, many := statements(2), statements(20); few != many {
		t.Errorf("%d statements for 2 files, and %d for 20", few, many)
	}
}

// The records of captured files are looked up only as far as they bear on the new ones.
func TestNewFilesAreSetAgainstArchivedOnes(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		const header = "_op,_time,_seq,id"
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
		p.File("t-1.csv", header, "I,2024-01-01,1,1")
		p.File("t-2.csv", header, "I,2024-01-02,100,2")
		p.File("t-9.csv", header, "I,2024-01-03,2,3")
		p.Apply()
		p.Must(os.RemoveAll(filepath.Join(p.Dir, "data")))

		p.Define(strings.Replace(harness.Staging("t", `"id"`), `"t"`, `"u"`, 1),
			harness.Moved("staging.t", "staging.u"))
		p.File("t-3.csv", header, "I,2024-01-01,1,1")
		p.File("t-4.csv", header, "I,2024-02-01,99,4")
		plan, diags := p.Plan()
		harness.Contains(t, harness.Messages(diags), "t-4.csv: by commit time it lies apart from t-2.csv")
		harness.ExpectRows(t, plan.Sources[0].Logs[0].Files, "t-4.csv")
		if !plan.Sources[0].Logs[0].Shape.Late {
			t.Error("t-4.csv is not late, though t-9.csv was captured")
		}
	})
}
