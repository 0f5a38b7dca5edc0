package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pifleet/pifleet/bus/ledger"
	"github.com/pifleet/pifleet/internal/artifacts"
	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/project"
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
		if request.ParentRunID, err = s.resolve(ctx, request.ParentRunID); err != nil {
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
	if err := checkTask(request.Task); err != nil {
		return wire.Spawn{}, err
	}
	cwd, err := directory(request)
	if err != nil {
		return wire.Spawn{}, err
	}
	role, err := s.role(request)
	if err != nil {
		return wire.Spawn{}, err
	}
	root := project.Root(cwd)
	trusted, settings, warnings, err := s.standing(request.Caller, cwd, root)
	if err != nil {
		return wire.Spawn{}, err
	}
	session := role.Session(request, settings.DefaultMaxTurns)
	session.Trusted = trusted
	folder := artifacts.Of(s.Home, id)
	return wire.Spawn{
		Cap: settings.Cap, RejectWhenFull: cmp.Or(request.WhenFull, settings.WhenFull) == schemas.WhenFullReject,
		Record: wire.Record{
			RequestID: request.RequestID, ProjectCap: settings.ProjectCap,
			Run: schemas.Run{
				Version: schemas.Version, ID: id, Kind: "agent", Background: request.Background == nil || *request.Background,
				Owner: request.Owner, ParentRunID: request.ParentRunID,
				Agent: cmp.Or(request.Agent, role.Name), Role: role.Name, Title: request.Title, Task: request.Task,
				Cwd: cwd, Project: root, Workspace: "shared", Model: session.Model, Thinking: string(session.Thinking),
				OutputArtifact: folder.Path(artifacts.Output), TranscriptArtifact: folder.Path(artifacts.Transcript),
				Warnings: warnings,
			},
			Launch: wire.Launch{
				Pi: request.Caller.Pi, Env: request.Caller.Env, Session: session,
				Dedicated:      cmp.Or(request.Host, role.Host) == schemas.HostDedicated,
				TimeoutMs:      cmp.Or(request.TimeoutMs, int64(role.TimeoutMs), int64(settings.DefaultTimeoutMs)),
				ResultMaxBytes: settings.ResultMaxBytes, ResultMaxLines: settings.ResultMaxLines,
			},
		},
	}, nil
}

func checkTask(task string) error {
	if strings.TrimSpace(task) == "" {
		return schemas.Errorf(schemas.InvalidRequest, "the task is empty; say what the child is to do")
	}
	if len(task) > schemas.MaxTaskBytes {
		return schemas.Errorf(schemas.InvalidRequest, "the task is over the limit of 1 MiB; put the bulk in a file and name that in the task")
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

func (s *Service) role(request schemas.SpawnRequest) (roles.Role, error) {
	catalog := roles.Discover(s.Home)
	if request.Role == "" && catalog.Has(request.Agent) {
		return catalog.Find(request.Agent)
	}
	return catalog.Find(cmp.Or(request.Role, roles.Default))
}

// standing returns whether cwd is trusted, and the config that applies there.
// Trust that cannot be established is no trust.
func (s *Service) standing(caller schemas.Caller, cwd, root string) (trusted bool, settings config.Config, warnings []string, err error) {
	if settings, err = config.Load(s.Home); err != nil {
		return false, settings, nil, err
	}
	trusted, err = project.Trusted(s.Home, caller, cwd)
	if err != nil {
		return false, settings, []string{fmt.Sprintf("the project is treated as untrusted: %v", err)}, nil
	}
	if rootTrusted, _ := project.Trusted(s.Home, caller, root); rootTrusted && trusted {
		settings, err = settings.ForProject(root)
	}
	return trusted, settings, nil, err
}
