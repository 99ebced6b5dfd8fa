package command

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor/audit"
)

// question is a command about the rows of one table that match some COL=VALUE pairs.
type question struct {
	*audit.Auditor
	table  audit.Table
	filter audit.Filter
	format view.Format
}

func (a *app) asking(cmd *cobra.Command, answer func(context.Context, question) error) *cobra.Command {
	flags := a.readerFlags(cmd)
	format := addFormat(cmd, view.Table, view.CSV, view.JSON)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name a table, as in:\n" + strings.TrimSpace(cmd.Example))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.audit(cmd.Context(), func(auditor *audit.Auditor) (err error) {
			q := question{Auditor: auditor, format: *format}
			if q.table, err = auditor.Table(args[0]); err != nil {
				return err
			}
			if q.filter, err = auditor.Filter(cmd.Context(), q.table, args[1:]); err != nil {
				return err
			}
			return answer(cmd.Context(), q)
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
	from, to := addTime(cmd, "from", "leave out the versions that ended by this `time`"), addTime(cmd, "to", "leave out the versions that started after this `time`")
	limit := addLimit(cmd, 100, "the most versions to show; CSV and JSON have all unless it is given")
	return a.asking(cmd, func(ctx context.Context, q question) error {
		options := audit.HistoryOptions{From: from.orZero(), To: to.orZero()}
		if q.format == view.Table || cmd.Flags().Changed("limit") {
			options.Limit = *limit
		}
		if err := checkOrder(from, to); err != nil {
			return err
		}
		out := a.view.History(q.table, q.format)
		if err := q.History(ctx, q.table, q.filter, options, out.Add); err != nil {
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
	from, to := addTime(cmd, "from", "the earlier `time`"), addTime(cmd, "to", "the later `time`; without it, the open rows")
	return a.asking(cmd, func(ctx context.Context, q question) error {
		if from.at == nil {
			return errors.New("give the instant to compare with, as in -from 2025-03-24")
		} else if err := checkOrder(from, to); err != nil {
			return err
		}
		out := a.view.Diff(q.table, *from.at, to.at, q.format)
		if err := q.Diff(ctx, q.table, q.filter, *from.at, to.at, out.Add); err != nil {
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
	at, limit := addTime(cmd, "at", "the `time` at which the row was active; without it, the open row"), addLimit(cmd, 5, "the most rows to show of one group")
	return a.asking(cmd, func(ctx context.Context, q question) error {
		trace, err := q.Trace(ctx, q.table, q.filter, at.at, *limit)
		if err != nil {
			return err
		}
		return a.view.Trace(trace, at.at, q.format)
	})
}
