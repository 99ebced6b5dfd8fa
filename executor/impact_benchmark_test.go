package executor_test

import (
	"strings"
	"testing"
)

// BenchmarkImpact previews edits of the ledger, and then applies each. One changes values, one no row, one adds a
// column and one drops rows.
func BenchmarkImpact(b *testing.B) {
	m := newBench(b)
	p := m.limitedLedger()
	text := string(p.ReadFile(p.Dir, "main.hcl"))
	edits := []struct{ name, old, new string }{
		{"values", "sum(amount)", "sum(amount * 2)"},
		{"refactoring", "sum(amount * 2)", "sum(amount + amount)"},
		{"column", "sum(amount + amount)", "sum(amount + amount), twice = count() * 2"},
		{"filter", "group_by", "where = invoice_id % 10 != 0\ngroup_by"},
	}
	for b.Loop() {
		edited := text
		p.Write("main.hcl", edited)
		m.apply("", p, "4 created")
		for _, edit := range edits {
			edited = strings.Replace(edited, edit.old, edit.new, 1)
			p.Write("main.hcl", edited)
			m.chronoform(edit.name, p, "on the data captured so far", "plan", "-impact")
			m.apply(edit.name+"_rebuild", p, "rebuilt")
		}
		removeWarehouse(p)
	}
	for _, edit := range edits {
		m.report(edit.name+"_rebuild-s", edit.name+"/"+edit.name+"_rebuild", edit.name+"-MB")
	}
}
