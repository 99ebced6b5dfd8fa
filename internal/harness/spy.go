package harness

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// Spy stands between the executor and the real warehouse, and passes everything on. It refuses DDL within a
// transaction, which Snowflake would commit.
type Spy struct {
	// BusyKeyRows, if not nil, replaces the dialect's threshold, so that small data takes the path of busy keys.
	BusyKeyRows *int
	// Before, if not nil, sees each statement, and may change or fail it. It sees a load as "LOAD" and a commit as
	// "COMMIT". Steps that run side by side call it concurrently.
	Before func(statement string) (string, error)
}

func (s *Spy) wrap(w warehouse.Warehouse) warehouse.Warehouse {
	return spiedWarehouse{Warehouse: w, spy: s}
}

type spiedWarehouse struct {
	warehouse.Warehouse
	spy *Spy
}

type tunedDialect struct {
	dialect.Dialect
	busyKeyRows int
}

func (d tunedDialect) BusyKeyRows() int { return d.busyKeyRows }

func (w spiedWarehouse) Dialect() dialect.Dialect {
	if w.spy.BusyKeyRows == nil {
		return w.Warehouse.Dialect()
	}
	return tunedDialect{Dialect: w.Warehouse.Dialect(), busyKeyRows: *w.spy.BusyKeyRows}
}

func (w spiedWarehouse) Session(ctx context.Context) (warehouse.Session, error) {
	s, err := w.Warehouse.Session(ctx)
	return &spiedSession{Session: s, spy: w.spy}, err
}

type spiedSession struct {
	warehouse.Session
	spy           *Spy
	inTransaction bool
}

var startOfDDL = regexp.MustCompile(`^(CREATE|ALTER|DROP|COMMENT|CALL)\b`)

// intercept returns the statement to send in place of this one.
func (s *spiedSession) intercept(statement string) (string, error) {
	if s.inTransaction && startOfDDL.MatchString(statement) {
		return "", fmt.Errorf("DDL within a transaction: %s", statement)
	}
	if s.spy.Before == nil {
		return statement, nil
	}
	return s.spy.Before(statement)
}

func (s *spiedSession) Exec(ctx context.Context, statement string) (int64, error) {
	statement, err := s.intercept(statement)
	if err != nil {
		return 0, err
	}
	return s.Session.Exec(ctx, statement)
}

func (s *spiedSession) Query(ctx context.Context, query string, scan func(*sql.Rows) error) error {
	query, err := s.intercept(query)
	if err != nil {
		return err
	}
	return s.Session.Query(ctx, query, scan)
}

func (s *spiedSession) Load(
	ctx context.Context, table state.Relation, columns []expr.Column, rows warehouse.LocalRows,
) (int64, error) {
	if _, err := s.intercept("LOAD"); err != nil {
		return 0, err
	}
	return s.Session.Load(ctx, table, columns, rows)
}

func (s *spiedSession) Commit(ctx context.Context, ddl []string, write func() error) error {
	var sent []string
	for _, statement := range ddl {
		statement, err := s.intercept(statement)
		if err != nil {
			return err
		}
		sent = append(sent, statement)
	}
	return s.Session.Commit(ctx, sent, func() error {
		s.inTransaction = true
		defer func() { s.inTransaction = false }()
		if err := write(); err != nil {
			return err
		}
		_, err := s.intercept("COMMIT")
		return err
	})
}

// DebugLog collects the debug log of statements until the test ends. The default logger is the whole process's, so
// the test must not be parallel.
func DebugLog(t testing.TB) *bytes.Buffer {
	output := log.Writer()
	logger := slog.Default()
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(output)
	})
	var written bytes.Buffer
	slog.SetDefault(slog.New(slog.NewTextHandler(&written, &slog.HandlerOptions{Level: slog.LevelDebug})))
	return &written
}

// ErrGone is what each statement fails with once Crash has cut a project off.
var ErrGone = errors.New("gone")

// Crash opens the project for writing and calls work, as a process that is killed. Once work has called begin, it can
// send so many statements, loads and commits, and then nothing. Crash reports whether that was too few.
func (p *Project) Crash(statements int, work func(opened *executor.Project, begin func())) (died bool) {
	p.T.Helper()
	var begun atomic.Bool
	var sent atomic.Int64
	p.Spy = &Spy{Before: func(statement string) (string, error) {
		if begun.Load() && sent.Add(1) > int64(statements) {
			return "", ErrGone
		}
		return statement, nil
	}}
	defer func() { p.Spy = nil }()
	p.Open(warehouse.Write, func(opened *executor.Project) { work(opened, func() { begun.Store(true) }) })
	return sent.Load() > int64(statements)
}

// ApplyUntil is Crash for an apply of the whole project, which must succeed unless it dies.
func (p *Project) ApplyUntil(statements int) (died bool) {
	p.T.Helper()
	var result executor.Result
	var err error
	died = p.Crash(statements, func(opened *executor.Project, begin func()) {
		plan, _ := opened.Plan(context.Background(), planner.Request{})
		begin()
		result, err = opened.Apply(context.Background(), plan, OneAtATime)
	})
	if !died && (err != nil || result.Status != state.Succeeded) {
		p.T.Fatalf("%v: %+v", err, result.Steps)
	}
	return died
}
