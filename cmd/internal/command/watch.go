package command

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chronoform/chronoform/cmd/internal/monitor"
	"github.com/chronoform/chronoform/executor"
)

// watchFlags are those that apply has for -watch.
type watchFlags struct {
	*applyFlags
	isOn    bool
	listen  string
	options executor.WatchOptions
}

func (f *applyFlags) addWatch(cmd *cobra.Command) *watchFlags {
	w := &watchFlags{applyFlags: f}
	set := cmd.Flags()
	set.BoolVar(&w.isOn, "watch", false, "move data under the applied definitions again and again, until a signal")
	set.DurationVar(&w.options.Interval, "interval", executor.DefaultInterval,
		"with -watch, the time from the start of a round to that of the next")
	set.DurationVar(&w.options.Heartbeat, "heartbeat", 0,
		"with -watch, how often an idle round stores its checkpoint (default 10s, and 1h on Snowflake)")
	set.IntVar(&w.options.KeepRuns, "keep-runs", executor.DefaultKeepRuns,
		"with -watch, remove the records of routine rounds before the last `N` runs")
	set.StringVar(&w.listen, "listen", "", "with -watch, serve /healthz and /metrics at this `address`, such as :9464")
	return w
}

// check refuses the flags that make no sense with -watch, or without it. Selection names those that shape a plan.
func (w *watchFlags) check(cmd *cobra.Command, args, selection []string) error {
	if !w.isOn {
		for _, name := range []string{"interval", "heartbeat", "keep-runs", "listen"} {
			if cmd.Flags().Changed(name) {
				return fmt.Errorf("-%s needs -watch", name)
			}
		}
		return nil
	}
	const remedy = "-watch keeps all applied tables up to date; %s in an apply of its own, which can run beside it"
	for _, name := range append([]string{"refresh"}, selection...) {
		if cmd.Flags().Changed(name) && name != "data-only" {
			return fmt.Errorf(remedy, "give -"+name)
		}
	}
	switch {
	case len(args) > 0:
		return fmt.Errorf(remedy, "deploy the saved plan")
	case w.options.Interval <= 0:
		return errors.New("-interval must be longer than 0, such as 5s")
	case w.options.Heartbeat <= 0 && cmd.Flags().Changed("heartbeat"):
		return errors.New("-heartbeat must be longer than 0, such as 1m")
	case w.options.KeepRuns < 2:
		return errors.New("-keep-runs must be at least 2")
	}
	w.approved = true
	return w.applyFlags.check()
}

func (w *watchFlags) run(ctx context.Context) (err error) {
	signal.Ignore(syscall.SIGPIPE) // A log that has lost its reader stops no round.
	w.projectFlags.options.WithoutTables = true
	w.projectFlags.options.DataOnly = true
	if err := w.report(w.load()); err != nil {
		return err
	}
	log := w.view.Watch()
	report := log.Round
	if w.listen != "" {
		server, listenErr := monitor.Listen(w.listen)
		if listenErr != nil {
			return listenErr
		}
		defer func() { err = errors.Join(err, server.Close()) }()
		log.Listening(server.Address())
		report = func(round executor.Round) {
			server.Observe(round)
			log.Round(round)
		}
	}
	w.options.Parallelism = w.parallelism
	w.options.Version = currentVersion()
	w.options.LockTimeout = w.lockTimeout
	watcher := executor.NewWatcher(w.config, w.options)
	err = watcher.Run(ctx, report)
	if closeErr := watcher.Close(); closeErr != nil { // All is committed, and a lock that is left expires.
		w.view.Warnings([]string{w.config.Redact(closeErr.Error())})
	}
	if err == nil {
		log.Stopped()
	}
	return err
}
