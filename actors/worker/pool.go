package worker

import (
	"reflect"
	"slices"
	"time"

	"github.com/pifleet/pifleet/actors/internal/local"
)

// An idle host keeps about 100 MB to spare the next child Pi's start.
const (
	hostIdle     = 5 * time.Minute
	maxIdleHosts = 4
)

// startGap keeps Pis that start together from contending for the locks on their credentials.
const startGap = 100 * time.Millisecond

// pool decides which host each session sits on, and when a host is retired.
type pool struct {
	// hosts is in order of last use, oldest first.
	hosts []*pooled
	seats map[string]*pooled
	// serial numbers hosts and their idle spells.
	serial int
	// nextStart is the earliest time at which another host may start.
	nextStart time.Time
}

type pooled struct {
	id       int
	spec     local.HostSpec
	sessions int
	// closed says that the host takes no new sessions.
	closed bool
	// spell identifies the present idle spell, and is 0 while the host is in use.
	spell int
}

func newPool() *pool { return &pool{seats: map[string]*pooled{}} }

// seat returns the host for a session, and whether that host must be started.
func (p *pool) seat(session string, spec local.HostSpec) (id int, fresh bool) {
	at := slices.IndexFunc(p.hosts, func(h *pooled) bool { return !h.closed && reflect.DeepEqual(h.spec, spec) })
	if fresh = at < 0; fresh {
		p.serial++
		at = len(p.hosts)
		p.hosts = append(p.hosts, &pooled{id: p.serial, spec: spec})
	}
	h := p.hosts[at]
	p.hosts = append(slices.Delete(p.hosts, at, at+1), h)
	h.sessions++
	h.spell = 0
	p.seats[session] = h
	return h.id, fresh
}

// stagger returns how long a new host must wait to start.
func (p *pool) stagger(now time.Time) time.Duration {
	delay := max(p.nextStart.Sub(now), 0)
	p.nextStart = now.Add(delay + startGap)
	return delay
}

func (p *pool) hostOf(session string) (id int, seated bool) {
	if h := p.seats[session]; h != nil {
		return h.id, true
	}
	return 0, false
}

// leave frees a seat. It returns the idle spell that this begins, if any, and
// the hosts to retire. A dedicated host's session stays seated, to hear of its end.
func (p *pool) leave(session string, spoiled bool) (spell int, retired []int) {
	h := p.seats[session]
	if h.spec.Dedicated != "" {
		h.closed = true
		return 0, []int{h.id}
	}
	delete(p.seats, session)
	h.closed = h.closed || spoiled
	if h.sessions--; h.sessions > 0 {
		return 0, nil
	}
	if h.closed {
		return 0, []int{h.id}
	}
	p.serial++
	h.spell = p.serial
	idle := slices.DeleteFunc(slices.Clone(p.hosts), func(h *pooled) bool { return h.spell == 0 })
	if len(idle) > maxIdleHosts {
		retired = p.expire(idle[0].id, idle[0].spell)
	}
	return h.spell, retired
}

// expire retires a host if it is still in the given idle spell.
func (p *pool) expire(id, spell int) (retired []int) {
	for _, h := range p.hosts {
		if h.id == id && h.spell == spell {
			h.closed, h.spell = true, 0
			return []int{id}
		}
	}
	return nil
}

// remove forgets a host that is gone, and returns the sessions that sat on it.
func (p *pool) remove(id int) (sessions []string) {
	p.hosts = slices.DeleteFunc(p.hosts, func(h *pooled) bool { return h.id == id })
	for session, h := range p.seats {
		if h.id == id {
			sessions = append(sessions, session)
			delete(p.seats, session)
		}
	}
	return sessions
}
