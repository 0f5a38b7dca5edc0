package local

import (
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
