package erase

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"strings"
	"unicode"

	"github.com/chronoform/chronoform/executor/internal/conn"
)

// The state holds no rows, but an error message in it can quote a value.

// removeErrorsQuoting replaces each such message that quotes one of the texts which a query returns.
func removeErrorsQuoting(ctx context.Context, run *conn.Run, s conn.Session, query string) error {
	byRun, err := s.Store.Errors(ctx)
	if err != nil {
		return err
	}
	checkpoints := run.State().Checkpoints
	// quoting tells of each message whether it quotes a value.
	quoting := map[string]bool{}
	for _, message := range byRun {
		quoting[message] = false
	}
	for _, checkpoint := range checkpoints {
		for _, reason := range checkpoint.SetAside {
			quoting[reason] = false
		}
	}
	if len(quoting) == 0 {
		return nil
	}
	if err := findQuotes(ctx, s, query, quoting); err != nil {
		return err
	}

	replacement := fmt.Sprintf("the message has quoted a value that run %d erased", run.ID)
	for id, message := range byRun {
		if !quoting[message] {
			continue
		}
		if err := s.Store.ReplaceErrors(ctx, id, replacement); err != nil {
			return err
		}
	}
	for source, checkpoint := range checkpoints {
		reasons := maps.Clone(checkpoint.SetAside)
		for address, reason := range reasons {
			if quoting[reason] {
				reasons[address] = replacement
			}
		}
		if maps.Equal(reasons, checkpoint.SetAside) {
			continue
		}
		checkpoint.SetAside = reasons
		if err := s.Store.SaveCheckpoint(ctx, source, checkpoint); err != nil {
			return err
		}
	}
	return nil
}

func findQuotes(ctx context.Context, s conn.Session, query string, quoting map[string]bool) error {
	folded := map[string]string{}
	for message := range quoting {
		folded[message] = words(message)
	}
	return s.Query(ctx, query, func(r *sql.Rows) error {
		names, err := r.Columns()
		if err != nil {
			return err
		}
		values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := r.Scan(targets...); err != nil {
			return err
		}
		for _, value := range values {
			quote := shortened(words(value.String))
			for message, text := range folded {
				if strings.TrimSpace(quote) != "" && strings.Contains(text, quote) {
					quoting[message] = true
					delete(folded, message)
				}
			}
		}
		return nil
	})
}

// words returns a text's letters and digits in lower case, with a space before and after each word. So a value is found
// however a message has quoted it, and 7 is not found in 17.
func words(text string) string {
	unescaped := strings.NewReplacer(`\n`, " ", `\t`, " ", `\r`, " ").Replace(text)
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return " " + strings.Join(strings.FieldsFunc(strings.ToLower(unescaped), isSeparator), " ") + " "
}

// shortened keeps as much of a value as any message shows of it.
func shortened(text string) string {
	const surelyShown = 30
	runes := []rune(text)
	return string(runes[:min(len(runes), surelyShown)])
}
