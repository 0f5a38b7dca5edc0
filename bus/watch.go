package bus

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/pifleet/pifleet/schemas"
)

// Watch calls each with a board of all unfinished runs, and then with every change, until ctx ends.
// After a restart or a gap it gives all of them again. Such a board has the sequence 0.
func (c *Client) Watch(ctx context.Context, each func(schemas.Board) error) error {
	return c.connected(ctx, func(conn *nats.Conn) error {
		sub, err := conn.SubscribeSync(BoardSubject)
		if err != nil {
			return err
		}
		defer func() { _ = sub.Unsubscribe() }()
		board, err := c.wholeBoard(ctx)
		for last := int64(0); err == nil; {
			if err = each(board); err != nil {
				break
			}
			board, err = nextBoard(ctx, sub)
			missed := errors.Is(err, nats.ErrSlowConsumer) || err == nil && last != 0 && board.Sequence != last+1
			if last = board.Sequence; missed {
				board, err = c.wholeBoard(ctx)
			}
		}
		return err
	})
}

func nextBoard(ctx context.Context, sub *nats.Subscription) (board schemas.Board, _ error) {
	msg, err := sub.NextMsgWithContext(ctx)
	if err != nil {
		return board, err
	}
	return board, json.Unmarshal(msg.Data, &board)
}

func (c *Client) wholeBoard(ctx context.Context) (schemas.Board, error) {
	status, err := c.Status(ctx)
	board := schemas.Board{
		Version: schemas.Version, Runs: []schemas.Run{}, Cap: status.Cap, Running: status.Running, Queued: status.Queued,
		SpentToday: status.SpentToday, MaxCostPerDay: status.MaxCostPerDay,
	}
	for request := (schemas.ListRequest{Unfinished: true, Brief: true, Limit: 1000}); err == nil; {
		var page schemas.RunPage
		page, err = c.List(ctx, request)
		if board.Runs, request.Cursor = append(board.Runs, page.Runs...), page.Next; page.Next == "" {
			break
		}
	}
	return board, err
}
