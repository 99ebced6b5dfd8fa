package files

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/state"
)

type parquet struct{ *file }

// nanosecondTypes fit a type of ours if, as is usual, no value uses its last three digits.
var nanosecondTypes = map[string]datatype.Kind{
	"TIMESTAMP_NS": datatype.Timestamp, "TIMESTAMPTZ_NS": datatype.TimestampTZ, "TIME_NS": datatype.Time,
}

func (f *file) openParquet(ctx context.Context, conn state.Conn) error {
	p := parquet{f}
	f.format = p
	described, err := duckdb.Describe(ctx, conn, p.reader())
	if err != nil {
		return errors.New(p.explain(err))
	}
	for i, d := range described {
		f.columns = append(f.columns, newColumn(i, d.Name))
	}
	for i, d := range described {
		c := f.columns[i]
		c.stored = d.Type
		if kind, ok := nanosecondTypes[d.Native]; ok {
			var finer bool
			query := fmt.Sprintf("SELECT EXISTS (FROM %s WHERE epoch_ns(%s) %% 1000 <> 0)",
				p.relation(plainRows), c.value)
			if err := conn.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(&finer) }); err != nil {
				return errors.New(p.explain(err))
			}
			if !finer {
				c.stored = datatype.Of(kind)
			}
		}
		if c.stored.Kind == datatype.Text && d.Native != "VARCHAR" {
			c.note = fmt.Sprintf("Column %q is kept as text: no type holds the %s of %s exactly.",
				c.name, d.Native, f.shown)
		}
		c.value = duck.Cast(c.value, c.stored)
	}
	return nil
}

func (p parquet) reader() string {
	return "read_parquet(" + duck.Path(p.path) + ", hive_partitioning = false)"
}

func (p parquet) relation(numbered numbering) string {
	aliases := columnAliases(len(p.columns))
	switch {
	case numbered == plainRows:
		return fmt.Sprintf("%s AS f (%s)", p.reader(), aliases)
	case p.column("file_row_number") != nil: // It hides DuckDB's own, which is faster.
		return fmt.Sprintf("%s WITH ORDINALITY AS f (%s, _row)", p.reader(), aliases)
	}
	return fmt.Sprintf("(SELECT *, file_row_number + 1 FROM %s) AS f (%s, _row)", p.reader(), aliases)
}

func (parquet) place(row int64, _ int) string { return fmt.Sprintf("row %d", row) }

func (parquet) explain(err error) string {
	return "It is not a whole Parquet file (" + firstLine(err) + "). Export it again."
}
