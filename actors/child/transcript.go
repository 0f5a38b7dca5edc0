package child

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/wire"
)

const activityWidth = 120

// transcript lays out what a child says and does as readable text.
type transcript struct {
	bytes int
	// speaking is set within an assistant's text, and midLine until that ends a line.
	speaking, midLine bool
}

// opening is the task, or for a later attempt the reason that there is one.
func (t *transcript) opening(start wire.Start) schemas.Live {
	if retry := start.Retry; retry.Text != "" {
		return t.note(fmt.Sprintf("%s, in %s", retry.Text, text.Duration(milliseconds(retry.DelayMs))))
	}
	if start.Attempt.Generation > 1 || start.Attempt.Number > 1 {
		return t.note(fmt.Sprintf("continued: generation %d, attempt %d", start.Attempt.Generation, start.Attempt.Number))
	}
	return t.piece(schemas.LiveNote, "", prefixed("> ", start.Task))
}

func (t *transcript) mail(message string) schemas.Live {
	return t.piece(schemas.LiveNote, "", t.gap()+prefixed("> ", message))
}

func (t *transcript) text(delta string) schemas.Live {
	if !t.speaking {
		delta = t.gap() + delta
	}
	live := t.piece(schemas.LiveText, "", delta)
	t.speaking = true
	return live
}

// interrupt makes the next text a paragraph of its own.
func (t *transcript) interrupt() { t.speaking = false }

func (t *transcript) tool(name, arguments string) schemas.Live {
	return t.piece(schemas.LiveTool, name, t.gap()+"→ "+name+" "+arguments+"\n")
}

func (t *transcript) toolResult(name, result string, failed bool) schemas.Live {
	heading := "← " + name
	if failed {
		heading += " failed"
	}
	return t.piece(schemas.LiveToolResult, name, heading+"\n"+prefixed("  ", result))
}

func (t *transcript) note(note string) schemas.Live {
	return t.piece(schemas.LiveNote, "", t.gap()+"["+note+"]\n")
}

// gap leaves one empty line after what came before.
func (t *transcript) gap() string {
	if t.midLine {
		return "\n\n"
	}
	return "\n"
}

func (t *transcript) piece(kind schemas.LiveType, tool, content string) schemas.Live {
	t.bytes += len(content)
	t.speaking, t.midLine = false, !strings.HasSuffix(content, "\n")
	return schemas.Live{Type: kind, Tool: tool, Text: content}
}

func prefixed(prefix, lines string) string {
	if lines = strings.TrimRight(lines, "\n"); lines == "" {
		return ""
	}
	return prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix) + "\n"
}

// describeCall names a tool call by the argument that says most about it.
func describeCall(tool, arguments string) string {
	var named map[string]any
	_ = json.Unmarshal([]byte(arguments), &named)
	for _, key := range []string{"command", "pattern", "query", "url", "path"} {
		if value, ok := named[key].(string); ok {
			return text.Line(tool+" "+value, activityWidth)
		}
	}
	return text.Line(tool, activityWidth)
}
