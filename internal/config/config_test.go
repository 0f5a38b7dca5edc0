package config

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pifleet/pifleet/internal/home"
)

func folderWith(t *testing.T, sub, content string) string {
	dir := t.TempDir()
	if err := os.MkdirAll(dir+sub, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(dir+sub+"/"+FileName, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestCapAsPeopleWriteIt(t *testing.T) {
	for content, want := range map[string]int{
		"": 4, "{}": 4, `{"maxConcurrency": null}`: 4, `{"maxConcurrency": 1024, "agentModels": {}}`: 1024,
		"\ufeff{\r\n\"MaxConcurrency\": \"2\"\r\n}": 2, `{"maxConcurrency": 3.0}`: 3,
	} {
		if got, err := Load(home.Dir(folderWith(t, "", content))); err != nil || got.Cap != want {
			t.Errorf("%q gives %d, %v", content, got.Cap, err)
		}
	}
}

func TestBadConfigNamesTheFileAndTheFault(t *testing.T) {
	for content, says := range map[string]string{
		`{"maxConcurrency": 0}`: "from 1 to 1024", `{"maxConcurrency": 1025}`: "not 1025", `{"maxConcurrency": 1.5}`: "whole number",
		`{"whenFull": "drop"}`: "queue, reject", "{\n\"a\": 1\n\"b\": 2}": "line 3", "[]": "JSON object", "{": "line 1",
		`{"toolsets": ["run", "task"]}`: "run, spawn, agent", `{"onParentExit": "stop"}`: "continue, cancel", `{"showStatus": 2}`: "true or false",
	} {
		if _, err := Load(home.Dir(folderWith(t, "", content))); err == nil || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), FileName) {
			t.Errorf("%q gives %v, want %q", content, err, says)
		}
	}
}

func TestToolsetsAsPeopleWriteThem(t *testing.T) {
	for content, want := range map[string]string{
		"{}": "[run]", `{"toolsets": "Agent"}`: "[agent]", `{"toolsets": ["spawn", "RUN", "spawn"]}`: "[spawn run]", `{"toolsets": []}`: "[]",
	} {
		if got, err := Load(home.Dir(folderWith(t, "", content))); err != nil || fmt.Sprint(got.Toolsets) != want {
			t.Errorf("%q gives %v, %v", content, got.Toolsets, err)
		}
	}
}

func TestProjectCannotRaiseTheFleetsCap(t *testing.T) {
	user, _ := Load(home.Dir(folderWith(t, "", `{"maxConcurrency": 2, "defaultMaxTurns": 10, "whenFull": "Reject"}`)))
	got, err := user.ForProject(folderWith(t, "/.pi", `{"maxConcurrency": 50, "defaultMaxTurns": 20}`))
	if err != nil || got.Cap != 2 || got.ProjectCap != 50 || got.DefaultMaxTurns != 20 || got.WhenFull != "reject" {
		t.Errorf("%+v, %v", got, err)
	}
}
