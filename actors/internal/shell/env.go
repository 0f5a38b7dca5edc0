package shell

import (
	"context"
	"log/slog"

	"github.com/pifleet/pifleet/bus"
	"github.com/pifleet/pifleet/bus/bridge"
	"github.com/pifleet/pifleet/bus/ledger"
	"github.com/pifleet/pifleet/internal/artifacts"
	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/procs"
	"github.com/pifleet/pifleet/internal/worktree"
	"github.com/pifleet/pifleet/schemas"
)

// Env is what actors share.
type Env struct {
	Home      home.Dir
	Config    *config.Reader
	Scope     procs.Scope
	Bridge    *bridge.Bridge
	Ledger    *ledger.Ledger
	Worktrees *worktree.Locks
	Log       *slog.Logger
}

// Sweep kills the processes that carry a marker, and logs any that survive.
func (env Env) Sweep(ctx context.Context, marker procs.Marker) {
	if err := procs.Sweep(ctx, marker); err != nil {
		env.Log.Warn("processes were left behind", "marker", marker, "cause", err)
	}
}

// Transcribe adds to a run's transcript, and then tells those who watch it.
func (env Env) Transcribe(live schemas.Live) error {
	folder := artifacts.Of(env.Home, live.RunID)
	live.Version, live.Offset = schemas.Version, folder.Size(artifacts.Transcript)
	err := folder.Append(artifacts.Transcript, live.Text)
	if err == nil {
		env.Bridge.Broadcast(bus.LiveSubject(live.RunID), live)
	}
	return err
}
