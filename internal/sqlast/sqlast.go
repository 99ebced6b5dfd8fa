// Package sqlast holds the syntax tree of a user's SELECT, as DuckDB's parser gives it in JSON. It parses nothing
// itself, and has only the fields that Chronoform reads or must refuse. It imports nothing of the project.
package sqlast

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Span is a part of the query's text, in bytes.
type Span struct {
	Offset position `json:"query_location"`
	Length position `json:"query_location_length"`
}

// position leaves no trace in JSON that is written, so that Text is the same wherever a node stands.
type position uint64

// MarshalJSON implements json.Marshaler.
func (position) MarshalJSON() ([]byte, error) { return []byte("0"), nil }

// Bytes returns the span's start and end. Nodes that the parser has made up have no place, and give ok as false.
func (s Span) Bytes() (start, end int, ok bool) {
	if s.Offset > math.MaxInt32 {
		return 0, 0, false
	}
	return int(s.Offset), int(s.Offset + s.Length), true
}

// Nowhere is the span of a problem that has no place of its own.
var Nowhere = Span{Offset: math.MaxUint64}

// Error is a problem at a place in a query. It is written for users: the detail names the cause and a remedy.
type Error struct {
	At      Span
	Summary string
	Detail  string
}

// Errorf returns an Error.
func Errorf(at Span, summary, detail string, args ...any) *Error {
	return &Error{At: at, Summary: summary, Detail: fmt.Sprintf(detail, args...)}
}

func (e *Error) Error() string { return e.Summary + ": " + e.Detail }

// Statement is a whole query, or a subquery.
type Statement struct {
	Query *Query `json:"node"`
}

// parsed is the result of DuckDB's json_serialize_sql.
type parsed struct {
	Failed     bool        `json:"error"`
	ErrorType  string      `json:"error_type"`
	Message    string      `json:"error_message"`
	Position   string      `json:"position"`
	Statements []Statement `json:"statements"`
}

// Decode reads what DuckDB's json_serialize_sql gives for a text. An error in that text is an *Error.
func Decode(encoded []byte) (*Query, error) {
	var p parsed
	if err := json.Unmarshal(encoded, &p); err != nil {
		return nil, errors.Join(errors.New("the parser's answer cannot be read"), err)
	}
	switch {
	case p.Failed && p.ErrorType == "not implemented":
		return nil, Errorf(Span{}, "Not a SELECT", "A table is defined by one SELECT, and its history is computed "+
			"from that. A PIVOT counts as one only if it lists its values, as in ON year IN (2023, 2024).")
	case p.Failed:
		return nil, p.syntaxError()
	case len(p.Statements) == 0:
		return nil, Errorf(Span{}, "Empty query", "The text has no statement. Write one SELECT.")
	case len(p.Statements) > 1:
		return nil, Errorf(p.Statements[1].Query.Span(), "More than one statement",
			"A table is defined by one SELECT. Make the others CTEs, or tables of their own.")
	}
	query := p.Statements[0].Query
	Visitor{Expr: restoreList, Table: placeFunction}.Walk(query)
	return query, nil
}

// placeFunction gives the call of a table function the place of its table, since the parser gives it none.
func placeFunction(t *Table, _ *CTE) {
	if t.Type == FunctionTable {
		t.Function.Span = t.Span
	}
}

// restoreList turns x = ANY([a, b]), which the parser writes as a subquery over unnest(), into x IN (a, b).
func restoreList(e *Expr) {
	if e.Class != Subquery || e.Compares != Equal {
		return
	}
	q := e.Subquery.Query
	if q.Type != Select || q.From.Type != NoTable || len(q.Expressions()) != 1 || q.Columns[0].Function() != "unnest" {
		return
	}
	if args := q.Columns[0].Args(); len(args) == 1 && args[0].Function() == "list_value" && len(args[0].Args()) > 0 {
		*e = Expr{
			Span:     e.Span,
			Alias:    e.Alias,
			Class:    Operator,
			Kind:     In,
			Children: slices.Insert(args[0].Args(), 0, e.Child),
		}
	}
}

func (p parsed) syntaxError() *Error {
	if strings.HasPrefix(p.Message, "Max expression depth") { // Its advice is a setting that users cannot reach.
		return Errorf(Nowhere, "Query too deep", "It nests more than 1,000 levels. Compute some of it in a CTE.")
	}
	problem := "The query cannot be read as DuckDB's SQL: " + strings.TrimSuffix(p.Message, ".") + "."
	offset, err := strconv.ParseUint(p.Position, 10, 32)
	if err != nil {
		return Errorf(Span{}, "Invalid SQL", "%s The parser does not tell where in the query that is.", problem)
	}
	return Errorf(Span{Offset: position(offset)}, "Invalid SQL", "%s Look at this place, and just before it.", problem)
}

// Fail ends the work on a query at its first error. Binding recurses through dozens of functions, none of which can go
// on after one, so the error unwinds the stack up to Catch, as in Go's own parser.
func Fail(at Span, summary, detail string, args ...any) { panic(Errorf(at, summary, detail, args...)) }

// Catch runs a function, and returns the error with which it has called Fail, or nil.
func Catch(work func()) (failure *Error) {
	defer func() {
		recovered := recover()
		var isFailure bool
		if failure, isFailure = recovered.(*Error); recovered != nil && !isFailure {
			panic(recovered)
		}
	}()
	work()
	return nil
}
