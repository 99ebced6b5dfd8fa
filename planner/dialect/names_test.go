package dialect_test

import (
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestAwkwardNamesAndValues(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		long := strings.Repeat("ż", 40)
		p := harness.NewProject(t, w,
			harness.Staging(long, `"select"`),
			"serving \"select\" \"from\" {\n from = staging."+long+`
  where   = t["back\\slash"] != "\\' OR true --"
  as      = "t"
  columns = { "it's \"q\"" = "${t["back\\slash"]}\\'$$", "ıs µ" = t["`+long+`a"], "group by" = t["`+long+`b"] }
}`)
		header := `_op,_time,select,back\slash,` + long + "a," + long + "b"
		p.File(long+"-1.csv", header, `I,2024-01-01,1,\N,\.,"a""b`+"\r\n"+`"`, `I,2024-01-01,2,\' OR true --,x,y`)
		p.Apply()
		p.File(long+"-2.csv", header, `I,2024-01-02,3,"",😀 \\ \x41,$1`)
		harness.ExpectActions(t, p.Apply().Plan, "refresh "+long+", refresh from")
		p.Expect(`SELECT "select", "it's ""q""", "ıs µ", "group by" FROM serving."from"`,
			`1,\N\'$$,\.,a"b`+"\r\n",
			`3,\'$$,😀 \\ \x41,$1`)
	})
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("order", `"Select"`), `
serving "join" "user-view" {
  description = "It's 100%s\n'; DROP TABLE x; --"
  from = staging.order
  join "left" {
    table = staging.order
    as    = "table"
    on    = order["a \"b\"; --"] == table["a \"b\"; --"] && table.select == order.select
  }
  columns = { "żółć %d" = "${order["_file"]}'\\\n\u0000%s", "two\nlines" = table["a \"b\"; --"] }
}`)
	p.File("order-1.csv", `_op,_time,select,"a ""b""; --",_file`, `I,2024-01-01,1,it's,x`)
	p.Apply()
	p.File("order-2.csv", `_op,_time,select,"a ""b""; --",_file`, `U,2024-01-02,1,\',y`)
	p.Apply()
	p.ExpectTimeline(`serving."user-view"`, "1,x'\\\n\x00%s,it's,01-01,01-02", "1,y'\\\n\x00%s,\\',01-02,open")
	p.Expect(`SELECT "żółć %d" IS NOT NULL, "two`+"\n"+`lines" FROM "user-view"`, `true,\'`)
	p.Expect("SELECT comment FROM duckdb_tables() WHERE table_name = 'user-view'", "It's 100%s\n'; DROP TABLE x; --")
}
