package reports

import (
	"context"
	"errors"
	"fmt"
	"slices"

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

// population returns a week's population, whose document marks the week as published.
func (r Reader) population(ctx context.Context, week calendar.Week) (Population, error) {
	key := store.Key{Week: week}
	found, err := r.Store.Fetch(ctx, store.FullWeeks, []store.Key{key})
	if err != nil {
		return Population{}, err
	}
	if found[key] == nil {
		return Population{}, fmt.Errorf("%w for %s: the week is not published; see `healthctl status`", ErrNoReport, week)
	}
	return decodePopulation(found[key])
}

// Report returns a user's report for a week.
func (r Reader) Report(ctx context.Context, ssoid string, week calendar.Week) (*Report, error) {
	p, err := r.population(ctx, week)
	if err != nil {
		return nil, err
	}
	key := store.Key{Week: week, SSOID: ssoid}
	found, err := r.Store.Fetch(ctx, store.UserWeeks, []store.Key{key})
	if err != nil {
		return nil, err
	}
	if found[key] == nil {
		return nil, fmt.Errorf("%w for %q in %s: the user has no data in that week", ErrNoReport, ssoid, week)
	}
	return assemble(found[key], p, r.Rules)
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

// Shares counts a week's users by the rule that each gets.
func (r Reader) Shares(ctx context.Context, week calendar.Week) ([]Share, error) {
	counts := map[rules.Category]map[int]int64{}
	for _, c := range rules.Categories {
		counts[c] = map[int]int64{}
	}
	err := r.Each(ctx, &week, func(report *Report) error {
		for _, c := range rules.Categories {
			counts[c][r.Rules.Match(c, report.Figure)]++
		}
		return nil
	})
	var shares []Share
	for _, c := range rules.Categories {
		for i, rule := range r.Rules[c] {
			shares = append(shares, Share{c, rule.Code, counts[c][i]})
		}
		shares = append(shares, Share{Category: c, Users: counts[c][-1]})
	}
	return shares, err
}
