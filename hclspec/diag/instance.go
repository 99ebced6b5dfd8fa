package diag

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// instance is the Extra of a diagnostic that Blame has seen.
type instance string

// Blame notes that the diagnostics arose in an instance of a module or a block, such as module.region["eu"]. The name
// is empty for a block that stands for itself. A diagnostic keeps the first name that it is given.
func Blame(diags hcl.Diagnostics, name string) {
	for _, d := range diags {
		if _, isBlamed := d.Extra.(instance); !isBlamed {
			d.Extra = instance(name)
		}
	}
}

// Fold names the instance in the detail of each diagnostic that has one. Where several instances have a problem on the
// same line, it keeps the diagnostics of the first, and names the others there.
func Fold(diags hcl.Diagnostics) hcl.Diagnostics {
	instances := map[problem][]string{}
	for _, d := range diags {
		if p, name := problemOf(d); name != "" {
			instances[p] = append(instances[p], name)
		}
	}
	var folded hcl.Diagnostics
	for _, d := range diags {
		switch p, name := problemOf(d); name {
		case "":
			folded = append(folded, d)
		case instances[p][0]:
			named := *d
			named.Detail += "\n" + whereabouts(instances[p])
			named.Extra = instance("")
			folded = append(folded, &named)
		}
	}
	return folded
}

// problem is what the diagnostics of several instances have in common.
type problem struct {
	summary, file string
	line          int
}

func problemOf(d *hcl.Diagnostic) (p problem, instanceName string) {
	name, _ := d.Extra.(instance)
	if d.Subject == nil {
		return problem{}, ""
	}
	file, _, _ := strings.Cut(d.Subject.Filename, ",") // A computed query has its table's name after a comma.
	return problem{summary: d.Summary, file: file, line: d.Subject.Start.Line}, string(name)
}

func whereabouts(instances []string) string {
	const mostNamed = 3
	first := instances[0]
	others := slices.Compact(slices.Sorted(slices.Values(instances)))
	others = slices.DeleteFunc(others, func(name string) bool { return name == first })
	if len(others) == 0 {
		return fmt.Sprintf("This is in %s.", first)
	}
	named := strings.Join(others[:min(len(others), mostNamed)], ", ")
	if len(others) > mostNamed {
		named += fmt.Sprintf(" and %d more", len(others)-mostNamed)
	}
	return fmt.Sprintf("This is in %s, and likewise in %s.", first, named)
}
