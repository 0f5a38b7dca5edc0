// Package config reads pi-subagents.json: the user's, then a trusted project's.
// Nothing is cached, so an edit applies to the next spawn.
package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strconv"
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
	DefaultMaxTurns  int
	ResultMaxBytes   int
	ResultMaxLines   int
}

// Load reads the user's config. Its error is a *schemas.Error.
func Load(dir home.Dir) (Config, error) {
	c := Config{
		Cap: 4, WhenFull: schemas.WhenFullQueue, DefaultTimeoutMs: 3_600_000, DefaultMaxTurns: 128,
		ResultMaxBytes: 50 << 10, ResultMaxLines: 2000,
	}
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
	)
}

// Whole sets into to a setting's value, quoted or not, unless that is nil.
func Whole(into *int, key string, value any, least, most int) error {
	if value == nil {
		return nil
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(value)), 64)
	if err != nil || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
		return fmt.Errorf("%s must be a whole number from %d to %d, not %v", key, least, most, value)
	}
	*into = int(n)
	return nil
}

// Choice sets into to a setting's value, in any letter case, unless that is nil or empty.
func Choice[T interface {
	~string
	Values() []string
}](into *T, key string, value any) error {
	if value == nil || value == "" {
		return nil
	}
	for _, choice := range (*into).Values() {
		if strings.EqualFold(choice, strings.TrimSpace(fmt.Sprint(value))) {
			*into = T(choice)
			return nil
		}
	}
	return fmt.Errorf("%s must be one of %s, not %q", key, strings.Join((*into).Values(), ", "), fmt.Sprint(value))
}
