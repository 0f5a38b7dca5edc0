package roles

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzRoleFile(f *testing.F) {
	for _, frontmatter := range []string{
		"name: a\ndescription: |\n  b: c\ntools: [read, 'grep']\nthinking: high\nmax_turns: 3",
		"tools:\n  - ext:a/b\n  - Bash(git *)\ndisallowedTools: *\nextensions: false\nskills: a, b",
		"model: &a x/y\npermission: {a: {b: *a}}\nmemory: user\n<<: [",
	} {
		f.Add("---\n" + frontmatter + "\n---\nThe prompt.")
	}
	f.Fuzz(func(t *testing.T, content string) {
		if role := parse("r.md", content, User); role.Problem != "" && !strings.HasPrefix(role.Problem, "r.md:") {
			t.Errorf("the problem names no place: %s", role.Problem)
		}
	})
}

func TestOversizedOrDeepFrontmatterIsRefused(t *testing.T) {
	aliases := "thinking: [&a0 [x]"
	for i := range 40 {
		aliases += fmt.Sprintf(", &a%d [*a%d, *a%d]", i+1, i, i)
	}
	for frontmatter, want := range map[string]string{
		"tools: " + strings.Repeat("[", 500_000):        "64 KiB",
		"description: a" + strings.Repeat("\n b", 2000): "1000 lines",
		"tools: " + strings.Repeat("[", 50_000):         "nested too deeply",
		"tools:\n " + strings.Repeat("- ", 25_000):      "nested too deeply",
		aliases + "]": "thinking must be one of",
	} {
		if got := parse("r.md", "---\n"+frontmatter+"\n---\n", User).Problem; !strings.Contains(got, want) {
			t.Errorf("%.20q gives %q, want %q", frontmatter, got, want)
		}
	}
}
