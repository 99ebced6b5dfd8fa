package ui_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func export(p *harness.Project, dir string) (output string, err error) {
	text, err := chronoform(p, "ui", "-export", dir).CombinedOutput()
	return string(text), err
}

func TestExportOpensWithoutAServerAndHoldsNoValue(t *testing.T) {
	t.Parallel()
	const value = "Rosebud"
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`, `description = "People."`),
		harness.Staging("u", `"id"`),
		harness.Serving("select", "s", "from = staging.t", `columns = { n = cast(name, "bigint") }`),
		harness.Check("staging.t", `assert = name == "1"`, `severity = "warn"`))
	p.File("t-1.csv", "_op,_time,id,name", "I,2024-01-01,a,1", "I,2024-01-01,b,01")
	p.File("u-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.Apply()
	p.File("t-"+value+".csv", "_op,_time,id,name", "I,2024-01-02,"+value+","+value)
	p.File("u-2.csv", "_op,_time,id", value+",2024-01-02,1")
	p.Fails(value)
	serve(p).get(t, "").expect(t, 200, value)

	output, err := export(p, "site")
	harness.Contains(t, output, "Wrote 7 pages")
	p.Must(err)
	pages, _ := filepath.Glob(filepath.Join(p.Dir, "site", "*.html"))
	b := newTab(t, site("file://"+filepath.Join(p.Dir, "site")+"/"))
	for _, page := range pages {
		if strings.Contains(string(p.ReadFile(page)), value) {
			t.Errorf("%s has a row's value", page)
		}
		b.open(filepath.Base(page))
		for _, target := range b.each("a[href]:not(.node)", "e.pathname") {
			_, err := os.Stat(target)
			p.Must(err)
		}
	}

	b.open("index.html")
	harness.Contains(t, b.text("#concerns"), "Failed serving.s", "Set aside staging.u", "Check fails staging.t")
	b.follow(`.bar [href="graph.html"]`)
	b.follow(`.node[data-address="staging.t"] rect`)
	b.follow("#open")
	harness.Contains(t, b.text("main"), "staging.t People.")
	b.follow(`.links [href="check.c.html"]`)
	b.find("#failures canvas")
}

func TestExportReplacesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	output, _ := export(p, "data")
	harness.Contains(t, output, "data has other files than an earlier export")

	_, err := export(p, "site")
	p.Must(err)
	p.Write("site/CNAME", "kept")
	p.Define(harness.Staging("t", `"id"`))
	p.Apply()
	_, err = export(p, "site")
	p.Must(err)
	files, _ := filepath.Glob(filepath.Join(p.Dir, "site", "*"))
	for i, file := range files {
		files[i] = filepath.Base(file)
	}
	expectInOrder(t, files, "CNAME", "graph.html", "index.html", "quality.html", "static", "table.staging.t.html")
}
