package fleet

import (
	"slices"
	"time"

	"github.com/pifleet/pifleet/schemas/wire"
)

// recent remembers revisions for longer than a request takes.
type recent struct {
	revisions map[uint64]bool
	latest    time.Time
}

func (r *recent) add(revision uint64, now time.Time) {
	if now.Sub(r.latest) > time.Minute {
		r.revisions = map[uint64]bool{}
	}
	r.revisions[revision], r.latest = true, now
}

func (r *recent) has(revision uint64) bool { return r.revisions[revision] }

// prune erases a run unless it has been continued or its owner is still to hear of it.
func (c *core) prune(m wire.Prune) wire.Pruned {
	o := c.owners[m.Owner]
	if c.runs[m.RunID] != nil || o != nil && slices.ContainsFunc(o.notices, func(n *notice) bool { return n.run.ID == m.RunID }) {
		return wire.Pruned{Spared: true}
	}
	c.pruned.add(m.Revision, c.now)
	c.emit(erase(m))
	return wire.Pruned{}
}
