package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"healthctl/fixtures"
)

const (
	liveRules     = 100
	eventRate     = 2000
	eventSeconds  = 20
	warmUpSeconds = 3
)

// liveRule returns the nth trigger. The ten on each event share out the ages, and each tests a window of its own.
func liveRule(n int) string {
	names := slices.Compact(slices.Clone(eventNames))
	trigger, other := names[n%len(names)], names[(n/3+1)%len(names)]
	window := []string{`{"type": "sliding", "length": "%dd"}`, `{"type": "before", "event": "` + trigger + `", "length": "%dd"}`}[n%2]
	return fmt.Sprintf(`{"batchId": "rule-%d", "type": "trigger", "triggerEvent": %q,
		"statusConditions": [{"name": "range", "field": "age", "left": %d, "right": %d}],
		"eventConditions": [{"name": "event", "eventName": %q, "range": %s, "timeWindow": `+window+`, "conditions": [{"name": "range", "field": "amount", "left": %d}]}],
		"pushRules": [{"pushType": "app", "content": "#{event.sent|0} #{userInfo.name}"}]}`,
		n, trigger, 18+n/10*6, 23+n/10*6, other, []string{`{"left": 1}`, `{"right": 0}`}[n/2%2], 1+n%90, n)
}

// triggerLatency sends each event in a request of its own, on a fixed schedule, and times it from then until its message arrives.
func (b *bench) triggerLatency() (ours, theirs timing, err error) {
	source, err := b.customerWarehouse(b.customers())
	if err != nil {
		return ours, theirs, err
	}
	return b.median(func() (t timing, err error) {
		err = b.withDatabase(func(db database) (err error) {
			t, err = b.fireEvents(source, db)
			return err
		})
		return t, err
	}, func() (timing, error) { return timing{seconds: 1}, nil })
}

func (b *bench) fireEvents(source string, db database) (t timing, err error) {
	var arriving sync.Mutex
	var delays []float64
	settings, stop, err := b.provider(func(body []byte) {
		arriving.Lock()
		defer arriving.Unlock()
		for _, content := range gjson.GetBytes(body, "messages.#.content").Array() {
			var sent int64
			if _, _ = fmt.Sscan(content.Str, &sent); sent > 0 {
				delays = append(delays, time.Since(time.UnixMicro(sent)).Seconds())
			}
		}
	})
	defer stop()
	data, cloneErr := b.clone(source)
	flags := []string{"--store", db.url, "--config", settings}
	token, tokenErr := b.token(data, flags...)
	err = cmp.Or(err, cloneErr, tokenErr)
	for n := 0; n < liveRules && err == nil; n++ {
		var rule string
		if rule, err = b.writeRule("live", liveRule(n)); err == nil {
			err = b.all(data, append([]string{"campaign", "apply", rule}, flags...))
		}
	}
	if err != nil {
		return t, err
	}
	running, err := b.serve(data, flags...)
	if err != nil {
		return t, err
	}
	// The server first builds its working copy.
	time.Sleep(8 * time.Second)
	err = b.sendEvents(running.url, token)
	time.Sleep(3 * time.Second)
	peak, stopErr := running.stop()
	// Whatever the server has not dealt with by now would be missing from the delays.
	left, _, runErr := b.healthctl(data, append([]string{"campaign", "run", "--json", "--now", mondayEverywhere}, flags...)...)
	if err := cmp.Or(err, stopErr, runErr); err != nil || len(delays) == 0 {
		return t, cmp.Or(err, errors.New("no message arrived"))
	}
	slices.Sort(delays)
	remark("%d messages, %d of them after the server stopped; median %.2f s, longest %.2f s", len(delays), gjson.Get(left, "sent").Int(), delays[len(delays)/2], delays[len(delays)-1])
	return timing{delays[len(delays)*99/100], peak}, nil
}

func (b *bench) sendEvents(url, token string) error {
	r := rand.New(rand.NewPCG(uint64(b.seed), 2))
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4 * eventRate}}
	defer client.CloseIdleConnections()
	group, ctx := errgroup.WithContext(b.ctx)
	began := time.Now()
	for n := 0; n < eventRate*(warmUpSeconds+eventSeconds) && ctx.Err() == nil; n++ {
		due := began.Add(time.Duration(n) * time.Second / eventRate)
		time.Sleep(time.Until(due))
		sent := map[bool]int64{true: due.UnixMicro()}[n >= eventRate*warmUpSeconds]
		body := fmt.Sprintf(`{"userId": %q, "event": %q, "messageId": "live-%d", "properties": {"amount": %d, "sent": %d}}`,
			fixtures.UserID(1+r.IntN(b.customers())), eventNames[r.IntN(len(eventNames))], n, r.IntN(200), sent)
		group.Go(func() error {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/track", strings.NewReader(body))
			if err != nil {
				return err
			}
			request.SetBasicAuth(token, "")
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
				return fmt.Errorf("an event got %s", answer)
			}
			return nil
		})
	}
	return group.Wait()
}
