package render

import (
	"healthctl/reports"
	"healthctl/sections"
)

// comparison is a section's main figure, with the user's place among everyone and among peers.
type comparison struct {
	reports.Standing
	section *sections.Section
	figure  *float64
	format  format
}

// isLowerBetter says that the sentences count the users above, and not those below.
func (c comparison) isLowerBetter() bool { return c.section.Better == sections.Lower }

// everyone returns nil if the user has no place in the population.
func (c comparison) everyone(r *reports.Report) *reports.Distribution {
	if c.Percentile == nil || c.figure == nil {
		return nil
	}
	return r.Population.Sections[c.section.Name]
}

// peers returns nil if the user has no place among peers.
func (c comparison) peers(r *reports.Report) *reports.PeerStanding {
	if r.Peers == nil {
		return nil
	}
	if p := r.Peers.Sections[c.section.Name]; p != nil && p.Percentile != nil {
		return p
	}
	return nil
}

// percentOfEveryone returns the share of all users who did worse. It needs a place in the population.
func (c comparison) percentOfEveryone(d *reports.Distribution) int64 {
	if c.isLowerBetter() {
		return d.PercentAbove(*c.figure)
	}
	return *c.Percentile
}

// percentOfPeers returns the share of the peers who did worse. It needs a place among them.
func (c comparison) percentOfPeers(p *reports.PeerStanding) int64 {
	if c.isLowerBetter() {
		return p.PercentAbove
	}
	return *p.Percentile
}

// sentenceKey chooses among the messages of a group. "More than 0%" says nothing, so that has neutral words.
func (c comparison) sentenceKey(percent int64, group, higherKey string) string {
	switch {
	case percent == 0:
		return group + ".neutral"
	case c.isLowerBetter():
		return group + ".lower"
	}
	return higherKey
}

// peerLine is a user's place among peers. Filled is in percent.
type peerLine struct {
	Sentence, Detail string
	Filled           int64
}

// compare gives a card the user's places. The two keys are those of the sentences where higher is better.
func (c *card) compare(w words, r *reports.Report, with comparison, everyoneKey, peersKey string) {
	if d := with.everyone(r); d != nil && len(d.Cuts) > 0 {
		percent := with.percentOfEveryone(d)
		key := with.sentenceKey(percent, "standing", everyoneKey)
		c.Curve = curveOf(with, d)
		c.Curve.Sentence = w.Text(key, "percent", w.whole(float64(percent)))
		c.Curve.You = w.Text("standing.you")
		c.Curve.Median = w.Text("standing.median", "amount", with.format.text(d.Median))
		c.Curve.Rank = w.Count("standing.among", d.Users)
		if with.Rank != nil {
			c.Curve.Rank = w.Count("standing.rank", d.Users, "rank", w.whole(float64(*with.Rank)))
		}
	}
	if p := with.peers(r); p != nil {
		percent := with.percentOfPeers(p)
		key := with.sentenceKey(percent, "peers", peersKey)
		c.Peers = &peerLine{
			Sentence: w.Text(key, "percent", w.whole(float64(percent)), "group", w.group(r.Peers)),
			Detail:   w.Count("peers.detail", p.Users, "amount", with.format.text(p.Median)),
			Filled:   percent,
		}
	}
}
