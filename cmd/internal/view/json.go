package view

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// writeJSON prints a document.
func writeJSON[T any](v *View, document T) error {
	text, err := marshal(document, "  ")
	if err != nil {
		return err
	}
	return v.write(text + "\n")
}

// marshal encodes a value as JSON. It also escapes the controls that JSON lets pass, and that a terminal would obey.
func marshal[T any](value T, indent string) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return escapeJSON(strings.TrimSuffix(encoded.String(), "\n")), err
}

func escapeJSON(encoded string) string {
	var out strings.Builder
	for _, r := range encoded {
		if r > '~' && isControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func jsonString(text string) string {
	encoded, _ := marshal(text, "") // A string always encodes.
	return encoded
}

// jsonObject writes a row on one line. A nil row is null.
func jsonObject(columns []expr.Column, values []sql.NullString) string {
	if values == nil {
		return "null"
	}
	members := make([]string, len(values))
	for i, value := range values {
		members[i] = jsonString(columns[i].Name) + ": " + jsonValue(columns[i].Type, value)
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// jsonValue writes numbers, booleans and JSON as they are. All else is a string, and so is a number such as NaN.
func jsonValue(t datatype.Type, value sql.NullString) string {
	isUnquoted := t.Numeric() || t.Kind == datatype.Boolean || t.Kind == datatype.JSON
	switch {
	case !value.Valid:
		return "null"
	case !isUnquoted || !json.Valid([]byte(value.String)):
		return jsonString(value.String)
	case t.Kind == datatype.JSON: // Valid JSON has line breaks only between its tokens.
		return escapeJSON(strings.NewReplacer("\r", " ", "\n", " ").Replace(value.String))
	}
	return value.String
}

// jsonKey writes a row's key. For a table without a key it is {}.
func jsonKey(t audit.Table, row audit.Row) string {
	return jsonObject(t.Pick(t.Key), orEmpty(t.KeyOf(row)))
}

// orEmpty makes a nil list [] in JSON, not null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
