package files_test

import (
	"fmt"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

const sqlServerHeader = "__$start_lsn,__$seqval,__$operation,tran_end_time,id,v"

// These are faults that users of similar tools report. Each inner list is a file, applied in a run of its own.
func TestPitfalls(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		for name, c := range map[string]struct {
			key   string
			files [][]string
			want  []string
		}{
			"keys (1, 23) and (12, 3) are two keys": {
				key:   `"id", "n"`,
				files: [][]string{{"_op,_time,id,n", "I,2024-01-01,1,23"}, {"_op,_time,id,n", "I,2024-01-02,12,3"}},
				want:  []string{"1,23,01-01,open", "12,3,01-02,open"},
			},
			"a row that leaves and returns has a gap": {
				key: `"id"`,
				files: [][]string{
					{"_op,_time,id,v", "I,2024-01-01,1,a"},
					{"_op,_time,id,v", "D,2024-01-02,1,"},
					{"_op,_time,id,v", "I,2024-01-03,1,a"},
				},
				want: []string{"1,a,01-01,01-02", "1,a,01-03,open"},
			},
			"a later LSN with an earlier commit time wins, and time does not go back": {
				key: `"id"`,
				files: [][]string{
					{sqlServerHeader, "0x01,0x01,2,2024-01-01 10:00:00.002,1,first"},
					{sqlServerHeader, "0x02,0x01,4,2024-01-01 09:59:59.999,1,second"},
				},
				want: []string{"1,second,01-01 10:00:01,open"},
			},
			"an update logged as delete and insert with one LSN and seqval keeps the row": {
				key: `"id"`,
				files: [][]string{
					{sqlServerHeader, "0x01,0x01,2,2024-01-01,1,a"},
					{sqlServerHeader, "0x02,0x05,2,2024-01-02,1,b", "0x02,0x05,1,2024-01-02,1,a"},
				},
				want: []string{"1,a,01-01,01-02", "1,b,01-02,open"},
			},
			"a key update closes one key and opens the other at one instant": {
				key: `"id"`,
				files: [][]string{
					{sqlServerHeader, "0x01,0x01,2,2024-01-01,2,a"},
					{sqlServerHeader, "0x02,0x01,1,2024-01-02,2,a", "0x02,0x02,2,2024-01-02,20,a"},
				},
				want: []string{"2,a,01-01,01-02", "20,a,01-02,open"},
			},
			"a key update that only a before-image shows does too": {
				key: `"id"`,
				files: [][]string{
					{sqlServerHeader, "0x01,0x01,2,2024-01-01,abc,a"},
					{sqlServerHeader, "0x02,0x01,3,2024-01-02,abc,a", "0x02,0x01,4,2024-01-02,ABC,a"},
				},
				want: []string{"abc,a,01-01,01-02", "ABC,a,01-02,open"},
			},
			"without a position, a before-image after its update closes nothing": {
				key: `"id"`,
				files: [][]string{
					{"__$operation,tran_end_time,id,v", "2,2024-01-01,1,a", "4,2024-01-02,1,b", "3,2024-01-02,1,a"},
				},
				want: []string{"1,a,01-01,01-02", "1,b,01-02,open"},
			},
			"without a position, a before-image still closes a changed key": {
				key: `"id"`,
				files: [][]string{
					{"__$operation,tran_end_time,id,v", "2,2024-01-01,1,a"},
					{"__$operation,tran_end_time,id,v", "3,2024-01-02,1,a", "4,2024-01-02,2,a"},
				},
				want: []string{"1,a,01-01,01-02", "2,a,01-02,open"},
			},
			"the command id orders a transaction before the seqval does": {
				key: `"id"`,
				files: [][]string{
					{
						"__$command_id," + sqlServerHeader,
						"10,0x01,0x01,4,2024-01-01,1,last",
						"9,0x01,0x02,2,2024-01-01,1,first",
					},
				},
				want: []string{"1,last,01-01,open"},
			},
			"a delete gives only its key": {
				key: `"id"`,
				files: [][]string{
					{sqlServerHeader, "0x01,0x01,2,2024-01-01,1,5", "0x01,0x02,2,2024-01-01,2,6"},
					{sqlServerHeader, "0x02,0x01,1,2024-01-02,1,NULL", "0x02,0x02,1,2024-01-02,2,junk"},
				},
				want: []string{"1,5,01-01,01-02", "2,6,01-01,01-02"},
			},
			"an added column is NULL in earlier history": {
				key:   `"id"`,
				files: [][]string{{"_op,_time,id", "I,2024-01-01,1"}, {"_op,_time,id,v", "U,2024-01-02,1,x"}},
				want:  []string{"1,,01-01,01-02", "1,x,01-02,open"},
			},
			"a fraction widens whole numbers, and is not rounded": {
				key:   `"id"`,
				files: [][]string{{"_op,_time,id,v", "I,2024-01-01,1,12"}, {"_op,_time,id,v", "U,2024-01-02,1,12.34"}},
				want:  []string{"1,12.00,01-01,01-02", "1,12.34,01-02,open"},
			},
			"files loaded late carry their own dates": {
				key: `"id"`,
				files: [][]string{
					{"_op,_time,id,v", "U,2024-01-05,1,friday"},
					{"_op,_time,id,v", "I,2024-01-01,1,monday", "D,2024-01-02,1,"},
				},
				want: []string{"1,monday,01-01,01-02", "1,friday,01-05,open"},
			},
			"an exact tick stays, and a hair past it rounds up": {
				key:   `"id"`,
				files: [][]string{{"_op,_time,id", "I,2024-01-01 10:00:00.000,1", "I,2024-01-01 10:00:00.0000001,2"}},
				want:  []string{"1,01-01 10:00:00,open", "2,01-01 10:00:01,open"},
			},
			"a row that comes and goes within a tick never was": {
				key: `"id"`,
				files: [][]string{
					{"_op,_time,id", "I,2024-01-01 10:00:00.1,1", "I,2024-01-01,2"},
					{"_op,_time,id", "D,2024-01-01 10:00:00.9,1"},
				},
				want: []string{"2,01-01,open"},
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p := harness.NewProject(t, w, harness.Staging("t", c.key))
				for i, lines := range c.files {
					p.File(fmt.Sprintf("t-%d.csv", i), lines...)
					p.Apply()
				}
				p.ExpectTimeline("staging.t", c.want...)
			})
		}
	})
}

