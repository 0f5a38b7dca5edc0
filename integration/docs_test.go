package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pifleet/pifleet/internal/scripted"
)

var fenced = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// follow does what a page says: it saves each block that opens with its file's name, and runs each block of shell.
func (w *world) follow(page string) (printed []string) {
	w.t.Helper()
	for _, block := range fenced.FindAllStringSubmatch(w.read("../docs/"+page), -1) {
		first, _, _ := strings.Cut(block[2], "\n")
		if name, named := strings.CutPrefix(first, "// "); named {
			w.write(w.project+"/"+name, block[2])
		} else if block[1] == "sh" {
			printed = append(printed, w.shell("set -e\n"+block[2]).succeeds())
		}
	}
	return printed
}

func TestWorkflowExamplesRunAndTypeCheck(t *testing.T) {
	w := newWorld(t)
	w.trust(w.project, true)
	w.otherwise = func(request scripted.Request, response *scripted.Response) {
		if slices.Contains(request.Tools, "structured_output") {
			response.Call("structured_output", call{"risk": 1 + 4*strings.Count(request.Task(), "store")})
		} else {
			response.Say("Done: " + request.Task())
		}
	}
	printed := w.follow("workflows.md")
	wantEqual(t, "examples", len(printed), 2)
	for _, output := range printed {
		wantContains(t, output, "Done: Plan tests for store\n")
	}

	modules := tools + "/../extension/node_modules"
	w.write(w.project+"/tsconfig.json", `{"include": [".pi/workflows/*"], "compilerOptions": {"strict": true, "noEmit": true, "skipLibCheck": true,
		"module": "preserve", "paths": {"typebox": ["`+modules+`/typebox/build/index.d.mts"]}}}`)
	w.exec(modules + "/.bin/tsc").succeeds()
}
