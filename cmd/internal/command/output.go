package command

import (
	"fmt"
	"os"
	"path/filepath"
)

// output is a kind of file that a flag has a command write.
type output struct {
	// flag, what and example are for messages.
	flag, what, example string
	// matches reports whether a file's content is of this kind.
	matches func(content []byte) bool
}

// clearOutput removes what an earlier command has written under a name. It touches no other kind of file.
func (a *app) clearOutput(name string, kind output) error {
	existing, err := os.ReadFile(a.path(name))
	switch {
	case filepath.Ext(name) == ".hcl":
		return fmt.Errorf("%s: %s would be taken for a part of the project; choose another name, such as %s",
			kind.flag, name, kind.example)
	case err != nil || len(existing) == 0:
		return nil //nolint:nilerr // Writing reports what is wrong with the path.
	case !kind.matches(existing):
		return fmt.Errorf("%s: %s exists and is not %s; choose another name", kind.flag, name, kind.what)
	}
	return os.Remove(a.path(name))
}
