package command

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/hclspec"
)

// sharedFileMode is for the files that users commit.
const sharedFileMode = 0o644

//go:embed starter
var starter embed.FS

// ignored holds the patterns that init adds to .gitignore.
var ignored = []string{"*.duckdb", "*.duckdb.*", "*.plan"}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a small working project",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if names, _ := hclspec.FileNames(a.dir); len(names) > 0 {
				return fmt.Errorf("there is a project here already (%s), and it needs no set-up; "+
					`run "chronoform plan", or start another with -chdir`, names[0])
			}
			if err := writeStarter(a.dir); err != nil {
				return fmt.Errorf("write the project: %w", err)
			}
			a.view.Initialised(a.dir)
			return nil
		},
	}
}

func writeStarter(dir string) error {
	files, err := fs.Sub(starter, "starter")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil { // It never overwrites a file.
		return err
	}
	return extendGitignore(filepath.Join(dir, ".gitignore"))
}

func extendGitignore(path string) error {
	existing, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text := string(existing)
	for _, pattern := range ignored {
		if slices.Contains(strings.Fields(text), pattern) {
			continue
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += pattern + "\n"
	}
	return os.WriteFile(path, []byte(text), sharedFileMode)
}
