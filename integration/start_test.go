package integration

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkPiStart reports how much longer Pi takes to answer its first command
// with the extension than without: the ratio of the medians of alternating starts.
func BenchmarkPiStart(b *testing.B) {
	worlds := []*world{newWorld(b), newWorld(b).withPi()}
	start := func(w *world) time.Duration {
		began := time.Now()
		p := w.parent("--no-session")
		defer p.quit()
		p.order(call{"type": "get_state"})
		return time.Since(began)
	}
	start(worlds[0])
	first := start(worlds[1])
	var times [2][]time.Duration
	for b.Loop() {
		for range 10 {
			for i, w := range worlds {
				times[i] = append(times[i], start(w))
			}
		}
	}
	median := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
	b.ReportMetric(median(times[0]), "s/bare")
	b.ReportMetric(median(times[1])/median(times[0]), "x/installed")
	b.ReportMetric(first.Seconds()/median(times[0]), "x/first")
}
