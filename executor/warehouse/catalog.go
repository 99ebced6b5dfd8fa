package warehouse

import (
	"context"
	"database/sql"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// TextList writes values for IN.
func TextList(d dialect.Dialect, values []string) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = d.Text(value)
	}
	return strings.Join(texts, ", ")
}

// ReadCatalog runs a query for each column's schema, relation, name and type, in the columns' order.
// Fold returns a stored name as Chronoform writes it.
func ReadCatalog(ctx context.Context, conn state.Conn, query string, fold func(string) string) (state.Catalog, error) {
	catalog := state.Catalog{}
	err := conn.Query(ctx, query, func(rows *sql.Rows) error {
		var schema, relation, name, native string
		err := rows.Scan(&schema, &relation, &name, &native)
		r := state.Relation{Schema: fold(schema), Name: fold(relation)}
		catalog[r] = append(catalog[r], expr.Column{Name: fold(name), Type: storedType(native)})
		return err
	})
	return catalog, err
}

// nativeKinds holds the warehouses' names for what the language calls otherwise.
var nativeKinds = map[string]datatype.Kind{
	"varchar":                     datatype.Text,
	"blob":                        datatype.Binary,
	"bytea":                       datatype.Binary,
	"double precision":            datatype.Double,
	"time without time zone":      datatype.Time,
	"timestamp without time zone": datatype.Timestamp,
	"timestamp_ntz":               datatype.Timestamp,
	"timestamp with time zone":    datatype.TimestampTZ,
	"timestamp_ltz":               datatype.TimestampTZ,
}

func storedType(native string) datatype.Type {
	native = strings.ToLower(native)
	if kind, ok := nativeKinds[native]; ok {
		return datatype.Of(kind)
	}
	t, _ := datatype.Parse(strings.Replace(native, "numeric(", "decimal(", 1)) // Any other type is unknown.
	return t
}
