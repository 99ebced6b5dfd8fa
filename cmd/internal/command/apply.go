package command

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/state"
)

// applyFlags are those of apply and destroy.
type applyFlags struct {
	*projectFlags
	command string
	// question is what the user is asked to approve.
	question    string
	approved    bool
	asJSON      bool
	parallelism int
}

func (a *app) applyFlags(cmd *cobra.Command, question string) *applyFlags {
	f := &applyFlags{projectFlags: a.projectFlags(cmd), command: cmd.Name(), question: question}
	f.addLockTimeout(cmd)
	cmd.Flags().BoolVar(&f.approved, "auto-approve", false, "do not ask first")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print one JSON event per line")
	cmd.Flags().IntVar(&f.parallelism, "parallelism", executor.DefaultParallelism, "how many tables to work on at once")
	return f
}

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [FILE]",
		Short: "Capture new changes and bring the tables up to date",
		Long: "Plan, ask, and do it. " +
			"Given a file that plan -out has saved, make its changes of definition without asking.",
		Args: cobra.MaximumNArgs(1),
	}
	flags := a.applyFlags(cmd, "Perform these actions?")
	selection := flags.addSelection(cmd)
	refresh := cmd.Flags().Bool("refresh", true,
		"capture from the sources; with -refresh=false, deploy the definitions on what is already logged")
	watch := flags.addWatch(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		flags.request.LogsOnly = !*refresh
		if flags.asJSON {
			a.view.UseEvents()
		}
		if err := watch.check(cmd, args, selection); err != nil {
			return err
		}
		if watch.isOn {
			return watch.run(cmd.Context())
		}
		if len(args) > 0 {
			if flags.request.LogsOnly {
				return errors.New("a saved plan is applied with its sources; leave out the file or -refresh=false")
			}
			for _, name := range selection {
				if cmd.Flags().Changed(name) {
					return fmt.Errorf("-%s cannot change a saved plan; give it to plan instead", name)
				}
			}
			file, err := a.readPlan(args[0])
			if err != nil {
				return err
			}
			flags.saved = &file.SavedPlan
			flags.approved = true
		}
		return flags.run(cmd.Context())
	}
	return cmd
}

var errCancelled = errors.New("cancelled; nothing was changed")

func (f *applyFlags) check() error {
	switch {
	case f.parallelism < 1:
		return errors.New("-parallelism must be at least 1")
	case !f.approved && f.asJSON:
		return fmt.Errorf("%s asks before it changes anything, and -json leaves no room for that; add -auto-approve",
			f.command)
	}
	return f.checkCanAsk(f.command, f.approved)
}

func (a *app) checkCanAsk(command string, approved bool) error {
	if approved || a.view.CanAsk() {
		return nil
	}
	return fmt.Errorf("%s asks before it changes anything, and there is no terminal to ask on; add -auto-approve",
		command)
}

// run plans and applies, and sends the notifications once the lock is free.
func (f *applyFlags) run(ctx context.Context) error {
	if err := f.check(); err != nil {
		return err
	}
	// An interrupt also ends a program that the output is piped to, such as tee. The run must still be recorded.
	signal.Ignore(syscall.SIGPIPE)
	var report executor.Report
	err := f.withPlan(ctx, warehouse.Write, func(p planned) (err error) {
		report.Result, err = f.apply(ctx, p)
		return err
	})
	if errors.Is(err, errCancelled) {
		return fmt.Errorf("%s %w", f.command, err)
	}
	if !isReported(err) {
		report.Err = err
	}
	report.Problems = f.reported
	warnings := executor.Notify(ctx, f.config, report)
	f.view.Diagnostics(warnings, f.config)
	return err
}

// apply shows the plan, asks for approval, and carries the plan out.
func (f *applyFlags) apply(ctx context.Context, p planned) (executor.Result, error) {
	if err := f.view.Plan(p.forView(), view.Text); err != nil {
		return executor.Result{}, err
	}
	_ = f.report(p.problems) // A source's errors stop only the tables that read it.
	if p.HasWork() && !f.approved {
		if approved := f.view.Approve(ctx, f.question); !approved {
			return executor.Result{}, errCancelled
		}
	}
	progress := f.view.Progress()
	result, err := p.project.Apply(ctx, p.Plan, executor.ApplyOptions{
		Parallelism: f.parallelism,
		Version:     currentVersion(),
		Progress:    progress.Step,
	})
	progress.Stop()
	if err != nil {
		return result, err
	}
	f.view.Applied(result, p.Plan)
	if result.Status != state.Succeeded {
		return result, exitError
	}
	return result, nil
}
