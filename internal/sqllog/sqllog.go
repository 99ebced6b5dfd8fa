// Package sqllog writes each statement that is sent to a server to slog's default logger, at the level debug.
//
// A record has no literal of the statement and no text of its error, since those can hold secrets and captured values.
//
// The package imports only the standard library.
package sqllog

import (
	"context"
	"log/slog"
	"regexp"
	"time"
)

// Syntax tells how names, literals and comments are written.
type Syntax int

// The syntaxes. Standard is that of DuckDB and PostgreSQL.
const (
	Standard Syntax = iota
	Snowflake
	TSQL
)

// Target is what statements are sent to.
type Target struct {
	// Name is as in "source.shop" or "warehouse snowflake".
	Name   string
	Syntax Syntax
	// Code, if not nil, returns the server's code for an error, or "".
	Code func(error) string
}

// Enabled reports whether statements are logged.
func Enabled(ctx context.Context) bool { return slog.Default().Enabled(ctx, slog.LevelDebug) }

// Write logs a statement that has ended. ID is the server's for it or for its session; it may be empty.
func (t Target) Write(ctx context.Context, statement string, started time.Time, id string, err error) {
	if !Enabled(ctx) {
		return
	}
	attributes := []slog.Attr{slog.String("target", t.Name), slog.Duration("duration", time.Since(started))}
	if id != "" {
		attributes = append(attributes, slog.String("id", id))
	}
	if err != nil {
		attributes = append(attributes, slog.Bool("failed", true))
	}
	if err != nil && t.Code != nil && t.Code(err) != "" {
		attributes = append(attributes, slog.String("code", t.Code(err)))
	}
	slog.LogAttrs(ctx, slog.LevelDebug, "statement", append(attributes, slog.String("sql", t.mask(statement)))...)
}

// The patterns match a quoted name, which stays, or else a literal or a comment. A dollar quote, and a literal that is
// not closed, take all the rest. So does a comment that may be nested.
const (
	name    = `(?s)"(?:[^"]|"")*"`
	plain   = `'(?:[^']|'')*'`
	escaped = `'(?:[^'\\]|\\.|'')*'`
	others  = `|--[^\r\n]*|/\*[^*/]*\*/|(?:/\*|').*`
	dollars = `|\$\w*\$.*`
)

var tokens = map[Syntax]*regexp.Regexp{
	Standard:  regexp.MustCompile(name + `|(?i:\be)` + escaped + `|` + plain + dollars + others),
	Snowflake: regexp.MustCompile(name + `|` + escaped + `|//[^\r\n]*` + dollars + others),
	TSQL:      regexp.MustCompile(name + `|\[(?:[^\]]|\]\])*\]|` + plain + others),
}

func (t Target) mask(statement string) string {
	return tokens[t.Syntax].ReplaceAllStringFunc(statement, func(match string) string {
		if match[0] == '"' || match[0] == '[' {
			return match
		}
		return "?"
	})
}
