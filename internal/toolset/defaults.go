// Package toolset holds what differs between the three families of Pi tools:
// the defaults that each fills in on a spawn, and the shape of its results.
package toolset

import (
	"cmp"
	"fmt"

	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/roles"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

const (
	agentFallbackRole = "general-purpose"
	runMaxTurns       = 128
)

// Role finds a spawn's role. Only the agent set falls back, with a warning, when there is none.
func Role(catalog roles.Catalog, call schemas.SpawnRequest) (role roles.Role, warnings []string, err error) {
	name := call.Role
	switch {
	case call.Toolset == schemas.ToolsetAgent && !catalog.Has(name):
		if name != "" {
			warnings = []string{fmt.Sprintf("there is no agent type %q, so %s was used", name, agentFallbackRole)}
		}
		name = agentFallbackRole
	case name == "" && catalog.Has(call.Agent):
		name = call.Agent
	}
	role, err = catalog.Find(cmp.Or(name, roles.Default))
	return role, warnings, err
}

// Complete fills in what a call leaves open: from the role, the caller, the
// config and the tool set, in that order. In the agent set the role comes first.
func Complete(call schemas.SpawnRequest, role roles.Role, settings config.Config) schemas.SpawnRequest {
	roleWins := call.Toolset == schemas.ToolsetAgent
	inherit := call.Model == "inherit" && (!roleWins || role.Model == "")
	if call.Model = first(roleWins, call.Model, role.Model); inherit || call.Model == "" {
		call.Model = call.Caller.Model
	}
	call.Thinking = cmp.Or(first(roleWins, call.Thinking, role.Thinking), call.Caller.Thinking)
	call.Context = first(roleWins, call.Context, role.Context)
	call.Host = first(roleWins, call.Host, role.Host)
	call.Background = cmp.Or(first(roleWins, call.Background, role.Background), new(call.Toolset != schemas.ToolsetRun))
	call.TimeoutMs = cmp.Or(first(roleWins, call.TimeoutMs, int64(role.TimeoutMs)), int64(settings.DefaultTimeoutMs))
	call.WhenFull = cmp.Or(call.WhenFull, settings.WhenFull)
	call.MaxRetries = cmp.Or(call.MaxRetries, &settings.MaxRetries)

	call.Toolset = cmp.Or(call.Toolset, schemas.ToolsetRun)
	turns := schemas.MaxMaxTurns
	if call.Toolset == schemas.ToolsetRun {
		turns = runMaxTurns
	}
	call.MaxTurns = cmp.Or(first(roleWins, call.MaxTurns, role.MaxTurns), settings.DefaultMaxTurns, turns)
	return call
}

func first[T comparable](roleWins bool, call, role T) T {
	if roleWins {
		return cmp.Or(role, call)
	}
	return cmp.Or(call, role)
}

// Delivery says how a completed call's result is announced. Only the agent set has join modes.
func Delivery(call schemas.SpawnRequest, settings config.Config) wire.Delivery {
	if call.Toolset != schemas.ToolsetAgent {
		return wire.Delivery{}
	}
	if settings.JoinMode == config.JoinAsync {
		return wire.Delivery{Alone: true, CallID: call.Caller.CallID}
	}
	return wire.Delivery{Group: call.Caller.Turn, CallID: call.Caller.CallID}
}
