package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/files/internal/jsonl"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
)

// Fixtures implements source.Source for a database that a directory stands in for.
type Fixtures struct {
	*Source
	database *hclspec.Source
}

// NewFixtures returns the source of a database block whose fixtures resolve to dir.
func NewFixtures(block *hclspec.Source, dir string, now time.Time, engine warehouse.Warehouse) *Fixtures {
	standIn := *block
	standIn.Path = block.Fixtures
	standIn.Timezone = cmp.Or(block.Timezone, "UTC")
	return &Fixtures{Source: New(&standIn, dir, now, engine), database: block}
}

// fixture is a staging table as files read it.
type fixture struct {
	source.Table
	schema  hclspec.FixtureSchema
	remarks []string
}

// Observe implements source.Source.
func (s *Fixtures) Observe(ctx context.Context, request source.Request) planner.Observation {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return planner.Observation{Problems: hcl.Diagnostics{diag.Errorf(s.block.DeclRange, "Fixtures not found",
			"%q is not a directory that can be read. Create it, or correct fixtures; "+
				"a relative path starts at the project.",
			s.block.Path)}}
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasSuffix(entry.Name(), schemaSuffix) {
			names = append(names, entry.Name())
		}
	}
	discovered, problems := s.discoverTables(request, names)
	tables := slices.Concat(request.Tables, discovered)
	var fixtures []fixture
	request.Tables = nil
	for _, t := range tables {
		f, more := s.standIn(ctx, t, names)
		problems = append(problems, more...)
		if !more.HasErrors() {
			fixtures = append(fixtures, f)
			request.Tables = append(request.Tables, f.Table)
		}
	}
	result := s.Source.Observe(ctx, request)
	result.Problems = append(problems, result.Problems...)
	for _, t := range discovered {
		result.Discovered = append(result.Discovered, t.Block)
	}
	for _, f := range fixtures {
		if pending, ok := result.Tables[f.Block.Address()]; ok {
			result.Tables[f.Block.Address()] = f.withSchema(pending)
		}
	}
	return result
}

// tableOfFile finds the schema and the table in a name such as public.orders-1.csv.
var tableOfFile = regexp.MustCompile(`^([^.-]+)\.([^.-]+)-`)

// discoverTables returns the tables that have files, are not staged yet, and that discover would stage.
func (s *Fixtures) discoverTables(request source.Request, names []string) ([]source.Table, hcl.Diagnostics) {
	discover := s.database.Discover
	if discover == nil {
		return nil, nil
	}
	var discovered []source.Table
	var problems hcl.Diagnostics
	seen := map[string]bool{}
	for _, name := range names {
		match := tableOfFile.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		prefix, schema, table := strings.ToLower(match[0]), match[1], match[2]
		readsFile := func(t source.Table) bool { return hasStem(name, t.Block.Table) }
		isStaged := slices.ContainsFunc(request.Tables, readsFile) || slices.ContainsFunc(discovered, readsFile)
		if seen[prefix] || isStaged || !discover.Takes(schema+"."+table) {
			continue
		}
		seen[prefix] = true
		found, reason := request.Discovered(schema, table)
		switch {
		case found != nil:
			discovered = append(discovered, *found)
		case reason != "":
			problems = append(problems, diag.Warningf(discover.DeclRange, "Table is not staged",
				"%s is passed over: %s.", name, reason))
		}
	}
	return discovered, problems
}

func hasStem(name, stem string) bool {
	return strings.HasPrefix(strings.ToLower(name), strings.ToLower(stem)+"-")
}

const schemaSuffix = ".schema"

// standIn gives a table a block that reads its files. The first file tells whether they are dumps, whatever capture
// the table's own block has.
func (s *Fixtures) standIn(ctx context.Context, t source.Table, names []string) (fixture, hcl.Diagnostics) {
	block := *t.Block
	stem := cmp.Or(block.Table, block.Name)
	first := slices.IndexFunc(names, func(name string) bool { return hasStem(name, stem) })
	if first >= 0 {
		stem = names[first][:len(stem)]
	}
	schema, problems := s.readSchema(stem + schemaSuffix)
	f := fixture{Table: t, schema: schema}
	f.Block = &block
	block.Files = hclspec.QuotePattern(stem) + "-*"
	block.Ranges = map[string]hcl.Range{"files": t.Block.Range("table")}
	block.Types = map[string]datatype.Type{}
	maps.Copy(block.Types, schema.Types)
	maps.Copy(block.Types, t.Block.Types)
	block.Key = block.WithKey(schema.Key).WithKey(t.Log.Key).Key
	isDumped := t.Log.Timed
	if !t.Logged() && first >= 0 && t.HasPlainRows == nil {
		sample := s.newFile(names[first])
		if failure := s.open(ctx, sample, &table{Table: source.Table{Block: &block}}); failure != nil {
			return f, append(problems, failure)
		}
		isDumped = sample.column(jsonl.OpColumn) == nil && sample.operationColumn(block.Format) == nil
		if block.Key == nil && !problems.HasErrors() {
			problems = append(problems, f.inferKey(sample, stem)...)
		}
	}
	if isDumped {
		block.Capture = hclspec.Snapshots
	} else if block.Capture == hclspec.Snapshots {
		block.Capture = hclspec.Changes
	}
	return f, problems
}

func (s *Fixtures) readSchema(name string) (hclspec.FixtureSchema, hcl.Diagnostics) {
	shown := filepath.Join(s.block.Path, name)
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		problem := diag.Errorf(hcl.Range{}, "Cannot read file", "%s: %s", shown, diag.Sentence(err))
		return hclspec.FixtureSchema{}, hcl.Diagnostics{problem}
	}
	return hclspec.ParseFixtureSchema(text, shown)
}

// inferKey takes a column that is named as a primary key usually is, such as id or category_id in categories.
func (f *fixture) inferKey(sample *file, stem string) hcl.Diagnostics {
	_, table, _ := strings.Cut(strings.ToLower(stem), ".")
	candidates := []string{"id"}
	endings := []struct{ plural, singular string }{{"", ""}, {"s", ""}, {"es", ""}, {"ies", "y"}}
	for _, ending := range endings {
		if root, ok := strings.CutSuffix(table, ending.plural); ok {
			candidates = append(candidates, root+ending.singular+"_id", root+ending.singular+"id")
		}
	}
	remedy := fmt.Sprintf(`write key = ["..."] in %s`, filepath.Join(filepath.Dir(sample.shown), stem+schemaSuffix))
	i := slices.IndexFunc(candidates, func(name string) bool { return sample.column(name) != nil })
	if i < 0 {
		return hcl.Diagnostics{diag.Errorf(f.Block.DeclRange, "No key",
			"Files do not tell the primary key of %s. To name it, %s.", stem, remedy)}
	}
	f.Block.Key = candidates[i : i+1]
	f.remarks = []string{"Its key is presumed from the column's name. If the table has another, " + remedy + "."}
	return nil
}

// withSchema adds to the pending changes what a database would tell: the key, and the types that its schema has.
func (f fixture) withSchema(pending planner.PendingChanges) planner.PendingChanges {
	pending.Key = f.Block.Key
	pending.Remarks = f.remarks
	pending.Shape.Columns = slices.Clone(pending.Shape.Columns)
	for i, column := range pending.Shape.Columns {
		if t, ok := f.schema.Types[column.Name]; ok {
			profile := datatype.ProfileOf(t)
			profile.Nullable = true
			profile.Blank = column.Profile.Blank
			pending.Shape.Columns[i].Profile = profile
			pending.Shape.Columns[i].Rest = profile
		}
	}
	return pending
}
