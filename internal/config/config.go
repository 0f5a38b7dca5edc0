// Package config reads pi-subagents.json: the user's, then a trusted project's.
// Nothing is cached, so an edit applies to the next spawn.
package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pifleet/pifleet/internal/files"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/schemas"
)

// FileName is the config's name in the agent directory and in a project's .pi.
const FileName = "pi-subagents.json"

// MaxCap is the highest maxConcurrency.
const MaxCap = 1024

// Config holds the settings for one spawn.
type Config struct {
	// Cap limits the fleet. ProjectCap limits the project within it, and is 0
	// until a project's config has been consulted.
	Cap, ProjectCap  int
	WhenFull         schemas.WhenFull
	DefaultTimeoutMs int
	// DefaultMaxTurns is 0 unless set, which leaves it to the tool set.
	DefaultMaxTurns int
	MaxRetries      int
	ResultMaxBytes  int
	ResultMaxLines  int

	Toolsets     []schemas.Toolset
	JoinMode     JoinMode
	OnParentExit ParentExit
	ShowStatus   bool
}

// DefaultResultBytes is the default of resultMaxBytes.
const DefaultResultBytes = 50 << 10

// JoinMode says whether the Agent tool's results from one turn come together.
type JoinMode string

// JoinAsync announces each result by itself. The other modes group them.
const JoinAsync JoinMode = "async"

// Values lists every join mode.
func (JoinMode) Values() []string { return []string{"smart", "group", string(JoinAsync)} }

// ParentExit says what quitting Pi does to its background runs.
type ParentExit string

// ExitCancel cancels them.
const ExitCancel ParentExit = "cancel"

// Values lists every choice.
func (ParentExit) Values() []string { return []string{"continue", string(ExitCancel)} }

// Defaults is the config of a user who has none.
func Defaults() Config {
	return Config{
		Cap: 4, WhenFull: schemas.WhenFullQueue, DefaultTimeoutMs: 3_600_000, MaxRetries: 2,
		ResultMaxBytes: DefaultResultBytes, ResultMaxLines: 2000, Toolsets: []schemas.Toolset{schemas.ToolsetRun}, ShowStatus: true,
	}
}

// Load reads the user's config. Its error is a *schemas.Error.
func Load(dir home.Dir) (Config, error) {
	c := Defaults()
	if err := c.overlay(dir.Path(FileName), &c.Cap); err != nil {
		return Config{}, err
	}
	return c, nil
}

// ForProject returns c under a trusted project's config, which cannot change Cap.
func (c Config) ForProject(root string) (Config, error) {
	c.ProjectCap = MaxCap
	err := c.overlay(filepath.Join(root, ".pi", FileName), &c.ProjectCap)
	return c, err
}

func (c *Config) overlay(path string, concurrency *int) error {
	content, err := files.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = c.parse(content, concurrency)
	}
	if err != nil {
		return schemas.Errorf(schemas.BadConfig, "%s: %v; correct the file and try again", path, err)
	}
	return nil
}

func (c *Config) parse(content string, concurrency *int) error {
	if strings.TrimSpace(content) == "" {
		return nil
	}
	var file struct {
		MaxConcurrency, WhenFull, DefaultTimeoutMs, DefaultMaxTurns, ResultMaxBytes, ResultMaxLines any
		MaxRetries, Toolsets, DefaultJoinMode, OnParentExit, ShowWidget, ShowStatus                 any
	}
	if err := json.Unmarshal([]byte(content), &file); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("line %d: %w", 1+strings.Count(content[:max(syntax.Offset-1, 0)], "\n"), err)
		}
		return errors.New("expected a JSON object")
	}
	return errors.Join(
		Whole(concurrency, "maxConcurrency", file.MaxConcurrency, 1, MaxCap),
		Whole(&c.DefaultTimeoutMs, "defaultTimeoutMs", file.DefaultTimeoutMs, 1, schemas.MaxTimeoutMs),
		Whole(&c.DefaultMaxTurns, "defaultMaxTurns", file.DefaultMaxTurns, 1, schemas.MaxMaxTurns),
		Whole(&c.ResultMaxBytes, "resultMaxBytes", file.ResultMaxBytes, 1<<10, 1<<20),
		Whole(&c.ResultMaxLines, "resultMaxLines", file.ResultMaxLines, 10, 1_000_000),
		Choice(&c.WhenFull, "whenFull", file.WhenFull),
		Whole(&c.MaxRetries, "maxRetries", file.MaxRetries, 0, schemas.MaxRetries),
		Choice(&c.JoinMode, "defaultJoinMode", file.DefaultJoinMode),
		Choice(&c.OnParentExit, "onParentExit", file.OnParentExit),
		Flag(&c.ShowStatus, "showWidget", file.ShowWidget),
		Flag(&c.ShowStatus, "showStatus", file.ShowStatus),
		c.setToolsets(file.Toolsets),
	)
}

func (c *Config) setToolsets(value any) error {
	names, isList := value.([]any)
	if value == nil {
		return nil
	}
	if !isList {
		names = []any{value}
	}
	c.Toolsets = []schemas.Toolset{}
	for _, name := range names {
		var set schemas.Toolset
		if err := Choice(&set, "each of toolsets", name); err != nil {
			return err
		}
		if set != "" && !slices.Contains(c.Toolsets, set) {
			c.Toolsets = append(c.Toolsets, set)
		}
	}
	return nil
}
