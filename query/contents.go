package query

import (
	"context"
	"errors"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
)

// Content is how much a table holds.
type Content struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	// Rough says that Rows also counts replaced rows that have not been compacted away.
	Rough bool  `json:"rough,omitempty"`
	Bytes int64 `json:"bytes"`
	// First and Last are the UTC days of its earliest and latest rows, if it has dates.
	First *calendar.Day `json:"first,omitempty"`
	Last  *calendar.Day `json:"last,omitempty"`
}

// Contents sums up the tables that have rows, quickly however large they are.
func Contents(ctx context.Context, w *warehouse.Warehouse) (contents []Content, err error) {
	s, all, err := pin(ctx, w, everyTable)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	contents = []Content{}
	for _, t := range all {
		files := s.Files(t, warehouse.Region{})
		if len(files) == 0 {
			continue
		}
		c := Content{Table: t.Name, Rows: warehouse.CountRows(files), Rough: !s.Settled(t, warehouse.Region{})}
		for _, f := range files {
			c.Bytes += f.Bytes
		}
		if days := warehouse.DaysOf(warehouse.TimeOf(files)); t.Time != "" {
			c.First, c.Last = new(max(days.First, 0)), &days.Last
		}
		const quicklyCounted = 2_000_000
		if c.Rough && c.Rows <= quicklyCounted {
			if c.Rows, err = count(ctx, w, s.Rows(t, warehouse.Region{})); err != nil {
				return nil, err
			}
			c.Rough = false
		}
		contents = append(contents, c)
	}
	return contents, nil
}

func count(ctx context.Context, w *warehouse.Warehouse, query string) (int64, error) {
	e, err := w.Engine()
	if err != nil {
		return 0, err
	}
	counts, err := engine.Column[int64](ctx, e, "SELECT count(*) FROM ("+query+")")
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}
