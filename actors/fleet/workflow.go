package fleet

import (
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

func (r *run) isWorkflow() bool { return r.Run.Kind == schemas.KindWorkflow }
func (r *run) isStep() bool     { return r.Delivery.ToWorkflow }

// conduct starts a queued workflow, which needs no slot, if the conductor is there.
func (c *core) conduct(r *run) {
	if conductor, up := c.workers.current[wire.Conductor]; up && !r.started() && !c.closing {
		c.begin(r, conductor)
		c.notify(r)
	}
}

func (c *core) stepsOf(workflow *run) []*run {
	if !workflow.isWorkflow() {
		return nil
	}
	return c.where(func(r *run) bool { return r.isStep() && r.Run.ParentRunID == workflow.Run.ID })
}

// stopSteps leaves a workflow that is ending with no child, whatever became of its actor.
func (c *core) stopSteps(workflow *run, cause *schemas.Error) {
	state := schemas.Failed
	if cause == nil || cause.Code != schemas.SpendLimit {
		state, cause = schemas.Cancelled, schemas.Errorf(schemas.CancelledByRequest, "its workflow was stopped")
	}
	for _, step := range c.stepsOf(workflow) {
		c.abort(step, state, cause)
	}
}

// stray reports whether a record is a step of a workflow that has ended or is ending.
func (c *core) stray(record *wire.Record) bool {
	workflow := c.runs[record.Run.ParentRunID]
	return record.Delivery.ToWorkflow && (workflow == nil || workflow.stopping())
}

func (c *core) note(m wire.Note) {
	if r := c.attempting(m.Attempt); r != nil {
		c.announce(r, m.Type, schemas.EventData{Message: m.Message, Data: m.Data})
	}
}
