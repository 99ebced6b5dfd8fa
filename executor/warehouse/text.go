package warehouse

import (
	"context"
	"io"

	"github.com/chronoform/chronoform/state"
)

// TextRows are rows in the text format of PostgreSQL's COPY.
type TextRows struct {
	// Columns names the values of each row. A table's other columns are NULL.
	Columns []string
	// Write may be called more than once.
	Write func(io.Writer) error
}

// TextLoader is a Session that takes TextRows as they are, which spares it converting LocalRows.
type TextLoader interface {
	// LoadText is as Session.Load.
	LoadText(ctx context.Context, table state.Relation, rows TextRows) (int64, error)
}
