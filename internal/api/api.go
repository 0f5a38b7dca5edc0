// Package api serves the public JSON API. It validates a request, applies the
// config and the role, and turns it into messages for the actors or reads of the ledger.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/pifleet/pifleet/bus"
	"github.com/pifleet/pifleet/bus/bridge"
	"github.com/pifleet/pifleet/bus/ledger"
	"github.com/pifleet/pifleet/internal/build"
	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/plan"
	"github.com/pifleet/pifleet/internal/procs"
	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/internal/validate"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

const (
	// maxRequestBytes fits the largest task with every byte escaped.
	maxRequestBytes = 8 << 20
	// maxInFlight bounds the open requests of each verb.
	maxInFlight = 16_384
	// askTimeout is how long an actor gets to answer.
	askTimeout = 30 * time.Second
)

// Env is what the API needs from the daemon.
type Env struct {
	Home   home.Dir
	Config *config.Reader
	Conn   *nats.Conn
	Bridge *bridge.Bridge
	Ledger *ledger.Ledger
	Log    *slog.Logger
	URL    string
	Scope  procs.Scope
	// Salvage brings a settled run's patch up to date if its worktree is still there.
	Salvage func(ctx context.Context, runID string) error
	// Stop is called when a stop request has drained the fleet, before the reply.
	Stop func() error
}

// Service is the running API.
type Service struct {
	Env
	planner   plan.Planner
	startedAt time.Time
	micro     micro.Service
	spawning  chan struct{}

	ctx    context.Context
	cancel context.CancelCauseFunc
	// mu orders the admission of requests against Close.
	mu       sync.Mutex
	handlers sync.WaitGroup
}

// Start registers the service "pifleet" with an endpoint for each verb.
func Start(env Env) (*Service, error) {
	service, err := micro.AddService(env.Conn, micro.Config{
		Name: "pifleet", Version: build.Version, Description: "A durable fleet of Pi subagents",
	})
	if err != nil {
		return nil, err
	}
	s := &Service{Env: env, planner: plan.Planner{Home: env.Home, Config: env.Config}, startedAt: time.Now(), micro: service, spawning: make(chan struct{}, maxSpawning)}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	err = errors.Join(
		serve(s, schemas.VerbSpawn, s.spawn),
		serve(s, schemas.VerbWorkflow, s.workflow),
		serve(s, schemas.VerbPreview, s.planner.Preview),
		serve(s, schemas.VerbSteps, s.steps),
		serve(s, schemas.VerbGet, s.get),
		serve(s, schemas.VerbList, s.list),
		serve(s, schemas.VerbWait, s.wait),
		serve(s, schemas.VerbCancel, s.cancelRun),
		serve(s, schemas.VerbSend, s.send),
		serve(s, schemas.VerbResume, s.resume),
		serve(s, schemas.VerbBackground, s.background),
		serve(s, schemas.VerbWarm, s.warm),
		serve(s, schemas.VerbReport, s.report),
		serve(s, schemas.VerbInbox, s.inbox),
		serve(s, schemas.VerbAck, s.ack),
		serve(s, schemas.VerbAnswer, s.answer),
		serve(s, schemas.VerbLeave, s.leave),
		serve(s, schemas.VerbUsage, s.usage),
		serve(s, schemas.VerbLogs, s.logs),
		serve(s, schemas.VerbOutput, s.output),
		serve(s, schemas.VerbPatch, s.patch),
		serve(s, schemas.VerbSchedule, s.schedule),
		serve(s, schemas.VerbSchedules, s.schedules),
		serve(s, schemas.VerbUnschedule, s.unschedule),
		serve(s, schemas.VerbHandles, s.handles),
		serve(s, schemas.VerbStatus, s.status),
		serve(s, schemas.VerbStop, s.stop),
		env.Conn.Flush(),
	)
	if err != nil {
		s.Close(nil)
		return nil, err
	}
	return s, nil
}

// Close ends the open requests, and returns once each has been answered: with
// the refusal or, if that is nil, with one that has clients try the next daemon.
func (s *Service) Close(refusal *schemas.Error) {
	s.mu.Lock()
	s.cancel(cmp.Or(refusal, schemas.Errorf(schemas.Unavailable, "the daemon is shutting down; try again in a moment")))
	s.mu.Unlock()
	s.handlers.Wait()
	_ = s.micro.Stop()
}

// serve handles each request on a goroutine of its own, as many of them wait.
func serve[Request, Reply any](s *Service, verb schemas.Verb, handle func(context.Context, Request) (Reply, error)) error {
	decode := validate.Decoder[Request]()
	open := make(chan struct{}, maxInFlight)
	answer := func(body []byte) (reply Reply, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%v\n%s", cause, debug.Stack())
			}
		}()
		if len(body) > maxRequestBytes {
			return reply, schemas.Errorf(schemas.InvalidRequest, "the request is over the limit of %d MiB; put the bulk in a file and name that instead", maxRequestBytes>>20)
		}
		request, err := decode(body)
		if err != nil {
			return reply, err
		}
		return handle(s.ctx, request)
	}
	return s.micro.AddEndpoint(string(verb), micro.HandlerFunc(func(request micro.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(open) == cap(open) {
			s.respond(request, nil, schemas.Errorf(schemas.Busy, "%d %s requests are open, which is the limit; try again later", cap(open), verb))
			return
		}
		if err := s.ctx.Err(); err != nil {
			s.respond(request, nil, err)
			return
		}
		open <- struct{}{}
		s.handlers.Go(func() {
			reply, err := answer(request.Data())
			s.respond(request, reply, err)
			<-open
		})
	}), micro.WithEndpointSubject(bus.APISubject(verb)))
}

// respond publishes the answer itself: micro's own methods write to the request
// while micro reads it, once the handler has returned.
func (s *Service) respond(request micro.Request, reply any, err error) {
	if request.Reply() == "" {
		return
	}
	msg := nats.NewMsg(request.Reply())
	if err != nil {
		refusal := s.refusal(request.Subject(), err)
		msg.Header.Set(micro.ErrorCodeHeader, string(refusal.Code))
		msg.Header.Set(micro.ErrorHeader, text.Line(refusal.Message, 200))
		reply = schemas.ErrorReply{Error: *refusal}
	}
	if msg.Data, err = json.Marshal(reply); err == nil {
		err = s.Conn.PublishMsg(msg)
	}
	if err != nil {
		s.Log.Warn("reply not sent", "subject", request.Subject(), "cause", err)
	}
}

func (s *Service) refusal(subject string, err error) *schemas.Error {
	if refusal, ok := errors.AsType[*schemas.Error](errors.Join(err, context.Cause(s.ctx))); ok {
		return refusal
	}
	s.Log.Error("request failed", "subject", subject, "cause", err)
	if errors.Is(err, context.DeadlineExceeded) {
		return schemas.Errorf(schemas.Unavailable, "the fleet did not answer in time; try again")
	}
	return schemas.Errorf(schemas.RuntimeError, "%s; see %s", text.Line(err.Error(), 300), s.Home.Log())
}

// ask is bridge.Ask within askTimeout.
func ask[Reply any](ctx context.Context, s *Service, to wire.Address, msg any) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return bridge.Ask[Reply](ctx, s.Bridge, to, msg)
}
