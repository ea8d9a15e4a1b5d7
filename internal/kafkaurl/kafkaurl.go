// Package kafkaurl reads the URL of a topic:
// kafka://[user:password@]host:port[,host:port]/topic. Its parameters are
// group, tls=true, and sasl=plain, scram-sha-256 or scram-sha-512. It imports nothing of this project.
package kafkaurl

import (
	"crypto/tls"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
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
	// url.Parse refuses a list of hosts, so it gets a placeholder for them.
	rest, isKafka := strings.CutPrefix(address, "kafka://")
	authority, tail, _ := strings.Cut(rest, "/")
	hostsStart := strings.LastIndex(authority, "@") + 1
	user, hosts := authority[:hostsStart], authority[hostsStart:]
	u, err := url.Parse("kafka://" + user + "brokers/" + tail)
	if err != nil || !isKafka || len(u.Path) < 2 || hosts == "" {
		return Address{}, errors.New("the URL must be like kafka://host:9092/topic")
	}
	parameters := u.Query()
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(hosts, ",")...),
		kgo.ClientID("healthctl"),
		kgo.RetryTimeout(10 * time.Second),
	}
	if parameters.Get("tls") == "true" {
		options = append(options, kgo.DialTLSConfig(&tls.Config{MinVersion: tls.VersionTLS12}))
	}
	if u.User != nil {
		options = append(options, kgo.SASL(mechanism(parameters.Get("sasl"), u.User)))
	}
	return Address{Topic: u.Path[1:], Group: parameters.Get("group"), Options: options}, nil
}

func mechanism(name string, user *url.Userinfo) sasl.Mechanism {
	password, _ := user.Password()
	switch name {
	case "plain":
		return plain.Auth{User: user.Username(), Pass: password}.AsMechanism()
	case "scram-sha-256":
		return scram.Auth{User: user.Username(), Pass: password}.AsSha256Mechanism()
	default:
		return scram.Auth{User: user.Username(), Pass: password}.AsSha512Mechanism()
	}
}
