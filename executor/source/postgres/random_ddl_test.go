package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

// application is one whose table is altered at random between its writes. Each column's comment tells which
// it is, whatever its name, and each text starts with that comment. A second table, calm, only gets writes.
type application struct {
	db     *pgtest.Database
	random *rand.Rand
	// table is the present name of the table.
	table string
	// serial numbers values and names.
	serial int
	// script holds all that the server has accepted.
	script []string
	// took counts the alterations among that, by their kinds.
	took map[string]int
	// swapped means that two columns have exchanged their names for good.
	swapped bool
	// lent counts the swaps of names that are yet to be undone.
	lent int
	// wrote is called after each write.
	wrote func()
	// settle is called where the warehouse must catch up.
	settle func()
}

const applicationSchema = `CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE TYPE pair AS (n int, m mood);
CREATE DOMAIN pairs AS pair[];
CREATE TABLE calm (id int PRIMARY KEY, a text); INSERT INTO calm VALUES (1, 'a');
CREATE TABLE t (id int PRIMARY KEY, a text, secret text, b text, n int, m mood, deep pairs, big text) %s;
ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
COMMENT ON COLUMN t.id IS 'id'; COMMENT ON COLUMN t.a IS 'a'; COMMENT ON COLUMN t.b IS 'b';
COMMENT ON COLUMN t.secret IS 'secret'; COMMENT ON COLUMN t.n IS 'n'; COMMENT ON COLUMN t.m IS 'm';
COMMENT ON COLUMN t.deep IS 'deep'; COMMENT ON COLUMN t.big IS 'big';`

const applicationPartitions = `CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (4);
CREATE TABLE high PARTITION OF t FOR VALUES FROM (4) TO (8)`

func (r *application) create() {
	r.table = "t"
	if r.oneIn(3) {
		r.run(fmt.Sprintf(applicationSchema, "PARTITION BY RANGE (id)") + applicationPartitions)
	} else {
		r.run(fmt.Sprintf(applicationSchema, ""))
	}
	if r.oneIn(2) {
		r.run(r.eachPart("REPLICA IDENTITY FULL"))
	}
	for range 5 {
		r.insert(r.table)
	}
}

func (r *application) oneIn(n int) bool { return r.random.IntN(n) == 0 }

func (r *application) pick(choices ...string) string { return choices[r.random.IntN(len(choices))] }

func (r *application) fresh(prefix string) string {
	r.serial++
	return fmt.Sprint(prefix, r.serial)
}

// run reports whether the server has accepted a script, in which $t stands for the table.
func (r *application) run(script string) bool {
	script = strings.ReplaceAll(script, "$t", r.table)
	accepted := r.db.Try(script) == nil
	if accepted {
		r.script = append(r.script, script)
	}
	return accepted
}

// applicationColumn is a column by its present name and by its role, which is its comment.
type applicationColumn struct{ name, role string }

func (r *application) columns(table string) (columns []applicationColumn) {
	for _, row := range r.db.Exec(`SELECT attname, col_description(attrelid, attnum) FROM pg_attribute
WHERE attrelid = '` + table + `'::regclass AND attnum > 0 AND NOT attisdropped`) {
		name, role, _ := strings.Cut(row, ",")
		columns = append(columns, applicationColumn{name: name, role: role})
	}
	return columns
}

// nameOf returns the present name of the column with a role, which is empty if the column was dropped.
func (r *application) nameOf(role string) string {
	for _, c := range r.columns(r.table) {
		if c.role == role {
			return c.name
		}
	}
	return ""
}

func (r *application) value(c applicationColumn) string {
	label := fmt.Sprintf("(enum_range(NULL::mood))[%d]", 1+r.random.IntN(2))
	switch {
	case c.role == "id":
		return fmt.Sprint(r.random.IntN(10))
	case r.oneIn(8):
		return "NULL"
	case c.role == "n":
		return r.fresh("")
	case c.role == "m":
		return label
	case c.role == "deep":
		return "ARRAY[json_populate_record(NULL::pair, json_build_object('n', 1, 'm', " + label + "))]"
	case c.role == "big":
		return "repeat('" + r.fresh("big") + "', 700)"
	}
	return "'" + r.fresh(c.role) + "'"
}

func (r *application) insert(table string) {
	var names, values []string
	for _, c := range r.columns(table) {
		names = append(names, c.name)
		values = append(values, r.value(c))
	}
	r.run(fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, strings.Join(names, ", "), strings.Join(values, ", ")))
}

