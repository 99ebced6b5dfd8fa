package hclspec

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/diag"
)

// Options are the inputs of a project from outside its files.
type Options struct {
	// Vars holds NAME=VALUE pairs, and VarFiles holds paths. In each, a later value replaces an earlier one.
	Vars     []string
	VarFiles []string
	// Environ holds the environment in the form that os.Environ returns.
	Environ []string
	// Warehouse picks one of several warehouse blocks.
	Warehouse string
	// Offline means that nothing will be opened, so no variable needs a value.
	Offline bool
	// WarehouseOnly reads only the blocks that are needed to open the warehouse.
	WarehouseOnly bool
	// WithoutTables reads those, the sources and the notify blocks. The caller adds the tables with Config.Pinned.
	WithoutTables bool
	// WithGroups also finds which tables each module and each for_each has, despite WithoutTables. See Config.Match.
	WithGroups bool
	// DataOnly turns the errors in blocks into warnings, so that a bad edit does not stop a scheduled run. If the run
	// needs such a block, Config.Pinned reports the error.
	DataOnly bool
	// ForTests reads the test blocks, and no warehouse and no notify block. No variable of a source needs a value.
	ForTests bool
	// SQLParser reads the queries of serving "sql" blocks. Without one, such a block is an error.
	SQLParser SQLParser
}

func (o Options) readsTables() bool { return !o.WarehouseOnly && !o.WithoutTables }

// readsTests is false for a plan, which no mistake in a test may stop.
func (o Options) readsTests() bool { return o.ForTests || o.Offline }

func (o Options) env(name string) (string, bool) {
	for _, entry := range slices.Backward(o.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Load reads the project in dir. The Config is never nil.
func Load(dir string, options Options) (*Config, hcl.Diagnostics) {
	d := &decoder{config: &Config{Dir: dir, Files: map[string][]byte{}, parser: options.SQLParser}, options: options}
	bodies := d.parse()
	if d.diags.HasErrors() {
		return d.salvage(bodies)
	}
	blocks := d.blocksByType(bodies)
	// An unknown block stays an error under DataOnly, since it may be meant to choose the warehouse.
	structural := len(d.diags)
	d.decodeConstants(blocks)
	if options.readsTables() || options.WithGroups {
		d.expand()
	}
	if options.readsTables() && !d.incomplete {
		d.warnOfUnreadFiles()
	}
	d.decodeSettings(blocks["settings"])
	d.decodeConnections(blocks)
	if options.readsTables() {
		d.decodeTables()
	}
	d.checkUnusedConstants()
	hideSensitiveDetails(d.diags)
	if options.DataOnly && !d.config.Invalid {
		d.downgradeToWarnings(d.diags[structural:])
	}
	return d.config, diag.Fold(d.diags)
}

// decodeConnections decodes the blocks that tell where things are, as far as the command needs them.
func (d *decoder) decodeConnections(blocks map[string]hcl.Blocks) {
	if d.options.ForTests {
		d.config.Warehouse = Warehouse{Type: DuckDB}
		d.lenient = true
		defer func() { d.lenient = false }()
	} else {
		d.decodeWarehouses(blocks["warehouse"])
	}
	if d.options.WarehouseOnly {
		return
	}
	for _, b := range blocks["source"] {
		d.decodeSource(b)
	}
	if !d.options.ForTests {
		for _, b := range blocks["notify"] {
			d.decodeNotify(b)
		}
	}
}

// salvage ends the loading of a project in which a file could not be parsed. It decodes only the notify blocks of the
// other files, so that the failure can be sent. Their own errors are dropped, since the missing file may cause them.
func (d *decoder) salvage(bodies []hcl.Body) (*Config, hcl.Diagnostics) {
	d.config.Invalid = true
	syntaxErrors := slices.Clone(d.diags)
	blocks := d.blocksByType(bodies)
	d.decodeConstants(blocks)
	for _, b := range blocks["notify"] {
		d.decodeNotify(b)
	}
	return d.config, syntaxErrors
}

// downgradeToWarnings changes the problems in the project's files. Those in flags and files of variables stay errors.
func (d *decoder) downgradeToWarnings(problems hcl.Diagnostics) {
	for _, problem := range problems {
		if problem.Subject != nil && d.config.Files[problem.Subject.Filename] != nil {
			problem.Severity = hcl.DiagWarning
		}
	}
}

func (d *decoder) blocksByType(bodies []hcl.Body) map[string]hcl.Blocks {
	blocks := map[string]hcl.Blocks{}
	for _, body := range bodies {
		content, diags := body.Content(projectSchema)
		d.diags = append(d.diags, diags...)
		for _, b := range content.Blocks {
			blocks[b.Type] = append(blocks[b.Type], b)
		}
	}
	return blocks
}

// decodeTables decodes the instances that expand has found.
func (d *decoder) decodeTables() {
	if d.incomplete { // The missing tables would cause errors of their own.
		d.config.Invalid = true
		return
	}
	d.decodeInstances("staging", d.decodeStaging)
	d.decodeInstances("serving", d.decodeServing)
	d.decodeInstances("check", d.decodeCheck)
	d.decodeInstances("mart", d.decodeMart)
	d.decodeInstances("moved", d.decodeMoved)
	d.decodeInstances("removed", d.decodeRemoved)
	d.decodeInstances("test", d.decodeTest)
	d.checkReferences()
}

// FileNames lists the project's files in dir.
func FileNames(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".hcl" && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			names = append(names, name)
		}
	}
	return names, err
}

var projectSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "settings"},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "locals"},
	{Type: "warehouse", LabelNames: []string{"type", "name"}},
	{Type: "source", LabelNames: []string{"type", "name"}},
	{Type: "staging", LabelNames: []string{"name"}},
	{Type: "serving", LabelNames: []string{"operator", "name"}},
	{Type: "check", LabelNames: []string{"name"}},
	{Type: "mart", LabelNames: []string{"name"}},
	{Type: "notify", LabelNames: []string{"type", "name"}},
	{Type: "module", LabelNames: []string{"name"}},
	{Type: "test", LabelNames: []string{"name"}},
	{Type: "moved"},
	{Type: "removed"},
}}

// parse reads the syntax of every file, and returns the bodies of those without an error.
func (d *decoder) parse() []hcl.Body {
	names, err := FileNames(d.config.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.errorf(hcl.Range{}, "Cannot read the project", "%s", diag.Sentence(err))
	} else if len(names) == 0 {
		d.errorf(hcl.Range{}, "No project here",
			`There is no *.hcl file in %q. `+
				`Run "chronoform init" to start a project, or name its directory with -chdir.`, d.config.Dir)
	}
	return d.parseFiles(".", names)
}

// parseFiles is parse for some files in a directory, which is relative to the project.
func (d *decoder) parseFiles(dir string, names []string) (bodies []hcl.Body) {
	for _, name := range names {
		name = filepath.Join(dir, name)
		text, err := os.ReadFile(d.config.Path(name))
		if err != nil {
			d.errorf(hcl.Range{}, "Cannot read the project", "%s", diag.Sentence(err))
			continue
		}
		d.config.Files[name] = text
		body, diags := parseVerbatim(text, name)
		d.diags = append(d.diags, diags...)
		if body == nil {
			continue
		}
		bodies = append(bodies, body)
		if d.options.readsTables() {
			d.warnOfRunOnComments(name, text)
			d.warnOfRepeatedKeys(body)
		}
	}
	return bodies
}
