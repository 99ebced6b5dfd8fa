package importer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/timeline"
)

// column is an imported column that goes into the log.
type column struct {
	// Column is its name and type in the scratch tables.
	expr.Column
	// name is what the import calls it.
	name, logName string
	isKey         bool
	// target is its type in the staging table, and profile what it adds to that of the log's column.
	target  datatype.Type
	profile datatype.Profile
}

func (c column) value() sql.Column { return sql.Plain(c.Name) }

// counts holds for the rows whose value of the column matters, given the condition for those that are no delete.
func (c column) counts(hasValues sql.Condition) sql.Condition {
	if c.isKey {
		return nil
	}
	return hasValues
}

// typed is its value as the staging table has it.
func (c column) typed() sql.Value { return sql.Retype(c.value(), c.Type, c.target) }

// logName returns the log's name for one of the import's columns. That may be called as at the table's source or,
// failing that, as in the table.
func (i *importing) logName(name string) string {
	name = cmp.Or(i.spec.Rename[name], name)
	if slices.Contains(i.Log.Names(), name) || slices.Contains(i.Log.Excluded, name) {
		return name
	}
	for _, original := range slices.Sorted(maps.Keys(i.Block.Rename)) {
		if i.Block.Rename[original] == name {
			return original
		}
	}
	return name
}

// aliases lists all that the import may call these columns of the log, those first that its rename names.
func (i *importing) aliases(logNames ...string) (names []string) {
	renamed := slices.Sorted(maps.Keys(i.spec.Rename))
	for _, logName := range logNames {
		for _, name := range append(slices.Clip(renamed), logName, i.Block.ColumnName(logName)) {
			if i.logName(name) == logName {
				names = append(names, name)
			}
		}
	}
	return names
}

// keyInImport returns the likeliest names of the key's columns.
func (i *importing) keyInImport() (key []string) {
	for _, name := range i.Log.Key {
		key = append(key, append(i.aliases(name), name)[0])
	}
	return key
}

// typeOf returns the type that a column of the log has in the table. It is unknown if the log lacks the column.
func (i *importing) typeOf(logName string) datatype.Type {
	n := slices.IndexFunc(i.Table.Fold.Sources, func(c timeline.FoldColumn) bool { return c.Name == logName })
	if n < 0 {
		return datatype.Type{}
	}
	return i.Table.Columns[n].Type
}

// sourceBlock returns the block by which the import's source reads it. Its types tell the reader of files what is text
// and what is a number or a date, wherever no imported value can change that.
func (i *importing) sourceBlock() *hclspec.Staging {
	block := &hclspec.Staging{
		Block:   hclspec.Block{Name: i.Block.Name, DeclRange: i.spec.DeclRange},
		Source:  i.spec.Source,
		Files:   i.spec.Files,
		Table:   i.spec.Table,
		Query:   i.spec.Query,
		Key:     i.keyInImport(),
		Capture: hclspec.Changes,
		Format:  i.spec.Format,
		Types:   map[string]datatype.Type{},
		Ranges:  i.spec.Ranges,
	}
	if i.hasRows {
		block.Key = []string{}
		block.Capture = hclspec.Snapshots
	}
	for _, logName := range slices.AppendSeq(i.Log.Names(), maps.Keys(i.Block.Types)) {
		logged, _ := i.Log.Column(logName)
		_, isDeclared := i.Block.Types[logName]
		t := cmp.Or(i.Block.Types[logName], i.typeOf(logName))
		mayWiden := t.Kind == datatype.Null || logged.Profile.Inferred && t.Kind != datatype.Text
		for _, name := range i.aliases(logName) {
			if isDeclared || !mayWiden {
				block.Types[name] = t
			}
		}
	}
	isRead := func(name string) bool { return slices.Contains(i.layoutColumns(), name) }
	maps.DeleteFunc(block.Types, func(name string, _ datatype.Type) bool { return isRead(name) })
	block.ExcludeColumns = slices.DeleteFunc(i.aliases(i.Block.ExcludeColumns...), isRead)
	if i.Block.Columns != nil {
		block.Columns = slices.Concat(i.aliases(i.Block.Columns...), i.aliases(i.Log.Key...), i.layoutColumns())
	}
	if i.spec.Format.DateFormat != "" && i.spec.ValidFrom != "" { // Even 20240131 is then a date.
		block.Types[i.spec.ValidFrom] = datatype.Of(datatype.Timestamp)
		block.Types[i.spec.ValidTo] = datatype.Of(datatype.Timestamp)
	}
	return block
}