func TestCommitTimesAreConvertedToUTCOnce(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB)
	p.Write("main.hcl", `source "files" "erp" {
  path     = "data"
  timezone = "Europe/Helsinki"
}
`+harness.Staging("t", `"id"`))
	p.File("t-1.csv",
		"_op,_time,id,seen",
		"I,2024-07-01 12:00:00,1,2024-07-01 12:00:00",
		"I,2024-01-01 12:00:00,2,",
		"I,2024-07-01T12:00:00Z,3,",
		"I,2024-07-01 12:00:00.0000000 -02:00,4,")
	p.Parquet("t-2.parquet", "SELECT 'I' AS _op, TIMESTAMP '2024-07-01 12:00:00' AS _time, 5 AS id")
	p.Parquet("t-3.parquet", "SELECT 'I' AS _op, TIMESTAMPTZ '2024-07-01 12:00:00+00' AS _time, 6 AS id")
	p.File("t-4.csv", "_op,_time,id,seen", "I,2024-10-27 03:30:00,7,")
	harness.Contains(t, harness.Messages(p.Apply().Diags), `Ambiguous commit time: data/t-4.csv, line 2`)
	p.ExpectTimeline("staging.t",
		"1,2024-07-01 12:00:00,07-01 09:00:00,open",
		"2,,01-01 10:00:00,open",
		"3,,07-01 12:00:00,open",
		"4,,07-01 14:00:00,open",
		"5,,07-01 09:00:00,open",
		"6,,07-01 12:00:00,open",
		"7,,10-27 01:30:00,open")

	p.File("t-5.csv", "_op,_time,id,seen", "I,2024-03-31 03:30:00,8,")
	harness.Contains(t, harness.Messages(p.TryApply().Diags), `Commit time does not exist: data/t-5.csv, line 2`)
}
