package changelog

import (
	"slices"

	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Repeats keeps a change that several files hold in the log once. Its statements follow the load of a run's files, in
// the same transaction.
//
// Entries that share key, position and commit time are tied, and ordered by file name. Where all files agree on a tie,
// one copy gives the same timeline as all. Where files disagree, every copy counts, so those that were set aside
// earlier return to the log. The order in which files arrive thus never matters.
type Repeats struct {
	// Note records the run's entries that repeat others, and Delete takes them out of the log.
	Note, Delete sql.Statement
	// Restore logs the earlier repeats of entries that a file now contradicts.
	Restore sql.Statement
	// Guard, the last statement, finds a tie that the last file wins with a row that another file has too, and follows
	// with more. Only the user knows whether that is a repeat or a return.
	Guard sql.Statement
}

// The columns of the state's table of repeats.
var (
	repeatAddress = sql.Plain("address")
	repeatRun     = sql.Plain("run")
	repeatFile    = sql.Plain("file_name")
	repeatRow     = sql.Plain("file_row")
	repeatArrival = sql.Plain("arrival")
	repeatOf      = sql.Plain("logged_arrival")
)

// What copies adds to an entry.
var (
	// inFile counts the entries of its tie within its file.
	inFile = sql.Plain("_cf_in_file")
	// original is the arrival of its first copy.
	original = sql.Plain("_cf_original")
	// agreed means that all files have the same entries for its tie.
	agreed = sql.Plain("_cf_agreed")
)

// Repeats returns the statements for a run whose files overlap others within a span of commit times.
func (w Writer) Repeats(overlap state.Span) Repeats {
	repeats, address := sql.Table(w.Layout.Repeats()), sql.Text(w.Address.String())
	copies := w.copies(overlap)
	content := slices.Concat(comparison{w.Log.Shape}.stored(), sql.Columns{op, position, committed, origin})
	noted := sql.Select{
		Columns: repeatArrival,
		From:    repeats,
		Alias:   "x",
		Where:   sql.And{sql.Eq(repeatAddress.Of("x"), address), sql.Eq(repeatRun.Of("x"), sql.Int(w.Run))},
	}
	isLogged := sql.Exists(w.table(), "l", sql.Eq(arrival.Of("l"), repeatArrival.Of("x")))
	return Repeats{
		Note: sql.Insert{
			Table:   repeats,
			Columns: sql.List{repeatAddress, repeatRun, repeatFile, repeatRow, repeatArrival, repeatOf},
			Rows: sql.Select{
				Columns: sql.List{address, run, file, fileRow, arrival, original},
				From:    copies,
				Where:   sql.And{sql.Holds(agreed), sql.Ne(arrival, original), w.inRun()},
			},
		},
		Delete: sql.Delete{Table: w.table(), Where: sql.And{w.inRun(), sql.In(arrival.Of(sql.Row), noted)}},
		Restore: sql.Insert{
			Table:   w.table(),
			Columns: sql.List{content, run, arrival, file, fileRow},
			Rows: sql.Select{
				Columns: sql.List{
					content.Of(sql.Row),
					sql.Int(w.Run),
					sql.Columns{repeatArrival, repeatFile, repeatRow}.Of("x"),
				},
				From: copies,
				Joins: []sql.Join{{
					Table: repeats,
					Alias: "x",
					On: sql.And{
						sql.Eq(repeatAddress.Of("x"), address),
						sql.Eq(repeatOf.Of("x"), arrival.Of(sql.Row)),
					},
				}},
				Where: sql.And{sql.Not(sql.Holds(agreed.Of(sql.Row))), sql.Not(isLogged)},
			},
		},
		Guard: w.guardCutShort(copies),
	}
}

// tie lists what tied entries share.
func (w Writer) tie() sql.List {
	return sql.List{comparison{w.Log.Shape}.read(w.Log.Key...), position, committed}
}

// tieInFile lists what those of one file share. A file's arrivals count up with its rows.
func (w Writer) tieInFile() sql.List { return sql.List{w.tie(), sql.Subtract(arrival, fileRow)} }

// copies returns the entries within a span, with inFile, original and agreed.
func (w Writer) copies(span state.Span) sql.Source {
	ordinal, inAll, count := sql.Plain("_cf_ordinal"), sql.Plain("_cf_in_all"), sql.Plain("_cf_copies")
	c := comparison{w.Log.Shape}
	sameTie := sql.Window{PartitionBy: w.tie()}
	numbered := sql.Named("numbered", sql.Select{
		Columns: sql.List{
			sql.All,
			sql.As(sql.Window{PartitionBy: w.tieInFile(), OrderBy: fileRow}.RowNumber(), ordinal),
			sql.As(sql.Window{PartitionBy: w.tieInFile()}.Whole(sql.CountAll), inFile),
			sql.As(sameTie.Whole(sql.CountAll), inAll),
		},
		From:  c.extend(w.captured()),
		Where: sql.Between(committed, sql.Instant(span.From), sql.Instant(span.To)),
	})
	alike := sql.Window{PartitionBy: sql.List{c.identity(w.Log.Names()...), op, position, committed, ordinal, inFile}}
	counted := sql.Named("counted", sql.Select{
		Columns: sql.List{
			sql.All,
			sql.As(alike.Whole(sql.CountAll), count),
			sql.As(alike.Whole(sql.Min(arrival)), original),
		},
		From: numbered,
	})
	allAgree := sql.Eq(sameTie.Whole(sql.Min(sql.Multiply(count, inFile))), inAll)
	return sql.Named("copies",
		sql.Select{Columns: sql.List{sql.All, sql.As(sql.Truth(allAgree), agreed)}, From: counted})
}

func (w Writer) guardCutShort(copies sql.Source) sql.Query {
	var (
		// content is the same for entries with the same values.
		content  = sql.Plain("_cf_content")
		won      = sql.Plain("_cf_won")
		winner   = sql.Plain("_cf_winner")
		inWinner = sql.Plain("_cf_in_winner")
		ownLast  = sql.Plain("_cf_own_last")
		lastRun  = sql.Plain("_cf_run")
	)
	alike := sql.Window{PartitionBy: sql.List{comparison{w.Log.Shape}.read(w.Log.Names()...), op, position, committed}}
	disputed := sql.Named("disputed", sql.Select{
		Columns: sql.List{sql.All, sql.As(alike.Whole(sql.Min(arrival)), content)},
		From:    copies,
		Where:   sql.Not(sql.Holds(agreed)),
	})
	byName := sql.Window{PartitionBy: w.tie(), OrderBy: sql.List{file, arrival}}
	byRow := sql.Window{PartitionBy: w.tieInFile(), OrderBy: fileRow}
	ties := sql.Named("ties", sql.Select{
		Columns: sql.List{
			sql.All,
			sql.As(byName.Last(content), won),
			sql.As(byName.Last(file), winner),
			sql.As(byName.Last(inFile), inWinner),
			sql.As(byRow.Last(content), ownLast),
			sql.As(byName.Whole(sql.Max(run)), lastRun),
		},
		From: disputed,
	})
	return temporal.Failure{
		From: ties,
		Where: sql.And{
			sql.Eq(content, won), sql.Ne(ownLast, won), sql.Gt(inFile, inWinner), sql.Eq(lastRun, sql.Int(w.Run)),
		},
		OrderBy: arrival,
		Message: sql.Values{
			winner, sql.Text(" ends a key's changes at "), temporal.Shown(committed, timestampType),
			sql.Text(" with data row "), temporal.Shown(fileRow, bigintType), sql.Text(" of "), file,
			sql.Text(", which has more changes at that time. " +
				"If it is an export that was cut short, remove it or let the whole one's name sort last; " +
				"if the value really came back, export all changes of that time in one file, or add _seq"),
		},
	}.Query()
}
