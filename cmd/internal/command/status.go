package command

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [ADDR...]",
		Short: "Show how fresh the tables are, which checks fail, where the sources stand, and who holds the lock",
	}
	flags := a.readerFlags(cmd)
	format := addFormat(cmd, view.Table, view.CSV, view.JSON)
	maxLag := cmd.Flags().Duration("max-lag", 0,
		"exit with 1 if a table is further behind than this, such as 90m or 26h")
	refresh := cmd.Flags().Bool("refresh", true, "ask the databases what they retain")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *refresh {
			flags.includeSources()
		}
		return flags.open(cmd.Context(), warehouse.Read, func(project *executor.Project) error {
			status, err := project.Status(cmd.Context(), args, *refresh)
			if err != nil {
				return err
			}
			now := time.Now()
			if err := a.view.Status(status, now, *format); err != nil {
				return err
			}
			a.view.Diagnostics(status.Problems, project.Config())
			if !cmd.Flags().Changed("max-lag") {
				return nil
			}
			return checkLag(status.Tables, now, *maxLag)
		})
	}
	return cmd
}

// checkLag fails if a table is damaged, set aside or further behind than most. Released tables are no longer updated,
// and do not count.
func checkLag(tables []audit.TableStatus, now time.Time, most time.Duration) error {
	var late string
	for _, t := range tables {
		if t.Released {
			continue
		}
		switch {
		case t.Damage != "":
			late += "\n" + t.Damage
		case t.SetAside != "":
			late += fmt.Sprintf("\n%s is set aside after an error", t.Address)
		case t.CompleteThrough.IsZero():
			late += fmt.Sprintf("\n%s is not complete through any instant", t.Address)
		case now.Sub(t.CompleteThrough) > most:
			late += fmt.Sprintf("\n%s is complete through %s", t.Address, datatype.FormatTime(t.CompleteThrough))
		}
	}
	if len(tables) == 0 {
		late = "\nthe warehouse has no table"
	}
	if late != "" {
		return fmt.Errorf("not all tables are whole and within %s of now:%s", most, late)
	}
	return nil
}
