package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/launch"
	"github.com/pifleet/pifleet/schemas"
)

func (a *app) envCmd() *cobra.Command {
	var operator bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the shell exports that point a NATS client at the fleet",
		Long: `Print the shell exports that point a NATS client at the fleet.
The observer can read events and live output. The operator can also start runs,
and so run any command as you.`,
		Example: `  eval "$(pifleet env)"; nats sub 'pifleet.events.>'
  eval "$(pifleet env --operator)"; nats req pifleet.api.v1.spawn '{"task": "Say hello"}'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			user := launch.Observer
			if operator {
				user = launch.Operator
			}
			c, err := connection(cmd.Context(), user, launch.OnDemand)
			if err != nil {
				return err
			}
			// The daemon generates all three from characters that no shell interprets.
			return a.print(map[string]string{"NATS_URL": c.URL, "NATS_USER": c.User, "NATS_PASSWORD": c.Password},
				fmt.Sprintf("export NATS_URL=%s\nexport NATS_USER=%s\nexport NATS_PASSWORD=%s", c.URL, c.User, c.Password))
		},
	}
	cmd.Flags().BoolVar(&operator, "operator", false, "the operator's credentials instead of the observer's")
	return cmd
}

// connectCmd is the Pi extension's way in.
func (a *app) connectCmd() *cobra.Command {
	var reconnect bool
	cmd := &cobra.Command{
		Use:    "connect",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			policy := launch.OnDemand
			if reconnect {
				policy = launch.UnlessStopped
			}
			c, err := connection(cmd.Context(), launch.Operator, policy)
			if err != nil {
				return err
			}
			return a.print(c)
		},
	}
	cmd.Flags().BoolVar(&reconnect, "reconnect", false, "leave a stopped daemon stopped")
	return cmd
}

func connection(ctx context.Context, user string, policy launch.Policy) (schemas.Connection, error) {
	dir, err := home.Find("")
	if err != nil {
		return schemas.Connection{}, err
	}
	binary, err := os.Executable()
	if err != nil {
		return schemas.Connection{}, err
	}
	access, err := launch.Ensure(ctx, dir, binary, policy)
	return schemas.Connection{URL: access.URL(), User: user, Password: access.Passwords[user], EnvDir: dir.Env()}, err
}
