package registry

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"healthctl/internal/store"
	"healthctl/rules/audience"
	"healthctl/rules/template"
)

// pushNumbers gives each push rule of a campaign a number that lasts through edits. A message's id follows
// from it, so moving or removing one rule does not make another look sent, or unsent.
//
// A rule's number is its index here. Removed rules stay, so that their numbers are not given to others.
type pushNumbers []numberedPush

type numberedPush struct {
	Type    string `json:"type"`
	Channel string `json:"channel,omitempty"`
	Coupon  string `json:"coupon,omitempty"`
	// Text is a checksum of its templates.
	Text uint64 `json:"text"`
	// Position is its place in pushRules, or removedPush.
	Position int `json:"position"`
}

const removedPush = -1

func pushNumbersKey(id string, version int) store.RecordKey {
	return store.RecordKey{Group: "pushes", Name: ruleKey(id, version).Name}
}

// byPosition numbers push rules as they stand.
func byPosition(pushes []audience.Push) (numbers pushNumbers) {
	format := func(v template.Variable) string { return v.Name() + "|" + v.Default }
	for position, p := range pushes {
		text := fmt.Sprintf("%q %q %q", p.Content.Expand(format), p.Title.Expand(format), p.To.Expand(format))
		numbers = append(numbers, numberedPush{p.Type, p.Channel, string(p.CouponID), xxh3.HashString(text), position})
	}
	return numbers
}

// readPushNumbers returns those of a version. A first version, and any in format 1, has none stored.
func (r *Registry) readPushNumbers(ctx context.Context, rule *audience.Rule, version int) (pushNumbers, error) {
	numbers, err := store.Setting[pushNumbers](ctx, r.Store, pushNumbersKey(rule.ID, version))
	if len(numbers) == 0 {
		numbers = byPosition(rule.Pushes)
	}
	return numbers, err
}

func (n pushNumbers) of(position int) int {
	return slices.IndexFunc(n, func(p numberedPush) bool { return p.Position == position })
}

// samePush lists the tests of whether an edited push rule is an earlier one, the surest first.
var samePush = []func(old, edited numberedPush) bool{
	func(old, edited numberedPush) bool {
		return old.Channel == edited.Channel && old.Coupon == edited.Coupon && old.Text == edited.Text
	},
	func(old, edited numberedPush) bool { return old.Coupon == edited.Coupon && old.Text == edited.Text },
	func(old, edited numberedPush) bool { return old.Coupon != "" && old.Coupon == edited.Coupon },
	func(old, edited numberedPush) bool {
		return old.Position != removedPush && old.Channel == edited.Channel
	},
	func(old, _ numberedPush) bool { return old.Position != removedPush },
	func(_, _ numberedPush) bool { return true },
}

// edited returns the numbers of the next version. A rule is matched only with one of its own type.
func (n pushNumbers) edited(pushes []audience.Push) pushNumbers {
	next := slices.Clone(n)
	for number := range next {
		next[number].Position = removedPush
	}
	unmatched := byPosition(pushes)
	for _, same := range samePush {
		var rest pushNumbers
		for _, p := range unmatched {
			if number := n.match(next, p, same); number >= 0 {
				next[number] = p
			} else {
				rest = append(rest, p)
			}
		}
		unmatched = rest
	}
	return append(next, unmatched...)
}

// match returns the number of the first rule that passes a test and has no place in next yet, or -1.
func (n pushNumbers) match(next pushNumbers, p numberedPush, same func(old, edited numberedPush) bool) int {
	found := -1
	for number, old := range n {
		if next[number].Position != removedPush || old.Type != p.Type || !same(old, p) {
			continue
		}
		if found < 0 || n[found].Position == removedPush ||
			old.Position != removedPush && old.Position < n[found].Position {
			found = number
		}
	}
	return found
}
