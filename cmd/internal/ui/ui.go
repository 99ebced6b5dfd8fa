// Package ui shows a warehouse as web pages, served or as static files. It only reads, through the same code as the
// commands. Each kind of page has a file here and a template of the same name.
//
// Of the project it may import view, the executor and what that imports.
package ui

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
)

// visit is one look at an open warehouse, for one page or for all of an export.
type visit struct {
	project *executor.Project
	links   links
	params  params
	// status is nil until a page has asked for it.
	status *standing
}

// visitWarehouse calls use while the warehouse is open.
func visitWarehouse(
	ctx context.Context, config *hclspec.Config, options executor.Options, use func(*visit) error,
) (err error) {
	options.Access = warehouse.Read
	project, err := executor.Open(ctx, config, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, project.Close()) }() // The server outlives a panic, so this must too.
	return use(&visit{project: project})
}

// withTable calls use with the table that the parameters name.
func (v *visit) withTable(ctx context.Context, use func(*audit.Auditor, audit.Table) error) error {
	return v.project.Audit(ctx, func(a *audit.Auditor) error {
		t, err := a.Table(v.params.Get("table"))
		if err != nil {
			return notFound(err)
		}
		return use(a, t)
	})
}

// tablePage is withTable for one of a table's pages. It fills in the frame, with all that speaks against the table.
func (v *visit) tablePage(ctx context.Context, frame *Frame, use func(*audit.Auditor, audit.Table) error) error {
	s, err := v.standing(ctx)
	if err != nil {
		return err
	}
	return v.withTable(ctx, func(a *audit.Auditor, t audit.Table) error {
		frame.Title = t.Address.String()
		frame.Table = t.Address
		frame.Description = a.State.Tables[t.Address].Attributes.Description
		frame.Concerns = s.concerns[t.Address]
		err := use(a, t)
		frame.Warnings = a.Warnings
		if err != nil && s.has(t.Address, damaged) {
			return fmt.Errorf("%w\n\n%s was changed by hand. The next apply builds it again", err, t.Address)
		}
		return err
	})
}

// message returns a text that may quote a row, as an error can. An export has none of those.
func (v *visit) message(text string) string {
	if v.links.static {
		return ""
	}
	return v.project.Config().Redact(text)
}

// Frame is what the layout shows around a page. Each page embeds it.
type Frame struct {
	// Kind names the page's template.
	Kind  string
	Title string
	// Table, Description and Concerns are zero unless the page is one of a table's.
	Table       hclspec.Address
	Description string
	Concerns    []Concern
	Warnings    []string

	Warehouse string
	Read      time.Time
	// Root leads from the page's address to the directory of all pages. It is empty but for an address that has none.
	Root string
}

func (f *Frame) frame() *Frame { return f }

// Section names the entry of the menu that the page is under.
func (f *Frame) Section() string {
	switch {
	case f.Table != hclspec.Address{}:
		return ""
	case f.Kind == "check":
		return "quality"
	}
	return f.Kind
}

// page is the data of a template.
type page interface{ frame() *Frame }

// render returns a page's HTML.
func (v *visit) render(p page) ([]byte, error) {
	p.frame().Warehouse = v.project.Name()
	return render(p, v.links)
}
