package campaign

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/internal/access"
	"healthctl/internal/calendar"
	"healthctl/reports"
	"healthctl/rules"
	"healthctl/rules/audience"
	"healthctl/rules/template"
)

// usualContent is the weekly message by language.
var usualContent = map[string]string{
	"zh":    "你的健康周报已生成：#{week.overview|看看这一周} #{link}",
	english: "Your weekly health report is ready: #{week.overview|see your week} #{link}",
}

// A language without a text gets the one under defaultContent if the settings have it, and else the English one.
const (
	english        = "en"
	defaultContent = "default"
)

// weeklyWriter writes and queues one week's letters.
type weeklyWriter struct {
	*pen
	push *push
	// contents has the push rule of each language.
	contents   map[string]audience.Push
	recipients []recipient
	// toWarm lists, in order, those whose reports are cached before their message leaves; nil until it is needed.
	toWarm []string
	// unwilling lists, for a dry run, those who have opted out.
	unwilling []string
	// crowded says that the outbox may know of letters that the warehouse does not.
	crowded bool
	// held is ErrHeld once the outbox's fence has kept a letter back.
	held error
}

func (p *push) weeklyWriter(ctx context.Context, week calendar.Week) (*weeklyWriter, error) {
	w := &weeklyWriter{push: p, contents: map[string]audience.Push{}}
	contents := maps.Clone(usualContent)
	for _, locale := range slices.Sorted(maps.Keys(p.PushContent)) {
		contents[rules.Language(locale)] = p.PushContent[locale]
	}
	for language, text := range contents {
		content, err := template.Parse(text)
		for _, v := range content.Variables {
			if v.Scope == template.Event || v.Scope == template.Week && !slices.Contains(WeekVariables(), v.Field) {
				err = fmt.Errorf("there is nothing for #{%s}", v.Name())
			}
		}
		if err != nil {
			return nil, fmt.Errorf("push.content.%s: %w", language, err)
		}
		w.contents[language] = audience.Push{Type: pushType, Content: content}
	}
	w.pen = p.pen(fieldsOf(&audience.Rule{Pushes: slices.Collect(maps.Values(w.contents))}))
	w.week = week
	waiting, err := delivery.Waiting(ctx, p.Store.Batches(), delivery.Sending, delivery.Rehearsing, delivery.Ended)
	w.crowded = waiting[delivery.Weekly] > 0 || p.board.Restored > 0
	return w, err
}

func (w *weeklyWriter) add(ctx context.Context, r recipient) error {
	if w.recipients = append(w.recipients, r); len(w.recipients) < batchUsers {
		return nil
	}
	return w.flush(ctx)
}

func (w *weeklyWriter) flush(ctx context.Context) (err error) {
	now, sheets := w.now(), map[string]*sheet{}
	letters := make([]*delivery.Delivery, len(w.recipients))
	for i, r := range w.recipients {
		sheets[r.ssoid] = &sheet{pen: w.pen, recipient: r}
		l := sheets[r.ssoid].letter(delivery.Weekly, calendar.Length{}, now)
		l.Size, l.Messages = 1, []delivery.Message{{FirstQueued: r.firstQueued}}
		if w.push.Week == nil {
			l.Due = w.push.dueAt(w.week, w.Dispatcher.Zone(l.Zone, w.Zone))
		}
		letters[i] = l
	}
	w.recipients = w.recipients[:0]
	switch {
	case w.push.Week != nil:
		letters, err = w.Outbox.NotHad(ctx, letters)
	case w.crowded:
		letters, err = w.Outbox.Untaken(ctx, letters)
	}
	letters = slices.DeleteFunc(letters, func(l *delivery.Delivery) bool {
		fenced := w.push.board.Fence > 0 && w.push.dueAt(w.week, w.Dispatcher.Zone(l.Zone, w.Zone)) <= w.push.board.Fence
		if fenced {
			w.held = ErrHeld
		}
		return fenced
	})
	if err != nil || len(letters) == 0 {
		return err
	}
	if w.toWarm == nil {
		if w.toWarm, err = w.chooseWarm(ctx); err != nil {
			return err
		}
	}
	for _, l := range letters {
		_, l.Warm = slices.BinarySearch(w.toWarm, l.SSOID)
	}
	if w.push.PushOptions.DryRun {
		w.count(letters)
		return nil
	}
	if letters, err = w.fill(ctx, letters, sheets); err == nil {
		_, err = w.post(ctx, letters)
	}
	return err
}

