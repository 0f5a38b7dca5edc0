// Package broker runs the embedded NATS server: loopback only, with JetStream
// syncing every write before it acknowledges it.
package broker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/pifleet/pifleet/bus"
	"github.com/pifleet/pifleet/internal/launch"
)

const (
	// maxPayload fits the largest task and result with every byte escaped.
	maxPayload = 16 << 20
	daemonUser = "daemon"
	loopback   = "127.0.0.1"
)

// Broker is a running server.
type Broker struct {
	server   *server.Server
	password string
}

// Start serves the store in storeDir, which the caller must have locked. It
// listens on the access's port, or on any if that is 0 or taken.
func Start(storeDir string, access launch.Access, log *slog.Logger) (*Broker, error) {
	if probe, err := net.Listen("tcp", fmt.Sprint(loopback, ":", access.Port)); err != nil || probe.Close() != nil || access.Port == 0 {
		access.Port = server.RANDOM_PORT
	}
	b := &Broker{password: rand.Text()}
	s, err := server.NewServer(&server.Options{
		ServerName: "pifleet", Host: loopback, Port: access.Port, NoSigs: true, MaxPayload: maxPayload,
		JetStream: true, StoreDir: storeDir, SyncAlways: true, DisableJetStreamBanner: true,
		AuthTimeout: 10, Users: users(access, b.password),
	})
	if err != nil {
		return nil, err
	}
	b.server = s
	logger := &serverLog{log: log.With("from", "nats")}
	s.SetLogger(logger, false, false)
	s.Start()
	if err = logger.fatal(); err == nil && !s.ReadyForConnections(30*time.Second) {
		err = errors.New("the embedded NATS server did not become ready")
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// users are the two public ones, and the daemon, whose password is never
// written down: nobody else can write to the store or speak as an actor.
func users(access launch.Access, daemonPassword string) []*server.User {
	const js = "$JS.API."
	return []*server.User{
		{Username: daemonUser, Password: daemonPassword},
		{Username: launch.Observer, Password: access.Passwords[launch.Observer], Permissions: &server.Permissions{
			Publish:   &server.SubjectPermission{Deny: []string{">"}},
			Subscribe: &server.SubjectPermission{Allow: []string{"pifleet.events.>", "pifleet.live.>", "pifleet.board.>"}},
		}},
		{Username: launch.Operator, Password: access.Passwords[launch.Operator], Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: []string{
				"pifleet.api.>", "$SRV.>", "$JS.ACK.>", "$JS.FC.>",
				js + "INFO", js + "STREAM.NAMES", js + "STREAM.LIST",
				js + "STREAM.INFO." + bus.EventStream, js + "STREAM.MSG.GET." + bus.EventStream,
				js + "CONSUMER.*." + bus.EventStream, js + "CONSUMER.*." + bus.EventStream + ".>",
				js + "CONSUMER.*.*." + bus.EventStream + ".>",
			}},
		}},
	}
}

// Connect opens the daemon's own connection, inside the process.
func (b *Broker) Connect(options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append(options, nats.InProcessServer(b.server), nats.UserInfo(daemonUser, b.password), nats.NoReconnect())...)
}

// Port is where the server listens.
func (b *Broker) Port() int { return b.server.Addr().(*net.TCPAddr).Port }

// Clients returns how many connections are open, and how many there have ever been.
func (b *Broker) Clients() (open int, ever uint64) {
	stats, err := b.server.Varz(nil)
	if err != nil {
		return b.server.NumClients(), 0
	}
	return stats.Connections, stats.TotalConnections
}

// Close stops the server and waits until the store is closed.
func (b *Broker) Close() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// serverLog also keeps the start-up error, which the server reports in no other way.
type serverLog struct {
	log *slog.Logger
	mu  sync.Mutex
	err error
}

func (l *serverLog) fatal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = errors.Join(l.err, fmt.Errorf(format, v...))
}

// Warnf leaves out two warnings that every start would give for choices made above.
func (l *serverLog) Warnf(format string, v ...any) {
	if !strings.HasPrefix(format, "Plaintext passwords") && !strings.HasPrefix(format, "Maximum payloads") {
		l.log.Warn(fmt.Sprintf(format, v...))
	}
}

func (l *serverLog) Errorf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }
func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}
