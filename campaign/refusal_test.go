package campaign_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"healthctl/campaign"
	"healthctl/internal/testserver"
)

func everything(testserver.Message) bool { return true }

// runRefused runs a campaign whose provider leaves messages waiting.
func (d *harness) runRefused(id string, want campaign.Tally) {
	d.t.Helper()
	tally, err := d.c.Run(d.t.Context(), id, "a test")
	if err == nil || !strings.Contains(err.Error(), "400") {
		d.t.Errorf("the run ended with %v", err)
	}
	d.expectTally(tally, want)
}

func TestAProviderThatRefusesEverythingFailsNobody(t *testing.T) {
	withWebhook(t, "", func(d *harness, hook *testserver.Webhook) {
		d.crowd(2000)
		var requests atomic.Int64
		refuse(hook, func(testserver.Message) bool { return requests.Add(1) > 0 })
		d.apply(usual("offer", "hi", ""))
		d.runRefused("offer", campaign.Tally{Waiting: 2000})
		if requests.Load() > 500 {
			d.t.Errorf("a provider that is down got %d requests", requests.Load())
		}
		hook.Answer(nil)
		d.restart(providerBasics + hook.Settings("", "sms"))
		d.sendsDue(time.Minute, 2000)
	})
}

func TestAFewRefusedMessagesWaitUntilTheyExpire(t *testing.T) {
	withWebhook(t, "", func(d *harness, hook *testserver.Webhook) {
		d.crowd(3)
		d.apply(usual("earlier", "hi", ""))
		d.run("earlier")
		refuse(hook, everything)
		d.apply(usual("offer", "hi", `, "expiry": "2h"`))
		d.runRefused("offer", campaign.Tally{Waiting: 3})
		d.sendsDue(3*time.Hour, 0)
		d.Expect("SELECT outcome, reason, count(*) FROM deliveries WHERE campaign = 'offer' GROUP BY ALL",
			"failed,refused with 400 Bad Request,3")
	})
}

func TestARefusedMessageFailsOnceAnotherProcessHadOneAccepted(t *testing.T) {
	withWebhook(t, "", func(d *harness, hook *testserver.Webhook) {
		d.Load("users.csv", "ssoid", "ann")
		refuse(hook, func(m testserver.Message) bool { return m.Content == "bad" })
		d.apply(usual("bad", "bad", ""))
		d.runRefused("bad", campaign.Tally{Waiting: 1})
		d.restart(providerBasics + hook.Settings("", "sms"))
		d.apply(usual("good", "good", ""))
		d.expectTally(d.run("good"), campaign.Tally{Sent: 1})
		d.restart(providerBasics + hook.Settings("", "sms"))
		d.sendsDue(time.Minute, 0)
		d.expectReport("bad", "matched 1, sent 0, failed 1, suppressed 0, queued 0")
	})
}

func TestARunOfBadUsersDelaysNoOther(t *testing.T) {
	withWebhook(t, "", func(d *harness, hook *testserver.Webhook) {
		d.crowd(60)
		refuse(hook, func(m testserver.Message) bool { return m.BatchID != "good" && m.SSOID < "u0025" })
		d.apply(usual("batches", "hi", ""))
		d.expectTally(d.run("batches"), campaign.Tally{Sent: 35, Failed: 25})

		// One by one, a bad user who is first tried after the last good one waits for a later acceptance.
		d.restart(providerBasics + hook.Settings(", batch: 1, concurrency: 1", "sms"))
		d.apply(usual("singly", "hi", ""))
		if tally, _ := d.c.Run(d.t.Context(), "singly", "a test"); tally.Sent != 35 {
			d.t.Errorf("the tally is %+v, want 35 sent", tally)
		}
		d.apply(usual("good", "hi", ""))
		d.run("good")
		d.sendsDue(time.Minute, 0)
		d.expectReport("singly", "matched 60, sent 35, failed 25, suppressed 0, queued 0")
	})
}

func TestAProviderThatIsDownDelaysNoOtherProvider(t *testing.T) {
	withWebhook(t, "", func(d *harness, hook *testserver.Webhook) {
		d.crowd(3000)
		refuse(hook, func(m testserver.Message) bool { return m.PushType == "coupon" })
		d.apply(withPushes("offer", "", smsPush, couponPush))
		d.runRefused("offer", campaign.Tally{Sent: 3000, Waiting: 3000})

		// An edit, and an opt-out, reach what has been tried already.
		hook.Answer(nil)
		d.Load("users.csv", "ssoid,opt_out", "u0000,true")
		d.apply(withPushes("offer", "", `{"pushType": "coupon", "couponId": 8}`, smsPush))
		d.sendsDue(time.Minute, 2999)
		d.Expect("SELECT push_type, count(*) FROM deliveries WHERE outcome = 'sent' GROUP BY ALL ORDER BY ALL",
			"coupon,2999", "sms,3000")
	})
}
