package command

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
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
	// reported holds the diagnostics that were shown.
	reported hcl.Diagnostics
}

func (a *app) projectFlags(cmd *cobra.Command) *projectFlags {
	f := &projectFlags{app: a, options: hclspec.Options{Environ: os.Environ()}}
	cmd.Flags().StringArrayVar(&f.options.Vars, "var", nil, "set a variable, as `NAME=VALUE`; may be repeated")
	cmd.Flags().StringArrayVar(&f.options.VarFiles, "var-file", nil, "set variables from an HCL `file`; may be repeated")
	cmd.Flags().StringVar(&f.options.Warehouse, "warehouse", "", "use the warehouse block with this `name`")
	return f
}

func (f *projectFlags) addLockTimeout(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.lockTimeout, "lock-timeout", 0, "how long to wait for another process's lock, such as 5m")
}

// addSelection adds the flags that shape a plan, and returns their names.
func (f *projectFlags) addSelection(cmd *cobra.Command) []string {
	cmd.Flags().BoolVar(&f.request.DataOnly, "data-only", false, "move data under the applied definitions, and deploy no edit")
	cmd.Flags().Var(addresses{&f.request.Targets}, "target", "only this table and what it reads, or what reads this source; may be repeated")
	cmd.Flags().Var(addresses{&f.request.Rebuild}, "rebuild", "build this table and what reads it in full; may be repeated")
	cmd.Flags().Var(addresses{&f.request.Resync}, "resync", "compare this staging table, or all of this source, with a fresh snapshot; may be repeated")
	cmd.Flags().Var(addresses{&f.request.Adopt}, "adopt", "keep this source's replication slot after moving the warehouse, or accept this staging table's edited log; may be repeated")
	return []string{"data-only", "target", "rebuild", "resync", "adopt"}
}

// addresses is a repeatable flag.
type addresses struct{ list *[]hclspec.Address }

func (addresses) Type() string   { return "address" }
func (addresses) String() string { return "" }

func (a addresses) Set(text string) error {
	address, err := hclspec.ParseAddress(text)
	*a.list = append(*a.list, address)
	return err
}

// formatFlag takes one of a command's formats.
type formatFlag[F ~string] struct {
	value   F
	choices []string
}

// addFormat adds -format. The first choice is the default.
func addFormat[F ~string](cmd *cobra.Command, choices ...F) *F {
	f := &formatFlag[F]{value: choices[0]}
	for _, choice := range choices {
		f.choices = append(f.choices, string(choice))
	}
	cmd.Flags().Var(f, "format", "one of "+strings.Join(f.choices, ", "))
	return &f.value
}

func (*formatFlag[F]) Type() string       { return "format" }
func (f *formatFlag[F]) choose() []string { return f.choices }
func (f *formatFlag[F]) String() string   { return string(f.value) }

func (f *formatFlag[F]) Set(text string) error {
	if !slices.Contains(f.choices, text) {
		return fmt.Errorf("choose from %s", strings.Join(f.choices, ", "))
	}
	f.value = F(text)
	return nil
}

// timeFlag takes an instant, which is nil until it is given.
type timeFlag struct{ at *time.Time }

func addTime(cmd *cobra.Command, name, usage string) *timeFlag {
	f := &timeFlag{}
	cmd.Flags().Var(f, name, usage)
	return f
}

func (*timeFlag) Type() string   { return "time" }
func (*timeFlag) String() string { return "" }

func (f *timeFlag) Set(text string) error {
	at, err := datatype.ParseTime(text)
	f.at = &at
	return err
}

func (f *timeFlag) orZero() time.Time { return *cmp.Or(f.at, &time.Time{}) }

// limitFlag takes a number of rows.
type limitFlag int

func addLimit(cmd *cobra.Command, value int, usage string) *int {
	cmd.Flags().Var((*limitFlag)(&value), "limit", usage)
	return &value
}

func (*limitFlag) Type() string     { return "number" }
func (f *limitFlag) String() string { return strconv.Itoa(int(*f)) }

func (f *limitFlag) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 32)
	if *f = limitFlag(n); err != nil || n < 1 {
		return errors.New("write a whole number of at least 1")
	}
	return nil
}
