package rollup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Difference is rows of a table that are not as they should be on one date.
type Difference struct {
	// Between is "source" where a mirror differs from its database, "rows" where a rollup's levels
	// differ from what its rows give, and "sink" where a sink differs from its levels.
	Between string        `json:"between"`
	Name    string        `json:"name"`
	Date    *calendar.Day `json:"date,omitempty"`
	Rows    int64         `json:"rows"`
}

// Differences lists counts by date, in order.
func Differences(between, name string, counts map[calendar.Day]int64) (list []Difference) {
	for _, day := range slices.Sorted(maps.Keys(counts)) {
		d := Difference{between, name, &day, counts[day]}
		if day == tables.Undated {
			d.Date = nil
		}
		list = append(list, d)
	}
	return list
}

// Uncompared is a table or a rollup that could not be compared, or not all of it.
type Uncompared struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Expected says that nothing is wrong: a running sync is about to roll those dates up.
	Expected bool `json:"expected,omitempty"`
}

// Verification is what a comparison found.
type Verification struct {
	Differences []Difference `json:"differences"`
	Uncompared  []Uncompared `json:"uncompared,omitempty"`
}

// VerifyOptions says what to compare.
type VerifyOptions struct {
	// Days is nil for all of them.
	Days *warehouse.Days
	// Repair mends what differs. Without it nothing is written.
	Repair bool
	// Syncing says that a sync is running, so that dirty dates are no fault.
	Syncing bool
}

func (o VerifyOptions) within(dates []calendar.Day) []calendar.Day {
	return slices.DeleteFunc(dates, func(day calendar.Day) bool {
		return o.Days != nil && (day < o.Days.First || day > o.Days.Last)
	})
}

// Verify compares each rollup's levels with what its rows give, and its sink with its levels.
func (r *Rollups) Verify(ctx context.Context, o VerifyOptions, into *Verification) error {
	for _, d := range r.chosen() {
		err := r.verifyLevels(ctx, d, o, into)
		if err == nil && d.Sink != "" {
			err = r.verifySink(ctx, d, o, into)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			into.Uncompared = append(into.Uncompared, Uncompared{Name: d.name, Reason: config.Redact(err.Error())})
		}
	}
	return nil
}

// checkComparable fails if the rollup has no levels that its definition and its tables could be held to.
func (v *view) checkComparable(ctx context.Context) error {
	if cause := v.stoppedBy(ctx); cause != "" {
		return errors.New("it has stopped: " + cause)
	}
	if v.waiting(false) {
		return errors.New("it waits for its tables to be loaded or copied")
	}
	if !v.computed() {
		return errors.New("it has not been computed as it is now defined; run `healthctl rollup`")
	}
	return nil
}

// datesToVerify takes no lock, whose file a rollup that has never run would not have.
func (r *Rollups) datesToVerify(ctx context.Context, d definition, o VerifyOptions) (dates []calendar.Day, err error) {
	v, err := r.view(ctx, d)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	if err := v.checkComparable(ctx); err != nil {
		return nil, err
	}
	if err := v.collect(ctx); err != nil {
		return nil, err
	}
	return o.within(appendNew(v.state.since(0), slices.Concat(v.state.Dirty, v.state.Backlog))), nil
}

func (r *Rollups) verifyLevels(ctx context.Context, d definition, o VerifyOptions, into *Verification) error {
	left, err := r.datesToVerify(ctx, d, o)
	if err != nil {
		return err
	}
	counts := map[calendar.Day]int64{}
	var changing []calendar.Day
	// The lock is held for a round's worth of dates at a time, so that a running sync goes on.
	for len(left) > 0 {
		if err := r.withView(ctx, d, func(v *view) error {
			if err := v.checkComparable(ctx); err != nil {
				return err
			}
			if err := v.collect(ctx); err != nil {
				return err
			}
			dirty := slices.Concat(v.state.Dirty, v.state.Backlog)
			some := v.firstRound(left)
			left = left[len(some):]
			var settled []calendar.Day
			for _, day := range some {
				if o.Syncing && slices.Contains(dirty, day) {
					changing = append(changing, day)
				} else {
					settled = append(settled, day)
				}
			}
			return v.compareLevels(ctx, settled, counts)
		}); err != nil {
			return err
		}
	}
	into.Differences = append(into.Differences, Differences("rows", d.name, counts)...)
	if len(changing) > 0 {
		reason := "sync has yet to roll up " + describeDates(changing)
		into.Uncompared = append(into.Uncompared, Uncompared{Name: d.name, Reason: reason, Expected: true})
	}
	if !o.Repair || len(counts) == 0 {
		return nil
	}
	if _, err := r.round(ctx, d, request{dates: slices.Sorted(maps.Keys(counts))}); err != nil {
		return err
	}
	return r.deliver(ctx, d)
}

