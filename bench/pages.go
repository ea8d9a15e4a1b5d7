package main

import (
	"cmp"
	"time"

	"healthctl/internal/access"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// servePages times report pages beside reports as JSON. Each is read once, from MongoDB, by a new server.
func (b *bench) servePages() (ours, theirs timing, err error) {
	err = b.withService(func(s service) error {
		token, err := b.token(s.data, "--store", s.db.url)
		if err != nil {
			return err
		}
		pages, err := s.pagePaths()
		if err != nil {
			return err
		}
		var reports []string
		for _, n := range b.scatteredUsers() {
			reports = append(reports, reportPath(n))
		}
		ours, theirs, err = b.median(s.eachOnce("pages", "", pages), s.eachOnce("cold reports", token, reports))
		return err
	})
	return ours, theirs, err
}

// pagePaths returns the path of each user's link, as the weekly push makes it.
func (s service) pagePaths() (paths []string, err error) {
	opened, err := store.Open(s.ctx, s.db.url, "")
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	key, err := access.MakeKey(s.ctx, opened)
	if err != nil {
		return nil, err
	}
	week, err := calendar.ParsePeriod(lastWeek)
	if err != nil {
		return nil, err
	}
	now, _ := time.Parse(time.RFC3339, monday)
	links := access.Links{Key: key, Life: time.Hour}
	for _, n := range s.scatteredUsers() {
		paths = append(paths, links.URL(access.Link{SSOID: opaqueID(n), Period: &week}, now))
	}
	return paths, nil
}

// eachOnce returns a measurement that ends before it has asked for any path twice.
func (s service) eachOnce(name, token string, paths []string) func() (timing, error) {
	return func() (timing, error) {
		running, err := s.serve(s.data, "--reports-only", "--store", s.db.url)
		if err != nil {
			return timing{}, err
		}
		const fastestRate = 30_000
		t, err := s.load(name, running.url, token, max(1, len(paths)/fastestRate), paths)
		var stopErr error
		t.peak, stopErr = running.stop()
		return t, cmp.Or(err, stopErr)
	}
}
