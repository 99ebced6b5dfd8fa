package ui

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
)

// exportMarker is the file by which a directory is known to hold an export.
const exportMarker = "static/chronoform.css"

// Export writes the pages that show no row into a directory, and returns how many there are. The directory must be new,
// empty or an earlier export, whose pages it replaces.
func Export(ctx context.Context, config *hclspec.Config, options executor.Options, dir string) (int, error) {
	earlier, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%w; give -export a directory", err)
	}
	if _, err := os.Stat(filepath.Join(dir, exportMarker)); err != nil && len(earlier) > 0 {
		return 0, fmt.Errorf("%s has other files than an earlier export; name a new or empty directory", dir)
	}
	pages := map[string][]byte{}
	err = visitWarehouse(ctx, config, options, func(v *visit) error { return v.export(ctx, pages) })
	if err != nil {
		return 0, err
	}

	// The marker comes first, so that an export which is cut short can be repeated.
	if err := copyStaticFiles(dir); err != nil {
		return 0, err
	}
	for _, entry := range earlier {
		name := entry.Name()
		isOwn := strings.HasPrefix(name, tableFiles) || strings.HasPrefix(name, checkFiles)
		if isOwn && strings.HasSuffix(name, ".html") && pages[name] == nil {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return 0, err
			}
		}
	}
	for name, html := range pages {
		if err := os.WriteFile(filepath.Join(dir, name), html, 0o644); err != nil {
			return 0, err
		}
	}
	return len(pages), nil
}

func copyStaticFiles(dir string) error {
	return fs.WalkDir(staticFiles, "static", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(dir, path), 0o755)
		}
		content, _ := staticFiles.ReadFile(path) // It is in the program.
		return os.WriteFile(filepath.Join(dir, path), content, 0o644)
	})
}

// export renders each page under the name of its file.
func (v *visit) export(ctx context.Context, pages map[string][]byte) error {
	v.links = links{static: true}
	add := func(address string, build func(context.Context) (page, error), parameters url.Values) error {
		v.params = params{parameters}
		p, err := build(ctx)
		if err != nil {
			return err
		}
		name, _ := url.PathUnescape(address) // The links have escaped it.
		pages[name], err = v.render(p)
		return err
	}
	if err := add(v.links.Overview(), v.overview, nil); err != nil {
		return err
	}
	err := errors.Join(add(v.links.Graph(), v.graph, nil), add(v.links.Quality(), v.quality, nil))
	if err != nil {
		return err
	}
	for _, t := range v.status.Tables {
		if err := add(v.links.About(t.Address), v.about, url.Values{"table": {t.Address.String()}}); err != nil {
			return err
		}
	}
	var checks []checkLine
	err = v.project.Audit(ctx, func(a *audit.Auditor) (err error) {
		checks, err = readChecks(ctx, a, "", 1)
		return err
	})
	for _, c := range checks {
		if err := add(v.links.Check(c.Name), v.check, url.Values{"name": {c.Name}}); err != nil {
			return err
		}
	}
	return err
}
