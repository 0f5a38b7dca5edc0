package extension

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/pifleet/pifleet/internal/build"
	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/pending"
	"github.com/pifleet/pifleet/internal/project"
	"github.com/pifleet/pifleet/internal/toolset"
	"github.com/pifleet/pifleet/roles"
	"github.com/pifleet/pifleet/schemas"
)

// Setup gathers what the parent extension needs to start in a caller's
// directory. Whatever is wrong becomes a warning, so that Pi always starts.
func Setup(dir home.Dir, caller schemas.Caller) schemas.Setup {
	root := project.Root(caller.Cwd)
	standing, err := project.StandingOf(dir, caller, caller.Cwd, root)
	warnings := append([]string{}, standing.Warnings...)
	if err != nil {
		standing.Config, warnings = config.Defaults(), append(warnings, err.Error())
	}
	if !current(dir) {
		warnings = append(warnings, fmt.Sprintf(
			"the extension is not the one that pifleet %s comes with; run `pifleet install`, then /reload", build.Version))
	}
	catalog := roles.Discover(dir, roles.Search{Agent: slices.Contains(standing.Toolsets, schemas.ToolsetAgent)})
	return schemas.Setup{
		Version: build.Version, Toolsets: standing.Toolsets, ShowStatus: standing.ShowStatus,
		CancelOnExit: standing.OnParentExit == config.ExitCancel, Guidance: toolset.Guidance(catalog),
		RolesWantContext: slices.ContainsFunc(catalog.Sorted(), func(r roles.Role) bool { return r.Context == schemas.ContextSummary }),
		OwnersDir:        dir.PendingOwners(), ProjectFile: pending.ProjectFile(dir, root), Warnings: warnings,
	}
}

// current reports whether the installed extension is this binary's.
func current(dir home.Dir) bool {
	var installed Installation
	record, _ := os.ReadFile(filepath.Join(installPath(dir), recordFile))
	return json.Unmarshal(record, &installed) == nil && installed.Sources == digest(read("parent"))
}
