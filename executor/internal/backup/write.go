package backup

import (
	"bufio"
	"context"
	stdsql "database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// Write makes a backup in a directory, in the place of an earlier one. It holds the warehouse's lock, so all its tables
// are of one moment.
func Write(ctx context.Context, c *conn.Conn, path string) (Manifest, error) {
	if c.State().LastRun == 0 {
		return Manifest{}, errors.New("nothing has been applied to this warehouse, so it has nothing to back up")
	}
	if err := c.Lock(ctx); err != nil {
		return Manifest{}, err
	}
	dir := directory(path)
	lock, err := dir.lock()
	if err != nil {
		return Manifest{}, err
	}
	defer lock.Unlock() //nolint:errcheck // The lock ends with the process too.
	if err := checkDescent(ctx, c, dir); err != nil {
		return Manifest{}, err
	}
	folder, err := dir.newFolder()
	if err != nil {
		return Manifest{}, err
	}
	m := Manifest{Layout: layoutVersion, Made: time.Now().UTC().Truncate(time.Second), LastRun: c.State().LastRun}
	err = c.WithRetries(ctx, func(ctx context.Context, s conn.Session) (err error) {
		w := writer{Conn: c, session: s, dir: dir, folder: folder}
		if m.LastStarted, err = s.Store.Started(ctx, m.LastRun); err != nil {
			return err
		}
		if err := s.Commit(ctx, nil, func() error { return s.Store.KeepBackedUp(ctx, m.LastRun) }); err != nil {
			return err
		}
		if m.Tables, err = w.writeAll(ctx); err != nil {
			return err
		}
		return s.Commit(ctx, nil, conn.NoWrites) // It fails if the lock was lost meanwhile.
	})
	if err == nil {
		err = dir.publish(folder, m)
	}
	if err != nil {
		return m, errors.Join(err, os.RemoveAll(dir.path(folder)))
	}
	return m, dir.keepOnly(folder)
}

// checkDescent refuses to replace a backup whose last run this warehouse does not have. Such a backup may be the only
// copy of its history. A restored warehouse has the runs of its backup.
func checkDescent(ctx context.Context, c *conn.Conn, dir directory) error {
	if _, err := os.Stat(dir.path(manifestName)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	earlier, err := dir.readManifest()
	if err != nil {
		return err
	}
	return c.WithRetries(ctx, func(ctx context.Context, s conn.Session) error {
		started, err := s.Store.Started(ctx, earlier.LastRun)
		if err != nil || started.Equal(earlier.LastStarted) {
			return err
		}
		return fmt.Errorf("%s holds a backup from %s, whose run %d is not in this warehouse's history. "+
			"Name another directory, or remove that backup yourself",
			dir, datatype.FormatTime(earlier.Made), earlier.LastRun)
	})
}

// writer fills one folder.
type writer struct {
	*conn.Conn
	session conn.Session
	dir     directory
	folder  string
}

func (w writer) writeAll(ctx context.Context) (written []Table, err error) {
	st := w.State()
	for _, t := range slices.Concat(stateTables(), logsOf(st)) {
		relation := t.in(w.Layout())
		if !t.isLog() && !st.Has(relation) { // An earlier release did not have it.
			continue
		}
		if lack := st.Lacks(relation, t.columns); lack != "" {
			return nil, fmt.Errorf("%s. No backup was made, and an earlier one stays; undo that, or restore it", lack)
		}
		entry, err := w.write(ctx, t)
		if err != nil {
			return nil, fmt.Errorf("back up %s: %w", relation, err)
		}
		if captured := st.Logs[t.log].Entries; t.isLog() && entry.Rows != captured {
			return nil, fmt.Errorf("%s has %s, but %s were captured. No backup was made, and an earlier one stays. "+
				"If the log was edited on purpose, apply with -adopt %s first",
				relation, diag.Count(entry.Rows, "row"), diag.Number(captured), t.log)
		}
		written = append(written, entry)
	}
	return written, nil
}

func (w writer) write(ctx context.Context, t stored) (entry Table, err error) {
	entry = Table{Name: t.String(), File: w.folder + "/" + url.QueryEscape(t.String()) + ".parquet"}
	path, err := filepath.Abs(w.dir.path(entry.File))
	if err != nil {
		return entry, err
	}
	if w.Embedded != nil {
		rows := "SELECT " + warehouse.ColumnList(duck, t.columns) + " FROM " + w.Layout().Quote(t.in(w.Layout()))
		entry.Rows, err = w.session.Exec(ctx, toParquet(rows, path))
	} else {
		entry.Rows, err = w.download(ctx, t, path)
	}
	if err != nil {
		return entry, err
	}
	entry.SHA256, err = checksum(path)
	return entry, err
}

func toParquet(rows, path string) string {
	return "COPY (" + rows + ") TO " + duck.Text(path) + " (FORMAT parquet, COMPRESSION zstd)"
}

// download takes a server's table through the text forms of its values, which are exact on every warehouse.
func (w writer) download(ctx context.Context, t stored, path string) (count int64, err error) {
	spool := path + ".jsonl"
	defer func() { err = errors.Join(err, os.RemoveAll(spool)) }()
	longestLine, err := w.spool(ctx, t, spool)
	if err != nil {
		return 0, err
	}
	values := make([]string, len(t.columns))
	for i, column := range t.columns {
		value := fmt.Sprintf("forms[%d]", i+1)
		if column.Type.Kind != datatype.Null {
			value = duck.FromText(value, column.Type)
		}
		values[i] = value + " AS " + duck.Ident(column.Name)
	}
	const usualLongest = 1 << 24
	rows := fmt.Sprintf("SELECT %s FROM read_json(%s, format = 'newline_delimited', records = false, "+
		"columns = {forms: 'VARCHAR[]'}, maximum_object_size = %d, hive_partitioning = false)",
		strings.Join(values, ", "), duck.Path(spool), max(2*longestLine, usualLongest))
	err = withEngine(ctx, func(engine warehouse.Session) (err error) {
		count, err = engine.Exec(ctx, toParquet(rows, path))
		return err
	})
	return count, err
}

// spool writes each row of a table as a line of JSON, with the text form of each value.
func (w writer) spool(ctx context.Context, t stored, path string) (longestLine int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(file)
	var forms sql.List
	row, targets := make([]*string, len(t.columns)), make([]any, len(t.columns))
	for i, column := range t.columns {
		forms = append(forms, sql.ToText(sql.Ident(column.Name), column.Type))
		targets[i] = &row[i]
	}
	query := sql.Select{Columns: forms, From: sql.Table(t.in(w.Layout()))}
	err = w.session.Query(ctx, sql.Render(w.Dialect(), query), func(r *stdsql.Rows) error {
		if err := r.Scan(targets...); err != nil {
			return err
		}
		line, _ := json.Marshal(row) // Plain data cannot fail.
		longestLine = max(longestLine, len(line))
		_, err := out.Write(append(line, '\n'))
		return err
	})
	return longestLine, errors.Join(err, out.Flush(), file.Close())
}
