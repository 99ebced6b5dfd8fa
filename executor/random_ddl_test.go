package executor_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

// restless is an application whose table is altered at random between its writes. Each column's comment tells which
// it is, whatever its name, and each text starts with that comment. A second table, calm, only gets writes.
type restless struct {
	db     *pgtest.Database
	random *rand.Rand
	// table is the present name of the table.
	table string
	// serial numbers values and names.
	serial int
	// script holds all that the server has accepted, and took the kinds of alteration among that.
	script []string
	took   map[string]int
	// swapped means that two columns have exchanged their names for good.
	swapped bool
	// wrote is called after each write, and settle where the warehouse must catch up.
	wrote, settle func()
}

const restlessSchema = `CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE TYPE pair AS (n int, m mood);
CREATE DOMAIN pairs AS pair[];
CREATE TABLE calm (id int PRIMARY KEY, a text); INSERT INTO calm VALUES (1, 'a');
CREATE TABLE t (id int PRIMARY KEY, a text, secret text, b text, n int, m mood, deep pairs, big text) %s;
ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
COMMENT ON COLUMN t.id IS 'id'; COMMENT ON COLUMN t.a IS 'a'; COMMENT ON COLUMN t.b IS 'b';
COMMENT ON COLUMN t.secret IS 'secret'; COMMENT ON COLUMN t.n IS 'n'; COMMENT ON COLUMN t.m IS 'm';
COMMENT ON COLUMN t.deep IS 'deep'; COMMENT ON COLUMN t.big IS 'big';`

const restlessPartitions = `CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (4);
CREATE TABLE high PARTITION OF t FOR VALUES FROM (4) TO (8)`

func (r *restless) create() {
	if r.table = "t"; r.oneIn(3) {
		r.run(fmt.Sprintf(restlessSchema, "PARTITION BY RANGE (id)") + restlessPartitions)
	} else {
		r.run(fmt.Sprintf(restlessSchema, ""))
	}
	if r.oneIn(2) {
		r.run(r.eachPart("REPLICA IDENTITY FULL"))
	}
	for range 5 {
		r.insert(r.table)
	}
}

func (r *restless) oneIn(n int) bool { return r.random.IntN(n) == 0 }

func (r *restless) pick(choices ...string) string { return choices[r.random.IntN(len(choices))] }

func (r *restless) fresh(prefix string) string {
	r.serial++
	return fmt.Sprint(prefix, r.serial)
}

// run reports whether the server has accepted a script, in which $t stands for the table.
func (r *restless) run(script string) bool {
	script = strings.ReplaceAll(script, "$t", r.table)
	accepted := r.db.Try(script) == nil
	if accepted {
		r.script = append(r.script, script)
	}
	return accepted
}

// restlessColumn is a column by its present name and by its comment.
type restlessColumn struct{ name, is string }

func (r *restless) columns(table string) (columns []restlessColumn) {
	for _, row := range r.db.Exec(`SELECT attname, col_description(attrelid, attnum) FROM pg_attribute
WHERE attrelid = '` + table + `'::regclass AND attnum > 0 AND NOT attisdropped`) {
		name, is, _ := strings.Cut(row, ",")
		columns = append(columns, restlessColumn{name, is})
	}
	return columns
}

// nameOf is empty for a column that was dropped.
func (r *restless) nameOf(is string) string {
	for _, c := range r.columns(r.table) {
		if c.is == is {
			return c.name
		}
	}
	return ""
}

func (r *restless) value(c restlessColumn) string {
	label := fmt.Sprintf("(enum_range(NULL::mood))[%d]", 1+r.random.IntN(2))
	switch {
	case c.is == "id":
		return fmt.Sprint(r.random.IntN(10))
	case r.oneIn(8):
		return "NULL"
	case c.is == "n":
		return r.fresh("")
	case c.is == "m":
		return label
	case c.is == "deep":
		return "ARRAY[json_populate_record(NULL::pair, json_build_object('n', 1, 'm', " + label + "))]"
	case c.is == "big":
		return "repeat('" + r.fresh("big") + "', 700)"
	}
	return "'" + r.fresh(c.is) + "'"
}

func (r *restless) insert(table string) {
	var names, values []string
	for _, c := range r.columns(table) {
		names, values = append(names, c.name), append(values, r.value(c))
	}
	r.run(fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, strings.Join(names, ", "), strings.Join(values, ", ")))
}

// write changes some rows of each table. The server refuses some writes, such as those of a key that is taken.
func (r *restless) write() {
	columns, id := r.columns(r.table), r.nameOf("id")
	some := fmt.Sprintf(" WHERE %s %% 3 = %d", id, r.random.IntN(3))
	switch c := columns[r.random.IntN(len(columns))]; r.random.IntN(8) {
	case 0, 1, 2:
		r.insert(r.table)
	case 3:
		r.run("DELETE FROM $t" + some)
	case 4:
		r.run(fmt.Sprintf("UPDATE $t SET %s = %[1]s %s 1", id, r.pick("+", "-")) + r.pick("", some))
	default:
		r.run("UPDATE $t SET " + c.name + " = " + r.value(c) + some)
	}
	r.run("UPDATE calm SET a = '" + r.fresh("a") + "'")
	r.wrote()
}

