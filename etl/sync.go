package etl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"healthctl/etl/change"
	"healthctl/etl/kafka"
	"healthctl/etl/messages"
	"healthctl/etl/mysql"
	"healthctl/etl/postgres"
	"healthctl/internal/config"
	"healthctl/warehouse"
)

const syncJob = "sync"

// Sources mirrors the declared tables of databases and topics.
type Sources struct {
	Warehouse *warehouse.Warehouse
	Sources   config.Named[config.Source]
	// Options.Declared holds the tables.
	Options Options
	// Notify is told of copies, lost connections and rejected messages.
	Notify func(string)
}

// SourceSummary is what a sync did for one source.
type SourceSummary struct {
	Source   string `json:"source"`
	Copied   int64  `json:"copied"`
	Changes  int64  `json:"changes"`
	Rejected int64  `json:"rejected"`
}

func (s *Sources) tablesOf(source string) config.Named[config.Table] {
	return slices.DeleteFunc(slices.Clone(s.Options.Declared), func(t config.Entry[config.Table]) bool { return t.Value.Source != source })
}

// Followed returns the names of the sources that have tables.
func (s *Sources) Followed() []string {
	return slices.DeleteFunc(s.Sources.Names(), func(name string) bool { return len(s.tablesOf(name)) == 0 })
}

// server is a database, which has both tables and a log.
type server interface {
	change.Database
	change.Log
}

func (s *Sources) reader(source string) string { return s.Warehouse.ID()[:10] + "_" + source }

// database opens the database that holds a source's tables; nil for a topic that stands alone.
func (s *Sources) database(name string) (db server, err error) {
	source, _ := s.Sources.Get(name)
	var remote []string
	for _, t := range s.tablesOf(name) {
		remote = append(remote, remoteName(t))
	}
	switch home, _ := s.Sources.Get(cmp.Or(source.ReadFrom, name)); home.Kind() {
	case config.MySQL:
		db, err = mysql.Open(home.URL, home.Replica, remote, s.reader(name))
	case config.Postgres:
		db, err = postgres.Open(home.URL, home.Replica, remote, s.reader(name))
	}
	if err != nil {
		return nil, fmt.Errorf("sources.%s: %w", cmp.Or(source.ReadFrom, name), err)
	}
	return db, nil
}

func (s *Sources) newFollower(name string) (*follower, error) {
	source, _ := s.Sources.Get(name)
	f := &follower{Sources: s, name: name, source: source, tables: s.tablesOf(name), summary: SourceSummary{Source: name}}
	db, err := s.database(name)
	if db != nil {
		f.db, f.log = db, db
	}
	if err == nil && source.Kind() == config.Kafka {
		f.log, err = kafka.Open(source.URL, decoderFor(messages.Format(source.Format), f.tables), source.Complete, s.reader(name))
	}
	return f, err
}

// Check reports every setting that keeps a source from being followed, with its remedy.
func (s *Sources) Check(ctx context.Context, name string) error {
	f, err := s.newFollower(name)
	if err != nil {
		return err
	}
	defer f.close()
	return f.log.Check(ctx)
}

// Sync copies the tables that need it, and then follows every source until ctx
// ends or, with once, until it has caught up. It fails with warehouse.ErrBusy beside another.
func (s *Sources) Sync(ctx context.Context, once bool) (summaries []SourceSummary, err error) {
	unlock, err := s.Warehouse.TryLock(syncJob)
	if err != nil {
		return nil, err
	}
	defer unlock()
	var followers []*follower
	for _, name := range s.Followed() {
		f, err := s.newFollower(name)
		if err != nil {
			return nil, err
		}
		defer f.close()
		if err := f.log.Check(ctx); err != nil {
			return nil, fmt.Errorf("source %s:\n%w", name, err)
		}
		f.once, followers = once, append(followers, f)
	}
	err = s.Warehouse.Record(ctx, syncJob, func() (string, error) {
		group, ctx := errgroup.WithContext(ctx)
		for _, f := range followers {
			group.Go(func() error { return f.run(ctx) })
		}
		return "", group.Wait()
	})
	for _, f := range followers {
		summaries = append(summaries, f.summary)
	}
	return summaries, err
}

// Ways in which following a log ends by plan.
var (
	errCaughtUp = errors.New("caught up")
	errToCopy   = errors.New("a table must be copied")
)

// run follows the source through any number of connections.
func (f *follower) run(ctx context.Context) (err error) {
	const firstPause, longestPause, triesOnce = 200 * time.Millisecond, 10 * time.Second, 5
	f.tidy.SetLimit(1)
	defer func() { err = cmp.Or(err, f.tidy.Wait()) }()
	for failures := 0; ; {
		saves := f.saves
		err := f.session(ctx)
		if f.saves > saves {
			failures = 0
		}
		_, refused := errors.AsType[change.Refusal](err)
		switch {
		case errors.Is(err, errCaughtUp):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errToCopy) || errors.Is(err, errReadAgain):
			continue
		case refused || f.once && failures == triesOnce:
			return fmt.Errorf("source %s: %w", f.name, err)
		}
		pause := min(firstPause<<min(failures, 10), longestPause)
		failures++
		f.Notify(fmt.Sprintf("source %s: %v; trying again in %s", f.name, err, pause))
		// The status can do without it, and the cause may be the warehouse itself.
		_ = f.Warehouse.Note(ctx, healthState(f.name), health{Current: f.current, Trouble: config.Redact(err.Error())})
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
