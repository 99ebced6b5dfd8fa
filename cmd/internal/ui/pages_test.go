package ui_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/chronoform/chronoform/internal/harness"
)

var browsed = []harness.Warehouse{harness.DuckDB, harness.Postgres}

// TestPagesShowWhatTheCommandsPrint walks through all pages, each part from where the last has ended.
func TestPagesShowWhatTheCommandsPrint(t *testing.T) {
	harness.On(t, browsed, func(t *testing.T, w harness.Warehouse) {
		p := newShop(t, w)
		b := newTab(t, serve(p))
		b.open("")
		for _, use := range []func(*harness.Project, *tab){
			useOverview, useGraph, useRows, useChart, useCompare, useRow, useQuality, useAbout,
		} {
			use(p, b)
		}
	})
}

func expectInOrder(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the page has:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// zoned adds the zone to the time at the end of each row.
func zoned(rows []string) []string {
	for i := range rows {
		rows[i] += " UTC"
	}
	return rows
}

func useOverview(p *harness.Project, b *tab) {
	harness.Contains(b.t, b.text("#concerns"), "Check fails staging.orders The check c fails for 9 rows, since run 2.")
	status := printed(p, "address complete_through", "status")
	// The table whose check fails comes first.
	expectInOrder(b.t, b.rows("#tables tbody tr", 0, 2), zoned([]string{status[1], status[0], status[2]})...)
	expectInOrder(b.t, b.rows("#runs tbody tr", 0, 4, 5, 6), printed(p, "run command tables rows_captured", "runs")...)

	b.follow("#runs a")
	steps := printed(p, "address action rows_read rows_inserted rows_deleted", "runs", "2")
	expectInOrder(b.t, b.rows("#steps tbody tr", 0, 1, 3, 4, 5), steps...)
	b.back()

	b.do(chromedp.KeyEvent("/"))
	b.choose("#find:focus", "")
	b.do(chromedp.KeyEvent("tot"))
	b.leave(chromedp.Navigate(b.url()))
	expectInOrder(b.t, b.rows("#tables tbody tr", 0), "serving.totals")
}

func useGraph(_ *harness.Project, b *tab) {
	edges := func() []string { return b.each("#canvas path", `e.dataset.from + " " + e.dataset.to`) }
	b.follow(`.bar [href="graph"]`)
	harness.ExpectRows(b.t, slices.Sorted(slices.Values(edges())),
		"source.erp staging.notes", "source.erp staging.orders", "staging.orders serving.totals")
	expectInOrder(b.t, b.each(".node.warning", "e.dataset.address"), "staging.orders")

	b.do(chromedp.SendKeys(b.find("#find"), "orders"))
	expectInOrder(b.t, b.each(".node:not(.dimmed)", "e.dataset.address"), "staging.orders")
	b.leave(chromedp.KeyEvent(kb.Enter))
	expectInOrder(b.t, edges(), "source.erp staging.orders", "staging.orders serving.totals")
	harness.Contains(b.t, b.text("#scope"), "staging.orders has 1 ancestor and 1 reader.")
	b.follow("#open")
}

func useRows(p *harness.Project, b *tab) {
	shown := func() []string { return b.rows("#rows tbody tr", 0, 1, 2) }
	orders := func(rest string, flags ...string) []string {
		return printed(p, "id customer amount", append([]string{"query", "SELECT * FROM orders " + rest}, flags...)...)
	}
	expectInOrder(b.t, shown(), orders("ORDER BY id LIMIT 50")...)
	harness.Contains(b.t, b.text(".pager"), "1–50 of 108")

	b.enter("[name=at]", "2024-01-04")
	b.follow("[rel=next]")
	expectInOrder(b.t, shown(), orders("ORDER BY id LIMIT 50 OFFSET 50", "-at", "2024-01-04")...)
	harness.Contains(b.t, b.text("#trust"), "Complete")

	b.choose("select[name=column]", "customer")
	b.choose("select[name=comparison]", "is not")
	b.enter("[aria-label=Value]", "c1")
	b.choose("select[name=column]", "id")
	b.choose("select[name=comparison]", "is at most")
	b.enter("[aria-label=Value]", "70")
	b.follow("#rows th:nth-child(3) a")
	ascending := shown()
	b.follow("#rows th:nth-child(3) a")
	all := orders("WHERE customer <> 'c1' AND id <= 70 ORDER BY amount DESC NULLS LAST", "-at", "2024-01-04")
	expectInOrder(b.t, shown(), all[:50]...)
	download := site(b.each("#download", "e.href")[0]).get(b.t, "")
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(download.body), ",", "|"), "\n")
	expectInOrder(b.t, lines, append([]string{"\uFEFFid|customer|amount"}, all...)...)

	b.back()
	expectInOrder(b.t, shown(), ascending...)
	b.follow(".chip")
	harness.Contains(b.t, b.text(".pager"), "of 71")

	b.enter("[name=at]", "2024-02-01 13:00+01:00")
	harness.Contains(b.t, b.text("#trust")+b.text(".notice"), "Provisional", "2024-01-04 23:59:59 UTC")
	expectInOrder(b.t, b.each("[name=at]", "e.value"), "2024-02-01 12:00:00")
	b.enter("[name=at]", "2023-01-01")
	harness.Contains(b.t, b.text("main"), "No row meets the filters")
}

