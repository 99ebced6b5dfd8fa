package command

import "github.com/spf13/cobra"

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Check the project without opening a source or the warehouse",
		Args:  cobra.NoArgs,
	}
	flags := a.projectFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		if _, err := flags.validate(); err != nil {
			return err
		}
		a.view.Valid()
		return nil
	}
	return cmd
}
