package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pifleet/pifleet/bus/ledger"
	"github.com/pifleet/pifleet/internal/artifacts"
	"github.com/pifleet/pifleet/internal/project"
	"github.com/pifleet/pifleet/internal/toolset"
	"github.com/pifleet/pifleet/roles"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

func (s *Service) spawn(ctx context.Context, request schemas.SpawnRequest) (schemas.Run, error) {
	request.RequestID = cmp.Or(request.RequestID, rand.Text())
	id, repeat, err := s.idFor(ctx, request.RequestID)
	if err != nil {
		return schemas.Run{}, err
	}
	if repeat {
		return s.get(ctx, schemas.RunRequest{ID: id})
	}
	if request.ParentRunID != "" {
		if request.ParentRunID, err = s.resolve(ctx, request.ParentRunID, ""); err != nil {
			return schemas.Run{}, err
		}
	}
	spawn, err := s.plan(id, request)
	if err != nil {
		return schemas.Run{}, err
	}
	found, err := ask[wire.Found](ctx, s, wire.Fleet, spawn)
	if err != nil {
		return schemas.Run{}, err
	}
	return s.placed(ctx, found.Run), nil
}

// idFor derives a run's id from its request's, so that a repeat finds the run
// with no index to keep, for as long as the run is in the ledger.
func (s *Service) idFor(ctx context.Context, requestID string) (id string, repeat bool, err error) {
	for try := 0; ; try++ {
		id = ledger.DeriveID(fmt.Sprint(try, ":", requestID))
		entry, err := s.Ledger.Get(ctx, id)
		if entry == nil || entry.Record.RequestID == requestID {
			return id, entry != nil, err
		}
	}
}

// plan settles everything about a run that its role, the config and the caller decide.
func (s *Service) plan(id string, request schemas.SpawnRequest) (wire.Spawn, error) {
	if err := checkText("task", request.Task); err != nil {
		return wire.Spawn{}, err
	}
	if request.Workspace == schemas.WorkspaceWorktree {
		return wire.Spawn{}, schemas.Errorf(schemas.InvalidRequest, "worktrees are not supported; leave that option out to work in the shared checkout")
	}
	cwd, err := directory(request)
	if err != nil {
		return wire.Spawn{}, err
	}
	root := project.Root(cwd)
	standing, err := project.StandingOf(s.Home, request.Caller, cwd, root)
	if err != nil {
		return wire.Spawn{}, err
	}
	role, warnings, err := toolset.Role(roles.Discover(s.Home, roles.Search{
		Scope: request.AgentScope, Agent: request.Toolset == schemas.ToolsetAgent || slices.Contains(standing.Toolsets, schemas.ToolsetAgent),
	}), request)
	if err != nil {
		return wire.Spawn{}, err
	}
	call := toolset.Complete(request, role, standing.Config)
	session := role.Session(call)
	if session.Trusted = standing.Trusted; request.Model == "" {
		session.PreferredModel = role.PreferredModel
	}
	folder := artifacts.Of(s.Home, id)
	return wire.Spawn{
		Cap: standing.Cap, RejectWhenFull: call.WhenFull == schemas.WhenFullReject,
		Record: wire.Record{
			RequestID: call.RequestID, ProjectCap: standing.ProjectCap, Delivery: toolset.Delivery(call, standing.Config),
			Run: schemas.Run{
				Version: schemas.Version, ID: id, Kind: "agent", Toolset: call.Toolset, Background: *call.Background,
				Owner: call.Owner, ParentRunID: call.ParentRunID,
				Agent: cmp.Or(call.Agent, role.Name), Role: role.Name, Title: call.Title, Task: call.Task,
				Cwd: cwd, Project: root, Workspace: string(schemas.WorkspaceShared),
				Model: call.Model, Thinking: string(call.Thinking), MaxTurns: call.MaxTurns, Difficulty: call.Difficulty,
				OutputArtifact: folder.Path(artifacts.Output), TranscriptArtifact: folder.Path(artifacts.Transcript),
				Warnings: append(warnings, standing.Warnings...),
			},
			Launch: wire.Launch{
				Pi: call.Caller.Pi, Env: call.Caller.Env, Session: session, Preface: toolset.Preface(call),
				Dedicated: call.Host == schemas.HostDedicated, TimeoutMs: call.TimeoutMs, MaxRetries: *call.MaxRetries,
				ResultMaxBytes: standing.ResultMaxBytes, ResultMaxLines: standing.ResultMaxLines,
			},
		},
	}, nil
}

func checkText(what, text string) error {
	if strings.TrimSpace(text) == "" {
		return schemas.Errorf(schemas.InvalidRequest, "the %s is empty; say what the child is to do", what)
	}
	if len(text) > schemas.MaxTaskBytes {
		return schemas.Errorf(schemas.InvalidRequest, "the %s is over the limit of 1 MiB; put the bulk in a file and name that instead", what)
	}
	return nil
}

// directory only works out the path. Whether it exists is for the worker to find.
func directory(request schemas.SpawnRequest) (string, error) {
	userHome, _ := os.UserHomeDir()
	cwd := cmp.Or(request.Cwd, request.Caller.Cwd, userHome)
	if cwd == "~" || strings.HasPrefix(cwd, "~/") {
		cwd = userHome + cwd[1:]
	}
	if !filepath.IsAbs(cwd) {
		cwd = filepath.Join(request.Caller.Cwd, cwd)
	}
	if !filepath.IsAbs(cwd) {
		return "", schemas.Errorf(schemas.InvalidRequest, "cwd: %q is relative to nothing; give an absolute path", request.Cwd)
	}
	return filepath.Clean(cwd), nil
}
