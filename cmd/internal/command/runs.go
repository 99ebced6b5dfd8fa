package command

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/state"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "runs [ID]",
		Short: "List the applies, the newest first; or what one did to each table",
		Args:  cobra.MaximumNArgs(1),
	}
	flags := a.readerFlags(cmd)
	format := addFormat(cmd, view.Table, view.CSV, view.JSON)
	limit := addLimit(cmd, 20, "the most runs to list")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.audit(cmd.Context(), func(auditor *audit.Auditor) error {
			if len(args) > 0 {
				return a.showRun(cmd.Context(), auditor, args[0], *format)
			}
			runs, err := auditor.Runs(cmd.Context(), auditor.State.LastRun, *limit)
			if err != nil {
				return err
			}
			return a.view.Runs(runs, *format)
		})
	}
	return cmd
}

// showRun prints the steps of the run whose number the user has written.
func (a *app) showRun(ctx context.Context, auditor *audit.Auditor, written string, format view.Format) error {
	number, _ := strconv.ParseInt(written, 10, 64) // Other text gives 0, which no run has.
	id := state.RunID(number)
	runs, err := auditor.Runs(ctx, id, 1)
	if err != nil {
		return err
	}
	if runs != nil && runs[0].ID != id && id < auditor.State.LastRun {
		return fmt.Errorf("run %d was a routine round of apply -watch, whose record has been removed. "+
			"The last run before it that is on record is %d", id, runs[0].ID)
	}
	if runs == nil || runs[0].ID != id {
		return fmt.Errorf("there is no run %q; they are numbered from 1 to %d", written, auditor.State.LastRun)
	}
	steps, err := auditor.Steps(ctx, id)
	if err != nil {
		return err
	}
	return a.view.Run(runs[0], steps, format)
}
