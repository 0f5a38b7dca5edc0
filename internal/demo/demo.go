// Package demo shows a small fleet at work in a throwaway home.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pifleet/pifleet/bus"
	"github.com/pifleet/pifleet/internal/config"
	"github.com/pifleet/pifleet/internal/dashboard"
	"github.com/pifleet/pifleet/internal/display"
	"github.com/pifleet/pifleet/internal/envfile"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/internal/scripted"
	"github.com/pifleet/pifleet/internal/text"
	"github.com/pifleet/pifleet/schemas"
)

// Run plays the demo and returns its runs. It fails if one ends otherwise than scripted, unless
// the user has had the dashboard to do as they like.
func Run(ctx context.Context, binary string, screen *display.Screen, interactive bool) (runs []schemas.Run, err error) {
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
	if err := errors.Join(model.Configure(s.dir), s.furnish(ctx)); err != nil {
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
	if interactive {
		return runs, s.offerDashboard(ctx)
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

func (s *stage) furnish(ctx context.Context) error {
	err := errors.Join(
		os.Mkdir(s.checkout(), 0o700),
		os.WriteFile(s.dir.Path(config.FileName), fmt.Appendf(nil, `{"maxConcurrency": %d}`, slots), 0o600),
	)
	for name, content := range project {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.checkout(), name), []byte(content), 0o600))
	}
	for _, args := range []string{"init", "add .", "-c user.name=demo -c user.email=demo@example.com commit -m greet"} {
		git := exec.CommandContext(ctx, "git", strings.Fields(args)...)
		git.Dir, git.Env = s.checkout(), s.env()
		err = cmp.Or(err, git.Run())
	}
	return err
}

// env gives the children none of the user's environment but the way to Pi.
func (s *stage) env() []string {
	return []string{"HOME=" + s.root, "PI_OFFLINE=1", "PATH=" + os.Getenv("PATH"), "PI_SUBAGENTS_PI_BIN=" + os.Getenv("PI_SUBAGENTS_PI_BIN")}
}

func (s *stage) offerDashboard(ctx context.Context) error {
	caller := schemas.Caller{Cwd: s.checkout()}
	env, err := envfile.Write(s.dir, s.env())
	if err == nil {
		_, err = s.fleet.Workflow(ctx, schemas.WorkflowRequest{Script: survey, Caller: schemas.Caller{Cwd: caller.Cwd, Env: env}})
	}
	if err != nil {
		return err
	}
	defer s.screen.Print("For your own Pi and models: make install, then pifleet top")
	return dashboard.Run(ctx, dashboard.Options{
		Fleet: s.fleet, Home: s.dir, Caller: caller, Notice: "A demo: real Pi and a scripted model. One run hangs and one fails, on purpose.",
	})
}

func (s *stage) spawn(ctx context.Context) (runs []schemas.Run, err error) {
	for _, p := range cast {
		request := p.request(s.checkout())
		if request.Caller.Env, err = envfile.Write(s.dir, s.env()); err != nil {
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

// watch prints a line for each change of state, until all the runs have settled.
func (s *stage) watch(ctx context.Context, runs []schemas.Run) error {
	var waits errgroup.Group
	var printing sync.Mutex
	for i := range runs {
		waits.Go(func() error {
			for run := &runs[i]; !run.State.Settled(); {
				next, err := s.fleet.Wait(ctx, schemas.WaitRequest{ID: run.ID, ChangedAfter: run.UpdatedAt})
				if err != nil {
					return err
				}
				if next.State != run.State {
					printing.Lock()
					s.screen.Print(s.screen.Summary(&next, time.Now()))
					printing.Unlock()
				}
				*run = next
			}
			return nil
		})
	}
	return waits.Wait()
}

func (s *stage) review(runs []schemas.Run, peak int) error {
	s.screen.Print(slices.Concat([]string{""}, s.screen.Runs(runs, time.Now()), []string{""})...)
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
