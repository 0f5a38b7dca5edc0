package fleet

import (
	"iter"
	"slices"
	"time"

	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

func (c *core) today() wire.Day {
	if date := c.now.Format(time.DateOnly); date != c.day.Date {
		return wire.Day{Date: date}
	}
	return c.day
}

// spend counts what r has just spent towards the day and its ancestors.
func (c *core) spend(r *run, dollars float64) {
	if dollars <= 0 {
		return
	}
	c.day = c.today()
	c.day.Cost += dollars
	if r.childrenLimit() != nil {
		c.overspent = append(c.overspent, r)
	}
	for parent := range c.ancestors(&r.Run) {
		parent.ChildrenCost, parent.unsaved = parent.ChildrenCost+dollars, max(parent.unsaved, 1)
		if parent.childrenLimit() != nil {
			c.overspent = append(c.overspent, parent)
		}
	}
}

// ancestors yields a run's parent and so on, for as long as they are unfinished.
func (c *core) ancestors(of *schemas.Run) iter.Seq[*run] {
	return func(yield func(*run) bool) {
		for r := c.runs[of.ParentRunID]; r != nil && yield(r); {
			r = c.runs[r.Run.ParentRunID]
		}
	}
}

// dayLimit is nil until the day's limit is reached.
func (c *core) dayLimit() *schemas.Error {
	limit := c.feed.limits.CostPerDay
	if limit == 0 || c.today().Cost < limit {
		return nil
	}
	return schemas.Errorf(schemas.SpendLimit, "the fleet has spent %s today, and its limit is %s; raise maxCostPerDay or wait for midnight",
		text.Cost(c.day.Cost), text.Cost(limit))
}

func (r *run) childrenLimit() *schemas.Error {
	if spent := r.Run.Spend(); r.Run.MaxCost > 0 && spent.Delegated.Cost > 0 && spent.Usage.Cost >= r.Run.MaxCost {
		return schemas.Errorf(schemas.SpendLimit, "%s and its children have spent %s, and their limit is %s; raise maxCostPerRun",
			r.Run.ID, text.Cost(spent.Usage.Cost), text.Cost(r.Run.MaxCost))
	}
	limit := r.Launch.MaxChildrenCost
	if limit == 0 || r.ChildrenCost < limit {
		return nil
	}
	return schemas.Errorf(schemas.SpendLimit, "the children of %s have spent %s, and their limit is %s; raise maxCostPerWorkflow",
		r.Run.ID, text.Cost(r.ChildrenCost), text.Cost(limit))
}

func (c *core) ancestorsLimit(of *schemas.Run) *schemas.Error {
	for parent := range c.ancestors(of) {
		if reached := parent.childrenLimit(); reached != nil {
			return reached
		}
	}
	return nil
}

// enforceSpending stops every run under a limit that has been reached. It
// precedes the feed, so a slot that came free goes to none of them.
func (c *core) enforceSpending() {
	stop := func(cause *schemas.Error, covers func(*run) bool) {
		for _, r := range c.where(func(r *run) bool { return !r.onTrial() && r.Abort == nil && covers(r) }) {
			c.abort(r, schemas.Failed, cause)
		}
	}
	if cause := c.dayLimit(); cause != nil {
		stop(cause, func(*run) bool { return true })
	}
	for _, parent := range c.overspent {
		stop(parent.childrenLimit(), func(r *run) bool { return r == parent || slices.Contains(slices.Collect(c.ancestors(&r.Run)), parent) })
	}
	c.overspent = nil
}
