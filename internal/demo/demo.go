// Package demo shows a small fleet at work in a throwaway home.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pifleet/pifleet/bus"
	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/display"
	"github.com/pifleet/pifleet/internal/envfile"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/scripted"
	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/schemas"
)

// Run plays the demo and returns its runs. It fails if one ends otherwise than scripted.
func Run(ctx context.Context, binary string, screen *display.Screen) (runs []schemas.Run, err error) {
	root, err := os.MkdirTemp("", "pifleet-demo-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	model, err := scripted.Start(script)
	if err != nil {
		return nil, err
	}
	defer func() { _ = model.Close() }()
	s := &stage{root: root, dir: home.Dir(filepath.Join(root, "agent")), screen: screen}
	if err := errors.Join(model.Configure(s.dir), s.furnish()); err != nil {
		return nil, err
	}

	// An interrupt here would leave the new daemon with nobody to stop it.
	unbroken := context.WithoutCancel(ctx)
	if s.fleet, err = bus.Connect(unbroken, bus.Options{AgentDir: string(s.dir), Binary: binary}); err != nil {
		return nil, err
	}
	defer s.fleet.Close()
	defer func() {
		_, stopErr := s.fleet.Stop(unbroken, schemas.StopCancel)
		err = errors.Join(err, stopErr)
	}()

	screen.Print(
		"The model is scripted: no API key, no network, made-up prices. The rest is real:",
		fmt.Sprintf("the daemon, Pi and its tools. %d children share %d slots in a throwaway home.", len(cast), slots),
		"One is scripted to hang and one to meet a provider error.", "")
	if runs, err = s.spawn(ctx); err != nil {
		return nil, err
	}
	if err := s.watch(ctx, runs); err != nil {
		return nil, err
	}
	return runs, s.review(runs, model.Peak())
}

type stage struct {
	root   string
	dir    home.Dir
	fleet  *bus.Client
	screen *display.Screen
}

func (s *stage) checkout() string { return filepath.Join(s.root, "project") }

func (s *stage) furnish() error {
	err := errors.Join(
		os.Mkdir(s.checkout(), 0o700),
		os.WriteFile(s.dir.Path(config.FileName), fmt.Appendf(nil, `{"maxConcurrency": %d}`, slots), 0o600),
	)
	for name, content := range project {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.checkout(), name), []byte(content), 0o600))
	}
	return err
}

// spawn gives the children none of the user's environment but the way to Pi.
func (s *stage) spawn(ctx context.Context) (runs []schemas.Run, err error) {
	env := []string{"HOME=" + s.root, "PI_OFFLINE=1"}
	for _, name := range []string{"PATH", "PI_SUBAGENTS_PI_BIN"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	for _, p := range cast {
		request := p.request(s.checkout())
		if request.Caller.Env, err = envfile.Write(s.dir, env); err != nil {
			return nil, err
		}
		run, err := s.fleet.Spawn(ctx, request)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// watch keeps runs current until all have settled: as a live table on a
// terminal, and elsewhere as a line for each change of state.
func (s *stage) watch(ctx context.Context, runs []schemas.Run) error {
	defer s.screen.Redraw()
	frames := time.NewTicker(100 * time.Millisecond)
	defer frames.Stop()
	for unfinished := true; unfinished; <-frames.C {
		unfinished = false
		for i, before := range runs {
			run, err := s.fleet.Get(ctx, before.ID)
			if err != nil {
				return err
			}
			if run.State != before.State && !s.screen.Terminal() {
				s.screen.Print(s.screen.Summary(&run, time.Now()))
			}
			runs[i], unfinished = run, unfinished || !run.State.Settled()
		}
		s.screen.Redraw(s.screen.Runs(runs, time.Now())...)
	}
	return nil
}

func (s *stage) review(runs []schemas.Run, peak int) error {
	if !s.screen.Terminal() {
		s.screen.Print("")
	}
	s.screen.Print(append(s.screen.Runs(runs, time.Now()), "")...)
	for i, run := range runs {
		if run.State != cast[i].ends || run.Error != nil && run.Error.Code != schemas.Timeout && run.Error.Code != schemas.ProviderError {
			return fmt.Errorf("the demo's run %s ended as %s. %s", run.Agent, run.State, text.Doing(&run))
		}
		s.screen.Print(s.screen.Facts(run.Agent, run.Output+text.Doing(&run))...)
	}
	s.screen.Print("", fmt.Sprintf("The model saw at most %d requests at once, under a cap of %d.", peak, slots),
		"For your own Pi and models: make install")
	return nil
}
