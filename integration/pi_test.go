package integration

import (
	"encoding/json"
	"io"
	"math"
	"path/filepath"
	"strings"

	"github.com/pifleet/pifleet/schemas"
)

type call = map[string]any

// step is one tool call of a scripted parent.
type step struct {
	Tool      string
	Arguments call
}

// doing is the prompt on which a parent makes the calls in one turn.
func doing(steps ...step) string { return "parent " + string(must(json.Marshal(steps))) }

func inBackground(name, task string) step {
	return step{"subagent_run", call{"agent": name, "task": task, "background": true}}
}

func control(action, run string) step {
	return step{"subagent_control", call{"action": action, "runId": run}}
}

func (w *world) withPi() *world {
	w.pifleet("install").succeeds()
	return w
}

func (w *world) pi(args ...string) *command { return w.exec(piPath(), args...) }

// parent is a real Pi that the test drives over RPC.
type parent struct {
	*command
	stdin io.WriteCloser
}

func (w *world) parent(args ...string) *parent {
	c := w.pi(append([]string{"--mode", "rpc"}, args...)...)
	return &parent{stdin: must(c.StdinPipe()), command: c.start()}
}

func (p *parent) write(command call) { check(p.w.t, json.NewEncoder(p.stdin).Encode(command)) }

func (p *parent) send(kind, message string) { p.write(call{"type": kind, "message": message}) }

// order gives Pi a command and returns its response.
func (p *parent) order(command call) result {
	p.w.t.Helper()
	p.write(command)
	response := p.until(`"type":"response"`, `"command":"`+command["type"].(string)+`"`)
	wantContains(p.w.t, response, `"success":true`)
	return result{stdout: response}
}

func (p *parent) quit() result {
	p.w.t.Helper()
	check(p.w.t, p.stdin.Close())
	return p.exits(0)
}

// message is a tool result or a wake-up.
type message struct {
	CustomType string
	Content    json.RawMessage
	Details    json.RawMessage
	IsError    bool
}

func (m message) text() string {
	var parts []struct{ Text string }
	if json.Unmarshal(m.Content, &parts) != nil {
		parts = append(parts, struct{ Text string }{})
		_ = json.Unmarshal(m.Content, &parts[0].Text)
	}
	return parts[0].Text
}

func detailsOf[T any](p *parent, m message) T {
	p.w.t.Helper()
	return decode[T](p.w.t, result{stdout: string(m.Details)})
}

func (p *parent) next(role string) message {
	p.w.t.Helper()
	line := p.until(`{"type":"message_end","message":{"role":"` + role + `"`)
	return decode[struct{ Message message }](p.w.t, result{stdout: line}).Message
}

// does has the parent make the calls, and returns their results once it is idle again.
func (p *parent) does(steps ...step) (results []message) {
	p.w.t.Helper()
	p.send("prompt", doing(steps...))
	for range steps {
		results = append(results, p.next("toolResult"))
	}
	p.until(`"agent_settled"`)
	return results
}

// woken returns the next wake-up, once the parent has answered it.
func (p *parent) woken() message {
	p.w.t.Helper()
	wakeUp := p.next("custom")
	p.until(`"agent_settled"`)
	return wakeUp
}

// showsStatus returns once the status line has the text. That may have come about during an earlier wait.
func (p *parent) showsStatus(text string) {
	p.w.t.Helper()
	const method = `"setStatus"`
	printed := p.stdout.String()
	if at := strings.LastIndex(printed, method); at >= 0 {
		if latest, _, _ := strings.Cut(printed[at:], "\n"); strings.Contains(latest, text) {
			return
		}
	}
	p.until(method, text)
}

// result returns the run in the next finished tool call.
func (p *parent) result() schemas.Run {
	p.w.t.Helper()
	return detailsOf[struct{ Run schemas.Run }](p, p.next("toolResult")).Run
}

func (w *world) sessionFile(owner string) string {
	return must(filepath.Glob(w.agent.Path("sessions", "*", "*_"+owner+".jsonl")))[0]
}

// wantDeliveredOnce reopens a conversation, which brings in whatever it has not had. Each
// answer must then stand once in what the model reads, and each run's cost once in its total.
func (w *world) wantDeliveredOnce(owner string, answers ...string) {
	w.t.Helper()
	w.pi("-p", "--session-id", owner, "anything else?").succeeds()
	var heard strings.Builder
	var booked, spent float64
	type entry struct {
		Type    string
		Content json.RawMessage
		Message struct {
			Role    string
			Content json.RawMessage
		}
		Usage struct{ Cost struct{ Total float64 } }
	}
	for _, e := range decodeLines[entry](w.t, w.read(w.sessionFile(owner))) {
		if e.Type == "usage" {
			booked += e.Usage.Cost.Total
		}
		if e.Message.Role == "toolResult" {
			e.Content = e.Message.Content
		}
		if e.Content != nil {
			heard.WriteString(message{Content: e.Content}.text())
		}
	}
	for _, answer := range answers {
		wantEqual(w.t, "deliveries of "+brief(answer), strings.Count(heard.String(), answer), 1)
	}
	for _, run := range w.runs("--owner", owner) {
		if run.StepID == "" && run.Depth == 0 && piBooksUsage() {
			spent += run.Usage.Cost
		}
	}
	wantEqual(w.t, "the children's cost in the parent's total", microdollars(booked), microdollars(spent))
}

func microdollars(dollars float64) float64 { return math.Round(dollars * 1e6) }
