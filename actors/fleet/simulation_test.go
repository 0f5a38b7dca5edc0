package fleet

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/pifleet/pifleet/actors/internal/slots"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

// simulation joins the fleet's and the scheduler's cores with models of the store,
// a worker and clients, over a bus that loses, repeats and reorders messages.
type simulation struct {
	*testing.T
	random *rand.Rand
	seed   uint64
	now    time.Time
	limits wire.Limits
	bus    []packet
	// lives counts the restarts of anything, and names each new instance.
	lives int

	fleet     *core
	scheduler *slots.Core
	worker    modelWorker

	records map[string]wire.Record
	notices map[schemas.ResultID]wire.Notice
	// open holds the runs that this life of the fleet may write again, as revisions do.
	open map[string]bool

	runs   []*modelRun
	serial int
	// seen counts the paths taken, over all schedules.
	seen map[string]int
}

type packet struct {
	to, from wire.Address
	msg      any
}

// modelRun is what clients know of a run, and what the checks keep of it.
type modelRun struct {
	wire.Spawn
	acknowledged, cancelled, received, forgotten bool
	// unattended counts the ticks since the fleet started or heard from the run's caller.
	unattended int
}

var owners = []string{"a", "b"}

func TestGuaranteesHoldOnFaultySchedules(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(3000) {
		s := &simulation{
			T: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1000, 0), seen: seen,
			records: map[string]wire.Record{}, notices: map[schemas.ResultID]wire.Notice{},
		}
		s.limits.Cap = 1 + s.random.IntN(3)
		s.restartDaemon()
		for range 400 {
			s.step()
		}
		s.calmDown()
	}
	for _, path := range []string{"full", "succeeded", "orphaned", "caller_absent", "offered again", "taken by a wait", "stale write", "lease passed on", "slot regained", "outlived"} {
		if seen[path] < 10 {
			t.Errorf("the schedules reach %q too seldom: %v", path, seen)
		}
	}
}

func (s *simulation) require(holds bool, format string, args ...any) {
	if !holds {
		s.Helper()
		s.Fatalf("seed %d: %s", s.seed, fmt.Sprintf(format, args...))
	}
}

func (s *simulation) step() {
	switch roll := s.random.IntN(200); {
	case roll < 1:
		s.restartDaemon()
	case roll < 2:
		s.restartWorker()
	case roll < 4:
		s.restartScheduler()
	case roll < 6:
		s.restartFleet()
	case roll < 20:
		s.tick()
	case roll < 45:
		s.act()
	case roll < 60:
		s.work()
	case len(s.bus) > 0:
		at := s.random.IntN(1 + s.random.IntN(len(s.bus)))
		p := s.bus[at]
		repeated, lost, crashes := roll < 70, roll > 190, roll == 100
		if !repeated {
			s.bus = slices.Delete(s.bus, at, at+1)
		}
		if !lost {
			s.deliver(p, crashes)
		}
	}
}

// calmDown ends the faults, and the callers of foreground runs leave. All must then come to rest.
func (s *simulation) calmDown() {
	for round := 0; round < 2 || len(s.bus)+len(s.fleet.runs)+len(s.notices)+len(s.worker.active) > 0; round++ {
		s.require(round < 400, "unfinished: %d runs, %d results", len(s.fleet.runs), len(s.notices))
		s.tick()
		for _, owner := range owners {
			s.watch(owner)
		}
		for _, a := range slices.Clone(s.worker.active) {
			if s.worker.paused[a] {
				s.report(a, func(p *wire.Progress) { p.Ready = true })
			} else if s.run(a.RunID).Record.Run.Background {
				s.end(a, wire.Outcome{State: schemas.Succeeded})
			}
		}
		for len(s.bus) > 0 {
			p := s.bus[0]
			s.bus = s.bus[1:]
			s.deliver(p, false)
		}
	}
	for _, r := range s.runs {
		record, stored := s.records[r.Record.Run.ID]
		s.require(stored || !r.acknowledged, "%s was acknowledged and is lost", r.Record.Run.ID)
		s.require(!stored || record.Run.State.Settled() && r.received, "%s is %s, and its owner has no result", record.Run.ID, record.Run.State)
		turns := 0
		for _, child := range s.records {
			if stored && child.Run.ParentRunID == record.Run.ID {
				turns += child.Run.Usage.Turns
			}
		}
		s.require(record.Run.Delegated.Turns == turns, "%s has counted %d of its children's %d turns", record.Run.ID, record.Run.Delegated.Turns, turns)
	}
}

