package builtin

import (
	"context"
	"slices"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/internal/calendar"
	"healthctl/internal/intern"
)

// user is what is known of the current record's user.
type user struct {
	id string
	// fault is what is wrong with the id.
	fault error
	// erased says that rows up to erasedUntil must be dropped.
	erased      bool
	erasedUntil calendar.Micros
	zone        *staging.Zone
	zoneKnown   bool
}

// A user is checked once, and the result is kept in a tag beside the id. A user with a bad or an erased id gets none.
const (
	unchecked uint32 = iota
	accepted
	// acceptedInZone is added to the number of the user's zone, once that is known.
	acceptedInZone
)

// Expect makes Store quicker for the records that come next, of which it takes at most intern.BatchTexts.
// In a file that is in order of time, nearly every record has another user.
func (b *Binding) Expect(records []format.Record) {
	b.upcoming = b.upcoming[:0]
	for i := range records {
		b.upcoming = append(b.upcoming, b.UserID(&records[i]))
	}
	b.rows.Expect(b.upcoming)
}

// beginRow begins a row of a user, and sets b.user.
func (b *Binding) beginRow(id string) (err error) {
	if b.row, err = b.rows.Row(id); err != nil {
		return err
	}
	b.setUser(id, b.rows.ShardKeyEntry())
	return nil
}

// setUser sets b.user. owner is the id's entry in the table's writer.
func (b *Binding) setUser(id string, owner intern.Entry) {
	switch tag := owner.Tag(); {
	case tag >= acceptedInZone:
		b.user = user{id: id, zone: b.tx.Zones.Numbered(tag - acceptedInZone), zoneKnown: true}
	case tag == accepted:
		b.user = user{id: id}
	case id != b.user.id || id == "":
		b.user = user{id: id, fault: staging.CheckID(id)}
		b.user.erasedUntil, b.user.erased = b.tx.Erasures.Until(id)
		b.tagUser(owner, accepted)
	}
}

func (b *Binding) tagUser(owner intern.Entry, tag uint32) {
	if b.user.fault == nil && !b.user.erased {
		owner.SetTag(tag)
	}
}

// findZone sets the zone of b.user. upcoming lists the users who will be asked for next.
func (b *Binding) findZone(ctx context.Context, owner intern.Entry, upcoming func() []string) error {
	number, err := b.tx.Zones.NumberOfUser(ctx, b.user.id, upcoming)
	if err != nil {
		return err
	}
	b.user.zone = b.tx.Zones.Numbered(number)
	b.user.zoneKnown = true
	b.tagUser(owner, acceptedInZone+number)
	return nil
}

// blockUsers lists the users of the current block.
func (b *Binding) blockUsers() []string {
	ids := []string{b.user.id}
	for i := range b.block.Records {
		ids = append(ids, b.UserID(&b.block.Records[i]))
	}
	return validIDs(ids)
}

// validIDs drops the bad ids, and those that repeat the one before.
func validIDs(ids []string) []string {
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return staging.CheckID(id) != nil })
}
