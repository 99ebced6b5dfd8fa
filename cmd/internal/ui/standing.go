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

// Tone is how much attention something needs. Its name is its class in the style sheet.
type Tone int

// The tones, the most urgent first.
const (
	Bad Tone = iota
	Warning
	Quiet
	Good
)

func (t Tone) String() string { return [...]string{"bad", "warning", "quiet", "good"}[t] }

// Badge is a state in a word or two.
type Badge struct {
	Tone  Tone
	Label string
}

// Concern is a reason not to rely on a source or a table.
type Concern struct {
	Badge
	Address hclspec.Address
	// Text holds no value of a row. Message may, and is empty in an export.
	Text, Message string
	// Check names the one that fails, if that is the concern.
	Check string
}

// standing is the status of tables, as the pages show it.
type standing struct {
	executor.Status
	state *state.State
	// concerns has the most urgent first, and those of one kind together.
	concerns []Concern
}

// standing returns that of the named tables, or of all.
func (v *visit) standing(ctx context.Context, tables ...string) (*standing, error) {
	if v.status != nil {
		return v.status, nil
	}
	status, err := v.project.Freshness(ctx, tables)
	if err != nil {
		return nil, err
	}
	s := &standing{Status: status}
	err = v.project.Audit(ctx, func(a *audit.Auditor) error {
		s.state = a.State
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.addChecks()
	s.addUndone()
	for _, t := range s.Tables {
		s.addTable(t)
	}
	for i, c := range s.concerns {
		s.concerns[i].Message = v.message(c.Message)
	}
	slices.SortStableFunc(s.concerns, func(a, b Concern) int {
		return cmp.Or(cmp.Compare(a.Tone, b.Tone), cmp.Compare(a.Label, b.Label), a.Address.Compare(b.Address))
	})
	if tables == nil {
		v.status = s
	}
	return s, nil
}

func (s *standing) add(address hclspec.Address, badge Badge, text, message string) {
	s.concerns = append(s.concerns, Concern{Badge: badge, Address: address, Text: text, Message: message})
}

// concernsOf returns those of one source or table.
func (s *standing) concernsOf(address hclspec.Address) []Concern {
	return slices.DeleteFunc(slices.Clone(s.concerns), func(c Concern) bool { return c.Address != address })
}

// badge returns the most urgent concern of a source or a table, or that it has none.
func (s *standing) badge(address hclspec.Address) Badge {
	if i := slices.IndexFunc(s.concerns, func(c Concern) bool { return c.Address == address }); i >= 0 {
		return s.concerns[i].Badge
	}
	return Badge{Good, "OK"}
}

func (s *standing) addChecks() {
	for _, f := range s.Checks {
		c := Concern{Badge: Badge{Warning, "Check fails"}, Address: f.Table, Check: f.Check}
		c.Text = fmt.Sprintf("fails for %s, since run %d.", diag.Count(f.Rows, "row"), f.Since)
		if f.Outcome == state.CheckRejected {
			c.Badge = Badge{Bad, "Held back"}
			c.Text = fmt.Sprintf("rejects %s, since run %d. The table is not updated until that is mended.",
				diag.Count(f.Rows, "row"), f.Since)
		}
		s.concerns = append(s.concerns, c)
	}
}

func (s *standing) addUndone() {
	for _, step := range s.Undone {
		switch {
		case s.badge(step.Address).Tone == Bad: // A check holds it back, which says more.
		case step.Status == state.Failed || step.Action == executor.PostponeAction:
			s.add(step.Address, Badge{Bad, "Failed"}, "The last run could not update it.", step.Error)
		case step.Status == state.Skipped:
			s.add(step.Address, Badge{Warning, "Waiting"}, "It is not updated while an input fails.", "")
		default:
			s.add(step.Address, Badge{Warning, "Interrupted"}, "The last run was stopped before it had updated it.", "")
		}
	}
}

func (s *standing) addTable(t audit.TableStatus) {
	switch {
	case t.Released:
		s.add(t.Address, Badge{Quiet, "Retired"}, "It is no longer updated.", "")
	case t.Damage != "":
		s.add(t.Address, Badge{Bad, "Damaged"}, t.Damage+". The next apply builds it again.", "")
	case t.SetAside != "":
		s.add(t.Address, Badge{Bad, "Set aside"}, "Its changes wait at the source, after an error.", t.SetAside)
	case s.isBehind(t.Address) && s.badge(t.Address).Tone == Good && !s.state.Unfinished:
		s.add(t.Address, Badge{Warning, "Behind"}, "Its inputs have changes that it has yet to take in.", "")
	case t.CompleteThrough.IsZero():
		s.add(t.Address, Badge{Quiet, "No data yet"}, "An input has had no change yet, so no instant is final.", "")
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
