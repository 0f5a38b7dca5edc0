package fleet

import (
	"slices"

	"github.com/pifleet/pifleet/schemas/wire"
)

func (c *core) lookup(runID string, from wire.Address) {
	if r := c.stored(runID, from); r != nil {
		c.reply(from, wire.Found{Run: r.Run})
	}
}

func (c *core) list(m wire.Listing) (listed wire.Listed) {
	matches := c.where(func(r *run) bool {
		return !r.onTrial() && m.Filter.Matches(&r.Run) && (m.Page.Before == 0 || r.Arrival < m.Page.Before)
	})
	for _, r := range slices.Backward(matches) {
		listed.Runs = append(listed.Runs, r.Run)
		if !m.Page.Take(&r.Run) {
			listed.Next = r.Arrival
			break
		}
	}
	return listed
}

func (c *core) census() (counted wire.Counted) {
	for _, r := range c.runs {
		if r.started() {
			counted.Running++
		} else if !r.onTrial() {
			counted.Queued++
		}
	}
	return counted
}
