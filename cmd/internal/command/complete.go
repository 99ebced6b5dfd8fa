package command

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
)

// completeTable offers the tables that the project declares.
func (a *app) completeTable(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return tableChoices(a.loadForCompletion()), cobra.ShellCompDirectiveNoFileComp
}

// completePattern also offers the marts, the modules, and the tables with for_each.
func (a *app) completePattern(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config := a.loadForCompletion()
	choices := tableChoices(config)
	for _, m := range config.Marts {
		choices = append(choices, m.Address().String())
	}
	for _, group := range config.Groups() {
		choices = append(choices, string(group))
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}

// loadForCompletion opens nothing. After an error, some tables are still known.
func (a *app) loadForCompletion() *hclspec.Config {
	config, _ := hclspec.Load(a.dir, hclspec.Options{Offline: true, SQLParser: executor.SQLParser})
	return config
}

func tableChoices(config *hclspec.Config) (choices []string) {
	for _, s := range config.Staging {
		choices = append(choices, s.Address().String())
	}
	for _, s := range config.Serving {
		choices = append(choices, s.Address().String())
	}
	return choices
}

// addCompletions completes the values of flags, and the arguments that are tables.
func (a *app) addCompletions(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		var complete cobra.CompletionFunc
		switch value := flag.Value.(type) {
		case addressesFlag:
			complete = a.completeTable
		case patternsFlag:
			complete = a.completePattern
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