// write changes some rows of each table. The server refuses some writes, such as those of a key that is taken.
func (r *application) write() {
	columns := r.columns(r.table)
	id := r.nameOf("id")
	some := fmt.Sprintf(" WHERE %s %% 3 = %d", id, r.random.IntN(3))
	switch c := columns[r.random.IntN(len(columns))]; r.random.IntN(8) {
	case 0, 1, 2:
		r.insert(r.table)
	case 3:
		r.run("DELETE FROM $t" + some)
	case 4:
		r.run("UPDATE $t SET " + id + " = " + id + r.pick(" + 1", " - 1") + r.pick("", some))
	default:
		r.run("UPDATE $t SET " + c.name + " = " + r.value(c) + some)
	}
	r.run("UPDATE calm SET a = '" + r.fresh("a") + "'")
	r.wrote()
}

// eachPart alters the table and its partitions alike.
func (r *application) eachPart(action string) string {
	parts := r.db.Exec("SELECT inhrelid::regclass FROM pg_inherits WHERE inhparent = '" + r.table + "'::regclass")
	return "ALTER TABLE " + strings.Join(append(parts, r.table), " "+action+"; ALTER TABLE ") + " " + action
}

func (r *application) dropKey() string {
	return "ALTER TABLE $t DROP CONSTRAINT " + strings.Join(r.db.Exec(
		"SELECT conname FROM pg_constraint WHERE contype = 'p' AND conrelid = '"+r.table+"'::regclass"), "")
}

// deduplicate leaves one row of each key, as must be done before a key is added.
func (r *application) deduplicate() {
	id := r.nameOf("id")
	if r.db.Exec(fmt.Sprintf("SELECT count(*) = count(DISTINCT %s) FROM %s", id, r.table))[0] == "f" {
		r.run(r.eachPart("REPLICA IDENTITY FULL"))
		r.run(fmt.Sprintf("DELETE FROM $t x USING $t y WHERE x.%s = y.%s AND x.ctid < y.ctid", id, id))
	}
}

// alteration is some DDL. It returns how to undo that, or nil if the server has refused it.
type alteration struct {
	kind  string
	alter func(r *application, lasts bool) (undo func())
}

// do is an alteration by one script, which another undoes.
func (r *application) do(script, undo string) func() {
	if !r.run(script) {
		return nil
	}
	return func() { r.run(undo) }
}

// addColumn returns the statements that add a text column whose role is its name.
func addColumn(name, constraints string) string {
	return fmt.Sprintf("ALTER TABLE $t ADD %s text %s; COMMENT ON COLUMN $t.%s IS '%s';", name, constraints, name, name)
}

const alterPublication = "ALTER PUBLICATION chronoform_shop "

