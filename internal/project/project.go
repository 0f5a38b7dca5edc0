// Package project finds the project that a directory belongs to, and whether
// the user trusts it.
package project

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/files"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/schemas"
)

// Root is the nearest directory, from dir up, that holds a git checkout or a
// project config. Without one, dir is a project of its own.
func Root(dir string) string {
	dir = canonical(dir)
	for candidate := range upwards(dir) {
		for _, sign := range []string{".git", filepath.Join(".pi", config.FileName)} {
			if _, err := os.Stat(filepath.Join(candidate, sign)); err == nil {
				return candidate
			}
		}
	}
	return dir
}

// Standing is the trust and the config that apply to a run.
type Standing struct {
	config.Config
	Trusted  bool
	Warnings []string
}

// StandingOf returns the standing of cwd, in the project at root, for a caller.
// Trust that cannot be established is no trust.
func StandingOf(agent home.Dir, caller schemas.Caller, cwd, root string) (s Standing, err error) {
	if s.Config, err = config.Load(agent); err != nil {
		return s, err
	}
	if s.Trusted, err = trusted(agent, caller, cwd); err != nil {
		s.Warnings = []string{fmt.Sprintf("the project is treated as untrusted: %v", err)}
		return s, nil
	}
	if rootTrusted, _ := trusted(agent, caller, root); rootTrusted && s.Trusted {
		s.Config, err = s.ForProject(root)
	}
	return s, err
}

// trusted reports whether dir's own settings and extensions may be loaded.
// A caller's trust covers only the directory it works in, while its distrust
// covers all below. Elsewhere Pi's trust store and defaultProjectTrust decide.
func trusted(agent home.Dir, caller schemas.Caller, dir string) (bool, error) {
	dir = canonical(dir)
	if caller.Trusted != nil && caller.Cwd != "" {
		below, err := filepath.Rel(canonical(caller.Cwd), dir)
		if err == nil && (below == "." || filepath.IsLocal(below) && !*caller.Trusted) {
			return *caller.Trusted, nil
		}
	}
	var decisions map[string]*bool
	if err := readJSON(agent.Path("trust.json"), &decisions); err != nil {
		return false, err
	}
	for candidate := range upwards(dir) {
		if decision := decisions[candidate]; decision != nil {
			return *decision, nil
		}
	}
	var settings struct{ DefaultProjectTrust string }
	err := readJSON(agent.Path("settings.json"), &settings)
	return settings.DefaultProjectTrust == "always", err
}

func readJSON(path string, into any) error {
	content, err := files.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(content), into)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	return nil
}

// canonical resolves symbolic links, as Pi does for its trust store.
func canonical(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return filepath.Clean(dir)
}

func upwards(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}
