package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n.*?^```$")
	// prompted matches a command, which may go on after a backslash, and its output.
	prompted = regexp.MustCompile("(?m)^\\$ ((?:.*\\\\\n)*.*)\n((?:(?:[^$`\n].*)?\n)*)")
)

// transcript PAGE runs the commands in the console blocks of one of the project's pages, and requires the
// output that it shows. An output of "..." stands for any.
func transcript(ts *testscript.TestScript, _ bool, args []string) {
	path := filepath.Join("..", "..", args[0])
	page, err := os.ReadFile(path)
	ts.Check(err)
	commands := 0
	actual := consoleBlock.ReplaceAllStringFunc(string(page), func(block string) string {
		return prompted.ReplaceAllStringFunc(block, func(step string) string {
			commands++
			parts := prompted.FindStringSubmatch(step)
			command, shown := parts[1], parts[2]
			ts.Check(ts.Exec("sh", "-c", "exec 2>&1; "+command))
			if shown == "...\n" {
				return step
			}
			output := ts.ReadFile("stdout")
			if output != shown && !*update {
				ts.Fatalf("%s shows for %s:\n%s", args[0], command, shown)
			}
			return strings.TrimSuffix(step, shown) + output
		})
	})
	if commands == 0 {
		ts.Fatalf("%s has no command", args[0])
	}
	if *update {
		ts.Check(os.WriteFile(path, []byte(actual), 0o600))
	}
}
