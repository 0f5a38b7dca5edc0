package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/roles"
	"github.com/pifleet/pifleet/schemas"
)

func (a *app) rolesCmd() *cobra.Command {
	return &cobra.Command{
		Use:   "roles",
		Short: "List the roles that a child can take",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			dir, err := home.Find("")
			if err != nil {
				return err
			}
			all := configuredRoles(dir)
			rows := [][]string{{"NAME", "TOOLS", "DESCRIPTION"}}
			for _, role := range all {
				tools := "all"
				if role.Tools != nil {
					tools = cmp.Or(strings.Join(role.Tools, ","), "none")
				}
				if role.Problem != "" {
					tools, role.Description = "", "(cannot be used)"
					defer a.warn(role.Problem)
				}
				rows = append(rows, []string{text.Line(role.Name, 40), text.Line(tools, 40), text.Line(role.Description, 200)})
			}
			return a.print(all, a.out.Table(rows)...)
		},
	}
}

func configuredRoles(dir home.Dir) []roles.Role {
	settings, _ := config.Load(dir)
	return roles.Discover(dir, roles.Search{Agent: slices.Contains(settings.Toolsets, schemas.ToolsetAgent)}).Sorted()
}

func completeRoles(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if dir, err := home.Find(""); err == nil {
		for _, role := range configuredRoles(dir) {
			names = append(names, cobra.CompletionWithDesc(text.Line(role.Name, 200), text.Line(role.Description, 80)))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
