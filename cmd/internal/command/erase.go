package command

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/state"
)

type eraseFlags struct {
	*projectFlags
	erasure  executor.EraseOptions
	approved bool
}

func (a *app) eraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase ADDR [COL=VALUE...]",
		Short: "Take keys, or some of their values, out of all history",
		Long: "Take the keys of a staging table that ever had these values out of its log and of all tables. " +
			"It shows what would go, and asks.\n" +
			"A key must have had a given value in each named column at once. Name a column twice for two values.",
		Example: "  chronoform erase staging.customers email=ada@example.com\n" +
			"  chronoform erase staging.customers -from requests.csv -columns name,email",
		Args: cobra.MinimumNArgs(1),
	}
	f := &eraseFlags{projectFlags: a.readerFlags(cmd)}
	set := cmd.Flags()
	set.StringSliceVar(&f.erasure.Columns, "columns", nil, "keep the rows, and set only these `columns` to NULL")
	set.StringVar(&f.erasure.From, "from", "", "take the values from a CSV `file` whose first line names their columns")
	set.BoolVar(&f.approved, "auto-approve", false, "do not ask first")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if set.Changed("columns") && len(f.erasure.Columns) == 0 {
			return errors.New("-columns names no column; name some, or leave it out to erase the whole rows")
		}
		if err := f.checkCanAsk(cmd.Name(), f.approved); err != nil {
			return err
		}
		f.erasure.Table = args[0]
		f.erasure.Pairs = args[1:]
		if f.erasure.From != "" {
			f.erasure.From = a.path(f.erasure.From)
		}
		signal.Ignore(syscall.SIGPIPE) // As for apply.
		return f.open(cmd.Context(), warehouse.Write, func(project *executor.Project) error {
			return f.erase(cmd.Context(), project)
		})
	}
	return cmd
}

func (f *eraseFlags) erase(ctx context.Context, project *executor.Project) error {
	var progress *view.Progress
	f.erasure.Version = currentVersion()
	f.erasure.Progress = func(step state.Step) { progress.Step(step) }
	f.erasure.Approve = func(preview executor.ErasurePreview) bool {
		err := f.view.ErasurePreview(preview, project.Name())
		if err != nil || !f.approved && !f.view.Approve(ctx, "Erase this? It cannot be brought back.") {
			return false
		}
		progress = f.view.Progress()
		return true
	}
	result, err := project.Erase(ctx, f.erasure)
	if progress != nil {
		progress.Stop()
	}
	f.view.Problems(result.Result, nil)
	switch {
	case errors.Is(err, executor.ErrNoMatch) && project.FinishedErasure(): // It is the same command, after a kill.
		f.view.Line("Nothing more is left to erase.")
		return f.view.Remains(f.config.Warehouse.Type)
	case errors.Is(err, executor.ErrDeclined):
		return fmt.Errorf("erase %w", err)
	case err != nil:
		return err
	}
	return f.view.Erased(result, f.config.Warehouse.Type)
}
