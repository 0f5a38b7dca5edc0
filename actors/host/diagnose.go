package host

import (
	"io"
	"os"
	"strings"

	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/schemas"
)

const tailBytes = 4 << 10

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
