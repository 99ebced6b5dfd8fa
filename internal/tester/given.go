package tester

import (
	"cmp"
	"database/sql"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/state"
)

// sourceName is that of the one source of a test's project.
const sourceName = "given"

// constantColumn has the same value in all rows. It is the key of the staging table behind a table that has none, and
// so at most one row.
const constantColumn = "_given"

// input is a given block as a staging table with the rows of its files.
type input struct {
	sheet
	block   hclspec.Given
	staging *hclspec.Staging
	// serving is nil unless a serving table is given. It then passes the staging table's rows on.
	serving *hclspec.Serving
	// times holds the commit time of each row. It is nil for plain rows.
	times []time.Time
}

func (in *input) isPlain() bool { return in.staging.Capture == hclspec.Snapshots }

func (o outline) newInput(given hclspec.Given) (*input, hcl.Diagnostics) {
	rows, problems := parseSheet(given.TestRows)
	if problems != nil {
		return nil, problems
	}
	address := given.Table.Address
	in := &input{sheet: rows, block: given, staging: o.stagingFor(given)}
	if declared := o.staging[address]; declared != nil {
		in.followBlock(declared)
	}
	maps.Copy(in.staging.Types, given.Types)

	key := given.Key
	if key == nil && len(o.keys[address]) > 0 {
		key = o.keys[address]
	}
	isKeyless := key != nil && len(key) == 0 && address.Layer == hclspec.LayerServing
	lacking := slices.DeleteFunc(slices.Clone(key), in.has)
	switch {
	case len(key) == 0 && !isKeyless:
		return nil, problemAt(given.DeclRange, "Given table has no key", "Without its source, the project does not "+
			`tell the key of %s. Name it here, as in key = ["id"]; for a table of one row, write key = [].`, address)
	case len(lacking) > 0:
		return nil, problemAt(given.CSVRange, "Key column is missing",
			"The key of %s has %s. Add that to the csv, or name another key.", address, diag.Quoted(lacking))
	}
	in.staging.Key = key

	if address.Layer == hclspec.LayerServing {
		in.serving = o.passOn(given, in.staging)
	}
	if isKeyless {
		in.dropKey()
	}
	return in, in.readChanges()
}

// stagingFor returns the table that reads a given block's files.
func (o outline) stagingFor(given hclspec.Given) *hclspec.Staging {
	address := given.Table.Address
	name := address.Name
	if address.Layer == hclspec.LayerServing {
		for name = "given_" + name; o.config.Clash(name) != ""; {
			name += "_"
		}
	}
	return &hclspec.Staging{
		Block:  hclspec.Block{Name: name, DeclRange: given.DeclRange},
		Source: hclspec.Reference{Address: hclspec.Address{Layer: hclspec.LayerSource, Name: sourceName}},
		Files:  hclspec.QuotePattern(address.String()) + "/*",
		Types:  map[string]datatype.Type{},
		Format: hclspec.Format{Delimiter: ",", Encoding: "utf-8", Quoted: true, Null: new(""), OnlyData: true},
		Ranges: map[string]hcl.Range{"files": given.CSVRange},
	}
}

// followBlock takes over what a staging block says of its table's columns. Those that the csv leaves out are NULL.
func (in *input) followBlock(declared *hclspec.Staging) {
	in.staging.Backdate = declared.Backdate
	renamed := slices.Collect(maps.Values(declared.Rename))
	for i, name := range in.header {
		if inTable := declared.ColumnName(name); !slices.Contains(renamed, name) && !in.has(inTable) {
			in.header[i] = inTable
		}
	}
	for _, name := range slices.Concat(declared.Columns, slices.Sorted(maps.Keys(declared.Types))) {
		inTable := declared.ColumnName(name)
		if t, isTyped := declared.Types[name]; isTyped && declared.Includes(name) {
			in.staging.Types[inTable] = t
		}
		if declared.Includes(name) && !in.has(inTable) && !slices.Contains(declared.Key, name) {
			in.addColumn(inTable, sql.NullString{})
		}
	}
	for _, name := range in.header {
		if !isOfChange(name) && !declared.Includes(name) && !slices.Contains(renamed, name) {
			in.staging.ExcludeColumns = append(in.staging.ExcludeColumns, name)
		}
	}
}

