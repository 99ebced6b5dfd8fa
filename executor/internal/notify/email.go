package notify

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/chronoform/chronoform/hclspec"
)

func mailTo(ctx context.Context, block *hclspec.Notify, m Message) error {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(block.From)
	message.ToMailAddress(block.To...)
	message.Subject(strings.Join(strings.Fields(m.Subject), " "))
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(mail.TypeTextPlain, m.Body)
	server, err := url.Parse(block.URL.Reveal())
	if err != nil {
		return errors.New("smtp is not a URL")
	}
	client, err := mail.NewClient(server.Hostname(), connection(server)...)
	if err != nil {
		return err
	}
	return client.DialAndSendWithContext(ctx, message)
}

// connection uses TLS wherever it is offered, and insists on it before a password leaves this machine.
func connection(server *url.URL) []mail.Option {
	host := server.Hostname()
	isLocal := host == "localhost" || net.ParseIP(host).IsLoopback()
	options := []mail.Option{mail.WithTimeout(deliveryTimeout), mail.WithTLSPolicy(mail.TLSOpportunistic)}
	defaultPort := mail.DefaultPortTLS
	switch {
	case server.Scheme == "smtps":
		options = append(options, mail.WithSSL())
		defaultPort = mail.DefaultPortSSL
	case server.User != nil && !isLocal:
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if server.User != nil {
		password, _ := server.User.Password()
		auth := &login{user: server.User.Username(), password: password, host: host}
		options = append(options, mail.WithSMTPAuthCustom(auth))
	}
	port, _ := strconv.Atoi(server.Port()) // It is digits, or absent.
	return append(options, mail.WithPort(cmp.Or(port, defaultPort)))
}

// login takes PLAIN or, where only that is offered, LOGIN. The library's own choice has neither on a local relay
// without TLS.
type login struct {
	smtp.Auth
	user, password, host string
}

func (l *login) Start(server *smtp.ServerInfo) (string, []byte, error) {
	const allowUnencrypted = true // The function connection has required TLS unless the server is local.
	if slices.Contains(server.Auth, "PLAIN") {
		l.Auth = smtp.PlainAuth("", l.user, l.password, l.host, allowUnencrypted)
	} else {
		l.Auth = smtp.LoginAuth(l.user, l.password, l.host, allowUnencrypted)
	}
	return l.Auth.Start(server)
}
