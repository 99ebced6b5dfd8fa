package engine

import (
	"context"
	"database/sql"
	"sync"
)

// Parser is DuckDB's parser of SQL. It runs nothing that it is given. The zero value is ready.
type Parser struct{}

// parsing is started for the first query, and lasts as long as the process.
var parsing = sync.OnceValues(func() (*sql.DB, error) {
	return sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false"+
		"&enable_external_access=false&threads=1")
})

// Parse implements hclspec.SQLParser.
func (Parser) Parse(query string) (tree []byte, canonical string, err error) {
	db, err := parsing()
	if err != nil {
		return nil, "", err
	}
	const parse = `SELECT tree::VARCHAR,
		CASE WHEN json_array_length(tree, '$.statements') = 1 THEN json_deserialize_sql(tree) ELSE '' END
		FROM (SELECT json_serialize_sql($1::VARCHAR) AS tree)`
	err = db.QueryRowContext(context.Background(), parse, query).Scan(&tree, &canonical)
	return tree, canonical, err
}
