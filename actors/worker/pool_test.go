package worker

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pifleet/pifleet/actors/internal/local"
)

func TestSessionsShareAHostOnlyWithTheSamePiEnvironmentAndProject(t *testing.T) {
	p := newPool()
	base := func() local.HostSpec { return local.HostSpec{Command: []string{"pi"}, Env: []string{"A=1"}, Dir: "/p"} }
	p.seat("first", base())
	if _, fresh := p.seat("second", base()); fresh {
		t.Error("an equal spec got a host of its own")
	}
	for i, change := range []func(*local.HostSpec){
		func(s *local.HostSpec) { s.Command[0] = "other" }, func(s *local.HostSpec) { s.Env = nil },
		func(s *local.HostSpec) { s.Dir = "/q" }, func(s *local.HostSpec) { s.Dedicated = "x" },
	} {
		spec := base()
		change(&spec)
		if _, fresh := p.seat(fmt.Sprint(i), spec); !fresh {
			t.Errorf("%+v shares a host", spec)
		}
	}
}

func TestHostIsRetiredAfterAnUnbrokenIdleSpell(t *testing.T) {
	p := newPool()
	id, _ := p.seat("a", local.HostSpec{})
	broken, _ := p.leave("a", false)
	p.seat("b", local.HostSpec{})
	if retired := p.expire(id, broken); retired != nil {
		t.Fatal("a host in use was retired")
	}
	spell, _ := p.leave("b", false)
	if p.expire(id, broken) != nil || !slices.Equal(p.expire(id, spell), []int{id}) {
		t.Fatal("only the latest spell should retire the host")
	}
	if _, fresh := p.seat("c", local.HostSpec{}); !fresh {
		t.Error("a retired host took a session")
	}
}

func TestSpoiledHostFinishesItsSessionsAndTakesNoMore(t *testing.T) {
	p := newPool()
	id, _ := p.seat("stuck", local.HostSpec{})
	p.seat("sibling", local.HostSpec{})
	_, early := p.leave("stuck", true)
	_, fresh := p.seat("next", local.HostSpec{})
	_, retired := p.leave("sibling", false)
	if early != nil || !fresh || !slices.Equal(retired, []int{id}) {
		t.Errorf("retired early %v, fresh %v, retired %v", early, fresh, retired)
	}
}

func TestIdleHostsAreBounded(t *testing.T) {
	p := newPool()
	var ids, retired []int
	for i := range maxIdleHosts + 2 {
		id, _ := p.seat("s", local.HostSpec{Dir: fmt.Sprint(i)})
		_, now := p.leave("s", false)
		ids, retired = append(ids, id), append(retired, now...)
	}
	if !slices.Equal(retired, ids[:2]) {
		t.Errorf("retired %v, want the oldest two of %v", retired, ids)
	}
}
