package child

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pifleet/pifleet/actors/internal/local"
	"github.com/pifleet/pifleet/internal/artifacts"
	"github.com/pifleet/pifleet/internal/envfile"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/procs"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/hostpipe"
)

// piVariable names the Pi executable to use instead of the caller's.
const piVariable = "PI_SUBAGENTS_PI_BIN"

// prepare checks what the attempt needs of this machine and describes its session.
func (c *child) prepare() (local.Open, *schemas.Error) {
	launch := c.start.Launch
	if _, err := os.Stat(c.start.Cwd + "/."); err != nil {
		if named, ok := errors.AsType[*fs.PathError](err); ok {
			err = named.Err
		}
		return local.Open{}, schemas.Errorf(schemas.BadDirectory, "cannot work in %s: %v; give a directory that exists", c.start.Cwd, err)
	}
	env, err := envfile.Read(c.env.Home, launch.Env)
	if err != nil {
		return local.Open{}, schemas.Errorf(schemas.BadEnvironment, "cannot read the caller's environment: %v; spawn the run again", err)
	}
	override := env[piVariable]
	if launch.Env == "" {
		override = os.Getenv(piVariable)
	}
	command, failure := piCommand(override, launch.Pi, env["PATH"])
	if failure != nil {
		return local.Open{}, failure
	}
	if err := c.folder.Append(artifacts.Session, ""); err != nil {
		return local.Open{}, unsaved(err).Error
	}

	host := local.HostSpec{Command: command, Dir: c.start.Project}
	env[home.Variable] = string(c.env.Home)
	for name, value := range env {
		host.Env = append(host.Env, name+"="+value)
	}
	host.Env = procs.Unmarked(host.Env)
	slices.Sort(host.Env)
	if launch.Dedicated {
		host.Dedicated, host.Dir = c.session, c.start.Cwd
	}
	name, value, _ := strings.Cut(string(c.marker), "=")
	return local.Open{Session: c.session, Host: host, Opening: hostpipe.Opening{
		Task: c.start.Task, Cwd: c.start.Cwd, SessionFile: c.folder.Path(artifacts.Session),
		Env: map[string]string{name: value}, Settings: launch.Session,
	}}, nil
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
