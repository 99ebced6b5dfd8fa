package timeline

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/state"
)

// Files may arrive in any order, so a log of files keeps a truncate, and a value that is only said to be unchanged, as they
// came. What they stand for is worked out whenever the log is read, which takes all of it.

// log returns a relation in which every entry has its key and, unless it deletes, all values that are known.
func (b *builder) log() string {
	t := b.table
	log := b.Quote(b.Log(t.Address))
	if b.logThrough > 0 {
		log = fmt.Sprintf("(SELECT * FROM %s WHERE _run <= %d)", log, b.logThrough)
	}
	if t.Fold.Truncates {
		log = b.withTruncates(log)
	}
	for _, source := range t.Fold.Sources {
		if source.Omits {
			log = b.withUnchanged(log, source)
		}
	}
	return log
}

func (b *builder) sourceName(source FoldColumn) string { return b.logNames([]string{source.Name})[0] }

func (b *builder) sourceKey() fields {
	t := b.table
	return each(t.Key, func(_ int, name string) string { return b.sourceName(t.Fold.Sources[slices.Index(t.Names(), name)]) })
}

// logOrder lists what orders a key's entries.
func (b *builder) logOrder() fields {
	if b.table.Fold.Positioned && !b.table.Fold.Unpositioned {
		return fields{"_position", "_time", "_file", "_arrival"}
	}
	return fields{"_time", "_position NULLS FIRST", "_file", "_arrival"}
}

var logFacts = fields{"_time", "_position", "_arrival", "_origin", "_file", "_row"}

// withTruncates turns each truncate into a delete of every key that has an entry before it. That is as new as the newer of the two.
func (b *builder) withTruncates(log string) string {
	key, sources := b.sourceKey(), b.table.Fold.Sources
	columns := each(sources, func(_ int, source FoldColumn) string { return b.sourceName(source) })
	deleted := each(sources, func(i int, source FoldColumn) string {
		if slices.Contains(key, columns[i]) {
			return "r." + columns[i]
		}
		return b.null(source.Stored)
	})
	return fmt.Sprintf(`(SELECT %[1]s, _op, _run FROM %[2]s r WHERE _op <> '%[3]s'
UNION ALL SELECT %[4]s, '%[5]s', %[6]s
FROM %[2]s r JOIN %[2]s t ON t._op = '%[3]s' AND r._op <> '%[3]s' AND COALESCE(r._position <= t._position, r._time <= t._time)
GROUP BY %[7]s)`, columns.plus(logFacts...), log, state.Truncate, deleted.plus(logFacts.of("t")...), state.Delete, later("t._run", "MIN(r._run)"),
		key.of("r").plus(logFacts.plus("_run").of("t")...))
}

// withUnchanged gives a column its key's last value in place of the placeholder, if it has had one since its last delete.
func (b *builder) withUnchanged(log string, source FoldColumn) string {
	value, key := b.sourceName(source), b.sourceKey()
	isGiven := fmt.Sprintf("r.%s IS DISTINCT FROM %s", value, b.Dialect.Text(state.Unchanged))
	byAnchor := window(key.plus("_cf_anchor"), b.logOrder().String()) + soFar
	columns := each(b.table.Fold.Sources, func(_ int, other FoldColumn) string {
		if other.Name != source.Name {
			return b.sourceName(other)
		}
		return fmt.Sprintf("CASE WHEN %[1]s OR MAX(CASE WHEN %[1]s AND %[2]s THEN 1 END) OVER (%[3]s) IS NULL THEN r.%[4]s ELSE MAX(CASE WHEN %[1]s THEN r.%[4]s END) OVER (%[3]s) END AS %[4]s",
			isGiven, hasValues, byAnchor, value)
	})
	return fmt.Sprintf("(SELECT %s\nFROM (SELECT r.*, COUNT(CASE WHEN %s THEN 1 END) OVER (%s%s) AS _cf_anchor FROM %s r) r)",
		columns.plus(logFacts...).plus("_op", "_run"), isGiven, window(key, b.logOrder().String()), soFar, log)
}

// guardUnchanged fails on a placeholder for which the log has no value.
func (b *builder) guardUnchanged() {
	text := b.Dialect.Text
	for _, source := range b.table.Fold.Sources {
		if source.Omits {
			b.guard(b.log()+" r"+where(b.logColumn(source)+" = "+text(state.Unchanged)), "r._arrival", "r._file", text(", data row "), b.spell("r._row", datatype.Of(datatype.Bigint)),
				text(fmt.Sprintf(" says that %q has not changed, and no earlier change of its key has a value. Add the file that has one; or, after a change of key, copy the event with the value filled in to a file whose name sorts first", source.Name)))
		}
	}
}
