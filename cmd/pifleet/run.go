package main

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/transform"

	"github.com/pifleet/pifleet/bus"
	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/files"
	"github.com/pifleet/pifleet/roles"
	"github.com/pifleet/pifleet/schemas"
)

func (a *app) runCmd() *cobra.Command {
	var request schemas.SpawnRequest
	var from callerFlags
	var background, isolated bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "run [flags] TASK",
		Short: "Give a task to a child and print its answer",
		Long: `Give a task to a child and print its answer. A TASK of - is read from stdin.

The child gets this shell's environment. Ctrl+C cancels the run; with --bg it
goes on by itself, and its id is printed.`,
		Example: `  pifleet run --role scout "Where are sessions stored?"
  git diff | pifleet run --role reviewer -
  pifleet run --worktree --name fix "Fix the parser" && pifleet apply fix
  id=$(pifleet run --bg "Fix the flaky test") && pifleet wait $id`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Background, request.TimeoutMs = &background, milliseconds(timeout)
			if request.Caller, err = from.caller(); err != nil {
				return err
			}
			if cmd.Flags().Changed("worktree") {
				request.Workspace = map[bool]schemas.Workspace{true: schemas.WorkspaceWorktree, false: schemas.WorkspaceShared}[isolated]
			}
			request.Task, err = readText(cmd.Context(), args)
			return err
		},
		RunE: withFleet(func(ctx context.Context, fleet *bus.Client, _ []string) error {
			// An interrupt must not lose track of a spawn that is on its way.
			run, err := fleet.Spawn(context.WithoutCancel(ctx), request)
			if err != nil {
				return err
			}
			return a.started(ctx, fleet, run, background)
		}),
	}
	flags := cmd.Flags()
	flags.StringVarP(&request.Role, "role", "r", roles.Default, "the child's role")
	flags.BoolVar(&background, "bg", false, "start the run and return its id at once")
	flags.BoolVarP(&isolated, "worktree", "w", false, "work in a copy of HEAD, and hand back a patch")
	flags.StringVarP(&request.Model, "model", "m", "", "exact provider/id (default: the ladder's, the role's, else Pi's)")
	flags.IntVar(&request.Difficulty, "difficulty", schemas.DefaultDifficulty, "from 1 to 5; picks a rung of the role's ladder")
	flags.Func("max-cost", "the most US `dollars` that the run may spend", func(value string) error { return config.Amount(&request.MaxCost, "it", value) })
	flags.Func("max-retries", "how many `times` it goes on after a transient failure (default: the config's)", func(value string) error {
		request.MaxRetries = new(int)
		return config.Whole(request.MaxRetries, "it", value, 0, schemas.MaxRetries)
	})
	flags.StringVar(&request.Agent, "name", "", "a name that other commands accept in place of the id")
	flags.StringVar(&request.Title, "title", "", "what lists show instead of the task's opening words")
	flags.DurationVar(&timeout, "timeout", 0, "the time allowed from the start, such as 10m (default: the role's, else the config's)")
	flags.IntVar(&request.MaxTurns, "max-turns", 0, "turns before the child is asked to wrap up (default: as for --timeout)")
	flags.StringVar(&request.RequestID, "request-id", "", "makes a repeat of this command return the same run")
	choiceFlag(cmd, &request.Thinking, "thinking", "reasoning level")
	choiceFlag(cmd, &request.Host, "host", "whether the child shares a Pi process")
	choiceFlag(cmd, &request.WhenFull, "when-full", "what to do if no slot is free")
	_ = cmd.RegisterFlagCompletionFunc("role", from.completeRoles)
	from.add(cmd)
	return cmd
}

func readText(ctx context.Context, args []string) (string, error) {
	if len(args) > 1 || args[0] != "-" {
		return strings.Join(args, " "), nil
	}
	// A read from a terminal cannot be interrupted, so it is left behind instead.
	var task []byte
	read := make(chan error, 1)
	go func() {
		var err error
		task, err = io.ReadAll(io.LimitReader(transform.NewReader(os.Stdin, files.Decoder()), schemas.MaxTaskBytes+1))
		read <- err
	}()
	select {
	case err := <-read:
		return string(task), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// started prints a background run's id, or stays with a foreground run.
func (a *app) started(ctx context.Context, fleet *bus.Client, run schemas.Run, background bool) error {
	a.warn(run.Warnings...)
	if !background {
		return a.attend(ctx, fleet, run)
	}
	if run.QueuePosition > 0 && !a.json {
		a.err.Print(a.err.Summary(&run, time.Now()))
	}
	return a.print(run, run.ID)
}

// attend stays with a foreground run, and cancels it on an interrupt.
func (a *app) attend(ctx context.Context, fleet *bus.Client, run schemas.Run) error {
	settled, err := a.await(ctx, fleet, run, true)
	if ctx.Err() == nil {
		if err != nil {
			return err
		}
		return a.conclude(ctx, fleet, settled)
	}
	ctx = context.WithoutCancel(ctx)
	if settled, err = fleet.Cancel(ctx, schemas.CancelRequest{ID: run.ID, Reason: "its caller was interrupted"}); err != nil {
		return err
	}
	if a.conclude(ctx, fleet, settled) != nil {
		return exitInterrupted
	}
	return nil
}
