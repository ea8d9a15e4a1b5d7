package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/etl"
	"healthctl/internal/calendar"
	"healthctl/rules/audience"
)

// fire tests timers, and queues the letters of those that hold.
func (r *round) fire(ctx context.Context, timers []timer) error {
	timers = slices.DeleteFunc(slices.Clone(timers), func(t timer) bool { return r.board.Campaigns[t.campaign].Drops(t.Generation) })
	slices.SortStableFunc(timers, func(a, b timer) int { return cmp.Compare(a.Due, b.Due) })
	wanted := map[string]bool{}
	for _, t := range timers {
		wanted[t.campaign] = true
	}
	rules := slices.DeleteFunc(slices.Clone(r.sound), func(l live) bool { return !wanted[l.ID] })
	if len(rules) == 0 {
		return nil
	}
	matching, list, err := r.facts.test(ctx, rules, timers, r.copy)
	if err != nil {
		return err
	}
	b := &batch{pen: r.pen(list)}
	for _, l := range rules {
		if len(matching[l.ID]) > 0 {
			if err := b.add(ctx, l, matching[l.ID]); err != nil {
				return err
			}
		}
	}
	return b.post(ctx)
}

// firing is an event, however many campaigns it has set off.
type firing struct {
	ssoid string
	delivery.Firing
}

// test runs one query for all the timers' users and rules. It returns, by campaign, the recipients with their fields.
func (k *facts) test(ctx context.Context, campaigns []live, timers []timer, copied *workingCopy) (map[string][]recipient, fields, error) {
	rules, positions := make([]*audience.Rule, len(campaigns)), map[string]int{}
	for i, l := range campaigns {
		rules[i], positions[l.ID] = l.Rule, i
	}
	numbers := map[firing]int{}
	var ssoids, ids []string
	var variants, times []int64
	for _, t := range timers {
		if f := (firing{t.SSOID, t.Firing}); numbers[f] == 0 {
			ssoids, ids, variants, times = append(ssoids, t.SSOID), append(ids, t.ID), append(variants, t.Variant), append(times, int64(t.At))
			numbers[f] = len(ssoids)
		}
	}
	list := fieldsOf(rules...)
	q, err := k.firings(rules, calendar.Micros(slices.Min(times)), list)
	if err != nil {
		return nil, nil, err
	}
	n := len(q.Args)
	due := fmt.Sprintf(`due AS MATERIALIZED (SELECT unnest(range(1, %d)) AS _firing, unnest(CAST($%d AS VARCHAR[])) AS ssoid, unnest(CAST($%d AS VARCHAR[])) AS id,
		unnest(CAST($%d AS BIGINT[])) AS _variant, unnest(CAST($%d AS BIGINT[])) AS _at)`, len(ssoids)+1, n+1, n+2, n+3, n+4)
	// An event that has been deleted since is not found, and one that was corrected counts as it now is.
	const fired = `fired AS MATERIALIZED (SELECT _firing, events.* FROM due JOIN events USING (ssoid, id, _variant)
		QUALIFY row_number() OVER (PARTITION BY _firing ORDER BY abs(epoch_us(ts) - _at)) = 1)`
	s := scope{where: "ssoid IN (SELECT ssoid FROM due)", copied: copied.rows(q.Needs)}
	var number int
	var verdict string
	values, dest := list.scan(&number, &verdict)
	verdicts, found := make([]string, len(ssoids)+1), make([][]string, len(ssoids)+1)
	if err := k.engine.Each(ctx, k.statement(q, s, []string{due}, []string{fired}), dest, func() error {
		verdicts[number], found[number] = verdict, slices.Clone(values)
		return nil
	}, append(q.Args, ssoids, ids, variants, times)...); err != nil {
		return nil, nil, err
	}
	matching := map[string][]recipient{}
	for _, t := range timers {
		if number := numbers[firing{t.SSOID, t.Firing}]; verdicts[number] != "" && verdicts[number][positions[t.campaign]] == '1' {
			matching[t.campaign] = append(matching[t.campaign], recipient{ssoid: t.SSOID, values: found[number], firing: &t.Firing, due: t.Due})
		}
	}
	return matching, list, nil
}

// firings compiles triggers, whose needs include the events that set them off.
func (k *facts) firings(rules []*audience.Rule, oldest calendar.Micros, list fields) (*audience.Query, error) {
	// A repeat may have moved an event by as much as this.
	oldest -= etl.EventWindow
	q, err := k.Firings(rules, oldest, list...)
	if err != nil {
		return nil, err
	}
	q.Needs.Since = min(q.Needs.Since, oldest)
	if _, read := q.Needs.Columns[audience.Events]; !read {
		q.Needs.Columns[audience.Events] = nil
	}
	for _, r := range rules {
		if !slices.Contains(q.Needs.EventNames, r.TriggerEvent) {
			q.Needs.EventNames = append(q.Needs.EventNames, r.TriggerEvent)
		}
	}
	return q, nil
}

// stillFiring tests a trigger's waiting letters again.
func (c *Campaigns) stillFiring(ctx context.Context, l live, letters []*delivery.Delivery) (_ []recipient, err error) {
	k, err := c.facts(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	timers := make([]timer, len(letters))
	for i, letter := range letters {
		timers[i] = timer{SSOID: letter.SSOID, Firing: *letter.Firing, campaign: l.ID}
	}
	matching, _, err := k.test(ctx, []live{l}, timers, nil)
	return matching[l.ID], err
}
