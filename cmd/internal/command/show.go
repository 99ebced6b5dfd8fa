package command

import (
	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
)

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show FILE",
		Short: "Print a saved plan; this needs no project and no connection",
		Args:  cobra.ExactArgs(1),
	}
	format := addFormat(cmd, view.Text, view.Markdown, view.JSON)
	var expand bool
	addExpand(cmd, &expand)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := a.readPlan(args[0])
		if err != nil {
			return err
		}
		shown := file.forView()
		shown.Expanded = expand
		if err := a.view.Plan(shown, *format); err != nil {
			return err
		}
		a.view.Diagnostics(shown.Problems, nil)
		return nil
	}
	return cmd
}
