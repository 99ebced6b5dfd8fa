package tester

import (
	"database/sql"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// No definition is known to make the two builds differ, so this gives their tables.
func TestBuildsThatDisagreeFail(t *testing.T) {
	address := hclspec.Address{Layer: hclspec.LayerServing, Name: "s"}
	version := func(id, from, to string) Row { return Row{text(id), text(from), text(to)} }
	built := func(rows ...Row) tables {
		columns := []expr.Column{{Name: "id"}, {Name: expr.ActiveFrom}, {Name: expr.ActiveTo}}
		return tables{address: {columns: columns, key: []string{"id"}, rows: rows}}
	}
	same, ended, open := version("1", "a", "z"), version("2", "a", "b"), version("2", "a", "z")
	if got := disagreements(built(same, ended), built(ended, same)); got != nil {
		t.Errorf("equal tables differ: %v", got)
	}
	got := disagreements(built(same, ended), built(open, same, same))
	if len(got) != 1 {
		t.Fatalf("got %v, want one table", got)
	}
	if diff := cmp.Diff([]Pair{{Want: ended, Got: open}, {Got: same}}, got[0].Pairs); diff != "" {
		t.Error(diff)
	}
}

func TestValuesAreComparedByType(t *testing.T) {
	null := sql.NullString{}
	cases := []struct {
		of        string
		want, got sql.NullString
		equal     bool
	}{
		{"decimal(38,2)", text("30"), text("30.00"), true},
		{"bigint", text("9007199254740993"), text("9007199254740992"), false},
		{"bigint", text("010"), text("8"), false},
		{"bigint", text("0"), null, false},
		{"double", text("0.3"), text("0.30000000000000004"), true},
		{"double", text("0.3"), text("0.3000001"), false},
		{"text", text("30"), text("30.0"), false},
		{"text", text("a"), text("A"), false},
		{"text", text(""), null, false},
		{"text", text("NULL"), null, false},
		{"boolean", text("TRUE"), text("true"), true},
		{"date", text("2024-01-02 10:00"), text("2024-01-02"), false},
		{"timestamptz", text("2024-01-02T01:00:00+01:00"), text("2024-01-02 00:00:00+00"), true},
		{"time", text("10:00"), text("10:00:00"), true},
	}
	for _, c := range cases {
		of, err := datatype.Parse(c.of)
		if err != nil {
			t.Fatal(err)
		}
		column := expr.Column{Type: of}
		if equal := canonical(c.want, column) == canonical(c.got, column); equal != c.equal {
			t.Errorf("as %s, %v = %v is %t", c.of, c.want, c.got, equal)
		}
	}
}

func TestEmptyLineIsNullInASingleColumn(t *testing.T) {
	for csv, want := range map[string][]Row{
		"a\n":              {},
		"a\n\n":            {{{}}},
		"a\r\n\r\n1\r\n":   {{{}}, {text("1")}},
		"\na,b\n\n1,2\n\n": {{text("1"), text("2")}},
	} {
		got, problems := parseSheet(hclspec.TestRows{CSV: csv})
		if diff := cmp.Diff(want, got.rows); diff != "" || problems != nil {
			t.Errorf("%q: %v %s", csv, problems, diff)
		}
	}
}
