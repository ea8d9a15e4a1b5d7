package audience

import (
	"cmp"
	"slices"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/schedule"
	"healthctl/rules/template"
)

const mostPushes = 10

var (
	commonKeys  = []string{"batchId", "title", "type", "statusConditions", "eventConditions", "everyone"}
	sendingKeys = []string{"pushRules", "repeat", "expiry", "rate", "goal", "holdout"}
	typeKeys    = map[Type][]string{
		Usual:   append([]string{"at", "schedule"}, sendingKeys...),
		Trigger: append([]string{"triggerEvent", "after"}, sendingKeys...),
		Slot:    {"slot", "priority", "content"},
	}
)

// Parse reads a rule, whose times are on a zone's clock. Only its conditions must be there.
func Parse(text []byte, zone *time.Location) (*Rule, error) {
	n, err := readJSON(text, zone)
	if err != nil {
		return nil, err
	}
	allKeys := slices.Concat(commonKeys, typeKeys[Usual], typeKeys[Trigger], typeKeys[Slot])
	n.only(allKeys...)
	r := &Rule{ID: n.get("batchId").name(), Title: n.get("title").name(), Type: oneOf(n.get("type"), Usual, Trigger, Slot)}
	for _, key := range allKeys[len(commonKeys):] {
		if r.Type != "" && n.get(key).given() && !slices.Contains(typeKeys[r.Type], key) {
			n.get(key).fail("a rule of type %q has no use for it", r.Type)
		}
	}
	r.readTiming(n)
	r.readSending(n)
	r.Slot, r.Priority, r.Content = n.get("slot").name(), n.get("priority").whole(-1_000_000_000), n.get("content").raw()
	p := conditionParser{trigger: r.TriggerEvent}
	r.Conditions = slices.Concat(p.list(n.get("statusConditions"), 1), p.list(n.get("eventConditions"), 1))
	switch everyone := n.get("everyone"); {
	case everyone.truth(false) && len(r.Conditions) > 0:
		everyone.fail("the rule also has conditions; remove one or the other")
	case !everyone.truth(false) && len(r.Conditions) == 0 && r.TriggerEvent == "" && cmp.Or(r.Type, Usual) == Usual:
		n.fail(`the rule has no conditions; to choose all users, say "everyone": true`)
	}
	if n.fault != nil {
		return nil, n.fault
	}
	return r, nil
}

func (r *Rule) readTiming(n node) {
	r.TriggerEvent, r.After, r.Repeat = n.get("triggerEvent").name(), n.get("after").length(), n.get("repeat").span()
	if at := n.get("at"); at.given() {
		r.At = new(at.instant())
	}
	if line := n.get("schedule"); line.given() {
		var err error
		if r.Schedule, err = schedule.Parse(line.text()); err != nil {
			line.fail("%v", err)
		} else if r.At != nil {
			line.fail(`the rule also has "at"; remove one or the other`)
		}
	}
}

func (r *Rule) readSending(n node) {
	r.Expiry, r.Rate = n.get("expiry").span(), n.get("rate").whole(1)
	if r.Holdout = n.get("holdout").number(); r.Holdout < 0 || r.Holdout >= 1 {
		n.get("holdout").fail("it is a share from 0 to below 1, such as 0.1")
	}
	week := calendar.Length{Fixed: 7 * calendar.FullDay}
	if goal := n.get("goal"); goal.kind() == '{' {
		goal.only("event", "within")
		r.Goal = &Goal{goal.get("event").need(`"purchase"`).name(), cmp.Or(goal.get("within").span(), week)}
	} else if goal.given() {
		r.Goal = &Goal{goal.name(), week}
	}
	for i, item := range n.get("pushRules").items() {
		if i == mostPushes {
			item.fail("a rule sends at most %d messages", mostPushes)
			break
		}
		r.Pushes = append(r.Pushes, r.readPush(item))
	}
}

func (r *Rule) readPush(n node) Push {
	n.only("pushType", "channel", "content", "title", "to", "couponId")
	p := Push{Path: n.path, Type: oneOf(n.get("pushType").need(`"sms"`), config.PushTypes...), Channel: n.get("channel").name(), CouponID: n.get("couponId").raw()}
	read := func(text node) template.Template {
		t, err := template.Parse(text.text())
		if err != nil {
			text.fail("%v", err)
		}
		if r.Type == Usual && slices.ContainsFunc(t.Variables, func(v template.Variable) bool { return v.Scope == template.Event }) {
			text.fail("only a trigger has an event for #{event.…} to come from")
		}
		return t
	}
	p.Content, p.Title, p.To = read(n.get("content")), read(n.get("title")), read(n.get("to"))
	if coupon := n.get("couponId"); coupon.given() && coupon.kind() != '0' {
		coupon.name()
	}
	if p.Type == "coupon" {
		n.get("couponId").need("1234")
	} else if n.get("content").need(`"hello #{userInfo.name}"`).text() == "" {
		n.get("content").fail("it is empty")
	}
	return p
}

// Complete reports what the rule lacks to be applied.
func (r *Rule) Complete() error {
	missing := func(key, example string) error { return &Error{key, "it is missing; add it, such as " + example} }
	switch {
	case r.ID == "":
		return missing("batchId", `"spring-offer"`)
	case r.Type == "":
		return missing("type", `"usual", "trigger" or "slot"`)
	case r.Type == Trigger && r.TriggerEvent == "":
		return missing("triggerEvent", `"login"`)
	case r.Type == Slot && r.Slot == "":
		return missing("slot", `"launch"`)
	case r.Type == Slot && r.Content == nil:
		return missing("content", `{"image": "spring.png"}`)
	case r.Type != Slot && len(r.Pushes) == 0:
		return missing("pushRules", `[{"pushType": "sms", "content": "hello"}]`)
	}
	return nil
}
