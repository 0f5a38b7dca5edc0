package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pifleet/pifleet/bus"
	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/internal/worktree"
	"github.com/pifleet/pifleet/schemas"
)

func (a *app) applyCmd() *cobra.Command {
	var threeWay bool
	cmd := &cobra.Command{
		Use:   "apply [flags] ID...",
		Short: "Apply what worktree runs changed to your checkout",
		Long: `Apply what worktree runs changed, in the order given: to the checkout that you
are in if it has their base commit, and otherwise to the one they started from.

Either all apply, or the conflicts are named and nothing changes. Nothing is
staged or committed. With any conflict the exit code is 1.`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeRuns(false),
		RunE: withFleet(func(ctx context.Context, fleet *bus.Client, args []string) error {
			git := worktree.NewGit(os.Environ())
			checkout, patches, err := fetchPatches(ctx, fleet, git, args)
			if err != nil {
				return err
			}
			applied, err := worktree.Apply(ctx, git, checkout, patches, threeWay)
			if err != nil {
				return err
			}
			return a.concludeApply(applied, threeWay)
		}),
	}
	cmd.Flags().BoolVar(&threeWay, "3way", false, "merge, and leave markers where there is a conflict")
	return cmd
}

func fetchPatches(ctx context.Context, fleet *bus.Client, git worktree.Git, refs []string) (checkout string, patches []worktree.Patch, _ error) {
	runs, err := getAll(ctx, fleet, refs)
	if err != nil {
		return "", nil, err
	}
	for _, run := range runs {
		if slices.ContainsFunc(patches, func(p worktree.Patch) bool { return p.RunID == run.ID }) {
			continue
		}
		var contents [][]byte
		for generation := run.Generation; generation > 0; generation-- {
			var content bytes.Buffer
			if err := fleet.Patch(ctx, schemas.ReadRequest{ID: run.ID, Generation: generation}, &content); err != nil {
				return "", nil, err
			}
			contents = append(contents, content.Bytes())
		}
		target := worktree.Target(ctx, git, ".", *run.Worktree)
		if checkout = cmp.Or(checkout, target); target != checkout {
			return "", nil, wrongUse("%s belongs in %s and %s in %s; apply them separately", runs[0].ID, checkout, run.ID, target)
		}
		patches = append(patches, worktree.Patch{RunID: run.ID, Content: contents[0], Earlier: contents[1:]})
	}
	return checkout, patches, nil
}

func (a *app) concludeApply(applied worktree.Applied, threeWay bool) error {
	var said []string
	if applied.Changed {
		said = []string{fmt.Sprintf("Changed %s in %s.", text.Count(len(applied.Files), "file"), text.Printable(applied.Checkout))}
	} else if len(applied.Conflicts) == 0 {
		said = []string{"There was nothing to change."}
	}
	if err := a.print(applied, said...); err != nil || len(applied.Conflicts) == 0 {
		return err
	}
	if a.json {
		return exitRunFailed
	}
	for _, conflict := range applied.Conflicts {
		a.err.Print(fmt.Sprintf("conflict: %s (run %s): %s", text.Line(conflict.Path, 400), conflict.RunID, cmp.Or(conflict.Reason, "both changed the same lines")))
	}
	switch {
	case applied.Changed:
		a.err.Print("Those files have conflict markers; resolve them by hand.")
	case threeWay:
		a.err.Print("Nothing was changed, as not all of that can be marked. `pifleet diff ID` shows a run's side.")
	default:
		a.err.Print("Nothing was changed. --3way merges what it can and leaves conflict markers.")
	}
	return exitRunFailed
}
