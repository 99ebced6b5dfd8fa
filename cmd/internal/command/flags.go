package command

import (
	"os"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
)

// projectFlags are the flags of the commands that read the project.
type projectFlags struct {
	*app
	options     hclspec.Options
	lockTimeout time.Duration
	request     planner.Request
	// saved, if not nil, takes the place of the request and of the project's definitions.
	saved *executor.SavedPlan
	// reported holds the diagnostics that were shown, for notifications and for a pull request's comment.
	reported hcl.Diagnostics
}

func (a *app) projectFlags(cmd *cobra.Command) *projectFlags {
	f := &projectFlags{app: a, options: hclspec.Options{Environ: os.Environ(), SQLParser: executor.SQLParser}}
	set := cmd.Flags()
	set.StringArrayVar(&f.options.Vars, "var", nil, "set a variable, as `NAME=VALUE`; may be repeated")
	set.StringArrayVar(&f.options.VarFiles, "var-file", nil, "set variables from an HCL `file`; may be repeated")
	set.StringVar(&f.options.Warehouse, "warehouse", "", "use the warehouse block with this `name`")
	return f
}

// readerFlags adds the flags of a command that only reads the warehouse, and so needs no block of a table.
func (a *app) readerFlags(cmd *cobra.Command) *projectFlags {
	f := a.projectFlags(cmd)
	f.options.WarehouseOnly = true
	f.addLockTimeout(cmd)
	return f
}

// includeSources makes a reader load the sources' blocks too, as -data-only does.
func (f *projectFlags) includeSources() {
	f.options.WarehouseOnly = false
	f.options.WithoutTables = true
	f.options.DataOnly = true
}

func (f *projectFlags) addLockTimeout(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.lockTimeout, "lock-timeout", 0,
		"how long to wait for another process's lock, such as 5m")
}

// addSelection adds the flags that shape a plan, and returns their names.
func (f *projectFlags) addSelection(cmd *cobra.Command) []string {
	set := cmd.Flags()
	set.BoolVar(&f.request.DataOnly, "data-only", false, "move data under the applied definitions, and deploy no edit")
	set.Var(patternsFlag{&f.request.Targets}, "target",
		"only this table, module or glob and what it reads, or what reads this source; may be repeated")
	set.Var(patternsFlag{&f.request.Rebuild}, "rebuild",
		"build this table, module or glob and what reads it in full; may be repeated")
	set.Var(addressesFlag{&f.request.Resync}, "resync",
		"compare this staging table, or all of this source, with a fresh snapshot; may be repeated")
	set.Var(addressesFlag{&f.request.Adopt}, "adopt",
		"keep this source's replication slot after moving the warehouse, or accept this staging table's edited log; "+
			"may be repeated")
	set.Var(addressesFlag{&f.request.Reimport}, "reimport",
		"drop this staging table's imported history, and read its import block again if it has one; may be repeated")
	return []string{"data-only", "target", "rebuild", "resync", "adopt", "reimport"}
}
