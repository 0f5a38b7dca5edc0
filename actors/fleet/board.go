package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pifleet/pifleet/schemas"
)

const (
	// boardEvery is how long changes gather before they are published.
	boardEvery = 80 * time.Millisecond
	// boardRuns keeps a board within a bus message.
	boardRuns = 200
)

// board holds the runs that have changed since watchers last heard.
type board struct {
	changed  map[string]*run
	sequence int64
}

type boardDue struct{}

func (c *core) publishBoard() {
	load, limits := c.load(), c.feed.limits
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(c.board.changed)), boardRuns) {
		// Counting from the clock keeps sequences apart across restarts.
		c.board.sequence = cmp.Or(c.board.sequence, c.now.UnixMilli()) + 1
		news := schemas.Board{
			Version: schemas.Version, Sequence: c.board.sequence, Cap: limits.Cap, Running: load.Running, Queued: load.Queued,
			SpentToday: load.SpentToday, MaxCostPerDay: limits.CostPerDay,
		}
		for _, id := range ids {
			news.Runs = append(news.Runs, c.board.changed[id].brief())
		}
		c.emit(news)
	}
	clear(c.board.changed)
}
