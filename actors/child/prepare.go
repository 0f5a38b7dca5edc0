package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/pifleet/pifleet/actors/internal/local"
	"github.com/pifleet/pifleet/internal/artifacts"
	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/hostpipe"
)

// interruptionNotice continues a session instead of starting it over. The host
// adds the tool calls that have no result.
const interruptionNotice = `Your work was interrupted (%s), and the processes you had started were ended. A tool call without a result may have run, in whole or in part: check its effects before you repeat it. Carry on from there, and end with your complete answer.`

// prepare checks what the attempt needs of this machine and describes its session.
func (c *child) prepare() (local.Open, *schemas.Error) {
	launch := c.start.Launch
	if _, err := os.Stat(c.start.Cwd + "/."); err != nil {
		if named, ok := errors.AsType[*fs.PathError](err); ok {
			err = named.Err
		}
		return local.Open{}, schemas.Errorf(schemas.BadDirectory, "cannot work in %s: %v; give a directory that exists", c.start.Cwd, err)
	}
	host, failure := local.SharedHost(c.env.Home, launch, c.start.Project)
	if failure != nil {
		return local.Open{}, failure
	}
	if launch.Dedicated {
		host.Dedicated, host.Dir = c.session, c.start.Cwd
	}
	if err := c.folder.Append(artifacts.Session, ""); err != nil {
		return local.Open{}, unsaved(err).Error
	}
	name, value, _ := strings.Cut(string(c.marker), "=")
	opening := hostpipe.Opening{
		Task: launch.Preface + c.start.Task, Begun: c.start.Begun, Cwd: c.start.Cwd, SessionFile: c.folder.Path(artifacts.Session),
		Env: map[string]string{name: value}, Settings: launch.Session,
	}
	if cause, _, _ := strings.Cut(c.start.Interruption, ";"); cause != "" {
		opening.Notice = fmt.Sprintf(interruptionNotice, text.Line(cause, 200))
	}
	return local.Open{Session: c.session, Host: host, Opening: opening}, nil
}
