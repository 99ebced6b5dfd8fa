package catalog

import (
	"errors"
	"fmt"

	"github.com/chronoform/chronoform/state"
)

// KeyUnproven is the reason for a blind interval in which two rows may have shared their key.
const KeyUnproven = "its key may have lacked a unique index for a time"

// Undecodable is the error of a change that cannot be logged. Its text serves as the reason for a blind interval.
type Undecodable string

func (u Undecodable) Error() string { return string(u) }

// Undecodablef returns an Undecodable.
func Undecodablef(format string, args ...any) error { return Undecodable(fmt.Sprintf(format, args...)) }

// SkipUndecodable turns an Undecodable into a blind interval if the table is being resynced, since the snapshot then
// makes up for the change. Otherwise it returns an error that asks for a resync. Any other error is returned as it is.
func (t *Table) SkipUndecodable(err error) error {
	reason, ok := errors.AsType[Undecodable](err)
	switch {
	case !ok:
		return err
	case !t.Resync || !t.NeedsSnapshot():
		return fmt.Errorf("%w; apply with -resync %s, which passes over such changes", err, t.Block.Address())
	}
	t.Blind = &state.Blind{Reason: string(reason)}
	return nil
}

// MarkBlind notes a reason not to trust the table's stream, which only the capture has found. The table must then be
// read whole, unless it is gone. The first reason stays, but a certain one takes the place of a suspected one.
func (t *Table) MarkBlind(blind state.Blind) {
	if t.Blind == nil || t.Blind.Suspected && !blind.Suspected {
		t.Blind = &blind
	}
}
