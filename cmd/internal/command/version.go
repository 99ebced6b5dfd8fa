package command

import (
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is that of a build from source. A build of a tagged module reports its tag.
const version = "0.1.0"

// linkedVersion is set by make's VERSION.
var linkedVersion string

func currentVersion() string {
	if linkedVersion != "" {
		return linkedVersion
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return version
	}
	tag, isTag := strings.CutPrefix(info.Main.Version, "v")
	if !isTag || strings.HasPrefix(tag, "0.0.0") { // Go gives 0.0.0 to a commit with no tag before it.
		return version
	}
	return tag
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { a.view.Line("chronoform " + currentVersion()) },
	}
}
