package harness

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file has what the tests of both database sources share.

// declareSource writes the block of source.shop. A tick is a microsecond, so each commit has an instant of its own.
func (p *Project) declareSource(kind, url string, more ...string) {
	p.T.Helper()
	settings := block("settings", `granularity = "microsecond"`)
	source := block(fmt.Sprintf(`source %q "shop"`, kind), fmt.Sprintf("url = %q", url), strings.Join(more, "\n"))
	p.Write("source.hcl", settings+source)
}

// offeredStatement matches a statement that a message offers as its remedy, on an indented line of its own.
var offeredStatement = regexp.MustCompile(`(?m)^  (\S.*;)$`)

// OffersSQL reports whether a message offers statements as its remedy.
func OffersSQL(message string) bool { return offeredStatement.MatchString(message) }

// OfferedSQL returns the statements that a message offers as its remedy. There must be some.
func (p *Project) OfferedSQL(message string) (statements []string) {
	p.T.Helper()
	for _, match := range offeredStatement.FindAllStringSubmatch(message, -1) {
		statements = append(statements, match[1])
	}
	if statements == nil {
		p.T.Fatalf("no SQL is offered in: %s", message)
	}
	return statements
}

// TypeCase is a value of one of a database's types, and what the warehouse must make of it.
type TypeCase struct {
	// Native is the type at the source.
	Native string
	// Literal is the value in the source's SQL.
	Literal string
	// Type is the wanted type in DuckDB.
	Type string
	// Want is the wanted value, as DuckDB casts it to text.
	Want string
}

// TypeCases are the columns c0, c1 and so on of a table t with the key id.
type TypeCases []TypeCase

// Create returns the statement that creates the table.
func (cases TypeCases) Create() string {
	columns := []string{"id int PRIMARY KEY"}
	for i, c := range cases {
		columns = append(columns, fmt.Sprintf("c%d %s", i, c.Native))
	}
	return "CREATE TABLE t (" + strings.Join(columns, ", ") + ");"
}

// Insert returns the statements that insert a row with the values under an id, and a row of NULLs under its negative.
func (cases TypeCases) Insert(id int) string {
	var literals []string
	for _, c := range cases {
		literals = append(literals, c.Literal)
	}
	values := strings.Join(literals, ", ")
	return fmt.Sprintf("INSERT INTO t VALUES (%d, %s); INSERT INTO t (id) VALUES (%d)", id, values, -id)
}

// ExpectTypes checks the rows of Insert(1), which were loaded, and those of Insert(2), which were streamed. It then
// checks that a new snapshot finds no difference.
func (p *Project) ExpectTypes(cases TypeCases) {
	p.T.Helper()
	var queries []string
	for i := range cases {
		queries = append(queries, fmt.Sprintf("SELECT id, typeof(c%d), c%d::VARCHAR FROM t", i, i))
	}
	for i, got := range p.Query(queries...) {
		c := cases[i]
		typed := "," + c.Type + ","
		want := []string{"-1" + typed, "-2" + typed, "1" + typed + c.Want, "2" + typed + c.Want}
		if !slices.Equal(got.Rows, want) {
			p.T.Errorf("%s %s gives %q, want %q", c.Native, c.Literal, got.Rows, want)
		}
	}
	p.Resync("staging.t")
	if p.Rows("FROM changes.t WHERE _origin = 'resync'") != nil {
		p.T.Error("a value has another text form in a snapshot than in the stream")
	}
}
