package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// planFlags are those of plan.
type planFlags struct {
	*projectFlags
	format           *view.Format
	showSQL          bool
	detailedExitCode bool
	out              string
	refresh          bool
	expand           bool
	impact           bool
	impactSamples    int
}

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plan", Short: "Show what apply would do, and write nothing", Args: cobra.NoArgs}
	f := &planFlags{projectFlags: a.projectFlags(cmd)}
	f.addLockTimeout(cmd)
	f.addSelection(cmd)
	f.format = addFormat(cmd, view.Text, view.Markdown, view.JSON)
	set := cmd.Flags()
	set.BoolVar(&f.showSQL, "sql", false, "show each table's SQL")
	set.BoolVar(&f.detailedExitCode, "detailed-exitcode", false,
		"exit with 2 if there is work, and with 0 if there is none")
	set.StringVar(&f.out, "out", "", "save the plan to this `file`, for show and apply")
	set.BoolVar(&f.refresh, "refresh", true,
		"look at the sources; with -refresh=false, only compare the definitions with the applied ones")
	addExpand(cmd, &f.expand)
	set.BoolVar(&f.impact, "impact", false, "work out what each edit does to the rows, on the captured data")
	set.IntVar(&f.impactSamples, "impact-samples", 0,
		"like -impact, and show up to `N` added, changed and deleted rows of each table")
	set.BoolVar(&f.request.Destroy, "destroy", false, "plan what destroy would do")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) }
	return cmd
}

func addExpand(cmd *cobra.Command, expand *bool) {
	cmd.Flags().BoolVar(expand, "expand", false, "fold no tables of a large plan into one line")
}

func (f *planFlags) run(ctx context.Context) error {
	r := &f.request
	r.Offline = !f.refresh
	if r.Destroy && (r.DataOnly || len(r.Targets)+len(r.Rebuild)+len(r.Resync)+len(r.Reimport) > 0) {
		return errors.New("-destroy covers the whole project; to destroy some tables only, write removed blocks")
	}
	if f.impactSamples < 0 {
		return errors.New("-impact-samples is a number of rows, such as 5")
	}
	if f.out != "" {
		if err := f.clearPlan(f.out); err != nil {
			return err
		}
	}
	hasPlan := false
	err := f.withPlan(ctx, warehouse.Read, func(p planned) error {
		hasPlan = true
		return f.showAndSave(ctx, p)
	})
	if !hasPlan && *f.format == view.Markdown {
		f.printFailureComment(err)
	}
	return err
}

// showAndSave prints the plan, and saves it only if it has no error.
func (f *planFlags) showAndSave(ctx context.Context, p planned) error {
	shown := p.forView()
	shown.Expanded = f.expand
	if f.impact || f.impactSamples > 0 {
		impact, problems := p.project.Impact(ctx, p.Plan, f.impactSamples)
		shown.Impact = impact
		shown.Problems = append(shown.Problems, problems...)
	}
	if f.showSQL {
		shown.SQL = map[hclspec.Address][]string{}
		for _, c := range p.Tables {
			shown.SQL[c.Address] = p.project.Statements(p.Plan, c)
		}
		for _, c := range p.Marts {
			shown.SQL[c.Address] = p.project.MartStatements(p.Plan, c)
		}
	}
	if err := f.view.Plan(shown, *f.format); err != nil {
		return err
	}
	if err := f.report(shown.Problems); err != nil {
		return err
	}
	if f.out != "" {
		if err := f.writePlan(f.out, p.project.Save(p.Plan), shown); err != nil {
			return fmt.Errorf("save the plan: %w", err)
		}
	}
	if f.detailedExitCode && p.HasWork() {
		return exitHasWork
	}
	return nil
}

// printFailureComment tells in Markdown why there is no plan, so that a pull request does not keep the comment of an
// earlier one.
func (f *planFlags) printFailureComment(err error) {
	if !isReported(err) {
		cause := f.config.Redact(diag.Sentence(err))
		f.reported = append(f.reported, diag.Errorf(hcl.Range{}, "Cannot plan", "%s", cause))
	}
	f.view.NoPlanMarkdown(f.reported)
}
