package hclspec

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/chronoform/chronoform/hclspec/diag"
)

// folder is the syntax of the project or of a module. It is read once, however many instances it has.
type folder struct {
	// dir is relative to the project.
	dir       string
	blocks    map[string]hcl.Blocks
	functions map[string]function.Function
	// sources holds the folder that each module block reads. A block with an error has none.
	sources map[*hcl.Block]*folder
}

// projectOnly lists the types of blocks that a module cannot have. Commands that read no table need them.
var projectOnly = []string{"settings", "warehouse", "source", "notify"}

func (d *decoder) newFolder(dir string, blocks map[string]hcl.Blocks) *folder {
	return &folder{
		dir:       dir,
		blocks:    blocks,
		functions: constantFunctions(d.config, dir),
		sources:   map[*hcl.Block]*folder{},
	}
}

// folderReader follows the sources of module blocks.
type folderReader struct {
	*decoder
	read map[string]*folder
	// callers holds the directories that lead to the current one, the project's first.
	callers []string
}

// readModules reads the folders of all modules below the project's, also of those that have no instance.
func (d *decoder) readModules(project *folder) {
	r := &folderReader{decoder: d, read: map[string]*folder{}}
	r.readSources(project)
}

func (r *folderReader) readSources(caller *folder) {
	r.callers = append(r.callers, caller.dir)
	declared := map[string]*hcl.Block{}
	for _, block := range caller.blocks["module"] {
		name := r.identifier(block.Labels[0], block.LabelRanges[0])
		if first := declared[name]; first != nil {
			r.errorf(block.DefRange, "Duplicate module",
				"A module called %q is already declared at %s. Rename one.", name, Place(first.DefRange))
			continue
		}
		declared[name] = block
		if source, at := r.sourceOf(block); source != "" {
			caller.sources[block] = r.readFolder(filepath.Join(caller.dir, source), at)
		}
	}
	r.callers = r.callers[:len(r.callers)-1]
}

// sourceOf returns the path in a module block. It is empty after an error.
func (r *folderReader) sourceOf(block *hcl.Block) (path string, at hcl.Range) {
	attr := syntaxOf(block).Attributes["source"]
	if attr == nil {
		r.errorf(block.DefRange, "Missing required argument", `Name the module's folder, as in source = "./region".`)
		return "", at
	}
	path = constantText(attr.Expr)
	if first, _, _ := strings.Cut(path, "/"); first != "." && first != ".." {
		r.errorf(attr.Expr.Range(), "Invalid module source",
			`Write a local folder as plain text that starts with ./ or ../, as in source = "./region". `+
				"To hand the module a source of data, use a variable with another name.")
		return "", at
	}
	return path, attr.Expr.Range()
}

// readFolder returns nil if the folder cannot be a module.
func (r *folderReader) readFolder(dir string, at hcl.Range) *folder {
	if i := slices.IndexFunc(r.callers, func(caller string) bool { return r.isSameDir(caller, dir) }); i >= 0 {
		r.errorf(at, "Cycle of modules", "A module cannot contain itself: %s -> %s. Remove one of the module blocks.",
			strings.Join(r.callers[i:], " -> "), dir)
		return nil
	}
	if known := r.read[dir]; known != nil {
		return known
	}
	names, err := FileNames(r.config.Path(dir))
	if err != nil {
		r.errorf(at, "Cannot read the module", "%s The path starts at the folder of this file.", diag.Sentence(err))
		return nil
	}
	if len(names) == 0 {
		r.errorf(at, "Empty module", "There is no *.hcl file in %q. Add one, or correct the path.", dir)
		return nil
	}
	f := r.newFolder(dir, r.blocksByType(r.parseFiles(dir, names)))
	for _, kind := range projectOnly {
		for _, block := range f.blocks[kind] {
			r.errorf(block.DefRange, "Block not allowed in a module",
				"A %s block belongs to the whole project. Move it to a file in the project's directory.", kind)
		}
	}
	r.read[dir] = f
	r.readSources(f)
	return f
}

// isSameDir sees through symbolic links.
func (r *folderReader) isSameDir(a, b string) bool {
	first, errFirst := os.Stat(r.config.Path(a))
	second, errSecond := os.Stat(r.config.Path(b))
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// FileNamesWithModules lists the files of the project in dir and of its modules, by their paths from there. It leaves
// out the modules that cannot be found, which Load reports.
func FileNamesWithModules(dir string) ([]string, error) {
	names, err := FileNames(dir)
	if err != nil {
		return nil, err
	}
	d := &decoder{config: &Config{Dir: dir, Files: map[string][]byte{}}}
	d.readModules(d.newFolder(".", d.blocksByType(d.parseFiles(".", names))))
	names = slices.AppendSeq(names, maps.Keys(d.config.Files))
	slices.Sort(names)
	return slices.Compact(names), nil
}

// syntaxOf returns a block's body. Only native syntax is parsed.
func syntaxOf(block *hcl.Block) *hclsyntax.Body {
	syntax, _ := block.Body.(*hclsyntax.Body)
	return syntax
}
