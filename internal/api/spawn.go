package api

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

// maxSpawning is how many spawns the fleet is given at once. It writes in order,
// so a burst would otherwise hold up every start and result until its last.
const maxSpawning = 4

func (s *Service) spawn(ctx context.Context, request schemas.SpawnRequest) (schemas.Run, error) {
	request.RequestID = cmp.Or(request.RequestID, rand.Text())
	id, earlier, err := s.Ledger.IDFor(ctx, request.RequestID)
	if err != nil {
		return schemas.Run{}, err
	}
	if earlier != nil {
		return s.get(ctx, schemas.RunRequest{ID: id})
	}
	if request.ParentRunID != "" {
		if request.ParentRunID, err = s.resolve(ctx, request.ParentRunID, ""); err != nil {
			return schemas.Run{}, err
		}
	}
	spawn, err := s.planner.Spawn(ctx, id, request)
	if err != nil {
		return schemas.Run{}, err
	}
	s.spawning <- struct{}{}
	found, err := ask[wire.Found](ctx, s, wire.Fleet, spawn)
	<-s.spawning
	if err != nil {
		return schemas.Run{}, err
	}
	return s.placed(ctx, found.Run), nil
}
