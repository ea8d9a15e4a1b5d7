package campaign_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"healthctl/campaign/delivery"
)

func onLogin(content, more string) string {
	return fmt.Sprintf(
		`{"batchId": "welcome", "type": "trigger", "triggerEvent": "login", "pushRules": [{"pushType": "app", `+
			`"content": %q}]%s}`,
		content, more)
}

func TestOnlyNewLiveEventsFire(t *testing.T) {
	d := newHarness(t, "")
	d.Now = d.Now.Add(-10 * day)
	d.track("early", "login", "0", -time.Hour, "")
	d.apply(onLogin("hi", ""))
	d.track("backdated", "login", "1", time.Minute, "")
	d.Now = d.Now.Add(10 * day)
	d.Load("events.csv", "ssoid,ts,name,id", "filed,2027-01-04 11:59,login,2")
	d.track("filed", "login", "2", 0, "")
	d.track("stale", "login", "3", 73*time.Hour, "")
	d.track("other", "logout", "4", 0, "")
	// A repeat that comes before the first is looked at must not hide it.
	d.track("ann", "login", "5", time.Minute, "")
	d.track("ann", "login", "5", 0, "")
	d.track("bob", "login", "", 71*time.Hour, "")
	d.sendsDue(0, 2)
	d.track("ann", "login", "6", 0, "")
	d.sendsDue(time.Hour, 0)
	d.expectRehearsed("ann: hi", "bob: hi")
}

func TestAnEventThatWasCorrectedToAnotherNameFiresNothing(t *testing.T) {
	d := newHarness(t, "")
	d.apply(onLogin("hi", `, "after": "1h"`))
	d.track("ann", "login", "1", 0, "")
	d.track("bob", "login", "1", 0, "")
	d.sendsDue(0, 0)
	d.track("ann", "view", "1", 0, "")
	d.sendsDue(time.Hour, 1)
	d.expectRehearsed("bob: hi")
}

func TestARepeatedEventIsNotTestedAgain(t *testing.T) {
	d := newHarness(t, "")
	d.Load("users.csv", "ssoid,tier", "ann,free")
	d.apply(onLogin("hi", `, "statusConditions": [{"name": "equals", "field": "tier", "value": "gold"}]`))
	d.track("ann", "login", "1", 0, "")
	d.sendsDue(0, 0)
	d.Load("users.csv", "ssoid,tier", "ann,gold")
	d.track("ann", "login", "1", 0, "")
	d.sendsDue(0, 0)
	d.track("ann", "login", "2", 0, "")
	d.sendsDue(0, 1)
}

func TestWaitingUsersKeepTheirTimeAndGetThePresentRule(t *testing.T) {
	onBothStores(t, func(t *testing.T, address string) {
		d := harnessOn(t, address, "")
		d.Load("users.csv", "ssoid,tier", "ann,gold", "bob,free", "cy,gold")
		d.apply(onLogin("old", `, "after": "2h"`))
		d.track("cy", "login", "1", 0, `, "from": "web"`)
		d.sendsDue(time.Hour, 0)
		d.track("ann", "login", "1", 0, `, "from": "phone"`)
		d.track("bob", "login", "1", 0, "")
		d.sendsDue(time.Hour, 1)
		d.apply(
			onLogin("new, by #{event.from}",
				`, "after": "5d", "statusConditions": [{"name": "equals", "field": "tier", "value": "gold"}]`),
		)
		d.restart("")
		d.sendsDue(time.Hour-time.Second, 0)
		d.sendsDue(time.Second, 1)
		d.track("cy", "login", "2", 0, "")
		d.sendsDue(5*day, 0)
		d.expectRehearsed("ann: new, by phone", "cy: old")
	})
}

func TestAMonthEndsWithTheMonth(t *testing.T) {
	d := newHarness(t, "")
	d.Now = time.Date(2027, time.January, 31, 12, 0, 0, 0, time.UTC)
	d.apply(example(t, "5-not-after"))
	for _, ssoid := range []string{"ann", "bob", "cy", "gone"} {
		d.track(ssoid, "loan", "1", 0, `, "loan_id": 7`)
	}
	d.sendsDue(20*day, 0)
	d.track("bob", "repayment", "2", 0, `, "loan_id": 7`)
	d.track("cy", "repayment", "2", 0, `, "loan_id": 8`)
	d.track("gone", "loan", "1", 20*day, `, "deleted": true`)
	d.sendsDue(8*day-time.Second, 0)
	d.sendsDue(time.Second, 2)
	d.expectRehearsed("ann: Hello, a repayment on loan 7 is due.", "cy: Hello, a repayment on loan 7 is due.")
}

func TestRepeatIsALeastInterval(t *testing.T) {
	d := newHarness(t, "")
	d.apply(onLogin("hi", `, "repeat": "1d"`))
	for i, want := range []int64{1, 0, 0, 0, 1} {
		d.track("ann", "login", fmt.Sprint(i), 0, "")
		d.sendsDue(0, want)
		d.Now = d.Now.Add(6 * time.Hour)
	}
	d.Expect("SELECT count(DISTINCT id) FROM deliveries", "2")
}

