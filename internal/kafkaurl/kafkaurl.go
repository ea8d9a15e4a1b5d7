// Package kafkaurl reads the URL of a topic:
// kafka://[user:password@]host:port[,host:port]/topic. Its parameters are
// group, tls=true, ca, and sasl=plain, scram-sha-256 or scram-sha-512. It imports nothing of this project.
package kafkaurl

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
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
	parameters, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Address{}, fmt.Errorf("the URL's parameters cannot be read: %w", err)
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(hosts, ",")...),
		kgo.ClientID("healthctl"),
		kgo.RetryTimeout(10 * time.Second),
	}
	for name := range parameters {
		if !slices.Contains([]string{"group", "tls", "ca", "sasl"}, name) {
			return Address{}, fmt.Errorf("the URL's parameter %q is none of group, tls, ca and sasl", name)
		}
	}
	tlsConfig, err := tlsOf(parameters)
	if err != nil {
		return Address{}, err
	}
	if tlsConfig != nil {
		options = append(options, kgo.DialTLSConfig(tlsConfig))
	}
	if u.User != nil || parameters.Has("sasl") {
		login, err := mechanism(parameters.Get("sasl"), u.User)
		if err != nil {
			return Address{}, err
		}
		options = append(options, kgo.SASL(login))
	}
	return Address{Topic: u.Path[1:], Group: parameters.Get("group"), Options: options}, nil
}

// tlsOf returns nil for a URL that asks for no TLS.
func tlsOf(parameters url.Values) (*tls.Config, error) {
	switch setting := parameters.Get("tls"); {
	case setting != "true" && setting != "false" && setting != "":
		return nil, fmt.Errorf("the URL has tls=%s, and only true and false are known", setting)
	case setting != "true" && parameters.Has("ca"):
		return nil, errors.New("the URL's ca goes with tls=true")
	case setting != "true":
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if !parameters.Has("ca") {
		return config, nil
	}
	certificates, err := os.ReadFile(parameters.Get("ca"))
	if err != nil {
		return nil, fmt.Errorf("the URL's ca: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("the URL's ca, %s, has no certificate in PEM form", parameters.Get("ca"))
	}
	return config, nil
}

func mechanism(name string, user *url.Userinfo) (sasl.Mechanism, error) {
	if user == nil {
		return nil, errors.New("the URL has sasl, but no user:password@")
	}
	password, _ := user.Password()
	switch strings.ToLower(name) {
	case "plain":
		return plain.Auth{User: user.Username(), Pass: password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: user.Username(), Pass: password}.AsSha256Mechanism(), nil
	case "scram-sha-512", "":
		return scram.Auth{User: user.Username(), Pass: password}.AsSha512Mechanism(), nil
	default:
		return nil, fmt.Errorf("the URL has sasl=%s, which is none of plain, scram-sha-256 and scram-sha-512", name)
	}
}
