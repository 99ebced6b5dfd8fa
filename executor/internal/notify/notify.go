// Package notify delivers a message to the place that a notify block names.
//
// Of the project it may import only hclspec.
package notify

import (
	"context"
	"time"

	"github.com/chronoform/chronoform/hclspec"
)

// Message tells of one apply. Its text may hold anything, and stays text.
type Message struct {
	Subject string
	Body    string
	Facts   Facts
}

// Facts is what a program at a webhook can go by.
type Facts struct {
	Events    []hclspec.Event   `json:"events"`
	Warehouse string            `json:"warehouse"`
	Run       int64             `json:"run,omitempty"`
	Status    string            `json:"status"`
	Failed    []hclspec.Address `json:"failed,omitempty"`
	Recovered []hclspec.Address `json:"recovered,omitempty"`
	Created   []hclspec.Address `json:"created,omitempty"`
}

// deliveryTimeout bounds one delivery, with its retries.
const deliveryTimeout = 20 * time.Second

// Send delivers the message. Its error has no part of the URL but the host.
func Send(ctx context.Context, block *hclspec.Notify, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	if block.Type == hclspec.Email {
		return mailTo(ctx, block, m)
	}
	return post(ctx, block.URL, m)
}