// isOfChange reports whether a column describes a change, and not the row.
func isOfChange(name string) bool {
	return name == state.LogOp || name == state.LogTime || name == "_seq"
}

// passOn returns the block that takes a given serving table's place.
func (o outline) passOn(given hclspec.Given, from *hclspec.Staging) *hclspec.Serving {
	return &hclspec.Serving{
		Block:       hclspec.Block{Name: given.Table.Address.Name, DeclRange: given.DeclRange},
		Operator:    hclspec.Select,
		From:        hclspec.Input{Reference: hclspec.Reference{Address: from.Address()}, Alias: from.Name},
		Incremental: hclspec.ByKeyAndTime,
		StandsFor:   o.serving[given.Table.Address].Operator,
	}
}

// dropKey makes the serving table one without a key, as a top without groups is.
func (in *input) dropKey() {
	column := func(name string) expr.Source {
		path := hcl.Traversal{hcl.TraverseRoot{Name: name, SrcRange: in.block.CSVRange}}
		return expr.Source{Syntax: &hclsyntax.ScopeTraversalExpr{Traversal: path, SrcRange: in.block.CSVRange}}
	}
	in.serving.Operator = hclspec.Top
	in.serving.Limit = 1
	in.serving.OrderBy = []hclspec.Ordering{{Value: column(constantColumn)}}
	for _, name := range in.header {
		if !isOfChange(name) {
			in.serving.Columns = append(in.serving.Columns, hclspec.Entry{Name: name, Value: column(name)})
		}
	}
	in.addColumn(constantColumn, text("1"))
	in.staging.Key = []string{constantColumn}
}

// readChanges tells changes from plain rows, which are a dump that holds from the beginning of time.
func (in *input) readChanges() hcl.Diagnostics {
	at := slices.Index(in.header, state.LogTime)
	if at < 0 && in.has(state.LogOp) {
		return problemAt(in.block.CSVRange, "Changes without a time",
			"Add the column _time; or, for rows that hold at all times, leave out _op.")
	}
	if at < 0 {
		in.staging.Capture = hclspec.Snapshots
		in.staging.Backdate = true
		in.staging.AllowEmpty = true
		if len(in.header) == 1 { // A row of one NULL would be an empty line, which a source skips.
			in.addColumn(constantColumn, text("1"))
			in.staging.ExcludeColumns = append(in.staging.ExcludeColumns, constantColumn)
		}
		return nil
	}
	in.staging.Capture = hclspec.Changes
	if !in.has(state.LogOp) {
		in.addColumn(state.LogOp, text("I"))
	}
	for i, row := range in.rows {
		instant, err := datatype.ParseTime(cmp.Or(row[at].String, "NULL"))
		if err != nil {
			return problemAt(in.block.CSVRange, "Invalid _time", "Row %d: %s", i+1, diag.Sentence(err))
		}
		in.times = append(in.times, instant)
	}
	return nil
}

// changesAt returns the rows with one commit time.
func (in *input) changesAt(instant time.Time) (rows []Row) {
	for i, at := range in.times {
		if at.Equal(instant) {
			rows = append(rows, in.rows[i])
		}
	}
	return rows
}

// claim points the problems that a source has found in the input's files at its csv, which is all that users know of.
func (in *input) claim(problems hcl.Diagnostics) {
	file := regexp.MustCompile(regexp.QuoteMeta(in.block.Table.Address.String()) + `/[\w-]+\.csv`)
	for _, problem := range problems {
		if file.MatchString(problem.Detail) {
			problem.Detail = file.ReplaceAllLiteralString(problem.Detail, "The given csv")
			problem.Subject = &in.block.CSVRange
		}
	}
}
