package capture

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/state"
)

// lookup is an answer of state.Store.FindFiles. It holds until the log captures another file, which changes its
// summary.
type lookup struct {
	filter state.FileFilter
	found  []state.File
}

// lookups holds the latest ones of each log. A file that is never captured, such as a copy of another, is looked up by
// each plan, and would else keep a watch from ever being idle.
type lookups map[state.FileSummary][]lookup

// lookupsPerPlan is how many a plan makes for one log.
const lookupsPerPlan = 2

// keepCurrent drops those that no longer hold.
func (l lookups) keepCurrent(st *state.State) {
	isCurrent := map[state.FileSummary]bool{}
	for _, summary := range st.FileSummaries {
		isCurrent[summary] = true
	}
	maps.DeleteFunc(l, func(summary state.FileSummary, _ []lookup) bool { return !isCurrent[summary] })
}

// findFiles is a source.FileFinder.
func (s *Sources) findFiles(
	ctx context.Context, among state.FileSummary, filter state.FileFilter,
) (found []state.File, err error) {
	known := s.lookups[among]
	if i := slices.IndexFunc(known, func(l lookup) bool { return reflect.DeepEqual(l.filter, filter) }); i >= 0 {
		return known[i].found, nil
	}
	if s.withoutWarehouse {
		s.NeedsWarehouse = true
		return nil, errors.New("the warehouse is not open")
	}
	err = s.conn.WithRetries(ctx, func(ctx context.Context, session conn.Session) error {
		found, err = session.Store.FindFiles(ctx, among, filter)
		return err
	})
	if err == nil {
		known = append(known, lookup{filter: filter, found: found})
		s.lookups[among] = known[max(len(known)-lookupsPerPlan, 0):]
	}
	return found, err
}
