package change

import "testing"

func TestOrderOfTwoMessages(t *testing.T) {
	const second, day = 1000, 86_400_000
	for name, c := range map[string]struct {
		a, b Order
		want int
	}{
		"nothing given":           {Order{}, Order{Millis: day, Serial: 1}, 0},
		"no part in common":       {Order{Serial: 1}, Order{Millis: day}, 0},
		"one second, one batch":   {Order{day, 4, ""}, Order{day, 4, ""}, 0},
		"one second, two batches": {Order{day, 4, ""}, Order{day, 5, ""}, -1},
		"a restarted connector":   {Order{day, 900, ""}, Order{2 * day, 1, ""}, -1},
		"a restart or a lock":     {Order{day, 900, ""}, Order{day + second, 1, ""}, 0},
		"a wait for a lock":       {Order{day + 90*second, 4, "1/bin"}, Order{day, 5, "1/bin"}, -1},
		"a log that was reset":    {Order{2 * day, 4, "1/bin"}, Order{day, 5, "1/bin"}, 0},
		"another server's log":    {Order{day, 900, "1/bin"}, Order{day + second, 5, "2/bin"}, -1},
	} {
		if got, reverse := c.a.Compare(c.b), c.b.Compare(c.a); got != c.want || reverse != -c.want {
			t.Errorf("%s: got %d and %d, want %d", name, got, reverse, c.want)
		}
	}
}
