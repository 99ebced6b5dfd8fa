package audit

import (
	"context"
	stdsql "database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// Filter picks the rows that have some values.
type Filter struct {
	// Text is as it was written.
	Text       string
	conditions sql.And
	// onKey means that it reads nothing but key columns.
	onKey bool
}

// Filter reads pairs of the form COL=VALUE, with values as Spell writes them; only the text NULL needs its quotes.
func (a *Auditor) Filter(ctx context.Context, t Table, pairs []string) (Filter, error) {
	f := Filter{Text: strings.Join(pairs, " "), onKey: true}
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			example := slices.Concat(t.Key, t.Names())[0]
			return f, fmt.Errorf("%q names no column; write COL=VALUE, as in %s=%s", pair, example, pair)
		}
		i := slices.Index(t.Names(), hclspec.ColumnName(name))
		if i < 0 {
			return f, fmt.Errorf("%s has no column %q.%s", t.Address, name, diag.Suggest(name, t.Names()))
		}
		c := t.Columns[i]
		value, err := a.parseValue(ctx, text, c.Type)
		if err != nil {
			return f, fmt.Errorf("%s: %w", c.Name, err)
		}
		f.conditions = append(f.conditions, sql.HasForm(column(c.Name), c.Type, value))
		f.onKey = f.onKey && slices.Contains(t.Key, c.Name)
	}
	return f, nil
}

// parseValue reads a value of a type. The warehouse decides whether the value fits its type.
func (a *Auditor) parseValue(ctx context.Context, text string, t datatype.Type) (stdsql.NullString, error) {
	isText := t.Kind == datatype.Text || t.Kind == datatype.Null
	value := Unspell(text)
	value.Valid = value.Valid && (text != "" || isText)
	if !value.Valid || isText {
		return value, nil
	}
	// It is read from a column, so that no warehouse tries the cast ahead of its guard.
	given := sql.Plain("cf_value")
	row := sql.Select{Columns: sql.As(sql.Max(sql.Cast(sql.Text(value.String), datatype.Of(datatype.Text))), given)}
	fits, err := a.holds(ctx, sql.Fits(given, t), row)
	if err == nil && !fits {
		err = fmt.Errorf("%q is not a %s; write it as query shows it", value.String, t)
	}
	return value, err
}

// ofKeys widens a filter to all versions of the keys that it matches at some time.
func (a *Auditor) ofKeys(t Table, f Filter) sql.Condition {
	if f.onKey {
		return f.conditions
	}
	key := sql.Idents(t.Key)
	return sql.Among{
		Key:   t.Pick(t.Key),
		Outer: key.Of(sql.Row).Values(),
		Inner: key.Of("k").Values(),
		Table: sql.Rows(a.timeline(t), f.conditions),
		Alias: "k",
	}
}

// absence is the error for a filter that matches nothing at the time asked for. It tells when it does.
func (a *Auditor) absence(ctx context.Context, t Table, f Filter, when string) error {
	const most = 10
	var spans []Version
	_, err := a.versions(ctx, t, selection{where: f.conditions}, func(v Version) error {
		if last := len(spans) - 1; last >= 0 && !v.From.After(spans[last].To) {
			spans[last].To = slices.MaxFunc([]time.Time{spans[last].To, v.To}, time.Time.Compare)
			return nil
		}
		spans = append(spans, v)
		if len(spans) > most {
			return errEnough
		}
		return nil
	})
	if err != nil {
		return err
	}
	subject := strings.TrimSuffix("row with "+f.Text, " with ")
	if spans == nil {
		return fmt.Errorf("%s has never had a %s", t.Address, subject)
	}
	var lines strings.Builder
	for i, span := range spans {
		switch {
		case i == most:
			lines.WriteString("\nand later")
		case span.Open():
			lines.WriteString("\nfrom " + datatype.FormatTime(span.From) + " on")
		default:
			lines.WriteString("\nfrom " + datatype.FormatTime(span.From) + " until " + datatype.FormatTime(span.To))
		}
	}
	return fmt.Errorf("%s has no %s %s. It has one:%s", t.Address, subject, when, &lines)
}
