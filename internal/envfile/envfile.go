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
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pifleet/pifleet/internal/files"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/procs"
	"github.com/pifleet/pifleet/schemas"
)

// keptPrefix begins the reference of a schedule's environment. No request can name one.
const keptPrefix = "schedule."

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

// Read returns the environment that ref names, sorted and without markers. Without a
// reference it is this process's PATH, HOME and locale.
func Read(dir home.Dir, ref string) (env []string, _ *schemas.Error) {
	values, err := read(dir, ref)
	if err != nil {
		return nil, schemas.Errorf(schemas.BadEnvironment, "cannot read the caller's environment: %v; spawn the run again", err)
	}
	values[home.Variable] = string(dir)
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return procs.Unmarked(env), nil
}

// RunMarker returns the value that ties an environment to the run that started its process, or "".
func RunMarker(dir home.Dir, ref string) string {
	values, _ := read(dir, ref)
	return values[procs.RunVariable]
}

// Get returns a variable of an environment, or "".
func Get(name string, env []string) (value string) {
	for _, entry := range env {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}

// LookPath finds a program as the environment's owner would, and not on this process's PATH.
func LookPath(program string, env []string) (string, bool) {
	dirs := filepath.SplitList(Get("PATH", env))
	if filepath.IsAbs(program) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) {
			return found, true
		}
	}
	return "", false
}

func read(dir home.Dir, ref string) (map[string]string, error) {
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
		if statErr == nil && !strings.HasPrefix(entry.Name(), keptPrefix) && !needed[strings.TrimSuffix(entry.Name(), ".json")] && now.Sub(info.ModTime()) > inFlight {
			err = errors.Join(err, os.Remove(filepath.Join(dir.Env(), entry.Name())))
		}
	}
	return err
}

// Kept is the reference of a schedule's environment.
func Kept(schedule string) string { return keptPrefix + schedule }

// Copy gives an environment a second file, with a life of its own.
func Copy(dir home.Dir, from, to string) error {
	content, err := os.ReadFile(path(dir, from))
	if err != nil {
		return schemas.Errorf(schemas.BadEnvironment, "cannot read the caller's environment: %v; add the schedule again", err)
	}
	return files.Commit(path(dir, to), files.Bytes(content))
}

// PruneKept deletes the environments of the schedules that are gone.
func PruneKept(dir home.Dir, exists func(schedule string) bool) error {
	entries, err := os.ReadDir(dir.Env())
	for _, entry := range entries {
		if id, kept := strings.CutPrefix(strings.TrimSuffix(entry.Name(), ".json"), keptPrefix); kept && !exists(id) {
			err = errors.Join(err, Remove(dir, Kept(id)))
		}
	}
	return err
}
