package command

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chronoform/chronoform/hclspec"
)

// completeTable offers the tables that the project declares. It opens nothing.
func (a *app) completeTable(*cobra.Command, []string, string) (choices []string, _ cobra.ShellCompDirective) {
	config, _ := hclspec.Load(a.dir, hclspec.Options{Offline: true}) // What could be read is offered.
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
		switch value := flag.Value.(type) {
		case addresses:
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, a.completeTable) // It fails only for an unknown flag.
		case interface{ choose() []string }:
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(value.choose(), cobra.ShellCompDirectiveNoFileComp))
		}
	})
	if strings.Contains(cmd.Use, "ADDR") {
		cmd.ValidArgsFunction = a.completeTable
	}
}
