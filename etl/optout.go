package etl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"healthctl/etl/format"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// The ranks of a cell of opt_out.
const (
	saysNothing = iota
	saysNull
	saysNo
	saysOptOut
)

// optOutCell returns the cell that counts for opt_out in a record which has that column under several
// spellings. Refusing the file would hold its opt-outs back, so an opt-out in any of them wins.
func (c *checker) optOutCell(f *field, r *format.Record) *format.Cell {
	chosen := f.in(r)
	for _, position := range c.moreOptOuts {
		if position < len(r.Cells) && c.optOutRank(&r.Cells[position]) > c.optOutRank(chosen) {
			chosen = &r.Cells[position]
		}
	}
	return chosen
}

// optOutRank orders no value, a null, a plain no, and an opt-out.
func (c *checker) optOutRank(in *format.Cell) int {
	switch {
	case in.Kind == format.KindEmpty || c.sheet.Separator != 0 && slices.Contains(noValue, in.Text):
		return saysNothing
	case in.Kind == format.KindNull:
		return saysNull
	case !tables.IsOptedOut(in.String()):
		return saysNo
	}
	return saysOptOut
}

// optOutLog is what the rows of one load have said about opt-outs, so that none is lost with its row.
type optOutLog struct {
	// stated gives the value for each user whose latest word is an opt-out.
	stated map[string]string
	// withdrawn holds a hash of each user who was given a no or a null. That may be every user, so ids are not kept.
	withdrawn []uint64
	// removed lists the users whose rows were deleted.
	removed []string
}

func (log *optOutLog) state(ssoid, value string) {
	if log.stated == nil {
		log.stated = map[string]string{}
	}
	log.stated[strings.Clone(ssoid)] = strings.Clone(value)
}

// noteOptOut logs a stored row of users.
func (c *checker) noteOptOut(r *format.Record, deleted bool) {
	log := &c.optOuts
	if deleted {
		log.removed = append(log.removed, strings.Clone(c.user.id))
	}
	if c.optOut == nil {
		return
	}
	in := c.optOutCell(c.optOut, r)
	rank := c.optOutRank(in)
	if rank == saysOptOut {
		log.state(c.user.id, in.String())
	} else if !deleted && (rank != saysNothing || c.sheet.Clears) {
		delete(log.stated, c.user.id)
		log.withdrawn = append(log.withdrawn, xxh3.HashString(c.user.id))
	}
}

// isWanted reports whether the id is readable, and is not that of an erased user.
func (u *user) isWanted() bool { return u.fault == nil && !u.erased }

// keepRejectedOptOut stores the opt-out of a rejected row, and nothing else of it.
func (c *checker) keepRejectedOptOut(r *format.Record) error {
	if c.optOut == nil || !c.user.isWanted() {
		return nil
	}
	in := c.optOutCell(c.optOut, r)
	if c.optOutRank(in) != saysOptOut {
		return nil
	}
	// The cells of a row that could not be split may have slipped, so only a plain yes counts there.
	if yes, _ := truthOf(in); r.Fault != "" && !yes {
		return nil
	}
	c.optOuts.state(c.user.id, in.String())
	return c.writeOptOut(c.user.id, in.String())
}

// writeOptOut adds a row of users that carries only an opt-out.
func (g *target) writeOptOut(ssoid, value string) error {
	column := g.attribute(tables.OptOut)
	column.Type = column.Type.Widen(typeOf(value))
	row, err := g.writer.Row(ssoid)
	if err != nil {
		return stored(err)
	}
	row[column.column] = g.writer.Text(column.column, value)
	g.writer.Append(false)
	return nil
}

// keepRefusedOptOuts commits the opt-outs that a refused load has read, and nothing else of it.
func (l *loader) keepRefusedOptOuts(ctx context.Context) error {
	values := map[string]string{}
	for _, g := range l.targets {
		maps.Copy(values, g.optOuts.stated)
	}
	for _, m := range l.mirrors {
		maps.Copy(values, m.optOuts.all.stated)
	}
	if len(values) == 0 {
		return nil
	}
	err := errReadAgain
	for attempt := 0; errors.Is(err, errReadAgain) && attempt < mostAttempts; attempt++ {
		err = l.newLoader(l.source).commitOptOuts(ctx, values)
	}
	if err != nil {
		return stored(err)
	}
	return stored(l.w.Compact(ctx, tables.Users))
}

func (l *loader) commitOptOuts(ctx context.Context, values map[string]string) (err error) {
	if err := l.begin(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	if err := l.writeOptOuts(ctx, values); err != nil {
		return err
	}
	return l.commit(ctx)
}

// writeOptOuts adds the opt-outs of those users who are not erased.
func (l *loader) writeOptOuts(ctx context.Context, values map[string]string) error {
	if len(values) == 0 {
		return nil
	}
	g, err := l.targetFor(ctx, tables.Users, &format.Sheet{})
	if err != nil {
		return err
	}
	for _, ssoid := range slices.Sorted(maps.Keys(values)) {
		if _, erased := l.erasures.Until(ssoid); erased {
			continue
		}
		g.optOuts.state(ssoid, values[ssoid])
		if err := g.writeOptOut(ssoid, values[ssoid]); err != nil {
			return err
		}
	}
	return nil
}

// keepRemovedOptOuts writes the opt-outs of deleted users again, since their other rows still make them an audience.
func (l *loader) keepRemovedOptOuts(ctx context.Context, g *target) error {
	log := &g.optOuts
	if len(log.removed) == 0 {
		return nil
	}
	slices.Sort(log.removed)
	slices.Sort(log.withdrawn)
	log.removed = slices.Compact(log.removed)
	before, err := l.storedOptOuts(ctx, log.removed)
	if err != nil {
		return err
	}
	for _, ssoid := range log.removed {
		value := log.stated[ssoid]
		if _, withdrawn := slices.BinarySearch(log.withdrawn, xxh3.HashString(ssoid)); value == "" && !withdrawn {
			value = before[ssoid]
		}
		if value == "" {
			continue
		}
		if err := g.writeOptOut(ssoid, value); err != nil {
			return err
		}
	}
	return g.writer.Close()
}

// storedOptOuts returns the value for each of some sorted users who had opted out before this load.
func (l *loader) storedOptOuts(ctx context.Context, users []string) (map[string]string, error) {
	isOptOut := func(c warehouse.Column) bool { return c.Name == tables.OptOut }
	values := map[string]string{}
	if !slices.ContainsFunc(l.tx.Columns(tables.Users), isOptOut) {
		return values, nil
	}
	e, err := l.w.Engine()
	if err != nil {
		return nil, err
	}
	region := warehouse.Region{From: users[0], Before: users[len(users)-1] + "\x01"}
	query := fmt.Sprintf("SELECT ssoid, %s FROM (%s) WHERE %s",
		tables.OptOut, l.tx.Rows(tables.Users, region), tables.OptedOutSQL(tables.OptOut))
	var ssoid, value string
	return values, e.Each(ctx, query, []any{&ssoid, &value}, func() error {
		if _, wanted := slices.BinarySearch(users, ssoid); wanted {
			values[ssoid] = value
		}
		return nil
	})
}
