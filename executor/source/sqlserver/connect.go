package sqlserver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/azuread"
	"github.com/microsoft/go-mssqldb/msdsn"
)

const (
	// parallelReads bounds the connections that read tables.
	parallelReads = 4
	// connectTimeout allows for a serverless database that has to wake up.
	connectTimeout = 90 * time.Second
	// sessionSettings lets the application win any deadlock, and ends a wait for a lock after a minute.
	sessionSettings = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET DEADLOCK_PRIORITY LOW; " +
		"SET LOCK_TIMEOUT 60000; SET TEXTSIZE 2147483647"
)

// errUnreadableURL stands in for the parser's errors, which quote the text.
var errUnreadableURL = errors.New("url is not a SQL Server connection string; " +
	"write sqlserver://user:password@host:1433?database=name, " +
	"with characters such as @ / ? # in the password percent-encoded, " +
	"and check its settings and the files that they name")

// passwordSetting is found in another value where a separator is missing.
var passwordSetting = regexp.MustCompile(`(?i)(password|pwd)\s*=`)

// defaultSettings are those in which Chronoform differs from the driver.
var defaultSettings = map[string]string{msdsn.Encrypt: "true", msdsn.AppName: "chronoform"}

// connectionString checks the user's text, and adds the default settings.
func connectionString(text string) (string, error) {
	u, err := url.Parse(text)
	isURL := strings.HasPrefix(text, "sqlserver://")
	if isURL && (err != nil || hasUnescapedPassword(u)) {
		return "", errUnreadableURL
	}
	config, err := msdsn.Parse(text)
	if err != nil || config.Database == "" {
		return "", errUnreadableURL
	}
	if passwordSetting.MatchString(config.Host + config.Instance + config.User + config.Database) {
		return "", errUnreadableURL
	}
	for _, name := range []string{msdsn.Timezone, msdsn.GuidConversion} {
		if _, isSet := config.Parameters[name]; isSet {
			return "", fmt.Errorf("url sets %q, which would change values as they are read; remove it", name)
		}
	}
	for name, value := range defaultSettings {
		if _, isSet := config.Parameters[name]; isSet {
			continue
		}
		if isURL {
			u.RawQuery += "&" + url.QueryEscape(name) + "=" + value
			text = u.String()
		} else {
			text = strings.TrimRight(text, "; \t\r\n") + ";" + name + "=" + value
		}
	}
	// An unclosed quote swallows the settings that were added.
	if config, err = msdsn.Parse(text); err != nil || config.Parameters[msdsn.Encrypt] == "" {
		return "", errors.New(`url has an unclosed quote; put a value with " or ; in double quotes ` +
			`and double its own, or use the form sqlserver://`)
	}
	return text, nil
}

// hasUnescapedPassword reports whether the password has one of / ? #. A part of it would then be read, and shown,
// as the address.
func hasUnescapedPassword(u *url.URL) bool {
	firstParameter, _, _ := strings.Cut(u.RawQuery, "=")
	return strings.Contains(u.EscapedPath()+u.EscapedFragment(), "@") ||
		u.User == nil && strings.Contains(firstParameter, "@")
}

// connect makes sure that the server answers.
func (s *Source) connect(ctx context.Context) (err error) {
	if s.db == nil {
		if s.db, err = openPool(s.block.URL.Reveal()); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err = s.db.PingContext(ctx)
	switch {
	case err == nil:
		return nil
	case isTLSFailure(err):
		return fmt.Errorf("%w\n\nConnections are encrypted and verified by default. "+
			"Name the server's or its issuer's certificate with certificate=FILE.pem in url. "+
			"On a network that you trust, TrustServerCertificate=true or encrypt=disable will do", err)
	}
	return fmt.Errorf("%w\n\nCheck url, and that the server is up and lets this login into the database", err)
}

// isTLSFailure goes by the text, since the driver gives these errors no type.
func isTLSFailure(err error) bool {
	return strings.Contains(err.Error(), "TLS Handshake") || strings.Contains(err.Error(), "support encryption")
}

func openPool(userText string) (*sql.DB, error) {
	text, err := connectionString(userText)
	if err != nil {
		return nil, err
	}
	connector, err := azuread.NewConnector(text) // It makes SQL logins too.
	if err != nil {
		return nil, errors.New("the Entra settings in url are incomplete; " +
			"check fedauth, and the user id, password or client id that it needs")
	}
	connector.SessionInitSQL = sessionSettings
	db := sql.OpenDB(keptSessions{connector})
	db.SetMaxIdleConns(parallelReads)
	db.SetConnMaxIdleTime(time.Minute) // A plan may await approval for longer than a firewall keeps a connection.
	return db, nil
}

// keptSessions makes connections that keep their settings. The driver's own are reset at each use, which takes a
// round trip.
type keptSessions struct{ *mssql.Connector }

type keptSession struct{ *mssql.Conn }

// Connect implements driver.Connector.
func (c keptSessions) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return keptSession{conn.(*mssql.Conn)}, nil
}

// ResetSession implements driver.SessionResetter.
func (s keptSession) ResetSession(context.Context) error {
	if !s.IsValid() {
		return driver.ErrBadConn
	}
	return nil
}
