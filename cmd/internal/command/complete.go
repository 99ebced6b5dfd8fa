package command

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
)

// completeTable offers the tables that the project declares. It opens nothing.
func (a *app) completeTable(*cobra.Command, []string, string) (choices []string, _ cobra.ShellCompDirective) {
	options := hclspec.Options{Offline: true, SQLParser: executor.SQLParser}
	config, _ := hclspec.Load(a.dir, options) // After an error, some tables are still known.
	for _, s := range config.Staging {
		choices = append(choices, s.Address().String())
	}
	for _, s := range config.Serving {
		choices = append(choices, s.Address().String())
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}

// addCompletions completes the values of flags, and the arguments that are tables.
func (a *app) addCompletions(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		var complete cobra.CompletionFunc
		switch value := flag.Value.(type) {
		case addressesFlag:
			complete = a.completeTable
		case *formatFlag:
			complete = cobra.FixedCompletions(value.choices, cobra.ShellCompDirectiveNoFileComp)
		default:
			return
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // It fails only for an unknown flag.
	})
	if strings.Contains(cmd.Use, "ADDR") {
		cmd.ValidArgsFunction = a.completeTable
	}
}
