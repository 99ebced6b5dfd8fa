package state

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
)

// A database that has nothing new for a table still makes more of that table's time complete. So most records change in
// each run, but only in complete_through, and mostly all from one instant to one other. They are saved together.

// Advance is a record that differs from the stored one only in its complete_through.
type Advance[R Table | Log] struct {
	Address hclspec.Address
	Record  R
	// From is the stored complete_through, and To that of Record.
	From, To time.Time
}

// AdvanceTables saves the records with one statement for each pair of instants.
func (s Store) AdvanceTables(ctx context.Context, advances []Advance[Table]) error {
	setColumn := func(to time.Time) string { return "complete_through = " + instant(to) + ", " }
	return advance(ctx, s, tablesTable, advances, setColumn, s.SaveTable)
}

// AdvanceLogs is AdvanceTables for logs.
func (s Store) AdvanceLogs(ctx context.Context, advances []Advance[Log]) error {
	return advance(ctx, s, logsTable, advances, func(time.Time) string { return "" }, s.SaveLog)
}

// advance replaces the member complete_through in the stored JSON. Where a record does not have that member's text
// exactly once, as before its first complete instant, the records of its group are saved whole.
func advance[R Table | Log](
	ctx context.Context, s Store, table recordTable, advances []Advance[R],
	setColumn func(time.Time) string, save func(context.Context, hclspec.Address, R) error,
) error {
	type members struct{ before, after string }
	groups := map[members][]Advance[R]{}
	for _, a := range advances {
		key := members{completeMember(a.From), completeMember(a.To)}
		groups[key] = append(groups[key], a)
	}
	for key := range groups {
		for group := range slices.Chunk(groups[key], 5000) {
			addresses := make([]hclspec.Address, len(group))
			for i, a := range group {
				addresses[i] = a.Address
			}
			before := s.text(key.before)
			hasItOnce := fmt.Sprintf("LENGTH(record) - LENGTH(REPLACE(record, %s, '')) = %d", before, len(key.before))
			update := fmt.Sprintf("UPDATE %s SET %srecord = REPLACE(record, %s, %s) WHERE address IN %s AND %s",
				s.name(table), setColumn(group[0].To), before, s.text(key.after), s.addressList(addresses), hasItOnce)
			updated, err := s.Conn.Exec(ctx, update)
			if err != nil {
				return fmt.Errorf("record how far the tables are complete: %w", err)
			}
			if updated == int64(len(group)) {
				continue
			}
			for _, a := range group {
				if err := save(ctx, a.Address, a.Record); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// completeMember returns an instant as a record's JSON has it. No string in JSON has this text, whose quotes would be
// escaped there.
func completeMember(t time.Time) string {
	return `"complete_through":"` + t.Format(time.RFC3339Nano) + `"`
}
