package fleet

import (
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

// attemptEnded settles a run, or has it go on in another attempt: after an
// interruption, or when mail came too late for the child to read.
func (c *core) attemptEnded(r *run, outcome wire.Outcome) {
	stopping := r.Abort != nil && !r.Abort.Interrupted
	switch {
	case outcome.Interrupted && stopping:
		c.settle(r, *r.Abort)
	case outcome.Interrupted:
		c.interrupted(r, *outcome.Error)
	case outcome.State == schemas.Succeeded && len(r.Mail) > 0 && !stopping:
		r.Interruption = ""
		c.again(r)
	default:
		c.settle(r, outcome)
	}
}

func (c *core) interrupted(r *run, cause schemas.Error) {
	// An orderly end of the daemon is no fault of the run's, and uses up no retry.
	if r.Abort == nil {
		r.Retries++
	}
	if r.Retries > r.Launch.MaxRetries {
		c.settle(r, wire.Outcome{State: schemas.Orphaned, Error: schemas.Errorf(cause.Code,
			"%s\nThe run has no automatic retries left; `pifleet resume %s` continues it.", cause.Message, r.Run.ID)})
		return
	}
	// A child that has been on two dying hosts may be the cause, so it goes on alone.
	if cause.Code == schemas.HostDied {
		r.HostDeaths++
	}
	r.Interruption = cause.Message
	r.Run.Error = &cause
	c.record(r, schemas.EventInterrupted)
	r.Run.Error = nil
	c.again(r)
}

// again starts the next attempt in the slot that the run holds. While the fleet
// closes, the run goes back to the queue instead, for the next daemon.
func (c *core) again(r *run) {
	r.Abort, r.dialog, r.progress = nil, nil, 0
	r.Run.Activity, r.Run.PID, r.Run.Output, r.Run.Truncated = "", 0, "", false
	if worker, up := c.workers.current[r.Attempt.Worker.Name]; up && !c.closing {
		c.begin(r, worker)
	} else {
		c.enter(r, schemas.Queued)
		c.feed.release = append(c.feed.release, r.Run.ID)
		c.offer(r)
	}
	c.notify(r)
}
