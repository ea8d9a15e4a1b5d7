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

// liveRule returns the nth trigger. The ten triggers on each event take different ages, and each has its own window.
func liveRule(n int) string {
	names := slices.Compact(slices.Clone(eventNames))
	trigger := names[n%len(names)]
	other := names[(n/3+1)%len(names)]
	days := 1 + n%90
	window := fmt.Sprintf(`{"type": "sliding", "length": "%dd"}`, days)
	if n%2 == 1 {
		window = fmt.Sprintf(`{"type": "before", "event": %q, "length": "%dd"}`, trigger, days)
	}
	count := `{"left": 1}`
	if n/2%2 == 1 {
		count = `{"right": 0}`
	}
	minAge := 18 + n/10*6
	return fmt.Sprintf(`{"batchId": "rule-%d", "type": "trigger", "triggerEvent": %q,
		"statusConditions": [{"name": "range", "field": "age", "left": %d, "right": %d}],
		"eventConditions": [{"name": "event", "eventName": %q, "range": %s, "timeWindow": %s,
			"conditions": [{"name": "range", "field": "amount", "left": %d}]}],
		"pushRules": [{"pushType": "app", "content": "#{event.sent|0} #{userInfo.name}"}]}`,
		n, trigger, minAge, minAge+5, other, count, window, n)
}

func (b *bench) applyLiveRules(data string, flags []string) error {
	for n := range liveRules {
		rule, err := b.writeRule("live", liveRule(n))
		if err != nil {
			return err
		}
		if err := b.all(data, append([]string{"campaign", "apply", rule}, flags...)); err != nil {
			return err
		}
	}
	return nil
}

// triggerLatency sends each event in a request of its own, on a fixed schedule.
// It times each from when it was due until its message arrives.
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
			_, _ = fmt.Sscan(content.Str, &sent)
			if sent > 0 {
				delays = append(delays, time.Since(time.UnixMicro(sent)).Seconds())
			}
		}
	})
	defer stop()
	if err != nil {
		return t, err
	}
	data, err := b.clone(source)
	if err != nil {
		return t, err
	}
	flags := []string{"--store", db.url, "--config", settings}
	token, err := b.token(data, flags...)
	if err != nil {
		return t, err
	}
	if err := b.applyLiveRules(data, flags); err != nil {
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
	if err := cmp.Or(err, stopErr); err != nil {
		return t, err
	}
	// Whatever the server has not dealt with by now would be missing from the delays.
	finish := append([]string{"campaign", "run", "--json", "--now", mondayEverywhere}, flags...)
	left, _, err := b.healthctl(data, finish...)
	if err != nil {
		return t, err
	}
	if len(delays) == 0 {
		return t, errors.New("no message arrived")
	}
	slices.Sort(delays)
	remark("%d messages, %d of them after the server stopped; median %.2f s, longest %.2f s",
		len(delays), gjson.Get(left, "sent").Int(), delays[len(delays)/2], delays[len(delays)-1])
	return timing{seconds: delays[len(delays)*99/100], peak: peak}, nil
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
		// The events of the warm-up carry no time, and so are not measured.
		var sent int64
		if n >= eventRate*warmUpSeconds {
			sent = due.UnixMicro()
		}
		const format = `{"userId": %q, "event": %q, "messageId": "live-%d", "properties": {"amount": %d, "sent": %d}}`
		body := fmt.Sprintf(format,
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
