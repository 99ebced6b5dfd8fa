package view

import (
	"bufio"
	"database/sql"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// violation shows a failed check with its sample rows, indented.
func (s stream) violation(v executor.Violation) {
	s.printf("\n  %s: %s\n\n%s", escape(v.Check), escape(v.Rule), paragraph(samples(v), "    "))
}

// samples writes the first rows that fail a check as a table.
func samples(v executor.Violation) string {
	const widest = 60
	var text strings.Builder
	table := &tableRows{out: bufio.NewWriter(&text), styles: plain, columns: v.Columns}
	for _, sample := range v.Samples {
		clipped := make([]sql.NullString, len(sample))
		for i, value := range sample {
			clipped[i] = value
			clipped[i].String = ansi.Truncate(escape(value.String), widest, "...")
		}
		_ = table.Row(clipped) // Writing to a strings.Builder cannot fail.
	}
	_ = table.printPage()
	_ = table.out.Flush()
	if more := v.Rows - int64(len(v.Samples)); more > 0 {
		text.WriteString("and " + diag.Number(more) + " more\n")
	}
	return text.String()
}

// failedChecks shows the checks that have kept a table from committing, and one remedy for them.
func (v *View) failedChecks(violations []executor.Violation, table hclspec.Address) {
	remedy := ""
	for _, violation := range violations {
		if violation.Table != table || violation.Severity != hclspec.Error {
			continue
		}
		v.err.violation(violation)
		if violation.Over == hclspec.History {
			remedy = "A later change does not correct the past: to accept it, set the check's since to a time after it."
		} else if remedy == "" {
			remedy = "Capture goes on. Correct the data at its source, and the next apply catches up."
		}
	}
	if remedy != "" {
		v.err.printf("\n  %s\n", remedy)
	}
}