// eachPart alters the table and its partitions alike.
func (r *restless) eachPart(action string) string {
	parts := r.db.Exec("SELECT inhrelid::regclass FROM pg_inherits WHERE inhparent = '" + r.table + "'::regclass")
	return "ALTER TABLE " + strings.Join(append(parts, r.table), " "+action+"; ALTER TABLE ") + " " + action
}

func (r *restless) dropKey() string {
	return "ALTER TABLE $t DROP CONSTRAINT " + strings.Join(r.db.Exec(
		"SELECT conname FROM pg_constraint WHERE contype = 'p' AND conrelid = '"+r.table+"'::regclass"), "")
}

// deduplicate leaves one row of each key, as must be done before a key is added.
func (r *restless) deduplicate() {
	id := r.nameOf("id")
	if r.db.Exec(fmt.Sprintf("SELECT count(*) = count(DISTINCT %s) FROM %s", id, r.table))[0] == "f" {
		r.run(r.eachPart("REPLICA IDENTITY FULL"))
		r.run(fmt.Sprintf("DELETE FROM $t x USING $t y WHERE x.%s = y.%[1]s AND x.ctid < y.ctid", id))
	}
}

// alteration is some DDL. It returns how to undo that, or nil if the server has refused it.
type alteration struct {
	kind  string
	alter func(r *restless, lasts bool) (undo func())
}

// do is an alteration by one script, which another undoes.
func (r *restless) do(script, undo string) func() {
	if !r.run(script) {
		return nil
	}
	return func() { r.run(undo) }
}

const restlessPublication = "ALTER PUBLICATION chronoform_shop "

