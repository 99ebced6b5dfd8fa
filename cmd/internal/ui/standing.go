package ui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// standing is the status of all sources and tables, as the pages show it.
type standing struct {
	executor.Status
	state *state.State
	// isRunning means that a run is under way. One that was killed has no end either, but is not.
	isRunning bool
	// concerns has those of each source and table, the most urgent first.
	concerns map[hclspec.Address][]Concern
}

// standing reads it once for each visit.
func (v *visit) standing(ctx context.Context) (*standing, error) {
	if v.status != nil {
		return v.status, nil
	}
	status, err := v.project.Freshness(ctx)
	if err != nil {
		return nil, err
	}
	s := &standing{Status: status, concerns: map[hclspec.Address][]Concern{}}
	if err := v.project.Audit(ctx, func(a *audit.Auditor) error { return s.read(ctx, a) }); err != nil {
		return nil, err
	}
	for _, concerns := range s.concerns {
		slices.SortStableFunc(concerns, byUrgency)
		for i, c := range concerns {
			concerns[i].Message = v.message(c.Message)
		}
	}
	v.status = s
	return s, nil
}

// byUrgency also keeps those of one kind together.
func byUrgency(a, b Concern) int {
	return cmp.Or(cmp.Compare(a.Tone, b.Tone), cmp.Compare(a.Label, b.Label), a.Address.Compare(b.Address))
}

func (s *standing) read(ctx context.Context, a *audit.Auditor) error {
	s.state = a.State
	if err := s.readRunning(ctx, a); err != nil {
		return err
	}
	lagging := slices.DeleteFunc(a.State.VisibleTables(), func(t hclspec.Address) bool { return !s.isBehind(t) })
	undone, err := a.UndoneSteps(ctx, lagging)
	if err != nil {
		return err
	}
	comparisons, err := a.LastVerifications(ctx, hclspec.Address{}, 1)
	if err != nil {
		return err
	}
	s.addChecks()
	s.addSetAside()
	s.addUndone(undone)
	s.addComparisons(comparisons)
	seen := map[hclspec.Address]bool{}
	for _, t := range s.Tables {
		s.addDelay(t.Address, seen)
		s.addTable(t)
	}
	return nil
}

func (s *standing) readRunning(ctx context.Context, a *audit.Auditor) error {
	s.isRunning = s.state.Unfinished && s.Lock != nil && !s.Lock.Expired
	if !s.state.Unfinished || s.isRunning {
		return nil
	}
	// It may have ended and freed the lock since the state was read.
	runs, err := a.Runs(ctx, s.state.LastRun, 1)
	s.isRunning = len(runs) > 0 && runs[0].Status != state.Running
	return err
}

func (s *standing) add(c Concern) {
	c.HasPage = hasPage(s.state, c.Address)
	s.concerns[c.Address] = append(s.concerns[c.Address], c)
}

// hasPage reports whether there is such a source or visible table.
func hasPage(st *state.State, address hclspec.Address) bool {
	if address.Layer == hclspec.LayerSource {
		_, exists := st.Definitions[address]
		return exists
	}
	_, exists := st.Tables[address]
	return exists && address.Layer != hclspec.LayerStage
}

// has reports whether a source or a table has one of these concerns.
func (s *standing) has(address hclspec.Address, badges ...Badge) bool {
	return slices.ContainsFunc(s.concerns[address], func(c Concern) bool { return slices.Contains(badges, c.Badge) })
}

// badge returns the most urgent concern of a source or a table, or that it has none.
func (s *standing) badge(address hclspec.Address) Badge {
	if concerns := s.concerns[address]; concerns != nil {
		return concerns[0].Badge
	}
	return Badge{Good, "OK"}
}

func (s *standing) addChecks() {
	for _, f := range s.Checks {
		c := Concern{Badge: checkFails, Address: f.Table, Check: f.Check}
		c.Text = fmt.Sprintf("fails for %s, since run %d.", diag.Count(f.Rows, "row"), f.Since)
		if f.Outcome == state.CheckRejected {
			c.Badge = heldBack
			c.Text = fmt.Sprintf("rejects %s, since run %d. The table is not updated until that is mended.",
				diag.Count(f.Rows, "row"), f.Since)
		}
		s.add(c)
	}
}

