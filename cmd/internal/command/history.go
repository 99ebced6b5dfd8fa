package command

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor/audit"
)

// This file holds history, diff and trace. Each reads the rows of one table that match some COL=VALUE pairs.

// rowRequest is what the command line of such a command asks for.
type rowRequest struct {
	*audit.Auditor
	table  audit.Table
	filter audit.Filter
	format view.Format
}

// rowCommand completes a command that takes ADDR [COL=VALUE...]. It calls run while the warehouse is open.
func (a *app) rowCommand(cmd *cobra.Command, run func(context.Context, rowRequest) error) *cobra.Command {
	flags := a.readerFlags(cmd)
	format := addFormat(cmd, view.Table, view.CSV, view.JSON)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name a table, as in:\n" + strings.TrimSpace(cmd.Example))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.audit(cmd.Context(), func(auditor *audit.Auditor) error {
			table, err := auditor.Table(args[0])
			if err != nil {
				return err
			}
			filter, err := auditor.Filter(cmd.Context(), table, args[1:])
			if err != nil {
				return err
			}
			return run(cmd.Context(), rowRequest{Auditor: auditor, table: table, filter: filter, format: *format})
		})
	}
	return cmd
}

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history ADDR [COL=VALUE...]",
		Short:   "Show a key's versions on a time axis",
		Long:    "Show all versions of the keys that ever had these values, with what changed in each.",
		Example: "  chronoform history serving.fct_invoice invoice_id=1031",
	}
	from := addTime(cmd, "from", "leave out the versions that ended by this `time`")
	to := addTime(cmd, "to", "leave out the versions that started after this `time`")
	limit := addLimit(cmd, 100, "the most versions to show; CSV and JSON have all unless it is given")
	return a.rowCommand(cmd, func(ctx context.Context, r rowRequest) error {
		options := audit.HistoryOptions{From: from.orZero(), To: to.orZero()}
		if r.format == view.Table || cmd.Flags().Changed("limit") {
			options.Limit = *limit
		}
		if err := checkOrder(from, to); err != nil {
			return err
		}
		out := a.view.History(r.table, r.format)
		if err := r.History(ctx, r.table, r.filter, options, out.Add); err != nil {
			return err
		}
		return out.Close()
	})
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff ADDR [COL=VALUE...] -from TIME [-to TIME]",
		Short:   "Show the rows that were added, changed and deleted between two instants",
		Example: `  chronoform diff serving.receivables -from 2025-03-24 -to "2025-03-25 12:00"`,
	}
	from := addTime(cmd, "from", "the earlier `time`")
	to := addTime(cmd, "to", "the later `time`; without it, the open rows")
	return a.rowCommand(cmd, func(ctx context.Context, r rowRequest) error {
		if from.at == nil {
			return errors.New("give the instant to compare with, as in -from 2025-03-24")
		}
		if err := checkOrder(from, to); err != nil {
			return err
		}
		out := a.view.Diff(r.table, *from.at, to.at, r.format)
		if err := r.Diff(ctx, r.table, r.filter, *from.at, to.at, out.Add); err != nil {
			return err
		}
		return out.Close()
	})
}

func checkOrder(from, to *timeFlag) error {
	if to.at != nil && to.at.Before(from.orZero()) {
		return errors.New("-to is before -from; swap them")
	}
	return nil
}

func (a *app) traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "trace ADDR COL=VALUE... [-at TIME]",
		Short:   "Follow one row down to its staging rows and the source's changes",
		Example: `  chronoform trace serving.fct_invoice invoice_id=1031 -at "2025-03-25 12:00"`,
	}
	at := addTime(cmd, "at", "the `time` at which the row was active; without it, the open row")
	limit := addLimit(cmd, 5, "the most rows to show of one group")
	return a.rowCommand(cmd, func(ctx context.Context, r rowRequest) error {
		trace, err := r.Trace(ctx, r.table, r.filter, at.at, *limit)
		if err != nil {
			return err
		}
		return a.view.Trace(trace, at.at, r.format)
	})
}
