package toolset

import (
	"strings"

	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/roles"
)

const advice = `Delegate work that is self-contained or would fill your context, and make independent calls in one turn. A subagent sees only its task, so put all it needs there. Subagents share your checkout, so never let two edit the same files; one in a worktree hands back a patch instead. A background result arrives by itself, so do not poll; go on with other work or end your turn.
Roles:`

// Guidance is the parent's part of the system prompt. It depends on the roles
// alone, so that it stays the same from turn to turn and prompt caches hold.
func Guidance(catalog roles.Catalog) string {
	lines := []string{advice}
	for _, role := range catalog.Sorted() {
		if role.Usable() {
			lines = append(lines, strings.TrimSuffix("- "+text.Line(role.Name, 80)+": "+text.Line(role.Description, 200), ": "))
		}
	}
	return strings.Join(lines, "\n")
}
