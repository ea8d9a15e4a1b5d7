package load

import (
	"context"

	"healthctl/etl/cdc/change"
	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/etl/parse"
	"healthctl/internal/naming"
	"healthctl/warehouse/tables"
)

// These methods are for a caller that reads the input's records itself, and gives the load other rows.

// Options returns those of the current input.
func (l *Load) Options() ReadOptions { return l.input.ReadOptions }

// Parsers returns what reads the times and the numbers of the current input. Validate checks what they have found.
func (l *Load) Parsers() (*parse.Times, *parse.Numbers) { return &l.tx.Times, &l.tx.Numbers }

// Owner returns the user that --set or a folder gives to all rows of the input, or "".
func (r ReadOptions) Owner() string {
	for column, value := range r.Set {
		if naming.Key(column) == tables.SSOID {
			return value
		}
	}
	owner, _ := r.mapping().Partition(tables.SSOID)
	return owner
}

// Partitions returns the values of the key=value folders above the input.
func (r ReadOptions) Partitions() map[string]string { return r.place.partitions }

// OwnersZone returns the name of the zone of the input's owner, or else that of users who have none.
func (l *Load) OwnersZone(ctx context.Context) (string, error) {
	owner := l.input.Owner()
	if owner == "" {
		return l.tx.Zones.FallbackName(), nil
	}
	zone, err := l.tx.Zones.OfUser(ctx, owner)
	if err != nil || zone == nil {
		return l.tx.Zones.FallbackName(), format.AsStorageError(err)
	}
	return zone.Name(), nil
}

// Reject keeps a bad record of the input, which was meant for a table.
func (l *Load) Reject(fault error, table string, b *format.Block, r *format.Record) error {
	owner := l.input.Owner()
	if _, erased := l.tx.Erasures.Until(owner); erased {
		fault = staging.ErrErased
	}
	origin := change.Origin{Place: l.input.Name, Line: r.Line, Text: r.String(b.Sheet.Separator)}
	return l.reject(fault, origin, table, owner)
}
