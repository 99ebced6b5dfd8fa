// Package rowfunc is the catalog of the row functions that have fixed types. Each is declared once, with its SQL for
// each warehouse, and gives what DuckDB's function gives. Each is NULL if an argument is.
//
// Of the project it may import only datatype.
package rowfunc

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// Warehouse is a type of warehouse, as a project names it.
type Warehouse string

// The warehouses.
const (
	DuckDB    Warehouse = "duckdb"
	Postgres  Warehouse = "postgres"
	Snowflake Warehouse = "snowflake"
)

// Title returns the product's name.
func (w Warehouse) Title() string {
	switch w {
	case Postgres:
		return "PostgreSQL"
	case Snowflake:
		return "Snowflake"
	}
	return "DuckDB"
}

// Function declares a row function.
type Function struct {
	// Name is also the operation of its nodes, and so a part of fingerprints. It must never change.
	Name string
	// Aliases are its other names in SQL.
	Aliases []string
	Params  []Param
	Result  datatype.Kind
	// Internal means that users cannot call it by its name. Operators and other functions are composed of it.
	Internal bool
	// Nullable means that it can be NULL although no argument is.
	Nullable bool
	// Partial means that on some warehouse it fails for some values, overflow aside.
	Partial bool

	// standard serves each warehouse that has no writer of its own. A warehouse with neither lacks the function.
	standard, duckDB, postgres, snowflake writer
	// remedy tells what to do on a warehouse that lacks the function.
	remedy string
}

// Param is a parameter. A timestamp parameter also takes a date or a timestamptz, and a double one any number.
type Param struct {
	Name string
	Kind datatype.Kind
	// Optional means that a call may leave it out, and it then has the value Default.
	Optional bool
	Default  string
	// Checked means that some values make a call fail, and that Spell refuses a constant with such a value.
	Checked bool
}

func text(name string) Param      { return Param{Name: name, Kind: datatype.Text} }
func integer(name string) Param   { return Param{Name: name, Kind: datatype.Bigint} }
func double(name string) Param    { return Param{Name: name, Kind: datatype.Double} }
func timestamp(name string) Param { return Param{Name: name, Kind: datatype.Timestamp} }

func (p Param) or(value string) Param {
	p.Optional = true
	p.Default = value
	return p
}

func (p Param) checked() Param {
	p.Checked = true
	return p
}

// All lists the functions.
func All() []*Function {
	return slices.Concat(textFunctions, regexpFunctions, numberFunctions, dateFunctions, formatFunctions, jsonFunctions)
}

var byName = func() map[string]*Function {
	index := map[string]*Function{}
	for _, f := range All() {
		index[f.Name] = f
	}
	return index
}()

// Named returns the function with this Name, or nil.
func Named(name string) *Function { return byName[name] }

// Required counts the arguments that a call must have.
func (f *Function) Required() int {
	if first := slices.IndexFunc(f.Params, func(p Param) bool { return p.Optional }); first >= 0 {
		return first
	}
	return len(f.Params)
}

// Usage shows the parameters, as in "text[, characters]".
func (f *Function) Usage() string {
	var usage strings.Builder
	for i, p := range f.Params {
		if p.Optional {
			usage.WriteString("[")
		}
		if i > 0 {
			usage.WriteString(", ")
		}
		usage.WriteString(p.Name)
	}
	return usage.String() + strings.Repeat("]", len(f.Params)-f.Required())
}

// Call is what is known of a call before it runs.
type Call struct {
	Function *Function
	// Arguments counts those that are written.
	Arguments int
	// Literals holds the text form of the arguments that are constant and not NULL, by their position.
	Literals map[int]string
}

// Spelling is the SQL of a call. In it {name} stands for an argument, and strings are quoted as in standard SQL.
type Spelling struct {
	SQL string
	// FailsIf is empty, or true for the values for which the warehouse might not give what DuckDB gives. The call must
	// then fail with the message Failure.
	FailsIf, Failure string
}

// writer spells a call for one warehouse. Its error is a sentence for users, with a remedy.
type writer func(Call) (Spelling, error)

// sql returns the writer of a function that is always spelled alike.
func sql(template string) writer {
	return func(Call) (Spelling, error) { return Spelling{SQL: template}, nil }
}

