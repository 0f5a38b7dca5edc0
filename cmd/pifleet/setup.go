package main

import (
	"github.com/spf13/cobra"

	"github.com/pifleet/pifleet/extension"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/schemas"
)

// setupCmd tells a starting Pi extension its tools and settings.
func (a *app) setupCmd() *cobra.Command {
	var caller schemas.Caller
	var trusted bool
	cmd := &cobra.Command{
		Use:    "setup",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := home.Find("")
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("trusted") {
				caller.Trusted = &trusted
			}
			return a.print(extension.Setup(dir, caller))
		},
	}
	cmd.Flags().StringVar(&caller.Cwd, "cwd", "", "the conversation's directory")
	cmd.Flags().BoolVar(&trusted, "trusted", false, "Pi's trust decision for it")
	return cmd
}
