package fleet

import (
	"cmp"

	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

const (
	maxUnfinished = 50_000
	// checkpointTicks is the most usage, in seconds, that a crash can lose.
	checkpointTicks = 5
)

func (c *core) spawn(m wire.Spawn, from wire.Address) {
	switch known := c.runs[m.Record.Run.ID]; {
	case known != nil && known.onTrial():
		known.spawners = append(known.spawners, from)
		return
	case known != nil:
		c.reply(from, wire.Found{Run: known.Run})
		return
	case c.closing:
		c.refuseClosing(from)
		return
	case len(c.runs) >= maxUnfinished:
		c.refuse(from, schemas.QueueFull, "the fleet has its limit of %d unfinished runs; wait for some or cancel them", maxUnfinished)
		return
	}
	r := &run{Record: m.Record}
	r.Arrival = max(c.now.UnixMicro(), c.lastArrival+1)
	r.Run.State, r.Run.Generation, r.Run.CreatedAt = schemas.Queued, 1, c.now.UnixMilli()
	c.hold(r)
	c.feed.cap = m.Cap
	if m.RejectWhenFull {
		r.spawners = []wire.Address{from}
		c.offer(r)
		return
	}
	c.record(r, schemas.EventCreated)
	c.offer(r)
	// The scheduler hears first, so that the caller can already be told a position.
	c.flushFeed()
	c.reply(from, wire.Found{Run: r.Run})
}

func (c *core) refuseClosing(to wire.Address) {
	c.refuse(to, schemas.Unavailable, "the daemon is shutting down; try again in a moment")
}

func (c *core) grant(m wire.Grant) {
	r := c.runs[m.RunID]
	worker, up := c.workers.current[m.Worker]
	if m.Epoch != c.feed.epoch || c.closing || !up || r == nil || r.started() || r.Run.Generation != m.Generation {
		return
	}
	spawners := r.spawners
	if r.onTrial() {
		r.spawners = nil
		c.record(r, schemas.EventCreated)
	}
	r.Attempt = wire.Attempt{RunID: m.RunID, Generation: m.Generation, Number: m.Attempt, Worker: worker}
	r.Run.Worker, r.Run.StartedAt = worker.Name, c.now.UnixMilli()
	c.enter(r, schemas.Starting)
	c.offer(r)
	c.start(r)
	for _, spawner := range spawners {
		c.reply(spawner, wire.Found{Run: r.Run})
	}
	c.notify(r)
}

func (c *core) start(r *run) {
	c.tellWorker(r.Attempt, wire.Start{Attempt: r.Attempt, Task: r.Run.Task, Cwd: r.Run.Cwd, Project: r.Run.Project, Launch: r.Launch})
}

func (c *core) noSlot(m wire.NoSlot) {
	if r := c.runs[m.RunID]; r != nil && r.onTrial() && m.Epoch == c.feed.epoch {
		c.drop(r)
		for _, spawner := range r.spawners {
			c.refuse(spawner, schemas.FleetFull, `%s; wait for a run to finish, or let this one queue with whenFull "queue"`, m.Reason)
		}
	}
}

// attempting returns the run whose current attempt is a, or nil.
func (c *core) attempting(a wire.Attempt) *run {
	if r := c.runs[a.RunID]; r != nil && r.started() && r.Attempt == a {
		return r
	}
	return nil
}

func (c *core) progress(m wire.Progress) {
	r := c.attempting(m.Attempt)
	if r == nil || m.Sequence <= r.progress {
		return
	}
	c.absorb(r, m)
	c.touch(r)
	c.notify(r)
}

func (c *core) absorb(r *run, m wire.Progress) {
	if m.Usage != r.Run.Usage {
		r.unsaved = max(r.unsaved, 1)
	}
	r.progress, r.Run.Activity = m.Sequence, m.Activity
	if !m.Running {
		return
	}
	r.Run.PID, r.Run.Model, r.Run.Thinking = m.PID, m.Model, m.Thinking
	r.Run.SessionFile, r.Run.Usage = m.SessionFile, m.Usage
	if r.Run.State == schemas.Starting {
		c.enter(r, schemas.Running)
	}
}

func (c *core) checkpoint(r *run) {
	if r.unsaved == checkpointTicks {
		r.unsaved = 0
		c.emit(store{record: r.Record})
	} else if r.unsaved > 0 {
		r.unsaved++
	}
}

func (c *core) settlement(m wire.Settlement) {
	if r := c.attempting(m.Progress.Attempt); r != nil {
		c.absorb(r, m.Progress)
		r.Run.Output, r.Run.Truncated = m.Output, m.Truncated
		c.settle(r, m.Outcome)
	}
	c.tellWorker(m.Progress.Attempt, wire.Recorded{Attempt: m.Progress.Attempt})
}

// settle ends r. As the fleet then forgets it, no later outcome can replace this one.
func (c *core) settle(r *run, outcome wire.Outcome) {
	r.Run.Error, r.Run.EndedAt, r.Run.Activity = outcome.Error, c.now.UnixMilli(), ""
	c.enter(r, outcome.State)
	c.drop(r)
	c.notify(r)
}

func (c *core) cancel(m wire.Cancel, from wire.Address) {
	if r := c.declare(wire.Interest{RunID: m.RunID, Waiter: m.Waiter}, from); r != nil {
		code := schemas.CancelledByRequest
		if !r.started() {
			code = schemas.CancelledWhileQueued
		}
		c.abort(r, schemas.Cancelled, schemas.Errorf(code, "%s", cmp.Or(m.Reason, "cancelled on request")))
	}
}

// abort settles a queued run at once. A started one keeps its slot until its
// child has stopped; the request is stored first, so a crash cannot undo it.
func (c *core) abort(r *run, state schemas.State, cause *schemas.Error) {
	outcome := wire.Outcome{State: state, Error: cause}
	switch {
	case !r.started():
		c.settle(r, outcome)
	case r.Abort == nil:
		r.Abort = &outcome
		c.record(r, schemas.EventStopRequested)
		c.tellWorker(r.Attempt, wire.Abort{Attempt: r.Attempt, Outcome: outcome})
	}
}
