// Package command holds Chronoform's commands: their flags, and the wiring between packages. It may import any
// other package of this module, and leaves all printing to view.
package command

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/hclspec"
)

// exitCode is the error of a command that has already printed why it ends. Main prints nothing more for it.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

const (
	exitError   exitCode = 1
	exitHasWork exitCode = 2
)

// isReported reports whether the user has already been told of the error.
func isReported(err error) bool {
	_, ok := errors.AsType[exitCode](err)
	return ok
}

// app is what all commands share.
type app struct {
	dir     string
	noColor bool
	view    *view.View
	// config gives the snippets of diagnostics, and the secrets to redact. It is empty until a project is read.
	config *hclspec.Config
}

// Main runs the process's command line, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal then kills the process.

	if strings.EqualFold(os.Getenv("CHRONOFORM_LOG"), "debug") {
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})))
	}

	a := &app{config: &hclspec.Config{}}
	root := a.rootCommand()
	root.SetArgs(doubleDashes(root, os.Args[1:]))
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if a.view == nil { // The command line could not be parsed, so no command has opened it.
		a.openView()
	}
	a.view.Error(a.config.Redact(err.Error()))
	return int(exitError)
}

func (a *app) openView() { a.view = view.New(os.Stdin, os.Stdout, os.Stderr, a.noColor) }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "chronoform",
		Short: "Plan and apply a warehouse in which every table holds its whole history",
		Long: "Chronoform turns change streams into a warehouse in which every table holds its whole history.\n" +
			"A project is every *.hcl file in one directory. Long flags take one dash or two.",
		SilenceErrors:    true,
		SilenceUsage:     true,
		Version:          currentVersion(),
		PersistentPreRun: func(*cobra.Command, []string) { a.openView() },
	}
	root.SetVersionTemplate("chronoform {{.Version}}\n")
	root.PersistentFlags().StringVar(&a.dir, "chdir", ".", "the project's `directory`")
	root.PersistentFlags().BoolVar(&a.noColor, "no-color", false, "print no colours")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" -help")
	})
	root.AddCommand(
		a.initCommand(), a.validateCommand(), a.testCommand(), a.fmtCommand(), a.graphCommand(),
		a.planCommand(), a.showCommand(), a.applyCommand(), a.destroyCommand(),
		a.queryCommand(), a.historyCommand(), a.diffCommand(), a.traceCommand(),
		a.verifyCommand(), a.checkCommand(), a.statusCommand(), a.runsCommand(), a.uiCommand(),
		a.eraseCommand(), a.backupCommand(), a.restoreCommand(), a.forceUnlockCommand(), a.versionCommand(),
	)
	for _, cmd := range root.Commands() {
		a.addCompletions(cmd)
	}
	return root
}

// doubleDashes rewrites -flag as --flag, as Terraform's users expect, and leaves flags' values alone.
func doubleDashes(root *cobra.Command, args []string) []string {
	takesValue := map[string]bool{}
	note := func(f *pflag.Flag) { takesValue[f.Name] = f.NoOptDefVal == "" }
	root.PersistentFlags().VisitAll(note)
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(note)
	}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !strings.HasPrefix(args[i], "-") || len(name) < 2 {
			continue
		}
		if strings.ContainsAny(name, " \n") {
			args[i] = " " + args[i] // This is SQL that starts with a comment. The space keeps it from being a flag.
			continue
		}
		args[i] = "--" + strings.TrimLeft(args[i], "-")
		if takesValue[name] && !hasValue {
			i++
		}
	}
	return args
}
