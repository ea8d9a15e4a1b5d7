package etl

import (
	"io"
	"time"

	"healthctl/etl/history"
	"healthctl/etl/load"
	"healthctl/etl/load/builtin"
	"healthctl/internal/progress"
	"healthctl/warehouse/tables"
)

// ReadOptions says how files are to be understood.
type ReadOptions = load.ReadOptions

// EventWindow is how far apart two events with one id may lie and still be the same event.
const EventWindow = builtin.EventWindow

// Options control one ingest.
type Options struct {
	ReadOptions
	// Again loads files that were loaded before.
	Again bool
	// Zone is, for this load alone, the zone of users who have none; nil if none was chosen.
	Zone *time.Location
	// Retention is how many days of rows a table keeps, by its name.
	Retention map[string]int
	Stdin     io.Reader
	Progress  *progress.Display
}

func (o Options) loadOptions() load.Options {
	return load.Options{Zone: o.Zone, Retention: o.Retention}
}

func (o Options) historyOptions() history.Options {
	return history.Options{
		Again:     o.Again,
		Table:     o.Table,
		Map:       o.Map,
		Set:       o.Set,
		DateOrder: o.DateOrder,
		Decimal:   o.Decimal,
		Encoding:  o.Encoding,
		Format:    string(o.Format),
		TableHint: o.TableHint,
		HasColumn: load.HasColumn,
	}
}

func (o Options) holdsEvents(file string) bool { return o.TableHint(file) == tables.Events.Name }
