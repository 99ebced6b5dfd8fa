package files

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"strings"

	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// DuckDB takes far longer to plan a query than to read a small file. So small files that are read with the same options
// form a group, and a query on one of them is answered for the rest of the group too, by file. Each file still writes
// its queries from what it alone shows, and takes an answer only to the very same text. No file thus has a say in how
// another is read.

const (
	// largestShared is the size from which reading a file takes longer than planning its queries.
	largestShared = 2 << 20
	// A batch of files is opened before any of them is examined. These bound it, and so each group.
	mostBatchFiles = 1000
	mostBatchBytes = 32 << 20
)

// rows names a relation of the files that a query is run on. Its columns are the files' own, as c0, c1 and so on;
// _file, which tells the files apart; and _dated, as in file.dated.
type rows string

const (
	plainRows rows = "plain_rows"
	// numberedRows also has _row, which counts each file's rows from 1. It is slower to read.
	numberedRows rows = "numbered_rows"
)

// group is files that one call of DuckDB's reader can read, in the order in which they are examined.
type group struct{ files []*file }

// membership is a file's place in its group.
type membership struct {
	group *group
	// peers starts with the file itself, and goes on with the files of the group that come after it.
	peers []*file
	// answers holds the file's rows of the queries that have been run, by their text.
	answers map[string][][]any
}

// formGroups makes each of the opened files a member of a group, maybe the only one.
func formGroups(files []*file) {
	groups := map[string]*group{}
	for _, f := range files {
		key := f.groupKey()
		if groups[key] == nil || key == "" {
			groups[key] = &group{}
		}
		f.group = groups[key]
		f.group.files = append(f.group.files, f)
		f.answers = map[string][][]any{}
	}
	seen := map[*group]int{}
	for _, f := range files {
		f.peers = f.group.files[seen[f.group]:]
		seen[f.group]++
	}
}

// groupKey is equal for files that may form a group. It is empty for a file that must be read alone.
func (f *file) groupKey() string {
	options := f.format.options()
	if options == "" || f.size > largestShared {
		return ""
	}
	names := make([]string, len(f.columns))
	for i, c := range f.columns {
		names[i] = c.name
	}
	return fmt.Sprintf("%s %q", options, names)
}

// alone returns the file without its peers, for a query that none of them is going to have.
func (f *file) alone() *file {
	single := *f
	single.peers = f.peers[:1]
	return &single
}

// fileID is SQL for _file that GROUP BY ALL takes as a group only if there may be several.
func (f *file) fileID() string {
	if len(f.group.files) == 1 {
		return "0"
	}
	return "_file"
}

// aggregateQuery is one query of many aggregates, each with the variable that takes its result.
type aggregateQuery struct {
	aggregates []string
	targets    []any
}

func (q *aggregateQuery) add(target any, aggregate string) {
	q.aggregates = append(q.aggregates, aggregate)
	q.targets = append(q.targets, target)
}

// addAny asks whether any row that is not blank meets the condition.
func (q *aggregateQuery) addAny(target *bool, condition string) {
	q.add(target, "COALESCE(bool_or(NOT _blank AND ("+condition+")), false)")
}

// aggregate fills a query's targets from the file's rows of a relation. If there are none it may leave them as they
// are, so an aggregate of no rows must be its target's zero value.
func (f *file) aggregate(ctx context.Context, conn state.Conn, q aggregateQuery, relation string) error {
	return f.aggregateEach(ctx, conn, q, relation, func() {})
}

// aggregateEach is aggregate for a query that also lists values to group by. It calls use for each of their groups.
func (f *file) aggregateEach(
	ctx context.Context, conn state.Conn, q aggregateQuery, relation string, use func(),
) error {
	query := fmt.Sprintf("SELECT %s, %s FROM %s GROUP BY ALL", f.fileID(), strings.Join(q.aggregates, ",\n"), relation)
	if _, known := f.answers[query]; !known {
		// A failure is the file's own only if it is read alone, so the peers are halved until none is in the way.
		files := f.peers
		err := answer(ctx, conn, files, query, q.targets)
		for err != nil && len(files) > 1 && ctx.Err() == nil {
			files = files[:len(files)/2]
			err = answer(ctx, conn, files, query, q.targets)
		}
		if err != nil {
			return err
		}
	}
	for _, row := range f.answers[query] {
		for i, target := range q.targets {
			reflect.ValueOf(target).Elem().Set(reflect.ValueOf(row[i]).Elem())
		}
		use()
	}
	return nil
}

// answer runs a query whose first column is _file, and gives each file its rows. They have the types of the targets.
func answer(ctx context.Context, conn state.Conn, files []*file, query string, targets []any) error {
	found := make([][][]any, len(files))
	err := conn.Query(ctx, over(files, query), func(r *sql.Rows) error {
		var index int
		row := []any{&index}
		for _, target := range targets {
			row = append(row, reflect.New(reflect.TypeOf(target).Elem()).Interface())
		}
		if err := r.Scan(row...); err != nil {
			return err
		}
		found[index] = append(found[index], row[1:])
		return nil
	})
	if err != nil {
		return err
	}
	for i, f := range files {
		f.answers[query] = found[i]
	}
	return nil
}

// over returns a query with the rows that it names, which are those of some files of one group.
func over(files []*file, query string) string {
	dated := perFile(files, func(f *file) string { return dialect.Timestamp(f.dated) })
	var definitions []string
	for _, name := range []rows{plainRows, numberedRows} {
		if strings.Contains(query, string(name)) {
			definitions = append(definitions, fmt.Sprintf("%s AS NOT MATERIALIZED (SELECT *, %s AS _dated FROM %s)",
				name, dated, files[0].format.relation(files, name)))
		}
	}
	return "WITH " + strings.Join(definitions, ",\n") + "\n" + query
}

// perFile is SQL for the constant that a row's file has.
func perFile(files []*file, constant func(*file) string) string {
	constants := make([]string, len(files))
	allEqual := true
	for i, f := range files {
		constants[i] = constant(f)
		allEqual = allEqual && constants[i] == constants[0]
	}
	if allEqual {
		return constants[0]
	}
	return "[" + strings.Join(constants, ", ") + "][_file + 1]"
}

// fileIndex is SQL for the place of a row's file in the pathList of its reader.
const fileIndex = "CAST(file_index AS BIGINT)"

// pathList is SQL for the files that DuckDB is to read.
func pathList(files []*file) string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = duck.Path(f.plainPath)
	}
	return "[" + strings.Join(paths, ", ") + "]"
}
