package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/executor/internal/erase"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
)

// EraseOptions tell what to erase.
type EraseOptions struct {
	ApplyOptions
	// Table names a staging table.
	Table string
	// Pairs are written COL=VALUE. A key is erased if it has ever had one of the given values in each named column at
	// once. From, instead, is the path of a file with a header, each row of which gives such values.
	Pairs []string
	From  string
	// Columns lists those to set to NULL. If it is empty, the keys go with all their rows.
	Columns []string
	// Approve is shown what would be removed. Nothing is changed unless it returns true.
	Approve func(ErasurePreview) bool
}

// ErasurePreview tells what an erasure removes.
type ErasurePreview struct {
	Table hclspec.Address
	// Columns is nil if whole keys are erased.
	Columns []string
	// These count the keys, the log's entries, the staging table's versions, and the open ones among those.
	Keys, Entries, Versions, Open int64
	// FirstKeys holds a few of the keys, as in "id=7".
	FirstKeys []string
	// Unmatched counts the given values, or rows of values, that no key has had.
	Unmatched int64
	// Downstream lists the serving tables that are made of the table. Behind lists the affected tables that have other
	// changes to take in too.
	Downstream, Behind []hclspec.Address
	Warnings           []string
}

// Erasure is how an erasure went.
type Erasure struct {
	ErasurePreview
	// Result is that of the run that has refreshed the tables downstream.
	Result Result
}

// The errors of an Erase that has changed nothing.
var (
	ErrNoMatch  = erase.ErrNoMatch
	ErrDeclined = erase.ErrDeclined
)

// Erase takes keys, or some of their columns, out of all history. The project must be open for writing. Once the log
// has changed, an error leaves the erasure unfinished; see Open.
func (p *Project) Erase(ctx context.Context, options EraseOptions) (result Erasure, err error) {
	request := erase.Request{Pairs: options.Pairs, From: options.From, Columns: options.Columns}
	err = p.Audit(ctx, func(a *audit.Auditor) error {
		t, err := a.Table(options.Table)
		request.Table = t.Address
		return err
	})
	if err = cmp.Or(err, p.last.close()); err != nil {
		return result, err
	}
	approve := func(preview erase.Preview) bool { return options.Approve(ErasurePreview(preview)) }
	started, eraser := time.Now(), p.eraser(options.ApplyOptions)
	preview, err := eraser.Erase(ctx, request, approve)
	result.ErasurePreview = ErasurePreview(preview)
	if err != nil {
		return result, err
	}
	finished, err := eraser.Finish(ctx)
	result.Result = resultOf(finished.Run, finished.Outcome, finished.Warnings, started)
	return result, err
}

func (p *Project) eraser(options ApplyOptions) erase.Eraser {
	return erase.Eraser{Conn: p.conn, Config: p.config, Version: options.Version, Apply: options.internal()}
}

// FinishedErasure reports whether Open has finished an erasure that an earlier command had begun.
func (p *Project) FinishedErasure() bool { return p.finishedErasure }

// Warnings tells what Open has found or done that its user should know.
func (p *Project) Warnings() []string { return p.warnings }

// resumeErasures finishes those that a killed command has left, if the project may write.
func (p *Project) resumeErasures(ctx context.Context) {
	st := p.conn.State()
	erased := st.UnfinishedErasures()
	canGoOn := func(address hclspec.Address) bool { return !st.Logs[address].Erased.Stalled }
	switch {
	case len(erased) == 0:
	case p.options.Access == warehouse.Write && slices.ContainsFunc(erased, canGoOn):
		p.warnings, p.finishedErasure = p.finishErasures(ctx, erased, ApplyOptions{Version: p.options.Version})
	default:
		p.warnings = []string{fmt.Sprintf("An erasure of %s is unfinished, so other tables and the warehouse's files "+
			"may still hold its values. The next apply that succeeds finishes it.", brief.List(erased, ", "))}
	}
}

// finishErasures tells in warnings what it has done. No other command should fail because of that.
func (p *Project) finishErasures(
	ctx context.Context, erased []hclspec.Address, options ApplyOptions,
) (warnings []string, finished bool) {
	options.Progress = nil
	outcome, err := p.eraser(options).Finish(ctx)
	warnings = outcome.Warnings
	for _, v := range outcome.Violations {
		warnings = append(warnings, fmt.Sprintf("%s: %s.", v.Table, v.Summary()))
	}
	if err != nil {
		return append(warnings, fmt.Sprintf("An erasure of %s cannot be finished. %s",
			brief.List(erased, ", "), p.redacted(err))), false
	}
	return append(warnings, fmt.Sprintf("An erasure of %s was unfinished, and is finished now.",
		brief.List(erased, ", "))), true
}
