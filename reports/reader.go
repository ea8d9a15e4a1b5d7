package reports

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/rules"
)

// ErrNoReport says that a report does not exist, or that its week is not published.
var ErrNoReport = errors.New("no report")

// Reader reads reports from a store. It needs no warehouse.
type Reader struct {
	Store store.Store
	Rules rules.WeekRules
}

var errNotPublished = errors.New("the week is not published")

func errUnpublished(week calendar.Week) error {
	return fmt.Errorf("%w for %s: %w; see `healthctl status`", ErrNoReport, week, errNotPublished)
}

func errNoData(key store.Key) error {
	return fmt.Errorf("%w for %q in %s: the user has no data in that week", ErrNoReport, key.SSOID, key.Week)
}

// fetchPopulation returns the document that marks a week as published.
func fetchPopulation(ctx context.Context, s store.Store, week calendar.Week) (bson.Raw, error) {
	key := store.Key{Week: week}
	found, err := s.Fetch(ctx, store.FullWeeks, []store.Key{key})
	if err == nil && found[key] == nil {
		err = errUnpublished(week)
	}
	return found[key], err
}

func (r Reader) population(ctx context.Context, week calendar.Week) (Population, error) {
	body, err := fetchPopulation(ctx, r.Store, week)
	if err != nil {
		return Population{}, err
	}
	return decodePopulation(body)
}

// Report returns a user's report for a week.
func (r Reader) Report(ctx context.Context, ssoid string, week calendar.Week) (*Report, error) {
	found, err := r.Reports(ctx, week, []string{ssoid})
	if err == nil && found[ssoid] == nil {
		err = errNoData(store.Key{Week: week, SSOID: ssoid})
	}
	return found[ssoid], err
}

// Reports returns the reports of those of some users who have one for a week.
func (r Reader) Reports(ctx context.Context, week calendar.Week, ssoids []string) (map[string]*Report, error) {
	p, err := r.population(ctx, week)
	if err != nil {
		return nil, err
	}
	bodies, err := r.Store.Fetch(ctx, store.UserWeeks, Keys(week, ssoids))
	found := make(map[string]*Report, len(bodies))
	for key, body := range bodies {
		if err == nil {
			found[key.SSOID], err = assemble(body, p, r.Rules)
		}
	}
	return found, err
}

// Keys returns the keys of some users' documents for a week.
func Keys(week calendar.Week, ssoids []string) []store.Key {
	keys := make([]store.Key, len(ssoids))
	for i, ssoid := range ssoids {
		keys[i] = store.Key{Week: week, SSOID: ssoid}
	}
	return keys
}

// Latest returns a user's newest report.
func (r Reader) Latest(ctx context.Context, ssoid string) (*Report, error) {
	weeks, err := r.Store.Weeks(ctx, store.UserWeeks, ssoid)
	if err != nil {
		return nil, err
	}
	for _, week := range slices.Backward(weeks) {
		if report, err := r.Report(ctx, ssoid, week); !errors.Is(err, ErrNoReport) {
			return report, err
		}
	}
	return nil, fmt.Errorf("%w for %q; check the id, and that `healthctl weekly run` has run since the week ended", ErrNoReport, ssoid)
}

// Each visits the reports of one week, or of all published weeks if week is nil, by week and then user.
func (r Reader) Each(ctx context.Context, week *calendar.Week, visit func(*Report) error) error {
	weeks, err := r.Store.Weeks(ctx, store.FullWeeks, "")
	if err != nil {
		return err
	}
	if week != nil {
		weeks = []calendar.Week{*week}
	}
	for _, week := range weeks {
		p, err := r.population(ctx, week)
		if err != nil {
			return err
		}
		if err := r.Store.Scan(ctx, week, func(d store.Document) error {
			report, err := assemble(d.Body, p, r.Rules)
			if err != nil {
				return err
			}
			return visit(report)
		}); err != nil {
			return err
		}
	}
	return nil
}

// Share is how many users of a week get one rule.
type Share struct {
	Category rules.Category `json:"category"`
	// Code is empty for the users whom no rule matches.
	Code  string `json:"code"`
	Users int64  `json:"users"`
}

var errEnough = errors.New("enough reports")

// Shares counts a week's users, or the first so many, by the rule that each gets.
func (r Reader) Shares(ctx context.Context, week calendar.Week, most int) ([]Share, error) {
	counts := map[rules.Category]map[int]int64{}
	for _, c := range rules.Categories {
		counts[c] = map[int]int64{}
	}
	err := r.Each(ctx, &week, func(report *Report) error {
		for _, c := range rules.Categories {
			counts[c][r.Rules.Match(c, report.Figure)]++
		}
		if most--; most == 0 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	var shares []Share
	for _, c := range rules.Categories {
		for i, rule := range r.Rules[c] {
			shares = append(shares, Share{c, rule.Code, counts[c][i]})
		}
		shares = append(shares, Share{Category: c, Users: counts[c][-1]})
	}
	return shares, err
}
