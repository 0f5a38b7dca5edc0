package roles

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/schemas"
)

// piTools are Pi's own tools, which role files write in any letter case.
var piTools = []string{"read", "bash", "edit", "write", "grep", "find", "ls"}

type promptMode string

func (promptMode) Values() []string { return []string{"replace", "append"} }

// parse reads a role file. What is wrong with it becomes the role's Problem.
func parse(path, content string) Role {
	fields, body, err := split(content)
	role := Role{
		Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Source: path,
		Prompt: body, ReplacePrompt: true, Extensions: true,
	}
	if err != nil {
		role.Problem = fmt.Sprintf("%s:%v", path, err)
	}
	for _, f := range fields {
		if err := role.set(f); err != nil && role.Problem == "" {
			role.Problem = fmt.Sprintf("%s:%d: %v", path, f.line, err)
		}
	}
	role.ReplacePrompt = role.ReplacePrompt && body != ""
	return role
}

var keySeparators = strings.NewReplacer("_", "", "-", "")

// set applies one field. Keys match in any letter case, with or without
// separators, and unknown ones are ignored.
func (r *Role) set(f field) (err error) {
	switch keySeparators.Replace(strings.ToLower(f.key)) {
	case "name":
		r.Name = cmp.Or(f.prose(), r.Name)
	case "description":
		r.Description = f.prose()
	case "model":
		if r.Model = f.prose(); strings.EqualFold(r.Model, "inherit") {
			r.Model = ""
		}
	case "tools":
		r.Tools, err = tools(f)
	case "disallowedtools":
		if r.DeniedTools, err = tools(f); r.DeniedTools == nil {
			r.DeniedTools = []string{"*"}
		}
	case "thinking":
		switch strings.ToLower(f.prose()) {
		case "false":
			r.Thinking = "off"
		case "inherit":
		default:
			err = config.Choice(&r.Thinking, f.key, scalar(f))
		}
	case "host":
		err = config.Choice(&r.Host, f.key, scalar(f))
	case "maxturns":
		err = config.Whole(&r.MaxTurns, f.key, scalar(f), 0, schemas.MaxMaxTurns)
	case "timeoutms":
		err = config.Whole(&r.TimeoutMs, f.key, scalar(f), 0, schemas.MaxTimeoutMs)
	case "systempromptmode", "promptmode":
		mode := promptMode("replace")
		err = config.Choice(&mode, f.key, scalar(f))
		r.ReplacePrompt = mode == "replace"
	case "inheritprojectcontext":
		err = config.Flag(&r.ProjectContext, f.key, scalar(f))
	case "extensions":
		err = config.Flag(&r.Extensions, f.key, scalar(f))
	case "context":
		err = config.Choice(&r.Context, f.key, scalar(f))
	case "inheritcontext":
		var inherit bool
		if err = config.Flag(&inherit, f.key, scalar(f)); scalar(f) != nil {
			r.Context = map[bool]schemas.ContextMode{true: schemas.ContextSummary, false: schemas.ContextFresh}[inherit]
		}
	case "runinbackground", "background":
		if scalar(f) != nil {
			r.Background = new(bool)
			err = config.Flag(r.Background, f.key, scalar(f))
		}
	case "workspace", "isolation":
		if strings.EqualFold(f.prose(), "worktree") {
			err = fmt.Errorf("worktrees are not supported; remove %s to let the role work in the shared checkout", f.key)
		}
	}
	return err
}

// scalar is a field's text, or nil if it has none.
func scalar(f field) any {
	if value, err := f.value(); err == nil && value != "" {
		return value
	}
	if text := f.prose(); text != "" {
		return text
	}
	return nil
}

// tools returns nil for "all" or "*". An empty list never means all.
func tools(f field) ([]string, error) {
	names, err := f.list()
	if err != nil {
		return []string{}, err
	}
	for i, name := range names {
		lower := strings.ToLower(name)
		if lower == "all" || lower == "*" {
			return nil, nil
		}
		if slices.Contains(piTools, lower) || lower == "none" {
			names[i] = lower
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "none" }), nil
}
