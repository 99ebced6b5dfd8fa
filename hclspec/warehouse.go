package hclspec

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/diag"
)

// WarehouseType is the first label of a warehouse block.
type WarehouseType string

// The warehouse types.
const (
	DuckDB            WarehouseType = "duckdb"
	PostgresWarehouse WarehouseType = "postgres"
	Snowflake         WarehouseType = "snowflake"
)

var warehouseAttributes = map[WarehouseType][]string{
	DuckDB:            {"default", "path", "memory_limit", "threads"},
	PostgresWarehouse: {"default", "url!"},
	Snowflake: {
		"default", "account", "user", "database", "warehouse", "role",
		"private_key", "private_key_passphrase", "token", "password", "dsn",
	},
}

const defaultWarehousePath = "warehouse.duckdb"

// Warehouse is the warehouse block in use.
type Warehouse struct {
	Block
	Type WarehouseType
	// Path is as written; see Config.Path.
	Path string
	// InMemory means that DuckDB has no file, and ends with the connection. Path then only places its scratch files.
	InMemory bool
	// MemoryLimit and Threads are zero for DuckDB's defaults.
	MemoryLimit string
	Threads     int

	URL   Secret
	Login SnowflakeLogin
}

// SnowflakeLogin has a DSN, or else the names and one credential.
type SnowflakeLogin struct {
	Account, User, Database, Warehouse, Role     string
	PrivateKey, Passphrase, Token, Password, DSN Secret
}

var memorySize = regexp.MustCompile(`(?i)^\d+(\.\d+)? ?[KMGT]i?B$`)

func (d *decoder) decodeWarehouses(blocks hcl.Blocks) {
	before := d.failures
	d.config.Warehouse = Warehouse{Block: Block{Name: "default"}, Type: DuckDB, Path: defaultWarehousePath}
	var bodies []body
	for _, block := range blocks {
		if warehouseType, ok := typeLabel(d, block, "warehouse type", DuckDB, PostgresWarehouse, Snowflake); ok {
			bodies = append(bodies, d.readBody(block, warehouseAttributes[warehouseType]))
		}
	}
	// Only the chosen block is evaluated, so the variables of the others need no values.
	if chosen := d.chooseWarehouse(bodies); chosen != nil {
		d.config.Warehouse = chosen.warehouse()
	}
	d.config.Invalid = d.config.Invalid || d.failures > before
}

// chooseWarehouse returns the block that the options ask for, or else the default one. It returns nil after an error,
// and if the project has no block.
func (d *decoder) chooseWarehouse(bodies []body) *body {
	var names []string
	var defaults []*body
	for i, b := range bodies {
		name := strings.ToLower(b.block.Labels[1])
		if first := slices.Index(names, name); first >= 0 {
			d.errorf(b.block.DefRange, "Duplicate warehouse",
				"A warehouse called %q is already declared at %s. Rename one.",
				name, Place(bodies[first].block.DefRange))
		}
		names = append(names, name)
		if b.flag("default") || len(bodies) == 1 {
			defaults = append(defaults, &bodies[i])
		}
	}
	fromEnv, _ := d.options.env("CHRONOFORM_WAREHOUSE")
	wanted := strings.ToLower(cmp.Or(d.options.Warehouse, fromEnv))
	switch {
	case len(defaults) > 1:
		d.errorf(defaults[1].rangeOf("default"), "Several default warehouses",
			"Keep default = true in one warehouse block only.")
	case slices.Contains(names, wanted):
		return &bodies[slices.Index(names, wanted)]
	case wanted != "":
		d.errorf(hcl.Range{}, "Unknown warehouse",
			"-warehouse or CHRONOFORM_WAREHOUSE asks for %q, but no warehouse block has that name.%s",
			wanted, diag.Suggest(wanted, names))
	case len(defaults) == 1:
		return defaults[0]
	case len(bodies) > 0 && d.options.Offline:
		return &bodies[0]
	case len(bodies) > 0:
		d.errorf(bodies[0].block.DefRange, "No warehouse chosen",
			"Pick one of %s with -warehouse or CHRONOFORM_WAREHOUSE, or set default = true in one.", diag.Quoted(names))
	}
	return nil
}

func (b body) warehouse() Warehouse {
	w := Warehouse{Type: WarehouseType(b.block.Labels[0])}
	switch w.Type {
	case PostgresWarehouse:
		w.URL = b.connectionString("url")
	case Snowflake:
		w.Login = b.snowflakeLogin()
	default:
		w = b.duckDB()
	}
	w.Block = b.finish()
	return w
}

// snowflakeLogin takes an attribute that is null as absent, so that variables can choose among the credentials.
func (b body) snowflakeLogin() SnowflakeLogin {
	optional := func(name string, get func(string) Secret) Secret {
		if !b.has(name) || b.isNull(name) {
			return Secret{}
		}
		return get(name)
	}
	login := SnowflakeLogin{
		Account:    b.text("account"),
		User:       b.text("user"),
		Database:   b.text("database"),
		Warehouse:  b.text("warehouse"),
		Role:       b.text("role"),
		PrivateKey: optional("private_key", b.secret),
		Passphrase: optional("private_key_passphrase", b.secret),
		Token:      optional("token", b.secret),
		Password:   optional("password", b.secret),
		DSN:        optional("dsn", b.connectionString),
	}
	b.checkSnowflakeLogin()
	return login
}

func (b body) checkSnowflakeLogin() {
	credentials := b.nonNull("private_key", "token", "password")
	others := append(b.nonNull("account", "user", "database", "warehouse", "role"), credentials...)
	if b.has("dsn") && !b.isNull("dsn") {
		if len(others) > 0 {
			b.errorf(b.rangeOf(others[0]), "Both dsn and "+others[0],
				"The dsn has all settings. Keep it, or the others.")
		}
		return
	}
	switch {
	case len(b.nonNull("account", "user", "database")) < 3:
		b.errorf(b.block.DefRange, "Missing required argument", "Give account, user and database, or a dsn.")
	case len(credentials) != 1:
		b.errorf(b.block.DefRange, "One credential required", "Give exactly one of private_key, token and password.")
	}
}

func (b body) duckDB() Warehouse {
	w := Warehouse{
		Type:        DuckDB,
		Path:        cmp.Or(b.requiredText("path"), defaultWarehousePath),
		MemoryLimit: b.text("memory_limit"),
	}
	if w.Path == ":memory:" {
		b.errorf(b.rangeOf("path"), "Invalid path",
			"A warehouse in memory would lose its history when apply ends. Name a file.")
	}
	if w.MemoryLimit != "" && !memorySize.MatchString(w.MemoryLimit) {
		b.errorf(b.rangeOf("memory_limit"), "Invalid memory_limit", `Write a size with its unit, such as "4GB".`)
	}
	if value, ok := b.value("threads", cty.Number); ok {
		threads, accuracy := value.AsBigFloat().Int64()
		if accuracy != big.Exact || threads < 1 || threads > 1024 {
			b.errorf(b.rangeOf("threads"), "Invalid threads", "Write a whole number from 1 to 1024.")
		}
		w.Threads = int(threads)
	}
	return w
}
