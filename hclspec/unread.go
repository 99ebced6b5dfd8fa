package hclspec

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/diag"
)

// This file warns of what is written in a project and has no effect.

// falseLineEnd finds text after a character that editors show as the end of a line, and HCL does not take for one.
var falseLineEnd = regexp.MustCompile(`[\r\x{85}\x{2028}\x{2029}]` +
	`[\s\x{85}\x{2028}\x{2029}]*[^\s\x{85}\x{2028}\x{2029}]`)

func (d *decoder) warnOfRunOnComments(name string, text []byte) {
	if !falseLineEnd.Match(text) {
		return
	}
	tokens, _ := hclsyntax.LexConfig(text, name, hcl.InitialPos) // It has been parsed.
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenComment || strings.HasPrefix(string(token.Bytes), "/*") {
			continue
		}
		if falseLineEnd.Match(token.Bytes) {
			d.report(diag.Warningf(token.Range, "Comment swallows the next lines",
				"In %s a comment ends in CR, or another line end than LF or CRLF. What follows counts as part of the "+
					"comment, and is ignored. Save the file with LF or CRLF line ends.", name))
			return
		}
	}
}

// warnOfRepeatedKeys finds the entries of a map that a later one replaces. In a list of columns that is an error.
func (d *decoder) warnOfRepeatedKeys(body *hclsyntax.Body) {
	var warnings hcl.Diagnostics
	listsColumns := map[hclsyntax.Node]bool{}
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics { // It reports nothing.
		switch node := node.(type) {
		case *hclsyntax.Attribute:
			listsColumns[node.Expr] = slices.Contains(rowAttributes, node.Name)
		case *hclsyntax.ObjectConsExpr:
			if !listsColumns[node] {
				warnings = append(warnings, repeatedKeys(node)...)
			}
		}
		return nil
	})
	slices.SortFunc(warnings, func(a, b *hcl.Diagnostic) int { return a.Subject.Start.Byte - b.Subject.Start.Byte })
	d.report(warnings...)
}

func repeatedKeys(object *hclsyntax.ObjectConsExpr) (warnings hcl.Diagnostics) {
	seen := map[string]hcl.Range{}
	for _, item := range object.Items {
		key, diags := item.KeyExpr.Value(nil)
		if diags.HasErrors() || !key.IsKnown() || key.IsNull() || key.Type() != cty.String {
			continue
		}
		if first, repeated := seen[key.AsString()]; repeated {
			warnings = append(warnings, diag.Warningf(item.KeyExpr.Range(), "Repeated key",
				"This entry replaces the one with the same key at %s. Remove one.", Place(first)))
		}
		seen[key.AsString()] = item.KeyExpr.Range()
	}
	return warnings
}

// The search for unread files is breadth-first. It ends before a large folder of data can slow a run.
const (
	mostFoldersSearched = 500
	mostEntriesSearched = 5000
)

// warnOfUnreadFiles finds files with a project's blocks that FileNames leaves out.
func (d *decoder) warnOfUnreadFiles() {
	folders := []string{"."}
	for i := 0; i < min(len(folders), mostFoldersSearched); i++ {
		subfolders, files := d.searchFolder(folders[i])
		var unread, types []string
		for _, name := range files {
			if found := d.blockTypesIn(name); found != nil {
				unread = append(unread, name)
				types = append(types, found...)
			}
		}
		hasOwnWarehouse := slices.Contains(types, "warehouse") || slices.Contains(types, "settings")
		isOtherProject := i > 0 && hasOwnWarehouse && slices.Contains(types, "source")
		if isOtherProject {
			continue
		}
		folders = append(folders, subfolders...)
		if unread != nil {
			d.report(diag.Warningf(hcl.Range{}, "File is not read",
				"The blocks in %s are ignored: a project is the *.hcl files directly in its directory. "+
					"Move them there, or read their folder with a module block. "+
					"To keep them out on purpose, put them in a folder whose name starts with _.",
				diag.Quoted(unread)))
		}
	}
}

// searchFolder lists the subfolders, and the HCL files that have not been read, by their paths within the project.
func (d *decoder) searchFolder(folder string) (subfolders, files []string) {
	opened, err := os.Open(d.config.Path(folder))
	if err != nil {
		return nil, nil // The project does not need it.
	}
	defer opened.Close()                              //nolint:errcheck // It is only read.
	entries, _ := opened.ReadDir(mostEntriesSearched) // What it has read is still searched.
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") {
			continue
		}
		path := filepath.Join(folder, name)
		_, isRead := d.config.Files[path]
		switch {
		case entry.IsDir() && !strings.HasPrefix(name, "_"):
			subfolders = append(subfolders, path)
		case entry.Type().IsRegular() && strings.EqualFold(filepath.Ext(name), ".hcl") && !isRead:
			files = append(files, path)
		}
	}
	slices.Sort(subfolders)
	slices.Sort(files)
	return subfolders, files
}

// blockTypesIn lists the types of a file's blocks that a project can have. A file of variables has none.
func (d *decoder) blockTypesIn(name string) (types []string) {
	text, err := os.ReadFile(d.config.Path(name))
	if err != nil {
		return nil
	}
	body, _ := Parse(text, name) // A file with an error may still show a block.
	content, _, _ := body.PartialContent(projectSchema)
	for _, block := range content.Blocks {
		types = append(types, block.Type)
	}
	return types
}

// warnOfNormalizing warns, once for an attribute, that its text was changed to Unicode's normal form C. That happens to
// names and patterns. Values in expressions keep their bytes.
func (b body) warnOfNormalizing(name string) {
	at := b.rangeOf(name)
	warned := slices.ContainsFunc(b.diags, func(d *hcl.Diagnostic) bool {
		return d.Subject != nil && *d.Subject == at
	})
	if warned || name == "description" {
		return
	}
	b.report(diag.Warningf(at, "Accents are composed here",
		"%s has a letter that is not in Unicode's normal form C, such as e followed by an accent. It is read in that "+
			"form, and does not match the other. Write it composed; in a pattern, put * in its place.", name))
}
