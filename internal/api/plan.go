package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pifleet/pifleet/internal/artifacts"
	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/envfile"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/project"
	"github.com/pifleet/pifleet/internal/provider"
	"github.com/pifleet/pifleet/internal/toolset"
	"github.com/pifleet/pifleet/internal/worktree"
	"github.com/pifleet/pifleet/roles"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

const stayInside = `

You work in %s, your own git worktree of %s at its HEAD. Stay in it: where your task names a path in that checkout, use the same path in your worktree, and change nothing in the checkout itself. All that you change here, except ignored files, is handed back as a patch, so you need not commit.`

// plan settles everything about a run that its role, the config and the caller decide.
func (s *Service) plan(ctx context.Context, id string, request schemas.SpawnRequest) (wire.Spawn, error) {
	cwd, err := directory(request)
	if err = cmp.Or(checkText("task", request.Task), err); err != nil {
		return wire.Spawn{}, err
	}
	standing, err := project.StandingOf(s.Config, request.Caller, cwd)
	if err != nil {
		return wire.Spawn{}, err
	}
	role, err := s.role(request, standing, cwd)
	if err != nil {
		return wire.Spawn{}, err
	}
	call := toolset.Complete(request, role, standing.Config)
	session := toolset.Session(call, role, standing.Config)
	session.Trusted = standing.Trusted
	model, folder := cmp.Or(session.PreferredModel, session.Model), artifacts.Of(s.Home, id)
	record := wire.Record{
		RequestID: call.RequestID, ProjectCap: standing.ProjectCap, Provider: s.likelyProvider(model), Delivery: toolset.Delivery(call, standing.Config),
		Run: schemas.Run{
			Version: schemas.Version, ID: id, Kind: "agent", Toolset: call.Toolset, Background: *call.Background,
			Owner: call.Owner, ParentRunID: call.ParentRunID,
			Agent: cmp.Or(call.Agent, role.Name), Role: role.Name, DisplayName: role.DisplayName, Title: call.Title, Task: call.Task,
			Cwd: cwd, Project: standing.Root, Workspace: call.Workspace,
			Model: model, RequestedModel: model, Thinking: string(session.Thinking), Difficulty: call.Difficulty,
			MaxTurns: call.MaxTurns, MaxCost: call.MaxCost,
			OutputArtifact: folder.Path(artifacts.Output), TranscriptArtifact: folder.Path(artifacts.Transcript),
			Warnings: slices.Concat(role.Warnings, standing.Warnings, standing.Ignored()),
		},
		Launch: wire.Launch{
			Pi: call.Caller.Pi, Env: call.Caller.Env, Session: session, Preface: toolset.Preface(call),
			Dedicated: call.Host == schemas.HostDedicated, TimeoutMs: call.TimeoutMs,
			MaxRetries: *call.MaxRetries, RetryBaseDelayMs: int64(standing.RetryBaseDelayMs), MaxChildrenCost: standing.CostPerWorkflow,
			ResultMaxBytes: standing.ResultMaxBytes, ResultMaxLines: standing.ResultMaxLines,
			OwnMaxCost: config.Lower(request.MaxCost, role.MaxCost),
		},
	}
	if role.Scope == roles.Project {
		record.Launch.RoleProject = project.Root(cmp.Or(request.Caller.Cwd, cwd))
	}
	if toolset.TakesLease(call, role, standing.Config) {
		record.Lease = project.Checkout(cwd)
	}
	if call.Workspace == schemas.WorkspaceWorktree {
		err = s.isolate(ctx, &record, standing)
	}
	return wire.Spawn{Record: record, Limits: standing.Limits, RejectWhenFull: call.WhenFull == schemas.WhenFullReject}, err
}

// role finds a spawn's role among those of its caller's project, which are the ones that the caller was shown.
func (s *Service) role(request schemas.SpawnRequest, standing project.Standing, cwd string) (role roles.Role, err error) {
	if from := request.Caller.Cwd; from != "" && from != cwd {
		if standing, err = project.StandingOf(s.Config, request.Caller, from); err != nil {
			return role, err
		}
	}
	if standing.Undecided && request.Caller.CanAsk && request.AgentScope != schemas.ScopeUser {
		return role, schemas.Errorf(schemas.TrustNeeded, "%s has roles or settings for subagents, and you have not said whether you trust it.", standing.Root)
	}
	role, err = toolset.Role(standing.Roles(s.Config, request), request, standing.Config)
	if refusal, ok := errors.AsType[*schemas.Error](err); ok && standing.Undecided {
		refusal.Message += "\nNote that " + standing.Ignored()[0]
	}
	if err == nil && role.Scope == roles.Project && standing.ConfirmProjectAgents && request.Caller.CanAsk {
		err = schemas.Errorf(schemas.ConfirmationNeeded, "The role %s comes from this project: %s", role.Name, role.Source)
	}
	if !standing.Supplies {
		standing.Root = ""
	}
	return role.Remembering(s.Home, standing.Root), err
}

// likelyProvider spares most runs a start that only finds their provider full. The host has the last word.
func (s *Service) likelyProvider(model string) string {
	if model == "" {
		settings, _ := project.PiSettingsOf(s.Home)
		model = settings.DefaultProvider + "/"
	}
	return provider.Of(model)
}

// isolate gives a run a worktree from its caller's HEAD as that stands now.
func (s *Service) isolate(ctx context.Context, record *wire.Record, standing project.Standing) (err error) {
	if !standing.Worktrees {
		return schemas.Errorf(schemas.NoWorktree, "worktreeIsolation is false in the config; change that, or leave the worktree out to work in place")
	}
	env, failure := envfile.Read(s.Home, record.Launch.Env)
	if failure != nil {
		return failure
	}
	run := &record.Run
	if run.Worktree, err = worktree.Plan(ctx, worktree.NewGit(env), s.Home, run.ID, run.Cwd); err != nil {
		return err
	}
	run.PatchArtifact, run.Warnings = artifacts.Of(s.Home, run.ID).Path(artifacts.Patch), append(run.Warnings, absentEdits(run.Worktree)...)
	record.Launch.Session.Prompt += fmt.Sprintf(stayInside, run.Worktree.Path, run.Worktree.Checkout)
	return nil
}

func absentEdits(tree *schemas.Worktree) []string {
	if tree == nil || !tree.Dirty {
		return nil
	}
	return []string{fmt.Sprintf("the uncommitted edits in %s are absent from the worktree, which starts from HEAD", tree.Checkout)}
}

// directory only works out the path. Whether it exists is for the worker to find.
func directory(request schemas.SpawnRequest) (string, error) {
	cwd, _ := home.Expand(cmp.Or(request.Cwd, request.Caller.Cwd, "~"))
	if !filepath.IsAbs(cwd) {
		cwd = filepath.Join(request.Caller.Cwd, cwd)
	}
	if !filepath.IsAbs(cwd) {
		return "", schemas.Errorf(schemas.InvalidRequest, "cwd: %q is relative to nothing; give an absolute path", request.Cwd)
	}
	return filepath.Clean(cwd), nil
}
