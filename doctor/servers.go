package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/etl"
	"healthctl/internal/cache"
	"healthctl/internal/config"
	"healthctl/internal/engine/spark"
	"healthctl/internal/kafkaurl"
	"healthctl/internal/mysqldb"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/warehouse"
)

// patience is how long a server has to answer.
const patience = 10 * time.Second

// probe is a check of one server.
type probe struct {
	subject, address, remedy string
	ask                      func(ctx context.Context, address string) error
}

// servers asks them all at once, so that several that are down take no longer than one.
func (e *exam) servers(ctx context.Context) []Finding {
	probes := e.probes()
	findings := make([]Finding, 1+len(probes))
	var asking sync.WaitGroup
	asking.Go(func() { findings[0] = e.openStore(ctx) })
	for i, p := range probes {
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			findings[1+i] = judge(p.subject, host(p.address)+" answers", p.ask(ctx, p.address), p.remedy)
		})
	}
	asking.Wait()
	return findings
}

// host leaves out the parts of a URL that may hold a secret.
func host(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	rest = rest[strings.LastIndex(rest, "@")+1:]
	return scheme + "://" + rest[:strings.IndexAny(rest+"/", "/?")]
}

func (e *exam) probes() (probes []probe) {
	const start = "Start the server, or correct its URL and password"
	add := func(subject, address, remedy string, ask func(context.Context, string) error) {
		if strings.Contains(address, "://") {
			probes = append(probes, probe{subject, address, start + remedy, ask})
		}
	}
	add("cache", e.Cache, ". If it is full, raise its maxmemory above cache.budget. Meanwhile reports come from the store.", askCache)
	add("engine", e.Engine, ". Meanwhile `--engine duckdb` does the same work here.", askSpark)
	sources := &etl.Sources{Warehouse: e.w, Sources: e.Sources, Notify: func(string) {}, Options: etl.Options{Reading: etl.Reading{Declared: e.Tables}}}
	for _, s := range e.Sources {
		if e.w != nil && slices.Contains(sources.Followed(), s.Name) {
			add("source "+s.Name, s.Value.URL, ", and run any statement given here.", func(ctx context.Context, _ string) error { return sources.Check(ctx, s.Name) })
		}
		if slices.ContainsFunc(e.Rollups, func(r config.Entry[config.Rollup]) bool { return r.Value.Sink == s.Name }) {
			add("sink "+s.Name, s.Value.URL, ". It must be a primary that can be written.", askSink)
		}
	}
	const makeTopic = ", and make the topic. Meanwhile messages wait in the outbox."
	for _, p := range e.Delivery.Providers {
		if p.Value.Type == config.Topic {
			add("provider "+p.Name, p.Value.URL, makeTopic, askTopic)
		} else {
			add("provider "+p.Name, p.Value.URL, ". Meanwhile messages wait in the outbox.", askWebhook)
		}
	}
	add("delivery records", e.Delivery.Records, makeTopic, askTopic)
	return probes
}

func (e *exam) openStore(ctx context.Context) Finding {
	path, well := warehouse.PrivatePath(e.Data, store.EmbeddedFile), host(e.Store)+" answers"
	if e.Store == store.Embedded {
		if err := store.CheckEmbedded(ctx, path); err != nil {
			return judge("store", "", err, "Restore a backup. Or stop the jobs and delete "+path+"*: `healthctl weekly run` writes the reports again, but tokens and campaigns are lost.")
		}
		well = "every embedded document matches its checksum"
	}
	opened, err := store.Open(ctx, e.Store, path)
	if err != nil {
		return judge("store", "", err, "Start MongoDB, or correct the URL and password of `store`.")
	}
	if e.store = opened; e.w == nil {
		_, _, err = opened.Ledger(ctx)
	} else {
		_, err = (&reports.Weekly{Warehouse: e.w, Store: opened, Zone: cmp.Or(e.Zone, time.UTC)}).Status(ctx)
	}
	if errors.Is(err, reports.ErrForeignStore) {
		return judge("store", "", err, "Check --data and --store. If they are right, see `healthctl weekly run --adopt --dry-run`.")
	}
	return judge("store", well, err, "Give the user of `store` the role readWrite on its database, and mend what is named here.")
}

func askCache(ctx context.Context, address string) error {
	c, err := cache.Open(address, 0)
	if err != nil {
		return err
	}
	return errors.Join(c.Put(ctx, cache.Item{Key: "healthctl:doctor", Value: []byte{1}, Life: time.Millisecond}), c.Close())
}

func askSpark(ctx context.Context, address string) error {
	session, err := spark.Open(ctx, address, "")
	if err != nil {
		return err
	}
	return session.Close()
}

func askSink(ctx context.Context, address string) error {
	c, err := mysqldb.Parse(address)
	if err != nil {
		return err
	}
	db, err := mysqldb.Open(c)
	if err != nil {
		return err
	}
	defer db.Close()
	var readOnly string
	if err := db.QueryRowContext(ctx, "SELECT @@read_only").Scan(&readOnly); err != nil || readOnly == "0" || readOnly == "OFF" {
		return err
	}
	return errors.New("the server is read-only")
}

func askTopic(ctx context.Context, address string) error {
	a, err := kafkaurl.Parse(address)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(a.Options...)
	if err != nil {
		return err
	}
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(ctx, a.Topic)
	if err = cmp.Or(err, topics.Error()); err != nil {
		return fmt.Errorf("topic %s: %w", a.Topic, err)
	}
	return nil
}

// askWebhook only connects, since any request might count as a message.
func askWebhook(ctx context.Context, address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return errors.New("its URL is malformed")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err != nil {
		return err
	}
	return conn.Close()
}