// fill gives each letter its message, and leaves out those whose report has just been removed.
func (w *weeklyWriter) fill(ctx context.Context, letters []*delivery.Delivery, sheets map[string]*sheet) (_ []*delivery.Delivery, err error) {
	if w.links.Key == "" {
		if w.links.Key, err = access.MakeKey(ctx, w.Store); err != nil {
			return nil, err
		}
	}
	ssoids := make([]string, len(letters))
	for i, l := range letters {
		ssoids[i] = l.SSOID
	}
	found, err := reports.NewReader(w.Store, w.Rules).Reports(ctx, w.week, ssoids)
	if err != nil {
		return nil, err
	}
	letters = slices.DeleteFunc(letters, func(l *delivery.Delivery) bool { return found[l.SSOID] == nil })
	for _, l := range letters {
		s := sheets[l.SSOID]
		s.report, s.link = found[l.SSOID], w.links.URL(access.Link{SSOID: l.SSOID, Week: &w.week, Language: s.language()}, l.Queued.Time())
		content, known := w.contents[s.language()]
		if !known {
			content, known = w.contents[defaultContent]
		}
		if !known {
			content, s.wording = w.contents[english], english
		}
		m := s.message(0, content, l.Queued)
		if m.Outcome == "" {
			m.Link, m.Overview = s.link, s.report.Overview
		}
		m.Offer, m.FirstQueued = l.Messages[0].Offer, l.Messages[0].FirstQueued
		l.Messages, l.Rate = []delivery.Message{m}, cmp.Or(w.push.Rate, w.PushRate)
	}
	return letters, nil
}

// count adds what would become of some letters to the push's tally.
func (w *weeklyWriter) count(letters []*delivery.Delivery) {
	standing := w.push.board.Campaigns[delivery.Weekly]
	for _, l := range letters {
		_, optedOut := slices.BinarySearch(w.unwilling, l.SSOID)
		switch t := &w.push.Tally; {
		case optedOut:
			t.Skipped++
		case standing.Holds() || max(cmp.Or(l.Due, l.Queued), standing.Resumed) > w.push.ready:
			t.Waiting++
		case w.Delivery.QuietHours.End(l.Queued, w.Dispatcher.Zone(l.Zone, w.Zone)) > l.Queued:
			t.Waiting++
		case l.Warm:
			t.Sent, t.Warmed = t.Sent+1, t.Warmed+1
		default:
			t.Sent++
		}
	}
}

// chooseWarm returns those who read the week before, as far as the budget goes, the most regular first.
func (w *weeklyWriter) chooseWarm(ctx context.Context) (chosen []string, err error) {
	if chosen = []string{}; w.Cache == nil {
		w.push.note("nothing is warmed: without --cache redis://…, only a push that `healthctl serve` runs has a cache")
		return chosen, nil
	}
	readers, err := reports.Readers(ctx, w.Store, w.week.Add(-1))
	// No report takes more than this, so a few readers need no weighing.
	const largest = 1024
	if err != nil || int64(len(readers))*largest <= w.CacheBudget {
		return append(chosen, readers...), err
	}
	if readers, err = reports.ByHabit(ctx, w.Store, w.week.Add(-1), readers); err != nil {
		return nil, err
	}
	room := w.CacheBudget
	for some := range slices.Chunk(readers, batchUsers) {
		keys := reports.Keys(w.week, some)
		sizes, err := w.Cache.Sizes(ctx, keys)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if room -= sizes[key]; room >= 0 && sizes[key] > 0 {
				chosen = append(chosen, key.SSOID)
			}
		}
		if room < 0 {
			break
		}
	}
	slices.Sort(chosen)
	return chosen, nil
}