// matchColumns finds the log's column for each of the import's.
func (i *importing) matchColumns() error {
	all := slices.Concat(i.shape.Names(), i.shape.Excluded)
	for _, name := range slices.Sorted(maps.Keys(i.spec.Rename)) {
		if !slices.Contains(all, name) {
			return i.errorf("Unknown column", "rename names %q, but %s has no such column.%s",
				name, i.spec.Subject(), diag.Suggest(name, all))
		}
	}
	for _, name := range all {
		logName := i.logName(name)
		twin := slices.IndexFunc(i.columns, func(c column) bool { return c.logName == logName })
		isKey := slices.Contains(i.Log.Key, logName)
		switch {
		case i.layout != nil && i.layout.owns(name):
		case !isKey && !i.Block.Includes(logName):
			i.excluded = append(i.excluded, logName)
		case twin >= 0:
			return i.errorf("Duplicate column", "Both %q and %q of %s would be the column %q. "+
				"Give one another name in rename.", i.columns[twin].name, name, i.spec.Subject(), logName)
		default:
			i.columns = append(i.columns, column{Column: i.column(name), name: name, logName: logName, isKey: isKey})
		}
	}
	for _, name := range i.Log.Key {
		if !slices.ContainsFunc(i.columns, func(c column) bool { return c.logName == name }) {
			return i.errorf("No key column", "%s lacks %q, which is part of the key of %s. "+
				`If it has another name there, add rename = { that_name = %q } to the import block.%s`,
				i.spec.Subject(), name, i.Block.Address(), name, diag.Suggest(name, all))
		}
	}
	return nil
}

// settleTypes gives each column its target and its profile, and refuses the values that do not fit. Outside the key,
// only the rows count that meet hasValues.
//
// A column keeps the type that the table's own source gives it. Only one that was inferred from text is widened, as it
// would be by another file, and never to text.
func (i *importing) settleTypes(ctx context.Context, rows sql.Source, hasValues sql.Condition) error {
	var problems hcl.Diagnostics
	for n := range i.columns {
		c := &i.columns[n]
		problem, err := i.settleType(ctx, c, rows, c.counts(hasValues))
		if err != nil {
			return err
		}
		if problem != nil {
			problems = append(problems, problem)
		}
	}
	if problems != nil {
		return problems
	}
	return nil
}

func (i *importing) settleType(
	ctx context.Context, c *column, rows sql.Source, counts sql.Condition,
) (*hcl.Diagnostic, error) {
	imported, _ := i.shape.Column(c.name)
	captured, _ := i.Log.Column(c.logName)
	own, merged := i.typeOf(c.logName), captured.Profile.Merge(imported.Profile).Type()
	declared, isDeclared := i.Block.Types[c.logName]
	isOpen := own.Kind == datatype.Unknown || own.Kind == datatype.Null || own.Kind == datatype.Text
	isInferred := captured.Profile.Inferred && !isDeclared && !isOpen

	c.target = own
	c.profile = datatype.Profile{Long: imported.Profile.Long}
	switch {
	case isDeclared || isOpen:
		c.target = cmp.Or(declared, merged)
		c.profile = imported.Profile
	case isInferred && imported.Profile.Inferred: // The type must keep room for them if it gains decimals.
		c.profile.Whole = imported.Profile.Whole
	}
	unfit := sql.Or{sql.Unfit(c.value(), c.Type, c.target)}
	if isInferred && own.Numeric() && c.Type.Kind == datatype.Text { // A leading zero marks a code, not a number.
		unfit = append(unfit, sql.Holds(sql.Call("regexp_matches", c.value(), sql.Text(`^(\+|-?0\d)`))))
	}
	problem, err := i.find(ctx, fault{
		summary: "Value does not fit its type",
		rows:    rows,
		where:   sql.And{counts, unfit},
		what:    sql.Concat(sql.Text(c.name+` is "`), shown(c.value(), c.Type), sql.Text(`"`)),
		remedy: fmt.Sprintf("In %s that column is a %s, and nothing is rounded or cut. Correct the old history, "+
			`or choose a type that holds both, as in types = { %s = "text" } in the staging block.`,
			i.Block.Address(), c.target, expr.Quote(c.logName)),
	})
	if problem != nil && isInferred && merged.Kind != datatype.Text {
		c.target = merged
		c.profile = imported.Profile
		return nil, nil
	}
	return problem, err
}

// values lists the columns of an entry. Outside the key they are NULL unless the condition holds.
func (i *importing) values(hasValues sql.Condition) (values sql.List) {
	for _, c := range i.columns {
		values = append(values, sql.As(sql.OnlyIf(c.counts(hasValues), c.value()), c.value()))
	}
	return values
}

// key returns a row's key as the staging table has it.
func (i *importing) key() (key sql.Values) {
	for _, c := range i.columns {
		if c.isKey {
			key = append(key, c.typed())
		}
	}
	return key
}
