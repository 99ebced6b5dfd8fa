package command

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [ADDR...]",
		Short: "Check that each table is what its inputs make it; exit with 1 if one is not",
		Long: "Check that all timelines are canonical, compute each table again from its inputs, " +
			"and name the keys that differ.\n" +
			"With -source, also compare the staging tables with their databases at one instant, " +
			"and record the result.",
	}
	flags := a.readerFlags(cmd)
	format := addFormat(cmd, view.Table, view.CSV, view.JSON)
	withSource := cmd.Flags().Bool("source", false, "also compare row counts and values with the databases")
	counts := cmd.Flags().Bool("counts", false, "with -source, compare row counts and nothing else")
	limit := addLimit(cmd, 20, "the most keys to name for one check")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *counts && !*withSource {
			return errors.New("-counts compares with the sources; add -source")
		}
		options := executor.VerifyOptions{Tables: args, Limit: *limit, Version: currentVersion()}
		access := warehouse.Read
		if *withSource {
			flags.includeSources()
			options.Source = source.AuditValues
			access = warehouse.Write // The comparison is recorded as a run.
		}
		if *counts {
			options.Source = source.AuditCounts
		}
		return flags.open(cmd.Context(), access, func(project *executor.Project) error {
			findings, err := project.Verify(cmd.Context(), options)
			if err != nil {
				return err
			}
			if err := a.view.Findings(findings, *format); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, audit.Finding.Bad) {
				return exitError
			}
			return nil
		})
	}
	return cmd
}
