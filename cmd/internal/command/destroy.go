package command

import "github.com/spf13/cobra"

func (a *app) destroyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destroy",
		Short: "Drop every table with its history, and release what the sources keep",
		Long: "Drop every table, view and change log that the warehouse manages, and its replication slots. " +
			"The record of runs stays.\n" +
			"To destroy some tables only, write removed blocks. To see what would go, run plan -destroy.",
		Args: cobra.NoArgs,
	}
	flags := a.applyFlags(cmd, "Destroy all this? Captured history cannot be brought back.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		flags.request.Destroy = true
		if flags.asJSON {
			a.view.UseEvents()
		}
		return flags.run(cmd.Context())
	}
	return cmd
}