func (s *standing) addSetAside() {
	const text = "Its changes wait at the source, after an error."
	for _, checkpoint := range s.state.Checkpoints {
		for address, cause := range checkpoint.SetAside {
			s.add(Concern{Badge: setAside, Address: address, Text: text, Message: cause})
		}
	}
}

const waitingText = "It is not updated while an input fails."

func (s *standing) addUndone(steps []state.Step) {
	for _, step := range steps {
		c := Concern{Badge: interrupted, Address: step.Address, Text: "The last attempt to update it was stopped."}
		switch {
		case s.has(step.Address, heldBack, setAside): // Those say more.
			continue
		case step.Status == state.Failed || step.Action == executor.PostponeAction:
			c.Badge = failed
			c.Text = "The last attempt to update it has failed."
			c.Message = step.Error
		case step.Status == state.Skipped:
			c.Badge = waiting
			c.Text = waitingText
		}
		s.add(c)
	}
}

func (s *standing) addComparisons(last []state.Verification) {
	for _, v := range last {
		if v.Differs() && hasPage(s.state, v.Address) {
			text := "It differed from its source in the last comparison, as of " + toSecond(v.AsOf) + "."
			s.add(Concern{Badge: differs, Address: v.Address, Text: text})
		}
	}
}

// addDelay tells if a table lacks changes, which it also does if any table upstream does.
func (s *standing) addDelay(address hclspec.Address, seen map[hclspec.Address]bool) {
	if seen[address] || address.Layer == hclspec.LayerSource || s.state.Logs[address].Released {
		return
	}
	seen[address] = true
	stuck := []Badge{failed, setAside, heldBack, waiting}
	isWaiting, isBehind := false, s.isBehind(address)
	for _, input := range inputsOf(s.state, address) {
		s.addDelay(input, seen)
		isWaiting = isWaiting || s.has(input, stuck...)
		isBehind = isBehind || s.has(input, interrupted, behind, updating)
	}
	switch {
	case s.has(address, stuck...) || s.has(address, interrupted):
	case isWaiting:
		s.add(Concern{Badge: waiting, Address: address, Text: waitingText})
	case isBehind && s.isRunning:
		s.add(Concern{Badge: updating, Address: address, Text: "A run is under way, and has yet to update it."})
	case isBehind:
		s.add(Concern{Badge: behind, Address: address, Text: "There are changes that it has yet to take in."})
	}
}

func (s *standing) addTable(t audit.TableStatus) {
	switch {
	case t.Released:
		s.add(Concern{Badge: retired, Address: t.Address, Text: "It is no longer updated."})
		return
	case t.Damage != "":
		s.add(Concern{Badge: damaged, Address: t.Address, Text: t.Damage + ". The next apply builds it again."})
	case t.CompleteThrough.IsZero():
		s.add(Concern{Badge: noData, Address: t.Address, Text: "An input has had no change, so no instant is final."})
	}
	for _, c := range checksOf(s.state, t.Address) {
		if _, isCounted := s.state.Tables[t.Address].Tally(c.Name); !isCounted {
			const text = "may fail. The next apply counts its failing rows."
			s.add(Concern{Badge: notCounted, Address: t.Address, Check: c.Name, Text: text})
		}
	}
}

func (s *standing) isBehind(address hclspec.Address) bool {
	for input, consumed := range s.state.Tables[address].Consumed {
		changed := s.state.Tables[input].Changed
		if input == address {
			changed = s.state.Logs[address].Changed
		}
		if changed > consumed {
			return true
		}
	}
	return false
}

// inputsOf lists the source or the tables that a table reads, by itself or through its hidden stages.
func inputsOf(st *state.State, address hclspec.Address) []hclspec.Address {
	if address.Layer == hclspec.LayerStaging {
		return []hclspec.Address{{Layer: hclspec.LayerSource, Name: st.Logs[address].Source}}
	}
	inputs := slices.SortedFunc(maps.Keys(st.Tables[address].Consumed), hclspec.Address.Compare)
	return slices.DeleteFunc(inputs, func(input hclspec.Address) bool {
		_, exists := st.Tables[input]
		return !exists || input.Layer == hclspec.LayerStage
	})
}
