package roles

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
)

// field is one top-level key of a file's frontmatter, with the lines under it.
type field struct {
	key    string
	line   int
	source string
}

var (
	keyLine = regexp.MustCompile(`^["']?([\w.$-]+)["']?[ \t]*:(.*)$`)
	// A mistyped restriction after a plain value would read as more of that value, and restrict nothing.
	restriction = regexp.MustCompile(`^\s*(?i:(?:allowed|disallowed|denied|exclude)[_-]?)?[tT]ools\s*[:=]|^tools\s`)
	plainValue  = regexp.MustCompile(`^[ \t]*[^\s|>"'{]`)
	closedValue = regexp.MustCompile(`^[ \t]*["'{]`)
	// misplaced matches frontmatter with a restriction that comes after a line or two of something else.
	misplaced = regexp.MustCompile(`^(?:.*\n){1,5}?---[ \t]*\n(?:.+\n)*?[\w-]*[tT]ools:`)
	// example matches the unindented lines of the examples in Claude Code's descriptions.
	example = regexp.MustCompile(`^(?:Context:\s*\S+\s+[^#\s]|(?i:user|assistant|examples?):)`)
)

// split cuts a file into its fields and its body. Each field is parsed alone,
// so a key that we do not read cannot spoil the others.
func split(content string) (fields []field, body string, err error) {
	lines := strings.Split(content, "\n")
	start := 0
	for start < len(lines)-1 && strings.TrimSpace(lines[start]) == "" {
		start++
	}
	if strings.TrimSpace(lines[start]) != "---" {
		if misplaced.MatchString(content) && !strings.Contains(misplaced.FindString(content), "```") {
			return nil, "", fmt.Errorf("%d: text comes before the frontmatter; move it below", start+1)
		}
		return nil, strings.TrimSpace(content), nil
	}
	indent := ""
	for i := start + 1; i < len(lines); i++ {
		if strings.TrimRight(lines[i], " \t") == "---" {
			return fields, strings.TrimSpace(strings.Join(lines[i+1:], "\n")), nil
		}
		trimmed := strings.TrimLeft(lines[i], " \t")
		if len(fields) == 0 {
			indent = strings.TrimSuffix(lines[i], trimmed)
		}
		line := strings.TrimPrefix(lines[i], indent)
		switch match := keyLine.FindStringSubmatch(line); {
		case match != nil && (len(fields) == 0 || fields[len(fields)-1].key != "description" || !example.MatchString(line)):
			fields = append(fields, field{key: match[1], line: i + 1, source: " " + match[2]})
		case len(fields) > 0 && restriction.MatchString(line) && fields[len(fields)-1].whole():
			return fields, "", fmt.Errorf("%d: expected key: value, starting in the same column as the keys above", i+1)
		case len(fields) > 0:
			fields[len(fields)-1].source += "\n" + line
		case trimmed != "" && trimmed[0] != '#':
			return nil, "", fmt.Errorf("%d: expected a line of the form key: value", i+1)
		}
	}
	return fields, "", fmt.Errorf("%d: the frontmatter never ends; close it with a line of ---", start+1)
}

// whole reports whether the field's value needs no more lines.
func (f field) whole() bool {
	_, err := f.value()
	return plainValue.MatchString(f.source) || closedValue.MatchString(f.source) && err == nil
}

// value is the field as YAML reads it.
func (f field) value() (any, error) {
	var parsed map[string]any
	err := yaml.Unmarshal([]byte("value:"+f.source), &parsed)
	if err == nil && len(parsed) != 1 {
		err = errors.New("more than one key")
	}
	if err != nil {
		return nil, fmt.Errorf("the value of %s is not valid YAML", f.key)
	}
	return parsed["value"], nil
}

// prose reads free text, where people write colons and brackets without quotes.
func (f field) prose() string {
	value, err := f.value()
	if text, ok := value.(string); ok || value == nil && err == nil {
		return strings.TrimSpace(text)
	}
	return strings.Join(strings.Fields(f.source), " ")
}

var (
	// An entry ends at a comma, and a tool's also at a space, but neither within brackets.
	listEntry = regexp.MustCompile(`(?:\([^)]*\)|[^,\n])+`)
	bracketed = regexp.MustCompile(`^\w[^#]*\(.*\)`)
	toolEntry = regexp.MustCompile(`(?:\s*\([^)]*\)|[^,\s])+`)
)

// list reads a YAML list or a comma-separated string. It never returns nil.
func (f field) list() ([]string, error) { return f.entries(listEntry) }

func (f field) toolList() ([]string, error) { return f.entries(toolEntry) }

func (f field) entries(entry *regexp.Regexp) ([]string, error) {
	value, err := f.value()
	// YAML takes a leading * for an alias, and a colon within brackets for a key.
	_, isText := value.(string)
	if line := strings.TrimSpace(f.source); !isText && !strings.Contains(line, "\n") && (strings.HasPrefix(line, "*") || bracketed.MatchString(line)) {
		value, err = line, nil
	}
	names := []string{}
	items, ok := value.([]any)
	if !ok && value != nil && value != false {
		items = []any{value}
	}
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			return names, fmt.Errorf("%s must be a list of names, such as read, grep", f.key)
		}
		for _, name := range entry.FindAllString(text, -1) {
			if name = strings.TrimSpace(name); name != "" {
				names = append(names, name)
			}
		}
	}
	return names, err
}
