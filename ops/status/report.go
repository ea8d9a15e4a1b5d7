package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"healthctl/campaign"
	"healthctl/internal/config"
	"healthctl/internal/problem"
	"healthctl/reports/build"
)

// Scope says which checks to make. The zero Scope is all of them, made quickly.
type Scope struct {
	// Thorough reads every byte of the warehouse and of the embedded store.
	Thorough bool
	// Rollups keeps to the sources, the rollups and their sinks. Only then narrows it to one rollup.
	Rollups bool
	Only    string
	// Serving keeps to what a server of reports alone needs.
	Serving bool
}

// Passed is a check that found nothing wrong.
type Passed struct {
	Subject, Detail string
}

// Report is the result of the checks.
type Report struct {
	// Problems is never nil, and has no password in it.
	Problems []problem.Problem
	Passed   []Passed
	// StoreUp says that the store answered. Hold and Outbox are known only then.
	StoreUp bool
	Hold    *campaign.Hold
	// Outbox counts the messages that wait, by campaign.
	Outbox map[string]int64

	weekly *build.Status
}

// Has reports whether there is a problem in an area.
func (r Report) Has(area problem.Area) bool {
	return slices.ContainsFunc(r.Problems, func(p problem.Problem) bool { return p.Area == area })
}

// Failing reports whether a job has failed, and has not succeeded since.
func (r Report) Failing(job string) bool {
	return slices.ContainsFunc(
		r.Problems,
		func(p problem.Problem) bool { return p.Area == problem.Job && p.Name == job },
	)
}

// checker gathers the results of checks that run side by side.
type checker struct {
	*Reader
	scope Scope

	mu     sync.Mutex
	report Report
}

// Check makes every check in a scope, and returns the list of problems.
// A check that cannot be made is a problem too.
func (r *Reader) Check(ctx context.Context, scope Scope) Report {
	c := &checker{Reader: r, scope: scope}
	var running sync.WaitGroup
	// Servers are asked at once, so that several that are down take no longer than one.
	for _, p := range c.probes() {
		running.Go(func() { c.probe(ctx, p) })
	}
	if !scope.Rollups {
		running.Go(func() { c.checkSettings(ctx) })
		running.Go(func() { c.checkStore(ctx) })
	}
	if r.Warehouse != nil && !scope.Serving {
		running.Go(func() { c.checkWarehouse(ctx) })
	}
	running.Wait()
	if r.Warehouse != nil && !scope.Serving {
		c.checkRuns(ctx)
	}
	return c.finish()
}

// judge notes the result of a check that either passes or has one remedy.
func (c *checker) judge(p problem.Problem, passed string, err error) {
	if err != nil {
		p.Cause = err.Error()
		c.add(p)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Passed = append(c.report.Passed, Passed{p.Subject(), config.Redact(passed)})
}

func (c *checker) add(problems ...problem.Problem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range problems {
		p.Cause = config.Redact(strings.TrimSpace(p.Cause))
		c.report.Problems = append(c.report.Problems, p)
	}
}

// ask adds the problems that a job reports of itself.
func (c *checker) ask(ctx context.Context, area problem.Area, find func(context.Context) ([]problem.Problem, error)) {
	problems, err := find(ctx)
	c.add(problems...)
	if err != nil {
		c.add(problem.Problem{
			Area:   area,
			Cause:  "it could not be checked: " + err.Error(),
			Remedy: "Mend what is named here. `healthctl doctor` checks every file and server.",
		})
	}
}

// finish puts the results in an order that does not depend on which server answered first.
func (c *checker) finish() Report {
	report := c.report
	report.Problems = append([]problem.Problem{}, report.Problems...)
	slices.SortFunc(report.Problems, func(a, b problem.Problem) int {
		return cmp.Or(a.Area.Compare(b.Area), strings.Compare(a.Name, b.Name),
			strings.Compare(a.Cause, b.Cause), strings.Compare(a.Remedy, b.Remedy))
	})
	// A server that is down is found by its probe and by its job, in the same words.
	report.Problems = slices.CompactFunc(report.Problems, func(a, b problem.Problem) bool {
		return a.Subject() == b.Subject() && a.Cause == b.Cause
	})
	report.Passed = slices.DeleteFunc(report.Passed, func(passed Passed) bool {
		return slices.ContainsFunc(
			report.Problems,
			func(p problem.Problem) bool { return p.Subject() == passed.Subject },
		)
	})
	slices.SortFunc(report.Passed, func(a, b Passed) int { return strings.Compare(a.Subject, b.Subject) })
	return report
}
