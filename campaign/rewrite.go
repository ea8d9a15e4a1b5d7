package campaign

import (
	"context"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/rules/audience"
)

// rewrite gives waiting letters their campaign's present conditions and content.
func (c *Campaigns) rewrite(ctx context.Context, id string, letters []*delivery.Delivery) error {
	l, err := c.findOrWeekly(ctx, id)
	if err != nil || l.Holds() {
		return err
	}
	// A later edition would hide a cancellation that the worker has not seen yet.
	letters = slices.DeleteFunc(slices.Clone(letters), func(old *delivery.Delivery) bool { return l.Drops(old.Generation) })
	if len(letters) == 0 {
		return nil
	}
	if err := c.checkSendable(l.Rule); err != nil {
		return unfitError{err}
	}
	matching, err := c.stillMatching(ctx, l, letters)
	if err != nil {
		return err
	}
	written, err := c.pen(fieldsOf(l.Rule)).write(ctx, l, matching)
	if err != nil {
		return err
	}
	fresh := map[firing]*delivery.Delivery{}
	for _, letter := range written {
		fresh[firingOf(letter)] = letter
	}
	for _, old := range letters {
		if letter := fresh[firingOf(old)]; letter != nil {
			old.Update(letter, c.now())
		} else {
			old.End(delivery.Suppressed, delivery.Unmatched, c.now())
		}
		old.Generation = l.Generation
	}
	return nil
}

// firingOf tells apart the letters of one user whose content may differ.
func firingOf(l *delivery.Delivery) firing {
	if l.Firing == nil {
		return firing{ssoid: l.SSOID}
	}
	return firing{l.SSOID, *l.Firing}
}

func (c *Campaigns) stillMatching(ctx context.Context, l live,
	letters []*delivery.Delivery) (matching []recipient, err error) {
	if l.Type == audience.Trigger {
		return c.stillFiring(ctx, l, letters)
	}
	ssoids := make([]string, len(letters))
	for i, letter := range letters {
		ssoids[i] = letter.SSOID
	}
	list := fieldsOf(l.Rule)
	err = c.ask(ctx, audienceOf(l.Rule, list...), func(k *facts, q *audience.Query) error {
		var ssoid string
		values, dest := list.scan(&ssoid)
		statement := k.statement(q, among(q, ssoids), nil, nil)
		return k.engine.Each(ctx, statement, dest, func() error {
			matching = append(matching, recipient{ssoid: ssoid, values: slices.Clone(values)})
			return nil
		}, q.Args...)
	})
	return matching, err
}
