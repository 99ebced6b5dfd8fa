package hclspec

import (
	"net/mail"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// NotifyType is the first label of a notify block.
type NotifyType string

// The notify types.
const (
	Email   NotifyType = "email"
	Webhook NotifyType = "webhook"
)

// Event is something about an apply that a notify block can ask for.
type Event string

// The events.
const (
	OnFailure  Event = "failure"
	OnNewTable Event = "new_table"
	OnWarning  Event = "warning"
	OnSuccess  Event = "success"
)

// Notify is a notify block.
type Notify struct {
	Block
	Type NotifyType
	// URL is the SMTP server's or the webhook's. If it is empty, nothing is sent.
	URL  Secret
	From *mail.Address
	To   []*mail.Address
	On   []Event
	// Unset holds an error for each variable that the block needs and that has no value.
	Unset hcl.Diagnostics
}

func (n *Notify) String() string { return "notify." + string(n.Type) + "." + n.Name }

// notifySyntax is what differs between the types of notify blocks.
type notifySyntax struct {
	attributes []string
	// urlAttribute tells where to send, in a URL with one of the schemes.
	urlAttribute string
	schemes      []string
}

var notifySyntaxes = map[NotifyType]notifySyntax{
	Email: {
		attributes:   []string{"smtp!", "from!", "to!", "on"},
		urlAttribute: "smtp",
		schemes:      []string{"smtp", "smtps"},
	},
	Webhook: {
		attributes:   []string{"url!", "on"},
		urlAttribute: "url",
		schemes:      []string{"https", "http"},
	},
}

func (d *decoder) decodeNotify(block *hcl.Block) {
	notifyType, ok := typeLabel(d, block, "notify type", Email, Webhook)
	if !ok {
		return
	}
	syntax := notifySyntaxes[notifyType]
	b := d.readBody(block, syntax.attributes)
	n := &Notify{Type: notifyType}
	n.Unset = b.postpone(syntax.urlAttribute, "from", "to")
	n.URL = b.notifyURL(notifyType)
	if from := b.requiredText("from"); from != "" {
		n.From = b.mailbox("from", from)
	}
	n.To = b.recipients()
	n.On = b.events()
	n.Block = b.finish()
	sameAddress := func(other *Notify) bool { return other.Name == n.Name && other.Type == n.Type }
	if i := slices.IndexFunc(d.config.Notify, sameAddress); i >= 0 {
		d.errorf(block.DefRange, "Duplicate notify block",
			"One called %q is already declared at %s. Rename one.", n.Name, Place(d.config.Notify[i].DeclRange))
		return
	}
	d.config.Notify = append(d.config.Notify, n)
}

// notifyURL reads where to send. The whole URL is a secret, since a webhook's path is its credential.
func (b body) notifyURL(notifyType NotifyType) Secret {
	syntax := notifySyntaxes[notifyType]
	name := syntax.urlAttribute
	if !b.has(name) || b.isBlank(name) {
		return Secret{}
	}
	secret := b.secret(name)
	if written := secret.Reveal(); written != "" && !isNotifyURL(notifyType, written) {
		b.errorf(b.block.DefRange, "Invalid "+name,
			"%s must be a URL that starts with %s:// or %s:// and a host. "+
				"Percent-encode any special character in a password.", name, syntax.schemes[0], syntax.schemes[1])
	}
	return secret
}

func isNotifyURL(notifyType NotifyType, written string) bool {
	u, err := url.Parse(written)
	if err != nil || !slices.Contains(notifySyntaxes[notifyType].schemes, u.Scheme) || u.Hostname() == "" {
		return false
	}
	endsAtHost := u.RawQuery == "" && len(u.Path) <= 1
	return notifyType == Webhook || endsAtHost
}

func (b body) recipients() (to []*mail.Address) {
	list, known := b.texts("to")
	for _, written := range list {
		to = append(to, b.mailbox("to", written))
	}
	if known && len(list) == 0 {
		b.errorf(b.rangeOf("to"), "No recipient", "List at least one address.")
	}
	return to
}

func (b body) mailbox(attribute, written string) *mail.Address {
	address, err := mail.ParseAddress(written)
	if err != nil || strings.ContainsAny(written, "\r\n") {
		b.errorf(b.rangeOf(attribute), "Invalid address",
			`%q is not one mail address. Write it like "data@example.com" or "Data team <data@example.com>".`, written)
	}
	return address
}

func (b body) events() (events []Event) {
	list, known := b.texts("on")
	if !known {
		return []Event{OnFailure, OnNewTable}
	}
	for _, written := range list {
		event := oneOf(b.decoder, written, b.rangeOf("on"), "event", OnFailure, OnNewTable, OnWarning, OnSuccess)
		events = append(events, event)
	}
	return events
}
