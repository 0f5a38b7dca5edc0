package fleet

import (
	"maps"
	"slices"

	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

// workers knows each worker's present instance, and the instances it replaced,
// whose late reports must not count.
type workers struct {
	current  map[string]wire.Worker
	replaced map[wire.Worker]bool
}

func newWorkers() workers {
	return workers{current: map[string]wire.Worker{}, replaced: map[wire.Worker]bool{}}
}

// names lists those that take children.
func (w workers) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.current)), func(name string) bool { return name == wire.Conductor })
}

func (c *core) rollCall() { c.send(wire.Workers, wire.RollCall{}) }

func (c *core) tellWorker(a wire.Attempt, msg any) { c.send(wire.WorkerAt(a.Worker.Name), msg) }

// reconcile compares a worker's attempts with the fleet's. It takes up those that
// died with an earlier instance, and repeats the orders that may have been lost.
func (c *core) reconcile(m wire.Report) {
	if c.workers.replaced[m.Worker] {
		return
	}
	if known, ok := c.workers.current[m.Worker.Name]; known != m.Worker {
		if ok {
			c.workers.replaced[known] = true
		}
		c.workers.current[m.Worker.Name] = m.Worker
		c.feed.heartbeat = true
	}
	for _, r := range c.where(func(r *run) bool { return r.started() && r.Attempt.Worker.Name == m.Worker.Name }) {
		switch {
		case r.Ending != nil || r.Run.State.Settled():
		case r.Attempt.Worker != m.Worker:
			c.attemptEnded(r, wire.Outcome{Interrupted: true, Error: schemas.Errorf(schemas.WorkerLost, "the daemon or its worker restarted")})
		case r.Abort != nil:
			c.tellWorker(r.Attempt, wire.Abort{Attempt: r.Attempt, Outcome: *r.Abort})
		case !slices.Contains(m.Attempts, r.Attempt):
			c.start(r)
		default:
			c.steer(r)
			c.proceed(r)
		}
	}
	if m.Worker.Name == wire.Conductor {
		for _, r := range c.where((*run).isWorkflow) {
			c.conduct(r)
		}
	}
}
