// Package brief shortens lists for messages.
//
// It imports nothing of the project.
package brief

import (
	"fmt"
	"strings"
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
