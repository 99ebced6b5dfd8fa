package hclspec

import (
	"net/mail"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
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
	// Unset holds an error for each variable that it needs and that has no value.
	Unset hcl.Diagnostics
}

func (d *decoder) decodeNotify(block *hcl.Block) {
	n := &Notify{Type: oneOf(d, block.Labels[0], block.LabelRanges[0], "notify type", Email, Webhook), On: []Event{OnFailure, OnNewTable}}
	if string(n.Type) != block.Labels[0] {
		return
	}
	place, schemes, attributes := "url", []string{"https", "http"}, []string{"url!", "on"}
	if n.Type == Email {
		place, schemes, attributes = "smtp", []string{"smtp", "smtps"}, []string{"smtp!", "from!", "to!", "on"}
	}
	b := d.open(block, attributes)
	if n.Unset = b.postpone(place, "from", "to"); b.has(place) && !b.isBlank(place) {
		n.URL = b.secret(place)
	}
	if written := n.URL.Reveal(); written != "" {
		if u, err := url.Parse(written); err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || n.Type == Email && (u.RawQuery != "" || len(u.Path) > 1) {
			d.errorf(block.DefRange, "Invalid "+place, "%s must be a URL that starts with %s:// or %s:// and a host. Percent-encode any special character in a password.",
				place, schemes[0], schemes[1])
		}
	}
	if from := b.requiredText("from"); from != "" {
		n.From = b.mailbox("from", from)
	}
	to, known := b.texts("to")
	for _, written := range to {
		n.To = append(n.To, b.mailbox("to", written))
	}
	if known && len(to) == 0 {
		d.errorf(b.rangeOf("to"), "No recipient", "List at least one address.")
	}
	if events, known := b.texts("on"); known {
		n.On = nil
		for _, event := range events {
			n.On = append(n.On, oneOf(d, event, b.rangeOf("on"), "event", OnFailure, OnNewTable, OnWarning, OnSuccess))
		}
	}
	n.Block = b.close()
	if i := slices.IndexFunc(d.config.Notify, func(other *Notify) bool { return other.Name == n.Name && other.Type == n.Type }); i >= 0 {
		d.errorf(block.DefRange, "Duplicate notify block", "One called %q is already declared at %s. Rename one.", n.Name, Place(d.config.Notify[i].DeclRange))
		return
	}
	d.config.Notify = append(d.config.Notify, n)
}

func (n *Notify) String() string { return "notify." + string(n.Type) + "." + n.Name }

func (b body) mailbox(attribute, written string) *mail.Address {
	address, err := mail.ParseAddress(written)
	if err != nil || strings.ContainsAny(written, "\r\n") {
		b.errorf(b.rangeOf(attribute), "Invalid address", `%q is not one mail address. Write it like "data@example.com" or "Data team <data@example.com>".`, written)
	}
	return address
}

// texts reads a list of strings, or one on its own.
func (b body) texts(name string) (list []string, known bool) {
	if b.has(name) && b.constants.evaluate(b.attrs[name].Expr).Type() == cty.String {
		value, known := b.value(name, cty.String)
		if !known {
			return nil, false
		}
		return []string{value.AsString()}, true
	}
	value, known := b.value(name, cty.List(cty.String))
	if known {
		for _, element := range value.AsValueSlice() {
			list = append(list, element.AsString())
		}
	}
	return list, known
}
