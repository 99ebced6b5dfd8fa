package ui

import (
	"bytes"
	"embed"
	"html/template"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/timeline"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed static
	staticFiles embed.FS
)

// The templates by the kind of page. They are parsed on first use, so that other commands start no slower.
var (
	servedTemplates = sync.OnceValue(func() map[string]*template.Template { return parse(links{}) })
	exportTemplates = sync.OnceValue(func() map[string]*template.Template { return parse(links{static: true}) })
)

func parse(l links) map[string]*template.Template {
	functions := template.FuncMap{
		"link":     func() links { return l },
		"number":   diag.Number,
		"count":    diag.Count[int64],
		"instant":  instant,
		"second":   toSecond,
		"input":    inputValue,
		"age":      age,
		"duration": view.Duration,
		"zoned":    zoned,
		"policy":   func() string { return exportPolicy },
	}
	shared := template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/shared/*.html"))
	files, _ := fs.Glob(templateFiles, "templates/*.html") // The pattern is valid.
	templates := map[string]*template.Template{}
	for _, file := range files {
		kind := strings.TrimSuffix(path.Base(file), ".html")
		templates[kind] = template.Must(template.Must(shared.Clone()).ParseFS(templateFiles, file))
	}
	return templates
}

func render(p page, l links) ([]byte, error) {
	templates := servedTemplates
	if l.static {
		templates = exportTemplates
	}
	p.frame().Read = time.Now()
	var html bytes.Buffer
	err := templates()[p.frame().Kind].ExecuteTemplate(&html, "layout", p)
	return html.Bytes(), err
}

// instant writes a time with its zone.
func instant(t time.Time) string {
	switch {
	case t.Equal(timeline.Beginning):
		return "the beginning"
	case t.Equal(timeline.Forever):
		return "all time"
	}
	return datatype.FormatTime(t) + " UTC"
}

func toSecond(t time.Time) string { return instant(t.Truncate(time.Second)) }

// inputValue writes a time for a field of a form.
func inputValue(t *time.Time) string {
	if t == nil {
		return ""
	}
	return datatype.FormatTime(*t)
}

// age tells how long ago a time was.
func age(t time.Time) string { return view.Age(max(time.Now().Unix()-t.Unix(), 0)) }

var writtenTime = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?`)

// zoned adds the zone to the times in one of the auditor's warnings.
func zoned(warning string) string { return writtenTime.ReplaceAllString(warning, "$0 UTC") }
