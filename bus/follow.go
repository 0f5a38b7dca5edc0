package bus

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/pifleet/pifleet/schemas"
)

// Events calls each for the stored events of a run, or of all runs if runID is
// empty, oldest first. With follow it goes on with new ones, missing and
// repeating none across restarts, until that run settles or ctx ends.
func (c *Client) Events(ctx context.Context, runID string, follow bool, each func(schemas.Event) error) error {
	config := jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 1}
	if runID != "" {
		run, err := c.Get(ctx, runID)
		if err != nil {
			return err
		}
		config.FilterSubjects = []string{EventSubject(run.ID, ">")}
		follow = follow && !run.State.Settled()
	}
	return c.connected(ctx, func(conn *nats.Conn) error {
		js, err := jetstream.New(conn)
		if err != nil {
			return err
		}
		consumer, err := js.OrderedConsumer(ctx, EventStream, config)
		if err != nil || !follow && consumer.CachedInfo().NumPending == 0 {
			return err
		}
		messages, err := consumer.Messages()
		if err != nil {
			return err
		}
		defer messages.Stop()
		for {
			event, at, err := nextEvent(ctx, messages)
			if err != nil {
				return err
			}
			config.OptStartSeq = at.Sequence.Stream + 1
			if err := each(event); err != nil {
				return err
			}
			if at.NumPending == 0 && (!follow || runID != "" && event.State.Settled()) {
				return nil
			}
		}
	})
}

func nextEvent(ctx context.Context, messages jetstream.MessagesContext) (event schemas.Event, at *jetstream.MsgMetadata, err error) {
	msg, err := messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return event, nil, err
	}
	at, err = msg.Metadata()
	return event, at, errors.Join(err, json.Unmarshal(msg.Data(), &event))
}

// Transcript copies a run's transcript to w. With follow it goes on as the
// transcript grows, until the run settles. Ending it early cancels nothing.
func (c *Client) Transcript(ctx context.Context, id string, follow bool, w io.Writer) error {
	run, err := c.Get(ctx, id)
	if err != nil {
		return err
	}
	t := &tail{client: c, runID: run.ID, w: w}
	if !follow {
		return t.catchUp(ctx)
	}
	group, waiting := errgroup.WithContext(ctx)
	streaming, settled := context.WithCancel(waiting)
	group.Go(func() (err error) {
		defer settled()
		for latest := run; err == nil && !latest.State.Settled(); {
			latest, err = c.Wait(waiting, schemas.WaitRequest{ID: run.ID})
		}
		return err
	})
	group.Go(func() error {
		err := c.connected(streaming, func(conn *nats.Conn) error { return t.stream(streaming, conn) })
		if streaming.Err() != nil {
			return nil
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return t.catchUp(ctx)
}

// Tail copies a run's transcript to w from an offset on, through all its generations, until ctx ends.
// It returns the offset that it has reached.
func (c *Client) Tail(ctx context.Context, runID string, offset int64, w io.Writer) (int64, error) {
	t := &tail{client: c, runID: runID, w: w, offset: offset}
	err := c.connected(ctx, func(conn *nats.Conn) error { return t.stream(ctx, conn) })
	return t.offset, err
}

// tail writes each byte of a transcript once, from live messages where they
// line up and from the logs request where they do not.
type tail struct {
	client *Client
	runID  string
	w      io.Writer
	offset int64
}

func (t *tail) catchUp(ctx context.Context) error {
	for {
		chunk, err := t.client.Logs(ctx, schemas.ReadRequest{ID: t.runID, Offset: t.offset})
		if err != nil || chunk.Text == "" {
			return err
		}
		if err := t.write(chunk.Text); err != nil {
			return err
		}
	}
}

func (t *tail) stream(ctx context.Context, conn *nats.Conn) error {
	sub, err := conn.SubscribeSync(LiveSubject(t.runID))
	if err != nil {
		return err
	}
	defer func() { _ = sub.Unsubscribe() }()
	for err = t.catchUp(ctx); err == nil; {
		var msg *nats.Msg
		var live schemas.Live
		msg, err = sub.NextMsgWithContext(ctx)
		switch {
		case errors.Is(err, nats.ErrSlowConsumer):
			err = t.catchUp(ctx)
		case err != nil:
		case json.Unmarshal(msg.Data, &live) == nil && (live.Offset == t.offset || live.Rewinds && live.Offset < t.offset):
			t.offset = live.Offset
			err = t.write(live.Text)
		case live.Offset+int64(len(live.Text)) > t.offset:
			err = t.catchUp(ctx)
		}
	}
	return err
}

func (t *tail) write(text string) error {
	t.offset += int64(len(text))
	_, err := io.WriteString(t.w, text)
	return err
}