var alterations = []alteration{
	{"key dropped", func(r *restless, _ bool) func() {
		if !r.run(r.dropKey()) {
			return nil
		}
		return func() {
			r.deduplicate()
			r.run("ALTER TABLE $t ADD PRIMARY KEY (" + r.nameOf("id") + ")")
		}
	}},
	{"key deferrable", func(r *restless, _ bool) func() {
		key := func() string { return r.dropKey() + ", ADD PRIMARY KEY (" + r.nameOf("id") + ")" }
		if !r.run(key() + " DEFERRABLE") {
			return nil
		}
		return func() { r.run(key()) }
	}},
	{"identity", func(r *restless, _ bool) func() {
		return r.do(r.eachPart("REPLICA IDENTITY "+r.pick("FULL", "NOTHING", "DEFAULT")), r.eachPart("REPLICA IDENTITY DEFAULT"))
	}},
	{"identity by another index", func(r *restless, _ bool) func() {
		other := r.fresh("other")
		return r.do(fmt.Sprintf(`ALTER TABLE $t ADD %[1]s text NOT NULL UNIQUE DEFAULT gen_random_uuid();
COMMENT ON COLUMN $t.%[1]s IS '%[1]s'; CREATE UNIQUE INDEX %[1]s ON $t (%[1]s);
ALTER TABLE $t REPLICA IDENTITY USING INDEX %[1]s`, other), "ALTER TABLE $t REPLICA IDENTITY DEFAULT")
	}},
	{"column renamed", func(r *restless, _ bool) func() {
		from, to := r.nameOf(r.pick("id", "a", "secret", "big")), r.fresh("renamed")
		if from == "" {
			return nil
		}
		return r.do("ALTER TABLE $t RENAME "+from+" TO "+to, "ALTER TABLE $t RENAME "+to+" TO "+from)
	}},
	{"columns swapped", func(r *restless, lasts bool) func() {
		script := fmt.Sprintf("%s %s TO swapping; %[1]s %[3]s TO %[2]s; %[1]s swapping TO %[3]s",
			"ALTER TABLE $t RENAME", r.nameOf("a"), r.nameOf(r.pick("b", "secret")))
		r.swapped = r.swapped || lasts
		if !r.run(script) {
			return nil
		}
		return func() { r.swapped = !r.run(script) || r.swapped }
	}},
	{"column added", func(r *restless, _ bool) func() {
		added := r.fresh("added")
		return r.do(fmt.Sprintf("ALTER TABLE $t ADD %s text %s; COMMENT ON COLUMN $t.%[1]s IS '%[1]s'",
			added, r.pick("", "DEFAULT 'filled'")), "ALTER TABLE $t DROP "+added)
	}},
	{"column dropped", func(r *restless, _ bool) func() {
		is := r.pick("b", "secret", "big")
		name := r.nameOf(is)
		return r.do("ALTER TABLE $t DROP "+name,
			fmt.Sprintf("ALTER TABLE $t ADD %s text; COMMENT ON COLUMN $t.%[1]s IS '%s'", is, is))
	}},
	{"column retyped", func(r *restless, _ bool) func() {
		n := r.nameOf("n")
		to := r.pick("bigint", "text", "int USING "+n+"::int + 1")
		return r.do("ALTER TABLE $t ALTER "+n+" TYPE "+to, "ALTER TABLE $t ALTER "+n+" TYPE int USING "+n+"::int")
	}},
	{"label renamed", func(r *restless, _ bool) func() {
		from, to := r.pick(r.db.Exec("SELECT unnest(enum_range(NULL::mood))")...), r.fresh("label")
		const rename = "ALTER TYPE mood RENAME VALUE '%s' TO '%s'"
		return r.do(fmt.Sprintf(rename, from, to), fmt.Sprintf(rename, to, from))
	}},
	{"field added", func(r *restless, _ bool) func() {
		field := r.fresh("field")
		return r.do("ALTER TYPE pair ADD ATTRIBUTE "+field+" int", "ALTER TYPE pair DROP ATTRIBUTE "+field)
	}},
	{"table renamed", func(r *restless, _ bool) func() {
		from, to := r.table, r.fresh("renamed")
		if !r.run("ALTER TABLE $t RENAME TO " + to) {
			return nil
		}
		r.table = to
		return func() {
			if r.run("ALTER TABLE $t RENAME TO " + from) {
				r.table = from
			}
		}
	}},
	{"table swapped with a copy", (*restless).swapWithCopy},
	{"truncated", func(r *restless, _ bool) func() { return r.do("TRUNCATE "+r.pick("$t", "low", "high"), "SELECT") }},
	{"rewritten", func(r *restless, _ bool) func() { return r.do("VACUUM FULL $t", "SELECT") }},
	{"unlogged", func(r *restless, _ bool) func() {
		return r.do("ALTER TABLE low SET UNLOGGED", "ALTER TABLE low SET LOGGED")
	}},
	{"partition detached", func(r *restless, _ bool) func() {
		return r.do("ALTER TABLE $t DETACH PARTITION high", "ALTER TABLE $t ATTACH PARTITION high FOR VALUES FROM (4) TO (8)")
	}},
	{"partition added", func(r *restless, _ bool) func() {
		return r.do("CREATE TABLE top PARTITION OF $t FOR VALUES FROM (8) TO (MAXVALUE)", "DROP TABLE top")
	}},
	{"unpublished", func(r *restless, _ bool) func() {
		if !r.run(restlessPublication + "DROP TABLE $t") {
			return nil
		}
		return func() { r.run(restlessPublication + "ADD TABLE $t") }
	}},
	{"published in part", func(r *restless, _ bool) func() {
		const anew = restlessPublication + "DROP TABLE $t; " + restlessPublication + "ADD TABLE $t "
		id := r.nameOf("id")
		return r.do(anew+r.pick("WHERE ("+id+" < 5)", "("+id+", "+r.nameOf("secret")+")"), anew)
	}},
	{"publication altered", func(r *restless, _ bool) func() {
		return r.do(restlessPublication+"SET ("+r.pick("publish = 'insert'", "publish_via_partition_root = false")+")",
			restlessPublication+"SET (publish = 'insert, update, delete, truncate', publish_via_partition_root = true)")
	}},
}

// swapWithCopy gives the table's name to a copy, and goes on to write to the retired one, as a migration may.
func (r *restless) swapWithCopy(lasts bool) (undo func()) {
	name, other := r.table, r.fresh("copy")
	if !r.run(fmt.Sprintf("CREATE TABLE %s (LIKE $t INCLUDING ALL); INSERT INTO %[1]s TABLE $t", other)) {
		return nil
	}
	exchange := fmt.Sprintf("ALTER TABLE %s RENAME TO swapping; ALTER TABLE %s RENAME TO %[1]s; ALTER TABLE swapping RENAME TO %[2]s",
		name, other)
	r.run(exchange)
	r.insert(other)
	if lasts {
		r.run("TRUNCATE " + other)
		return func() {}
	}
	r.table = other
	return func() {
		if r.table == other && r.run(exchange) {
			r.table = name
		}
	}
}

// alter makes some alterations with writes around them, and undoes most.
func (r *restless) alter(depth int) {
	r.write()
	a, lasts := alterations[r.random.IntN(len(alterations))], depth == 0 && r.oneIn(3)
	if lasts && a.kind == "columns swapped" { // Else the table could be new, with nothing to tell of the excluded column.
		r.settle()
		defer r.settle()
	}
	undo := a.alter(r, lasts)
	if undo == nil {
		return
	}
	r.took[a.kind]++
	for range r.random.IntN(4) {
		r.write()
	}
	if depth < 2 && r.oneIn(4) {
		r.alter(depth + 1)
	}
	if !lasts {
		undo()
		r.write()
	}
}
