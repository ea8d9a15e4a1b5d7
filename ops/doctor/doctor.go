// Package doctor examines an installation. It shows the problems that status
// finds, reads every stored byte on the way, and adds warnings. It writes nothing.
//
// Like status, it may import every job, and none imports it.
package doctor

import (
	"context"
	"slices"

	"healthctl/internal/config"
	"healthctl/internal/problem"
	"healthctl/ops/status"
)

// Verdict is how a check ended.
type Verdict string

// The verdicts. A warning is something that may be meant.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failure Verdict = "failure"
)

// Finding is the result of one check.
type Finding struct {
	Subject string  `json:"subject"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}

// Result is what an examination found. Each problem is also a finding, with the verdict Failure.
type Result struct {
	Healthy  bool              `json:"healthy"`
	Checks   []Finding         `json:"checks"`
	Problems []problem.Problem `json:"problems"`
}

func newResult(findings []Finding, problems []problem.Problem) Result {
	for _, p := range problems {
		findings = append(findings, Finding{p.Subject(), Failure, p.Cause, p.Remedy})
	}
	return Result{Healthy: len(problems) == 0, Checks: findings, Problems: problems}
}

// WrongSettings returns the result for settings that could not be read, which ends the examination.
func WrongSettings(err error) Result {
	return newResult(nil, []problem.Problem{{
		Area:   problem.Settings,
		Cause:  config.Redact(err.Error()),
		Remedy: "Correct that key, flag or HEALTHCTL_* variable. `healthctl init` writes a commented file.",
	}})
}

// Examine makes every check that the settings call for. If the reader has no warehouse, unopened says why.
func Examine(ctx context.Context, r *status.Reader, unopened error) Result {
	report := r.Check(ctx, status.Scope{Thorough: true})
	if unopened != nil {
		report.Problems = slices.Insert(report.Problems, 0, status.Unopened(unopened))
	}
	warnings := warnings(ctx, r, report)
	findings := []Finding{{Subject: "settings", Verdict: OK, Detail: "they are valid"}}
	for _, passed := range report.Passed {
		if !slices.ContainsFunc(warnings, func(w Finding) bool { return w.Subject == passed.Subject }) {
			findings = append(findings, Finding{Subject: passed.Subject, Verdict: OK, Detail: passed.Detail})
		}
	}
	if r.Zone != nil {
		findings = append(findings, Finding{Subject: "time zone", Verdict: OK, Detail: r.Zone.String()})
	}
	return newResult(append(findings, warnings...), report.Problems)
}
