package rel

import (
	"slices"
	"strings"
)

// String prints the tree, each operator with its derived properties and above its inputs. A column stands as name#id,
// with a question mark if it can be NULL. The text is for people and for tests: nothing stored depends on it.
func (n *Node) String() string {
	var text strings.Builder
	n.print(&text, "")
	return text.String()
}

func (n *Node) print(text *strings.Builder, indent string) {
	text.WriteString(indent + n.Operator.Name() + " " + n.Columns.String() + "\n")
	keys := "key: " + n.Key.String()
	if !slices.Equal(n.IncrementalKey, n.Key) {
		keys += ", incremental: " + n.IncrementalKey.String()
	}
	for _, line := range append(n.Operator.details(), keys) {
		text.WriteString(indent + "| " + line + "\n")
	}
	for _, input := range n.Inputs {
		input.print(text, indent+"  ")
	}
}

func (c Columns) String() string {
	texts := make([]string, len(c))
	for i, column := range c {
		texts[i] = column.Ref().String()
		if column.Nullable {
			texts[i] += "?"
		}
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// describeDefinitions leaves out the columns that are only passed on.
func describeDefinitions(prefix string, definitions []Definition) []string {
	var lines []string
	for _, definition := range definitions {
		if !reads(definition.Value, definition.Column) {
			lines = append(lines, prefix+definition.Column.Ref().String()+" = "+definition.Value.String())
		}
	}
	return lines
}
