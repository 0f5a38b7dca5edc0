// Package janitor saves the worktrees that a crash has left, and prunes old runs.
package janitor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/pifleet/pifleet/actors"
	"github.com/pifleet/pifleet/bus/bridge"
	"github.com/pifleet/pifleet/bus/ledger"
	"github.com/pifleet/pifleet/internal/artifacts"
	"github.com/pifleet/pifleet/internal/worktree"
	"github.com/pifleet/pifleet/schemas/wire"
)

const every = time.Hour

// Run cleans up at once and then each hour, until ctx ends.
func Run(ctx context.Context, env actors.Env) error {
	for {
		if err := errors.Join(salvage(ctx, env), prune(ctx, env, time.Now())); err != nil && ctx.Err() == nil {
			env.Log.Warn("the clean-up was not complete", "cause", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(every):
		}
	}
}

// salvage closes the worktrees of settled runs. A folder that is no run's is not ours to touch.
func salvage(ctx context.Context, env actors.Env) (err error) {
	folders, _ := os.ReadDir(env.Home.Worktrees())
	for _, folder := range folders {
		if ledger.IsID(folder.Name()) {
			err = errors.Join(err, Salvage(ctx, env, folder.Name()))
		}
	}
	return err
}

// Salvage closes a run's worktree, if it has settled without that.
func Salvage(ctx context.Context, env actors.Env, runID string) error {
	// Read under the lock, so that a run which is being continued waits for its patch.
	defer env.Worktrees.Lock(runID)()
	entry, err := env.Ledger.Get(ctx, runID)
	if entry == nil || !entry.Record.Run.State.Settled() || entry.Record.Run.Worktree == nil {
		return err
	}
	_, err = worktree.Of(worktree.NewGit(os.Environ()), artifacts.Of(env.Home, runID), *entry.Record.Run.Worktree).Close(ctx)
	return err
}

// prune has the fleet erase the runs that settled before retentionDays, oldest first.
func prune(ctx context.Context, env actors.Env, now time.Time) error {
	settings, err := env.Config.Load()
	if settings.RetentionDays == 0 {
		return err
	}
	cutoff := now.UnixMilli() - int64(settings.RetentionDays*24*60*60*1000)
	// Today's total is stored with today's runs.
	if year, month, day := now.Date(); settings.CostPerDay > 0 {
		cutoff = min(cutoff, time.Date(year, month, day, 0, 0, 0, 0, now.Location()).UnixMilli())
	}
	erased := 0
	defer func() {
		if erased > 0 {
			env.Log.Info("pruned old history", "runs", erased)
		}
	}()
	for entry := new(ledger.Entry); ; {
		if entry, err = env.Ledger.After(ctx, entry.Revision); entry == nil || entry.Record.Run.EndedAt >= cutoff {
			return err
		}
		run := &entry.Record.Run
		if _, err := os.Stat(filepath.Join(env.Home.Worktrees(), run.ID)); err == nil || !run.State.Settled() {
			continue
		}
		pruned, err := bridge.Ask[wire.Pruned](ctx, env.Bridge, wire.Fleet, wire.Prune{RunID: run.ID, Owner: run.Owner, Revision: entry.Revision})
		if err != nil {
			return err
		}
		if !pruned.Spared {
			erased++
		}
	}
}
