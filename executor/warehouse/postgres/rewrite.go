package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/internal/retry"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/state"
)

// Rewrite gives tables new files without their deleted rows, and new statistics, since those hold samples of values.
// Each table is locked against readers meanwhile. Like DDL, it lets them pass while it waits for that lock.
func Rewrite(ctx context.Context, s warehouse.Session, layout state.Layout, tables []state.Relation) (err error) {
	if _, err := s.Exec(ctx, fmt.Sprintf("SET lock_timeout = %d", lockAttempt.Milliseconds())); err != nil {
		return err
	}
	defer func() {
		_, resetErr := s.Exec(context.WithoutCancel(ctx), "RESET lock_timeout")
		err = errors.Join(err, resetErr)
	}()
	pauses := slices.Repeat([]time.Duration{lockPause}, int(defaultDDLTimeout/(lockAttempt+lockPause)))
	isBlocked := func(err error) bool { return errors.Is(err, errLockTimeout) }
	for _, table := range tables {
		err := retry.Do(ctx, pauses, isBlocked, func() error { return rewrite(ctx, s, layout.Quote(table)) })
		if isBlocked(err) {
			return fmt.Errorf("%s cannot be rewritten while another transaction uses it", table)
		}
		if err != nil {
			return fmt.Errorf("rewrite %s: %w", table, err)
		}
	}
	return nil
}

func rewrite(ctx context.Context, s warehouse.Session, table string) error {
	if _, err := s.Exec(ctx, "VACUUM (FULL, ANALYZE) "+table); err != nil {
		return err
	}
	var hasRows bool
	err := s.Query(ctx, "SELECT EXISTS (SELECT FROM "+table+")", func(r *sql.Rows) error { return r.Scan(&hasRows) })
	if err != nil || hasRows {
		return err
	}
	// ANALYZE leaves the old statistics to a table without rows, so it is shown a row of NULLs.
	return s.Commit(ctx, nil, func() error {
		_, err := s.Exec(ctx, "INSERT INTO "+table+" DEFAULT VALUES; ANALYZE "+table+"; DELETE FROM "+table)
		return err
	})
}
