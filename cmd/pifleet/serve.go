package main

import (
	"io"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pifleet/pifleet/internal/daemon"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/procs"
)

func (a *app) serveCmd() *cobra.Command {
	var options daemon.Options
	var quiet bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon in the foreground",
		Long: `Run the daemon in the foreground. Other commands start it by themselves.
SIGTERM or Ctrl+C interrupts the active runs, and the next daemon continues them.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := dropMarkers(); err != nil {
				return err
			}
			if options.Home, err = home.Find(""); err != nil {
				return err
			}
			file := daemon.LogFile(options.Home)
			defer func() { _ = file.Close() }()
			var log io.Writer = file
			if !quiet {
				log = io.MultiWriter(file, os.Stderr)
			}
			options.Log = slog.New(slog.NewTextHandler(log, nil))
			return daemon.Serve(cmd.Context(), options)
		},
	}
	cmd.Flags().DurationVar(&options.Idle, "idle", 10*time.Minute, "exit after this long without runs, schedules or clients; 0 for never")
	cmd.Flags().BoolVar(&quiet, "quiet", false, "log only to daemon.log")
	return cmd
}

// dropMarkers starts the program again if it inherited a run's marker, or that
// run's end would kill it. Others see the environment that a process began with.
func dropMarkers() error {
	env := procs.Unmarked(os.Environ())
	if len(env) == len(os.Environ()) {
		return nil
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(binary, os.Args, env)
}
