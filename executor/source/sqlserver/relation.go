package sqlserver

import (
	"context"
	"database/sql"
	"time"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
)

// relation is a table, a view, or the result of a query.
type relation struct {
	// sql can follow FROM.
	sql        string
	attributes []attribute
	unique     []uniqueIndex
	// partitions identifies where the rows are stored.
	partitions []int64
	// rows is the catalog's count, which may be off.
	rows int64
}

// attribute is a column as the catalog describes it.
type attribute struct {
	id int
	dataType
	name     string
	codePage int

	nullable, computed, masked, readable bool
}

type uniqueIndex struct {
	id      int
	primary bool
	columns []string
	// partitions identifies where the index is stored, which changes whenever it is built anew.
	partitions []int64
}

// clusteredIndex is the id of the index that holds the rows. Without one, a heap with the id 0 does.
const clusteredIndex = 1

func (s *Source) readRelation(ctx context.Context, l catalog.Listing) (r *relation, err error) {
	r = &relation{sql: ident(l.Schema) + "." + ident(l.Name)}
	if r.attributes, err = s.readAttributes(ctx, l.ID, r.sql); err != nil {
		return nil, err
	}
	if r.unique, err = s.readUniqueIndexes(ctx, l.ID); err != nil {
		return nil, err
	}
	return r, s.readPartitions(ctx, l.ID, r)
}

const attributesQuery = `SELECT column_id, name,
  COALESCE(TYPE_NAME(system_type_id), TYPE_NAME(user_type_id), ''), [precision], scale, max_length,
  COALESCE(CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int), 0), is_nullable, is_computed, is_masked,
  COALESCE(HAS_PERMS_BY_NAME(@p2, 'OBJECT', 'SELECT', name, 'COLUMN'), HAS_PERMS_BY_NAME(@p2, 'OBJECT', 'SELECT'), 0)
FROM sys.columns WHERE object_id = @p1 ORDER BY column_id`

func (s *Source) readAttributes(ctx context.Context, table objectID, quotedName string) ([]attribute, error) {
	fields := func(a *attribute) []any {
		return []any{
			&a.id, &a.name,
			&a.base, &a.precision, &a.scale, &a.length,
			&a.codePage, &a.nullable, &a.computed, &a.masked,
			&a.readable,
		}
	}
	return collect(ctx, s.db, attributesQuery, fields, int64(table), quotedName)
}

const uniqueQuery = `SELECT i.index_id, i.is_primary_key, c.name FROM sys.indexes AS i
JOIN sys.index_columns AS x ON x.object_id = i.object_id AND x.index_id = i.index_id
JOIN sys.columns AS c ON c.object_id = x.object_id AND c.column_id = x.column_id
WHERE i.object_id = @p1 AND i.is_unique = 1 AND i.has_filter = 0 AND i.is_disabled = 0 AND x.key_ordinal > 0
ORDER BY i.index_id, x.key_ordinal`

func (s *Source) readUniqueIndexes(ctx context.Context, table objectID) (indexes []uniqueIndex, err error) {
	err = each(ctx, s.db, uniqueQuery, func(rows *sql.Rows) error {
		var index uniqueIndex
		var column string
		if err := rows.Scan(&index.id, &index.primary, &column); err != nil {
			return err
		}
		if len(indexes) == 0 || indexes[len(indexes)-1].id != index.id {
			indexes = append(indexes, index)
		}
		last := &indexes[len(indexes)-1]
		last.columns = append(last.columns, column)
		return nil
	}, int64(table))
	return indexes, err
}

// readPartitions fills in the relation's count of rows, its partitions, and those of its unique indexes.
func (s *Source) readPartitions(ctx context.Context, table objectID, r *relation) error {
	const query = "SELECT partition_id, index_id, [rows] FROM sys.partitions " +
		"WHERE object_id = @p1 ORDER BY partition_id"
	return each(ctx, s.db, query, func(rows *sql.Rows) error {
		var partition, count int64
		var indexID int
		if err := rows.Scan(&partition, &indexID, &count); err != nil {
			return err
		}
		if indexID <= clusteredIndex {
			r.partitions = append(r.partitions, partition)
			r.rows += count
		}
		for i, index := range r.unique {
			if index.id == indexID {
				r.unique[i].partitions = append(r.unique[i].partitions, partition)
			}
		}
		return nil
	}, int64(table))
}

// describeQuery finds a query's columns without running it.
func (s *Source) describeQuery(ctx context.Context, query string) (*relation, error) {
	r := &relation{sql: "(\n" + query + "\n) AS query"}
	statement := "SELECT TOP (0) * FROM " + r.sql
	started := time.Now()
	rows, err := s.db.QueryContext(ctx, statement)
	statementLog.Write(ctx, statement, started, "", err)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // There are no rows that an error could spoil.
	columns, err := rows.ColumnTypes()
	for _, c := range columns {
		a := attribute{name: c.Name(), dataType: typeOf(c), nullable: true, readable: true}
		r.attributes = append(r.attributes, a)
	}
	return r, err
}

// attribute finds a column by its name. It returns the zero value if there is none.
func (r *relation) attribute(name string) attribute { return findAttribute(r.attributes, name) }

func findAttribute(attributes []attribute, name string) attribute {
	found, _ := catalog.Find(attributes, func(a attribute) bool { return a.name == name })
	return found
}
