// Package schema follows a database table's columns from one apply to the next.
//
// It may import the source interface, state and hclspec.
package schema

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// Column is a column at the source. Checkpoints store it.
type Column struct {
	// ID stays the same when the column is renamed. It is 0 where there is none.
	ID int `json:"id,omitempty"`
	// Name is the column's name at the source.
	Name string `json:"name"`
	// LogName is its name in the log and in the project.
	LogName string `json:"logged"`
	// Native is its type as the source writes it.
	Native string        `json:"native"`
	Type   datatype.Type `json:"type"`
	// Digits is the most that a value of an integer column has. It is 0 for other columns.
	Digits int `json:"digits,omitempty"`
	// Padded means that trailing spaces are no part of its values.
	Padded bool `json:"padded,omitempty"`

	// KeptAsText means that the column is text only because no other type holds its values.
	KeptAsText bool `json:"-"`
	// Money is as in state.LogColumn.
	Money bool `json:"-"`
	// Finer is as in state.LogColumn.
	Finer datatype.Kind `json:"-"`
}

func (c Column) profile() datatype.Profile {
	profile := datatype.ProfileOf(c.Type)
	if c.Digits > 0 {
		profile.Whole = c.Digits
		profile.Long = datatype.IsLong(c.Digits, c.Digits)
	}
	return profile
}

// ByID finds a column by its id. It finds none for the id 0.
func ByID(columns []Column, id int) (Column, bool) {
	return find(columns, func(c Column) bool { return id != 0 && c.ID == id })
}

// ByName finds a column by its name at the source.
func ByName(columns []Column, name string) (Column, bool) {
	return find(columns, func(c Column) bool { return c.Name == name })
}

// ByLogName finds a column by its name in the log.
func ByLogName(columns []Column, name string) (Column, bool) {
	return find(columns, func(c Column) bool { return c.LogName == name })
}

func find(columns []Column, matches func(Column) bool) (Column, bool) {
	if i := slices.IndexFunc(columns, matches); i >= 0 {
		return columns[i], true
	}
	return Column{}, false
}

// Names lists the columns' names at the source.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// LogNames lists the columns' names in the log.
func LogNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.LogName
	}
	return names
}

// Types lists those of the columns.
func Types(columns []Column) []datatype.Type {
	types := make([]datatype.Type, len(columns))
	for i, c := range columns {
		types[i] = c.Type
	}
	return types
}
