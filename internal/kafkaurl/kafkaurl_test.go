package kafkaurl

import "testing"

func TestAURLMayHaveSeveralHosts(t *testing.T) {
	a, err := Parse("kafka://sync:p%40ss@one:9092,two:9092/changes?group=mirror&tls=true")
	if err != nil || a.Topic != "changes" || a.Group != "mirror" {
		t.Errorf("got %+v and %v", a, err)
	}
}

func TestAURLNeedsItsSchemeAHostAndATopic(t *testing.T) {
	for _, address := range []string{"one:9092/changes", "kafka://sync@/changes", "kafka://one:9092/"} {
		if _, err := Parse(address); err == nil {
			t.Errorf("%s was accepted", address)
		}
	}
}
