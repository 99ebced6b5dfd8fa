package command

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
)

func (a *app) forceUnlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "force-unlock ID",
		Short: "Free the lock of an apply that has died",
		Long: "Free the warehouse's lock, whose id the blocked apply has named. " +
			"If its holder still runs, that can commit nothing more.",
		Args: cobra.ExactArgs(1),
	}
	flags := a.projectFlags(cmd)
	force := cmd.Flags().Bool("force", false, "do not ask first")
	flags.options.WarehouseOnly = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*force {
			if !a.view.CanAsk() {
				return errors.New("force-unlock asks first, and there is no terminal to ask on; add -force")
			}
			if approved := a.view.Approve(cmd.Context(), "Stop the lock's holder from writing?"); !approved {
				return errors.New("force-unlock cancelled; nothing was changed")
			}
		}
		return flags.open(cmd.Context(), warehouse.Read, func(project *executor.Project) error {
			if err := project.ForceUnlock(cmd.Context(), args[0]); err != nil {
				return err
			}
			return a.view.Unlocked()
		})
	}
	return cmd
}
