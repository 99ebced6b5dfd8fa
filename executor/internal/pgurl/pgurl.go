// Package pgurl reads PostgreSQL connection strings so that no error shows their password.
//
// Of the project it may import only hclspec.
package pgurl

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/chronoform/chronoform/hclspec"
)

const connectTimeout = 20 * time.Second

// errUnreadable stands in for the parser's errors, which quote the text.
var errUnreadable = errors.New("url is not a PostgreSQL connection string; " +
	"write postgres://user:password@host:5432/database, " +
	"with characters such as @ / ? # in the password percent-encoded, " +
	"and check its settings and the files that they name")

// Parse returns the settings of an ordinary connection.
func Parse(secret hclspec.Secret) (*pgx.ConnConfig, error) {
	text := secret.Reveal()
	if hasUnescapedPassword(text) {
		return nil, errUnreadable
	}
	config, err := pgx.ParseConfig(text)
	// A setting without a value takes the next one as its value, as in "user= password=secret".
	if err != nil || strings.Contains(config.User+config.Database+config.Host, "password=") {
		return nil, errUnreadable
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	delete(config.RuntimeParams, "replication")
	return config, nil
}

// hasUnescapedPassword reports whether a URL seems to have one of / ? # in its password. That would be read, and shown,
// as a part of the address.
func hasUnescapedPassword(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return false
	}
	return strings.Contains(u.EscapedPath()+u.EscapedFragment(), "@") ||
		u.Path == "" && strings.Contains(u.RawQuery, "@")
}

// Hide replaces a connection's error that names an unknown setting, which may be a password's tail.
func Hide(err error) error {
	const undefinedObject, invalidName = "42704", "42602"
	if code := Code(err); code == undefinedObject || code == invalidName {
		return errUnreadable
	}
	return err
}
