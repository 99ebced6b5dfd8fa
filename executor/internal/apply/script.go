package apply

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// script runs compiled steps on one session.
type script struct {
	conn.Session
	sql timeline.Generator
	// step counts the rows that are read.
	step *state.Step
	// arguments holds the parameters' values that the steps have found so far.
	arguments sqltree.Arguments
	// seeking means that the session is set up to look a few rows up; see dialect.Storage.Seek.
	seeking bool
}

// RunSteps runs steps outside any run.
func RunSteps(ctx context.Context, session conn.Session, sql timeline.Generator, steps []timeline.Step) error {
	s := script{Session: session, sql: sql, step: &state.Step{}}
	return errors.Join(s.runSteps(ctx, steps), s.seek(ctx, false))
}

func (s *script) runSteps(ctx context.Context, steps []timeline.Step) error {
	for _, step := range steps {
		if s.arguments.Has(step.Unless) {
			continue
		}
		readsAll := step.Kind == timeline.Scratch || step.Kind == timeline.Guard || step.Kind == timeline.Probe
		if err := s.seek(ctx, !readsAll); err != nil {
			return err
		}
		if err := s.runStep(ctx, step); err != nil {
			return err
		}
	}
	return s.seek(ctx, false)
}

func (s *script) seek(ctx context.Context, on bool) error {
	if on == s.seeking {
		return nil
	}
	s.seeking = on
	return s.ExecAll(ctx, s.sql.Dialect.Seek(on))
}

func (s *script) runStep(ctx context.Context, step timeline.Step) error {
	statement := s.sql.StatementWith(step, s.arguments)
	switch step.Kind {
	case timeline.Guard:
		return s.Guard(ctx, statement)
	case timeline.Probe:
		return s.probe(ctx, step.Param, statement)
	case timeline.TimeBound:
		return bind(ctx, s, step.Param, statement, sqltree.Instant)
	case timeline.TextBound:
		return bind(ctx, s, step.Param, statement, sqltree.Text[string])
	}
	rows, err := s.Exec(ctx, statement)
	if err != nil {
		return err
	}
	if step.Kind == timeline.Read {
		s.step.Read += rows
	}
	return s.ExecAll(ctx, s.sql.Dialect.Analyze(step.Table))
}

// probe allows a shortcut if nothing stands in its way.
func (s *script) probe(ctx context.Context, param *sqltree.Param, obstacles string) error {
	isClear := true
	err := s.Query(ctx, obstacles, func(*sql.Rows) error {
		isClear = false
		return nil
	})
	if err == nil && isClear {
		s.setArgument(param, sqltree.True)
	}
	return err
}

func (s *script) setArgument(param *sqltree.Param, value sqltree.Value) {
	if s.arguments == nil {
		s.arguments = sqltree.Arguments{}
	}
	s.arguments[param] = value
}

// bind finds a parameter's value. One without any stays a query.
func bind[T time.Time | string](
	ctx context.Context, s *script, param *sqltree.Param, query string, literal func(T) sqltree.Value,
) error {
	var value sql.Null[T]
	if err := s.Scan(ctx, query, &value); err != nil || !value.Valid {
		return err
	}
	s.setArgument(param, literal(value.V))
	return nil
}
