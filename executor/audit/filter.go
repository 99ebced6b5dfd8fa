package audit

import (
	"context"
	stdsql "database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// Filter picks the rows that meet some criteria.
type Filter struct {
	// Text is as it was written.
	Text       string
	conditions sql.And
	// onKey means that it reads nothing but key columns.
	onKey bool
}

// Comparison is how a Criterion compares a column with its value.
type Comparison string

// The comparisons. With Is and IsNot, NULL equals NULL. Contains looks at the text form, and ignores case.
const (
	Is       Comparison = "is"
	IsNot    Comparison = "is not"
	Contains Comparison = "contains"
	AtLeast  Comparison = "is at least"
	AtMost   Comparison = "is at most"
)

// Criterion is a condition on one column. Its value is as Spell writes it; only the text NULL needs its quotes.
type Criterion struct {
	Column     string
	Comparison Comparison
	Value      string
}

// Filter reads pairs of the form COL=VALUE, with values as in a Criterion.
func (a *Auditor) Filter(ctx context.Context, t Table, pairs []string) (Filter, error) {
	var criteria []Criterion
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			example := slices.Concat(t.Key, t.Names())[0]
			return Filter{}, fmt.Errorf("%q names no column; write COL=VALUE, as in %s=%s", pair, example, pair)
		}
		criteria = append(criteria, Criterion{Column: name, Comparison: Is, Value: text})
	}
	f, err := a.Meeting(ctx, t, criteria)
	f.Text = strings.Join(pairs, " ")
	return f, err
}

// Meeting returns the filter for the rows that meet all criteria.
func (a *Auditor) Meeting(ctx context.Context, t Table, criteria []Criterion) (Filter, error) {
	f := Filter{onKey: true}
	var phrases []string
	for _, criterion := range criteria {
		i := slices.Index(t.Names(), criterion.Column)
		if i < 0 {
			i = slices.Index(t.Names(), hclspec.ColumnName(criterion.Column))
		}
		if i < 0 {
			return f, fmt.Errorf("%s has no column %q.%s",
				t.Address, criterion.Column, diag.Suggest(criterion.Column, t.Names()))
		}
		c := t.Columns[i]
		condition, err := a.condition(ctx, c, criterion)
		if err != nil {
			return f, fmt.Errorf("%s: %w", c.Name, err)
		}
		f.conditions = append(f.conditions, condition)
		f.onKey = f.onKey && slices.Contains(t.Key, c.Name)
		phrases = append(phrases, fmt.Sprintf("%s that %s %s", c.Name, criterion.Comparison, criterion.Value))
	}
	f.Text = strings.Join(phrases, " and ")
	return f, nil
}

func (a *Auditor) condition(ctx context.Context, c expr.Column, criterion Criterion) (sql.Condition, error) {
	if criterion.Comparison == Contains {
		return contains(c, criterion.Value), nil
	}
	value, err := a.parseValue(ctx, criterion.Value, c.Type)
	if err != nil {
		return nil, err
	}
	if !value.Valid && (criterion.Comparison == AtLeast || criterion.Comparison == AtMost) {
		return nil, fmt.Errorf("no value %s NULL; give a value, or choose %q", criterion.Comparison, Is)
	}
	own := column(c.Name)
	switch criterion.Comparison {
	case Is:
		return sql.HasForm(own, c.Type, value), nil
	case IsNot:
		return sql.Not(sql.Holds(sql.Coalesce(sql.Truth(sql.HasForm(own, c.Type, value)), sql.False))), nil
	case AtLeast:
		return sql.Ge(own, sql.Parse(value, c.Type)), nil
	case AtMost:
		return sql.Le(own, sql.Parse(value, c.Type)), nil
	}
	return nil, fmt.Errorf("%q is not a comparison; choose %q, %q, %q, %q or %q",
		criterion.Comparison, Is, IsNot, Contains, AtLeast, AtMost)
}

// contains holds where taking a part out of a column's text changes that. So no character of the part is a wildcard.
func contains(c expr.Column, part string) sql.Condition {
	if part == "" {
		return sql.NotNull(column(c.Name))
	}
	text := datatype.Of(datatype.Text)
	whole := expr.Apply(expr.OpLower, text, expr.Column{Type: text, Nullable: true}.Ref(""))
	without := expr.Apply(expr.OpReplace, text, whole, expr.Apply(expr.OpLower, text, expr.Text(part)), expr.Text(""))
	asText := sql.Leaf(func(*expr.Node) sql.Value { return sql.ToText(column(c.Name), c.Type) })
	return sql.Ne(asText.Value(without), asText.Value(whole))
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
	return t.hasKeyIn(sql.Rows(a.timeline(t), f.conditions))
}

// hasKeyIn holds for a version whose key one of some rows has.
func (t Table) hasKeyIn(rows sql.Source) sql.Condition {
	key := sql.Idents(t.Key)
	return sql.Among{
		Key:   t.Pick(t.Key),
		Outer: key.Of(sql.Row).Values(),
		Inner: key.Of("k").Values(),
		Table: rows,
		Alias: "k",
	}
}

// ErrNoRow matches the error for a filter that no row meets at the time asked for.
var ErrNoRow = errors.New("no such row")

type absenceError string

func (e absenceError) Error() string      { return string(e) }
func (absenceError) Is(target error) bool { return target == ErrNoRow }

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
		return absenceError(fmt.Sprintf("%s has never had a %s", t.Address, subject))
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
	return absenceError(fmt.Sprintf("%s has no %s %s. It has one:%s", t.Address, subject, when, &lines))
}
