package hclspec_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
)

// files holds a project's texts by their paths.
type files map[string]string

const (
	erp    = `source "files" "erp" { path = "data" }` + "\n"
	orders = `staging "orders" {
  source = source.erp
  files  = "orders-*"
  key    = ["id"]
}
`
)

func block(header string, lines ...string) string {
	return header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func call(lines ...string) string {
	return block(`module "m"`, append(lines, `source = "./m"`)...)
}

func ordersFor(forEach string) string {
	return strings.Replace(orders, "{\n", "{\n  for_each = "+forEach+"\n", 1)
}

func load(t *testing.T, project files, options hclspec.Options) (*hclspec.Config, hcl.Diagnostics) {
	t.Helper()
	dir := t.TempDir()
	project["source.hcl"] = erp
	for name, text := range project {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return hclspec.Load(dir, options)
}

func mustLoad(t *testing.T, project files) *hclspec.Config {
	t.Helper()
	config, diags := load(t, project, hclspec.Options{})
	if len(diags) > 0 {
		t.Fatal(diags.Errs(), diags)
	}
	return config
}

func TestInstancesFreezeAsFlatBlocks(t *testing.T) {
	named := func(name string) string { return strings.Replace(orders, `"orders"`, `"`+name+`"`, 1) }
	moved := func(from, to string) string { return block("moved", "from = "+from, "to = "+to) }
	tests := map[string]struct {
		project files
		flat    string
	}{
		"a module without a prefix": {
			project: files{"main.hcl": call(), "m/a.hcl": orders},
			flat:    orders,
		},
		"own tables, the project's and a variable's": {
			project: files{
				"main.hcl": orders + named("rates") + call(`prefix = "eu_"`, "all = staging.orders"),
				"m/a.hcl": `variable "all" {}` + "\n" + orders +
					block(`serving "union" "u"`, "from = [staging.orders, staging.rates, var.all]") +
					block(`check "c"`, "table = var.all", "assert = all.id > 0"),
			},
			flat: orders + named("rates") + named("eu_orders") +
				block(`serving "union" "eu_u"`, "from = [staging.eu_orders, staging.rates, staging.orders]") +
				block(`check "eu_c"`, "table = staging.orders", `as = "all"`, "assert = all.id > 0"),
		},
		"nested modules and their files": {
			project: files{
				"main.hcl":  call(`for_each = ["EU"]`),
				"m/a.hcl":   call(`prefix = "x_"`) + block(`serving "select" "s"`, "from = staging.x_orders"),
				"m/m/a.hcl": strings.Replace(orders, `"orders-*"`, `file("glob")`, 1),
				"m/m/glob":  "orders-*",
			},
			flat: named("eu_x_orders") +
				block(`serving "select" "eu_s"`, "from = staging.eu_x_orders", `as = "x_orders"`),
		},
		"for_each over a later table": {
			project: files{"main.hcl": block(`serving "select" "s"`,
				"for_each = staging.orders", "from = each.value", "where = orders.region == each.key") +
				block(`serving "union" "u"`, "from = staging.orders") + ordersFor(`["eu"]`)},
			flat: named("orders_eu") + block(`serving "union" "u"`, "from = [staging.orders_eu]") +
				block(`serving "select" "s_eu"`,
					"from = staging.orders_eu", `as = "orders"`, `where = orders.region == ("eu")`),
		},
		"the source of an import": {
			project: files{
				"main.hcl": call("old = source.erp"),
				"m/a.hcl": `variable "old" {}` + "\n" +
					strings.Replace(orders, "}", block("import", "source = var.old", `files = "h"`)+"}", 1),
			},
			flat: strings.Replace(orders, "}", block("import", "source = source.erp", `files = "h"`)+"}", 1),
		},
		"moves": {
			project: files{
				"main.hcl": call(`prefix = "p_"`),
				"m/a.hcl": ordersFor(`["eu", "us"]`) + moved("staging.sales", "staging.orders") +
					moved("staging.first", `staging.orders["eu"]`),
			},
			flat: named("p_orders_eu") + named("p_orders_us") +
				moved("staging.p_sales_eu", "staging.p_orders_eu") +
				moved("staging.p_sales_us", "staging.p_orders_us") + moved("staging.p_first", "staging.p_orders_eu"),
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			config := mustLoad(t, test.project)
			got := config.Definitions()
			want := mustLoad(t, files{"main.hcl": test.flat}).Definitions()
			if !maps.Equal(got.Tables, want.Tables) || got.Lifecycle != want.Lifecycle {
				t.Errorf("got\n%v\n%s\nwant\n%v\n%s", got.Tables, got.Lifecycle, want.Tables, want.Lifecycle)
			}
			if _, diags := config.Pinned(got, "applied"); diags.HasErrors() {
				t.Error(diags)
			}
		})
	}
}

func TestTableCanBeCalledEach(t *testing.T) {
	config := mustLoad(t, files{"main.hcl": orders +
		block(`serving "select" "s"`, "from = staging.orders", `as = "each"`, "where = each.key > 0")})
	if text := config.Definitions().Tables[config.Serving[0].Address()]; !strings.Contains(text, "each.key > 0") {
		t.Errorf("each.key is no longer a column:\n%s", text)
	}
}

func TestExpansionErrors(t *testing.T) {
	const (
		secret   = "variable \"s\" {\nsensitive = true\ndefault = \"hush\"\n}\n"
		thousand = `[for i in range(1000) : "k${i}"]`
	)
	tests := []struct{ main, module, place, want string }{
		{call(), block(`module "up"`, `source = "../m"`), "m/a.hcl line 2", "m -> m"},
		{call() + call(), orders, "main.hcl line 4", "Duplicate module"},
		{block(`module "m"`, `source = "./gone"`), "", "main.hcl line 2", "Cannot read the module"},
		{block(`module "m"`, `source = source.erp`), "", "main.hcl line 2", "Invalid module source"},
		{call(), erp, "m/a.hcl line 1", "Block not allowed in a module"},
		{call("vatt = 1"), `variable "vat" { default = 0 }`, "main.hcl line 2", `Did you mean "vat"?`},
		{call(), `variable "vat" {}`, "main.hcl line 1", "Missing module variable"},
		{call(`vat = "x"`), `variable "vat" { type = number }`, "main.hcl line 2", "not a number"},
		{call(`for_each = ["2024"]`), orders, "main.hcl line 1", "Invalid prefix"},
		{orders + call(), orders, "m/a.hcl line 1", "another prefix.\nThis is in module.m."},
		{orders + ordersFor(`["a"]`), "", "main.hcl line 6", "could mean either"},
		{ordersFor("region"), "", "main.hcl line 2", "for_each is not constant"},
		{ordersFor("3"), "", "main.hcl line 2", "Invalid for_each"},
		{ordersFor(`["a b"]`), "", "main.hcl line 2", "Invalid for_each key"},
		{ordersFor(`["a", "A"]`), "", "main.hcl line 2", "Duplicate for_each key"},
		{ordersFor("staging.orders"), "", "main.hcl line 2", "Cycle in for_each"},
		{ordersFor("[var.s]") + secret, "", "main.hcl line 2", "Sensitive for_each"},
		{
			call("v = var.s") + secret, strings.Replace(orders, `"orders-*"`, "var.v", 1) + `variable "v" {}`,
			"m/a.hcl line 3", "Sensitive value not allowed here",
		},
		{
			block(`serving "select" "s"`, "from = staging.orders") + ordersFor(`["eu"]`), "",
			"main.hcl line 2", `Add a key, as in ["eu"]`,
		},
		{
			block(`serving "select" "s"`, `from = staging.orders["us"]`) + ordersFor(`["eu"]`), "",
			"main.hcl line 2", `has no key "us"`,
		},
		{
			call("for_each = " + thousand), block(`serving "select" "s"`, "from = staging.none"),
			"m/a.hcl line 2", `This is in module.m["k0"], and likewise in module.m["k1"]`,
		},
		{call("for_each = " + thousand), ordersFor(thousand), "m/a.hcl line 1", "Too many tables"},
	}
	for _, test := range tests {
		t.Run(test.want, func(t *testing.T) {
			_, diags := load(t, files{"main.hcl": test.main, "m/a.hcl": test.module}, hclspec.Options{})
			if len(diags) != 1 {
				t.Fatalf("want one error, got %v", diags.Errs())
			}
			got := diags[0]
			if hclspec.Place(*got.Subject) != test.place || !strings.Contains(got.Error(), test.want) {
				t.Errorf("got %v, want it at %s", got, test.place)
			}
		})
	}
}

func TestForEachNeedsNoValueOffline(t *testing.T) {
	project := files{
		"main.hcl": `variable "regions" {}` + "\n" + call("for_each = var.regions") + ordersFor("var.regions") +
			block(`serving "union" "u"`, `from = [staging.eu_orders, staging.orders["eu"], staging.orders]`),
		"m/a.hcl": orders + block(`serving "select" "s"`, "from = staging.orders", "limit = 1"),
	}
	_, diags := load(t, project, hclspec.Options{Offline: true})
	if len(diags) != 1 || diags[0].Summary != "Unsupported argument" {
		t.Errorf("want only the error about limit, got %v", diags.Errs())
	}
}

func TestPatterns(t *testing.T) {
	config := mustLoad(t, files{
		"main.hcl":  call(`for_each = ["eu", "us"]`) + ordersFor(`["a", "b"]`),
		"m/a.hcl":   orders + call(`prefix = "x_"`),
		"m/m/a.hcl": orders,
	})
	candidates := []hclspec.Address{config.Sources[0].Address()}
	for _, s := range config.Staging {
		candidates = append(candidates, s.Address())
	}
	for text, want := range map[string]string{
		"module.m":              "eu_orders eu_x_orders us_orders us_x_orders",
		`module.m["eu"]`:        "eu_orders eu_x_orders",
		"module.m[us].module.m": "us_x_orders",
		"staging.orders":        "orders_a orders_b",
		`staging.orders["b"]`:   "orders_b",
		"*.e*":                  "eu_orders eu_x_orders",
		"source.*":              "erp",
		"module.none":           "",
	} {
		pattern, err := hclspec.ParsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, address := range config.Match(pattern, candidates) {
			names = append(names, address.Name)
		}
		slices.Sort(names)
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s selects %q, want %q", text, got, want)
		}
	}
}
