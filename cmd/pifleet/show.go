package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/pifleet/pifleet/bus"
	"github.com/pifleet/pifleet/internal/text"
)

func (a *app) showCmd() *cobra.Command {
	return &cobra.Command{
		Use:               "show [flags] ID",
		Short:             "Show one run and its answer",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRuns(false),
		RunE: withFleet(func(ctx context.Context, fleet *bus.Client, args []string) error {
			run, err := fleet.Get(ctx, args[0])
			if err != nil {
				return err
			}
			lines := a.out.Details(&run, time.Now())
			if run.Output != "" {
				lines = append(lines, "", text.Printable(run.Output))
			}
			return a.print(run, lines...)
		}),
	}
}