// inChart returns the place on the screen that is so far along the chart.
func inChart(b *tab, share float64) (x, y float64) {
	box := evaluate[struct{ X, Y, Width float64 }](b,
		`(({x, y, width}) => ({X: x, Y: y, Width: width}))(document.querySelector(".u-over").getBoundingClientRect())`)
	return box.X + share*box.Width, box.Y + 10
}

func useChart(_ *harness.Project, b *tab) {
	b.open("rows?table=orders")
	b.site.get(b.t, "turnover.json?table=orders").expect(b.t, 200,
		`"times":[1704067200,1704240000,1704412800],"started":[120,40,0],"ended":[0,40,12]`)
	b.leave(chromedp.MouseClickXY(inChart(b, 0.37)))
	harness.Contains(b.t, b.each("[name=at]", "e.value")[0], "2024-01-02 1")
}

func useCompare(p *harness.Project, b *tab) {
	b.follow(`.tabs [href^="compare"]`)
	fromX, y := inChart(b, 0.37)
	toX, _ := inChart(b, 0.99)
	b.leave(chromedp.DragAndDropXY(fromX, y, toX, y))
	instants := b.each(".instant", "e.value")
	diff := []string{"diff", "orders", "-from", instants[0], "-to", instants[1]}
	expectInOrder(b.t, b.rows("#differences tbody tr", 0, 1), printed(p, "_action id", diff...)...)
	harness.Contains(b.t, b.text("#counts"), "0 added 36 changed 12 deleted")
	var changed []string
	for _, row := range printed(p, "_action old_amount new_amount", diff...) {
		if values, isChanged := strings.CutPrefix(row, "changed|"); isChanged {
			changed = append(changed, strings.ReplaceAll(values, "|", " "))
		}
	}
	expectInOrder(b.t, b.each("#differences td.changed", "e.textContent"), changed...)
}

func useRow(p *harness.Project, b *tab) {
	b.open("rows?table=totals")
	b.follow("#rows tbody tr:nth-child(6) a")
	history := printed(p, "_action total active_from", "history", "totals", "customer=c5")
	expectInOrder(b.t, b.rows("#versions tbody tr", 1, 2, 0), zoned(history)...)

	b.follow(".axis .version:nth-of-type(2) rect")
	trace := printed(p, "part file file_row", "trace", "totals", "customer=c5", "-at", "2024-01-03", "-limit", "10")
	var want []string
	for _, row := range trace {
		if fields := strings.Split(row, "|"); fields[1] != "" {
			want = append(want, fields[1]+" row "+fields[2])
		}
	}
	expectInOrder(b.t, b.each(".entry code", "e.textContent"), want...)

	b.follow("#cause ul a")
	harness.Contains(b.t, b.text("h1")+b.text("h2.key"), "staging.orders", "id 12")
	expectInOrder(b.t, b.rows("#versions tbody tr", 1, 3), "added|12", "changed|1012", "deleted|")
}

func useQuality(p *harness.Project, b *tab) {
	b.follow(`.bar [href="quality"]`)
	var want []string
	for _, action := range []string{"added", "changed", "deleted"} {
		counts := make([]string, 14)
		query := fmt.Sprintf("SELECT extract(day FROM changed_on)::int AS d, %s AS n FROM _chronoform.staging_changes "+
			"WHERE address = 'staging.orders' AND %[1]s > 0", action)
		for _, row := range printed(p, "d n", "query", query) {
			counts[8+row[0]-'0'] = row[2:] // The last column is January 5.
		}
		want = append(want, counts...)
	}
	expectInOrder(b.t, b.each("#activity tbody:nth-of-type(2) td", "e.textContent"), want...)
	expectInOrder(b.t, b.rows("#checks tbody tr", 0, 1, 3), printed(p, "check table failing_rows", "check")...)

	b.follow("#checks a")
	expectInOrder(b.t, b.rows("#results tbody tr", 0, 2, 3), "2|Fails|9", "1|Passes|0")
	failing := printed(p, "id amount", "query", "SELECT * FROM orders WHERE amount >= 1090 ORDER BY id")
	expectInOrder(b.t, b.rows("#failing tbody tr", 0, 1), failing...)
	b.find("#failures canvas")
	b.follow("#failing a")
	harness.Contains(b.t, b.text("h2.key"), "id 90")
}