func TestPauseAndCancel(t *testing.T) {
	d := newHarness(t, "")
	d.apply(
		onLogin("hi",
			`, "after": "1h", "eventConditions": [{"name": "event", "eventName": "purchase", "range": {"right": 0}}]`),
	)
	d.track("ann", "login", "1", 0, "")
	d.track("bob", "login", "1", 0, "")
	d.Must(d.c.SetState(t.Context(), "welcome", delivery.Paused, ""))
	d.sendsDue(time.Hour, 0)
	d.track("bob", "purchase", "2", 0, "")
	d.Must(d.c.SetState(t.Context(), "welcome", delivery.Active, ""))
	d.sendsDue(0, 1)
	d.track("cy", "login", "1", 0, "")
	d.sendsDue(0, 0)
	d.Must(d.c.SetState(t.Context(), "welcome", delivery.Withdrawn, ""))
	d.track("dan", "login", "1", 0, "")
	d.apply(onLogin("back", ""))
	d.sendsDue(2*time.Hour, 0)
	d.expectRehearsed("ann: hi")
}

// The server tests against its working copy, which must follow changes to users, events and rules.
func TestServingFollowsChanges(t *testing.T) {
	d := newHarness(t, "")
	d.Load("users.csv", "ssoid,tier,name", "ann,gold,Ann", "bob,free,Bob", "cy,gold,Cy", "dan,gold,Dan", "ed,gold,Ed")
	d.Load("events.csv", "ssoid,ts,name,id", "cy,2026-01-01 10:00,purchase,p", "dan,2026-01-01 10:00,purchase,p")
	const conditions = `, "statusConditions": [{"name": "equals", "field": "tier", "value": "gold"}, ` +
		`{"name": "event", "eventName": "purchase", "range": {"right": 0}}]`
	d.apply(onLogin("hi", conditions))
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { d.c.Serve(ctx) })
	defer serving.Wait()
	defer stop()
	await := func(last string) {
		t.Helper()
		deadline := time.Now().Add(time.Minute)
		for ; !slices.Contains(d.rehearsed(), last); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%q is not in %q", last, d.rehearsed())
			}
		}
	}
	d.track("bob", "login", "1", 0, "")
	d.track("cy", "login", "1", 0, "")
	d.track("ann", "login", "1", 0, "")
	await("ann: hi")
	d.Load("users.csv", "ssoid,tier", "bob,gold")
	d.Load("events.csv", "ssoid,ts,name,id,deleted", "cy,2026-01-01 10:00,purchase,p,true",
		"ed,2027-01-01 10:00,purchase,p,false")
	for _, ssoid := range []string{"dan", "ed", "bob", "cy"} {
		d.track(ssoid, "login", "2", 0, "")
	}
	await("bob: hi")
	await("cy: hi")
	d.apply(onLogin("#{userInfo.name}", ""))
	d.track("ed", "login", "3", 0, "")
	await("ed: Ed")
	d.expectRehearsed("ann: hi", "bob: hi", "cy: hi", "ed: Ed")
}

func TestScheduledCampaigns(t *testing.T) {
	d := newHarness(t, "timezone: Asia/Shanghai")
	d.Load("users.csv", "ssoid", "ann")
	d.apply(usual("by-hand", "hand", ""))
	d.apply(usual("timed", "timed", `, "at": "2027-01-05 09:00:00"`))
	d.apply(usual("daily", "daily", `, "schedule": "0 10 * * *", "repeat": "1d"`))
	d.apply(usual("newcomers", "new", `, "schedule": "0 10 * * *"`))
	d.sendsDue(13*time.Hour-time.Second, 0)
	d.sendsDue(time.Second, 1)
	d.sendsDue(time.Hour+5*time.Second, 2)
	d.Load("users.csv", "ssoid", "bob")
	d.sendsDue(time.Hour, 0)
	d.sendsDue(23*time.Hour-5*time.Second, 3)
	// Three missed days are made up for once.
	d.sendsDue(3*day, 2)
	d.expectRehearsed("ann: daily", "ann: daily", "ann: daily", "ann: new", "ann: timed", "bob: daily", "bob: daily",
		"bob: new")
}

func TestSlots(t *testing.T) {
	d := newHarness(t, "")
	d.Load("users.csv", "ssoid,tier", "ann,gold", "bob,free")
	d.apply(`{"batchId": "all", "type": "slot", "slot": "launch", "content": "plain"}`)
	d.apply(
		`{"batchId": "gold", "type": "slot", "slot": "launch", "priority": 5, "content": {"image": "gold.png"}, ` +
			`"statusConditions": [{"name": "equals", "field": "tier", "value": "gold"}]}`,
	)
	slots := d.c.Slots()
	expect := func(slot, ssoid, want string) {
		t.Helper()
		d.Must(slots.Refresh(t.Context()))
		filling, err := slots.Fill(t.Context(), slot, ssoid)
		d.Must(err)
		if filling == nil && want != "" || filling != nil && string(filling.Content) != want {
			t.Errorf("%s sees %+v in %s", ssoid, filling, slot)
		}
	}
	expect("launch", "ann", `{"image":"gold.png"}`)
	expect("launch", "bob", `"plain"`)
	expect("launch", "stranger", "")
	expect("banner", "ann", "")
	d.Must(d.c.SetState(t.Context(), "gold", delivery.Paused, ""))
	expect("launch", "ann", `"plain"`)
}
