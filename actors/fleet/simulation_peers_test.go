package fleet

import (
	"slices"
	"strconv"

	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

// modelWorker is the simulation's worker. Each active attempt is a child at the model, unless it has paused.
type modelWorker struct {
	self   wire.Worker
	active []wire.Attempt
	// unrecorded holds the settlements that the fleet has not confirmed.
	unrecorded []wire.Settlement
	started    map[wire.Attempt]bool
	progress   map[wire.Attempt]wire.Progress
	// paused holds the attempts that have had no Proceed for their latest pause.
	paused map[wire.Attempt]bool
}

func (s *simulation) restartWorker() {
	s.lives++
	s.worker = modelWorker{
		progress: map[wire.Attempt]wire.Progress{}, paused: map[wire.Attempt]bool{},
		self: wire.Worker{Name: theWorker.Name, Instance: strconv.Itoa(s.lives)}, started: map[wire.Attempt]bool{},
	}
	// A life's reports are sent before the next one begins, and NATS keeps a connection's order.
	s.bus = slices.DeleteFunc(s.bus, func(p packet) bool { _, report := p.msg.(wire.Report); return report })
	s.toWorker(wire.RollCall{})
}

func (s *simulation) toWorker(msg any) {
	w := &s.worker
	switch m := msg.(type) {
	case wire.RollCall:
		report := wire.Report{Worker: w.self, Attempts: slices.Clone(w.active)}
		for _, ended := range w.unrecorded {
			report.Attempts = append(report.Attempts, ended.Progress.Attempt)
			s.post(wire.Fleet, "", ended)
		}
		s.post(wire.Fleet, "", report)
		for _, a := range w.active {
			s.post(wire.Fleet, "", w.progress[a])
		}
	case wire.Start:
		if m.Attempt.Worker == w.self && !w.started[m.Attempt] {
			s.require(!slices.ContainsFunc(w.active, func(a wire.Attempt) bool { return a.RunID == m.Attempt.RunID }), "%v runs twice", m.Attempt)
			w.started[m.Attempt], w.active = true, append(w.active, m.Attempt)
			s.askModel(m.Attempt)
		}
	case wire.Proceed:
		if w.paused[m.Attempt] && w.progress[m.Attempt].Pause == m.Pause && slices.Contains(w.active, m.Attempt) {
			s.require(w.progress[m.Attempt].Ready, "%v is told to proceed before it is ready", m.Attempt)
			delete(w.paused, m.Attempt)
			s.askModel(m.Attempt)
		}
	case wire.Abort:
		if m.Attempt.Worker == w.self && !slices.ContainsFunc(w.unrecorded, settles(m.Attempt)) {
			w.started[m.Attempt] = true
			s.end(m.Attempt, m.Outcome)
		}
	case wire.Recorded:
		w.unrecorded = slices.DeleteFunc(w.unrecorded, settles(m.Attempt))
	}
}

// askModel checks guarantee 1 and the lease for an attempt that makes a request.
func (s *simulation) askModel(a wire.Attempt) {
	working := slices.DeleteFunc(slices.Clone(s.worker.active), func(other wire.Attempt) bool { return s.worker.paused[other] })
	s.require(len(working) <= s.limits.Cap, "%v are at the model, past the cap", working)
	if len(working) == s.limits.Cap {
		s.seen["full"]++
	}
	for _, other := range s.worker.active {
		if other != a && s.run(other.RunID).Record.Lease != "" && s.run(a.RunID).Record.Lease != "" {
			s.require(s.worker.paused[other] && s.descends(a.RunID, other.RunID), "%v writes beside %v", a, other)
			s.seen["lease passed on"]++
		}
	}
	s.report(a, func(p *wire.Progress) {
		p.Running, p.Usage.Turns = true, p.Usage.Turns+1
	})
}

func (s *simulation) descends(id, ancestor string) bool {
	parent := s.run(id).Record.Run.ParentRunID
	return parent != "" && (parent == ancestor || s.descends(parent, ancestor))
}

func (s *simulation) report(a wire.Attempt, change func(*wire.Progress)) {
	p := s.worker.progress[a]
	p.Attempt, p.Sequence = a, p.Sequence+1
	change(&p)
	s.worker.progress[a] = p
	s.post(wire.Fleet, "", p)
}

// delegate has a child that may do so spawn one of its own and wait for it, or else finish its tools.
func (s *simulation) delegate(a wire.Attempt) {
	parent := s.run(a.RunID).Record
	if !s.worker.paused[a] {
		s.worker.paused[a] = true
		s.report(a, func(p *wire.Progress) { p.Pause, p.Ready = p.Pause+1, false })
	} else if s.worker.progress[a].Ready || s.random.IntN(2) == 0 {
		s.report(a, func(p *wire.Progress) { p.Ready = true })
		return
	}
	child := s.newRun()
	run := &child.Record.Run
	run.Owner, run.ParentRunID, run.Depth, child.RejectWhenFull = parent.Run.Owner, a.RunID, 2, false
	// It ends with its parent, and has no result for the owner.
	child.cancelled, child.received = true, true
	s.post(wire.Fleet, "spawner", child.Spawn)
	s.post(wire.Fleet, "observer", wire.Interest{RunID: run.ID, Waiter: a.RunID, By: a.RunID})
}

func settles(a wire.Attempt) func(wire.Settlement) bool {
	return func(ended wire.Settlement) bool { return ended.Progress.Attempt == a }
}

// work ends an attempt: well, badly, for now, or with its host.
func (s *simulation) work() {
	if active := s.worker.active; len(active) > 0 {
		a := pick(s, active)
		if s.run(a.RunID).Record.Launch.Session.Delegation != nil && s.random.IntN(6) > 0 {
			s.delegate(a)
			return
		}
		s.end(a, pick(s, []wire.Outcome{
			{State: schemas.Succeeded},
			wire.Failure(&schemas.Error{Code: schemas.ExtensionError}),
			wire.Failure(&schemas.Error{Code: schemas.ProviderStalled, Retryable: true}),
			{State: schemas.Failed, Interrupted: true, Error: &schemas.Error{Code: schemas.HostDied}},
		}))
	}
}

func (s *simulation) end(a wire.Attempt, outcome wire.Outcome) {
	ended := wire.Settlement{Progress: s.worker.progress[a], Outcome: outcome}
	ended.Progress.Attempt = a
	s.worker.active = slices.DeleteFunc(s.worker.active, func(other wire.Attempt) bool { return other == a })
	s.worker.unrecorded = append(s.worker.unrecorded, ended)
	s.post(wire.Fleet, "", ended)
}

func pick[T any](s *simulation, from []T) T { return from[s.random.IntN(len(from))] }

func (s *simulation) run(id string) *modelRun {
	number, _ := strconv.Atoi(id)
	return s.runs[number]
}

func (s *simulation) newRun() *modelRun {
	r := &modelRun{Spawn: spawn(strconv.Itoa(len(s.runs)))}
	r.Limits, r.RejectWhenFull = s.limits, s.random.IntN(6) == 0
	r.Record.Run.Owner, r.Record.Run.Background = pick(s, owners), s.random.IntN(4) > 0
	r.Record.Lease, r.Record.Launch = pick(s, []string{"", "checkout"}), wire.Launch{MaxRetries: s.random.IntN(3), TimeoutMs: 1000}
	if s.random.IntN(2) == 0 {
		r.Record.Launch.Session.Delegation = []wire.Tool{{}}
	}
	s.runs = append(s.runs, r)
	return r
}

// act makes one client's request. Replies go to "spawner", "observer" or an owner.
func (s *simulation) act() {
	roll := s.random.IntN(10)
	if roll < 3 || len(s.runs) == 0 {
		s.post(wire.Fleet, "spawner", s.newRun().Spawn)
		return
	}
	r := pick(s, s.runs)
	owner := r.Record.Run.Owner
	own := wire.Interest{RunID: r.Record.Run.ID, Waiter: owner, Attend: true, Taker: wire.Terminal{Owner: owner, ID: owner}}
	switch roll {
	case 3:
		r.cancelled = true
		s.post(wire.Fleet, "observer", cancel(own.RunID))
	case 4:
		s.post(wire.Fleet, "observer", wire.Interest{RunID: own.RunID, Waiter: "observer"})
	case 5, 6, 7:
		s.post(wire.Fleet, wire.Address(owner), own)
	default:
		s.watch(owner)
	}
}

func (s *simulation) watch(owner string) {
	s.serial++
	s.post(wire.Fleet, wire.Address(owner), wire.Watch{Request: schemas.InboxRequest{Owner: owner, Terminal: owner, Serial: int64(s.serial), Idle: true}})
}

func (s *simulation) toClient(p packet) {
	var results []schemas.ResultID
	switch m := p.msg.(type) {
	case wire.Found:
		s.run(m.Run.ID).acknowledged = true
		if p.to == wire.Address(m.Run.Owner) && m.Run.State.Settled() {
			s.require(s.records[m.Run.ID].Run.State == m.Run.State, "%s was told of %s, which is not stored", p.to, m.Run.State)
			s.seen["taken by a wait"]++
			results = append(results, wire.ResultOf(&m.Run))
		}
	case wire.Watched:
		results = m.Due
	}
	for _, result := range results {
		if s.run(result.RunID).received {
			s.seen["offered again"]++
		}
		s.run(result.RunID).received = true
	}
	if len(results) > 0 {
		s.post(wire.Fleet, p.to, wire.Ack{Owner: string(p.to), Results: results})
	}
}
