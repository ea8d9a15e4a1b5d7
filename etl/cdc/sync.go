package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/kafka"
	"healthctl/etl/cdc/messages"
	"healthctl/etl/cdc/mysql"
	"healthctl/etl/cdc/postgres"
	"healthctl/etl/load"
	"healthctl/etl/load/declared"
	"healthctl/internal/config"
	"healthctl/internal/progress"
	"healthctl/warehouse"
)

const syncJob = "sync"

// Sources mirrors the declared tables of databases and topics.
type Sources struct {
	Warehouse *warehouse.Warehouse
	Sources   config.Named[config.Source]
	Tables    config.Named[config.Table]
	Zone      *time.Location
	Retention map[string]int
	Progress  *progress.Display
	// Logger is told of copies, lost connections and rejected messages.
	Logger *slog.Logger
}

// SourceSummary is what a sync did for one source.
type SourceSummary struct {
	Source   string `json:"source"`
	Copied   int64  `json:"copied"`
	Changes  int64  `json:"changes"`
	Rejected int64  `json:"rejected"`
}

func (s *Sources) tablesOf(source string) config.Named[config.Table] {
	return slices.DeleteFunc(slices.Clone(s.Tables), func(t config.Entry[config.Table]) bool { return t.Value.Source != source })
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
		remote = append(remote, declared.RemoteName(t))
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
	if err := s.checkSlotName(name); err != nil {
		return nil, err
	}
	source, _ := s.Sources.Get(name)
	f := &follower{Sources: s, name: name, source: source, tables: s.tablesOf(name), summary: SourceSummary{Source: name}}
	f.tidy.SetLimit(1)
	db, err := s.database(name)
	if db != nil {
		f.db, f.log = db, db
	}
	if err != nil {
		return nil, err
	}
	if source.Kind() == config.Kafka {
		decoder := load.NewDecoder(messages.Format(source.Format), f.tables)
		f.topic, err = kafka.Open(source.URL, decoder, source.Complete, s.reader(name))
		f.log = f.topic
	}
	f.publisher, _ = f.log.(*postgres.Server)
	return f, err
}

// checkSlotName keeps two sources in one PostgreSQL database from sharing a slot and a publication.
func (s *Sources) checkSlotName(name string) error {
	source, _ := s.Sources.Get(name)
	for _, otherName := range s.Followed() {
		other, _ := s.Sources.Get(otherName)
		if otherName == name || source.Kind() != config.Postgres || homeOf(other) != homeOf(source) {
			continue
		}
		if slot := postgres.SlotName(s.reader(name)); slot == postgres.SlotName(s.reader(otherName)) {
			return fmt.Errorf("sources.%s and sources.%s would share the slot %s; rename one of them", name, otherName, slot)
		}
	}
	return nil
}

// Check reports every setting that keeps a source from being followed, with its remedy. It writes nothing.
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
	err = s.Warehouse.Record(ctx, syncJob, func() (string, error) {
		summaries, err = s.followAll(ctx, once)
		return "", err
	})
	return summaries, err
}

func (s *Sources) followAll(ctx context.Context, once bool) (summaries []SourceSummary, err error) {
	var followers []*follower
	var faults []error
	for _, name := range s.Followed() {
		f, err := s.newFollower(name)
		if err == nil {
			defer f.close()
			f.once = once
			err = f.checkFirst(ctx)
		}
		if err != nil {
			s.noteTrouble(ctx, name, err)
			faults = append(faults, fmt.Errorf("source %s:\n%w", name, err))
		}
		followers = append(followers, f)
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range followers {
		group.Go(func() error { return f.run(ctx) })
	}
	err = group.Wait()
	for _, f := range followers {
		summaries = append(summaries, f.summary)
	}
	return summaries, err
}

// checkFirst checks the source. A publication stops blocking the application's writes even if the check fails.
func (f *follower) checkFirst(ctx context.Context) (err error) {
	if f.publisher != nil {
		defer func() { err = errors.Join(err, f.discard()) }()
		if err := f.restore(ctx); err != nil {
			return err
		}
		if err := f.publisher.Withdraw(ctx, f); err != nil {
			return err
		}
	}
	return f.log.Check(ctx)
}

// Ways in which following a log ends by plan.
var (
	errCaughtUp = errors.New("caught up")
	errToCopy   = errors.New("a table must be copied")
)

// run follows the source through any number of connections.
func (f *follower) run(ctx context.Context) (err error) {
	const firstPause, longestPause, triesOnce = 200 * time.Millisecond, 10 * time.Second, 5
	// A compaction has this ctx, which must not end before it does.
	defer func() { err = errors.Join(err, f.tidy.Wait()) }()
	for failures := 0; ; {
		f.progressed = false
		err := f.session(ctx)
		if f.progressed {
			failures = 0
		}
		_, refused := errors.AsType[change.Refusal](err)
		switch {
		case errors.Is(err, errCaughtUp):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errToCopy) || errors.Is(err, load.ErrReadAgain) || errors.Is(err, change.ErrChanged):
			continue
		}
		f.noteTrouble(ctx, f.name, err)
		if refused || f.once && failures == triesOnce {
			return fmt.Errorf("source %s: %w", f.name, err)
		}
		pause := min(firstPause<<min(failures, 10), longestPause)
		failures++
		f.Logger.Warn(fmt.Sprintf("source %s: %v; trying again in %s", f.name, err, pause))
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
