package kafkaurl

import (
	"strings"
	"testing"
)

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

func TestWrongParametersAreRefused(t *testing.T) {
	for address, want := range map[string]string{
		"one/changes?tls=yes":                 "only true and false",
		"one/changes?ca=ca.pem":               "goes with tls=true",
		"one/changes?tls=true&ca=missing.pem": "no such file",
		"one/changes?tls=true&ca=kafkaurl.go": "no certificate",
		"one/changes?sasl=plain":              "no user:password@",
		"a:b@one/changes?sasl=gssapi":         "none of plain",
		"one/changes?group=a;tls=true":        "cannot be read",
	} {
		if _, err := Parse("kafka://" + address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", address, err, want)
		}
	}
}
