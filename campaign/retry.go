package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Retry offers a trigger's messages again that were not had, and sends them.
func (c *Campaigns) Retry(ctx context.Context, id, by string) (Tally, error) {
	return c.send(ctx, id, func(ctx context.Context) error { return c.QueueRetry(ctx, id, by) })
}

// QueueRetry queues them, for whoever sends what is due.
func (c *Campaigns) QueueRetry(ctx context.Context, id, by string) error {
	err := c.eachRetry(ctx, id, func(letters []*delivery.Delivery) error {
		_, err := c.post(ctx, letters)
		return err
	})
	if err != nil {
		return err
	}
	return c.Log(ctx, by, "offered again", id)
}

// CountRetry returns how many messages Retry would send.
func (c *Campaigns) CountRetry(ctx context.Context, id string) (n int64, err error) {
	err = c.eachRetry(ctx, id, func(letters []*delivery.Delivery) error {
		sendable, err := c.countSendable(ctx, letters)
		n += sendable
		return err
	})
	return n, err
}

// eachRetry writes a trigger's missed messages again, some at a time, for the users who still match.
func (c *Campaigns) eachRetry(ctx context.Context, id string, visit func([]*delivery.Delivery) error) error {
	board, err := c.reconcile(ctx)
	if err != nil {
		return err
	}
	l, err := c.retryable(ctx, board, id)
	if err != nil {
		return err
	}
	missed, err := c.missedTurns(ctx, id)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(missed, batchUsers) {
		letters, err := c.writeAgain(ctx, l, some)
		if err != nil {
			return err
		}
		if len(letters) > 0 && l.Applied <= board.Fence {
			return ErrHeld
		}
		if err := visit(letters); err != nil {
			return err
		}
	}
	return nil
}

func (c *Campaigns) retryable(ctx context.Context, board delivery.CampaignStates, id string) (live, error) {
	if id == delivery.Weekly {
		return live{}, errors.New("the weekly push is offered again by `healthctl weekly push --week WEEK`")
	}
	l, err := c.find(ctx, board, id)
	if err != nil {
		return l, err
	}
	if l.Type != audience.Trigger {
		return l, fmt.Errorf("%s is not a trigger; `healthctl campaign run %[1]s` offers a usual campaign again", id)
	}
	if err := checkActive(l); err != nil {
		return l, err
	}
	if err := c.checkSendable(l.Rule); err != nil {
		return l, err
	}
	if err := c.checkSources(ctx, l, c.now()); err != nil {
		return l, err
	}
	if err := c.Collect(ctx); err != nil {
		return l, err
	}
	return l, c.share(ctx)
}

// missedTurns returns an empty letter for each user whose latest turn has a message that was not had.
func (c *Campaigns) missedTurns(ctx context.Context, id string) (letters []*delivery.Delivery, err error) {
	s, err := c.Warehouse.Snapshot(ctx, tables.Deliveries)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	e, err := c.Warehouse.WideEngine()
	if err != nil {
		return nil, err
	}
	outcomes, err := c.outcomes(ctx, s, warehouse.Region{})
	if err != nil {
		return nil, err
	}
	query := `SELECT ssoid, CAST(max(CAST(turn AS BIGINT)) AS VARCHAR) FROM (` + outcomes + `)
		WHERE campaign = $1 AND rehearsal = $2 AND NOT had GROUP BY ssoid ORDER BY ssoid`
	l := delivery.Delivery{Campaign: id, Rehearsal: c.Rehearsal()}
	err = e.Each(ctx, query, []any{&l.SSOID, &l.Occurrence}, func() error {
		letters = append(letters, new(l))
		return nil
	}, id, c.Rehearsal())
	return letters, err
}

// writeAgain tests the events of some turns again, and returns the letters of what may be offered.
func (c *Campaigns) writeAgain(ctx context.Context, l live, missed []*delivery.Delivery) ([]*delivery.Delivery, error) {
	tickets, err := c.Outbox.IdempotencyKeysOf(ctx, missed)
	if err != nil {
		return nil, err
	}
	var free []*delivery.Delivery
	turns := map[string]string{}
	for _, letter := range missed {
		if t := tickets[letter.IdempotencyKey()]; t.AnyFree() && t.Firing != nil {
			letter.Firing = t.Firing
			turns[letter.SSOID] = letter.Occurrence
			free = append(free, letter)
		}
	}
	if len(free) == 0 {
		return nil, nil
	}
	recipients, err := c.stillFiring(ctx, l, free)
	if err != nil {
		return nil, err
	}
	for i := range recipients {
		recipients[i].turn = turns[recipients[i].ssoid]
	}
	letters, err := c.pen(fieldsOf(l.Rule)).write(ctx, l, recipients)
	if err != nil {
		return nil, err
	}
	return c.Outbox.NotHad(ctx, letters)
}
