// Package kafkaurl reads the URL of a topic:
// kafka://[user:password@]host:port[,host:port]/topic. Its parameters are
// group, tls=true, and sasl=plain, scram-sha-256 or scram-sha-512.
package kafkaurl

import (
	"crypto/tls"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Address is a topic, and how to reach its brokers.
type Address struct {
	Topic, Group string
	Options      []kgo.Opt
}

// Parse reads a URL.
func Parse(address string) (Address, error) {
	// A list of hosts is more than a URL may have.
	rest, isKafka := strings.CutPrefix(address, "kafka://")
	head, tail, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(head, "@") + 1
	u, err := url.Parse("kafka://" + head[:at] + "brokers/" + tail)
	if err != nil || !isKafka || len(u.Path) < 2 || head[at:] == "" {
		return Address{}, errors.New("the URL must be like kafka://host:9092/topic")
	}
	a := Address{Topic: u.Path[1:], Group: u.Query().Get("group"),
		Options: []kgo.Opt{kgo.SeedBrokers(strings.Split(head[at:], ",")...), kgo.ClientID("healthctl"), kgo.RetryTimeout(10 * time.Second)}}
	if u.Query().Get("tls") == "true" {
		a.Options = append(a.Options, kgo.DialTLSConfig(&tls.Config{MinVersion: tls.VersionTLS12}))
	}
	password, _ := u.User.Password()
	switch secret := (scram.Auth{User: u.User.Username(), Pass: password}); {
	case u.User == nil:
	case u.Query().Get("sasl") == "plain":
		a.Options = append(a.Options, kgo.SASL(plain.Auth{User: secret.User, Pass: password}.AsMechanism()))
	case u.Query().Get("sasl") == "scram-sha-256":
		a.Options = append(a.Options, kgo.SASL(secret.AsSha256Mechanism()))
	default:
		a.Options = append(a.Options, kgo.SASL(secret.AsSha512Mechanism()))
	}
	return a, nil
}
