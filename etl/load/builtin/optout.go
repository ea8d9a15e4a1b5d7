package builtin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// optOutState is what the rows of one load have said about opt-outs, so that none is lost with its row.
type optOutState struct {
	stated staging.OptOuts
	// withdrawn holds a hash of each user who was given a no or a null. That may be every user, so ids are not kept.
	withdrawn []uint64
	// deleted lists the users whose rows were deleted.
	deleted []string
}

// optOutRank is what a cell of opt_out says. Of several cells in one record, the highest counts.
type optOutRank int

const (
	saysNothing optOutRank = iota
	saysNull
	saysNo
	saysOptOut
)

func (b *Binding) rankOptOut(c *format.Cell) optOutRank {
	switch {
	case c.Kind == format.KindEmpty || b.sheet.Separator != 0 && staging.IsMissingText(c.Text):
		return saysNothing
	case c.Kind == format.KindNull:
		return saysNull
	case !tables.IsOptedOut(c.String()):
		return saysNo
	}
	return saysOptOut
}

// optOutCell returns the cell that counts for opt_out. A record may have that column under several
// headers. Refusing the file would delay its opt-outs, so an opt-out under any of them wins.
func (b *Binding) optOutCell(f *field, r *format.Record) *format.Cell {
	chosen := f.cell(r)
	for _, position := range b.moreOptOuts {
		if position < len(r.Cells) && b.rankOptOut(&r.Cells[position]) > b.rankOptOut(chosen) {
			chosen = &r.Cells[position]
		}
	}
	return chosen
}

// noteOptOut records what a stored row of users says about opting out.
func (b *Binding) noteOptOut(r *format.Record, deleted bool) {
	state := &b.optOuts
	if deleted {
		state.deleted = append(state.deleted, strings.Clone(b.user.id))
	}
	if b.optOut == nil {
		return
	}
	c := b.optOutCell(b.optOut, r)
	switch rank := b.rankOptOut(c); {
	case rank == saysOptOut:
		state.stated.Add(b.user.id, c.String())
	case !deleted && (rank != saysNothing || b.sheet.Clears):
		delete(state.stated, b.user.id)
		state.withdrawn = append(state.withdrawn, xxh3.HashString(b.user.id))
	}
}

// keepRejectedOptOut stores the opt-out of a rejected row, and nothing else of that row.
func (b *Binding) keepRejectedOptOut(r *format.Record) error {
	hasUser := b.user.fault == nil && !b.user.erased
	if b.optOut == nil || !hasUser {
		return nil
	}
	c := b.optOutCell(b.optOut, r)
	if b.rankOptOut(c) != saysOptOut {
		return nil
	}
	// If the row could not be split, its cells may be in the wrong columns. Then only a plain yes counts.
	if yes, _ := staging.ParseBool(c); r.Fault != "" && !yes {
		return nil
	}
	b.optOuts.stated.Add(b.user.id, c.String())
	return b.writeOptOut(b.user.id, c.String())
}

// OptOuts returns the opt-outs that the load has read so far.
func (w *Writer) OptOuts() staging.OptOuts { return w.optOuts.stated }

// AddOptOuts adds a row of users for each opt-out, unless its user is erased.
func (w *Writer) AddOptOuts(optOuts staging.OptOuts) error {
	for _, ssoid := range slices.Sorted(maps.Keys(optOuts)) {
		if _, erased := w.tx.Erasures.Until(ssoid); erased {
			continue
		}
		w.optOuts.stated.Add(ssoid, optOuts[ssoid])
		if err := w.writeOptOut(ssoid, optOuts[ssoid]); err != nil {
			return err
		}
	}
	return nil
}

// writeOptOut adds a row of users that carries only an opt-out.
func (w *Writer) writeOptOut(ssoid, value string) error {
	column := w.attribute(tables.OptOut)
	column.Type = column.Type.Widen(staging.TypeOf(value))
	row, err := w.rows.Row(ssoid)
	if err != nil {
		return format.AsStorageError(err)
	}
	row[column.position] = w.rows.Text(column.position, value)
	w.rows.Append(false)
	return nil
}

// keepOptOutsOfDeletedUsers writes the opt-outs of deleted users again.
// Their rows in other tables can still put them in an audience.
func (w *Writer) keepOptOutsOfDeletedUsers(ctx context.Context) error {
	state := &w.optOuts
	if len(state.deleted) == 0 {
		return nil
	}
	slices.Sort(state.withdrawn)
	slices.Sort(state.deleted)
	state.deleted = slices.Compact(state.deleted)
	stored, err := w.storedOptOuts(ctx, state.deleted)
	if err != nil {
		return err
	}
	for _, ssoid := range state.deleted {
		value := state.stated[ssoid]
		_, withdrawn := slices.BinarySearch(state.withdrawn, xxh3.HashString(ssoid))
		if value == "" && !withdrawn {
			value = stored[ssoid]
		}
		if value == "" {
			continue
		}
		if err := w.writeOptOut(ssoid, value); err != nil {
			return err
		}
	}
	return w.Flush()
}

// storedOptOuts returns the opt-outs that some users had before this load. The users must be sorted.
func (w *Writer) storedOptOuts(ctx context.Context, users []string) (staging.OptOuts, error) {
	optOuts := staging.OptOuts{}
	isOptOut := func(c warehouse.Column) bool { return c.Name == tables.OptOut }
	if !slices.ContainsFunc(w.tx.Columns(tables.Users), isOptOut) {
		return optOuts, nil
	}
	e, err := w.tx.Warehouse.Engine()
	if err != nil {
		return nil, err
	}
	region := warehouse.Region{From: users[0], Before: users[len(users)-1] + "\x01"}
	query := fmt.Sprintf("SELECT ssoid, %s FROM (%s) WHERE %s",
		tables.OptOut, w.tx.Rows(tables.Users, region), tables.OptedOutSQL(tables.OptOut))
	var ssoid, value string
	return optOuts, e.Each(ctx, query, []any{&ssoid, &value}, func() error {
		if _, wanted := slices.BinarySearch(users, ssoid); wanted {
			optOuts[ssoid] = value
		}
		return nil
	})
}
