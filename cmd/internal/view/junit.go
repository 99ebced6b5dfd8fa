package view

import (
	"encoding/xml"
	"math"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/tester"
)

type junitReport struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	File    string       `xml:"file,attr,omitempty"`
	Line    int          `xml:"line,attr,omitempty"`
	Seconds float64      `xml:"time,attr"`
	Failure *junitDetail `xml:"failure"`
	Error   *junitDetail `xml:"error"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the results as JUnit XML. If the project has errors, they are a case of their own.
func JUnit(results []tester.Result, ofProject hcl.Diagnostics) ([]byte, error) {
	suite := junitSuite{Name: "chronoform"}
	if ofProject.HasErrors() {
		suite.Cases = append(suite.Cases, junitCase{Name: "validate", Class: suite.Name, Error: junitError(ofProject)})
		suite.Errors++
	}
	for _, r := range results {
		at := r.Test.DeclRange
		c := junitCase{Name: r.Test.Name, Class: at.Filename, File: at.Filename, Line: at.Start.Line}
		c.Seconds = math.Round(1000*r.Duration.Seconds()) / 1000
		if len(r.Problems) > 0 {
			c.Error = junitError(r.Problems)
			suite.Errors++
		} else if !r.Passed() {
			c.Failure = &junitDetail{Message: escape(mismatchTitle(r.Mismatches[0]))}
			for _, m := range r.Mismatches {
				c.Failure.Text += plain.mismatch(m)
			}
			suite.Failures++
		}
		suite.Cases = append(suite.Cases, c)
	}
	suite.Tests = len(suite.Cases)
	body, err := xml.MarshalIndent(junitReport{Suite: suite}, "", "  ")
	return []byte(xml.Header + string(body) + "\n"), err
}

func junitError(diags hcl.Diagnostics) *junitDetail {
	detail := &junitDetail{}
	for _, d := range diags {
		if d.Severity != hcl.DiagError {
			continue
		}
		title := escape(d.Summary)
		if detail.Message == "" {
			detail.Message = title
		}
		if d.Subject != nil {
			title += " (" + escape(hclspec.Place(*d.Subject)) + ")"
		}
		detail.Text += title + "\n" + paragraph(d.Detail, "  ") + "\n"
	}
	return detail
}
