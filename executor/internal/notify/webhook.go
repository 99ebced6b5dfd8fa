package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
)

// payload is what Slack's incoming webhooks take. They pass over the facts.
type payload struct {
	Text   string `json:"text"`
	Markup bool   `json:"mrkdwn"`
	Unfurl bool   `json:"unfurl_links"`
	Facts
}

// slackText keeps text from being a mention or a link.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// client follows no redirect. That would turn the POST into a GET, and report success for a message that was dropped.
var client = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func post(ctx context.Context, address hclspec.Secret, m Message) error {
	body, err := json.Marshal(payload{Text: slackText.Replace(m.Subject + "\n\n" + m.Body), Facts: m.Facts})
	if err != nil {
		return err
	}
	status, err := postOnce(ctx, address, body)
	for _, pause := range []time.Duration{500 * time.Millisecond, 2 * time.Second} {
		if status != http.StatusTooManyRequests && status < http.StatusInternalServerError {
			break
		}
		time.Sleep(pause)
		status, err = postOnce(ctx, address, body)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok { // Its own message has the URL, which is a secret.
		return failure.Err
	}
	if err == nil && status >= http.StatusMultipleChoices {
		return fmt.Errorf("the server answers %d %s", status, http.StatusText(status))
	}
	return err
}

func postOnce(ctx context.Context, address hclspec.Secret, body []byte) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.Reveal(), bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
