package ui_test

import (
	"context"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/chronoform/chronoform/cmd/internal/ui"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
)

func TestEachPageAnswers(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		s := serve(newShop(t, w))
		for path, want := range map[string]string{
			"":                           "fails for 9 rows",
			"graph":                      `data-inputs="staging.orders "`,
			"quality":                    ">120<",
			"check?name=c":               ">1117<",
			"run?id=2":                   "serving.totals",
			"about?table=orders":         "<dd>108</dd>",
			"compare?table=orders":       "12 deleted",
			"row?table=totals&key=c5":    "orders-3.parquet row",
			"turnover.json?table=orders": `"started":[120,40,0]`,

			"rows?table=orders&sort=amount&page=2&column=customer&comparison=contains&value=C": "51–100 of 108",
			"compare?table=orders&from=2023-01-01&page=3":                                      "101–108 of 108",
			"rows.csv?table=orders&column=amount&comparison=is&value=NULL":                     "\n4,c4,\n",
		} {
			s.get(t, path).expect(t, http.StatusOK, want)
		}
	})
}

func TestABadParameterGetsAClearPage(t *testing.T) {
	harness.On(t, browsed, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`))
		s := serve(p)
		s.get(t, "").expect(t, http.StatusOK, "There are no tables yet", "chronoform apply")
		p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,1")
		p.Apply()
		for path, want := range map[string]string{
			"no/such":                  "no page /no/such",
			"rows?table=tt":            `Did you mean "t"?<`,
			"rows?table=t&at=Tuesday":  `"Tuesday"`,
			"rows?table=t&page=-1":     "from 1 to 2000",
			"rows?table=t&sort=1%3B--": `no column "1;--"`,
			"rows?table=t&column=id":   "needs a column, a comparison and a value",
			"rows?table=%zz":           "is damaged",
			"rows?table=%00":           "is not text",
			"row?table=t":              "a key for each of [id]",
			"row?table=t&key=x":        `"x" is not a bigint`,
			"row?table=t&key=2":        "staging.t has never had a row",
			"check?name=x":             `no check "x"`,
			"run?id=9":                 "The last run is 1",
			"quality?until=0001-01-01": "no days around",
			"compare?table=t&from=2024-01-02&to=2024-01-01": "swap them",

			"rows?table=t&column=id&comparison=OR&value=1": `"OR" is not a comparison`,
		} {
			answer := s.get(t, path)
			harness.Contains(t, html.UnescapeString(answer.body), "This page cannot be shown", want)
			if answer.status/100 != 4 {
				t.Errorf("%s has the status %d", path, answer.status)
			}
		}
	})
}

func TestDownloadHoldsNoFormulaAndIsNeverCutShort(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`), harness.Staging("large", `"id"`))
	p.Parquet("t-1.parquet", `SELECT 'I' AS _op, DATE '2024-01-01' AS _time, * FROM (VALUES
(-6, '=1+1'), (-5, '@SUM(A1)'), (-4, ' -2'), (-3, 'a;+b'), (-2, e'a\t=b'), (-1, 'a=b-c')) v(id, v)`)
	p.Parquet("large-1.parquet", "SELECT 'I' AS _op, DATE '2024-01-01' AS _time, id FROM range(100001) r(id)")
	p.Apply()
	s := serve(p)
	download := s.get(t, "rows.csv?table=t&at=2024-01-02")
	expectInOrder(t, strings.Split(download.body, "\n"),
		"\uFEFFid,v", "-6,'=1+1", "-5,'@SUM(A1)", "-4,' -2", "-3,a;'+b", "-2,a\t'=b", "-1,a=b-c", "")
	harness.Contains(t, download.header.Get("Content-Disposition"), "staging.t at 2024-01-02 00.00.00 UTC.csv")

	s.get(t, "rows.csv?table=large").expect(t, http.StatusBadRequest, "at most 100,000 rows")
	s.get(t, "rows.csv?table=large&column=id&comparison=is+not&value=0").expect(t, http.StatusOK, "\n100000\n")
}

func TestPageWaitsOutAnApply(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	b := newTab(t, serve(p), "status of 503")
	p.Open(warehouse.Write, func(*executor.Project) {
		b.open("rows?table=t")
		harness.Contains(t, b.text("h1"), "The warehouse is being updated")
	})
	b.await(`document.querySelector("#turnover canvas")`)
	p.Apply() // The pages do not keep the file.
}

func TestApplyWaitsOutAPage(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	apply := chronoform(p, "apply", "-auto-approve")
	page := p.Twin()
	page.Options.Brief = true
	page.Open(warehouse.Read, func(*executor.Project) {
		p.Must(apply.Start())
		time.Sleep(5 * time.Second) // That is longer than a command waits for any other reader.
	})
	p.Must(apply.Wait())
	p.ExpectCounted()
}

func TestRequestEndsWithItsTimeOrItsConnection(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Postgres)
	holder, err := pgx.Connect(t.Context(), p.Postgres.URL())
	p.Must(err)
	defer holder.Close(t.Context()) //nolint:errcheck // It has changed nothing.
	_, err = holder.Exec(t.Context(), "BEGIN; LOCK staging.t")
	p.Must(err)
	const waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
	const noneWaiting = "SELECT 1 WHERE NOT EXISTS (" + waiting + ")"
	limited := func(limit time.Duration) site {
		config, _ := hclspec.Load(p.Dir, hclspec.Options{})
		server, err := ui.Listen(config, ui.Options{Listen: "127.0.0.1:0", TimeLimit: limit})
		p.Must(err)
		go server.Serve(t.Context()) //nolint:errcheck // It ends with the test.
		return site(server.URL())
	}

	limited(time.Second).get(t, "rows?table=t").expect(t, http.StatusGatewayTimeout, "did not answer within 1s")
	p.Postgres.Await(noneWaiting)

	ctx, hangUp := context.WithCancel(t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, string(limited(time.Hour))+"rows?table=t", nil)
	p.Must(err)
	go http.DefaultClient.Do(request) //nolint:errcheck // It gets no answer.
	p.Postgres.Await(waiting)
	hangUp()
	p.Postgres.Await(noneWaiting)
}

func TestNoPageShowsThePassword(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-battery"
	p := harness.NewCounter(t, harness.Postgres)
	address, err := url.Parse(p.Postgres.URL())
	p.Must(err)
	address.User = url.UserPassword(password, password) // The server's refusal names the user.
	p.UsePostgresAt(address.String())
	page := serve(p).get(t, "")
	page.expect(t, http.StatusInternalServerError, "The warehouse cannot be read", "(sensitive)")
	if strings.Contains(page.body, password) {
		t.Error(page.body)
	}
}

func TestWatchWaitsOutAPage(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	watch := p.Watch(executor.WatchOptions{})
	page := p.Twin()
	page.Options.Brief = true
	opened, err := page.TryOpen(warehouse.Read)
	p.Must(err)
	closed := make(chan error)
	time.AfterFunc(300*time.Millisecond, func() { closed <- opened.Close() })
	watch.Round(executor.RoundRun)
	p.Must(<-closed)
}