func (s *simulation) post(to, from wire.Address, msg any) {
	s.bus = append(s.bus, packet{to, from, msg})
}

func (s *simulation) deliver(p packet, crashes bool) {
	switch p.to {
	case wire.Fleet:
		s.toFleet(p, crashes)
	case wire.Scheduler:
		s.fromScheduler(s.scheduler.Apply(p.msg.(wire.Demand)))
	case wire.Workers, wire.WorkerAt(theWorker.Name):
		s.toWorker(p.msg)
	default:
		s.toClient(p)
	}
}

func (s *simulation) tick() {
	s.now = s.now.Add(tickEvery)
	for _, r := range s.runs {
		r.unattended++
	}
	s.toFleet(packet{msg: tick{s.limits}}, false)
}

// toFleet performs the effects as the journal does. A crash comes after any number of them.
func (s *simulation) toFleet(p packet, crashes bool) {
	if interest, ok := p.msg.(wire.Interest); ok && interest.Attend {
		s.run(interest.RunID).unattended = 0
	}
	effects := s.fleet.apply(s.now, p.msg, p.from)
	if crashes {
		effects = effects[:s.random.IntN(len(effects)+1)]
	}
	for _, e := range effects {
		if !s.perform(e) {
			crashes = true
			break
		}
	}
	if crashes {
		s.restartFleet()
	}
}

func (s *simulation) perform(e effect) (ok bool) {
	switch e := e.(type) {
	case store:
		return s.store(e.record)
	case dropNotice:
		s.require(s.run(e.result.RunID).received, "the result of %s was dropped unseen", e.result.RunID)
		s.run(e.result.RunID).forgotten = true
		delete(s.notices, e.result)
	case send:
		s.post(e.to, "", e.msg)
	case reply:
		watched, _ := e.msg.(wire.Watched)
		for _, result := range watched.Due {
			r := s.run(result.RunID)
			s.require(!r.forgotten && e.to == wire.Address(r.Record.Run.Owner), "%s is offered to %s, acknowledged: %t", result.RunID, e.to, r.forgotten)
		}
		s.post(e.to, "", e.msg)
	}
	return true
}

func (s *simulation) store(record wire.Record) (ok bool) {
	id, r := record.Run.ID, s.run(record.Run.ID)
	previous, exists := s.records[id]
	if exists && !s.open[id] {
		s.require(record.Event.Type == schemas.EventCreated, "%s was %s, and then came %s", id, previous.Run.State, record.Event.Type)
		s.seen["stale write"]++
		return false
	}
	s.records[id], s.open[id] = record, !record.Run.State.Settled()
	if notice, owned := record.Notice(); owned {
		s.notices[wire.ResultOf(&notice.Run)] = notice
		s.seen[string(record.Run.State)]++
	}
	if stop := cmp.Or(record.Abort, record.Ending); record.Run.State == schemas.Cancelled || stop != nil && stop.State == schemas.Cancelled {
		s.require(r.cancelled || !record.Run.Background && (cmp.Or(previous.Abort, previous.Ending) != nil || r.unattended >= absenceTicks),
			"%s is cancelled unasked, after %d ticks without its caller", id, r.unattended)
	}
	if previous.Lent && !record.Lent && record.Run.State == schemas.Running {
		s.seen["slot regained"]++
	}
	if record.Ending != nil {
		s.seen["outlived"]++
	}
	if cause := record.Run.Error; cause != nil {
		s.seen[string(cause.Code)]++
	}
	return true
}

func (s *simulation) restartDaemon() {
	s.bus = nil
	s.restartFleet()
	s.restartScheduler()
	s.restartWorker()
}

func (s *simulation) restartFleet() {
	s.now = s.now.Add(time.Millisecond)
	s.fleet, s.open = newCore(), map[string]bool{}
	found := recovered{limits: s.limits}
	for _, r := range s.runs {
		r.unattended = 0
		if record, stored := s.records[r.Record.Run.ID]; stored && !record.Run.State.Settled() {
			found.records, s.open[record.Run.ID] = append(found.records, record), true
		} else if notice, undelivered := s.notices[wire.ResultOf(&record.Run)]; undelivered {
			found.notices = append(found.notices, notice)
		}
	}
	s.toFleet(packet{msg: found}, false)
}

func (s *simulation) restartScheduler() {
	s.lives++
	s.scheduler = slots.New(strconv.Itoa(s.lives))
	s.fromScheduler(s.scheduler.Resync(0))
}

func (s *simulation) fromScheduler(msgs []any) {
	for _, msg := range msgs {
		s.post(wire.Fleet, "", msg)
	}
}