var alterations = []alteration{
	{
		kind: "key dropped",
		alter: func(r *application, _ bool) func() {
			if !r.run(r.dropKey()) {
				return nil
			}
			return func() {
				r.deduplicate()
				r.run("ALTER TABLE $t ADD PRIMARY KEY (" + r.nameOf("id") + ")")
			}
		},
	},
	{
		kind: "key deferrable",
		alter: func(r *application, _ bool) func() {
			key := func() string { return r.dropKey() + ", ADD PRIMARY KEY (" + r.nameOf("id") + ")" }
			if !r.run(key() + " DEFERRABLE") {
				return nil
			}
			return func() { r.run(key()) }
		},
	},
	{
		kind: "identity",
		alter: func(r *application, _ bool) func() {
			return r.do(r.eachPart("REPLICA IDENTITY "+r.pick("FULL", "NOTHING", "DEFAULT")),
				r.eachPart("REPLICA IDENTITY DEFAULT"))
		},
	},
	{
		kind: "identity by another index",
		alter: func(r *application, _ bool) func() {
			other := r.fresh("other")
			script := addColumn(other, "NOT NULL UNIQUE DEFAULT gen_random_uuid()") +
				"CREATE UNIQUE INDEX " + other + " ON $t (" + other + ");" +
				"ALTER TABLE $t REPLICA IDENTITY USING INDEX " + other
			return r.do(script, "ALTER TABLE $t REPLICA IDENTITY DEFAULT")
		},
	},
	{
		kind: "column renamed",
		alter: func(r *application, _ bool) func() {
			from := r.nameOf(r.pick("id", "a", "secret", "big"))
			to := r.fresh("renamed")
			if from == "" {
				return nil
			}
			return r.do("ALTER TABLE $t RENAME "+from+" TO "+to, "ALTER TABLE $t RENAME "+to+" TO "+from)
		},
	},
	{
		kind: "columns swapped",
		alter: func(r *application, lasts bool) func() {
			script := swapNames("ALTER TABLE $t RENAME %s TO %s", r.nameOf("a"), r.nameOf(r.pick("b", "secret")))
			r.swapped = r.swapped || lasts
			if !r.run(script) {
				return nil
			}
			return func() {
				if !r.run(script) {
					r.swapped = true
				}
			}
		},
	},
	{
		kind: "column added",
		alter: func(r *application, _ bool) func() {
			added := r.fresh("added")
			return r.do(addColumn(added, r.pick("", "DEFAULT 'filled'")), "ALTER TABLE $t DROP "+added)
		},
	},
	{
		kind: "column dropped",
		alter: func(r *application, _ bool) func() {
			role := r.pick("b", "secret", "big")
			return r.do("ALTER TABLE $t DROP "+r.nameOf(role), addColumn(role, ""))
		},
	},
	{
		kind: "column retyped",
		alter: func(r *application, _ bool) func() {
			n := r.nameOf("n")
			to := r.pick("bigint", "text", "int USING "+n+"::int + 1")
			return r.do("ALTER TABLE $t ALTER "+n+" TYPE "+to, "ALTER TABLE $t ALTER "+n+" TYPE int USING "+n+"::int")
		},
	},
	{
		kind: "label renamed",
		alter: func(r *application, _ bool) func() {
			from := r.pick(r.db.Exec("SELECT unnest(enum_range(NULL::mood))")...)
			to := r.fresh("label")
			const rename = "ALTER TYPE mood RENAME VALUE '%s' TO '%s'"
			return r.do(fmt.Sprintf(rename, from, to), fmt.Sprintf(rename, to, from))
		},
	},
	{
		kind: "field added",
		alter: func(r *application, _ bool) func() {
			field := r.fresh("field")
			return r.do("ALTER TYPE pair ADD ATTRIBUTE "+field+" int", "ALTER TYPE pair DROP ATTRIBUTE "+field)
		},
	},
	{
		kind: "table renamed",
		alter: func(r *application, _ bool) func() {
			from := r.table
			to := r.fresh("renamed")
			if !r.run("ALTER TABLE $t RENAME TO " + to) {
				return nil
			}
			r.table = to
			return func() {
				if r.run("ALTER TABLE $t RENAME TO " + from) {
					r.table = from
				}
			}
		},
	},
	{
		kind:  "table swapped with a copy",
		alter: (*application).swapWithCopy,
	},
	{
		kind:  "truncated",
		alter: func(r *application, _ bool) func() { return r.do("TRUNCATE "+r.pick("$t", "low", "high"), "SELECT") },
	},
	{
		kind:  "rewritten",
		alter: func(r *application, _ bool) func() { return r.do("VACUUM FULL $t", "SELECT") },
	},
	{
		kind: "unlogged",
		alter: func(r *application, _ bool) func() {
			return r.do("ALTER TABLE low SET UNLOGGED", "ALTER TABLE low SET LOGGED")
		},
	},
	{
		kind: "partition detached",
		alter: func(r *application, _ bool) func() {
			return r.do("ALTER TABLE $t DETACH PARTITION high",
				"ALTER TABLE $t ATTACH PARTITION high FOR VALUES FROM (4) TO (8)")
		},
	},
	{
		kind: "partition added",
		alter: func(r *application, _ bool) func() {
			return r.do("CREATE TABLE top PARTITION OF $t FOR VALUES FROM (8) TO (MAXVALUE)", "DROP TABLE top")
		},
	},
	{
		kind: "unpublished",
		alter: func(r *application, _ bool) func() {
			if !r.run(alterPublication + "DROP TABLE $t") {
				return nil
			}
			return func() { r.run(alterPublication + "ADD TABLE $t") }
		},
	},
	{
		kind: "published in part",
		alter: func(r *application, _ bool) func() {
			const anew = alterPublication + "DROP TABLE $t; " + alterPublication + "ADD TABLE $t "
			id := r.nameOf("id")
			return r.do(anew+r.pick("WHERE ("+id+" < 5)", "("+id+", "+r.nameOf("secret")+")"), anew)
		},
	},
	{
		kind: "publication altered",
		alter: func(r *application, _ bool) func() {
			return r.do(alterPublication+"SET ("+r.pick("publish = 'insert'", "publish_via_partition_root = false")+")",
				alterPublication+"SET (publish = 'insert, update, delete, truncate', "+
					"publish_via_partition_root = true)")
		},
	},
}

// swapWithCopy gives the table's name to a copy, and goes on to write to the retired one, as a migration may.
func (r *application) swapWithCopy(lasts bool) (undo func()) {
	name := r.table
	other := r.fresh("copy")
	if !r.run(fmt.Sprintf("CREATE TABLE %s (LIKE $t INCLUDING ALL); INSERT INTO %s TABLE $t", other, other)) {
		return nil
	}
	exchange := swapNames("ALTER TABLE %s RENAME TO %s", name, other)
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
func (r *application) alter(depth int) {
	r.write()
	a := alterations[r.random.IntN(len(alterations))]
	lasts := depth == 0 && r.oneIn(3)
	// The warehouse must know the table before a lasting swap, or nothing would tell it which column to exclude.
	if lasts && a.kind == "columns swapped" {
		r.settle()
		defer r.settle()
	}
	if !lasts && strings.Contains(a.kind, "swapped") {
		r.lent++
		defer func() { r.lent-- }()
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
