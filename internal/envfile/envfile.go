// Package envfile hands a caller's environment to its children through a
// private file, so that it never crosses the bus.
package envfile

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pifleet/pifleet/internal/files"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/schemas"
)

// inFlight is how long a file may exist before the spawn that names it arrives.
const inFlight = time.Minute

func path(dir home.Dir, ref string) string { return filepath.Join(dir.Env(), ref+".json") }

// Write stores env and returns its reference.
func Write(dir home.Dir, env []string) (string, error) {
	file := schemas.Environment{Version: schemas.Version, Env: map[string]string{}}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		file.Env[name] = value
	}
	content, err := json.Marshal(file)
	if err != nil {
		return "", err
	}
	ref := rand.Text()
	return ref, files.Replace(path(dir, ref), content)
}

// Read returns the environment that ref names. Without a reference it is this
// process's PATH, HOME and locale, and nothing else.
func Read(dir home.Dir, ref string) (map[string]string, error) {
	if ref == "" {
		return minimal(), nil
	}
	content, err := os.ReadFile(path(dir, ref))
	if err != nil {
		return nil, err
	}
	var file schemas.Environment
	// The decoder's own message could quote a secret.
	if json.Unmarshal(content, &file) != nil || file.Version != schemas.Version || file.Env == nil {
		return nil, fmt.Errorf(`%s is not of the form {"version":1,"env":{"NAME":"value"}}`, path(dir, ref))
	}
	return file.Env, nil
}

func minimal() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PATH" || name == "HOME" || name == "LANG" || name == "LANGUAGE" || strings.HasPrefix(name, "LC_") {
			env[name] = value
		}
	}
	return env
}

// Remove deletes the file that ref names, if there is one.
func Remove(dir home.Dir, ref string) error {
	if err := os.Remove(path(dir, ref)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Prune deletes the files that are not needed, such as those of clients that
// died before they spawned. It spares files whose spawn may be on its way.
func Prune(dir home.Dir, needed map[string]bool, now time.Time) error {
	entries, err := os.ReadDir(dir.Env())
	for _, entry := range entries {
		info, statErr := entry.Info()
		if statErr == nil && !needed[strings.TrimSuffix(entry.Name(), ".json")] && now.Sub(info.ModTime()) > inFlight {
			err = errors.Join(err, os.Remove(filepath.Join(dir.Env(), entry.Name())))
		}
	}
	return err
}
