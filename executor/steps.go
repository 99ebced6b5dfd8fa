package executor

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
)

func (w *tableWork) runSteps(ctx context.Context, steps []timeline.Step) error {
	for _, step := range steps {
		if err := w.seek(ctx, step.Kind != timeline.Scratch && step.Kind != timeline.Guard); err != nil {
			return err
		}
		if err := w.runStep(ctx, step); err != nil {
			return err
		}
	}
	return w.seek(ctx, false)
}

func (w *tableWork) seek(ctx context.Context, on bool) error {
	if on == w.seeking {
		return nil
	}
	w.seeking = on
	return w.execAll(ctx, w.sql.Dialect.Seek(on))
}

func (w *tableWork) runStep(ctx context.Context, step timeline.Step) error {
	statement := strings.NewReplacer(w.bounds...).Replace(w.sql.Statement(step))
	switch step.Kind {
	case timeline.Guard:
		return w.guard(ctx, statement)
	case timeline.TimeBound:
		return bind(ctx, w, statement, dialect.Timestamp)
	case timeline.TextBound:
		return bind(ctx, w, statement, w.sql.Dialect.Text)
	}
	rows, err := w.Exec(ctx, statement)
	if err != nil {
		return err
	}
	if step.Kind == timeline.Read {
		w.step.Read += rows
	}
	return w.execAll(ctx, w.sql.Dialect.Analyze(step.Table))
}

// bind finds a bound's value. One without any stays a query.
func bind[T time.Time | string](ctx context.Context, w *tableWork, query string, literal func(T) string) error {
	var value sql.Null[T]
	err := w.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(&value) })
	if value.Valid {
		w.bounds = append(w.bounds, "("+query+")", literal(value.V))
	}
	return err
}
