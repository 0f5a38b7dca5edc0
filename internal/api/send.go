package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/project"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

func (s *Service) send(ctx context.Context, request schemas.SendRequest) (schemas.Sent, error) {
	if err := checkText("message", request.Text); err != nil {
		return schemas.Sent{}, err
	}
	return s.deliver(ctx, request)
}

func (s *Service) resume(ctx context.Context, request schemas.ResumeRequest) (schemas.Sent, error) {
	return s.deliver(ctx, schemas.SendRequest{ID: request.ID, RequestID: request.RequestID, Caller: request.Caller})
}

// deliver offers the message to the fleet, and if the run has settled offers it
// again with what the fleet needs to continue the run.
func (s *Service) deliver(ctx context.Context, request schemas.SendRequest) (schemas.Sent, error) {
	id, err := s.resolve(ctx, request.ID, request.Owner)
	if err != nil {
		return schemas.Sent{}, err
	}
	send := wire.Send{RunID: id, Text: request.Text, RequestID: cmp.Or(request.RequestID, rand.Text())}
	for {
		answer, err := ask[any](ctx, s, wire.Fleet, send)
		if accepted, ok := answer.(wire.Accepted); ok {
			return receipt(accepted.Delivery, s.placed(ctx, accepted.Run)), nil
		}
		if err == nil {
			err = s.prepareToContinue(ctx, &send, request)
		}
		if err != nil {
			return schemas.Sent{}, err
		}
	}
}

// prepareToContinue gives the next generation this caller's environment, Pi and trust.
func (s *Service) prepareToContinue(ctx context.Context, send *wire.Send, request schemas.SendRequest) error {
	entry, err := s.entry(ctx, send.RunID)
	if err != nil || !entry.Record.Run.State.Settled() {
		return err
	}
	past, run := &entry.Record, &entry.Record.Run
	resumable := run.State != schemas.Succeeded && run.State != schemas.Cancelled
	if request.Text == "" && !resumable && !slices.Contains(past.Senders, send.RequestID) {
		return schemas.Errorf(schemas.WrongState, "the run %s ended as %s, so there is nothing to resume; send it a message to continue it", run.ID, run.State)
	}
	standing, err := project.StandingOf(s.Config, request.Caller, run.Cwd)
	if err != nil {
		return err
	}
	past.Launch.Env, past.Launch.Pi, past.Launch.Session.Trusted = request.Caller.Env, request.Caller.Pi, standing.Trusted
	past.Launch.MaxChildrenCost, run.MaxCost = standing.CostPerWorkflow, config.Lower(past.Launch.OwnMaxCost, standing.CostPerRun)
	past.ProjectCap, past.Delivery.Group = standing.ProjectCap, ""
	run.Warnings, run.Background = slices.Concat(standing.Warnings, absentEdits(run.Worktree), s.distrust(&past.Launch, request.Caller)), request.Background == nil || *request.Background
	send.Past, send.Revision, send.Limits = past, entry.Revision, standing.Limits
	return nil
}

// distrust takes away the code that a project's role brought along, unless this caller trusts that project too.
func (s *Service) distrust(launch *wire.Launch, caller schemas.Caller) (warnings []string) {
	extensions := &launch.Session.Extensions
	if launch.RoleProject == "" || !slices.ContainsFunc(extensions.Names, filepath.IsAbs) {
		return nil
	}
	if standing, _ := project.StandingOf(s.Config, caller, launch.RoleProject); standing.Supplies {
		return nil
	}
	extensions.Names = slices.DeleteFunc(extensions.Names, filepath.IsAbs)
	return []string{fmt.Sprintf("the role's own extensions are left out from now on, as %s is not trusted", launch.RoleProject)}
}

func receipt(delivery schemas.Delivery, run schemas.Run) schemas.Sent {
	return schemas.Sent{Delivery: delivery, Run: run, Text: fmt.Sprintf(map[schemas.Delivery]string{
		schemas.Steered:   "Accepted: %s [%s] reads the message after its present turn.",
		schemas.Held:      "Accepted: %s [%s] reads the message when it starts.",
		schemas.Continued: "Accepted: %s [%s] continues from its session, and will have a new result.",
	}[delivery], run.Agent, run.ID)}
}

func (s *Service) background(ctx context.Context, request schemas.RunRequest) (schemas.Run, error) {
	id, err := s.resolve(ctx, request.ID, request.Owner)
	if err != nil {
		return schemas.Run{}, err
	}
	return s.askRun(ctx, id, wire.Background{RunID: id})
}

func (s *Service) warm(ctx context.Context, request schemas.WarmRequest) (wire.Done, error) {
	cwd, err := directory(schemas.SpawnRequest{Caller: request.Caller})
	if err != nil {
		return wire.Done{}, err
	}
	return ask[wire.Done](ctx, s, wire.Workers, wire.Warm{
		Project: project.Root(cwd), Launch: wire.Launch{Env: request.Caller.Env, Pi: request.Caller.Pi},
	})
}
