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
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	options, port := []mail.Option{mail.WithTimeout(patience), mail.WithTLSPolicy(mail.TLSOpportunistic)}, mail.DefaultPortTLS
	if server.Scheme == "smtps" {
		options, port = append(options, mail.WithSSL()), mail.DefaultPortSSL
	} else if server.User != nil && !local {
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if password, _ := server.User.Password(); server.User != nil {
		options = append(options, mail.WithSMTPAuthCustom(&login{user: server.User.Username(), password: password, host: host}))
	}
	written, _ := strconv.Atoi(server.Port()) // It is digits, or absent.
	return append(options, mail.WithPort(cmp.Or(written, port)))
}

// login takes PLAIN or, where only that is offered, LOGIN. The library's own choice has neither on a local relay without TLS.
type login struct {
	smtp.Auth
	user, password, host string
}

func (l *login) Start(server *smtp.ServerInfo) (string, []byte, error) {
	const checkedAlready = true // By connection, which knows all loopback addresses.
	if l.Auth = smtp.PlainAuth("", l.user, l.password, l.host, checkedAlready); !slices.Contains(server.Auth, "PLAIN") {
		l.Auth = smtp.LoginAuth(l.user, l.password, l.host, checkedAlready)
	}
	return l.Auth.Start(server)
}
