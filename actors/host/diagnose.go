package host

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/schemas"
)

const (
	oldestPi  = "1.0.0"
	tailBytes = 4 << 10
)

// checkVersion refuses a Pi that is known to be too old.
func checkVersion(version string) *schemas.Error {
	if !semver.IsValid("v"+version) || semver.Compare("v"+version, "v"+oldestPi) >= 0 {
		return nil
	}
	return schemas.Errorf(schemas.PiTooOld, "this is Pi %s and pifleet needs %s or newer; run `pi update`", version, oldestPi)
}

// askVersion is for a Pi that exited without a hello, as one does that is too old for our flags.
func askVersion(ctx context.Context, failed *exec.Cmd, commandWords int) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, failed.Path, append(failed.Args[1:commandWords:commandWords], "--version")...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = failed.Dir, failed.Env, drainGrace
	said, _ := cmd.CombinedOutput()
	return strings.TrimSpace(string(said))
}

func died(exit *os.ProcessState, greeted bool, stderr string) *schemas.Error {
	cause := schemas.Errorf(schemas.HostDied, "the session host died (%s)", exit)
	if !greeted {
		cause = schemas.Errorf(schemas.HostDied, "Pi exited while starting (%s); check that `pi` runs in your shell, on Node 22.19 or newer", exit)
	}
	if stderr != "" {
		cause.Message += "; its last output:\n" + stderr
	}
	return cause
}

// tail reads r to its end and returns the last few lines, printable.
func tail(r io.Reader) string {
	var kept []byte
	buffer := make([]byte, 32<<10)
	for {
		n, err := r.Read(buffer)
		kept = append(kept, buffer[:n]...)
		kept = kept[max(len(kept)-tailBytes, 0):]
		if err != nil {
			return strings.TrimSpace(text.Printable(strings.ToValidUTF8(string(kept), "")))
		}
	}
}
