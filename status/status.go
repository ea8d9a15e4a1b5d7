// Package status gathers how all the jobs are doing, for the command line, the console and the metrics.
package status

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"healthctl/campaign"
	"healthctl/campaign/delivery"
	"healthctl/etl"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/layout"
	"healthctl/internal/store"
	"healthctl/query"
	"healthctl/reports"
	"healthctl/rollup"
	"healthctl/warehouse"
)

// Status is the state of one warehouse and its store.
type Status struct {
	Data     string          `json:"data"`
	Store    string          `json:"store"`
	Timezone string          `json:"timezone"`
	Tables   []query.Content `json:"tables"`
	Weekly   reports.Status  `json:"weekly"`
	Following
	// Hold is that of the last finished week, if it has one.
	Hold *campaign.Hold `json:"hold,omitempty"`
	// Outbox counts the messages that wait, by campaign.
	Outbox map[string]int64 `json:"outbox,omitempty"`
	// Erasing counts the users whose erasure was cut short.
	Erasing int             `json:"erasing,omitempty"`
	Runs    []warehouse.Run `json:"runs"`
	// Trouble is why the store could not be used. The rest is still worth seeing.
	Trouble error `json:"-"`
}

// Following is how far the sources are mirrored, and rolled up.
type Following struct {
	Sources []etl.SourceStatus `json:"sources"`
	Rollups []rollup.Status    `json:"rollups"`
}

// Reader looks at the jobs, and changes nothing.
type Reader struct {
	config.Config
	Warehouse *warehouse.Warehouse
	// OpenStore returns the store, or why it cannot be reached.
	OpenStore func(context.Context) (store.Store, error)
}

func (r Reader) zone() *time.Location { return cmp.Or(r.Zone, time.UTC) }

// Following tells of the sources, and of one rollup or, with no name, of all.
func (r Reader) Following(ctx context.Context, only string) (f Following, err error) {
	sources := etl.Sources{Warehouse: r.Warehouse, Sources: r.Sources, Options: etl.Options{Reading: etl.Reading{Declared: r.Tables}}}
	if f.Sources, err = sources.Status(ctx); err != nil {
		return f, err
	}
	rollups := &rollup.Rollups{Warehouse: r.Warehouse, Declarations: r.Declarations, Only: only}
	f.Rollups, err = rollups.Status(ctx)
	return f, errors.Join(err, rollups.Close())
}

// Read returns the whole status.
func (r Reader) Read(ctx context.Context) (s Status, err error) {
	w := r.Warehouse
	address, _, _ := strings.Cut(config.Redact(r.Store), "?")
	s = Status{Data: w.Dir(), Store: address, Timezone: r.zone().String()}
	if s.Tables, err = query.Contents(ctx, w); err != nil {
		return s, err
	}
	if s.Runs, err = w.Runs(ctx, 3); err != nil {
		return s, err
	}
	erasures, err := w.Erasures(ctx)
	if err != nil {
		return s, err
	}
	s.Erasing = len(erasures.Pending)
	if s.Following, err = r.Following(ctx, ""); err != nil {
		return s, err
	}
	if s.Trouble = r.readStore(ctx, &s); s.Trouble != nil {
		s.Weekly, err = (&reports.Weekly{Warehouse: w, Zone: r.zone()}).Status(ctx)
	}
	return s, err
}

func (r Reader) readStore(ctx context.Context, s *Status) error {
	opened, err := r.OpenStore(ctx)
	if err != nil {
		return err
	}
	if s.Weekly, err = (&reports.Weekly{Warehouse: r.Warehouse, Store: opened, Zone: r.zone()}).Status(ctx); err != nil {
		return err
	}
	if s.Outbox, err = delivery.Waiting(ctx, opened.Parcels(), delivery.Sending, delivery.Rehearsing); err != nil {
		return err
	}
	s.Hold, err = r.Hold(ctx, opened, s.Weekly.Published)
	return err
}

// Hold returns that of the last finished week, if the week is among the published ones and has one.
func (r Reader) Hold(ctx context.Context, s store.Records, published []calendar.Week) (*campaign.Hold, error) {
	week := calendar.LastFinishedWeek(r.Warehouse.Now().In(r.zone()))
	if !slices.Contains(published, week) {
		return nil, nil
	}
	return campaign.HoldOf(ctx, r.Warehouse, s, week)
}

// Waiting says in words what the next weekly run has to do.
func (s Status) Waiting() string {
	var work []string
	if len(s.Weekly.Unfolded) > 0 {
		work = append(work, "new rows in "+strings.Join(s.Weekly.Unfolded, ", "))
	} else if s.Weekly.Outdated {
		work = append(work, "weeks to compute")
	}
	if len(s.Weekly.Unpublished) > 0 {
		work = append(work, "publishing "+calendar.ListWeeks(s.Weekly.Unpublished))
	}
	if s.Erasing > 0 {
		work = append(work, "erasing "+layout.Count(int64(s.Erasing), "user"))
	}
	if len(work) == 0 {
		return "nothing"
	}
	return strings.Join(work, "; ") + " (healthctl weekly run)"
}
