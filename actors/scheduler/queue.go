package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pifleet/pifleet/schemas/wire"
)

// foregroundStreak is how many foreground runs start before a waiting background one.
const foregroundStreak = 8

// queue holds the slots, and the runs that wait for one.
//
// Waiting runs stand in lanes, one for each owner, project and class. The lane
// served longest ago goes first, and a lane whose project is full keeps its
// place without holding up the others.
type queue struct {
	cap      int
	held     map[string]wire.Ticket
	waiting  map[string]wire.Ticket
	lanes    []*lane
	projects map[string]*project
	streak   streak
}

type laneKey struct {
	owner, project string
	background     bool
}

type lane struct {
	laneKey
	tickets []wire.Ticket // by arrival
}

type project struct {
	cap, held, waiting int
	capAsOf            int64
	streak             streak
}

// streak counts the foreground starts since the last background one.
type streak int

func (s streak) backgroundDue() bool { return s >= foregroundStreak }

func (s *streak) count(background bool) {
	*s = min(*s+1, foregroundStreak)
	if background {
		*s = 0
	}
}

func newQueue() *queue {
	return &queue{held: map[string]wire.Ticket{}, waiting: map[string]wire.Ticket{}, projects: map[string]*project{}}
}

// put adds a run, or notes that it has started. A repeat changes nothing.
func (q *queue) put(t wire.Ticket) {
	if _, ok := q.held[t.RunID]; ok {
		q.held[t.RunID] = t
		return
	}
	q.release(t.RunID)
	p := q.projects[t.Project]
	if p == nil {
		p = &project{}
		q.projects[t.Project] = p
	}
	if t.ProjectCap != 0 && t.Arrival >= p.capAsOf {
		p.cap, p.capAsOf = t.ProjectCap, t.Arrival
	}
	if t.Started {
		q.held[t.RunID] = t
		p.held++
		return
	}
	q.waiting[t.RunID] = t
	p.waiting++
	at, index := q.find(t)
	if at < 0 {
		q.lanes = append(q.lanes, &lane{laneKey: keyOf(t)})
		at = len(q.lanes) - 1
	}
	q.lanes[at].tickets = slices.Insert(q.lanes[at].tickets, index, t)
}

// release frees a run's slot or its place in the queue. A repeat changes nothing.
func (q *queue) release(runID string) {
	if t, ok := q.held[runID]; ok {
		delete(q.held, runID)
		q.projects[t.Project].held--
		q.forget(t.Project)
	}
	if t, ok := q.waiting[runID]; ok {
		q.leave(t)
		q.forget(t.Project)
	}
}

func (q *queue) forget(name string) {
	if p := q.projects[name]; p.held+p.waiting == 0 {
		delete(q.projects, name)
	}
}

// leave takes a waiting run out of its lane.
func (q *queue) leave(t wire.Ticket) {
	delete(q.waiting, t.RunID)
	q.projects[t.Project].waiting--
	at, index := q.find(t)
	switch l := q.lanes[at]; {
	case len(l.tickets) == 1:
		q.lanes = slices.Delete(q.lanes, at, at+1)
	case index == 0:
		l.tickets = l.tickets[1:]
	default:
		l.tickets = slices.Delete(l.tickets, index, index+1)
	}
}

// find returns the index of t's lane, or -1, and where t belongs in that lane.
func (q *queue) find(t wire.Ticket) (at, index int) {
	at = slices.IndexFunc(q.lanes, func(l *lane) bool { return l.laneKey == keyOf(t) })
	if at >= 0 {
		index, _ = slices.BinarySearchFunc(q.lanes[at].tickets, t, byArrival)
	}
	return at, index
}

// start gives a free slot to the run whose turn it is.
func (q *queue) start() (wire.Ticket, bool) {
	if len(q.held) >= q.cap {
		return wire.Ticket{}, false
	}
	at := q.turn(q.streak, func(l *lane) bool { return !q.projectFull(l.project) })
	if at < 0 {
		return wire.Ticket{}, false
	}
	// A project under its own cap also keeps its own streak. Otherwise its slots
	// could always come free on the same class's turn, and the other would starve.
	name := q.lanes[at].project
	p := q.projects[name]
	if p.cap != 0 && p.cap < q.cap {
		at = q.turn(p.streak, func(l *lane) bool { return l.project == name })
	}
	l := q.lanes[at]
	t := l.tickets[0]
	q.lanes = append(slices.Delete(q.lanes, at, at+1), l)
	q.leave(t)
	q.held[t.RunID] = t
	p.held++
	q.streak.count(t.Background)
	p.streak.count(t.Background)
	return t, true
}

// turn returns the first eligible lane of the class that is due, else of the other, else -1.
func (q *queue) turn(s streak, eligible func(*lane) bool) int {
	at := slices.IndexFunc(q.lanes, func(l *lane) bool { return l.background == s.backgroundDue() && eligible(l) })
	if at < 0 {
		at = slices.IndexFunc(q.lanes, eligible)
	}
	return at
}

func (q *queue) projectFull(name string) bool {
	p := q.projects[name]
	return p.cap != 0 && p.held >= p.cap
}

// position is t's place in the order of starts if nothing else arrives and no
// project is full. It takes time by the number of lanes, not of runs.
func (q *queue) position(t wire.Ticket) int {
	own, index := q.find(t)
	sameClass, otherClass := index, 0
	for at, l := range q.lanes {
		switch {
		case l.background != t.Background:
			otherClass += len(l.tickets)
		case at < own:
			sameClass += min(len(l.tickets), index+1)
		case at > own:
			sameClass += min(len(l.tickets), index)
		}
	}
	otherTurns := (int(q.streak) + sameClass) / foregroundStreak
	if t.Background {
		otherTurns = (sameClass+1)*foregroundStreak - int(q.streak)
	}
	return sameClass + min(otherClass, otherTurns) + 1
}

// obstacle says which cap keeps t waiting.
func (q *queue) obstacle(t wire.Ticket) string {
	if p := q.projects[t.Project]; q.projectFull(t.Project) {
		return fmt.Sprintf("the project's cap is reached (%d of %d running)", p.held, p.cap)
	}
	return fmt.Sprintf("the fleet's cap is reached (%d of %d running)", len(q.held), q.cap)
}

func keyOf(t wire.Ticket) laneKey { return laneKey{t.Owner, t.Project, t.Background} }

func byArrival(a, b wire.Ticket) int {
	return cmp.Or(cmp.Compare(a.Arrival, b.Arrival), cmp.Compare(a.RunID, b.RunID))
}
