// Package brief puts lists into one message.
//
// It imports nothing of the project.
package brief

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// List joins the first ten items, and counts the rest.
func List[T any](items []T, separator string) string {
	const few = 10
	var texts []string
	for _, item := range items[:min(len(items), few)] {
		texts = append(texts, fmt.Sprint(item))
	}
	if len(items) > few {
		texts = append(texts, fmt.Sprintf("and %d more", len(items)-few))
	}
	return strings.Join(texts, separator)
}

// Error makes one error of the diagnostics that are errors.
func Error(diags hcl.Diagnostics) error {
	var lines []string
	for _, d := range diags {
		if d.Severity == hcl.DiagError {
			lines = append(lines, d.Summary+": "+d.Detail)
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}