// guarded is sql for a spelling that is not exact for all values.
func guarded(template, failsIf, failure string) writer {
	return func(Call) (Spelling, error) {
		return Spelling{SQL: template, FailsIf: failsIf, Failure: failure}, nil
	}
}

func (f *Function) writerFor(w Warehouse) writer {
	own := map[Warehouse]writer{DuckDB: f.duckDB, Postgres: f.postgres, Snowflake: f.snowflake}[cmp.Or(w, DuckDB)]
	if own != nil {
		return own
	}
	return f.standard
}

// Available fails if a warehouse lacks the function, whatever its arguments.
func (f *Function) Available(w Warehouse) error {
	if f.writerFor(w) == nil {
		return errors.New("it has nothing that gives the same values as DuckDB. " + f.remedy)
	}
	return nil
}

// Spell returns the SQL of a call. An error tells why the warehouse cannot run it, and can follow a colon.
func (c Call) Spell(w Warehouse) (Spelling, error) {
	if err := c.Function.Available(w); err != nil {
		return Spelling{}, err
	}
	return c.Function.writerFor(w)(c)
}

// Partial reports whether the call can fail for some values, overflow aside.
func (c Call) Partial() bool {
	return c.Function.Partial || slices.ContainsFunc(c.Function.Params, func(p Param) bool {
		_, isConstant := c.constant(p.Name)
		return p.Checked && !isConstant
	})
}

// Repeats tells how often the call's SQL has any one of its varying arguments at most, on any warehouse.
func (c Call) Repeats() int {
	most := 1
	for _, w := range []Warehouse{DuckDB, Postgres, Snowflake} {
		spelling, _ := c.Spell(w) // A call that is refused has no SQL.
		for _, p := range c.Function.Params {
			if _, isConstant := c.constant(p.Name); !isConstant {
				most = max(most, strings.Count(spelling.SQL+spelling.FailsIf, "{"+p.Name+"}"))
			}
		}
	}
	return most
}

var stringOrPlaceholder = regexp.MustCompile(`'(?:[^']|'')*'|\{\w+\}`)

// Expand puts the SQL of the arguments into a part of a Spelling, and quotes its strings as the warehouse does.
func (c Call) Expand(template string, args []string, quoteText func(string) string) string {
	return stringOrPlaceholder.ReplaceAllStringFunc(template, func(token string) string {
		inner := token[1 : len(token)-1]
		if token[0] == '\'' {
			return quoteText(strings.ReplaceAll(inner, "''", "'"))
		}
		i := c.position(inner)
		switch p := c.Function.Params[i]; {
		case i < len(args):
			return args[i]
		case p.Kind == datatype.Text:
			return quoteText(p.Default)
		default:
			return p.Default
		}
	})
}

func (c Call) position(name string) int {
	return slices.IndexFunc(c.Function.Params, func(p Param) bool { return p.Name == name })
}

// constant returns the value of a parameter, if it is known.
func (c Call) constant(name string) (value string, isConstant bool) {
	i := c.position(name)
	if i >= c.Arguments {
		return c.Function.Params[i].Default, true
	}
	value, isConstant = c.Literals[i]
	return value, isConstant
}

// required is constant for a parameter whose value must be known.
func (c Call) required(name string) (string, error) {
	value, isConstant := c.constant(name)
	if !isConstant {
		return "", fmt.Errorf("its argument %q must be a constant. Choose among constants with a condition", name)
	}
	return value, nil
}

// isAtLeast reports whether a parameter is a constant integer that is not below 0, or not below 1.
func (c Call) isAtLeast(name string, least int) bool {
	value, isConstant := c.constant(name)
	return isConstant && !strings.HasPrefix(value, "-") && (least == 0 || value != "0")
}

// quote writes a string within a Spelling.
func quote(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" }

// int32Of converts a bigint for the functions that take no such type.
func int32Of(sql string) string { return "CAST(" + sql + " AS INTEGER)" }

// atLeast raises a number to a bound. Unlike GREATEST, it keeps a NULL.
func atLeast(sql, bound string) string {
	return "CASE WHEN " + sql + " < " + bound + " THEN " + bound + " ELSE " + sql + " END"
}
