package planner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
)

func expectSilence(t *testing.T, text string) {
	t.Helper()
	if _, diags := plan(t, text); len(diags) > 0 {
		t.Errorf("%s: %v", text, diags)
	}
}

func expectWarning(t *testing.T, marked, want string) {
	t.Helper()
	expectError(t, marked, want)
	if made, _ := plan(t, strings.NewReplacer("«", "", "»", "").Replace(marked)); made == nil {
		t.Errorf("%s: the warning stops the plan", marked)
	}
}

func checking(rule string) string { return "check \"c\" {\ntable = staging.orders\n" + rule + "\n}\n" }

func TestColumnNameInQuotesIsWarnedOf(t *testing.T) {
	const status = `«"status"»`
	for _, marked := range []string{
		summing(`columns = { n = count_distinct(` + status + `) }`),
		summing(`columns = { n = count(` + status + `) + 1 }`),
		summing(`columns = { n = max(lower(` + status + `)) }`),
		summing(`group_by = { s = ` + status + ` }; columns = { n = count() }`),
		selecting(`where = ` + status + ` == "a"`),
		selecting(`where = id > 0 && "a" != ` + status),
		selecting(`where = `+status+` == local.a`) + `locals { a = "a" }`,
		selecting(`where = contains(["a"], ` + status + `)`),
		selecting(`where = like(` + status + `, "a%")`),
		selecting(`columns = { s = ` + status + ` }`),
		selecting(`columns = { s = coalesce(` + status + `, status) }`),
		selecting(`columns = { s = "${id}-${` + status + `}" }`),
		selecting(`columns = { s = hash("salt", ` + status + `) }`),
		checking(`assert = ` + status + ` != null`),
		checking(`unique = { s = ` + status + ` }`),
	} {
		expectWarning(t, marked, "To read the column, write status.")
		expectSilence(t, strings.Replace(marked, status, "status", 1))
		if !strings.Contains(marked, "assert") {
			expectSilence(t, strings.Replace(marked, status, `("status")`, 1))
		}
	}
	expectWarning(t, joinLines(`orders.id == lines.order_id && «"Orders.Status"» == "a"`, ""), "write orders.status.")
	expectWarning(t, checking(`assert = «"stauts" != null»`), "Check reads no column")
}

func TestTextThatIsMeantIsNotWarnedOf(t *testing.T) {
	for _, e := range []string{
		`status == "status"`, `id > 1 ? "net" : "rate"`, `coalesce(status, "status")`, `hash("id", id)`,
		`date_trunc("day", day)`, `date_add("day", 1, date("2024-01-01"))`, `contains(["net"], status)`,
		`local.by == "net" ? net : 0`, `local.by`, `"${id}status"`, `sql("status", "text")`,
	} {
		expectSilence(t, selecting("columns = { v = "+e+" }")+`locals { by = "net" }`)
	}
}

func TestBareNameOfTwoTablesIsRefused(t *testing.T) {
	const byOrder = "orders.id == lines.order_id && "
	full := func(on string) string { return strings.Replace(joinLines(on, ""), "left", "full", 1) }
	const want = "Write ${orders.net} or ${lines.net}."
	expectError(t, full(byOrder+`sql(«"net > 0"», "boolean")`), want)
	expectError(t, joinLines(`orders.id == sql(«"${lines.id} + net"», "bigint")`, ""), want)
	expectSilence(t, full(byOrder+`sql("${lines.net} > 0", "boolean")`))
	expectSilence(t, joinLines(byOrder+`sql("net > 0", "boolean")`, ""))
}

func TestIgnoredTextIsWarnedOf(t *testing.T) {
	block := selecting("")
	for _, end := range []string{"\r", "\u2028"} {
		expectWarning(t, "«# Orders"+strings.ReplaceAll("\n"+block, "\n", end)+"»", "Save the file with LF or CRLF")
	}
	expectSilence(t, strings.ReplaceAll("# Orders\n"+block, "\n", "\r\n"))
	expectWarning(t, `locals { rates = { EUR = 1, «"EUR"» = 2 } }`, "replaces the one with the same key")
	expectWarning(t, selecting(`as = «"e\u0301"»`), "Write it composed")
	expectSilence(t, selecting(`as = "\u00e9"`))
}

func TestFileThatIsNotReadIsWarnedOf(t *testing.T) {
	block := selecting("")
	for name, c := range map[string]struct {
		text   string
		warned bool
	}{
		"marts/x.hcl":       {block, true},
		"a/b/x.hcl":         {block, true},
		"X.HCL":             {block, true},
		"crm/all.hcl":       {sources, true},
		"x.hcl":             {block, false},
		"_old/x.hcl":        {block, false},
		".git/x.hcl":        {block, false},
		"vars/prod.hcl":     {"rate = 1", false},
		"other/project.hcl": {sources + `warehouse "duckdb" "w" {}`, false},
	} {
		config, _ := load(t, "")
		path := config.Path(name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, diags := hclspec.Load(config.Dir, hclspec.Options{})
		warned := len(diags) == 1 && diags[0].Severity == hcl.DiagWarning && strings.Contains(diags[0].Detail, name)
		if warned != c.warned || !warned && len(diags) > 0 {
			t.Errorf("%s: %v", name, diags)
		}
	}
}

func TestSpaceWithinAQueryCountsWhereItHasAMeaning(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{
			a:    "SELECT a,\n\tb FROM t ",
			b:    "SELECT a, b  FROM t",
			same: true,
		},
		{
			a:    "SELECT 'it''s'  , [a]  /* it's */  FROM t -- it's\n  WHERE x",
			b:    "SELECT 'it''s' , [a] /* it's */ FROM t --  it's\nWHERE x",
			same: true,
		},
		{
			a:    "SELECT 'a  b'",
			b:    "SELECT 'a b'",
			same: false,
		},
		{
			a:    `SELECT "a  b"`,
			b:    `SELECT "a b"`,
			same: false,
		},
		{
			a:    "SELECT [a  b]",
			b:    "SELECT [a b]",
			same: false,
		},
		{
			a:    `SELECT E'\'  b'`,
			b:    `SELECT E'\' b'`,
			same: false,
		},
		{
			a:    "SELECT $x$a  b$x$",
			b:    "SELECT $x$a b$x$",
			same: false,
		},
		{
			a:    "SELECT ARRAY['] a  b']",
			b:    "SELECT ARRAY['] a b']",
			same: false,
		},
		{
			a:    "SELECT /* /* */ ' */ 'a  b'",
			b:    "SELECT /* /* */ ' */ 'a b'",
			same: false,
		},
		{
			a:    "SELECT * FROM t -- only\nWHERE x",
			b:    "SELECT * FROM t -- only WHERE x",
			same: false,
		},
	} {
		if hclspec.SameQuery(c.a, c.b) != c.same {
			t.Errorf("%q and %q: want the same: %t", c.a, c.b, c.same)
		}
	}
}
