package push

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/campaign/message"
	"healthctl/campaign/targeting"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/layout"
	"healthctl/rules/audience"
	"healthctl/sections"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// farFuture includes the deliveries of a machine whose clock is ahead.
const farFuture = 200 * 365 * calendar.FullDay

// queueUsers queues a period for the users in some zones.
func (r *Run) queueUsers(ctx context.Context, period calendar.Period, zones []string) (err error) {
	w, err := r.newWriter(ctx, period)
	if err != nil {
		return err
	}
	s, err := r.Finder.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	var withoutZone int64
	wanted := recipients{period: period, reportOf: period, zones: zones, fields: w.renderer.Fields}
	err = r.eachRecipient(ctx, s, wanted, func(to message.Recipient) error {
		switch {
		case !r.Settings.includes(to.SSOID):
			r.Result.OutsideShare++
		case r.lacksZone(to):
			withoutZone++
		default:
			return w.add(ctx, to)
		}
		return nil
	})
	if err := w.finish(ctx, err); err != nil {
		return err
	}
	if err := r.forgetOld(ctx, period); err != nil {
		return err
	}
	if w.held != nil || withoutZone == 0 {
		return w.held
	}
	dayAfter := period.Add(1).First().Start().Time()
	return fmt.Errorf("%s got no push, since they have no zone and their %s morning is unknown; "+
		"load users.timezone, or pass --timezone", layout.Count(withoutZone, "user"), dayAfter.Weekday())
}

func (r *Run) lacksZone(to message.Recipient) bool {
	return to.ZoneName() == "" && !r.Settings.ZoneChosen
}

// recipients says whose push of a period is wanted.
type recipients struct {
	// reportOf is the period whose report the users must have. It is an earlier one for an estimate.
	period, reportOf calendar.Period
	zones            []string
	fields           message.Fields
}

// eachRecipient visits the users who have a report and have not been offered it or, if it is named, have not had it.
func (r *Run) eachRecipient(
	ctx context.Context, s *targeting.Snapshot, wanted recipients, visit func(message.Recipient) error,
) (err error) {
	period, fields := wanted.period, wanted.fields
	applied, err := sections.Applied(ctx, r.Warehouse)
	if err != nil {
		return err
	}
	reported := applied.UserTable(period.Kind())
	pinned, err := r.Warehouse.Snapshot(ctx, tables.Deliveries, reported)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pinned.Close()) }()
	all := warehouse.Region{}
	sinceLastDay := warehouse.Span{First: period.Last().Start(), Last: r.now() + farFuture}
	outcomes, err := r.History.Outcomes(ctx, pinned, all.During(sinceLastDay))
	if err != nil {
		return err
	}
	columns := engine.List(fields, func(f audience.Field) string {
		if column, known := s.Schema.Find(audience.Users, f.Name); known {
			return "coalesce(CAST(" + engine.Name(column.Name) + " AS VARCHAR), '')"
		}
		return "''"
	})
	firstDay := warehouse.SpanOfDay(wanted.reportOf.First())
	query := sql.With([]sql.Step{
		outcomes,
		{Name: "user_period", Query: pinned.Rows(reported, all.During(firstDay)), Reread: true},
		{Name: "users", Query: s.Rows(tables.Users, all), Reread: true},
		sql.Model("campaign/weekly_offers"),
		sql.Model("campaign/weekly_recipients"),
	}, "SELECT ssoid, coalesce(_queued, 0), "+columns+" FROM weekly_recipients ORDER BY ssoid")

	to := message.Recipient{Occurrence: period.String()}
	values, dest := targeting.ScanFields(fields, &to.SSOID, &to.FirstQueued)
	return s.Engine.Each(ctx, query, dest, func() error {
		to.Values = slices.Clone(values)
		return visit(to)
	}, delivery.Weekly, period.String(), r.Enqueuer.Rehearsal, wanted.zones, r.options.Period != nil)
}
