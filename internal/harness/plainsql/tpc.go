package plainsql

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The extent of a benchmark's history. Run 0 has the ticks before the last, and run 1 the last and a few late changes.
const (
	BenchmarkRuns  = 2
	BenchmarkTicks = 3
)

// Benchmark is TPC-H or TPC-DS, whose generators and queries the embedded DuckDB has.
type Benchmark struct {
	generator, queries string
	// keys has the primary key of each table, with spaces between its columns.
	keys map[string]string
}

// TPCH is the benchmark of that name.
var TPCH = Benchmark{generator: "dbgen", queries: "tpch_queries", keys: map[string]string{
	"customer": "c_custkey",
	"lineitem": "l_orderkey l_linenumber",
	"nation":   "n_nationkey",
	"orders":   "o_orderkey",
	"part":     "p_partkey",
	"partsupp": "ps_partkey ps_suppkey",
	"region":   "r_regionkey",
	"supplier": "s_suppkey",
}}

// TPCDS is the benchmark of that name.
var TPCDS = Benchmark{generator: "dsdgen", queries: "tpcds_queries", keys: map[string]string{
	"call_center":            "cc_call_center_sk",
	"catalog_page":           "cp_catalog_page_sk",
	"catalog_returns":        "cr_item_sk cr_order_number",
	"catalog_sales":          "cs_item_sk cs_order_number",
	"customer":               "c_customer_sk",
	"customer_address":       "ca_address_sk",
	"customer_demographics":  "cd_demo_sk",
	"date_dim":               "d_date_sk",
	"household_demographics": "hd_demo_sk",
	"income_band":            "ib_income_band_sk",
	"inventory":              "inv_date_sk inv_item_sk inv_warehouse_sk",
	"item":                   "i_item_sk",
	"promotion":              "p_promo_sk",
	"reason":                 "r_reason_sk",
	"ship_mode":              "sm_ship_mode_sk",
	"store":                  "s_store_sk",
	"store_returns":          "sr_item_sk sr_ticket_number",
	"store_sales":            "ss_item_sk ss_ticket_number",
	"time_dim":               "t_time_sk",
	"warehouse":              "w_warehouse_sk",
	"web_page":               "wp_web_page_sk",
	"web_returns":            "wr_item_sk wr_order_number",
	"web_sales":              "ws_item_sk ws_order_number",
	"web_site":               "web_site_sk",
}}

// Queries returns the benchmark's, with their text unchanged. They are called q1, q2 and so on.
func (b Benchmark) Queries(h *History) (queries []Query) {
	rows, err := h.Answer("SELECT query_nr, query FROM " + b.queries + "() ORDER BY query_nr")
	h.must(err)
	for _, row := range rows {
		queries = append(queries, Query{Name: "q" + row[0].String, Text: row[1].String})
	}
	return queries
}

// generating lets one generator run at a time. DuckDB's keep data in globals of the process, and one that ends frees
// what another still reads.
var generating sync.Mutex

func (b Benchmark) generate(h *History, scale float64) {
	generating.Lock()
	defer generating.Unlock()
	h.Exec(fmt.Sprintf("CREATE SCHEMA generated; CALL %s(sf = %g, schema = 'generated')", b.generator, scale))
}

// History generates the tables that the queries read, at a scale factor.
//
// Most rows are there from tick 0. At tick 1, and again at tick 2, one row in so many is inserted, one is updated from
// another row's values to its own, and one is deleted. Half of the deletes of tick 1 arrive late.
func (b Benchmark) History(t testing.TB, scale float64, oneIn int, picks func(Query) bool) (*History, []Query) {
	h := NewHistory(t)
	queries := slices.DeleteFunc(b.Queries(h), func(q Query) bool { return !picks(q) })
	b.generate(h, scale)
	for _, name := range slices.Sorted(maps.Keys(b.keys)) {
		if !slices.ContainsFunc(queries, func(q Query) bool { return strings.Contains(q.Text, name) }) {
			continue
		}
		key := strings.Fields(b.keys[name])
		replacer := strings.NewReplacer("$key", strings.Join(key, ", "), "$table", name, "$oneIn", fmt.Sprint(oneIn))
		h.Add(name, key, replacer.Replace(benchmarkChanges))
	}
	h.Exec("DROP SCHEMA generated CASCADE")
	return h, queries
}

// benchmarkChanges gives each key a lot. At tick 1 the lots 0 to 2 are inserted, updated and deleted, and at tick 2
// the lots 3 to 5.
const benchmarkChanges = `
WITH drawn AS (
  SELECT *, hash($key, '$table') % $oneIn AS lot, row_number() OVER (ORDER BY $key) AS place
  FROM generated.$table
  QUALIFY row_number() OVER (PARTITION BY $key ORDER BY rowid) = 1),
earlier AS (
  SELECT k.*, o.* EXCLUDE ($key, lot, place)
  FROM (SELECT $key, lot, place FROM drawn WHERE lot IN (1, 4)) k JOIN drawn o ON o.place = k.place // 2 + 1)
SELECT * EXCLUDE (lot, place) FROM (
  SELECT 'I' AS _op, 0 AS _tick, 0 AS _run, * FROM drawn WHERE lot NOT IN (0, 1, 3, 4)
  UNION ALL BY NAME
  SELECT 'I' AS _op, 0 AS _tick, 0 AS _run, * FROM earlier
  UNION ALL BY NAME
  SELECT ['I', 'U', 'D'][lot::INT % 3 + 1] AS _op, lot::INT // 3 + 1 AS _tick,
    (lot > 2 OR lot = 2 AND place % 2 = 0)::INT AS _run, *
  FROM drawn WHERE lot < 6)`
