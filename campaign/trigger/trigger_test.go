package trigger

import (
	"slices"
	"testing"

	"healthctl/campaign/delivery"
	"healthctl/campaign/targeting"
	"healthctl/rules/audience"
	"healthctl/warehouse/tables"
)

func TestAnEventIsReadOnceHoweverManyCampaignsItSetsOff(t *testing.T) {
	login := delivery.Firing{ID: "login-1"}
	events := newDueEvents([]timer{
		{SSOID: "ann", Firing: login, campaign: "welcome"},
		{SSOID: "bob", Firing: login, campaign: "welcome"},
		{SSOID: "ann", Firing: login, campaign: "coupon"},
	})
	if !slices.Equal(events.ssoids, []string{"ann", "bob"}) || events.numbers[userEvent{"bob", login}] != 2 {
		t.Errorf("got %+v", events)
	}
}

func TestTheWorkingCopyIsUsedOnlyIfItHasEverything(t *testing.T) {
	ofUsers := func(names ...string) map[audience.Relation][]string {
		return map[audience.Relation][]string{audience.Users: names}
	}
	copied := &workingCopy{
		commit:     1,
		since:      100,
		eventNames: []string{"login", "loan"},
		users:      newCopiedTable(tables.Users, []string{"tier"}),
		events:     newCopiedTable(tables.Events, targeting.EventColumns(audience.Needs{})),
	}
	for _, example := range []struct {
		name  string
		needs audience.Needs
		want  bool
	}{
		{"a part of it", audience.Needs{Since: 100, EventNames: []string{"loan"}, Columns: ofUsers("tier")}, true},
		{"older events", audience.Needs{Since: 99}, false},
		{"another event", audience.Needs{Since: 100, EventNames: []string{"purchase"}}, false},
		{"another field", audience.Needs{Since: 100, Columns: ofUsers("age")}, false},
	} {
		if got := copied.covers(example.needs); got != example.want {
			t.Errorf("%s: %t, want %t", example.name, got, example.want)
		}
	}
}

func TestAChunkCountsEventsAndKeepsTheTimersOfEachTogether(t *testing.T) {
	var timers []timer
	for _, user := range []string{"ann", "ann", "ann", "bob", "bob", "cy", "di", "di", "ed"} {
		timers = append(timers, timer{SSOID: user})
	}
	chunks := chunkByEvent(timers, 2)
	var sizes []int
	for _, chunk := range chunks {
		sizes = append(sizes, len(chunk))
	}
	if !slices.Equal(sizes, []int{5, 3, 1}) || !slices.Equal(slices.Concat(chunks...), timers) {
		t.Errorf("got %v", chunks)
	}
	if none := chunkByEvent(nil, 2); len(none) > 0 {
		t.Errorf("no timers gave %v", none)
	}
}
