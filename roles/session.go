package roles

import (
	"slices"
	"strings"

	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

// briefing follows every role's prompt.
const briefing = `You are a subagent. Whoever gave you this task sees none of your work except your final message, so make that message complete by itself. Nobody can answer questions: make a reasonable assumption and state it. Processes that you leave running are killed when you finish.`

const wrapUp = `You have used the turns allowed for this task. Make no more tool calls. Reply now with what you have found or changed, and what remains to be done.`

const graceTurns = 5

// forbidden are the tools, ours and other extensions', with which a child
// could delegate or wait for a human.
var forbidden = []string{
	"subagent", "subagent_*", "subagents_*", "workflow", "workflow_run", "workflow_control",
	"Agent", "get_subagent_result", "steer_subagent", "SubagentWorkflow", "bg_wait", "contact_supervisor",
	"ask_user", "ask_user_*", "AskUserQuestion", "question", "questionnaire",
}

// searchTools join Pi's default tools for a role that restricts none.
var searchTools = []string{"grep", "find", "ls"}

// Session returns the settings of a child in this role, for a call whose defaults are filled in.
func (r Role) Session(call schemas.SpawnRequest) wire.Session {
	provider, _, _ := strings.Cut(call.Caller.Model, "/")
	session := wire.Session{
		Model: call.Model, Provider: provider, Fuzzy: call.Toolset == schemas.ToolsetAgent, Thinking: call.Thinking,

		Prompt:        strings.TrimSpace(r.Prompt + "\n\n" + briefing),
		ReplacePrompt: r.ReplacePrompt, ProjectContext: r.ProjectContext, Extensions: r.Extensions && !call.Isolated,

		Tools: r.Tools, OnlyTools: r.Tools != nil, DeniedTools: slices.Concat(forbidden, r.DeniedTools),

		MaxTurns: call.MaxTurns, GraceTurns: graceTurns, WrapUp: wrapUp,
	}
	if !session.OnlyTools {
		session.Tools = searchTools
	}
	return session
}
