package local

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pifleet/pifleet/internal/envfile"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/procs"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

// piVariable names the Pi executable to use instead of the caller's.
const piVariable = "PI_SUBAGENTS_PI_BIN"

// SharedHost describes the host for a launch in a project. It reads files.
func SharedHost(dir home.Dir, launch wire.Launch, project string) (HostSpec, *schemas.Error) {
	env, err := envfile.Read(dir, launch.Env)
	if err != nil {
		return HostSpec{}, schemas.Errorf(schemas.BadEnvironment, "cannot read the caller's environment: %v; spawn the run again", err)
	}
	override := env[piVariable]
	if launch.Env == "" {
		override = os.Getenv(piVariable)
	}
	command, failure := piCommand(override, launch.Pi, env["PATH"])
	host := HostSpec{Command: command, Dir: project}
	env[home.Variable] = string(dir)
	for name, value := range env {
		host.Env = append(host.Env, name+"="+value)
	}
	host.Env = procs.Unmarked(host.Env)
	slices.Sort(host.Env)
	return host, failure
}

// piCommand finds Pi as the caller would, on the caller's PATH and not the daemon's.
func piCommand(override string, callers []string, path string) ([]string, *schemas.Error) {
	command := []string{cmp.Or(override, "pi")}
	if override == "" && len(callers) > 0 {
		command = slices.Clone(callers)
	}
	candidates := command[:1]
	if !filepath.IsAbs(command[0]) {
		candidates = nil
		for _, dir := range filepath.SplitList(path) {
			candidates = append(candidates, filepath.Join(dir, command[0]))
		}
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(candidate) {
			command[0] = candidate
			return command, nil
		}
	}
	return nil, schemas.Errorf(schemas.PiNotFound,
		"cannot find the executable %q; install Pi (npm install -g @earendil-works/pi-coding-agent) and put it on PATH, or set %s to its absolute path",
		command[0], piVariable)
}
