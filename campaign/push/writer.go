package push

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/campaign/delivery"
	"healthctl/campaign/delivery/provider"
	"healthctl/campaign/enqueue"
	"healthctl/campaign/history"
	"healthctl/campaign/message"
	"healthctl/internal/calendar"
)

// writer renders and queues one period's deliveries, some at a time.
type writer struct {
	*Run
	period     calendar.Period
	contents   contents
	renderer   *message.Renderer
	recipients []message.Recipient
	// toWarm lists, in order, the users whose reports are cached before their message leaves.
	// It is nil until it is needed.
	toWarm []string
	// checkOutbox says that the outbox may know of deliveries that the warehouse does not.
	checkOutbox bool
	// held is history.ErrHeld once the outbox's fence has kept a delivery back.
	held error
	// posting queues one batch while the next is rendered.
	posting errgroup.Group
}

func (r *Run) newWriter(ctx context.Context, period calendar.Period) (*writer, error) {
	contents, err := r.contents(period.Kind())
	if err != nil {
		return nil, err
	}
	waiting, err := delivery.Waiting(ctx, r.Store.Batches(), delivery.Sending, delivery.Rehearsing, delivery.Ended)
	if err != nil {
		return nil, err
	}
	renderer := r.Enqueuer.Renderer(contents.fields())
	renderer.Period = period
	return &writer{
		Run:         r,
		period:      period,
		contents:    contents,
		renderer:    renderer,
		checkOutbox: waiting[delivery.Weekly] > 0 || r.states.Restored > 0,
	}, nil
}

func (w *writer) add(ctx context.Context, to message.Recipient) error {
	w.recipients = append(w.recipients, to)
	if len(w.recipients) < enqueue.BatchUsers {
		return nil
	}
	return w.flush(ctx)
}

func (w *writer) dueFor(d *delivery.Delivery) calendar.Micros {
	return w.dueAt(w.period, w.Enqueuer.UserZone(d.Zone))
}

// newDelivery returns a recipient's delivery, whose message is still to be rendered.
func (w *writer) newDelivery(to message.Recipient, now calendar.Micros) *delivery.Delivery {
	d := w.renderer.NewDelivery(to, delivery.Weekly, calendar.Length{}, now)
	d.Size = 1
	d.Messages = []delivery.Message{{Payload: provider.Payload{PushType: Type}, FirstQueued: to.FirstQueued}}
	return d
}

// flush queues the recipients that have been added or, in a dry run, counts them.
func (w *writer) flush(ctx context.Context) error {
	now := w.now()
	byUser := make(map[string]message.Recipient, len(w.recipients))
	deliveries := make([]*delivery.Delivery, len(w.recipients))
	for i, to := range w.recipients {
		byUser[to.SSOID] = to
		d := w.newDelivery(to, now)
		if w.options.Period == nil {
			d.Due = w.dueFor(d)
		}
		deliveries[i] = d
	}
	w.recipients = w.recipients[:0]
	deliveries, err := w.unsent(ctx, deliveries)
	if err != nil || len(deliveries) == 0 {
		return err
	}
	if w.toWarm == nil {
		w.toWarm, err = w.chooseWarm(ctx, w.period)
		if err != nil {
			return err
		}
	}
	for _, d := range deliveries {
		_, d.Warm = slices.BinarySearch(w.toWarm, d.SSOID)
	}
	if w.options.DryRun {
		return w.counter.Add(ctx, deliveries)
	}
	deliveries, err = w.render(ctx, deliveries, byUser)
	if err != nil {
		return err
	}
	if err := w.posting.Wait(); err != nil {
		return err
	}
	w.posting.Go(func() error {
		_, err := w.Enqueuer.Post(ctx, deliveries)
		return err
	})
	return nil
}

// finish queues the last recipients, unless an earlier step has failed. In any case it waits for all that was begun.
func (w *writer) finish(ctx context.Context, err error) error {
	if err == nil {
		err = w.flush(ctx)
	}
	postErr := w.posting.Wait()
	return cmp.Or(err, postErr)
}

// unsent leaves out the deliveries that the outbox has already, and those that its fence holds back.
func (w *writer) unsent(ctx context.Context, deliveries []*delivery.Delivery) (_ []*delivery.Delivery, err error) {
	switch {
	case w.options.Period != nil:
		deliveries, err = w.Outbox.NotHad(ctx, deliveries)
	case w.checkOutbox:
		deliveries, err = w.Outbox.Untaken(ctx, deliveries)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(deliveries, func(d *delivery.Delivery) bool {
		fenced := w.states.Fence > 0 && w.dueFor(d) <= w.states.Fence
		if fenced {
			w.held = history.ErrHeld
		}
		return fenced
	}), nil
}

// render gives each delivery its message, and leaves out those whose report has just been removed.
func (w *writer) render(
	ctx context.Context, deliveries []*delivery.Delivery, byUser map[string]message.Recipient,
) ([]*delivery.Delivery, error) {
	if err := w.renderer.LoadLinkKey(ctx); err != nil {
		return nil, err
	}
	ssoids := make([]string, len(deliveries))
	for i, d := range deliveries {
		ssoids[i] = d.SSOID
	}
	found, err := w.renderer.Reports(ctx, ssoids)
	if err != nil {
		return nil, err
	}
	deliveries = slices.DeleteFunc(deliveries, func(d *delivery.Delivery) bool { return found[d.SSOID] == nil })
	for _, d := range deliveries {
		report := found[d.SSOID]
		data := w.renderer.Data(byUser[d.SSOID], report)
		data.Link = w.renderer.Links.URL(data.LinkTo(&w.period), d.Queued.Time())
		content, summaryLanguage := w.contents.choose(data.Locale())
		data.SummaryLanguage = summaryLanguage

		m := data.Message(0, content, d.Queued)
		if m.Outcome == "" {
			m.Link = data.Link
			m.Overview = report.Overview
		}
		m.Offer = d.Messages[0].Offer
		m.FirstQueued = d.Messages[0].FirstQueued
		d.Messages = []delivery.Message{m}
		d.Rate = cmp.Or(w.options.Rate, w.Settings.Rate)
	}
	return deliveries, nil
}
