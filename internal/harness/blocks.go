package harness

import (
	"fmt"
	"strings"
)

// FilesSource is the block of source.erp, which reads the project's folder data.
const FilesSource = `
source "files" "erp" {
  path = "data"
}
`

// BySnapshots is the line of a staging block that captures whole tables.
const BySnapshots = `capture = "snapshots"`

func block(header string, lines ...string) string {
	return header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

// Staging returns the block of a table that reads the files <name>-* of source.erp. The key is the inside of an HCL
// list, such as `"id", "part"`.
func Staging(name, key string, more ...string) string {
	return block(`staging "`+name+`"`,
		"  source = source.erp",
		`  files = "`+name+`-*"`,
		"  key = ["+key+"]",
		strings.Join(more, "\n"))
}

// Staged returns the block of a table that reads the table of the same name in the database source.shop.
func Staged(name string, more ...string) string { return StagedAs(name, name, more...) }

// StagedAs returns the block of a table that reads a table of another name in the database source.shop.
func StagedAs(name, sourceTable string, more ...string) string {
	return block(fmt.Sprintf("staging %q", name),
		"source = source.shop",
		fmt.Sprintf("table = %q", sourceTable),
		strings.Join(more, "\n"))
}

// StagedQuery returns the block of staging.q, which takes snapshots of a query in the database source.shop.
func StagedQuery(query string) string {
	return block(`staging "q"`, "source = source.shop", fmt.Sprintf("query = %q", query), `key = ["id"]`, BySnapshots)
}

// Serving returns the block of a serving table.
func Serving(operator, name string, lines ...string) string {
	return block(fmt.Sprintf("serving %q %q", operator, name), lines...)
}

// Join returns a step of a join, as a line for Serving.
func Join(kind, table, on string) string {
	return block(fmt.Sprintf("join %q", kind), "table = "+table, "on = "+on)
}

// Check returns the block of a check called c.
func Check(table string, lines ...string) string {
	return block(`check "c"`, "table = "+table, strings.Join(lines, "\n"))
}

// Moved returns a moved block.
func Moved(from, to string) string { return block("moved", "from = "+from, "to = "+to) }

// Destroyed returns a removed block that drops a table with its log.
func Destroyed(address string) string { return block("removed", "from = "+address, "destroy = true") }

// Forgotten returns a removed block that leaves a table and its log in the warehouse.
func Forgotten(address string) string { return block("removed", "from = "+address, "destroy = false") }
