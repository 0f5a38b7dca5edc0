package host

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/pifleet/pifleet/actors/internal/local"
	"github.com/pifleet/pifleet/actors/internal/shell"
	"github.com/pifleet/pifleet/extension"
	"github.com/pifleet/pifleet/internal/pi"
	"github.com/pifleet/pifleet/internal/procs"
	"github.com/pifleet/pifleet/schemas"
	"github.com/pifleet/pifleet/schemas/hostpipe"
)

const (
	// termGrace separates SIGTERM from SIGKILL.
	termGrace = time.Second
	// drainGrace bounds reading from pipes that an unmarked survivor holds open.
	drainGrace = 250 * time.Millisecond
)

// piFlags leave the host's own session empty: it loads nothing of the user's or
// the project's. Only llama.cpp is kept, as Pi's SDK cannot load it for children.
var piFlags = []string{
	"--mode", "rpc", "--no-session", "--no-approve", "--no-skills", "--no-prompt-templates", "--no-themes",
	"--no-context-files", "--no-extensions", "--extension", "builtin:llama.cpp", "--extension",
}

// process is a running Pi with the private pipe on its descriptor 3.
type process struct {
	cmd    *exec.Cmd
	pipe   net.Conn
	stderr *os.File
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// send ignores a failure: it means that the process is gone, which run reports.
func (p *process) send(command hostpipe.Command) { _ = json.NewEncoder(p.pipe).Encode(command) }

// run starts a host and posts a ready, then its frames. It returns why the host
// ended, once the process and all its descendants are gone.
func run(ctx context.Context, env shell.Env, spec local.HostSpec, post func(any)) *schemas.Error {
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	marker := env.Scope.Host(rand.Text()[:8])
	p, err := start(ctx, env, spec, marker)
	if err != nil {
		return schemas.Errorf(schemas.HostDied, "cannot start Pi: %v", err)
	}
	var readers sync.WaitGroup
	var stderr string
	var greeted bool
	readers.Go(func() { stderr = tail(p.stderr) })
	readers.Go(func() {
		var err error
		if greeted, err = p.read(post); err != nil {
			kill(err)
		}
	})

	_ = p.cmd.Wait()
	if err := procs.Sweep(context.WithoutCancel(ctx), marker); err != nil {
		env.Log.Warn("a session host left processes behind", "cause", err)
	}
	_ = p.pipe.SetDeadline(time.Now().Add(drainGrace))
	_ = p.stderr.SetDeadline(time.Now().Add(drainGrace))
	readers.Wait()
	_, _ = p.pipe.Close(), p.stderr.Close()

	if cause, ok := errors.AsType[*schemas.Error](context.Cause(ctx)); ok {
		return cause
	}
	if !greeted {
		// A Pi that is too old for our flags exits without a hello.
		version, _ := pi.Version(ctx, spec.Command, p.cmd.Env)
		if tooOld := pi.CheckVersion(version); tooOld != nil {
			return tooOld
		}
	}
	return died(p.cmd.ProcessState, greeted, stderr)
}

func start(ctx context.Context, env shell.Env, spec local.HostSpec, marker procs.Marker) (_ *process, err error) {
	entry, err := extension.Host(env.Home)
	if err != nil {
		return nil, err
	}
	cmd := pi.Command(ctx, spec.Command, append(slices.Clone(spec.Env), string(marker)), append(slices.Clone(piFlags), entry)...)
	cmd.Dir, cmd.SysProcAttr = spec.Dir, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, termGrace

	pipe, theirPipe, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirPipe.Close() }()
	stderr, theirStderr, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	defer func() { _ = theirStderr.Close() }()
	cmd.ExtraFiles, cmd.Stderr = []*os.File{theirPipe}, theirStderr
	// Pi exits at the end of its input, so a killed daemon takes its hosts along.
	if _, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, pipe.Close(), stderr.Close())
	}
	return &process{cmd: cmd, pipe: pipe, stderr: stderr}, nil
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("create the host's pipe: %w", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "host pipe"), os.NewFile(uintptr(fds[1]), "host pipe")
	defer func() { _ = file.Close() }()
	if ours, err = net.FileConn(file); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// read posts frames until the pipe ends. An error means that the host must go.
func (p *process) read(post func(any)) (greeted bool, err error) {
	lines := bufio.NewScanner(p.pipe)
	lines.Buffer(nil, hostpipe.MaxLineBytes)
	for lines.Scan() {
		var frame hostpipe.Frame
		switch {
		case json.Unmarshal(lines.Bytes(), &frame) != nil:
			// Only the last line of a dying host is torn.
		case frame.Type == hostpipe.Hello:
			if tooOld := pi.CheckVersion(frame.Text); tooOld != nil {
				return false, tooOld
			}
			greeted = true
			post(ready{p})
		case greeted:
			post(frame)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return greeted, schemas.Errorf(schemas.OutputLimit, "the session host sent a line of more than %d MiB", hostpipe.MaxLineBytes>>20)
	}
	return greeted, nil
}
