// Package actors is the daemon's supervision tree.
//
//	pifleet
//	├─ fleet
//	├─ scheduler
//	├─ clock
//	├─ conductor
//	│  └─ workflow ×n
//	└─ worker
//	   ├─ child ×n
//	   └─ host ×n
//
// The first five are siblings because restarting an actor stops its children.
package actors

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/pifleet/pifleet/actors/clock"
	"github.com/pifleet/pifleet/actors/fleet"
	"github.com/pifleet/pifleet/actors/internal/shell"
	"github.com/pifleet/pifleet/actors/scheduler"
	"github.com/pifleet/pifleet/actors/worker"
	"github.com/pifleet/pifleet/actors/workflow"
	"github.com/pifleet/pifleet/schemas/wire"
)

const workerName = "local"

// Env is what the actors need from the daemon.
type Env = shell.Env

// Tree is the running actors.
type Tree struct {
	env    Env
	system *actor.ActorSystem
	root   *actor.PID
	// failed ends when an actor cannot be kept running.
	failed context.Context
	fail   context.CancelCauseFunc

	listening, stopped chan struct{}
	unlisten           []func()
}

// Start returns once the fleet has read the store and has settled every run
// that an earlier daemon left active.
func Start(ctx context.Context, env Env) (*Tree, error) {
	t := &Tree{env: env, listening: make(chan struct{}), stopped: make(chan struct{})}
	t.failed, t.fail = context.WithCancelCause(context.Background())
	t.system = actor.NewActorSystem(
		// protoactor would log undelivered messages whole, environments included.
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }),
		actor.WithDeadLetterThrottleInterval(time.Millisecond),
	)
	t.root = t.system.Root.SpawnPrefix(actor.PropsFromFunc(t.supervise, shell.Restart()), "pifleet")
	<-t.listening

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.failed, cancel)()
	// A worker reports to the fleet before it answers, so the census follows the reconciliation.
	_, err := env.Bridge.Ask(ctx, wire.WorkerAt(workerName), wire.RollCall{})
	if err == nil {
		_, err = env.Bridge.Ask(ctx, wire.WorkerAt(wire.Conductor), wire.RollCall{})
	}
	if err == nil {
		_, err = env.Bridge.Ask(ctx, wire.Fleet, wire.Census{})
	}
	if err != nil {
		err = errors.Join(context.Cause(t.failed), err)
		t.Stop()
		return nil, err
	}
	return t, nil
}

func (t *Tree) supervise(c actor.Context) {
	switch m := c.Message().(type) {
	case *actor.Started:
		defer close(t.listening)
		t.spawn(c, "fleet", fleet.New(t.env), wire.Fleet)
		t.spawn(c, "scheduler", scheduler.New(t.env), wire.Scheduler)
		t.spawn(c, "clock", clock.New(t.env), wire.Clock)
		t.spawn(c, "conductor", workflow.New(t.env), wire.WorkerAt(wire.Conductor), wire.Workers)
		t.spawn(c, "worker", worker.New(t.env, workerName), wire.WorkerAt(workerName), wire.Workers)
	case *actor.Terminated:
		t.fail(fmt.Errorf("the actor %s keeps failing; see %s", m.Who.Id, t.env.Home.Log()))
	case *actor.Stopping:
		for _, unlisten := range t.unlisten {
			unlisten()
		}
	case *actor.Stopped:
		close(t.stopped)
	}
}

func (t *Tree) spawn(c actor.Context, name string, props *actor.Props, addresses ...wire.Address) {
	pid, err := c.SpawnNamed(props, name)
	for _, address := range addresses {
		var unlisten func()
		if err == nil {
			unlisten, err = shell.Listen(t.env.Bridge, address, t.system.Root, pid)
			t.unlisten = append(t.unlisten, unlisten)
		}
	}
	if err != nil {
		t.fail(fmt.Errorf("start the actor %s: %w", name, err))
	}
}

// Wait returns nil when ctx ends, or sooner the reason why the tree cannot go on.
func (t *Tree) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-t.failed.Done():
		return context.Cause(t.failed)
	}
}

// Stop returns once every actor, and so every host process, has ended.
func (t *Tree) Stop() {
	t.system.Root.Stop(t.root)
	<-t.stopped
	t.fail(nil)
	t.system.Shutdown()
}
