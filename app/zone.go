package app

import (
	"cmp"
	"context"

	"healthctl/warehouse"
)

// ZoneUse says what a writing App does with a time zone that is not the warehouse's.
type ZoneUse int

const (
	// RefuseOtherZone fails with a UsageError.
	RefuseOtherZone ZoneUse = iota
	// ZoneOfOwnRows uses the zone for the rows that are loaded, and for nothing else.
	ZoneOfOwnRows
	// ChangeZone makes it the warehouse's zone.
	ChangeZone
)

// chooseZone decides the App's time zone, and whether the warehouse remembers it.
//
// The warehouse's zone is that of the settings file, or else the first that was
// chosen. It decides when every week ends, so a flag does not change it in passing.
func (a *App) chooseZone(ctx context.Context, w *warehouse.Warehouse) error {
	remembered, err := w.Zone(ctx)
	if err != nil {
		return err
	}
	given := a.Zone
	own := cmp.Or(a.FileZone, remembered, given)
	a.Zone = cmp.Or(given, own)
	if own == nil || a.Access == Read || a.Access == Check {
		return nil
	}
	switch {
	case a.Zone.String() == own.String(), a.ZoneUse == ZoneOfOwnRows:
	case a.FileZone != nil:
		return Usagef("the settings file says `timezone: %s`, and this command was given %s; "+
			"leave --timezone out, or change the file and run `healthctl init`", own, given)
	case a.ZoneUse == ChangeZone:
		own = given
	default:
		return Usagef("the warehouse is on %s time, and this command was given %s; "+
			"leave --timezone out, or change the zone with `healthctl init --timezone %[2]s`", own, given)
	}
	if a.Access == DryRun {
		return nil
	}
	return w.RememberZone(ctx, own)
}
