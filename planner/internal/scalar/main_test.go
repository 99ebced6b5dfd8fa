package scalar_test

import (
	"sync"
	"testing"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

func TestMain(m *testing.M) { harness.Main(m) }

// columnTypes describes testdata/rows.sql.
var columnTypes = map[string]string{
	"k": "bigint", "i": "bigint", "d": "decimal(12,3)", "wide": "decimal(38,2)", "fine": "decimal(38,20)",
	"f": "double", "s": "text", "p": "text", "b": "boolean", "dt": "date", "ts": "timestamp", "other": "timestamp",
	"tz": "timestamptz", "tm": "time", "num": "text", "moment": "text", "doc": "text", "never": "null",
}

func resolveColumn(e *sqlast.Expr) (scalar.Value, bool) {
	if e.Class != sqlast.Column {
		return scalar.Value{}, false
	}
	var t datatype.Type
	if err := t.UnmarshalText([]byte(columnTypes[e.Path[0]])); err != nil {
		sqlast.Fail(e.Span, "Unknown column", "%s", e.Path[0])
	}
	return scalar.Of(expr.Column{Name: e.Path[0], Type: t, Nullable: true}.Ref("")), true
}

// parsed holds the tree of each text, since parsing takes longer than all that follows.
var parsed sync.Map

func parse(t *testing.T, written string) *sqlast.Expr {
	t.Helper()
	if e, isParsed := parsed.Load(written); isParsed {
		return e.(*sqlast.Expr)
	}
	tree, _, err := engine.Parser{}.Parse("SELECT " + written)
	if err != nil {
		t.Fatal(err)
	}
	query, err := sqlast.Decode(tree)
	if err != nil {
		t.Fatalf("%s: %v", written, err)
	}
	parsed.Store(written, query.Columns[0])
	return query.Columns[0]
}

func binder(w harness.Warehouse) scalar.Binder {
	return scalar.Binder{Warehouse: hclspec.WarehouseType(w), Resolve: resolveColumn}
}

// bind types an expression over the columns of testdata/rows.sql.
func bind(t *testing.T, w harness.Warehouse, written string) (n *expr.Node, failure *sqlast.Error) {
	t.Helper()
	e := parse(t, written)
	failure = sqlast.Catch(func() { n = binder(w).Bind(e).Node(e.Span) })
	return n, failure
}
