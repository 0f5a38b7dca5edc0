package roles

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/schemas"
)

func discover(t *testing.T, files map[string]string) Catalog {
	dir := home.Dir(t.TempDir())
	for name, content := range files {
		path := dir.Path("agents", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return Discover(dir, Search{})
}

func TestBuiltInRoles(t *testing.T) {
	catalog := discover(t, nil)
	for name, readOnly := range map[string]bool{"general": false, "worker": false, "scout": true, "planner": true, "reviewer": true} {
		role, err := catalog.Find(strings.ToUpper(name))
		if err != nil || role.Prompt == "" || role.Description == "" || slices.Equal(role.Tools, []string{"read", "grep", "find", "ls"}) != readOnly {
			t.Errorf("%s: %+v, %v", name, role, err)
		}
	}
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "---\nname: audit\ndescription: 'Use when: in doubt'\ntools: read, ls\nthinking: off\nmaxTurns: 7\nsystemPromptMode: append\n---\nLine one\n---\nLine two\n"
	want := Role{
		Name: "audit", Description: "Use when: in doubt", Tools: []string{"read", "ls"}, Thinking: "off", MaxTurns: 7,
		Prompt: "Line one\n---\nLine two", Extensions: true,
	}
	for name, edit := range map[string][]string{
		"clean":          nil,
		"BOM and CRLF":   {"---\nname", "\ufeff---\r\nname", "\n", "\r\n"},
		"blank lines":    {"---\nname", "\n\n--- \n\n# comment\nname"},
		"unquoted colon": {"'", ""},
		"block scalar":   {"'Use when: in doubt'", ">\n  Use when:\n  in doubt"},
		"YAML list":      {"read, ls", "\n- Read\n- LS"},
		"flow list":      {"read, ls", "[read, \"ls\"]"},
		"quoted number":  {"7", `"7"`},
		"false thinking": {"off", "false"},
		"other keys":     {"maxTurns", "hooks:\n  - {broken\nMAX_TURNS", "systemPromptMode: append", "prompt_mode: Append"},
		"no name":        {"name: audit\n", ""},
		"no space":       {"tools: ", "tools:"},
	} {
		got, err := discover(t, map[string]string{"sub/audit.MD": strings.NewReplacer(edit...).Replace(clean)}).Find("Audit")
		if got.Source = ""; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestEmptyAllowlistNeverMeansAll(t *testing.T) {
	for value, all := range map[string]bool{"": false, "[]": false, "none": false, `""`: false, "all": true, "*": true, `"*"`: true} {
		role, err := discover(t, map[string]string{"r.md": "---\ntools: " + value + "\n---\n"}).Find("r")
		if session := role.Session(schemas.SpawnRequest{}); err != nil || session.OnlyTools == all || !all && len(session.Tools) > 0 {
			t.Errorf("tools: %s gives %+v, %v", value, session, err)
		}
	}
}

func TestBrokenFileRefusesOnlyItsOwnRole(t *testing.T) {
	for content, says := range map[string]string{
		"---\ntools: read\n":                    "worker.md:1: the frontmatter never ends",
		"---\n\ntools: [read\n---":              "worker.md:3: the value of tools",
		"---\ntools: {read: true}\n---":         "list of names",
		"---\nmaxTurns: many\n---":              "whole number",
		"---\nthinking: lots\n---":              "one of off,",
		"---\nextensions: [a]\n---":             "true or false",
		"---\nworkspace: worktree\n---":         "worktrees are not supported",
		"---\nwords without a key\n---\nPrompt": "worker.md:2: expected",
	} {
		catalog := discover(t, map[string]string{"worker.md": content, "fine.md": "Just a prompt", "README.md": "# My agents"})
		if _, err := catalog.Find("worker"); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", content, err, says)
		}
		if _, err := catalog.Find("fine"); err != nil || catalog.Has("readme") {
			t.Errorf("%q spoiled the others: %v", content, err)
		}
	}
}
