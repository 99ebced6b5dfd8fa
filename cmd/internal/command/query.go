package command

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner/inspect"
)

func (a *app) queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query SQL",
		Short: "Read the tables as they are, or as they were at any instant",
		Long: "Run one SELECT. With its schema, as in serving.paid, a table is the whole timeline.\n" +
			"Named bare, as in paid, it is its open rows, or those at the time given with -at.",
		Example: `  chronoform query -at "2025-03-25 12:00" "SELECT * FROM fct_invoice ORDER BY 1"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`give the SQL as one argument, in quotes: chronoform query "SELECT * FROM invoices"`)
			}
			return nil
		},
	}
	flags := a.readerFlags(cmd)
	format := addFormat(cmd, view.Table, view.CSV, view.JSON)
	at := cmd.Flags().String("at", "",
		"a `time` (UTC unless it has an offset), or consistent: "+
			"the last instant at which all named tables are complete")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var moment inspect.Moment
		if cmd.Flags().Changed("at") {
			moment, err = inspect.ParseMoment(*at)
			if err != nil {
				return fmt.Errorf("-at: %w", err)
			}
		}
		return flags.open(cmd.Context(), warehouse.Read, func(project *executor.Project) error {
			query, err := project.NewQuery(cmd.Context(), args[0], moment)
			if err != nil {
				return err
			}
			rows := a.view.Rows(*format)
			if err := project.Browse(cmd.Context(), query, rows); err != nil {
				return err
			}
			err = rows.Close()
			a.view.QueryNotes(query, moment)
			return err
		})
	}
	return cmd
}
