package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"github.com/pifleet/pifleet/internal/envfile"
	"github.com/pifleet/pifleet/internal/launch"
	"github.com/pifleet/pifleet/schemas"
)

// Spawn starts a run and returns it once it is stored. Unless the request says
// otherwise, the child gets this process's environment and working directory.
func (c *Client) Spawn(ctx context.Context, request schemas.SpawnRequest) (run schemas.Run, err error) {
	request.RequestID = cmp.Or(request.RequestID, rand.Text())
	if request.Caller.Cwd == "" {
		if request.Caller.Cwd, err = os.Getwd(); err != nil {
			return run, schemas.Errorf(schemas.BadDirectory, "the working directory is gone (%v); change to one that exists", err)
		}
	}
	ownFile := request.Caller.Env == ""
	if ownFile {
		if request.Caller.Env, err = envfile.Write(c.dir, os.Environ()); err != nil {
			return run, err
		}
	}
	run, err = call[schemas.Run](ctx, c, schemas.VerbSpawn, request, 0)
	// After these two the run may exist all the same, and need the file.
	refused, ok := errors.AsType[*schemas.Error](err)
	if ownFile && ok && refused.Code != schemas.Unavailable && refused.Code != schemas.StoreError {
		_ = envfile.Remove(c.dir, request.Caller.Env)
	}
	return run, err
}

// Get returns the run that an id, a unique prefix or a name refers to.
func (c *Client) Get(ctx context.Context, id string) (schemas.Run, error) {
	return call[schemas.Run](ctx, c, schemas.VerbGet, schemas.RunRequest{ID: id}, 0)
}

// List returns one page of runs.
func (c *Client) List(ctx context.Context, request schemas.ListRequest) (schemas.RunPage, error) {
	return call[schemas.RunPage](ctx, c, schemas.VerbList, request, 0)
}

// Wait returns the run once it has settled, or as it stands when the wait's time is up.
func (c *Client) Wait(ctx context.Context, request schemas.WaitRequest) (schemas.Run, error) {
	hold := time.Duration(cmp.Or(request.TimeoutMs, schemas.DefaultWaitMs)) * time.Millisecond
	return call[schemas.Run](ctx, c, schemas.VerbWait, request, hold)
}

// Cancel stops a run and returns it settled. A run that had ended keeps its outcome.
func (c *Client) Cancel(ctx context.Context, request schemas.CancelRequest) (schemas.Run, error) {
	return call[schemas.Run](ctx, c, schemas.VerbCancel, request, 0)
}

// Logs returns the part of a run's transcript that starts at the request's offset.
func (c *Client) Logs(ctx context.Context, request schemas.ReadRequest) (schemas.Chunk, error) {
	return call[schemas.Chunk](ctx, c, schemas.VerbLogs, request, 0)
}

// Output returns the part of a run's full answer that starts at the request's offset.
func (c *Client) Output(ctx context.Context, request schemas.ReadRequest) (schemas.Chunk, error) {
	return call[schemas.Chunk](ctx, c, schemas.VerbOutput, request, 0)
}

// Status describes the daemon.
func (c *Client) Status(ctx context.Context) (schemas.Status, error) {
	return call[schemas.Status](ctx, c, schemas.VerbStatus, schemas.StatusRequest{}, 0)
}

// Stop ends the daemon and returns its last status once its process is gone.
func (c *Client) Stop(ctx context.Context, whenActive schemas.WhenActive) (schemas.Status, error) {
	for {
		status, err := call[schemas.Status](ctx, c, schemas.VerbStop, schemas.StopRequest{WhenActive: whenActive}, 0)
		if err == nil {
			return status, launch.AwaitExit(ctx, status.PID)
		}
		if refused, ok := errors.AsType[*schemas.Error](err); !ok || refused.Code != schemas.RunsActive || whenActive != schemas.StopWait {
			return status, err
		}
	}
}
