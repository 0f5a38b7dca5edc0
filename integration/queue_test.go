package integration

import (
	"fmt"
	"os"
	"testing"

	"github.com/pifleet/pifleet/schemas"
)

func TestExcessQueuesAndSaysWhy(t *testing.T) {
	w := newWorld(t)
	w.configure(`{"maxConcurrency": 2}`)
	gate := w.gate("held")
	var runs []schemas.Run
	for range 6 {
		runs = append(runs, w.spawn(gate.task))
	}
	gate.reached()
	gate.reached()
	for i, run := range runs[2:] {
		wantEqual(t, "position", run.QueuePosition, i+1)
		wantContains(t, run.QueueReason, "fleet's cap", "2 of 2")
	}
	wantContains(t, w.pifleet("ls").succeeds(), "queued #4", "2 of 2")
	wantContains(t, w.pifleet("status").succeeds(), "2 of 2 in use")

	w.pifleet("run", "--when-full", "reject", "say no").exits(3, "2 of 2")
	wantEqual(t, "runs after a refusal", len(w.runs()), 6)
	wantEqual(t, "environment files after a refusal", len(must(os.ReadDir(w.agent.Env()))), 6)

	wantEnd(t, w.ask("cancel", runs[2]), schemas.Cancelled, schemas.CancelledWhileQueued)
	wantEqual(t, "position after a cancel", w.ask("show", runs[5]).QueuePosition, 3)
	w.pifleet("wait", "--timeout", "50ms", runs[5].ID).exits(124, "#3 in the queue")

	gate.open()
	for _, run := range runs[3:] {
		wantAnswer(t, w.ask("wait", run), gateAnswer)
	}
	w.pifleet("wait", runs[0].ID, runs[1].ID).succeeds()
	wantEqual(t, "requests at once", w.model.Peak(), 2)
	wantEqual(t, "requests in all", len(w.asked(gate.task)), 5)
	wantAnswer(t, w.run("--when-full", "reject", "say yes"), "yes")
}

func TestCapFollowsTheConfigWithoutARestart(t *testing.T) {
	w := newWorld(t)
	w.configure(`{"maxConcurrency": 1}`)
	gate := w.gate("held")
	first, second := w.spawn(gate.task), w.spawn(gate.task)
	gate.reached()
	w.configure("\ufeff{\r\n  \"maxConcurrency\": 2\r\n}\r\n")
	gate.reached()

	w.configure(`{"maxConcurrency": 1, "whenFull": "reject"}`)
	w.pifleet("run", "say no").exits(3, "2 of 1")
	w.configure("{\n\"maxConcurrency\": 1,\n}")
	w.pifleet("run", "say no").exits(3, "2 of 1")
	w.pifleet("status").exits(0, "pi-subagents.json", "line 3", "last good config")

	gate.open()
	wantAnswer(t, w.ask("wait", first), gateAnswer)
	wantAnswer(t, w.ask("wait", second), gateAnswer)
	w.pifleet("run", "say yes").exits(0, "line 3", "last good config")
	w.pifleet("stop").succeeds()
	w.pifleet("run", "say no").exits(2, "pi-subagents.json", "line 3")
}

func TestTrustedProjectHasItsOwnCapWithinTheFleets(t *testing.T) {
	w := newWorld(t)
	w.configure(`{"maxConcurrency": 3}`)
	w.trust(w.project, true)
	w.write(w.project+"/.pi/pi-subagents.json", `{"maxConcurrency": 1}`)
	w.write(w.project+"/deep/file", "")
	w.write(w.root+"/untrusted/.pi/pi-subagents.json", `{"maxConcurrency": 1}`)
	gate := w.gate("held")

	w.spawn(gate.task)
	wantContains(t, w.spawn("--cwd", "deep", gate.task).QueueReason, "project's cap", "1 of 1")
	for i, queued := range []bool{false, false, true} {
		wantEqual(t, fmt.Sprint("untrusted run ", i, " waits"), w.spawn("--cwd", "../untrusted", gate.task).QueuePosition > 0, queued)
	}
	wantEqual(t, "slots held", w.status().Running, 3)
}

func TestForegroundRunGoesAheadOfTheBackgroundQueue(t *testing.T) {
	w := newWorld(t)
	w.configure(`{"maxConcurrency": 1}`)
	gate := w.gate("held")
	w.spawn(gate.task)
	background := w.spawn("say background")
	events := w.pifleet("events").start()
	foreground := w.pifleet("run", "--json", "say foreground").start()
	events.until("run.created", "say foreground")
	wantEqual(t, "the background run's position", w.ask("show", background).QueuePosition, 2)

	gate.open()
	first := decode[schemas.Run](t, foreground.wait())
	wantEqual(t, "foreground ended first", first.EndedAt <= w.ask("wait", background).StartedAt, true)
}
