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
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") && !strings.HasPrefix(info.Main.Version, "v0.0.0") {
		return info.Main.Version[1:]
	}
	return version
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { a.view.Line("chronoform " + currentVersion()) },
	}
}