// compareLevels adds to counts the rows in which the stored levels differ from freshly computed ones.
func (v *view) compareLevels(ctx context.Context, dates []calendar.Day, counts map[calendar.Day]int64) error {
	dates, err := v.withoutEmptied(ctx, dates, false)
	if err != nil || len(dates) == 0 {
		return err
	}
	e, err := v.r.Warehouse.WideEngine()
	if err != nil {
		return err
	}
	return v.eachScan(ctx, dates, func(s *scan, path string) error {
		for _, plan := range s.levels {
			var day calendar.Day
			var rows int64
			if err := e.Each(ctx, v.differingRows(s, plan, path, dates), []any{&day, &rows}, func() error {
				counts[day] += rows
				return nil
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

// unrepeatable matches the metrics that may give another value for the same rows.
var unrepeatable = regexp.MustCompile(
	`(?i)\b(any_value|arbitrary|first|last|mode|arg_?m(in|ax)\w*|m(in|ax)_by|` +
		`approx_\w+|reservoir_\w+|random|now|today)\s*\(|\bcurrent_`)

// differingRows returns a query that counts, by date, a level's rows that are not those of a scan's result.
func (v *view) differingRows(s *scan, plan levelPlan, path string, dates []calendar.Day) string {
	level := v.levels[plan.position]
	metrics := v.metricsOf(v.Levels[plan.position].Value)
	var same []string
	differs := []string{"a.__there IS NULL", "b.__there IS NULL"}
	for i, c := range level.Columns {
		a, b := "a."+engine.Name(c.Name), "b."+engine.Name(c.Name)
		expression, _ := metrics.Get(c.Name)
		switch {
		case i <= level.By:
			same = append(same, a+" IS NOT DISTINCT FROM "+b)
		case c.Type == warehouse.Text || unrepeatable.MatchString(expression):
			// Text, such as a list, depends on the order of the rows.
		case c.Type == warehouse.Float:
			// So does a floating-point sum, in its last digits.
			differs = append(differs, fmt.Sprintf(
				"%[1]s IS DISTINCT FROM %[2]s AND (abs(%[1]s - %[2]s) <= 1e-6 * greatest(1, abs(%[1]s))) IS NOT TRUE", a, b))
		default:
			differs = append(differs, a+" IS DISTINCT FROM "+b)
		}
	}
	date := engine.Name(level.Date)
	span := warehouse.SpanOf(warehouse.Days{First: slices.Min(dates), Last: slices.Max(dates)})
	return fmt.Sprintf(`SELECT coalesce(a.%[1]s, b.%[1]s) - DATE '1970-01-01', count(*)
		FROM (SELECT *, true AS __there FROM (%[2]s) WHERE %[1]s IN (%[3]s)) a
		FULL JOIN (SELECT *, true AS __there FROM (%[4]s)) b ON %[5]s
		WHERE %[6]s GROUP BY 1`,
		date, v.tx.Rows(level.Table(), warehouse.Region{}.During(span)), engine.List(dates, engine.Date),
		v.levelIn(s, plan, path), strings.Join(same, " AND "), strings.Join(differs, " OR "))
}

func (r *Rollups) verifySink(ctx context.Context, d definition, o VerifyOptions, into *Verification) error {
	s, err := r.connect(ctx, d.Sink)
	if err == nil {
		err = r.withView(ctx, d, func(v *view) error { return v.compareSink(ctx, s, o, into) })
	}
	if err != nil {
		return fmt.Errorf("the sink %s: %w", d.Sink, err)
	}
	return nil
}

func (v *view) compareSink(ctx context.Context, s *sink, o VerifyOptions, into *Verification) error {
	var mending *claim
	if o.Repair {
		if err := v.r.checkNotOutdated(ctx, v.definition); err != nil {
			return err
		}
		c, err := v.claim(ctx, s)
		if err != nil {
			return err
		}
		mending = &c
	} else if err := v.checkOwnership(ctx, s); err != nil {
		return err
	}
	dates, err := s.dates(ctx, v.levels)
	if err != nil {
		return err
	}
	counts, err := v.r.send(ctx, s, v.tx.Snapshot, v.levels, o.within(appendNew(dates, v.state.since(0))), mending)
	into.Differences = append(into.Differences, Differences("sink", v.name, counts)...)
	return err
}

// checkOwnership fails if the rollup may not write its tables in the sink.
func (v *view) checkOwnership(ctx context.Context, s *sink) error {
	c, err := v.review(ctx, s)
	if err != nil {
		return err
	}
	return c.refusal()
}
