// Package worker is one machine's capacity: it supervises a child for each
// attempt that it is given, and the session hosts that they run on.
package worker

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/pifleet/pifleet/actors/child"
	"github.com/pifleet/pifleet/actors/internal/local"
	"github.com/pifleet/pifleet/actors/internal/shell"
	"github.com/pifleet/pifleet/internal/procs"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

// remembered is how many ended attempts are kept, so that a late repeat of a
// Start cannot run one again.
const remembered = 4096

// New describes the worker actor, which listens at wire.WorkerAt(name) and wire.Workers.
func New(env shell.Env, name string) *actor.Props {
	return shell.Props(env.Log, func(life *shell.Life) shell.Behavior {
		return &worker{
			env: env, life: life, self: wire.Worker{Name: name, Instance: rand.Text()},
			children: map[wire.Attempt]*actor.PID{}, hosts: map[int]*actor.PID{}, pool: newPool(),
			sessions: map[string]*actor.PID{},
		}
	}, shell.Restart())
}

type worker struct {
	env  shell.Env
	life *shell.Life
	self wire.Worker

	children map[wire.Attempt]*actor.PID
	ended    []wire.Attempt

	pool     *pool
	hosts    map[int]*actor.PID
	sessions map[string]*actor.PID
}

func (w *worker) Receive(c actor.Context, msg any, replyTo wire.Address) {
	switch m := msg.(type) {
	case *actor.Started:
		w.life.Queue(w.sweep)
		w.report("")
	case wire.RollCall:
		w.report(replyTo)
		for _, pid := range w.children {
			c.Send(pid, m)
		}
	case wire.Start:
		if w.admit(m.Attempt) {
			w.children[m.Attempt] = c.SpawnPrefix(child.New(w.env, m), "child-"+m.Attempt.RunID)
		}
	case wire.Abort:
		w.abort(c, m)
	case wire.Recorded:
		w.forward(c, m.Attempt, m)
	case wire.Steer:
		w.forward(c, m.Attempt, m)
	case wire.Answer:
		w.forward(c, m.Attempt, m)
	case wire.Warm:
		w.life.Go(func(context.Context) { w.describeHost(m, replyTo) })
	case local.HostSpec:
		w.warm(c, m)
	case local.Open:
		w.open(c, m)
	case local.Command:
		if id, seated := w.pool.hostOf(m.Session); seated {
			c.Send(w.hosts[id], m)
		} else {
			c.Send(m.Child, local.HostDown{})
		}
	case local.Leave:
		w.leave(c, m)
	case idleFor:
		w.retire(c, w.pool.expire(m.host, m.spell))
	case local.HostDown:
		w.hostDown(c, c.Sender(), m)
	case *actor.Terminated:
		w.terminated(c, m.Who)
	}
}

// sweep ends what an earlier daemon or worker left. It precedes the first
// report, so nothing new is started before it is done.
func (w *worker) sweep(ctx context.Context) {
	if err := procs.Sweep(ctx, w.env.Scope.All()); err != nil {
		w.env.Log.Warn("an earlier daemon left processes behind", "cause", err)
	}
}

func (w *worker) report(alsoTo wire.Address) {
	report := wire.Report{Worker: w.self, Attempts: slices.Collect(maps.Keys(w.children))}
	w.life.Queue(func(context.Context) {
		w.env.Bridge.Send(wire.Fleet, report)
		w.env.Bridge.Send(alsoTo, report)
	})
}

// admit reports whether an attempt is this instance's and has not been seen before.
func (w *worker) admit(a wire.Attempt) bool {
	return a.Worker == w.self && w.children[a] == nil && !slices.Contains(w.ended, a)
}

func (w *worker) remember(a wire.Attempt) {
	w.ended = append(w.ended, a)
	w.ended = w.ended[max(len(w.ended)-remembered, 0):]
}

func (w *worker) forward(c actor.Context, to wire.Attempt, msg any) {
	if pid := w.children[to]; pid != nil {
		c.Send(pid, msg)
	}
}

func (w *worker) abort(c actor.Context, m wire.Abort) {
	if pid := w.children[m.Attempt]; pid != nil {
		c.Send(pid, m)
		return
	}
	if w.admit(m.Attempt) {
		w.remember(m.Attempt)
	}
	if m.Attempt.Worker == w.self {
		w.env.Bridge.Send(wire.Fleet, wire.Settlement{Progress: wire.Progress{Attempt: m.Attempt}, Outcome: m.Outcome})
	}
}

func (w *worker) terminated(c actor.Context, who *actor.PID) {
	for attempt, pid := range w.children {
		if pid.Equal(who) {
			delete(w.children, attempt)
			w.remember(attempt)
		}
	}
	w.hostDown(c, who, local.HostDown{Served: true, Cause: schemas.Errorf(schemas.HostDied, "the session host was stopped")})
}
