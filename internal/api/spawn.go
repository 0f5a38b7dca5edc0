package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/pifleet/pifleet/bus/ledger"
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
	spawn, err := s.plan(ctx, id, request)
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

func checkText(what, text string) error {
	if strings.TrimSpace(text) == "" {
		return schemas.Errorf(schemas.InvalidRequest, "the %s is empty; say what the child is to do", what)
	}
	if len(text) > schemas.MaxTaskBytes {
		return schemas.Errorf(schemas.InvalidRequest, "the %s is over the limit of 1 MiB; put the bulk in a file and name that instead", what)
	}
	return nil
}
