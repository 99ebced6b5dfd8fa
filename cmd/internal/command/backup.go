package command

import (
	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
)

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Write the logs and the state to Parquet files",
		Long: "Write all that cannot be computed again into a directory, in the place of an earlier backup. " +
			"It takes the warehouse's lock.",
		Args: cobra.ExactArgs(1),
	}
	flags := a.readerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.open(cmd.Context(), warehouse.Write, func(project *executor.Project) error {
			summary, err := project.Backup(cmd.Context(), a.path(args[0]))
			if err != nil {
				return err
			}
			return a.view.BackedUp(summary, args[0])
		})
	}
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Fill an empty warehouse from a backup",
		Long: "Fill an empty warehouse of any type with a backup's logs and state. " +
			"Then apply -refresh=false builds the tables without contacting a source.",
		Args: cobra.ExactArgs(1),
	}
	flags := a.readerFlags(cmd)
	adopt := cmd.Flags().Bool("adopt", false, "take over the original's replication slots, since that is gone for good")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.open(cmd.Context(), warehouse.Write, func(project *executor.Project) error {
			options := executor.RestoreOptions{Adopt: *adopt, Version: currentVersion()}
			summary, err := project.Restore(cmd.Context(), a.path(args[0]), options)
			if err != nil {
				return err
			}
			return a.view.Restored(summary, project.Name())
		})
	}
	return cmd
}
