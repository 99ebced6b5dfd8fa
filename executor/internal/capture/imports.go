package capture

import (
	"context"
	"fmt"

	"github.com/chronoform/chronoform/executor/internal/importer"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
)

// An import is logged by the capture of its table's own source, in the same transaction as that source's entries.

// readImports reads those that are due, of the tables whose columns are known. An error sets its table aside.
func (s *Sources) readImports(ctx context.Context, request Request, selected planner.Selection) {
	reader := Reader(s.Config)
	for _, block := range s.Config.Staging {
		address := block.Address()
		observation, isObserved := s.Observed[block.Source.Address]
		canCapture := isObserved && !observation.Problems.HasErrors() && observation.SetAside[address] == nil
		if !canCapture || !selected[address] || !request.Imports(block, request.State.Logs[address]) {
			continue
		}
		table, log, _ := planner.CapturedTable(s.Config, request.State, s.Observed, request.Request, block)
		if table == nil { // The plan tells why.
			continue
		}
		read, problems := reader.Read(ctx, importer.Target{Block: block.WithKey(log.Key), Table: table, Log: log})
		for _, problem := range problems {
			problem.Detail = s.Config.Redact(problem.Detail)
		}
		if read == nil {
			observation.SetAside = with(observation.SetAside, address, problems)
		} else {
			s.imports[address] = read
			observation.Imports = with(observation.Imports, address, &read.PendingImport)
			observation.Problems = append(observation.Problems, problems...)
		}
		s.Observed[block.Source.Address] = observation
	}
}

// with adds an entry to a map that may be nil.
func with[V any](entries map[hclspec.Address]V, address hclspec.Address, value V) map[hclspec.Address]V {
	if entries == nil {
		entries = map[hclspec.Address]V{}
	}
	entries[address] = value
	return entries
}

// replaceImport takes out an import that the log is no longer to have, and logs the one that this run has read. It
// comes after all work on the run's captured entries, which thus meets no imported one.
func (a *logAppend) replaceImport(ctx context.Context) error {
	before, after := a.stored.Import, a.log.Import
	if before != nil && (after == nil || after.Run != before.Run) {
		deleted, err := a.Exec(ctx, a.writer.DeleteImported())
		if err != nil {
			return err
		}
		a.log.Entries -= deleted
		a.log.Changed = a.run.ID
	}
	if a.imported == nil {
		return nil
	}
	loaded, err := a.loadImport(ctx)
	if err != nil {
		return fmt.Errorf("log the import: %w", err)
	}
	a.logged += loaded
	a.step.Read += a.imported.Entries
	a.step.Window = a.step.Window.Union(a.imported.Span)
	if err := a.analyzeAfter(ctx, loaded); err != nil {
		return err
	}
	a.log.Arrivals += a.imported.Entries
	return nil
}

func (a *logAppend) loadImport(ctx context.Context) (int64, error) {
	if a.log.Erased != nil {
		return a.admit(ctx, imported, a.log.Arrivals)
	}
	return a.load(ctx, a.table(), a.imported.Entries, a.imported.Rows(a.log.Shape, a.run.ID, a.log.Arrivals))
}

// movesSeam reports whether the append can change how the log's imported history meets its captured one.
func (a *logAppend) movesSeam() bool {
	return !a.log.Import.GivesSameRows(a.stored.Import) || a.stored.MayMoveSeam(a.entries.Span)
}

// saveLog saves the log's record, and the blind interval before its seam if that may have changed.
func (a *logAppend) saveLog(ctx context.Context) error {
	if a.movesSeam() && a.log.Import != nil && !a.log.Span.Empty() {
		if err := a.settleSeam(ctx); err != nil {
			return err
		}
	}
	if err := a.Store.SaveLog(ctx, a.address, a.log); err != nil {
		return err
	}
	if !a.movesSeam() && a.log.Import.SameAs(a.stored.Import) {
		return nil
	}
	return a.Store.SaveSeam(ctx, a.address, a.log)
}

// settleSeam decides whether the imported rows end that the first captured instant lacks. They do if that has the whole
// table. Change files do not say so, but only a load inserts a row that exists.
func (a *logAppend) settleSeam(ctx context.Context) error {
	settled := *a.log.Import
	a.log.Import = &settled
	settled.Settled = a.run.ID
	if a.log.Timed || settled.FirstLoad != nil {
		settled.Ends = a.log.Timed || *settled.FirstLoad
		return nil
	}
	var insertedAgain, lacking int64
	if err := a.Scan(ctx, a.writer.CompareAtSeam(a.block.Types), &insertedAgain, &lacking); err != nil {
		return err
	}
	settled.Ends = insertedAgain > 0
	seam := datatype.FormatTime(a.log.Span.From)
	switch {
	case settled.Ends && lacking > insertedAgain:
		return fmt.Errorf("its first changes, at %s, insert %s again, as a load of the whole table would, "+
			"but they lack %s. Set first_load = true in the import block if those are to end there, "+
			"or first_load = false if they stay", seam, diag.Count(insertedAgain, "imported row"), diag.Number(lacking))
	case settled.Ends && lacking > 0:
		a.warnf("The first changes of %s, at %s, count as a load of the whole table, which ends %s. "+
			"If they are no such load, set first_load = false in the import block.",
			a.address, seam, diag.Count(lacking, "imported row"))
	}
	return nil
}
