package impact

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/executor/internal/apply"
	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// side is the warehouse as one set of definitions would have it. It reads the stored tables that are right for those,
// and has temporary ones stand in for the others.
type side struct {
	// sql names a stand-in in the place of its table.
	sql    timeline.Generator
	tables planner.Preview
	// standIns holds those of all tables that need one, built or not.
	standIns map[hclspec.Address]*standIn
}

type standIn struct {
	state.Relation
	exists bool
	// failure is nil unless its build has failed.
	failure error
}

// buildError is the error of a statement that computes a table or one of its hidden stages.
type buildError struct {
	side  *side
	owner hclspec.Address
	cause error
}

func (e *buildError) Error() string { return e.cause.Error() }
func (e *buildError) Unwrap() error { return e.cause }

func newSide(
	prefix string, sql timeline.Generator, tables planner.Preview, start planner.Start,
	needsStandIn func(planner.Previewed) bool,
) *side {
	s := &side{sql: sql, tables: tables, standIns: map[hclspec.Address]*standIn{}}
	actual := map[state.Relation]state.Relation{}
	for _, move := range start.Moves { // They have not been made.
		actual[sql.Timeline(move.To)] = sql.Timeline(move.From)
		if move.To.Layer == hclspec.LayerStaging {
			actual[sql.Log(move.To)] = sql.Log(move.From)
		}
	}
	for address, table := range tables {
		if needsStandIn(table) {
			temporary := state.Relation{Name: fmt.Sprintf("%s_%d", prefix, len(s.standIns))}
			s.standIns[address] = &standIn{Relation: temporary}
			actual[sql.Timeline(address)] = temporary
		}
	}
	s.sql.Layout = sql.Redirected(actual)
	return s
}

// build makes sure that a table can be read. The owner is the table itself, unless that is a hidden stage.
func (s *side) build(ctx context.Context, session conn.Session, address, owner hclspec.Address) error {
	target := s.standIns[address]
	if target == nil || target.exists {
		return nil
	}
	if target.failure != nil {
		return target.failure
	}
	if address.Layer != hclspec.LayerStage {
		owner = address
	}
	table := s.tables[address].Table
	for _, input := range table.Inputs() {
		if err := s.build(ctx, session, input.Address, owner); err != nil {
			return err
		}
	}
	steps := s.sql.Trial(table, target.Relation)
	err := apply.RunSteps(ctx, session, s.sql, steps)
	target.exists = true // Even after an error it may.
	if err != nil {
		target.failure = &buildError{side: s, owner: owner, cause: err}
		err = s.dropStandIn(ctx, session, target)
	}
	// The next table's steps use the same names.
	for _, step := range steps[:len(steps)-1] {
		if step.Table != "" {
			err = errors.Join(err, drop(ctx, session, step.Table))
		}
	}
	return errors.Join(target.failure, err)
}

// dropAllBut frees the stand-ins that it does not take to build these tables.
func (s *side) dropAllBut(ctx context.Context, session conn.Session, wanted []hclspec.Address) error {
	isNeeded := map[hclspec.Address]bool{}
	for wanted = slices.Clone(wanted); len(wanted) > 0; wanted = wanted[1:] {
		address := wanted[0]
		if target := s.standIns[address]; target != nil && !target.exists && !isNeeded[address] {
			for _, input := range s.tables[address].Table.Inputs() {
				wanted = append(wanted, input.Address)
			}
		}
		isNeeded[address] = true
	}
	for address, target := range s.standIns {
		if target.exists && !isNeeded[address] {
			if err := s.dropStandIn(ctx, session, target); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *side) dropStandIn(ctx context.Context, session conn.Session, target *standIn) error {
	target.exists = false
	return drop(ctx, session, s.sql.Quote(target.Relation))
}

func drop(ctx context.Context, session conn.Session, temporary string) error {
	_, err := session.Exec(context.WithoutCancel(ctx), "DROP TABLE IF EXISTS "+temporary)
	return err
}
