package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/internal/tester"
)

// testFlags are those of test.
type testFlags struct {
	*projectFlags
	junitXML string
}

func (a *app) testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [NAME...]",
		Short: "Run the project's tests in memory, without any source or warehouse",
		Long: "Run the test blocks, or those with these names, which may hold * and ?.\n" +
			"Each runs as a full build and change by change. Exit with 1 if one fails.",
	}
	f := &testFlags{projectFlags: a.projectFlags(cmd)}
	f.options.ForTests = true
	cmd.Flags().StringVar(&f.junitXML, "junit-xml", "", "also write the results to this `file`, as JUnit XML")
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return namesOf(a.loadForCompletion().Tests), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error { return f.run(cmd.Context(), names) }
	return cmd
}

func (f *testFlags) run(ctx context.Context, names []string) error {
	if err := f.clearReport(); err != nil {
		return err
	}
	if _, err := f.checkOffline(f.load()); err != nil {
		return errors.Join(f.writeReport(nil), err)
	}
	tests, err := selectTests(f.config.Tests, names)
	if err != nil {
		return err
	}
	var results []tester.Result
	err = tester.Run(ctx, f.config, tests, func(result tester.Result) {
		results = append(results, result)
		f.view.TestResult(result, f.config)
	})
	if err != nil {
		return err
	}
	f.view.TestSummary(results)
	if err := f.writeReport(results); err != nil {
		return err
	}
	if slices.ContainsFunc(results, func(r tester.Result) bool { return !r.Passed() }) {
		return exitError
	}
	return nil
}

func namesOf(tests []*hclspec.Test) (names []string) {
	for _, test := range tests {
		names = append(names, test.Name)
	}
	return names
}

// selectTests returns all tests if there is no name.
func selectTests(tests []*hclspec.Test, names []string) ([]*hclspec.Test, error) {
	matches := func(name string, test *hclspec.Test) bool {
		matched, _ := path.Match(strings.ToLower(name), test.Name) // A bad pattern matches nothing.
		return matched
	}
	for _, name := range names {
		if !slices.ContainsFunc(tests, func(test *hclspec.Test) bool { return matches(name, test) }) {
			return nil, fmt.Errorf("there is no test %q.%s", name, diag.Suggest(name, namesOf(tests)))
		}
	}
	return slices.DeleteFunc(slices.Clone(tests), func(test *hclspec.Test) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return matches(name, test) })
	}), nil
}

// clearReport removes an earlier report, so that CI cannot show it as this run's.
func (f *testFlags) clearReport() error {
	if f.junitXML == "" {
		return nil
	}
	isReport := func(content []byte) bool { return bytes.Contains(content, []byte("<testsuite")) }
	report := output{flag: "-junit-xml", what: "a report of tests", example: "tests.xml", matches: isReport}
	return f.clearOutput(f.junitXML, report)
}

// writeReport writes the results, and any error that has kept the tests from running.
func (f *testFlags) writeReport(results []tester.Result) error {
	if f.junitXML == "" {
		return nil
	}
	name := f.path(f.junitXML)
	report, err := view.JUnit(results, f.reported)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(name), 0o750), os.WriteFile(name, report, sharedFileMode))
	}
	if err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}
