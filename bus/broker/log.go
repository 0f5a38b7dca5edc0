package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
)

// serverLog also catches a failure to start or to write, which the server reports in no other way.
type serverLog struct {
	log    *slog.Logger
	failed context.Context
	fail   context.CancelCauseFunc
}

func newServerLog(log *slog.Logger) *serverLog {
	l := &serverLog{log: log.With("from", "nats")}
	l.failed, l.fail = context.WithCancelCause(context.Background())
	return l
}

func (l *serverLog) Fatalf(format string, v ...any) { l.fail(fmt.Errorf(format, v...)) }

var writeFailure = regexp.MustCompile(`(?i)(?:critical write error|disabling JetStream): (.*)`)

func (l *serverLog) report(level slog.Level, line string) {
	l.log.Log(context.Background(), level, line)
	if found := writeFailure.FindStringSubmatch(line); found != nil {
		l.fail(errors.New(found[1]))
	}
}

// Warnf leaves out two warnings that every start would give for the broker's choices.
func (l *serverLog) Warnf(format string, v ...any) {
	if !strings.HasPrefix(format, "Plaintext passwords") && !strings.HasPrefix(format, "Maximum payloads") {
		l.report(slog.LevelWarn, fmt.Sprintf(format, v...))
	}
}

func (l *serverLog) Errorf(format string, v ...any) {
	l.report(slog.LevelError, fmt.Sprintf(format, v...))
}
func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}
