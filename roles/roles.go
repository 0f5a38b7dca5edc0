// Package roles finds the roles that a child can take: the built-in ones, then
// the user's own, which replace those of the same name.
package roles

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pifleet/pifleet/internal/files"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/schemas"
)

// Default is the role of a run that names none.
const Default = "general"

// Role is a prompt with the tools and defaults that go with it.
type Role struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Source is "built-in" or the path of the role's file.
	Source string `json:"source"`
	// Tools is nil for a role that does not restrict them.
	Tools       []string            `json:"tools"`
	DeniedTools []string            `json:"deniedTools,omitempty"`
	Model       string              `json:"model,omitempty"`
	Thinking    schemas.Thinking    `json:"thinking,omitempty"`
	MaxTurns    int                 `json:"maxTurns,omitempty"`
	TimeoutMs   int                 `json:"timeoutMs,omitempty"`
	Host        schemas.HostMode    `json:"host,omitempty"`
	Context     schemas.ContextMode `json:"context,omitempty"`
	Background  *bool               `json:"background,omitempty"`
	// PreferredModel is used where it has credentials and the call names no model.
	PreferredModel string `json:"preferredModel,omitempty"`

	Prompt         string `json:"prompt"`
	ReplacePrompt  bool   `json:"replacePrompt"`
	ProjectContext bool   `json:"projectContext"`
	Extensions     bool   `json:"extensions"`

	// Problem says why the role cannot be used. A broken file keeps its name,
	// or a role with more tools could silently run in its place.
	Problem string `json:"problem,omitempty"`
}

// Catalog holds roles by their name in lower case.
type Catalog map[string]Role

//go:embed builtin
var builtinFiles embed.FS

var builtin, agentBuiltin = embedded("builtin/*.md"), embedded("builtin/agent/*.md")

func embedded(pattern string) func() Catalog {
	return sync.OnceValue(func() Catalog {
		catalog := Catalog{}
		paths, _ := fs.Glob(builtinFiles, pattern)
		for _, path := range paths {
			content, _ := builtinFiles.ReadFile(path)
			role := parse(path, string(content))
			role.Source, role.ProjectContext = "built-in", true
			if role.Name == "Explore" {
				role.PreferredModel = "anthropic/claude-haiku-4-5"
			}
			catalog.add(role)
		}
		return catalog
	})
}

// Search says where to look for roles.
type Search struct {
	// Agent adds the built-in roles of the agent tool set.
	Agent bool
	Scope schemas.AgentScope
}

// Discover reads the roles as they stand now.
func Discover(dir home.Dir, search Search) Catalog {
	catalog := maps.Clone(builtin())
	if search.Agent {
		maps.Copy(catalog, agentBuiltin())
	}
	if search.Scope != schemas.ScopeProject {
		catalog.addFolder(dir.Path("agents"), 0)
	}
	return catalog
}

func (c Catalog) add(role Role) { c[strings.ToLower(role.Name)] = role }

// addFolder follows symbolic links, as dotfile managers make them; the depth
// limit ends a loop of those.
func (c Catalog) addFolder(folder string, depth int) {
	const maxDepth = 6
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		path, name := filepath.Join(folder, entry.Name()), strings.ToLower(entry.Name())
		info, err := os.Stat(path)
		switch {
		case strings.HasPrefix(name, ".") || name == "readme.md":
		case err == nil && info.IsDir() && depth < maxDepth:
			c.addFolder(path, depth+1)
		case filepath.Ext(name) == ".md":
			c.add(load(path, info, err))
		}
	}
}

func load(path string, info fs.FileInfo, err error) Role {
	const maxBytes = 1 << 20
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxBytes) {
		err = errors.New("a role must be a file of at most 1 MiB")
	}
	var content string
	if err == nil {
		content, err = files.ReadText(path)
	}
	role := parse(path, content)
	if err != nil {
		role.Problem = fmt.Sprintf("%s: %v", path, err)
	}
	return role
}

// Has reports whether a role has the name, in any letter case.
func (c Catalog) Has(name string) bool {
	_, ok := c[strings.ToLower(strings.TrimSpace(name))]
	return ok
}

// Find returns the usable role with the name, in any letter case.
func (c Catalog) Find(name string) (Role, error) {
	role, ok := c[strings.ToLower(strings.TrimSpace(name))]
	if !ok {
		var names []string
		for _, other := range c.Sorted() {
			names = append(names, other.Name)
		}
		return role, schemas.Errorf(schemas.UnknownRole, "there is no role %q; use one of %s", name, strings.Join(names, ", "))
	}
	if role.Problem != "" {
		return role, schemas.Errorf(schemas.BadConfig, "the role %q cannot be used: %s", role.Name, role.Problem)
	}
	return role, nil
}

// Sorted lists the roles by name.
func (c Catalog) Sorted() []Role {
	var all []Role
	for _, key := range slices.Sorted(maps.Keys(c)) {
		all = append(all, c[key])
	}
	return all
}
