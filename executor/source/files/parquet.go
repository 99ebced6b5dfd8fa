package files

import (
	"context"
	"errors"
	"fmt"

	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/state"
)

type parquet struct {
	*file
	described []duckdb.Column
}

// nanosecondTypes fit a type of ours if, as is usual, no value uses its last three digits.
var nanosecondTypes = map[string]datatype.Kind{
	"TIMESTAMP_NS": datatype.Timestamp, "TIMESTAMPTZ_NS": datatype.TimestampTZ, "TIME_NS": datatype.Time,
}

func (f *file) openParquet(ctx context.Context, conn state.Conn) (err error) {
	p := parquet{file: f}
	if p.described, err = duckdb.Describe(ctx, conn, parquetReader([]*file{f})); err != nil {
		return errors.New(p.explain(err))
	}
	f.format = p
	for i, d := range p.described {
		f.columns = append(f.columns, newColumn(i, d.Name))
	}
	return nil
}

// typeColumns gives each column the type of ours that holds its values.
func (p parquet) typeColumns(ctx context.Context, conn state.Conn) error {
	var q aggregateQuery
	isFiner := make([]bool, len(p.described))
	for i, d := range p.described {
		if _, ok := nanosecondTypes[d.Native]; ok {
			q.add(&isFiner[i], fmt.Sprintf("COALESCE(bool_or(epoch_ns(%s) %% 1000 <> 0), false)", columnAlias(i)))
		}
	}
	if q.targets != nil {
		if err := p.aggregate(ctx, conn, q, string(plainRows)); err != nil {
			return err
		}
	}
	for i, d := range p.described {
		c := p.columns[i]
		c.stored = d.Type
		if kind, ok := nanosecondTypes[d.Native]; ok && !isFiner[i] {
			c.stored = datatype.Of(kind)
		}
		if c.stored.Kind == datatype.Text && d.Native != "VARCHAR" {
			c.note = fmt.Sprintf("Column %q is kept as text: no type holds the %s of %s exactly.",
				c.name, d.Native, p.shown)
		}
		c.value = duck.Cast(c.value, c.stored)
	}
	return nil
}

func parquetReader(files []*file) string {
	return "read_parquet(" + pathList(files) + ", hive_partitioning = false)"
}

// options has the name and type of each column, since DuckDB would cast all files to the types of the first.
func (p parquet) options() string {
	if p.column("file_index") != nil || p.column("file_row_number") != nil { // They hide DuckDB's own.
		return ""
	}
	options := "parquet"
	for _, d := range p.described {
		options += fmt.Sprintf(" %q %q", d.Name, d.Native)
	}
	return options
}

func (p parquet) relation(files []*file, kind rows) string {
	reader, aliases := parquetReader(files), columnAliases(len(p.columns))
	index := "0"
	if len(files) > 1 {
		index = fileIndex
	}
	switch {
	case kind == plainRows:
		return fmt.Sprintf("(SELECT *, %s FROM %s) AS f (%s, _file)", index, reader, aliases)
	case p.column("file_row_number") != nil: // It hides DuckDB's own, which is faster.
		return fmt.Sprintf("(SELECT *, 0 FROM %s WITH ORDINALITY) AS f (%s, _row, _file)", reader, aliases)
	}
	return fmt.Sprintf("(SELECT *, %s, file_row_number + 1 FROM %s) AS f (%s, _file, _row)", index, reader, aliases)
}

func (parquet) place(row int64, _ int) string { return fmt.Sprintf("row %d", row) }

func (parquet) explain(err error) string {
	return "It is not a whole Parquet file (" + firstLine(err) + "). Export it again."
}
