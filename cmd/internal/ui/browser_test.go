package ui_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// tab is a page in a headless Chromium. Its test fails on any error or warning in the console.
type tab struct {
	t    *testing.T
	ctx  context.Context
	site site
}

// newTab starts a browser. Console messages that have one of the expected texts are let pass.
func newTab(t *testing.T, s site, expected ...string) *tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("Chromium is not installed: run make test, or put chromium on the PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium),
		chromedp.WindowSize(1280, 800),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Env("TZ=Pacific/Auckland"), // No page may show the browser's own time.
	)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	b := &tab{t: t, ctx: ctx, site: s}
	messages := chromedp.Console(ctx)
	t.Cleanup(func() {
		const last = "The test has ended."
		evaluate[bool](b, "console.log(%q), true", last)
		for m, err := range messages {
			if err != nil || m.Text == last {
				b.must(err)
				return
			}
			if !slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(m.Text, text) }) {
				t.Errorf("the console has %s, at %s", m, m.URL)
			}
		}
	})
	return b
}

func (b *tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// evaluate returns the value of a JavaScript expression, which is given as a format.
func evaluate[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	b.must(err)
	return value
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, actions...))
}

// leave does what leads to another page, and waits until that has all its parts. It must fit the window's width.
func (b *tab) leave(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, actions...)
	b.must(err)
	b.await(`document.readyState === "complete" && !/(the graph|the changes)…/.test(document.body.textContent)`)
	if !evaluate[bool](b, "document.documentElement.scrollWidth <= innerWidth") {
		b.t.Errorf("%s is wider than the window", b.url())
	}
}

// await waits until a JavaScript expression is true, also while the page is replaced.
func (b *tab) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("waited in vain for %s (%v) on:\n%s", condition, err, b.text("main"))
		}
	}
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.leave(chromedp.Navigate(string(b.site) + path))
}

// find fails the test unless the page has a match for a selector, for which the browser would else wait.
func (b *tab) find(selector string) chromedp.CSS {
	b.t.Helper()
	if !evaluate[bool](b, "!!document.querySelector(%q)", selector) {
		b.t.Fatalf("%s has no %s", b.url(), selector)
	}
	return chromedp.CSS(selector)
}

// follow clicks a link or a button.
func (b *tab) follow(selector string) {
	b.t.Helper()
	b.leave(chromedp.Click(b.find(selector)))
}

// enter replaces the text of a field by typing, and presses Enter.
func (b *tab) enter(selector, text string) {
	b.t.Helper()
	b.choose(selector, "")
	b.leave(chromedp.SendKeys(b.find(selector), text+kb.Enter))
}

func (b *tab) choose(selector, value string) {
	b.t.Helper()
	evaluate[string](b, "document.querySelector(%q).value = %q", b.find(selector), value)
}

// back presses the back button. The page may come from the browser's memory, so there is no response to wait for.
func (b *tab) back() {
	b.t.Helper()
	left := b.url()
	evaluate[bool](b, "history.back(), true")
	b.await(fmt.Sprintf(`location.href !== %q && document.readyState === "complete"`, left))
}

func (b *tab) url() string { return evaluate[string](b, "location.href") }

// each returns the value of a JavaScript expression for each match, which it knows as e.
func (b *tab) each(selector, expression string) []string {
	b.t.Helper()
	return evaluate[[]string](b, "[...document.querySelectorAll(%q)].map((e) => %s)", selector, expression)
}

// text returns that of all matches, with single spaces.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(strings.Join(b.each(selector, "e.textContent"), " ")), " ")
}

// rows returns some cells of each match, counted from 0 and joined by |. A changed cell has only its new value.
func (b *tab) rows(selector string, cells ...int) []string {
	b.t.Helper()
	list, _ := json.Marshal(cells) // They are numbers.
	const values = `%s.map((i) => (e.cells[i].querySelector("ins") ?? e.cells[i]).textContent).join("|")`
	return b.each(selector+":not([hidden])", fmt.Sprintf(values, list))
}
