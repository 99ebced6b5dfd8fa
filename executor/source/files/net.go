package files

import (
	"context"
	"fmt"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// settleNet reduces a scanned file to each key's last change, at the file's newest commit time.
func (f *file) settleNet(ctx context.Context, conn state.Conn, block *hclspec.Staging) hcl.Diagnostics {
	f.netBy = f.keyValues(block)
	f.Span.From = f.Span.To
	f.shape.Span = f.Span
	var q aggregateQuery
	q.add(&f.entries, "count(*)")
	q.add(&f.Changes, "count(*) FILTER ("+isChange+")")
	if err := f.aggregate(ctx, conn, q, "(FROM "+f.lastChanges()+")"); err != nil {
		return f.unreadable(err)
	}
	return nil
}

// lastChanges is a FROM item with its filter, for each key's last change.
func (f *file) lastChanges() string {
	latestFirst := "_position DESC, _time DESC, " + isChange + " DESC, _row DESC"
	return fmt.Sprintf("%s WHERE NOT _blank QUALIFY row_number() OVER (PARTITION BY _file, %s ORDER BY %s) = 1",
		f.changes(numberedRows), f.netBy, latestFirst)
}
