package local

import (
	"errors"
	"io/fs"
	"os"

	"github.com/pifleet/pifleet/internal/envfile"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/pi"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

// SharedHost describes the host for a launch in a project. It reads files.
func SharedHost(dir home.Dir, launch wire.Launch, project string) (HostSpec, *schemas.Error) {
	env, failure := envfile.Read(dir, launch.Env)
	if failure != nil {
		return HostSpec{}, failure
	}
	override := envfile.Get(pi.Variable, env)
	if launch.Env == "" {
		override = os.Getenv(pi.Variable)
	}
	command, failure := pi.Find(override, launch.Pi, env)
	return HostSpec{Command: command, Env: env, Dir: project}, failure
}

// CheckDirectory says why a run cannot work in dir, if it cannot.
func CheckDirectory(dir string) *schemas.Error {
	_, err := os.Stat(dir + "/.")
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return schemas.Errorf(schemas.BadDirectory, "cannot work in %s: %v; give a directory that exists", dir, named.Err)
	}
	return nil
}
