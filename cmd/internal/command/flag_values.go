package command

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

// This file holds the types of the flags' values. Each implements pflag.Value.

// addressesFlag adds an address to a list each time that it is given.
type addressesFlag struct{ list *[]hclspec.Address }

func (addressesFlag) Type() string   { return "address" }
func (addressesFlag) String() string { return "" }

func (f addressesFlag) Set(text string) error {
	address, err := hclspec.ParseAddress(text)
	*f.list = append(*f.list, address)
	return err
}

// patternsFlag is like addressesFlag, but also takes modules, instances and globs. See planner.ExpandPatterns.
type patternsFlag struct{ list *[]hclspec.Address }

func (patternsFlag) Type() string   { return "address" }
func (patternsFlag) String() string { return "" }

func (f patternsFlag) Set(text string) error {
	pattern, err := hclspec.ParsePattern(text)
	*f.list = append(*f.list, pattern.Address())
	return err
}

// formatFlag takes one of a command's formats.
type formatFlag struct {
	value   view.Format
	choices []string
}

// addFormat adds -format. The first choice is the default.
func addFormat(cmd *cobra.Command, choices ...view.Format) *view.Format {
	f := &formatFlag{value: choices[0]}
	for _, choice := range choices {
		f.choices = append(f.choices, string(choice))
	}
	cmd.Flags().Var(f, "format", "one of "+strings.Join(f.choices, ", "))
	return &f.value
}

func (*formatFlag) Type() string     { return "format" }
func (f *formatFlag) String() string { return string(f.value) }

func (f *formatFlag) Set(text string) error {
	if !slices.Contains(f.choices, text) {
		return fmt.Errorf("choose from %s", strings.Join(f.choices, ", "))
	}
	f.value = view.Format(text)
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

func (f *timeFlag) orZero() time.Time {
	if f.at == nil {
		return time.Time{}
	}
	return *f.at
}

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
	if err != nil || n < 1 {
		return errors.New("write a whole number of at least 1")
	}
	*f = limitFlag(n)
	return nil
}
