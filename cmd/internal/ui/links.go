package ui

import (
	"maps"
	"net/url"
	"strconv"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/state"
)

// links writes the pages' addresses. All pages are in one directory and all links are relative, so they work from
// files, and below any path of a proxy.
type links struct {
	// static means that the pages are an export's files.
	static bool
}

// link is the address of a served page.
type link struct {
	path  string
	query url.Values
}

func (l link) String() string {
	if len(l.query) == 0 {
		return l.path
	}
	return l.path + "?" + l.query.Encode()
}

// with returns the link with other values for a parameter. Without any it leaves that out.
func (l link) with(name string, values ...string) link {
	query := url.Values{}
	maps.Copy(query, l.query)
	query[name] = values
	if len(values) == 0 {
		delete(query, name)
	}
	return link{path: l.path, query: query}
}

func (l link) withTime(name string, at *time.Time) link {
	if at == nil {
		return l.with(name)
	}
	return l.with(name, datatype.FormatTime(*at))
}

func ofTable(path string, address hclspec.Address) link {
	return link{path: path}.with("table", address.String())
}

func rowLink(t audit.Table, row audit.Row, at *time.Time) link {
	var key []string
	for _, value := range t.KeyOf(row) {
		key = append(key, audit.Spell(value))
	}
	return ofTable("row", t.Address).with("key", key...).withTime("at", at)
}

// The prefixes of the files of which an export has one for each table and check.
const (
	tableFiles = "table."
	checkFiles = "check."
)

func (l links) either(served link, file string) string {
	if l.static {
		return url.PathEscape(file)
	}
	return served.String()
}

// IsStatic reports whether the pages are an export's files.
func (l links) IsStatic() bool { return l.static }

// Overview returns the address of that page.
func (l links) Overview() string { return l.either(link{path: "./"}, "index.html") }

// Graph returns the address of the whole graph.
func (l links) Graph() string { return l.either(link{path: "graph"}, "graph.html") }

// Focus returns the address of the graph around a table or a source.
func (l links) Focus(address hclspec.Address) string {
	return link{path: l.Graph()}.with("focus", address.String()).String()
}

// Quality returns the address of that page.
func (l links) Quality() string { return l.either(link{path: "quality"}, "quality.html") }

// About returns the address of a table's description. A source has only its place in the graph.
func (l links) About(address hclspec.Address) string {
	if address.Layer == hclspec.LayerSource {
		return l.Focus(address)
	}
	return l.either(ofTable("about", address), tableFiles+address.String()+".html")
}

// Table returns the address at which a table is best met: its rows, or in an export its description.
func (l links) Table(address hclspec.Address) string {
	if l.static || address.Layer == hclspec.LayerSource {
		return l.About(address)
	}
	return ofTable("rows", address).String()
}

// Of returns the address of one of a table's served pages.
func (links) Of(path string, address hclspec.Address) string { return ofTable(path, address).String() }

// Check returns the address of a check's page.
func (l links) Check(name string) string {
	return l.either(link{path: "check"}.with("name", name), checkFiles+name+".html")
}

// Run returns the address of a run's page. It is empty in an export, which has none.
func (l links) Run(id state.RunID) string {
	return l.either(link{path: "run"}.with("id", strconv.FormatInt(int64(id), 10)), "")
}
