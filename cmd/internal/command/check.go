package command

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [NAME...]",
		Short: "Run the checks on all stored rows; exit with 1 if one of severity error fails",
		Long: "Run the checks, as they were last applied, on all stored rows. " +
			"It writes nothing and contacts no source.\n" +
			"It exits with 1 if a check of severity error fails, or if a check cannot be run.",
		ValidArgsFunction: a.completeCheck,
	}
	flags := a.readerFlags(cmd)
	format := addFormat(cmd, view.Table, view.CSV, view.JSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.open(cmd.Context(), warehouse.Read, func(project *executor.Project) error {
			reports, err := project.Check(cmd.Context(), executor.CheckOptions{Names: args, Declared: flags.declared()})
			if err != nil {
				return err
			}
			if err := a.view.CheckReports(reports, *format); err != nil {
				return err
			}
			if slices.ContainsFunc(reports, executor.CheckReport.Bad) {
				return exitError
			}
			return nil
		})
	}
	return cmd
}

// declared loads the whole project for a reader. An error in it gives only a warning and nil, so that a bad edit does
// not stop a monitor.
func (f *projectFlags) declared() *hclspec.Config {
	options := f.options
	options.WarehouseOnly = false
	config, diags := hclspec.Load(f.dir, options)
	if diags.HasErrors() {
		f.view.Warnings([]string{`Cannot tell whether all checks are applied, since the project has errors ` +
			`or lacks a variable's value. "chronoform plan" shows them.`})
		return nil
	}
	return config
}

// completeCheck offers the checks that the project declares. It opens nothing.
func (a *app) completeCheck(_ *cobra.Command, given []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	options := hclspec.Options{Offline: true, SQLParser: executor.SQLParser}
	config, _ := hclspec.Load(a.dir, options) // After an error, some checks are still known.
	for _, check := range config.Checks {
		if !slices.Contains(given, check.Name) {
			names = append(names, check.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
