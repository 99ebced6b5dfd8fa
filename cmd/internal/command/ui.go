package command

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/ui"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec/diag"
)

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve read-only pages of the tables, their history and their quality",
		Long: "Serve read-only pages until a signal, and print their URL.\n" +
			"At another address than loopback they need a password, in " + ui.TokenVariable + ".",
		Example: "  chronoform ui\n  chronoform ui -export site",
		Args:    cobra.NoArgs,
	}
	flags := a.readerFlags(cmd)
	options := ui.Options{Token: os.Getenv(ui.TokenVariable)}
	cmd.Flags().StringVar(&options.Listen, "listen", ui.DefaultAddress, "serve at this `address`")
	cmd.Flags().StringArrayVar(&options.Hosts, "host", nil, "also answer under this host `name`; may be repeated")
	dir := cmd.Flags().String("export", "", "write the pages without rows into this `directory`, and serve nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		given := cmd.Flags().Changed
		switch {
		case given("export") && (given("listen") || given("host")):
			return errors.New("-export serves nothing; leave out -listen and -host")
		case given("export") && *dir == "":
			return errors.New("give -export a directory, as in -export site")
		case given("lock-timeout") && !given("export"):
			return errors.New("a page waits for the warehouse by itself; -lock-timeout goes with -export")
		}
		if err := flags.report(flags.load()); err != nil {
			return err
		}
		if given("export") {
			pages, err := ui.Export(cmd.Context(), a.config, executor.Options{LockTimeout: flags.lockTimeout}, *dir)
			if err == nil {
				start := filepath.Join(*dir, "index.html")
				a.view.Line(fmt.Sprintf("Wrote %s. Open %s.", diag.Count(pages, "page"), start))
			}
			return err
		}
		server, err := ui.Listen(a.config, options)
		if err != nil {
			return err
		}
		a.view.Line(server.URL())
		return server.Serve(cmd.Context())
	}
	return cmd
}