func useAbout(p *harness.Project, b *tab) {
	b.follow(`.tabs [href^="about"]`)
	expectInOrder(b.t, b.rows("#columns tbody tr", 0, 1), "id|bigint", "customer|text", "amount|bigint")
	facts := b.each("#facts dd", "e.textContent")
	expectInOrder(b.t, []string{facts[2] + "|" + facts[3]}, printed(p, "rows versions", "status", "orders")[0])
	harness.Contains(b.t, b.text(".lead, #inputs, #readers, #definition"),
		"What was ordered.", "source.erp serving.totals", `staging "orders" {`)
}

func TestMarkupStaysText(t *testing.T) {
	values := []string{
		`<script>console.error("ran")</script>`,
		`"><img src=x onerror=console.error(1)>`,
		`'); DROP TABLE staging.t; --`,
		`</td></table>&amp;{{.}}`,
		`a&key=b#c%41+\`,
		`"NULL"`,
		"NULL",
		" spaced  \u202e",
		"javascript:console.error(2)",
	}
	const description = `<b onmouseover="x">bold</b> & more`
	harness.On(t, browsed, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w,
			harness.Staging("t", `"k"`, fmt.Sprintf("description = %q", description),
				fmt.Sprintf("column_descriptions = { v = %q }", description)),
			harness.Check("staging.t", `assert = v == "<i>"`, `severity = "warn"`))
		var rows []string
		for i, value := range values {
			text := "'" + strings.ReplaceAll(value, "'", "''") + "'"
			rows = append(rows,
				fmt.Sprintf("('I', DATE '2024-01-01', %d, %s, 'old')", i, text),
				fmt.Sprintf("('U', DATE '2024-01-02', %d, %s, %[2]s)", i, text))
		}
		p.Parquet("t-<u>.parquet", "FROM (VALUES "+strings.Join(rows, ", ")+") v(_op, _time, n, k, v)")
		p.Apply()
		p.File("t-2.csv", "_op,_time,n,k,v", "<i>x</i>,2024-01-03,0,a,b")
		p.Fails("<i>x</i>")

		b := newTab(t, serve(p))
		for path, text := range map[string]string{
			"":                         "<i>x</i>",
			"run?id=2":                 "<i>x</i>",
			"about?table=t":            description,
			"quality":                  `v == "<i>"`,
			"check?name=c":             values[0],
			"compare?table=t":          values[1],
			"graph?focus=<i>&q=\"><i>": "There is no <i>.",
		} {
			b.open(path)
			harness.Contains(t, b.text("main"), text)
			expectInOrder(t, b.each("main :is(script, img, u, [onmouseover]), main i:not(.strip i)", "e.outerHTML"))
		}

		b.open("rows?table=t&sort=n")
		expectInOrder(t, b.rows("#rows tbody tr", 1), values...)
		for i, link := range b.each("#rows tbody a", "e.href") {
			b.leave(chromedp.Navigate(link))
			expectInOrder(t, b.each("h2.key .value, #versions ins", "e.textContent"), values[i], values[i])
			harness.Contains(t, b.text("#cause"), "t-<u>.parquet row")
		}
		for _, value := range values[:5] {
			b.open("rows?table=t&column=v&comparison=contains&value=" + url.QueryEscape(value))
			b.follow("#add-filter") // The form must send its filter back whole.
			expectInOrder(t, b.rows("#rows tbody tr", 1), value)
		}
	})
}

func TestBlindTimeAndComparisonsWithTheSource(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)", harness.Staged("t"))
	s.Apply()
	s.DB.Exec("SELECT pg_drop_replication_slot($$" + s.Slots("slot_name")[0] + "$$)")
	time.Sleep(time.Second) // A blind interval is not blind at its ends.
	unseen := time.Now().UTC().Format(time.DateTime)
	time.Sleep(time.Second)
	s.DB.Exec("INSERT INTO t VALUES (2)")
	s.Resync("source.shop")
	s.Must(chronoform(s.Project, "verify", "-source").Run())

	b := newTab(t, serve(s.Project))
	b.open("")
	blind := printed(s.Project, "blind_intervals", "status")[0]
	ends := strings.Split(strings.ReplaceAll(b.rows("#blind tbody tr", 1, 2)[0], " UTC", ""), "|")
	harness.Contains(t, blind, ends...)

	b.open("rows?table=t&at=" + url.QueryEscape(unseen))
	harness.Contains(t, b.text("#trust")+b.text(".notice"), "Blind", "were not all seen")
	b.open("quality")
	expectInOrder(t, b.rows("#comparisons tbody tr", 0, 1, 3, 4, 5), "staging.t|Agrees|2|2|0")
}
