package command

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plan", Short: "Show what apply would do, and write nothing", Args: cobra.NoArgs}
	flags := a.projectFlags(cmd)
	flags.addLockTimeout(cmd)
	flags.addSelection(cmd)
	format := addFormat(cmd, view.Text, view.Markdown, view.JSON)
	showSQL := cmd.Flags().Bool("sql", false, "show each table's SQL")
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if there is work, and with 0 if there is none")
	out := cmd.Flags().String("out", "", "save the plan to this `file`, for show and apply")
	refresh := cmd.Flags().Bool("refresh", true, "look at the sources; with -refresh=false, only compare the definitions with the applied ones")
	cmd.Flags().BoolVar(&flags.request.Destroy, "destroy", false, "plan what destroy would do")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r := &flags.request
		if r.Offline = !*refresh; r.Destroy && (r.DataOnly || len(r.Targets)+len(r.Rebuild)+len(r.Resync) > 0) {
			return errors.New("-destroy covers the whole project; to destroy some tables only, write removed blocks")
		}
		if *out != "" {
			if err := a.clearPlan(*out); err != nil {
				return err
			}
		}
		made := false
		err := flags.withPlan(cmd.Context(), warehouse.Read, func(p planned) error {
			shown := p.shown()
			if made = true; *showSQL {
				shown.SQL = map[hclspec.Address][]string{}
				for _, c := range p.Tables {
					shown.SQL[c.Address] = p.project.Statements(p.Plan, c)
				}
			}
			err := a.view.Plan(shown, *format)
			if err == nil {
				err = flags.report(p.problems)
			}
			if err == nil && *out != "" {
				err = a.writePlan(*out, p.project.Save(p.Plan), shown)
			}
			if err == nil && *detailed && p.HasWork() {
				return exitHasWork
			}
			return err
		})
		if !made && *format == view.Markdown { // A pull request must not keep the comment of an earlier plan.
			if _, reported := errors.AsType[exitCode](err); !reported {
				flags.reported = append(flags.reported, diag.Errorf(hcl.Range{}, "Cannot plan", "%s", flags.config.Redact(diag.Sentence(err))))
			}
			a.view.NoPlanMarkdown(flags.reported)
		}
		return err
	}
	return cmd
}
