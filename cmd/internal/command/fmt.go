package command

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/hclspec"
)

func (a *app) fmtCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fmt",
		Short: "Rewrite the project's files in the standard style, and list those changed",
		Args:  cobra.NoArgs,
	}
	check := cmd.Flags().Bool("check", false, "change nothing, and exit with 1 if a file would change")
	cmd.RunE = func(*cobra.Command, []string) error { return a.formatFiles(*check) }
	return cmd
}

// formatFiles lists the files that are not in the standard style, and rewrites them unless checkOnly is set. A file
// with a syntax error is reported, and does not stop the others.
func (a *app) formatFiles(checkOnly bool) error {
	names, err := hclspec.FileNamesWithModules(a.dir)
	if err != nil {
		return fmt.Errorf("read the project: %w", err)
	}
	var failure error
	for _, name := range names {
		path := filepath.Join(a.dir, name)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if _, diags := hclspec.Parse(text, name); diags.HasErrors() {
			a.view.Diagnostics(diags, &hclspec.Config{Files: map[string][]byte{name: text}})
			failure = exitError
			continue
		}
		formatted := hclwrite.Format(text)
		if bytes.Equal(formatted, text) {
			continue
		}
		if checkOnly {
			failure = exitError
		} else if err := os.WriteFile(path, formatted, sharedFileMode); err != nil {
			return err
		}
		a.view.Line(name)
	}
	return failure
}
